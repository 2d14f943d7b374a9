"""Real spherical harmonics of rotated directions: the kernel under the spectral embedding.

The harmonics of degree l are in the order m = -l to l, with sines for negative m and no
Condon-Shortley sign. They are scaled to unit length, so that Y_l0 is the Legendre polynomial.
"""

import math

import numpy as np

from lattice_genome.core.compute import Array, kernel

_BLOCK = 128


@kernel
def _fill(x: Array, y: Array, z: Array, top: int, rows: Array) -> None:
    """Write Y_lm of each direction to row l (l + 1) + m, for every degree up to `top`."""
    rows[0] = 1.0
    for m in range(top + 1):
        if m:
            cos, sin, factor = rows[m * m + 2 * m], rows[m * m], math.sqrt(1 - (m > 1) / (2 * m))
            last_cos, last_sin, first = rows[m * m - 1], rows[(m - 1) ** 2], 1.0 * (m > 1)
            for i in range(len(x)):
                c, s = last_cos[i], last_sin[i] * first
                cos[i], sin[i] = factor * (c * x[i] - s * y[i]), factor * (s * x[i] + c * y[i])
        for degree in range(m + 1, top + 1):
            norm = math.sqrt(degree**2 - m**2)
            a, b = (2 * degree - 1) / norm, math.sqrt((degree - 1) ** 2 - m**2) / norm
            for order in range(-m, m + 1, max(1, 2 * m)):
                out, one = rows[degree * (degree + 1) + order], rows[degree * (degree - 1) + order]
                two = rows[(degree - 1) * (degree - 2) + order if degree > m + 1 else 0]
                for i in range(len(x)):
                    out[i] = a * z[i] * one[i] - b * two[i]


def harmonics(directions: Array, degree: int) -> Array:
    """Return the 2 l + 1 harmonics of one degree for each unit vector."""
    rows = np.empty(((degree + 1) ** 2, len(directions)))
    x, y, z = np.ascontiguousarray(directions.T, float)
    _fill(x, y, z, degree, rows)
    return rows[degree**2 :].T


@kernel
def sum_harmonics(q: Array, directions: Array, degrees: Array, weights: Array, out: Array) -> None:
    """For each block b, write the sum over k of ``weights[b, k] Y(q directions[k])`` to `out`.

    Points are taken in blocks, with each quantity in a row, so that every loop is vectorised.
    """
    top, size = degrees.max(), np.sum(2 * degrees + 1)
    rows, sums = np.empty(((top + 1) ** 2, _BLOCK)), np.empty((size, _BLOCK))
    parts, turned = np.zeros((4, _BLOCK)), np.empty((3, _BLOCK))
    w, a, b, c, x, y, z = parts[0], parts[1], parts[2], parts[3], turned[0], turned[1], turned[2]
    for start in range(0, len(q), _BLOCK):
        block = q[start : start + _BLOCK]
        for i in range(len(block)):
            w[i], a[i], b[i], c[i] = block[i, 0], block[i, 1], block[i, 2], block[i, 3]
        sums[:] = 0
        for k, (u, v, t) in enumerate(directions):
            for i in range(_BLOCK):
                e, f, g = b[i] * t - c[i] * v, c[i] * u - a[i] * t, a[i] * v - b[i] * u
                x[i] = u + 2 * (w[i] * e + b[i] * g - c[i] * f)
                y[i] = v + 2 * (w[i] * f + c[i] * e - a[i] * g)
                z[i] = t + 2 * (w[i] * g + a[i] * f - b[i] * e)
            _fill(x, y, z, top, rows)
            first = 0
            for n, degree in enumerate(degrees):
                weight = weights[n, k]
                for m in range(2 * degree + 1 if weight else 0):
                    total, row = sums[first + m], rows[degree**2 + m]
                    for i in range(_BLOCK):
                        total[i] += weight * row[i]
                first += 2 * degree + 1
        genes = out[start : start + _BLOCK]
        for i in range(len(genes)):
            for d in range(size):
                genes[i, d] = sums[d, i]
