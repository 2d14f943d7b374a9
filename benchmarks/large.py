"""Time and peak memory on large inputs. It needs 20 GB of disk, and deletes what it makes."""

import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
from common import WORK, best_time, once, run, write_scan

import lattice_genome as lg
from lattice_genome.core.slabs import Mapped

#: Runs the command, and prints the peak of its resident memory, mapped pages included (Linux).
MEASURED = """
import atexit, pathlib
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
from lattice_genome.cli import main
main()
"""


def command(*arguments):
    """Seconds and peak gigabytes of a command."""
    seconds, done = once(
        lambda: subprocess.run(
            [sys.executable, "-c", MEASURED, *map(str, arguments)],
            check=True,
            stdout=subprocess.PIPE,
        )
    )
    return seconds, int(done.stdout.split()[-1]) * 1024 / 1e9


def plain_read(path):
    buffer = bytearray(2**21)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def cold_time(path, function):
    """Seconds of the faster of two runs, each after the file has been dropped from the page cache."""
    times = []
    for _ in range(2):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        times.append(once(function)[0])
    return min(times)


def streaming():
    path, store, model = WORK / "wide.up2", WORK / "wide.zarr", WORK / "wide.encoder"
    for shape in ((31, 35), (99, 110)):
        write_scan(path, lg.Microstructure(lg.Material(diameter=shape[0] / 4), shape), 480)
        trained = command("train", path, "-o", model, "--overwrite")
        whole = command("encode", path, "--encoder", model, "-o", store, "--overwrite")
        scan, encoder = lg.load(path), lg.load_encoder(model)
        size = path.stat().st_size / 1e9
        print(
            f"{size:.1f} GB of 480 x 480: encode took {whole[0]:.1f} s and {whole[1]:.2f} GB; "
            f"train {trained[0]:.1f} s and {trained[1]:.2f} GB"
        )
        works = partial(lg.encode, scan, encoder, store, overwrite=True), partial(plain_read, path)
        for where, timer in (("the page cache", best_time), ("disk", partial(cold_time, path))):
            ours, read = map(timer, works)
            print(
                f"  from {where}: encoded at {size / ours:.2f} GB/s, read at {size / read:.2f} "
                f"GB/s ({read / ours:.0%}, target 50%)",
                flush=True,
            )
    path.unlink()


def paper_sized():
    write_scan(
        path := WORK / "paper.up1", lg.Microstructure(lg.Material(diameter=25), (900, 1000)), 120
    )
    seconds, peak = command("analyze", path, "-o", WORK / "paper", "--overwrite")
    path.unlink()
    ari = lg.load_result(WORK / "paper").summary["agreement"]["ari"]
    print(
        f"analyze on 900 x 1000 patterns of 120 x 120: {seconds:.0f} s, {peak:.2f} GB, ARI "
        f"{ari:.3f}; target 300 s",
        flush=True,
    )


def stored_genome():
    times = []
    for shape in ((900, 1000), (3000, 3000)):
        rng = np.random.default_rng(0)
        grains = lg.Microstructure(lg.Material(diameter=25), shape).features(0)[..., None] // 2
        means = rng.standard_normal((grains.max() + 1, 128), np.float32)

        def genes(block, means=means, rng=rng):
            return means[block[..., 0]] + 0.15 * rng.standard_normal(
                (*block.shape[:-1], 128), np.float32
            )

        lg.Genome.from_array(Mapped(grains, genes, 128)).save(
            store := WORK / "stored.zarr", overwrite=True
        )
        seconds, peak = command("analyze", store, "-o", WORK / "stored", "--overwrite")
        times.append(seconds)
        print(
            f"analyze on a stored {shape[0]} x {shape[1]} x 128: {seconds:.0f} s, {peak:.2f} GB",
            flush=True,
        )
    print(f"{times[1] / times[0]:.1f}x the time, target 12x")
    for folder in (store, WORK / "stored"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    run(streaming, paper_sized, stored_genome)
