"""What a microscope measured: patterns, orientations, or both."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid
from lattice_genome.core.patterns import Patterns
from lattice_genome.core.phase import Phase


@dataclass(frozen=True)
class Origin:
    """Where a scan came from. `notes` tells the user of anything unusual in its files."""

    format: str = "memory"
    path: Path | None = None
    partner: Path | None = None
    frame: str = "none"
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Scan:
    """Measurements on a grid.

    Attributes
    ----------
    quaternions
        The grid's shape, then (w, x, y, z): the rotation that takes crystal coordinates to the
        map's. NaN where a point is not indexed.
    phase
        Grid-shaped: 1 for ``phases[0]`` and so on, 0 where a point is not indexed.
    quality
        The vendor's grid-shaped quality columns, such as ``ci`` and ``mad_deg``.
    """

    grid: Grid
    patterns: Patterns | None = None
    quaternions: Array | None = None
    phase: Array | None = None
    phases: tuple[Phase, ...] = ()
    quality: dict[str, Array] = field(default_factory=dict)
    origin: Origin = Origin()

    @property
    def name(self) -> str:
        return self.origin.path.name if self.origin.path else "the scan"

    @property
    def indexed(self) -> Array:
        """Grid-shaped: whether a point has an orientation."""
        return np.zeros(self.grid.shape, bool) if self.phase is None else self.phase > 0

    @property
    def has_pattern(self) -> Array:
        """Grid-shaped: whether a pattern is stored for a point."""
        if self.patterns is None:
            return np.zeros(self.grid.shape, bool)
        return self.patterns.records >= 0

    def require_patterns(self) -> Patterns:
        if self.patterns is None or not self.has_pattern.any():
            raise InputError(f"{self.name}: it holds no patterns. Give the pattern file instead.")
        return self.patterns

    def require_orientations(self) -> tuple[Array, Array]:
        """Return the quaternions and the phase numbers."""
        if self.quaternions is None or self.phase is None:
            raise InputError(
                f"{self.name}: it holds no orientations of a known phase. Put the indexed map "
                "beside it under the same name, or give that map as its partner."
            )
        return self.quaternions, self.phase

    def __repr__(self) -> str:
        parts = [self.grid.describe(), *(phase.describe() for phase in self.phases)]
        if self.patterns is not None:
            parts.append("patterns of {} x {}".format(*self.patterns.source.shape))
        return f"<Scan {self.name}: {'; '.join(parts)}>"
