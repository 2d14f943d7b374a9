"""Every choice that shapes a result. `summary.json` records them under these names."""

from dataclasses import dataclass, fields
from pathlib import Path, PurePath
from typing import Any

from lattice_genome.core.errors import InputError, choose
from lattice_genome.embeddings.representations import REPRESENTATIONS


@dataclass(frozen=True)
class Settings:
    """The options of `load`, `train_encoder` and `segment`, and these:

    Attributes
    ----------
    crop, mask
        The part of the map to use: the first and the end (as in a slice) along each axis, one
        after another; and an image or .npy file of the map's shape, which is 0 where to leave out.
    min_ci, max_mad
        Points beyond these limits count as not indexed.
    genes, degree
        "patterns", or a kind and degree for `embed`. "auto" takes patterns if there are any, and
        else the spectral embedding.
    encoder
        A saved encoder to use, instead of training one.
    drop, show
        Gene dimensions to leave out, and to map one by one.
    grain_threshold
        Misorientation in degrees below which neighbours belong to one grain.
    figures
        "pdf" or "svg" saves the figures in that format as well as in "png".
    """

    partner: str | None = None
    name: str | None = None
    shape: tuple[int, ...] | None = None
    step: float | tuple[float, ...] | None = None
    z_step: float | None = None
    hexagonal: bool = False
    frame: str | None = None
    angles: str | None = None
    unprocessed: bool = False

    crop: tuple[int, ...] = ()
    mask: str | None = None
    min_ci: float | None = None
    max_mad: float | None = None

    genes: str = "auto"
    degree: int | None = None
    encoder: str | None = None
    kind: str = "vae"
    size: int = 128
    seed: int = 0
    device: str = "auto"
    drop: tuple[int, ...] = ()

    method: str | None = None
    coarseness: float | None = None
    percentile: float | None = None
    angle: float | None = None
    distance: float | None = None
    min_size: int = 6

    grain_threshold: float = 5.0
    show: tuple[int, ...] = ()
    figures: str = "png"

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """Make settings from plain values, refusing a name that is not a setting."""
        names = [field.name for field in fields(cls)]
        plain = {choose("setting", name, names): _plain(value) for name, value in options.items()}
        return cls(**plain)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "figures", choose("figure format", self.figures, ("png", "pdf", "svg"))
        )
        object.__setattr__(
            self,
            "genes",
            choose("kind of genes", self.genes, ("auto", "patterns", *REPRESENTATIONS)),
        )
        if len(self.crop) not in (0, 4, 6) or min(self.crop, default=0) < 0:
            raise InputError("write the crop as first:end for each axis, like 0:100,50:200.")
        if not 0 < self.grain_threshold <= 180:
            raise InputError(f"the grain threshold is {self.grain_threshold}°. Give 0 to 180.")

    def _pick(self, names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names.split()}

    @property
    def reading(self) -> dict[str, Any]:
        return self._pick("partner name shape step z_step hexagonal frame angles unprocessed")

    @property
    def training(self) -> dict[str, Any]:
        return self._pick("kind size seed device")

    @property
    def segmenting(self) -> dict[str, Any]:
        return self._pick("method coarseness percentile angle distance min_size")


def _plain(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(Path(value).resolve())
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value
