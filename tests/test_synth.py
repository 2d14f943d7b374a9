import numpy as np
import pytest

import lattice_genome as lg
from lattice_genome.crystal import rotations
from lattice_genome.crystal.poles import pole_density
from lattice_genome.synth.checks import measure
from lattice_genome.synth.materials import NICKEL, PHASES, PRESETS


@pytest.mark.parametrize("name", ["EI", "RI", "BI"])
def test_presets_are_what_was_asked_for(name):
    found, asked = measure(lg.Microstructure(name, (80, 128, 200), seed=1)), PRESETS[name]
    assert found["diameter"] == pytest.approx(10, rel=0.03)
    assert (found["aspect_x"], found["aspect_y"]) == pytest.approx(asked.aspect[:2], rel=0.08)
    assert found["second_share"] == pytest.approx(asked.second_share, abs=0.015)
    assert name != "BI" or found["second_diameter"] == pytest.approx(5, rel=0.03)


def test_size_spread_and_twins():
    material = lg.Material(diameter=14, size_spread=0.3)
    assert measure(lg.Microstructure(material, (150, 150, 150)))["size_spread"] == pytest.approx(
        0.3, abs=0.03
    )
    volume = lg.Microstructure(lg.Material(diameter=25, twin_share=0.4), (1, 500, 500))
    assert measure(volume)["twin_share"] == pytest.approx(0.4, abs=0.04)
    features, q = volume.features(0), volume.section().quaternions
    twins = features[1:] ^ features[:-1] == 1
    np.testing.assert_allclose(
        lg.misorientation(q[1:][twins], q[:-1][twins], NICKEL), 60, atol=1e-6
    )


def test_texture_and_pole_figures():
    volume = lg.Microstructure("EI-BG", (400, 400), seed=2)
    q = volume.section().quaternions.reshape(-1, 4)[
        np.unique(volume.features(0), return_index=True)[1]
    ]
    goss = lg.misorientation(q, rotations.from_euler(np.radians([0, 45, 90])), NICKEL)
    assert np.mean(goss < 10.8) == pytest.approx(
        0.3 / 2 + 0.4 * 0.008, abs=0.025
    )  # 10.8° is the median
    assert np.mean(np.abs(q[:, 0]) > 0.85) < 0.15 and np.mean(q[:, 0] < 0) == pytest.approx(
        0.5, abs=0.05
    )
    directions = rotations.rotate(rotations.random(2000, np.random.default_rng(0)), [0, 0, 1])
    assert pole_density(q, NICKEL, (1, 1, 0), directions).mean() == pytest.approx(1, abs=0.05)
    assert (
        pole_density(q, NICKEL, (1, 1, 0), np.eye(3))[2] > 3.5
    )  # both components have {110} in the surface


def test_seeded_and_sections_belong_to_one_volume():
    one, again, other = (lg.Microstructure("BI", (5, 20, 30), seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(one.volume().quaternions[3], again.section(3).quaternions)
    assert (
        np.mean(one.features(3) == one.features(4))
        > 0.6
        > np.mean(one.features(3) == other.features(3))
    )


@pytest.mark.parametrize("name", ["nickel", "ferrite", "alpha-titanium"])
def test_patterns_have_the_symmetry_of_their_phase(name):
    from lattice_genome.crystal.symmetry import group

    phase = PHASES[name]
    q = rotations.multiply(rotations.random(2, np.random.default_rng(0))[:, None], group(phase))
    scan = lg.Scan(lg.Grid.regular(q.shape[:2]), None, q, np.ones(q.shape[:2], np.uint8), (phase,))
    camera = lg.Camera(noise=False, mixing=0, drift=0)
    bands = lg.simulate_patterns(scan, camera).patterns[:] / camera.background()
    correlations = np.corrcoef(bands.reshape(-1, 3600))[0].reshape(2, -1)
    assert correlations[0].min() > 0.95 and correlations[1].max() < 0.5


def test_command(cli, tmp_path):
    printed = cli(
        "synth",
        "ri",
        "--shape",
        "20x30x40",
        "--every",
        10,
        "--texture",
        "90,35,45:0.5",
        "-o",
        tmp_path / "ri",
    )
    assert "asked for 5" in printed and len(list((tmp_path / "ri").glob("*.ang"))) == 2
    cli(
        "synth",
        tmp_path / "ri/section_0010.ang",
        "--pattern-shape",
        "20x24",
        "-o",
        tmp_path / "a.up2",
    )
    assert lg.load(tmp_path / "a.up2").patterns.shape == (30, 40, 20, 24)
    assert "from 0 to" in cli("synth", "--twin-share", 3, "-o", tmp_path / "b.ang", fails=True)
