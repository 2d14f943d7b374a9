"""What EDAX's formats share: their columns, and how they mark a point as not indexed."""

from collections.abc import Mapping

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.phase import Phase
from lattice_genome.io.orientations import PointTable

#: Coordinates of a place that holds no measurement.
NOWHERE = -1111111


def edax_table(
    format: str,
    euler: Array,
    phase: Array,
    phases: Mapping[int, Phase],
    quality: dict[str, Array],
    *,
    setting: int = 2,
    promised: int = 0,
) -> PointTable:
    """Mark the failed points, and settle whether phases count from 0 or from 1."""
    ci = quality.get("ci", np.ones(len(phase)))
    large = np.flatnonzero(np.any(euler > 7, 1))
    marked = np.abs(euler[large] - 4 * np.pi) < 0.01
    # In a file of degrees 12.566 is an ordinary angle, and the mark may have become 720.
    in_degrees = np.sum(np.any((euler[large] > 7) & ~marked, 1)) > 0.2 * len(euler)
    failed = (ci == -1) | (~euler.any(1) & (ci <= 0))
    failed[large] |= (marked.sum(1) > in_degrees) | np.any(np.abs(euler[large] - 720) < 0.1, 1)
    if len(phases) == 1:
        phase = np.where((phase == 0) | (phase == 1), min(phases), phase)
    elif 0 not in phases:
        found = np.unique(phase[~failed & (phase >= 0)])
        from_zero = len(found) and found[0] == 0 and found[-1] == max(phases, default=0) - 1
        from_zero = from_zero and np.all(euler[~failed & (phase == 0)].any(1))
        phase = (
            np.where(phase >= 0, phase + 1, -1) if from_zero else np.where(phase == 0, -1, phase)
        )
    phase = np.where(failed | (phase == 255), -1, phase)
    return PointTable(
        format, euler, phase, phases, quality, frame=f"edax-{setting}", promised=promised
    )
