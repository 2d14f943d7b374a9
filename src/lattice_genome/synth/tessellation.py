"""Grains that fill a box, of which any section can be drawn without the rest.

Spheres of the wanted sizes are packed loosely, largest first, and every place goes to the sphere
whose centre is the fewest of its own radii away. Stretching the space gives the aspect ratio.
"""

import math
from dataclasses import dataclass

import numpy as np

from lattice_genome.core.compute import Array, kernel
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid

MAX_GRAINS = 20_000_000
#: Spheres are packed at this fraction of their radius, which random placement can still reach.
_PACKING = 0.68
_TRIES = 40


@dataclass(frozen=True)
class Tessellation:
    """Centres (x, y, z) in the unstretched space, sorted by z, with each grain's radius."""

    centres: Array
    radii: Array
    population: Array
    stretch: Array

    def section(self, grid: Grid, z: float) -> Array:
        """Return the grain of each point of a map with unit steps, at height `z`."""
        owner = np.zeros(grid.shape, np.int32)
        shifts = grid.shift(np.arange(grid.shape[0]))
        scale = np.array([1, grid.step[0], 1]) / self.stretch
        for reach in (1.8, 4.0, 50.0):
            nearest = np.full(grid.shape, reach**2, np.float32)
            depth = z * scale[2] + reach * self.radii.max() * np.array([-1, 1])
            first, last = np.searchsorted(self.centres[:, 2], depth)
            _paint(self.centres, self.radii, first, last, z, scale, shifts, reach, nearest, owner)
            if nearest.max() < np.float32(reach**2):
                break
        return owner


def tessellate(
    box: Array,
    populations: list[tuple[float, float]],
    spread: float,
    aspect: tuple[float, float, float],
    rng: np.random.Generator,
) -> Tessellation:
    """Fill a box (x, y, z) with populations of (mean diameter, share of the volume)."""
    stretch = np.divide(aspect, math.prod(aspect) ** (1 / 3))
    margin = max(diameter for diameter, _ in populations) * math.exp(2 * spread)
    extent = box / stretch + 2 * margin
    counts = [
        math.ceil(share * extent.prod() / (math.pi / 6 * diameter**3 * math.exp(3 * spread**2)))
        for diameter, share in populations
    ]
    if sum(counts) > MAX_GRAINS:
        raise InputError(
            f"that takes {sum(counts):,} grains, and the limit is {MAX_GRAINS:,}. Ask for a "
            "smaller volume or larger grains."
        )
    population = np.repeat(np.arange(len(counts)), counts)
    scatter = rng.normal(size=len(population)).clip(-3, 3)
    radii = np.array(populations)[population, 0] / 2 * np.exp(spread * scatter - spread**2 / 2)
    order = np.argsort(-radii)
    radii, population = radii[order], population[order]
    centres = _pack(radii * _PACKING, extent, rng) - margin
    order = np.argsort(centres[:, 2])
    return Tessellation(centres[order], radii[order], population[order], stretch)


@kernel
def _pack(radii: Array, extent: Array, rng: np.random.Generator) -> Array:
    """Place spheres at random, each where it first finds room, or else where it overlaps least."""
    width = 2.5 * np.median(radii)
    cells = (extent / width).astype(np.int64) + 1
    heads = np.full((cells[0], cells[1], cells[2]), -1, np.int32)
    entries = [(np.int32(0), np.int32(0))][:0]  # (sphere, next entry): a list for each cell
    centres, place = np.empty((len(radii), 3)), np.empty(3)
    for i, radius in enumerate(radii):
        most = -1.0
        for _ in range(_TRIES):
            for axis in range(3):
                place[axis] = rng.random() * extent[axis]
            room = 1.0
            (x0, x1), (y0, y1), (z0, z1) = _cells(place, radius, width, cells)
            for x in range(x0, x1):
                for y in range(y0, y1):
                    for z in range(z0, z1):
                        entry = heads[x, y, z] if room > most else -1
                        while entry >= 0:
                            j, entry = entries[entry]
                            gap = 0.0
                            for axis in range(3):
                                gap += (place[axis] - centres[j, axis]) ** 2
                            room = min(room, gap / (radius + radii[j]) ** 2)
            if room > most:
                most, centres[i] = room, place
            if room >= 1:
                break
        (x0, x1), (y0, y1), (z0, z1) = _cells(centres[i], radius, width, cells)
        for x in range(x0, x1):
            for y in range(y0, y1):
                for z in range(z0, z1):
                    entries.append((np.int32(i), heads[x, y, z]))
                    heads[x, y, z] = len(entries) - 1
    return centres


@kernel
def _span(centre: float, radius: float, width: float, count: int) -> tuple[int, int]:
    return max(0, int((centre - radius) / width)), min(count, int((centre + radius) / width) + 1)


@kernel
def _cells(place: Array, radius: float, width: float, cells: Array) -> tuple[tuple[int, int], ...]:
    x, y = _span(place[0], radius, width, cells[0]), _span(place[1], radius, width, cells[1])
    return x, y, _span(place[2], radius, width, cells[2])


@kernel
def _paint(
    centres: Array, radii: Array, first: int, last: int, z: float, scale: Array, shifts: Array,
    reach: float, nearest: Array, owner: Array,
) -> None:  # fmt: skip
    rows, columns = owner.shape
    for i in range(first, last):
        x, y, depth = centres[i, 0], centres[i, 1], (z * scale[2] - centres[i, 2]) ** 2
        if depth < (reach * radii[i]) ** 2:
            radius, weight = math.sqrt((reach * radii[i]) ** 2 - depth), radii[i] ** -2
            top, bottom = _span(y, radius, scale[1], rows)
            left, right = _span(x, radius, scale[0], columns)
            for row in range(top, bottom):
                rest = depth + (row * scale[1] - y) ** 2
                for column in range(left, right):
                    distance = (rest + ((column + shifts[row]) * scale[0] - x) ** 2) * weight
                    if distance < nearest[row, column]:
                        nearest[row, column], owner[row, column] = distance, i
