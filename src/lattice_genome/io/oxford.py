"""What Oxford's formats share: their phases, frames and mark of a point that is not indexed."""

from collections.abc import Mapping, Sequence

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.phase import Phase
from lattice_genome.io.orientations import PointTable
from lattice_genome.io.symmetries import laue_of_oxford_code, laue_of_space_group, make_phase


def oxford_phase(name: str, laue: float, lattice: Sequence[float], space_group: float) -> Phase:
    symbol = (
        laue_of_space_group(space_group) if space_group and not laue else laue_of_oxford_code(laue)
    )
    return make_phase(name, symbol, lattice, space_group)


def oxford_table(
    format: str,
    euler: Array,
    phase: Array,
    phases: Mapping[int, Phase],
    quality: dict[str, Array],
    unit: str = "radians",
    promised: int = 0,
) -> PointTable:
    """Phase 0 alone marks a failure: a point that was filled in keeps its error code."""
    phase = np.where(phase > 0, phase.astype(float), -1)
    return PointTable(format, euler, phase, phases, quality, unit, "oxford", True, promised)
