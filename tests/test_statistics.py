"""Each statistic against a closed form or a literal version."""

import itertools

import numpy as np
import pytest
from helpers import GRIDS, angle, flat, make_genome, mean_over_neighbours, neighbours

import lattice_genome as lg
from lattice_genome.synth.materials import PHASES


def regions_of(labels, step=1.0, **options):
    return lg.Regions(
        np.asarray(labels, np.int32), lg.Grid.regular(np.shape(labels), step, **options)
    )


@pytest.mark.parametrize("radius", [1, 2, 3, 7])
@pytest.mark.parametrize("kind", GRIDS)
def test_klvs_at_any_radius_and_inside_domains(kind, radius, any_slabs):
    genome = make_genome(kind)
    genes, domains = flat(genome), lg.segment(genome, percentile=80)
    labels = domains.labels.ravel()
    pairs = [
        (i, j)
        for i, j in neighbours(genome.grid, genome.valid, radius)
        if labels[i] == labels[j] > 0
    ]
    values = [angle(genes[i], genes[j]) for i, j in pairs]
    expected = mean_over_neighbours(genome.grid.shape, pairs, values)
    np.testing.assert_allclose(
        lg.kernel_spread(genome, domains, radius=radius), expected, atol=1e-3
    )
    if radius == 1:
        found = lg.survey(genome, domains)
        np.testing.assert_allclose(found.klvs_inside, expected, atol=1e-3)
        np.testing.assert_allclose(found.klvs, lg.kernel_spread(genome), atol=1e-4)
        means = [
            np.mean([v for (i, _), v in zip(pairs, values) if labels[i] == k + 1])
            for k in range(domains.count)
        ]
        np.testing.assert_allclose(found.neighbour_angle, means, atol=1e-3)


@pytest.mark.parametrize("hexagonal", [False, True])
def test_an_ellipse(hexagonal):
    x, y = np.moveaxis(
        lg.Grid.regular((200, 200), 0.5, hexagonal=hexagonal).positions() - [50, 40], -1, 0
    )
    turned = (x + 1j * y) * np.exp(-1j * np.radians(30))
    table = lg.shape_table(
        regions_of(1 + (np.hypot(turned.real / 30, turned.imag / 10) < 1), 0.5, hexagonal=hexagonal)
    )
    expected = {
        "area_um2": 300 * np.pi,
        "diameter_um": 1200**0.5,
        "x_um": 50,
        "y_um": 40,
        "long_axis_um": 60,
        "aspect_ratio": 3,
        "direction_deg": 30,
    }
    assert table.loc[2, list(expected)].to_dict() == pytest.approx(expected, rel=0.01)
    assert table.touches_edge.tolist() == [True, False]


def test_a_box_in_a_stack():
    labels = np.ones((10, 12, 14))
    labels[1:9, 2:6, 3:5] = 2
    box = lg.shape_table(regions_of(labels, (3, 1, 2))).loc[2]
    assert (box.volume_um3, box.z_um, box.aspect_ratio, box.tilt_deg) == pytest.approx(
        (384, 13.5, 6, 90)
    )
    lengths = (
        lg.chords(regions_of(labels, (3, 1, 2)), [0, 90])
        .groupby("direction_deg", dropna=False)
        .length_um.unique()
    )
    assert [list(values) for values in lengths] == [[4], [4], [24]]


def test_a_checkerboard():
    squares = np.indices((20, 30)) // 5
    found = lg.survey(lg.Genome.from_array(np.eye(2)[squares.sum(0) % 2], step=(2, 1)))
    assert found.domain_table.neighbours.value_counts().to_dict() == {3: 12, 4: 8, 2: 4}
    assert found.domain_table.family.value_counts().tolist() == [12, 12]
    assert found.boundary_table.length_um.value_counts().to_dict() == {10: 20, 5: 18}
    np.testing.assert_allclose(found.boundary_table.angle_deg, 90, atol=1e-3)
    for direction, length in ((0, 5), (90, 10)):
        assert set(found.chords.length_um[found.chords.direction_deg == direction]) == {length}
        assert found.correlation.length(direction) == pytest.approx(
            length / 2 * (1 - 1 / np.e), rel=0.25
        )


def test_a_hexagonal_boundary():
    genes = np.eye(2)[(np.indices((20, 30))[0] >= 10).astype(int)]
    table = lg.survey(lg.Genome.from_array(genes, hexagonal=True)).boundary_table
    assert table.length_um.tolist() == pytest.approx([59 / 3**0.5])


def test_chords_of_stripes_and_discs():
    stripes = 1 + np.indices((200, 200))[1] // 10
    stripes[:, 53], stripes[:, 101:106] = 0, 0
    found = lg.chords(regions_of(stripes, 0.5), [0, 60, 90])
    assert found.groupby("direction_deg").length_um.mean().to_dict() == pytest.approx(
        {0: 5, 60: 10}, rel=0.02
    )
    assert set(found.region) == set(range(2, 20)) - {11}
    np.testing.assert_allclose(found.x_um, 5 * found.region - 2.75, atol=0.3)
    disc = lg.chords(regions_of(1 + (np.hypot(*np.indices((200, 200)) - 99.5) < 80)))
    np.testing.assert_allclose(
        disc[disc.length_um > 3].groupby("direction_deg").length_um.mean(), 40 * np.pi, rtol=0.03
    )


@pytest.mark.parametrize("kind", GRIDS)
def test_correlation_with_edges_and_holes(kind, any_slabs):
    genome = make_genome(kind)
    found, valid = lg.two_point_correlation(genome, components=3), genome.valid.ravel()
    scores = lg.principal_components(genome).scores(genome).reshape(-1, 3)[valid]
    places = genome.grid.positions().reshape(len(valid), -1)[valid]
    products = {}
    for (a, p), (b, q) in itertools.product(zip(scores, places), repeat=2):
        products.setdefault(tuple(np.rint((q - p)[::-1] / found.step).astype(int)), []).append(
            a @ b
        )
    middle, checked = np.array(found.values.shape) // 2, 0
    for lag, values in products.items():
        if np.all(np.abs(lag) <= middle):
            assert found.values[tuple(middle + lag)] == pytest.approx(
                np.mean(values) / np.mean(products[(0,) * len(lag)]), abs=1e-4
            )
            checked += 1
    assert checked > 50


@pytest.mark.parametrize("noise", [0, 0.01, 0.04])
def test_lattice_spread_leaves_noise_out(noise):
    turn = np.radians(np.linspace(-15, 15, 80))[:, None] + np.zeros((80, 1, 1))
    genes = np.cos(turn) * np.eye(64)[0] + np.sin(turn) * np.eye(64)[1]
    genome = lg.Genome.from_array(genes + noise * np.random.default_rng(0).normal(size=genes.shape))
    assert lg.lattice_spread(genome, regions_of(np.ones((80, 80)))) == pytest.approx(
        [15 / 3**0.5], rel=0.04
    )


def test_recrystallised_share():
    straight, bent = (
        lg.Microstructure(lg.Material(diameter=20, bending=b), (100, 100)).section()
        for b in (0.3, 10)
    )
    chosen = lg.find_grains(straight).labels % 3 == 0
    bent.quaternions[chosen] = straight.quaternions[chosen]
    assert lg.survey(lg.embed(bent)).recrystallised_share == pytest.approx(chosen.mean(), abs=0.06)


def test_phases_and_twins():
    second = {"second_share": 0.4, "second_diameter": 25, "second_phase": PHASES["magnesium"]}
    volume = lg.Microstructure(lg.Material(diameter=25, twin_share=0.4, **second), (200, 200))
    scan, features = volume.section(), volume.features(0)
    found = lg.survey(lg.embed(scan), scan=scan)
    assert found.phase_table.share.tolist() == pytest.approx(
        [np.mean(scan.phase == n) for n in (1, 2)]
    )
    for row in found.phase_table.itertuples():
        own = np.where(scan.phase == row.phase, features, -1)
        jumps = np.concatenate(
            [
                (a ^ b)[(a >= 0) & (b >= 0)]
                for a, b in ((own[1:], own[:-1]), (own[:, 1:], own[:, :-1]))
            ]
        )
        assert row.twin_share == pytest.approx(np.mean(jumps[jumps > 0] == 1), abs=0.04)
    assert (found.domain_table.grain_overlap > 0.9).mean() > 0.95


def test_the_grod_counterpart_on_a_real_map(data):
    scan = lg.load(data / "maps/superalloy.cpr")
    found = lg.survey(lg.embed(scan), lg.find_grains(scan), scan)
    assert np.nanquantile(np.abs(found.deviation - found.grod), 0.99) < 0.02
