"""KLVS, D-KLVS and LVS (equations 3, 6 and 4 of the lattice genome paper), and their noise floor."""

from dataclasses import dataclass

import numpy as np

from lattice_genome.analysis.metrics import METRICS, angles_to, measure_pairs, measure_slab
from lattice_genome.core.compute import Array, kernel
from lattice_genome.core.errors import choose
from lattice_genome.core.genome import Genome
from lattice_genome.core.neighbours import link, neighbour_mean, neighbour_sums
from lattice_genome.core.regions import Regions
from lattice_genome.core.slabs import Slab, map_slabs, slabs


def kernel_spread(genome: Genome, *, metric: str = "angle") -> Array:
    """Return KLVS: each point's mean angle in degrees to its valid neighbours, or NaN.

    With ``metric="distance"`` it is D-KLVS, in the units of the genes.
    """
    metric = choose("metric", metric, METRICS)
    grid = genome.grid

    def add_up(slab: Slab) -> tuple[int, Array]:
        rows, count = (
            slice(slab.rows.start, slab.rows.stop + 1),
            slab.points.stop - slab.points.start,
        )
        links = link(grid.crop([rows, *[slice(None)] * (grid.ndim - 1)]), genome.valid[rows])[
            :count
        ]
        values = getattr(measure_slab(slab.genes, links), metric)
        return count, neighbour_sums(links, values, len(slab.genes))

    return neighbour_mean(grid, map_slabs(add_up, genome.genes, halo=1))


def mean_genes(genome: Genome, domains: Regions) -> Array:
    """Return the centroid of each domain's valid genes, in label order."""
    domains.check_grid(genome.grid)
    labels = (domains.labels * genome.valid).ravel()
    sums = np.zeros((domains.count + 1, genome.size))
    for slab in slabs(genome.genes):
        _add(slab.genes, labels[slab.points], sums)
    with np.errstate(invalid="ignore"):
        sums /= np.bincount(labels, minlength=len(sums))[:, None]
    return sums[1:].astype(np.float32)


@kernel
def _add(genes: Array, labels: Array, sums: Array) -> None:
    for i, label in enumerate(labels):
        if label:
            for d in range(genes.shape[1]):
                sums[label, d] += genes[i, d]


def reference_deviation(genome: Genome, domains: Regions) -> Array:
    """Return each point's angle in degrees to its domain's mean gene: the counterpart of GROD."""
    return angles_to(genome, mean_genes(genome, domains), domains.labels)


def domain_spread(genome: Genome, domains: Regions) -> Array:
    """Return LVS: each domain's mean angle in degrees to its mean gene, in label order."""
    return domains.mean(reference_deviation(genome, domains))


@dataclass(frozen=True)
class NoiseFloor:
    """The KLVS and LVS in degrees, and the D-KLVS, that noise alone gives in this scan."""

    klvs: float
    lvs: float
    distance: float


def noise_floor(
    genome: Genome, domains: Regions | None = None, *, scale: Array | None = None
) -> NoiseFloor:
    """Estimate the spreads of a perfect crystal that was measured like this scan.

    For three points in a row, the second difference ``a - 2b + c`` cancels any steady bending and
    leaves three times the squared noise between neighbours. This takes the median over all such
    triples, or over those inside one of the `domains`. It is NaN if there are none. Angles are
    first divided by a grid-shaped `scale`, if one is given.
    """
    grid = genome.grid
    groups = genome.valid if domains is None else domains.labels * genome.valid
    pairs = measure_pairs(
        genome, link(grid, groups, np.array([[[0, 0, 1], [0, 0, 2]]] * 2)), halo=0
    )
    whole = np.flatnonzero(np.all(pairs.links >= 0, 1))

    def noise(steps: Array) -> float:
        if not len(whole):
            return np.nan
        bend = 2 * steps[whole, 0] ** 2 + 2 * steps[whole + 1, 0] ** 2 - steps[whole, 1] ** 2
        return float(np.sqrt(max(np.median(bend), 0) / 3))

    angles = pairs.angle if scale is None else pairs.angle / scale.reshape(-1, 1)
    half_sine = min(noise(np.sin(np.radians(angles) / 2)), 1.0)
    klvs, lvs = np.degrees([2 * np.arcsin(half_sine), np.arcsin(np.minimum(2**0.5 * half_sine, 1))])
    return NoiseFloor(float(klvs), float(lvs), noise(pairs.distance))
