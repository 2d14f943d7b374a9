from dataclasses import replace

import numpy as np
import pytest
from helpers import GRIDS, clusters, labels_of, mean_over_neighbours, neighbours
from orix.plot import IPFColorKeyTSL
from orix.quaternion import Orientation
from scipy.spatial.transform import Rotation

import lattice_genome as lg
from lattice_genome.core.phase import LAUE_CLASSES
from lattice_genome.crystal import rotations
from lattice_genome.crystal.ipf import orix_symmetry
from lattice_genome.crystal.symmetry import group


def test_euler_angles_are_bunges():
    euler = np.random.default_rng(0).random((50, 3)) * [6.28, 3.14, 6.28]
    q, expected = rotations.from_euler(euler), Rotation.from_euler("ZXZ", euler)
    np.testing.assert_allclose(
        rotations.rotate(q, [1, 2, 3]), expected.apply([1, 2, 3]), atol=1e-12
    )
    np.testing.assert_allclose(rotations.to_euler(q), euler, atol=1e-9)


@pytest.mark.parametrize("laue", LAUE_CLASSES)
def test_misorientation_and_colours_equal_orix(laue):
    phase, symmetry = lg.Phase("x", laue, axis="c" * (laue == "2/m")), orix_symmetry(laue)
    q = rotations.random(200, np.random.default_rng(1)).reshape(100, 2, 4)
    a, b = (Orientation(rotations.inverse(q[:, n]), symmetry.proper_subgroup) for n in (0, 1))
    scan = lg.Scan(lg.Grid.regular((2, 1)), None, None, np.ones((2, 1), np.uint8), (phase,))
    found = [
        lg.kam(replace(scan, quaternions=pair[:, None]), grain_threshold=181)[0, 0] for pair in q
    ]
    np.testing.assert_allclose(found, a.angle_with(b, degrees=True), atol=0.01)
    np.testing.assert_allclose(lg.misorientation(q[:, 0], q[:, 1], phase), found, atol=0.01)
    scan = lg.Scan(lg.Grid.regular((100, 2)), None, q, np.ones((100, 2), np.uint8), (phase,))
    difference = np.abs(lg.ipf_colours(scan)[:, 0] - IPFColorKeyTSL(symmetry).orientation2color(a))
    assert np.quantile(difference, 0.95) < 0.02


def test_monoclinic_axis_follows_the_lattice():
    phase = lg.Phase("x", "2/m", (9.5, 17.7, 5.3, 90, 103.7, 90))
    np.testing.assert_allclose(np.abs(group(phase)[1]), [0, 0, 1, 0], atol=1e-12)


@pytest.mark.parametrize("kind", GRIDS)
def test_grains_kam_and_gos(kind):
    shape, hexagonal = GRIDS[kind]
    second = lg.Phase("Ti", "6/mmm")
    material = lg.Material(
        diameter=7, bending=6, second_share=0.4, second_diameter=7, second_phase=second
    )
    volume = lg.Microstructure(material, shape, hexagonal=hexagonal, seed=3)
    scan = volume.volume() if len(shape) == 3 else volume.section()
    rng = np.random.default_rng(0)
    scan.phase[rng.random(shape) < 0.1] = 0
    q, phase = scan.quaternions.reshape(-1, 4), scan.phase.ravel()
    for i in np.flatnonzero(phase):
        q[i] = rotations.multiply(q[i], rng.choice(group(scan.phases[phase[i] - 1])))

    def between(a, i):
        return lg.misorientation(a, q[i], scan.phases[phase[i] - 1])

    close = [
        (i, j)
        for i, j in neighbours(scan.grid, scan.indexed)
        if phase[i] == phase[j] and between(q[i], j) < 5
    ]
    grains = lg.find_grains(scan)
    np.testing.assert_array_equal(grains.labels, labels_of(clusters(scan.indexed, close), shape))
    expected = mean_over_neighbours(shape, close, [between(q[i], j) for i, j in close])
    np.testing.assert_allclose(lg.kam(scan), expected, atol=1e-3)
    assert grains.count
    for label, spread in enumerate(lg.gos(scan, grains), 1):
        members = np.flatnonzero(grains.labels == label)
        variants = rotations.multiply(q[members, None], group(scan.phases[phase[members[0]] - 1]))
        aligned = variants[np.arange(len(members)), np.abs(variants @ q[members[0]]).argmax(1)]
        mean = Rotation.from_quat(aligned, scalar_first=True).mean().as_quat(scalar_first=True)
        assert spread == pytest.approx(np.mean([between(mean, i) for i in members]), abs=2e-3)


def test_perfect_grains_have_no_spread_at_all():
    scan = lg.Microstructure("EI", (30, 30)).section()
    grains = lg.find_grains(scan, grain_threshold=0.01)
    assert np.nanmax(lg.kam(scan, grain_threshold=0.01)) == lg.gos(scan, grains).max() == 0
