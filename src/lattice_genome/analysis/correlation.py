"""The two-point correlation of genes: how alike two points are, by the vector between them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from lattice_genome.analysis.chords import DIRECTIONS
from lattice_genome.analysis.components import Components, principal_components
from lattice_genome.core.compute import THREADS, Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.genome import Genome

#: By default lags reach half across the map, and at most this many points.
MAX_LAG = 400


@dataclass(frozen=True)
class Correlation:
    """`values` by lag: 1 at the middle, which is no lag, and NaN where no two points lie so.

    `step` is the distance in µm between lags along each axis. On a hexagonal grid the columns are
    half a step apart, and lags that the grid lacks are the mean of their two neighbours.
    """

    values: Array
    step: tuple[float, ...]

    def profile(self, direction: float | None) -> tuple[Array, Array]:
        """Return distances in µm and the correlation there, in degrees from x towards y; None is z."""
        turn, middle = math.radians(direction or 0), np.array(self.values.shape) // 2
        unit = np.array([1, 0, 0] if direction is None else [0, math.sin(turn), math.cos(turn)])[
            -len(middle) :
        ]
        rate = np.round(unit, 12) / self.step
        reach = min(m / abs(r) for m, r in zip(middle, rate) if r)
        distances = np.linspace(0, reach, 4 * int(np.abs(rate * reach).max() + 0.5) + 1)
        places = middle[:, None] + rate[:, None] * distances
        return distances, ndimage.map_coordinates(self.values, places, order=1, mode="nearest")

    def length(self, direction: float | None) -> float:
        """The distance in µm at which the correlation first falls to 1/e; NaN if it does not."""
        distances, values = self.profile(direction)
        if not (below := np.flatnonzero(values[1:] < 1 / math.e)).size:
            return math.nan
        return float(np.interp(1 / math.e, values[below[0] + [1, 0]], distances[below[0] + [1, 0]]))

    def lengths(self, directions: Iterable[float] = DIRECTIONS) -> Array:
        return np.array([self.length(direction) for direction in directions])


def two_point_correlation(
    genome: Genome,
    *,
    components: int = 10,
    max_lag: int | None = None,
    pca: Components | None = None,
) -> Correlation:
    """Return the mean product of the leading principal `components` at two points, over their variance.

    Each lag is averaged over the pairs of valid points that the map really has, so edges and holes
    do not weaken it. `pca` saves finding the components again.
    """
    if components < 1 or (max_lag is not None and max_lag < 0):
        raise InputError("give at least one component, and a lag of 0 or more.")
    grid, count = genome.grid, min(components, genome.size)
    scores = (pca or principal_components(genome)).scores(genome, count)
    lags = [min(n // 2, MAX_LAG) if max_lag is None else min(n - 1, max_lag) for n in grid.shape]
    shape, step = list(grid.shape), list(grid.step)
    if grid.hexagonal:
        shape[-1], lags[-1], step[-1] = 2 * shape[-1], 2 * lags[-1], step[-1] / 2
    padded = [fft.next_fast_len(n + lag, real=True) for n, lag in zip(shape, lags)]

    def power(field: Array) -> Array:
        if grid.hexagonal:
            shifted = grid.shift(np.arange(shape[-2]))[:, None] > 0
            field = np.stack([field * ~shifted, field * shifted], -1).reshape(shape)
        spectrum = fft.rfftn(field, padded, workers=THREADS)
        return np.asarray(spectrum.real**2 + spectrum.imag**2)

    def by_lag(spectrum: Array) -> Array:
        return np.asarray(
            fft.irfftn(spectrum, padded, workers=THREADS)[
                np.ix_(*(range(-lag, lag + 1) for lag in lags))
            ]
        )

    total = sum(
        (power(np.where(genome.valid, scores[..., k], 0)) for k in range(count)), np.float32(0)
    )
    del scores
    products, pairs = by_lag(np.asarray(total)), np.rint(by_lag(power(genome.valid.astype(float))))
    with np.errstate(invalid="ignore", divide="ignore"):
        values = np.where(pairs > 0, products / pairs, np.nan)
        values /= values[tuple(lags)]
    if grid.hexagonal:
        lacking = (np.sum(np.indices(values.shape[-2:]), 0) + lags[-2] + lags[-1]) % 2 == 1
        values = np.where(
            lacking,
            ndimage.convolve1d(np.where(lacking, 0, values), [0.5, 0, 0.5], mode="mirror"),
            values,
        )
    return Correlation(values, tuple(step))
