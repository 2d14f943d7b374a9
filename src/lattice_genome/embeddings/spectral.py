"""The spectral embedding: smooth functions of an orientation in which crystal symmetry drops out.

Averaging the Wigner matrix D of degree l over the crystal's rotations leaves ``D(q) b`` for the
vectors b that those rotations keep. Each such b gives a block of 2 l + 1 functions.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from lattice_genome.core.compute import Array, batches, in_parts
from lattice_genome.core.errors import InputError
from lattice_genome.core.phase import LAUE_CLASSES, Phase
from lattice_genome.crystal import rotations
from lattice_genome.crystal.symmetry import setting, standard_group
from lattice_genome.embeddings.harmonics import harmonics, sum_harmonics

#: The degree by which each class has functions that no larger group leaves unchanged.
LOWEST_DEGREE = dict(zip(LAUE_CLASSES, (1, 2, 2, 4, 4, 3, 3, 6, 6, 3, 4)))
MAX_DEGREE = 16


def _spiral(count: int) -> Array:
    """Directions spread evenly over the upper half of the sphere."""
    z, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z], -1)


def wigner(q: Array, degree: int) -> Array:
    """The real Wigner matrix of one rotation: ``Y(q v) = D Y(v)``."""
    probes = _spiral(8 * degree + 8)
    after = harmonics(rotations.rotate(q, probes), degree)
    return np.linalg.lstsq(harmonics(probes, degree), after)[0].T


def invariants(laue: str, degree: int) -> list[Array]:
    """Gram-Schmidt on the columns of the symmetry-averaged Wigner matrix, from m = -l to l."""
    basis: list[Array] = []
    for column in np.mean([wigner(s, degree) for s in standard_group(laue)], 0).T:
        rest = column - sum((b * (b @ column) for b in basis), np.zeros(1))
        if np.linalg.norm(rest) > 1e-6:
            basis.append(rest / np.linalg.norm(rest))
    return basis


@dataclass(frozen=True, eq=False)
class SpectralEmbedding:
    """The embedding of one phase. Make it with `spectral_embedding`.

    Attributes
    ----------
    degrees, weights
        Each block's degree, and the factor on its orthonormal functions.
    scale
        A small angle between genes is this constant times the misorientation, about any axis.
    directions, coefficients
        Block b is the sum of ``coefficients[b, k] Y(q directions[k])``.
    """

    degrees: Array
    weights: Array
    scale: float
    directions: Array
    coefficients: Array

    @property
    def size(self) -> int:
        return int(np.sum(2 * self.degrees + 1))

    @property
    def length(self) -> float:
        """The length that every gene has."""
        return float(np.sqrt(self.weights**2 @ (2 * self.degrees + 1)))

    def __call__(self, quaternions: Array, *, weighted: bool = True) -> Array:
        """Return the genes of unit quaternions."""
        flat = np.ascontiguousarray(quaternions, float).reshape(-1, 4)
        genes = np.empty((len(flat), self.size), np.float32)
        terms = (
            self.directions,
            self.degrees,
            self.coefficients * (self.weights[:, None] if weighted else 1),
        )
        in_parts(lambda part: sum_harmonics(flat[part], *terms, genes[part]), len(flat))
        return genes.reshape(*np.shape(quaternions)[:-1], self.size)

    def turn(self, q: Array) -> Array:
        """The matrix by which genes turn, ``genes @ matrix``, when the sample turns by `q`."""
        from scipy.linalg import block_diag

        blocks = {degree: wigner(q, degree).T for degree in set(self.degrees)}
        return np.asarray(block_diag(*(blocks[degree] for degree in self.degrees)))

    def nearest(self, genes: Array) -> Array:
        """Return the quaternion whose gene is nearest to each; of a mean gene, the mean orientation.

        The best few of many trial orientations are each refined by steepest ascent.
        """
        flat = np.reshape(genes, (-1, self.size)).astype(float)
        flat /= np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-30)
        trials = rotations.random(4096, np.random.default_rng(0))
        tried, steps = self(trials), 1e-3 * np.eye(3)
        nudges = [
            self.turn(rotations.from_vector(s)) - self.turn(rotations.from_vector(-s))
            for s in steps
        ]
        found = np.empty((len(flat), 4))
        for part in batches(len(flat), 2048):
            target = np.nan_to_num(flat[part, None])
            q = trials[np.argpartition(-target[:, 0] @ tried.T, 4, axis=1)[:, :4]]
            gain = 1 / (2e-3 * self.scale**2 * self.length)
            slopes = np.stack([target[:, 0] @ nudge.T for nudge in nudges], -1) * gain
            for _ in range(40):
                q = rotations.multiply(rotations.from_vector(self(q) @ slopes), q)
            found[part] = q[np.arange(len(q)), np.sum(self(q) * target, -1).argmax(1)]
        found[~(np.abs(flat).sum(1) > 0)] = np.nan
        return found.reshape(*np.shape(genes)[:-1], 4)


def _directions(laue: str, degrees: Array, vectors: list[Array]) -> tuple[Array, Array]:
    """Write each invariant vector as a sum of the harmonics of a few directions."""
    directions = np.empty((0, 3))
    others = rotations.rotate(rotations.random(200, np.random.default_rng(0)), [0, 0, 1])
    for seed in np.vstack([np.eye(3)[[2, 0, 1]], np.ones(3) / 3**0.5, others]):
        for direction in rotations.rotate(standard_group(laue), seed):
            if np.all(np.abs(directions @ direction) < 1 - 1e-9):
                directions = np.vstack([directions, direction])
        designs = {degree: harmonics(directions, degree).T for degree in set(degrees)}
        solved = np.array(
            [np.linalg.lstsq(designs[n], b, 1e-6)[0] for n, b in zip(degrees, vectors)]
        )
        if all(
            np.allclose(designs[n] @ w, b, atol=1e-9) for n, w, b in zip(degrees, solved, vectors)
        ):
            break
    solved[np.abs(solved) < 1e-10] = 0
    return directions[solved.any(0)], solved[:, solved.any(0)]


@cache
def spectral_embedding(phase: Phase, degree: int | None = None) -> SpectralEmbedding:
    """Return the embedding with all functions up to `degree`, and at least the one-to-one set."""
    if degree is not None and not 1 <= degree <= MAX_DEGREE:
        raise InputError(f"the degree is {degree}. Give 1 to {MAX_DEGREE}.")
    top = max(degree or 0, LOWEST_DEGREE[phase.laue])
    blocks = [(n, vector) for n in range(1, top + 1) for vector in invariants(phase.laue, n)]
    degrees, vectors = np.array([n for n, _ in blocks]), [vector for _, vector in blocks]
    directions, coefficients = _directions(phase.laue, degrees, vectors)

    # A block's squared speeds about x, y and z add up to l (l + 1), and that about z is the mean
    # of m². One factor on the blocks that are too quick about z makes all axes count alike.
    sizes, total = 2 * degrees + 1, degrees * (degrees + 1.0)
    excess = sizes * (np.array([b**2 @ np.arange(-n, n + 1) ** 2 for n, b in blocks]) - total / 3)
    quick, squared = excess > 1e-6, np.ones(len(blocks))
    if quick.any():
        squared[quick] = -excess[~quick].sum() / excess[quick].sum()
    scale = float(np.sqrt(np.average(total / 3, weights=squared * sizes)))
    directions = rotations.rotate(setting(phase), directions)
    return SpectralEmbedding(
        degrees,
        np.sqrt(squared),
        scale,
        directions,
        np.ascontiguousarray(coefficients * np.sqrt(sizes)[:, None]),
    )
