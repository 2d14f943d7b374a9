"""What a microscope measured: patterns, orientations, or both."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid
from lattice_genome.core.patterns import Patterns
from lattice_genome.core.phase import Phase


@dataclass(frozen=True)
class Origin:
    """Where a scan came from. `notes` tells the user of anything unusual in its files.

    For a result that is analysed again, `before` is where that came from.
    """

    format: str = "memory"
    path: Path | None = None
    partner: Path | None = None
    frame: str = "none"
    notes: tuple[str, ...] = ()
    before: "Origin | None" = None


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
    def label(self) -> str:
        """What an error calls the scan: its path as the user gave it."""
        return str(self.origin.path or self.name)

    @property
    def files(self) -> list[Path]:
        """What it was read from."""
        return [path for path in (self.origin.path, self.origin.partner) if path]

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

    def _part(self, grid: Grid, key: Any) -> "Scan":
        patterns = self.patterns and replace(self.patterns, records=self.patterns.records[key])
        return replace(
            self,
            grid=grid,
            patterns=patterns,
            quaternions=None if self.quaternions is None else self.quaternions[key],
            phase=None if self.phase is None else self.phase[key],
            quality={name: values[key] for name, values in self.quality.items()},
        )

    def crop(self, *window: slice) -> "Scan":
        """Return a block of the map, one slice an axis. Points keep their coordinates."""
        return self._part(self.grid.crop(window), window)

    def section(self, index: int) -> "Scan":
        """Return one section of a stack."""
        return self._part(self.grid.section(index), index)

    def mask(self, keep: Array) -> "Scan":
        """Return the scan without the points where `keep` is false."""
        grid = self.grid.mask(keep)
        patterns = self.patterns and replace(
            self.patterns, records=np.where(grid.exists, self.patterns.records, -1)
        )
        return replace(self._indexed_only(grid.exists), grid=grid, patterns=patterns)

    def _indexed_only(self, keep: Array) -> "Scan":
        if self.quaternions is None or self.phase is None:
            return self
        return replace(
            self,
            quaternions=np.where(keep[..., None], self.quaternions, np.nan),
            phase=self.phase * keep,
        )

    def filter(self, *, min_ci: float | None = None, max_mad: float | None = None) -> "Scan":
        """Return the scan with doubtful points marked as not indexed. They keep their patterns."""
        scan = self
        for name, limit, passes in (
            ("ci", min_ci, np.greater_equal),
            ("mad_deg", max_mad, np.less_equal),
        ):
            if limit is not None and name not in self.quality:
                raise InputError(
                    f"{self.name}: it has no {name} column to filter by. It has: "
                    f"{', '.join(self.quality) or 'none'}."
                )
            if limit is not None:
                scan = scan._indexed_only(passes(self.quality[name], np.float32(limit)))
        return scan

    @property
    def doubtful(self) -> Array | None:
        """The indexed points with a CI below 0.1 or a MAD above 1°, if the file has either."""
        if not self.quality.keys() & {"ci", "mad_deg"}:
            return None
        low, high = self.quality.get("ci", 1) < np.float32(0.1), self.quality.get("mad_deg", 0) > 1
        return self.indexed & (low | high)

    def __repr__(self) -> str:
        parts = [self.grid.describe(), *(phase.describe() for phase in self.phases)]
        if self.patterns is not None:
            parts.append("patterns of {} x {}".format(*self.patterns.source.shape))
        return f"<Scan {self.name}: {'; '.join(parts)}>"
