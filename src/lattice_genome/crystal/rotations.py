"""Unit quaternions (w, x, y, z) along a last axis, as active rotations."""

import numpy as np
from numpy.typing import ArrayLike

from lattice_genome.core.compute import Array, batches, kernel, threaded

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
Quaternion = tuple[float, float, float, float]


@kernel
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel
def at(quaternions: Array, i: int) -> Quaternion:
    return quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]


def multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """The rotation `b` followed by `a`."""
    left, right = np.asarray(a, float), np.asarray(b, float)
    parts = product.py_func(np.moveaxis(left, -1, 0), np.moveaxis(right, -1, 0))  # type: ignore[attr-defined]
    return np.stack(parts, -1)


def inverse(q: ArrayLike) -> Array:
    return np.asarray(q) * [1.0, -1.0, -1.0, -1.0]


def rotate(q: ArrayLike, vectors: ArrayLike) -> Array:
    q, vectors = np.asarray(q), np.asarray(vectors, float)
    twice = 2 * np.cross(q[..., 1:], vectors)
    return vectors + q[..., :1] * twice + np.cross(q[..., 1:], twice)


def from_vector(radians: ArrayLike) -> Array:
    """The rotations about these vectors, by their lengths."""
    half = np.asarray(radians, float) / 2
    angle = np.linalg.norm(half, axis=-1, keepdims=True)
    return np.concatenate([np.cos(angle), half * np.sinc(angle / np.pi)], -1)


def about_axis(axis: ArrayLike, degrees: float) -> Array:
    return from_vector(np.radians(degrees) * np.divide(axis, np.linalg.norm(axis)))


def from_euler(radians: ArrayLike) -> Array:
    """From Bunge angles (φ1, Φ, φ2): the rotation from crystal to sample coordinates."""
    angles = np.asarray(radians, float)
    flat = angles.reshape(-1, 3)
    q = np.empty((len(flat), 4))

    def cos_sin(angle: Array) -> tuple[Array, Array]:
        """From one tangent, which is several times faster than a cosine and a sine."""
        tangent = np.tan(angle / 2)
        twice = 2 / (1 + tangent**2)
        return twice - 1, twice * tangent

    def convert(part: slice) -> None:
        first, tilt, last = flat[part].T / 2
        (cos, sin), plus, minus = cos_sin(tilt), cos_sin(first + last), cos_sin(first - last)
        q[part] = np.transpose([cos * plus[0], sin * minus[0], sin * minus[1], cos * plus[1]])

    list(threaded(convert, batches(len(flat), 2**15)))
    return q.reshape(*angles.shape[:-1], 4)


def to_euler(q: Array) -> Array:
    """To Bunge angles in radians."""
    w, x, y, z = np.moveaxis(q, -1, 0)
    plus, minus = np.arctan2(z, w), np.arctan2(y, x)
    tilt = 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))
    return np.stack([(plus + minus) % (2 * np.pi), tilt, (plus - minus) % (2 * np.pi)], -1)


def random(count: int, rng: np.random.Generator) -> Array:
    """Uniformly distributed rotations."""
    q = rng.normal(size=(count, 4))
    return q / np.linalg.norm(q, axis=1, keepdims=True)
