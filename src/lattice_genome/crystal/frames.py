"""Vendors' frames, and how each is turned into ours.

Here the sample frame is the map's (x along a row, y down the rows, z into the surface), and the
crystal frame has x along a and z along c*.
"""

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.phase import Phase
from lattice_genome.crystal.rotations import IDENTITY, about_axis

#: The rotation from the frame of a file's Euler angles to that of its map.
FRAMES = {
    "edax-1": about_axis((1, 1, 0), 180),
    "edax-2": about_axis((1, -1, 0), 180),
    "edax-3": about_axis((1, 0, 0), 180),
    "edax-4": about_axis((0, 1, 0), 180),
    "oxford": about_axis((0, 1, 0), 180),
    "oxford-x": about_axis((1, 0, 0), 180),
    "none": IDENTITY,
}


def to_reciprocal_setting(phase: Phase) -> Array:
    """The rotation from our crystal coordinates to those with x along a* and z along c."""
    if phase.laue in ("mmm", "4/m", "4/mmm", "m-3", "m-3m"):
        return IDENTITY
    if phase.laue not in ("-1", "2/m"):
        return about_axis((0, 0, 1), -30)
    from scipy.spatial.transform import Rotation

    alpha, beta, gamma = np.cos(np.radians((phase.lattice or (90,) * 6)[3:]))
    _, b, c = np.linalg.cholesky([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])
    x = np.cross(b, c) / np.linalg.norm(np.cross(b, c))
    return np.asarray(Rotation.from_matrix([x, np.cross(c, x), c]).as_quat(scalar_first=True))
