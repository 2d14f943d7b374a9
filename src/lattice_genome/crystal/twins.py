"""Boundaries between grains of one phase: their misorientation, and which of them are twins."""

import math

import numpy as np
import pandas as pd

from lattice_genome.core.compute import Array, batches
from lattice_genome.core.neighbours import link
from lattice_genome.core.phase import Phase
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.misorientation import pair_misorientations
from lattice_genome.crystal.rotations import inverse, multiply
from lattice_genome.crystal.symmetry import group

#: Degrees by which a twin boundary may miss the ideal rotation.
TOLERANCE = 5.0
_LEAST_COSINE = math.cos(math.radians(TOLERANCE) / 2)


def twin_plane(phase: Phase) -> Array | None:
    """Unit normal of the plane about which a twin is a half turn: {111}, or {10-12} if hexagonal."""
    if phase.laue == "m-3m":
        return np.ones(3) / math.sqrt(3)
    if phase.laue != "6/mmm" or phase.lattice is None:
        return None
    a, _, c = phase.lattice[:3]
    normal = np.array([1 / a, 1 / (math.sqrt(3) * a), 2 / c])
    return normal / np.linalg.norm(normal)


def boundary_segments(scan: Scan, grains: Array, threshold: float = 5.0) -> pd.DataFrame:
    """Return a row for each pair of neighbours, of one phase and in grains, beyond `threshold`.

    It has the `phase`, the stencil `step`, `misorientation_deg`, and `twin`: 1 or 0, or NaN where
    the phase has no known twin. `grains` are grid-shaped labels.
    """
    quaternions, phase = scan.require_orientations()
    links, q = link(scan.grid, phase * (grains > 0)), quaternions.reshape(-1, 4)
    angles = pair_misorientations(scan, links)
    first, step = np.nonzero(angles >= threshold)
    numbers, twin = phase.ravel()[first], np.full(len(first), np.nan, np.float32)
    for number, crystal in enumerate(scan.phases, 1):
        if (plane := twin_plane(crystal)) is not None:
            ideal = multiply(multiply(group(crystal)[:, None], [0, *plane]), group(crystal))
            ideal = np.unique(ideal.reshape(-1, 4).round(9), axis=0)
            own = np.flatnonzero(numbers == number)
            for chosen in (own[part] for part in batches(len(own), 2**13)):
                turns = multiply(inverse(q[first[chosen]]), q[links[first[chosen], step[chosen]]])
                twin[chosen] = np.abs(turns @ ideal.T).max(1) > _LEAST_COSINE
    return pd.DataFrame(
        {"phase": numbers, "step": step, "misorientation_deg": angles[first, step], "twin": twin}
    )
