"""What a file may not say about itself, and the user can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.grid import Grid
from lattice_genome.crystal.frames import FRAMES


def tidy(lengths: Any) -> list[float]:
    """Drop the digits that single precision, or a division, adds to a length."""
    return [float(f"{length:.7g}") for length in np.ravel(lengths)]


@dataclass(frozen=True)
class ReadOptions:
    """The keyword options of `load`, which describes them."""

    partner: str | Path | None = None
    name: str | None = None
    shape: Sequence[int] | None = None
    step: float | Sequence[float] | None = None
    z_step: float | None = None
    hexagonal: bool = False
    frame: str | None = None
    angles: str | None = None
    unprocessed: bool = False

    def __post_init__(self) -> None:
        if self.frame is not None:
            object.__setattr__(self, "frame", choose("frame", self.frame, FRAMES))
        if self.angles is not None:
            object.__setattr__(self, "angles", choose("unit", self.angles, ["degrees", "radians"]))

    def grid(self, shape: Any = None, step: Any = None) -> Grid:
        """The grid that the options give, with the file's own `shape` and `step` as defaults.

        A file's value counts as absent if any part of it is None or zero.
        """
        shape, step = (
            own if own is not None and all(np.ravel(own)) else None for own in (shape, step)
        )
        shape = shape if self.shape is None else self.shape
        step = step if self.step is None else self.step
        if shape is None or step is None:
            wanted = [("shape (--shape ROWSxCOLUMNS)", shape), ("step (--step, in µm)", step)]
            missing = " and ".join(name for name, value in wanted if value is None)
            raise InputError(f"it does not hold the map's {missing}. Give what is missing.")
        step = tidy(step)
        if len(shape) == 3 and self.z_step is not None:
            step = (self.z_step, *Grid.regular(shape[1:], step[-2:], hexagonal=self.hexagonal).step)
        return Grid.regular(shape, step, hexagonal=self.hexagonal)

    def rescaled(self, grid: Grid) -> Grid:
        """The grid with the steps that the options give, if any."""
        if self.step is None and self.z_step is None:
            return grid
        step = replace(self, shape=None, hexagonal=grid.hexagonal).grid(grid.shape, grid.step).step
        origin = tuple(o * new / old for o, new, old in zip(grid.origin, step, grid.step))
        return replace(grid, step=step, origin=origin)
