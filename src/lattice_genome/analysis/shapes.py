"""The size and shape of regions, and the boundaries between them, in physical units."""

import math

import numpy as np
import pandas as pd

from lattice_genome.analysis.agreement import overlaps
from lattice_genome.core.compute import Array, kernel
from lattice_genome.core.grid import COORDINATES, Grid
from lattice_genome.core.neighbours import link, neighbour_sums
from lattice_genome.core.regions import Regions


def measure_name(grid: Grid, fewer: int = 0) -> str:
    """The column for the size of a region, or with one dimension `fewer`, of a boundary."""
    return ("length_um", "area_um2", "volume_um3")[grid.ndim - fewer - 1]


def face_sizes(grid: Grid) -> Array:
    """The length (in a stack, the area) of the face between neighbours, for each stencil step."""
    if not grid.hexagonal:
        return np.divide(grid.cell, grid.step[::-1])
    (dy, dx), depth = grid.step[-2:], grid.cell / math.prod(grid.step[-2:])
    slanted = math.hypot(dy, dx / 2) * dx / (2 * dy)
    upright = dy - dx**2 / (4 * dy)
    return np.array([upright * depth, slanted * depth, slanted * depth, dy * dx][: grid.ndim + 1])


@kernel
def _moments(labels: Array, shifts: Array, count: int) -> Array:
    """Sums of (1, x, y, z) times itself, in steps from each region's first point."""
    sums, first = np.zeros((count + 1, 4, 4)), np.zeros((count + 1, 3))
    for (z, y, x), label in np.ndenumerate(labels):
        if label:
            if not sums[label, 0, 0]:
                first[label, 0], first[label, 1], first[label, 2] = x + shifts[y], y, z
            v = 1.0, x + shifts[y] - first[label, 0], y - first[label, 1], z - first[label, 2]
            for a in range(4):
                for b in range(a + 1):
                    sums[label, a, b] += v[a] * v[b]
    sums[:, 0, 1:] = first
    return sums[1:]


def shape_table(regions: Regions) -> pd.DataFrame:
    """Return a row a region: its size, centroid, and the ellipse of the same second moments.

    `direction_deg` is that of the long axis, from x towards y (clockwise on a map), and in a stack
    `tilt_deg` is its angle to the sections. The edge is that of the map or of its mask.
    """
    grid, n, sizes = regions.grid, regions.grid.ndim, regions.sizes[:, None]
    step, stack = np.array(grid.step[::-1]), regions.labels.reshape(-1, *grid.shape[-2:])
    sums = _moments(stack, grid.shift(np.arange(grid.shape[-2])), regions.count)
    sums = sums[:, : n + 1, : n + 1]
    mean = sums[:, 1:, 0] / sizes
    # Each point is a cell with its own extent, so that a line of points has a width.
    spread = sums[:, 1:, 1:] / sizes[..., None] - mean[:, None] * mean[..., None]
    own = np.full(n, 1 / 12) if not grid.hexagonal else np.array([5 / 72, 5 / 54, 1 / 12][:n])
    values, vectors = np.linalg.eigh((spread + np.diag(own)) * np.outer(step, step))
    axes, longest = 2 * np.sqrt((n + 2) * values), vectors[:, :, -1]
    diameters = np.sqrt(4 / np.pi * regions.areas) if n == 2 else np.cbrt(6 / np.pi * regions.areas)
    centroids = (sums[:, 0, 1:] + mean) * step + grid.origin[::-1]
    table = {"points": regions.sizes, measure_name(grid): regions.areas, "diameter_um": diameters}
    table |= zip(COORDINATES, centroids.T)
    table |= {
        "long_axis_um": axes[:, -1],
        "short_axis_um": axes[:, 0],
        "aspect_ratio": axes[:, -1] / axes[:, 0],
    }
    table["direction_deg"] = np.round(np.degrees(np.arctan2(longest[:, 1], longest[:, 0])), 6) % 180
    if n == 3:
        table["tilt_deg"] = np.degrees(np.arcsin(np.minimum(np.abs(longest[:, 2]), 1)))
    table["touches_edge"] = regions.mean(~surrounded(grid, grid.exists)) > 0
    return pd.DataFrame(table, pd.RangeIndex(1, regions.count + 1))


def surrounded(grid: Grid, groups: Array) -> Array:
    """Grid-shaped: whether all of a point's neighbours exist and are in its non-zero group."""
    links = link(grid, groups)
    counts = neighbour_sums(links, np.ones(links.shape, np.float32))[1]
    return counts.reshape(grid.shape) == 2 * links.shape[1]


def boundary_table(regions: Regions, links: Array, angles: Array) -> pd.DataFrame:
    """Return a row for each two regions that touch: how far, and the mean of a pair value there.

    A boundary follows the faces between points, so a slanted one is longer than a smooth line.
    """
    labels = regions.labels.ravel()
    first, step = np.nonzero((links >= 0) & (labels[:, None] != labels[links]))
    ends = np.sort([labels[first], labels[links[first, step]]], axis=0).astype(np.int64)
    both = ends[0] > 0
    keys, index = np.unique(
        ends[0, both] * (regions.count + 1) + ends[1, both], return_inverse=True
    )
    faces = face_sizes(regions.grid)[step[both]]
    sizes, (a, b) = np.bincount(index, faces), np.divmod(keys, regions.count + 1)
    mean = np.bincount(index, faces * angles[first, step][both]) / sizes
    return pd.DataFrame(
        {"domain_a": a, "domain_b": b, measure_name(regions.grid, 1): sizes, "angle_deg": mean}
    )


def best_matches(domains: Regions, grains: Regions) -> tuple[Array, Array]:
    """Return the grain that shares most points with each domain (or 0), and its share of them."""
    both = (domains.labels > 0) & (grains.labels > 0)
    domain, grain, shared = overlaps(domains.labels[both], grains.labels[both])
    order = np.argsort(shared, kind="stable")
    best = np.zeros(domains.count, int)
    most = np.zeros(domains.count)
    best[domain[order] - 1], most[domain[order] - 1] = grain[order], shared[order]
    return best, most / domains.sizes
