"""The fast analyses against the lattice genome paper's equations, written out literally."""

import itertools

import numpy as np
import pytest
from helpers import (
    GRIDS,
    angle,
    clusters,
    distance,
    flat,
    labels_of,
    make_genome,
    mean_over_neighbours,
    neighbours,
)
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import lattice_genome as lg
from lattice_genome.analysis import percentile
from lattice_genome.analysis.agreement import adjusted_rand_index
from lattice_genome.core import slabs


@pytest.fixture(params=[(kind, noise) for kind in GRIDS for noise in (0.2, 0)], ids=str)
def genome(request, any_slabs):
    return make_genome(*request.param)


def literal_regions(genome):
    genes, pairs = flat(genome), neighbours(genome.grid, genome.valid)
    a, d = (np.array([f(genes[i], genes[j]) for i, j in pairs]) for f in (angle, distance))

    def at(p=None, limits=None):
        most_a, most_d = limits or (np.percentile(a, p), np.percentile(d, p))
        return clusters(genome.valid, itertools.compress(pairs, (a <= most_a) & (d <= most_d)))

    return at


def literal_stop(wcss):
    if wcss[0] == 0:
        return 60
    r = {t: (wcss[t - 1] - wcss[t]) / wcss[0] for t in range(1, 36)}
    baseline = np.mean([r[t] for t in range(1, 9)])
    for t in range(9, 34):
        if all(r[t + n] < 0.1 * baseline for n in range(3)):
            return 95 - (t + 1)
    return 60


def test_search_and_segmentation(genome, monkeypatch):
    monkeypatch.setattr(slabs, "TABLE_BYTES", 1000)
    genes, at = flat(genome), literal_regions(genome)
    found = [at(p) for p in range(95, 59, -1)]
    wcss = [
        sum(np.sum((genes[list(c)] - genes[list(c)].mean(0)) ** 2) for c in sets) for sets in found
    ]
    domains = lg.segment(genome, method="percentile")
    np.testing.assert_allclose(domains.search.wcss, wcss, rtol=1e-6, atol=1e-9)
    assert domains.search.counts.tolist() == [len(sets) for sets in found]
    assert domains.settings["percentile"] == (p := literal_stop(np.round(wcss, 9)))
    np.testing.assert_array_equal(domains.labels, labels_of(at(p), genome.grid.shape))


def test_fixed_percentile_and_thresholds(genome):
    at, shape = literal_regions(genome), genome.grid.shape
    np.testing.assert_array_equal(
        lg.segment(genome, percentile=80).labels, labels_of(at(80), shape)
    )
    found = lg.segment(genome, angle=20, distance=0.7, min_size=2)
    np.testing.assert_array_equal(found.labels, labels_of(at(limits=(20, 0.7)), shape, 2))


@pytest.mark.parametrize("seed", range(30))
def test_early_stop(seed):
    drops = np.random.default_rng(seed).exponential(size=36) * np.exp(-np.arange(36) / 8)
    wcss = drops[::-1].cumsum()[::-1]
    stop = percentile.plateau(wcss)
    assert (60 if stop is None else 95 - stop) == literal_stop(wcss)


@pytest.mark.parametrize("metric", [angle, distance])
def test_kernel_spread(genome, metric):
    genes, pairs = flat(genome), neighbours(genome.grid, genome.valid)
    expected = mean_over_neighbours(
        genome.grid.shape, pairs, [metric(genes[i], genes[j]) for i, j in pairs]
    )
    np.testing.assert_allclose(
        lg.kernel_spread(genome, metric=metric.__name__), expected, atol=1e-3
    )


def test_domain_spread(genome):
    domains = lg.segment(genome, percentile=75)
    members = [flat(genome)[domains.labels.ravel() == k + 1] for k in range(domains.count)]
    expected = [np.mean([angle(genes.mean(0), gene) for gene in genes]) for genes in members]
    assert expected
    np.testing.assert_allclose(lg.domain_spread(genome, domains), expected, atol=1e-3)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("kind", GRIDS)
def test_component_map(kind, scaled, any_slabs):
    genome = make_genome(kind)
    genes = flat(genome)[genome.valid.ravel()]
    if scaled:
        low, high = np.percentile(genes, [1, 99], axis=0)
        genes = (genes - low) / (high - low)
    pca = PCA().fit(genes)
    scores = pca.transform(genes)[:, :3]
    colours = lg.component_map(genome, scaled=scaled)
    np.testing.assert_allclose(
        colours[genome.valid], 255 * (scores - scores.min(0)) / np.ptp(scores, axis=0), atol=0.6
    )
    assert not colours[~genome.valid].any()
    explained = lg.principal_components(genome, scaled=scaled).explained
    np.testing.assert_allclose(explained, pca.explained_variance_ratio_, atol=1e-5)


def test_noise_floor_ignores_bending():
    noise = 0.02 * np.random.default_rng(0).normal(size=(60, 60, 64))
    turn = np.radians(15) * np.arange(60)[:, None]
    straight = np.eye(64)[0] + noise
    bent = np.cos(turn) * np.eye(64)[0] + np.sin(turn) * np.eye(64)[1] + noise
    perfect = lg.Genome.from_array(straight)
    floor = lg.noise_floor(lg.Genome.from_array(bent))
    assert floor.klvs == pytest.approx(np.mean(lg.kernel_spread(perfect)), rel=0.04)
    assert floor.lvs == pytest.approx(
        lg.domain_spread(perfect, lg.segment(perfect, angle=90))[0], rel=0.04
    )


def test_agreement():
    a, b = np.random.default_rng(0).integers(1, 5, (2, 200))
    assert adjusted_rand_index(a, np.maximum(a, b)) == pytest.approx(
        adjusted_rand_score(a, np.maximum(a, b))
    )
    grid, column = lg.Grid.regular((10, 30)), np.tile(np.arange(30), (10, 1))
    halves = lg.Regions(1 + (column >= 10), grid)
    thirds = lg.Regions(1 + (column >= 11) + (column >= 20), grid)
    found = lg.agreement(thirds, halves)
    assert (found.boundary_precision, found.boundary_recall) == (0.5, 1)
