"""A crystal phase, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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
