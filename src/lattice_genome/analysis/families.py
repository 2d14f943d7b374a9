"""Families: domains that share a lattice, wherever they lie."""

import numpy as np

from lattice_genome.core.compute import Array, batches


def group_by_distance(points: Array, weights: Array, reach: Array) -> Array:
    """Number groups from 1. From the heaviest on, each point joins the nearest founder within its
    `reach`, or founds a group. So no chain of small steps can link two distant points.
    """
    points = (points - points[:1]).astype(np.float32)
    order, groups = np.argsort(-weights, kind="stable"), np.zeros(len(points), np.int32)
    squares, founders, count = np.sum(points**2, 1), np.empty(len(points), int), 0

    def squared(some: Array, others: Array) -> Array:
        return np.asarray(
            squares[some, None] - 2 * points[some] @ points[others].T + squares[others]
        )

    for part in batches(len(order), 256):
        members, before = order[part], count
        earlier = np.insert(squared(members, founders[:before]), 0, reach[members] ** 2, axis=1)
        groups[members], nearest = earlier.argmin(1), earlier.min(1)
        among = squared(members, members)
        for place, member in enumerate(members):
            if not groups[member]:
                founders[count], count = member, count + 1
                closer = (among[place] < nearest) & (np.arange(len(members)) > place)
                groups[members[closer]] = count
                nearest[closer] = among[place, closer]
                groups[member] = count
    return groups
