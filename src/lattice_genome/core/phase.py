"""A crystal phase as plain data, and when two files mean the same one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import choose

#: The 11 Laue classes, in the order of Oxford's codes 1 to 11.
LAUE_CLASSES = ("-1", "2/m", "mmm", "4/m", "4/mmm", "-3", "-3m", "6/m", "6/mmm", "m-3", "m-3m")


@dataclass(frozen=True)
class Phase:
    """A phase whose crystal frame has x along a and z along c*.

    Attributes
    ----------
    lattice
        a, b, c in Å and α, β, γ in degrees, if known.
    axis
        Where the class leaves a choice, the direction of its two-fold axis: "a", "b" or "c" for
        2/m (by default from the lattice angles, else b), and "a" (the default) or "a*" for -3m.
    """

    name: str
    laue: str
    lattice: tuple[float, ...] | None = None
    axis: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "laue", choose("Laue class", self.laue, LAUE_CLASSES))
        if self.lattice is not None:
            object.__setattr__(self, "lattice", tuple(round(float(v), 5) for v in self.lattice))
        if self.laue == "2/m" and not self.axis:
            oblique = np.abs(np.subtract((self.lattice or (90,) * 6)[3:], 90))
            object.__setattr__(self, "axis", "abc"[oblique.argmax() if oblique.max() > 0.01 else 1])

    def sort_key(self) -> tuple[Any, ...]:
        """An order that does not depend on how a file numbers or spells its phases."""
        name = "".join(filter(str.isalnum, self.name.casefold()))
        return name, self.laue, self.axis, self.lattice or ()

    def describe(self) -> str:
        return f"{self.name} ({self.laue})"


def present_phases(numbers: Array | None) -> list[int]:
    """Of each point's phase number, from 1, those that occur."""
    return (
        [] if numbers is None else (np.flatnonzero(np.bincount(numbers.ravel())[1:]) + 1).tolist()
    )


def _likeness(a: Phase, b: Phase) -> float:
    """Above 0 if two files can mean one phase, and the higher the surer.

    They must share their symmetry, and a lattice to 3%; with the same name, 6% will do.
    """
    if a.sort_key()[1:3] != b.sort_key()[1:3]:
        return 0.0
    named = a.sort_key()[0] == b.sort_key()[0]
    if a.lattice is None or b.lattice is None:
        return float(named)
    apart = float(np.abs(np.log(np.divide(a.lattice, b.lattice))).max())
    return named + 1 - apart if apart < 0.03 * (1 + named) else 0.0


def match_phases(own: Sequence[Phase], known: Sequence[Phase]) -> dict[int, int]:
    """Pair places in two lists of phases by name and lattice, the surest first and each once."""
    scores = [(-_likeness(a, b), i, j) for i, a in enumerate(own) for j, b in enumerate(known)]
    matched: dict[int, int] = {}
    for score, i, j in sorted(scores):
        if score and i not in matched and j not in matched.values():
            matched[i] = j
    return matched


def merge_phases(own: Sequence[Phase], known: list[Phase]) -> list[int]:
    """Add to `known` the phases that it lacks, and return the place there of each of `own`."""
    matched = match_phases(own, known)
    for n, phase in enumerate(own):
        if n not in matched:
            matched[n] = len(known)
            known.append(phase)
    return [matched[n] for n in range(len(own))]
