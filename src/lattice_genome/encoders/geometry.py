"""Undo a move of the pattern centre, between scans and across one map.

A motion is (down, across, zoom): two shifts as shares of the pattern's side, and the share by
which the pattern is enlarged about its middle.
"""

import itertools
import math

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import minimize
from torch import Tensor

from lattice_genome.core.compute import Array

#: Registration must explain this much more of the bands to be believed.
_GAIN = 0.04
#: A drift needs this many lattices to agree on it, by this many standard errors.
_LATTICES, _SIGNIFICANT = 4, 3.0
#: A turn of the lattice also bends the pattern. A drift may hold at most this share of that.
_BENDING = 0.02


def _resampling(size: int, shifts: Tensor, zooms: Tensor) -> Tensor:
    """Lanczos matrices along one side. Motions are rounded, so that few need to be computed."""
    keys = torch.complex(shifts * 1024, zooms * 512).cpu()
    index = torch.arange(size) - (size - 1) / 2
    distinct, which = np.unique(keys.numpy().round(), return_inverse=True)
    shift, zoom = torch.tensor(distinct.real * size / 1024), torch.tensor(distinct.imag / 512)
    apart = (index * (1 + zoom[:, None]) + shift[:, None])[..., None] - index
    return (apart.sinc() * (apart / 4).sinc() * (apart.abs() < 4)).float().to(shifts.device)[which]


def undo_motion(images: Tensor, motions: Tensor, mask: Tensor) -> Tensor:
    """Resample flattened, corrected images as if their motions (one each, or one for all) were 0."""
    down, across = (
        _resampling(n, motions[:, axis], motions[:, 2]) for axis, n in enumerate(mask.shape)
    )
    moved = (down @ images.reshape(-1, *mask.shape) @ across.mT).mul_(mask).flatten(1)
    return moved.mul_(mask.sum().sqrt() / torch.linalg.vector_norm(moved, dim=1, keepdim=True))


def register(images: Tensor, mask: Tensor, axes: Tensor, share: float) -> Array:
    """Find the motion whose undoing lets principal `axes` explain most of the images' bands.

    It is zero unless that helps clearly. `share` is the bands' share of the images' variance.
    """
    images = images[images[:, 0].isfinite()][:48]

    def unexplained(motion: Array) -> float:
        moved = undo_motion(images, torch.tensor(motion, dtype=torch.float32)[None], mask)
        return -float((moved @ axes.T).square().sum(1).mean() / mask.sum() / share)

    trials = [
        np.array([*shift, 0]) for shift in itertools.product(np.linspace(-0.06, 0.06, 7), repeat=2)
    ]
    start = min(trials, key=unexplained)
    options = {
        "initial_simplex": start + 0.01 * np.eye(4, 3),
        "xatol": 1e-3,
        "fatol": 1,
        "maxfev": 60,
    }
    best = minimize(unexplained, start, method="Nelder-Mead", options=options)
    return best.x if best.fun < unexplained(np.zeros(3)) - _GAIN else np.zeros(3)


def _flows(shape: tuple[int, ...]) -> Array:
    """Eight ways in which an image can flow, in pixels: (way, axis, row, column).

    The first three are a motion. With the rest they make up any turn of the lattice.
    """
    y, x = np.moveaxis((np.moveaxis(np.indices(shape), 0, -1) + 0.5) / shape - 0.5, -1, 0)
    one, zero = np.ones(shape), np.zeros(shape)
    ways = [
        (one, zero),
        (zero, one),
        (y, x),
        (x, -y),
        (x, y),
        (y, -x),
        (y * y - 1 / 12, x * y),
        (x * y, x * x - 1 / 12),
    ]
    return (np.array(ways) * np.reshape(shape, (2, 1, 1))).astype(np.float32)


def measure_drift(
    first: Array, last: Array, witness: Array, spans: Array, lattices: Array, mask: Array
) -> Array:
    """Return the motion across the whole map along one axis, or zeros if there is no sure one.

    `first` and `last` are images of one lattice, `spans` apart as shares of the map. Each `witness`
    is a third image of it, whose independent noise keeps the estimate from shrinking. A drift moves
    all lattices alike without bending their patterns, which no real gradient does.
    """
    names, lattices = np.unique(lattices, return_inverse=True)
    if len(names) < _LATTICES:
        return np.zeros(3)
    flows, inner = _flows(mask.shape), ndimage.binary_erosion(mask > 0, iterations=3)

    def smooth(images: Array, order: tuple[int, int] = (0, 0)) -> Array:
        return ndimage.gaussian_filter(images, 1.2, order, axes=(1, 2), truncate=3)[:, inner]

    def changes(images: Array) -> Array:
        down, across = smooth(images, (1, 0))[:, None], smooth(images, (0, 1))[:, None]
        return -(down * flows[:, 0, inner] + across * flows[:, 1, inner]) * spans[:, None, None]

    expected, witnessed = changes((first + last) / 2), changes(witness)
    normal, observed = np.zeros((len(names), 8, 8)), np.zeros((len(names), 8))
    np.add.at(normal, lattices, witnessed @ expected.mT)
    np.add.at(observed, lattices, np.einsum("nkp,np->nk", witnessed, smooth(last - first)))
    # One large grain must not outvote the others.
    strength = np.abs(np.trace(normal, axis1=1, axis2=2)) + 1e-30
    weights = np.minimum(1, np.quantile(strength, 0.75) / strength)
    normal, observed = normal * weights[:, None, None], observed * weights[:, None]
    inverse = np.linalg.pinv(normal.sum(0))
    flow = inverse @ observed.sum(0)
    variance = (
        np.sum(((observed - normal @ flow) @ inverse.T) ** 2, 0) * len(names) / (len(names) - 3)
    )
    size = np.mean(np.sum((flows[..., inner] / math.sqrt(mask.size)) ** 2, 1), -1)
    moved, bent = size[:3] @ flow[:3] ** 2, size[3:] @ (flow[3:] ** 2 - variance[3:])
    sure = moved > _SIGNIFICANT**2 * (size[:3] @ variance[:3]) and bent < _BENDING * moved
    return flow[:3] * sure
