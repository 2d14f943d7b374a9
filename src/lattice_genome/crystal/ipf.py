"""Inverse pole figures: which crystal direction lies along a sample direction, and its colour."""

from functools import cache
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array, batches, in_parts, kernel
from lattice_genome.core.errors import choose
from lattice_genome.core.phase import Phase
from lattice_genome.core.progress import loading
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.rotations import inverse, multiply, rotate
from lattice_genome.crystal.symmetry import setting, standard_group

DIRECTIONS = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}


def orix_symmetry(laue: str) -> Any:
    with loading():
        from orix.quaternion import symmetry

    names = {"-1": "Ci", "2/m": "C2h", "mmm": "D2h", "4/m": "C4h", "4/mmm": "D4h", "-3": "S6"}
    names |= {"-3m": "D3d", "6/m": "C6h", "6/mmm": "D6h", "m-3": "Th", "m-3m": "Oh"}
    return getattr(symmetry, names[laue])


@cache
def sector_walls(laue: str) -> Array:
    """Inward normals of the planes that bound the fundamental sector."""
    return np.array(orix_symmetry(laue).fundamental_sector.unit.data, float)


def ipf_coordinates(quaternions: Array, phase: Phase, direction: str = "z") -> Array:
    """Return the stereographic (X, Y), in the fundamental sector, of a sample direction."""
    axis = DIRECTIONS[choose("direction", direction, DIRECTIONS)]
    flat, walls = quaternions.reshape(-1, 4), sector_walls(phase.laue)
    images = rotate(standard_group(phase.laue)[:, None], np.eye(3))
    out = np.empty((len(flat), 2), np.float32)

    def project(part: slice) -> None:
        for block in batches(part.stop - part.start, 2**16):
            standard = multiply(flat[part][block], setting(phase))
            _project(rotate(inverse(standard), axis), images, walls, out[part][block])

    in_parts(project, len(flat))
    return out.reshape(*quaternions.shape[:-1], 2)


@kernel
def _project(vectors: Array, images: Array, walls: Array, out: Array) -> None:
    for i in range(len(vectors)):
        a, b, c = vectors[i, 0], vectors[i, 1], vectors[i, 2]
        deepest, out[i] = -np.inf, np.nan
        for m in images:
            x = a * m[0, 0] + b * m[1, 0] + c * m[2, 0]
            y = a * m[0, 1] + b * m[1, 1] + c * m[2, 1]
            z = a * m[0, 2] + b * m[1, 2] + c * m[2, 2]
            if z < 0:
                x, y, z = -x, -y, -z
            depth = np.inf
            for wall in walls:
                depth = min(x * wall[0] + y * wall[1] + z * wall[2], depth)
            if depth > deepest and not np.isnan(z):
                deepest, out[i, 0], out[i, 1] = depth, x / (1 + z), y / (1 + z)


def unproject(coordinates: Array) -> Array:
    """Return the unit vectors of stereographic coordinates."""
    square = np.sum(coordinates**2, -1, keepdims=True)
    return np.concatenate([2 * coordinates, 1 - square], -1) / (1 + square)


def sector_colours(coordinates: Array, laue: str) -> Array:
    """Return the TSL colours, RGB from 0 to 1, of places in the sector."""
    from orix.plot import DirectionColorKeyTSL
    from orix.vector import Vector3d

    key = DirectionColorKeyTSL(orix_symmetry(laue))
    return np.asarray(key.direction2color(Vector3d(unproject(coordinates.astype(float)))))


def ipf_colours(scan: Scan, direction: str = "z", points: Array | None = None) -> Array:
    """Return the IPF colour of every point, or of some flat indices. NaN where not indexed."""
    quaternions, phase = scan.require_orientations()
    points = np.arange(phase.size).reshape(phase.shape) if points is None else points
    colours = np.full((*points.shape, 3), np.nan, np.float32)
    for number, crystal in enumerate(scan.phases, 1):
        chosen = phase.ravel()[points] == number
        if chosen.any():
            places = ipf_coordinates(quaternions.reshape(-1, 4)[points[chosen]], crystal, direction)
            # orix is slow, so it colours each place once, on a mesh finer than the eye can tell.
            mesh = np.rint(places * 1000).astype(np.int32).view(np.int64).ravel()
            distinct, index = np.unique(mesh, return_inverse=True)
            places = distinct.view(np.int32).reshape(-1, 2) / 1000
            colours[chosen] = sector_colours(places, crystal.laue)[index]
    return colours
