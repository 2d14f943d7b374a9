"""What a file may not say about itself, and the user can."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.grid import Grid
from lattice_genome.crystal.frames import FRAMES


@dataclass(frozen=True)
class ReadOptions:
    """The keyword options of `load`, which describes them."""

    partner: str | Path | None = None
    shape: Sequence[int] | None = None
    step: float | Sequence[float] | None = None
    hexagonal: bool = False
    frame: str | None = None
    angles: str | None = None

    def __post_init__(self) -> None:
        if self.frame is not None:
            object.__setattr__(self, "frame", choose("frame", self.frame, FRAMES))
        if self.angles is not None:
            object.__setattr__(self, "angles", choose("unit", self.angles, ["degrees", "radians"]))

    def grid(
        self, shape: Sequence[int] | None = None, step: float | Sequence[float] | None = None
    ) -> Grid:
        """The grid that the options give, with the file's own `shape` and `step` as defaults."""
        shape = shape if self.shape is None else self.shape
        step = step if self.step is None else self.step
        if shape is None or step is None:
            wanted = [("shape (--shape ROWSxCOLUMNS)", shape), ("step (--step, in µm)", step)]
            missing = " and ".join(name for name, value in wanted if value is None)
            raise InputError(f"it does not hold the map's {missing}. Give that, or a partner map.")
        return Grid.regular(shape, step, hexagonal=self.hexagonal)
