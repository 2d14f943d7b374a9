"""Pole figures: where the normals of a family of lattice planes point in the sample."""

import numpy as np

from lattice_genome.core.compute import Array, batches
from lattice_genome.core.phase import Phase
from lattice_genome.crystal.rotations import rotate
from lattice_genome.crystal.symmetry import group

#: Width in degrees of the kernel that smooths a pole figure.
SMOOTHING = 6.0


def families(phase: Phase) -> dict[str, tuple[float, float, float]]:
    """The usual families of a phase, and one normal of each in the crystal frame."""
    if phase.laue in ("m-3", "m-3m"):
        return {"{100}": (1, 0, 0), "{110}": (1, 1, 0), "{111}": (1, 1, 1)}
    if phase.laue in ("-3", "-3m", "6/m", "6/mmm"):
        return {"(0001)": (0, 0, 1), "{10-10}": (3**0.5, 1, 0), "{11-20}": (1, 3**0.5, 0)}
    return {"(001)": (0, 0, 1), "[100]": (1, 0, 0)}


def pole_density(
    quaternions: Array, phase: Phase, normal: tuple[float, float, float], directions: Array
) -> Array:
    """Return the density of a family's poles at unit `directions`, in multiples of random."""
    poles = rotate(group(phase), np.divide(normal, np.linalg.norm(normal)))
    poles = poles[~np.triu(np.abs(poles @ poles.T) > 1 - 1e-9, 1).any(0)]
    poles = rotate(quaternions[:, None], poles).reshape(-1, 3)
    # Poles are gathered in small cells first, so that the cost does not grow with their number.
    cells = np.rint(poles * np.where(poles[:, 2:] < 0, -50, 50)).astype(int) + 50
    counts = np.bincount(np.ravel_multi_index(cells.T, (101,) * 3))
    centres = np.transpose(np.unravel_index(np.flatnonzero(counts), (101,) * 3)) - 50.0
    centres = (centres / np.linalg.norm(centres, axis=1, keepdims=True)).astype(np.float32)
    sharpness = float(np.radians(SMOOTHING)) ** -2
    weights = counts[counts > 0].astype(np.float32) * (sharpness / len(poles))

    def smooth(part: slice) -> Array:
        cosines = np.abs(directions[part].astype(np.float32) @ centres.T).clip(min=0.6)
        return np.asarray(np.exp(sharpness * (cosines - 1)) @ weights)

    return np.concatenate([smooth(part) for part in batches(len(directions), 16)])
