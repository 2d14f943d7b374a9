"""Grains and domains: one kind of labelled map."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array, kernel
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid


@dataclass(frozen=True)
class ThresholdSearch:
    """The whole curve of the percentile search, from p = 95 down to 60."""

    percentiles: Array
    angles: Array
    distances: Array
    counts: Array
    wcss: Array


@dataclass(frozen=True, eq=False)
class Regions:
    """Labels on a grid: 1 to K in raster order with no gaps, and 0 for none.

    `settings` says how they were found, and `search` holds the curve behind a searched percentile.
    """

    labels: Array
    grid: Grid
    settings: dict[str, Any] = field(default_factory=dict)
    search: ThresholdSearch | None = None

    @cached_property
    def sizes(self) -> Array:
        """Points in each region, in label order."""
        return np.bincount(self.labels.ravel())[1:]

    @property
    def count(self) -> int:
        return len(self.sizes)

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        return f"<Regions: {self.count} on {self.grid.describe()}>"

    @property
    def areas(self) -> Array:
        """Area of each region in µm²; in a stack, its volume in µm³."""
        return self.sizes * self.grid.cell

    def mean(self, values: Array) -> Array:
        """Average a grid-shaped value over each region, leaving out NaN: LVS or GOS."""
        return _region_mean(self.labels.ravel(), values.ravel(), self.count + 1)[1:]

    def paint(self, values: Array, missing: float = np.nan) -> Array:
        """Give each point its region's value."""
        return np.insert(values, 0, missing, axis=0)[self.labels]

    def check_grid(self, grid: Grid) -> None:
        if grid.shape != self.labels.shape:
            raise InputError(
                f"the regions lie on a map of shape {self.labels.shape}, not {grid.shape}. "
                "Use regions of the same map."
            )


def number(owners: Array, valid: Array, min_size: int) -> Array:
    """Turn any non-negative owner of each point into labels, dismissing small regions."""
    if min_size < 1:
        raise InputError(f"min_size is {min_size}. Give 1 or more.")
    return _number(owners.ravel(), valid.ravel(), min_size).reshape(valid.shape)


@kernel
def _number(owners: Array, valid: Array, min_size: int) -> Array:
    sizes = np.zeros(owners.max() + 1, np.int32)
    for i in range(len(owners)):
        sizes[owners[i]] += valid[i]
    names, labels = np.zeros(len(sizes), np.int32), np.zeros(len(owners), np.int32)
    count = 0
    for i in range(len(owners)):
        owner = owners[i]
        if valid[i] and sizes[owner] >= min_size:
            if names[owner] == 0:
                count += 1
                names[owner] = count
            labels[i] = names[owner]
    return labels


@kernel
def _region_mean(labels: Array, values: Array, count: int) -> Array:
    total, size = np.zeros(count), np.zeros(count)
    for i in range(len(labels)):
        if not np.isnan(values[i]):
            total[labels[i]] += values[i]
            size[labels[i]] += 1
    return total / size
