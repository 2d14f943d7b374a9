"""How closely two divisions of one map agree."""

from dataclasses import dataclass

import numpy as np

from lattice_genome.core.compute import Array, kernel
from lattice_genome.core.neighbours import link
from lattice_genome.core.regions import Regions


@dataclass(frozen=True)
class Agreement:
    """Domains against grains. Each number is 1 where they are the same.

    Attributes
    ----------
    ari
        The adjusted Rand index over the points of the grains, after each point outside any domain
        is given to its nearest one.
    boundary_precision, boundary_recall
        The share of domain boundary within one point of a grain boundary, and the reverse.
    unassigned
        The share of the grains' points that are in no domain.
    """

    ari: float
    boundary_precision: float
    boundary_recall: float
    unassigned: float


def filled(regions: Regions) -> Array:
    """Return flat labels in which every existing point has that of the nearest region."""
    labels = regions.labels.ravel().copy()
    _flood(labels, link(regions.grid, regions.grid.exists))
    return labels


@kernel
def _flood(labels: Array, links: Array) -> None:
    far = len(labels)
    steps, changed = np.where(labels > 0, 0, far).astype(np.int32), True
    while changed:
        changed = False
        for sweep in range(2 * far):
            i = sweep if sweep < far else 2 * far - 1 - sweep
            for j in links[i]:
                if j >= 0 and abs(steps[i] - steps[j]) > 1:
                    near, other = (i, np.int64(j)) if steps[i] < steps[j] else (np.int64(j), i)
                    steps[other], labels[other], changed = steps[near] + 1, labels[near], True


def overlaps(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Return each pair of labels that share points, and how many they share."""
    width = int(b.max(initial=0)) + 1
    keys, counts = np.unique(a.astype(np.int64) * width + b, return_counts=True)
    return keys // width, keys % width, counts


def adjusted_rand_index(a: Array, b: Array) -> float:
    """As scikit-learn's, whose import alone would add a second to every report."""

    def pairs(counts: Array) -> float:
        return float(np.sum(counts * (counts - 1.0)) / 2)

    both, in_a, in_b = pairs(overlaps(a, b)[2]), pairs(np.bincount(a)), pairs(np.bincount(b))
    chance = in_a * in_b / max(pairs(np.array([len(a)])), 1)
    most = (in_a + in_b) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def agreement(domains: Regions, grains: Regions) -> Agreement:
    """Score domains against grains, or against any other regions of the same map."""
    domains.check_grid(grains.grid)
    truth, found = grains.labels.ravel() > 0, filled(domains)
    if not truth.any():
        return Agreement(np.nan, np.nan, np.nan, np.nan)
    links = link(grains.grid, (grains.labels > 0) | (domains.labels > 0))
    ours, theirs = (
        (links >= 0) & (labels[:, None] != labels[links]) for labels in (found, filled(grains))
    )

    def share_near(boundary: Array, other: Array) -> float:
        touched = np.count_nonzero(other, axis=1) > 0
        touched[links[other]] = True
        near = touched[np.nonzero(boundary)[0]] | touched[links[boundary]]
        return float(near.mean()) if len(near) else 1.0

    return Agreement(
        adjusted_rand_index(found[truth], grains.labels.ravel()[truth]),
        share_near(ours, theirs),
        share_near(theirs, ours),
        float(np.mean(domains.labels.ravel()[truth] == 0)),
    )
