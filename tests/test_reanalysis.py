"""A result as the input of a new run, and what a run must leave alone."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import lattice_genome as lg
from lattice_genome.io import ang, up
from lattice_genome.jobs.inputs import open_input


@pytest.fixture(scope="module")
def made(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    up.write(scan, folder / "a.up2")
    ang.write(scan, folder / "a.ang")
    options = {"crop": (2, 20, 3, 25), "min_size": 10, "kind": "pca", "size": 16}
    lg.analyze(folder / "a.up2", folder / "result", **options)
    return lg.load_result(folder / "result")


def test_it_keeps_its_settings_its_source_and_the_users_figures(made):
    (mine := made.folder / "figures/mine.pdf").write_text("mine")
    (stale := made.folder / "figures/klvs.svg").write_text("of an earlier run")
    summary = lg.analyze(made, made.folder, coarseness=0.9, overwrite=True)
    assert summary["settings"] == made.summary["settings"] | {"coarseness": 0.9}
    assert (summary["input"], summary["grid"]) == (made.summary["input"], made.summary["grid"])
    assert pd.read_csv(made.folder / "points.csv").row.min() == 2
    assert mine.read_text() == "mine" and not stale.exists()


def test_a_step_and_other_genes_are_applied(made, tmp_path):
    summary = lg.analyze(made, tmp_path, step=3 * made.genome.grid.step[0], genes="spectral")
    assert summary["space"]["kind"] == "spectral"
    before, after = (pd.read_csv(folder / "grains.csv") for folder in (made.folder, tmp_path))
    np.testing.assert_allclose(
        after[["diameter_um", "x_um"]], 3 * before[["diameter_um", "x_um"]], 1e-5
    )


@pytest.mark.parametrize(
    "option", [{"frame": "oxford"}, {"angles": "degrees"}, {"hexagonal": True}, {"size": 8}]
)
def test_what_cannot_be_applied_is_refused(made, option, tmp_path):
    for source in (made.folder, made.folder / "genome.zarr"):
        with pytest.raises(lg.InputError, match=f"--{next(iter(option))} cannot change"):
            lg.analyze(source, tmp_path, **option)


def test_no_command_replaces_its_input(made, cli):
    patterns, partner = made.scan.files
    before = patterns.read_bytes(), partner.read_bytes()
    for command in (
        ("export", made.folder, "-o", partner),
        ("train", patterns, "-o", partner),
        ("encode", patterns, "--encoder", made.folder, "-o", patterns),
        ("synth", partner, "-o", partner),
    ):
        assert "it is an input" in cli(*command, "--overwrite", fails=True)
    assert before == (patterns.read_bytes(), partner.read_bytes())


def test_natural_mistakes_in_python(made):
    scan, ax = made.scan, Figure().add_subplot()
    lg.plot_map(ax, scan, lg.kam(scan))
    for remedy, call in [
        ("rows first", lambda: lg.plot_map(ax, scan, lg.kam(scan).T)),
        ("paint", lambda: lg.plot_map(ax, scan, lg.gos(scan, lg.find_grains(scan)))),
        ("embed", lambda: lg.segment(scan)),
        ("embed", lambda: lg.kernel_spread(scan)),
        ("embed", lambda: lg.component_map(scan)),
        ("embed", lambda: lg.train_classifier(["a.ang", "b.ang"], ["a", "b"])),
        ("no point", lambda: lg.line_profile(made.genome, (0, 0), (18, 22))),
        ("two specimens", lambda: lg.compare("a.ang")),
    ]:
        with pytest.raises(lg.InputError, match=remedy):
            call()


def test_a_mask_that_has_changed_is_not_ignored(tmp_path):
    keep = np.arange(24) > np.zeros((20, 1)) + 4
    np.save(mask := tmp_path / "mask.npy", keep)
    options = {"mask": mask, "crop": (2, 18, 3, 20)}
    first = lg.analyze(
        lg.Microstructure("EI", keep.shape).section(), out := tmp_path / "a", **options
    )
    assert open_input(out, lg.Settings.of(options))[1].valid.sum() == first["points"] == 16 * 15
    np.save(mask, keep & (np.arange(24) != 9))
    with pytest.raises(lg.InputError, match="has changed"):
        lg.analyze(out, tmp_path / "b", mask=mask)
