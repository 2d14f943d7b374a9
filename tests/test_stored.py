"""What a release stored opens, whole, in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import lattice_genome as lg

FOLDERS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_things_open(folder):
    expected = np.load(folder / "expected.npz")
    genome, encoder = lg.load_genome(folder / "tiny.zarr"), lg.load_encoder(folder / "tiny.encoder")
    np.testing.assert_array_equal(genome.genes, expected["genes"])
    assert genome.space == encoder.space and genome.grid.step == (0.5, 0.5) and genome.valid.all()
    np.testing.assert_allclose(
        encoder.encode(lg.load(expected["patterns"], step=0.5)).genes, genome.genes, atol=1e-3
    )
    np.testing.assert_allclose(encoder.decode(genome.genes[0]), expected["decoded"], atol=1e-3)
    found = lg.load_classifier(folder / "tiny.classifier").predict(
        lg.load_genome(folder / "spectral.zarr")
    )
    np.testing.assert_allclose(found.p_EI, expected["probability"], atol=1e-3)


@pytest.mark.parametrize("what", ["encoder", "classifier"])
def test_a_newer_format_asks_for_an_upgrade(what, tmp_path):
    header = json.dumps({"format": what, "format_version": 2})
    safetensors.numpy.save_file({}, tmp_path / "new", {"lattice-genome": header})
    with pytest.raises(lg.InputError, match=r"version 2.*Upgrade"):
        getattr(lg, f"load_{what}")(tmp_path / "new")
