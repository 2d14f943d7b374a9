"""The proper rotations of the 11 Laue classes.

They are generated here, and tested against orix, because importing orix takes seconds.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.phase import Phase
from lattice_genome.crystal.rotations import IDENTITY, about_axis, inverse, multiply

X, Z, DIAGONAL = (1, 0, 0), (0, 0, 1), (1, 1, 1)

#: (axis, order) in the standard setting: the main axis along z, and a two-fold axis along x.
_GENERATORS = {
    "-1": [],
    "2/m": [(Z, 2)],
    "mmm": [(Z, 2), (X, 2)],
    "4/m": [(Z, 4)],
    "4/mmm": [(Z, 4), (X, 2)],
    "-3": [(Z, 3)],
    "-3m": [(Z, 3), (X, 2)],
    "6/m": [(Z, 6)],
    "6/mmm": [(Z, 6), (X, 2)],
    "m-3": [(Z, 2), (X, 2), (DIAGONAL, 3)],
    "m-3m": [(Z, 4), (X, 2), (DIAGONAL, 3)],
}


@cache
def standard_group(laue: str) -> Array:
    """The class's rotations in the standard setting, the identity first."""
    group = IDENTITY[None]
    for axis, order in _GENERATORS[laue]:
        turns = [about_axis(axis, 360 * n / order) for n in range(order)]
        group = np.concatenate([multiply(turn, group) for turn in turns])
    return group


def setting(phase: Phase) -> Array:
    """The rotation from the standard setting's coordinates to the phase's own."""
    if phase.laue == "2/m" and phase.axis in ("a", "b"):
        return about_axis(DIAGONAL, 120 if phase.axis == "a" else -120)
    return about_axis(Z, 30) if phase.laue == "-3m" and phase.axis == "a*" else IDENTITY


@cache
def group(phase: Phase) -> Array:
    """The phase's rotations `s`: orientations `q` and ``q s`` are the same."""
    return multiply(multiply(setting(phase), standard_group(phase.laue)), inverse(setting(phase)))


def group_table(phases: Sequence[Phase]) -> tuple[Array, Array]:
    """The groups, padded, and their orders, by phase number: the form that kernels take."""
    table, orders = np.zeros((len(phases) + 1, 24, 4)), np.zeros(len(phases) + 1, np.int64)
    for number, phase in enumerate(phases, 1):
        orders[number] = len(group(phase))
        table[number, : orders[number]] = group(phase)
    return table, orders
