from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import make_pattern_scan

import lattice_genome as lg
from lattice_genome.classify.folds import make_folds
from lattice_genome.crystal.rotations import about_axis, multiply
from lattice_genome.io import ang, up
from lattice_genome.jobs.examples import find_examples
from lattice_genome.synth.materials import PHASES, PRESETS


def section(material, seed, shape=(256, 256), **options):
    return lg.Microstructure(material, shape, seed=seed, **options).section()


def train(**options):
    genomes = [lg.embed(section(name, seed, (512, 512))) for seed, name in enumerate(PRESETS)]
    return lg.train_classifier(genomes, list(PRESETS), **options)


@pytest.fixture(scope="module")
def classifier():
    return train()


def turned(scan):
    """The same specimen, mounted 90° further from x towards y."""
    quaternions = multiply(about_axis((0, 0, 1), 90), np.rot90(scan.quaternions, -1))
    return replace(scan, quaternions=quaternions, phase=np.rot90(scan.phase, -1))


@pytest.mark.parametrize("name", PRESETS)
def test_one_section_a_class_is_enough(classifier, name):
    found = classifier.predict(lg.embed(section(name, 77, (512, 512))))
    assert len(found) == 64 and (found.label == name).all()
    assert found.novel.mean() < 0.05 and found.probability.mean() > 0.95


@pytest.mark.parametrize(
    "material", [lg.Material(diameter=25), lg.Material(texture=(lg.Component("cube", 0.7),))]
)
def test_novel_windows(classifier, material):
    assert classifier.predict(lg.embed(section(material, 9))).novel.mean() > 0.9


def test_probabilities_are_calibrated():
    materials = [lg.Material(diameter=10), lg.Material(diameter=11)]
    genomes = [lg.embed(section(m, seed, (512, 512))) for seed, m in enumerate(materials)]
    model = lg.train_classifier(genomes, ["0", "1"], window=32)
    found = [
        model.predict(lg.embed(section(m, 8 + n, (768, 768)))) for n, m in enumerate(materials)
    ]
    right = np.mean([np.mean(table.label == str(n)) for n, table in enumerate(found)])
    assert 0.55 < right < 0.9 and pd.concat(found).probability.mean() == pytest.approx(
        right, abs=0.07
    )


def test_holes_small_maps_hexagonal_grids_and_finer_steps(classifier):
    holed = section("EI-Cu", 3)
    holed.phase[np.random.default_rng(0).random((256, 256)) < 0.15] = holed.phase[:70, :70] = 0
    fine = section(replace(PRESETS["BI"], diameter=20), 4, step=0.5)
    cases = [("EI-Cu", holed, 15), ("RI", section("RI", 5, (50, 60)), 1), ("BI", fine, 4)]
    for name, scan, count in [*cases, ("EI-BG", section("EI-BG", 6, hexagonal=True), 12)]:
        assert classifier.predict(lg.embed(scan)).label.tolist() == [name] * count


def test_what_does_not_match_is_refused(classifier):
    with pytest.raises(lg.InputError, match="coarser"):
        classifier.predict(lg.embed(section("EI", 0, step=2)))
    with pytest.raises(lg.InputError, match="matches none"):
        classifier.predict(lg.embed(section(lg.Material(phase=PHASES["magnesium"]), 0)))
    with pytest.raises(lg.InputError, match="cannot be compared"):
        classifier.predict(lg.embed(section("EI", 0), "ipf"))


@pytest.mark.parametrize("name", ["RI", "EI-BG"])
def test_a_map_turned_by_90_degrees(classifier, name):
    scan = section(name, 11)
    straight, mounted = lg.embed(scan), lg.embed(turned(scan))
    assert classifier.predict(mounted).novel.mean() > 0.9
    for model, rotation in ((classifier, -90), (train(ignore_rotation=True), 0)):
        found = model.predict(mounted, rotation=rotation)
        assert (found.label == name).all()
        np.testing.assert_allclose(
            sorted(found.probability), sorted(model.predict(straight).probability), atol=1e-3
        )


def test_two_phase_titanium_with_unequal_classes():
    def titanium(share, seed, side=192):
        second = {"second_share": share, "second_phase": PHASES["beta-titanium"]} if share else {}
        return section(lg.Material(phase=PHASES["alpha-titanium"], **second), seed, (side, side))

    scans = [titanium(0, 0), titanium(0.15, 1, 448), titanium(0.15, 2), titanium(0.4, 3)]
    model = lg.train_classifier([lg.embed(s) for s in scans], ["α", "lean", "lean", "rich"])
    assert model.validation["split_by"] == ["file", "area", "area"]
    rich = titanium(0.4, 4)
    renumbered = replace(rich, phase=3 - rich.phase, phases=rich.phases[::-1])
    for name, scan in (("rich", renumbered), ("α", titanium(0, 5)), ("lean", titanium(0.15, 6))):
        assert (model.predict(lg.embed(scan)).label == name).all()


def test_folds_keep_specimens_together_and_areas_apart():
    labels, files = np.repeat([0, 0, 0, 1], 8), np.repeat(range(4), 8)
    places = np.stack([0 * files, 0 * files, np.tile(range(8), 4)], -1)
    folds = make_folds("ab", labels, np.repeat(list("sstu"), 8), files, places)
    for training, test in folds.splits(labels):
        assert len(set(test[:16])) == 1 and not np.any(training & test)
        assert np.all(
            np.abs(np.flatnonzero(training[24:])[:, None] - np.flatnonzero(test[24:])) > 1
        )


@pytest.mark.parametrize(
    "text",
    [
        "file,class,specimen,rotation\na.ang,Rolled,s1,22.5\nd/b.ang,cast,s2,\nc.ang,Rolled,s1,0\n",
        "\ufeffMy maps\r\n\r\nFile; Class "
        ";Specimen;Rotation;\r\na.ang;Rolled;S1;22,5;\r\n;;;;\r\nd\\b.ang;cast;s2;;\r\nc.ang;rolled;s1",
    ],
)
def test_lists_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    found = [tuple(vars(example).values()) for example in find_examples(tmp_path / "list.csv")]
    assert found == [
        (tmp_path / "a.ang", "Rolled", "s1", 22.5),
        (tmp_path / "d/b.ang", "cast", "s2", 0),
        (tmp_path / "c.ang", "Rolled", "s1", 0),
    ]


def test_commands(cli, tmp_path):
    for seed, name in enumerate(["RI", "=EI"]):
        (tmp_path / "maps" / name).mkdir(parents=True)
        ang.write(section(name[-2:], seed, (192, 192)), tmp_path / "maps" / name / "a.ang")
    ang.write(turned(section("RI", 5, (128, 128))), new := tmp_path / "new.ang")
    assert "100.0%" in cli(
        "classify",
        "train",
        tmp_path / "maps",
        "-o",
        model := tmp_path / "m",
        "--report",
        tmp_path / "r",
    )
    assert "new.ang: RI" in cli(
        "classify", "predict", model, new, "--rotation", "new.ang=-90", "-o", tmp_path / "w.csv"
    )
    table = pd.read_csv(tmp_path / "w.csv")
    assert list(table)[:6] == ["file", "row", "column", "label", "probability", "novel"]
    assert table.row.tolist() == [0, 0, 64, 64] and (tmp_path / "w_maps/1_new.png").exists()


def test_pattern_genes_from_a_shared_encoder(cli, tmp_path):
    for seed, (name, diameter) in enumerate([("maps/fine", 6), ("maps/coarse", 16), ("new", 6)]):
        (tmp_path / name).mkdir(parents=True)
        up.write(
            make_pattern_scan((32, 48), seed, material=lg.Material(diameter=diameter)),
            tmp_path / name / "a.up2",
        )
    cli("classify", "train", tmp_path / "maps", "-o", tmp_path / "m", "--kind", "pca")
    assert ": fine" in cli(
        "classify", "predict", tmp_path / "m", tmp_path / "new/a.up2", "-o", tmp_path / "w.csv"
    )


def test_sweep_resumes(tmp_path, monkeypatch):
    from lattice_genome.jobs import sweep

    options = {"sections": (1, 2), "representations": ["ipf"], "retrain": True, "side": 128}
    lg.sweep(tmp_path, trials=1, **options)
    ran, run = [], sweep.Trial.run
    monkeypatch.setattr(
        sweep.Trial, "run", lambda trial: ran.append((trial.sections, trial.number)) or run(trial)
    )
    table = lg.sweep(tmp_path, trials=2, **options)
    assert (1, 1) in ran and (1, 0) not in ran
    assert table.sections.tolist() == [1, 2] and len(pd.read_csv(tmp_path / "trials.csv")) == 3
    assert table.iloc[0, 2:10].equals(table.iloc[1, 2:10])
