"""Domains: connected regions of like genes."""

from typing import Any

import numpy as np

from lattice_genome.analysis import percentile as paper
from lattice_genome.analysis.metrics import measure_pairs
from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.genome import Genome
from lattice_genome.core.neighbours import connect, link
from lattice_genome.core.regions import Regions, number

METHODS = ("percentile",)


def check_options(
    method: str,
    percentile: float | None,
    angle: float | None,
    distance: float | None,
    min_size: int,
) -> str:
    """Refuse options that `segment` cannot follow, before any long work. Return the method."""
    if percentile is not None and ((angle, distance) != (None, None) or not 0 <= percentile <= 100):
        raise InputError("give a percentile from 0 to 100, or fixed thresholds, but not both.")
    if min_size < 1 or not all(limit is None or limit >= 0 for limit in (angle, distance)):
        raise InputError("a threshold cannot be negative, nor the smallest size below 1.")
    return choose("method", method, METHODS)


def segment(
    genome: Genome,
    *,
    method: str = "percentile",
    percentile: float | None = None,
    angle: float | None = None,
    distance: float | None = None,
    min_size: int = 6,
) -> Regions:
    """Divide a genome into domains.

    Neighbours join when both their angle and their distance are at or below a threshold. By
    default the thresholds are searched for as in the paper, and the result's ``search`` holds the
    whole curve.

    Parameters
    ----------
    percentile
        Fixes both thresholds at this percentile of all pairs of neighbours.
    angle, distance
        Fix the thresholds themselves, the angle in degrees. One alone sets no limit on the other.
    min_size
        Regions of fewer points are dismissed, and get the label 0.
    """
    method = check_options(method, percentile, angle, distance, min_size)
    settings: dict[str, Any] = {"method": method, "min_size": min_size}
    fixed = angle is not None or distance is not None
    pairs, curve = measure_pairs(genome), None
    links = pairs.links if genome.phase is None else link(genome.grid, genome.phase * genome.valid)
    if not fixed and percentile is None:
        curve = paper.search(genome, pairs, links)
        stop = paper.plateau(curve.wcss)
        place = -1 if stop is None else stop
        percentile, settings["plateau"] = int(curve.percentiles[place]), stop is not None
        angle, distance = float(curve.angles[place]), float(curve.distances[place])
    elif not fixed:
        angle, distance = (float(t[0]) for t in paper.thresholds(pairs, np.array([percentile])))
    joined = np.ones(links.shape, bool)
    for values, limit in ((pairs.angle, angle), (pairs.distance, distance)):
        if limit is not None:
            joined &= values <= np.float64(limit)
    settings |= {"percentile": percentile, "angle_deg": angle, "distance": distance}
    return Regions(
        number(connect(links, joined), genome.valid, min_size), genome.grid, settings, curve
    )
