"""Write the tiny stored things that every later release must open: python tests/make_stored.py DIR

Run it once for each new format version, into a new folder under tests/stored. Never change an
existing one.
"""

import sys
from pathlib import Path

import numpy as np
from helpers import make_pattern_scan

import lattice_genome as lg
from lattice_genome.encoders import training

folder = Path(sys.argv[1])
training.COMPONENTS = 16
scan = make_pattern_scan((8, 10), material=lg.Material(diameter=8), camera={"shape": (12, 12)})
encoder = lg.train_encoder(scan, size=4)
encoder.save(folder / "tiny.encoder")
genome = encoder.encode(scan)
genome.save(folder / "tiny.zarr")
maps = [lg.embed(lg.Microstructure(name, (64, 64)).section()) for name in ("EI", "RI")]
maps[0].crop(np.s_[:16], np.s_[:32]).save(folder / "spectral.zarr")
classifier = lg.train_classifier(maps, ["EI", "RI"], window=16)
classifier.save(folder / "tiny.classifier")
np.savez_compressed(
    folder / "expected.npz",
    patterns=scan.patterns[:],
    genes=genome.genes,
    decoded=encoder.decode(genome.genes[0]),
    probability=classifier.predict(lg.load_genome(folder / "spectral.zarr")).p_EI,
)
