"""The smallest rotation between two orientations of one phase."""

import math

import numpy as np

from lattice_genome.core.compute import Array, in_parts, kernel
from lattice_genome.core.phase import Phase
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.rotations import Quaternion, at, inverse, multiply, product
from lattice_genome.crystal.symmetry import group, group_table

#: No class has a rotation under 60°, so an equivalent within 30° is the nearest.
_SURELY_NEAREST = math.cos(math.radians(30) / 2)
#: Below this, two orientations are the same, and maps of KAM would show rounding error.
_ROUNDING = 1e-12


@kernel
def smallest_turn(a: Quaternion, b: Quaternion, symmetry: Array, order: int) -> Quaternion:
    """The rotation `t` of least angle, with w >= 0, for which ``a t`` is equivalent to `b`."""
    w, x, y, z = turn = product((a[0], -a[1], -a[2], -a[3]), b)
    best, choice = abs(w), 0
    if best < _SURELY_NEAREST:
        for s in range(1, order):
            cos = abs(
                w * symmetry[s, 0] - x * symmetry[s, 1] - y * symmetry[s, 2] - z * symmetry[s, 3]
            )
            if cos > best:
                best, choice = cos, s
        w, x, y, z = product(turn, at(symmetry, choice))
    return (w, x, y, z) if w >= 0 else (-w, -x, -y, -z)


@kernel
def half_sine(turn: Quaternion) -> float:
    """Sine of half the angle, which unlike the cosine stays precise near zero."""
    sine = math.sqrt(turn[1] ** 2 + turn[2] ** 2 + turn[3] ** 2)
    return 0.0 if sine < _ROUNDING else min(1.0, sine)


def to_degrees(half_sines: Array) -> Array:
    """Turn sines of half angles into angles, in place."""
    np.arcsin(half_sines, out=half_sines)
    half_sines *= 360 / np.pi
    return half_sines


def misorientation(a: Array, b: Array, phase: Phase) -> Array:
    """Return the misorientation angles in degrees between quaternions of one phase."""
    cos = np.abs(multiply(inverse(a), b) @ group(phase).T).max(-1)
    return np.degrees(2 * np.arccos(np.minimum(cos, 1)))


def pair_misorientations(scan: Scan, links: Array) -> Array:
    """Return the misorientation in degrees of each linked pair, which must share a phase."""
    quaternions, phase = scan.require_orientations()
    arrays = quaternions.reshape(-1, 4), phase.ravel(), *group_table(scan.phases)
    angles = np.empty(links.shape, np.float32)

    def measure(part: slice) -> None:
        _pairs(*arrays, links, part.start, part.stop, angles)
        to_degrees(angles[part])

    in_parts(measure, len(links))
    return angles


@kernel
def _pairs(
    q: Array, phase: Array, table: Array, orders: Array, links: Array, start: int, stop: int,
    out: Array,
) -> None:  # fmt: skip
    for i in range(start, stop):
        symmetry, order = table[phase[i]], orders[phase[i]]
        for k in range(links.shape[1]):
            j = links[i, k]
            if j < 0:
                out[i, k] = np.nan
            else:
                out[i, k] = half_sine(smallest_turn(at(q, i), at(q, j), symmetry, order))
