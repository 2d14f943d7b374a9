"""Every choice that shapes a result. `summary.json` records them under these names."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path, PurePath
from typing import Any

from lattice_genome.analysis.segmentation import check_options
from lattice_genome.core.errors import InputError, about, choose
from lattice_genome.core.files import check_readable
from lattice_genome.core.scan import Scan
from lattice_genome.embeddings.representations import REPRESENTATIONS
from lattice_genome.io.text import read_text

_FILES = ("partner", "mask", "encoder")
_SEGMENTING = ("method", "coarseness", "percentile", "angle", "distance", "min_size")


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
    scheduler
        The address of a Dask scheduler to encode on.
    drop, show
        Gene dimensions to leave out, and to map one by one.
    grain_threshold
        Misorientation in degrees below which neighbours belong to one grain.
    recrystallised_below
        Lattice spread in degrees below which a domain counts as recrystallised.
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
    scheduler: str | None = None
    drop: tuple[int, ...] = ()

    method: str | None = None
    coarseness: float | None = None
    percentile: float | None = None
    angle: float | None = None
    distance: float | None = None
    min_size: int = 6

    grain_threshold: float = 5.0
    recrystallised_below: float | None = None
    show: tuple[int, ...] = ()
    figures: str = "png"

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """Make settings from plain values, refusing a name that is not a setting."""
        options, kinds = dict(options), {field.name: str(field.type) for field in fields(cls)}
        if (file := options.pop("settings", None)) is not None:
            with about(file):
                stored = cls.of(_read_settings(Path(file)))
            unset = (
                _SEGMENTING[:-1] if options.keys() & _SEGMENTING[:-1] else ()
            )  # one method's or the other's
            options = {
                name: value for name, value in vars(stored).items() if name not in unset
            } | options
        plain = {
            choose("setting", name.replace("-", "_"), kinds): _plain(value)
            for name, value in options.items()
        }
        for name, value in plain.items():
            if kinds[name].startswith("tuple[int") and isinstance(value, int):
                plain[name] = (value,)
            elif not _is_a(value, kinds[name]):
                raise InputError(
                    f"the setting {name} cannot be {value!r}. Give "
                    f"{kinds[name].removeprefix('<class ').strip('>')}."
                )
        plain |= {name: str(Path(plain[name]).resolve()) for name in _FILES if plain.get(name)}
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
        check_options(**self.segmenting)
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
        return self._pick(" ".join(_SEGMENTING))

    def uses_patterns(self, scans: Sequence[Scan]) -> bool:
        """Whether these scans get their genes from patterns, and not from orientations."""
        if self.genes != "auto":
            return self.genes == "patterns"
        return self.encoder is not None or all(scan.has_pattern.any() for scan in scans)


def _is_a(value: Any, kind: str) -> bool:
    """Whether a plain value fits the text of a field's type."""
    if isinstance(value, tuple):
        return "tuple" in kind and all(
            _is_a(item, "float" if "float" in kind else "int") for item in value
        )
    name = "None" if value is None else type(value).__name__
    return name in re.sub(r"tuple\[.*?\]", "", kind).replace("float", "float int")


def _read_settings(path: Path) -> dict[str, Any]:
    """Read JSON or TOML. The files that it names are found from its own folder."""
    path = path / "summary.json" if path.is_dir() else path
    check_readable(path)
    try:
        found = (tomllib.loads if path.suffix.lower() == ".toml" else json.loads)(read_text(path))
        found = dict(found.get("settings", found))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"it is not a table of settings in JSON or TOML ({error}). Mend it."
        ) from None
    found.pop("settings", None)
    found.pop("scheduler", None)  # a file from elsewhere must not decide where data is sent
    files = (name for name in _FILES if isinstance(found.get(name), str))
    return found | {name: path.parent / found[name] for name in files}


def _plain(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value
