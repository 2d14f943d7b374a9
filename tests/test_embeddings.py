from dataclasses import replace
from math import factorial

import numpy as np
import pytest
from scipy.spatial import KDTree

import lattice_genome as lg
from lattice_genome.core.phase import LAUE_CLASSES
from lattice_genome.crystal.rotations import from_vector, multiply, random, rotate, to_euler
from lattice_genome.crystal.symmetry import group, setting, standard_group
from lattice_genome.embeddings.spaces import common_space, move_to
from lattice_genome.synth.materials import PHASES

CRYSTALS = [lg.Phase("x", laue) for laue in LAUE_CLASSES] + [lg.Phase("x", "-3m", axis="a*")]
every_class = pytest.mark.parametrize("phase", CRYSTALS, ids=lambda p: p.laue + p.axis)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def gene_angle(a, b):
    a, b = (g.astype(float) / np.linalg.norm(g, axis=-1, keepdims=True) for g in (a, b))
    return np.degrees(2 * np.arcsin(np.linalg.norm(a - b, axis=-1) / 2))


def literal_wigner(q, j):
    """Wigner's formula in Euler angles, taken to the real basis."""
    phi1, beta, phi2 = to_euler(q)
    alpha, gamma, orders = phi1 - np.pi / 2, phi2 + np.pi / 2, range(-j, j + 1)

    def small_d(a, b):
        root = np.sqrt(
            float(factorial(j + a) * factorial(j - a) * factorial(j + b) * factorial(j - b))
        )
        return root * sum(
            (-1) ** (a - b + s)
            * np.cos(beta / 2) ** (2 * j + b - a - 2 * s)
            * np.sin(beta / 2) ** (a - b + 2 * s)
            / (factorial(j + b - s) * factorial(s) * factorial(a - b + s) * factorial(j - a - s))
            for s in range(max(0, b - a), min(j + b, j - a) + 1)
        )

    d = np.array(
        [[np.exp(1j * (a * alpha + b * gamma)) * small_d(a, b) for b in orders] for a in orders]
    )
    real = np.eye(2 * j + 1, dtype=complex)
    for m in range(1, j + 1):
        real[j + m, [j - m, j + m]] = np.array([1, (-1) ** m]) / 2**0.5
        real[j - m, [j - m, j + m]] = np.array([1j, -1j * (-1) ** m]) / 2**0.5
    return (real @ d @ real.conj().T).real


@every_class
@pytest.mark.parametrize("degree", [None, 8])
def test_kernel_equals_the_appendix(phase, degree, rng):
    embedding, q, expected = lg.spectral_embedding(phase, degree), random(1, rng)[0], []
    for j in range(1, embedding.degrees.max() + 1):
        standard = multiply(q, setting(phase))
        averaged = np.mean(
            [literal_wigner(multiply(standard, s), j) for s in standard_group(phase.laue)], 0
        )
        # Inner products between the averaged columns, by Schur orthogonality.
        gram = np.mean([literal_wigner(s, j) for s in standard_group(phase.laue)], 0) / (2 * j + 1)
        kept = []
        for mix in np.eye(2 * j + 1):
            mix = mix - sum(other * (other @ gram @ mix) for other in kept)
            if mix @ gram @ mix > 1e-9:
                kept.append(mix / np.sqrt(mix @ gram @ mix))
        expected += [averaged @ mix for mix in kept]
    np.testing.assert_allclose(embedding(q, weighted=False), np.concatenate(expected), atol=1e-5)


@every_class
def test_invariance_and_equivariance(phase, rng):
    embedding, q, turn = lg.spectral_embedding(phase), random(20, rng), random(1, rng)[0]
    for s in [*group(phase), [-1, 0, 0, 0]]:
        np.testing.assert_allclose(embedding(multiply(q, s)), embedding(q), atol=1e-5)
    matrix = embedding.turn(turn)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(embedding.size), atol=1e-9)
    np.testing.assert_allclose(embedding(multiply(turn, q)), embedding(q) @ matrix, atol=1e-5)


@every_class
def test_orthonormal_before_weighting(phase, rng):
    genes = lg.spectral_embedding(phase)(random(200_000, rng), weighted=False)
    np.testing.assert_allclose(genes.T @ genes / len(genes), np.eye(genes.shape[1]), atol=0.02)


@every_class
@pytest.mark.parametrize("degree", [None, 7])
def test_one_scale_for_every_axis(phase, degree, rng):
    embedding, q = lg.spectral_embedding(phase, degree), random(50, rng)
    axes = np.vstack([np.eye(3), rotate(random(47, rng), [0, 0, 1])])
    angles = gene_angle(embedding(q), embedding(multiply(q, from_vector(np.radians(0.5) * axes))))
    np.testing.assert_allclose(angles, 0.5 * embedding.scale, rtol=1e-3)


@every_class
def test_distinct_orientations_have_distinct_genes(phase, rng):
    embedding, q = lg.spectral_embedding(phase), random(6000, rng)
    genes = embedding(q)
    nearest = KDTree(genes).query(genes, 2)[1][:, 1]
    # Were two distant orientations to share a gene, they would be each other's nearest.
    assert np.all(
        gene_angle(genes, genes[nearest])
        > 0.8 * embedding.scale * lg.misorientation(q, q[nearest], phase)
    )
    assert lg.misorientation(embedding.nearest(genes[:300]), q[:300], phase).max() < 0.01


def test_cubic_constant_and_mean_orientation(rng):
    embedding, q = lg.spectral_embedding(PHASES["nickel"]), random(1, rng)
    assert (embedding.size, embedding.scale) == (9, pytest.approx((20 / 3) ** 0.5))
    turns = rng.normal(0, 0.1, (200, 3))
    mean = embedding(multiply(q, from_vector(np.vstack([turns, -turns])))).mean(0)
    assert lg.misorientation(embedding.nearest(mean), q, PHASES["nickel"]) < 0.2


def titanium(seed=0):
    phases = {"phase": PHASES["alpha-titanium"], "second_phase": PHASES["beta-titanium"]}
    return lg.Microstructure(
        lg.Material(second_share=0.3, bending=2, **phases), (30, 40), seed=seed
    ).section()


@pytest.mark.parametrize(
    ("kind", "size"),
    [("spectral", 49), ("spectral-4", 8), ("feature-id", 1), ("ipf", 2), ("quaternion", 4)],
)
def test_representations(kind, size):
    scan = titanium()
    scan.phase[:2] = 0
    genome = lg.embed(scan, kind)
    assert genome.genes.shape == (30, 40, size)
    np.testing.assert_array_equal(np.isfinite(genome.genes).all(-1), scan.indexed)
    np.testing.assert_array_equal(genome.valid, scan.indexed)
    domains = lg.segment(genome, angle=180, min_size=1)
    assert np.all(domains.mean(scan.phase.astype(float)) % 1 == 0)


def test_phases_match_by_name_and_lattice_not_by_number():
    scan = titanium()
    genome = lg.embed(scan)
    swapped = lg.embed(replace(scan, phase=3 - scan.phase, phases=scan.phases[::-1]))
    np.testing.assert_array_equal(swapped.genes, genome.genes)
    beta = lg.embed(
        replace(scan, phase=scan.phase - 1, phases=(replace(scan.phases[1], name="A Ti-bcc"),))
    )
    moved = move_to(beta, common_space([genome, beta]), genome.size)
    np.testing.assert_array_equal(moved.genes[:][beta.valid], genome.genes[beta.valid])
    with pytest.raises(lg.InputError, match="matches none"):
        move_to(
            lg.embed(replace(scan, phase=scan.phase - 1, phases=(PHASES["ferrite"],))),
            genome.space,
            genome.size,
        )
    quaternions, phase = lg.nearest_orientations(genome.genes[0], genome.space)
    np.testing.assert_array_equal(phase, scan.phase[0])
    assert (
        lg.misorientation(
            quaternions[phase == 1], scan.quaternions[0, phase == 1], scan.phases[0]
        ).max()
        < 0.01
    )
