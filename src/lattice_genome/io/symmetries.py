"""How files name a crystal's symmetry."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from lattice_genome.core.errors import InputError
from lattice_genome.core.phase import LAUE_CLASSES, Phase

#: By Laue class: EDAX's codes, then the symbols of its point groups.
_SPELLINGS = {
    "-1": "1 -1",
    "2/m": "2 20 21 m 2/m 112 121 211 11m 1m1 m11 112/m 12/m1 2/m11",
    "mmm": "22 222 mm2 m2m 2mm mmm",
    "4/m": "4 -4 4/m",
    "4/mmm": "42 422 4mm -42m -4m2 4/mmm",
    "-3": "3 -3",
    "-3m": "32 321 312 3m 3m1 31m -3m -3m1 -31m",
    "6/m": "6 -6 6/m",
    "6/mmm": "62 622 6mm -6m2 -62m 6/mmm",
    "m-3": "23 m3 m-3",
    "m-3m": "43 432 -43m m3m m-3m",
}
_AXES = {
    "a": "21 211 m11 2/m11",
    "b": "20 121 1m1 12/m1",
    "c": "112 11m 112/m",
    "a*": "312 31m -31m",
}
EDAX_CODES = {laue: int(spellings.split()[0]) for laue, spellings in _SPELLINGS.items()}
#: The last space group of each Laue class, and those of -3m whose two-fold axes lie along a*.
LAST_SPACE_GROUPS = (2, 15, 74, 88, 142, 148, 167, 176, 194, 206, 230)
#: The last of EDAX's point group numbers in each Laue class.
_LAST_POINT_GROUPS = (101, 104, 107, 110, 114, 116, 119, 122, 126, 128, 131)
_TURNED_TRIGONAL = (149, 151, 153, 157, 159, 162, 163)


def laue_of_space_group(number: float) -> str:
    if not 1 <= number <= 230:
        raise InputError(f"{number:g} is not a space group. Export the map again.")
    return LAUE_CLASSES[bisect_left(LAST_SPACE_GROUPS, number)]


def laue_of_oxford_code(code: float) -> str:
    if code not in range(1, 12):
        raise InputError(f"{code:g} is not a Laue group (1 to 11). Export the map again.")
    return LAUE_CLASSES[int(code) - 1]


def make_phase(
    name: str, symmetry: str, lattice: Sequence[float] | None, space_group: float = 0
) -> Phase:
    """Make a phase from an EDAX code or a point group symbol. An impossible lattice is dropped."""
    symbol = symmetry.strip().lower()
    if symbol.isdigit() and 100 <= int(symbol) <= 131 and symbol not in ("112", "121"):
        symbol = LAUE_CLASSES[bisect_left(_LAST_POINT_GROUPS, int(symbol))]
    laue = next((k for k, spellings in _SPELLINGS.items() if symbol in spellings.split()), None)
    if laue is None:
        raise InputError(
            f"the symmetry {symmetry[:20]!r} of phase {name[:40]!r} is not known. Give the phase a "
            "Laue class or point group in the vendor's software, and export the map again."
        )
    cell = np.array(lattice if lattice is not None else [], float)
    possible = cell.shape == (6,) and np.all((cell > 0) & (cell < [1e4] * 3 + [180] * 3))
    possible = possible and 2 * cell[3:].max() < cell[3:].sum() < 360
    axis = next((k for k, spellings in _AXES.items() if symbol in spellings.split()), "")
    if laue == "2/m" and possible and np.abs(cell[3:] - 90).max() > 0.01:
        axis = ""  # the lattice shows the unique axis, whatever the code says
    elif symbol == "2":
        axis = "c"
    elif laue == "-3m" and space_group in _TURNED_TRIGONAL:
        axis = "a*"
    return Phase(" ".join(name.split()) or "unnamed", laue, tuple(cell) if possible else None, axis)


def stated_lattice(phase: Phase) -> tuple[float, ...]:
    """The lattice to write to a file: a unit cell of the right shape if none is known."""
    return phase.lattice or (1, 1, 1, 90, 90, 120 if phase.laue[:2] in ("-3", "6/") else 90)
