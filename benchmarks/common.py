"""What the benchmarks share: timing, the table that they print, and their inputs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import lattice_genome as lg
from lattice_genome.core.patterns import ArraySource, Patterns
from lattice_genome.crystal.rotations import from_vector, multiply
from lattice_genome.crystal.symmetry import group
from lattice_genome.io import ang, up

SHARED = Path(__file__).resolve().parents[2] / "shared"
WORK = Path(tempfile.gettempdir()) / "lattice-genome-benchmarks"


def best_time(function, repeats=3):
    """Seconds of the fastest run, after one that compiles and fills caches."""
    function()
    return min(once(function)[0] for _ in range(repeats))


def once(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def compare(work, ours, peer_name, peer, target):
    ratio = peer / ours
    verdict = "holds" if ratio >= target else "MISSED"
    print(
        f"{work}: {ours:.3f} s; {peer_name}: {peer:.3f} s; {ratio:.2f}x, target {target:g}x "
        f"{verdict}",
        flush=True,
    )


def run(*benchmarks):
    """Run the benchmarks named on the command line, or all of them."""
    known = {benchmark.__name__: benchmark for benchmark in benchmarks}
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help=" ".join(known))
    WORK.mkdir(exist_ok=True)
    for name in parser.parse_args().names or known:
        known[name]()


def inconel():
    """The real scan of 24,000 patterns, unpacked on first use."""
    if not (WORK / "in718.ang").exists():
        subprocess.run([sys.executable, SHARED / "tools/unpack_in718.py", WORK], check=True)
    return lg.load(WORK / "in718.up2")


def grain_genome(shape=(900, 1000), size=128, seed=0):
    """Genes of grains about 20 points wide, with noise."""
    rng = np.random.default_rng(seed)
    features = lg.Microstructure(lg.Material(diameter=25), shape, seed=seed).features(0) // 2
    genes = rng.standard_normal((features.max() + 1, size), np.float32)[features]
    genes += 0.15 * rng.standard_normal(genes.shape, np.float32)
    return lg.Genome.from_array(genes)


def write_scan(path, volume, side):
    """Write patterns and their .ang; of a stack, numbered sections in the folder `path`.

    Each point takes one of eight noisy patterns of its grain, as simulating all would take hours.
    """
    scan, sections = volume.volume(), range(volume.grid.shape[0])
    _, first, grain = np.unique([volume.features(z) for z in sections], True, True)
    q = scan.quaternions.reshape(-1, 1, 4)[first].repeat(8, 1)
    few = lg.Scan(lg.Grid.regular(q.shape[:2]), None, q, np.ones(q.shape[:2], "u1"), scan.phases)
    camera = lg.Camera((side, side), mixing=0, drift=0, counts=100)
    source = ArraySource(lg.simulate_patterns(few, camera).patterns[:].reshape(-1, side, side))
    records = 8 * grain + np.random.default_rng(0).integers(8, size=grain.shape)
    scan = replace(scan, patterns=Patterns(source, records))
    for z in sections:
        file = path / f"section_{z}.up1" if len(sections) > 1 else path
        file.parent.mkdir(exist_ok=True)
        up.write(scan.section(z), file)
        ang.write(scan.section(z), file.with_suffix(".ang"))


def mtex(*arguments):
    """Call a function of mtex_peer.py with the Python that MTEX_PYTHON names."""
    if "MTEX_PYTHON" not in os.environ:
        sys.exit("Set MTEX_PYTHON to a Python 3.12 or newer with: pip install mtex numba h5py")
    command = [os.environ["MTEX_PYTHON"], Path(__file__).with_name("mtex_peer.py"), *arguments]
    return json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
    )


def large_map():
    """A .ang file of 900,000 points, with measurement noise and scrambled symmetry."""
    if not (path := WORK / "large.ang").exists():
        rng = np.random.default_rng(0)
        scan = lg.Microstructure(lg.Material(diameter=25, bending=1), (900, 1000)).section()
        q = multiply(scan.quaternions, from_vector(rng.normal(0, 0.002, (900, 1000, 3))))
        ang.write(
            replace(scan, quaternions=multiply(q, rng.choice(group(scan.phases[0]), (900, 1000)))),
            path,
        )
    return path
