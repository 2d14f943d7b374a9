"""What a synthetic material is asked to be."""

from dataclasses import dataclass

from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.phase import Phase

NICKEL = Phase("Nickel", "m-3m", (3.524, 3.524, 3.524, 90, 90, 90))
PHASES = {
    "nickel": NICKEL,
    "ferrite": Phase("Ferrite", "m-3m", (2.867, 2.867, 2.867, 90, 90, 90)),
    "alpha-titanium": Phase("Alpha titanium", "6/mmm", (2.951, 2.951, 4.684, 90, 90, 120)),
    "beta-titanium": Phase("Beta titanium", "m-3m", (3.306, 3.306, 3.306, 90, 90, 90)),
    "magnesium": Phase("Magnesium", "6/mmm", (3.209, 3.209, 5.211, 90, 90, 120)),
}

#: Bunge angles in degrees.
COMPONENTS = {
    "cube": (0.0, 0.0, 0.0),
    "copper": (90.0, 35.0, 45.0),
    "brass": (35.0, 45.0, 0.0),
    "s": (59.0, 37.0, 63.0),
    "goss": (0.0, 45.0, 0.0),
}


@dataclass(frozen=True)
class Component:
    """A texture component, by name or as Bunge angles in degrees.

    `weight` is the share of all grains that lie in it, and `spread` their standard deviation in
    degrees about each axis.
    """

    orientation: str | tuple[float, float, float]
    weight: float
    spread: float = 7.0

    @property
    def euler(self) -> tuple[float, float, float]:
        if isinstance(self.orientation, str):
            return COMPONENTS[choose("texture component", self.orientation, COMPONENTS)]
        return self.orientation


@dataclass(frozen=True)
class Material:
    """A recipe for a microstructure. Lengths are in grid steps.

    Attributes
    ----------
    diameter, size_spread
        Mean equivalent sphere diameter, and the standard deviation of its logarithm.
    aspect
        Relative lengths of a grain along x, y and z.
    second_share, second_diameter, second_phase
        Share of the volume, mean diameter and phase of a second population of grains. By default
        its grains are half as wide, and of the same phase.
    twin_share
        Share of all boundary area that lies between a twin lamella and its parent.
    texture
        Grains in no component are oriented at random.
    bending
        Degrees by which the lattice turns smoothly across one grain diameter.
    cell_angle, cell_diameter
        Typical misorientation in degrees between cells inside the grains, and their size.
    """

    diameter: float = 10.0
    size_spread: float = 0.15
    aspect: tuple[float, float, float] = (1.0, 1.0, 1.0)
    phase: Phase = NICKEL
    second_share: float = 0.0
    second_diameter: float | None = None
    second_phase: Phase | None = None
    twin_share: float = 0.0
    texture: tuple[Component, ...] = ()
    bending: float = 0.0
    cell_angle: float = 0.0
    cell_diameter: float = 10.0

    def __post_init__(self) -> None:
        if len(self.aspect) != 3:
            raise InputError("the aspect needs three lengths, such as 5:1.6:1.")
        limits = {
            "diameter": (self.diameter, 2, 1e4),
            "second_diameter": (self.second_diameter or self.diameter, 2, 1e4),
            "cell_diameter": (self.cell_diameter, 2, 1e4),
            "size_spread": (self.size_spread, 0, 0.6),
            "second_share": (self.second_share, 0, 0.9),
            "twin_share": (self.twin_share, 0, 0.7),
            "bending": (self.bending, 0, 45),
            "cell_angle": (self.cell_angle, 0, 45),
            "the smallest aspect over the largest": (
                min(self.aspect) / max(*self.aspect, 1e-9),
                0.02,
                1,
            ),
            "the sum of the texture's weights": (sum(c.weight for c in self.texture), 0, 1 + 1e-9),
            "the smallest texture weight": (min((c.weight for c in self.texture), default=0), 0, 1),
        }
        for name, (value, low, high) in limits.items():
            if not low <= value <= high:
                raise InputError(f"{name} is {value:g}. Give a value from {low:g} to {high:g}.")
        if self.second_phase and not self.second_share:
            raise InputError("a second phase needs its share of the volume. Give second_share.")


PRESETS = {
    "EI": Material(),
    "RI": Material(aspect=(5, 1.6, 1)),
    "BI": Material(second_share=0.25),
    "EI-Cu": Material(texture=tuple(Component(name, 0.2) for name in ("copper", "brass", "s"))),
    "EI-BG": Material(texture=(Component((35, 45, 90), 0.3), Component((0, 45, 90), 0.3))),
}
