"""Reading speed by format, and agreement with MTEX on frames and exports."""

import shutil
import sys
from pathlib import Path

import numpy as np
from common import SHARED, WORK, best_time, compare, inconel, large_map, mtex, run

import lattice_genome as lg
from lattice_genome.crystal.rotations import rotate, to_euler
from lattice_genome.io import ang

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import vendors


def text():
    import orix.io

    ours, peer = (
        best_time(lambda load=load: load(large_map()), 2) for load in (lg.load, orix.io.load)
    )
    compare("Load a .ang of 900,000 points", ours, "orix", peer, 2)


def patterns():
    scan = inconel()
    encoder, raw, euler = lg.train_encoder(scan), scan.patterns[:], to_euler(scan.quaternions)
    small, base = (raw >> 8).astype("u1"), None
    for name in (
        "up2, extra patterns",
        "up1",
        "ebsp 6",
        "h5oina 8",
        "h5oina 7",
        "oh5",
        "bruker",
        "nordif",
        "kikuchipy",
        "tiff",
        "tiff, compressed",
        "images by x and y",
    ):
        (folder := WORK / "format").mkdir()
        path, options = vendors.write(
            name, folder, small if name in ("up1", "nordif") else raw, euler
        )
        opened = lg.load(path, **options)
        seconds = best_time(lambda opened=opened: encoder.encode(opened))
        base = base or seconds
        print(
            f"{name}: {24_000 / seconds:,.0f} patterns a second, {base / seconds:.0%} of .up2's "
            "rate",
            flush=True,
        )
        shutil.rmtree(folder)


def frames():
    euler = np.random.default_rng(0).random((6, 9, 3)) * [6.2, 3.1, 6.2]
    for frame in ("edax-1", "edax-2", "edax-3", "edax-4", "oxford", "oxford-x", "none"):
        path, worst = WORK / ("frame.ang" if "edax" in frame else "frame.ctf"), 0
        for phase in (vendors.NICKEL, vendors.TITANIUM, vendors.QUARTZ):
            path.write_text(
                vendors.ang_text(euler, [phase])
                if "edax" in frame
                else vendors.ctf_text(euler, phase)
            )
            theirs = np.array(mtex("axes", path, frame))
            ours = rotate(
                lg.load(path, frame=frame).quaternions.reshape(-1, 4), [[[1, 0, 0]], [[0, 0, 1]]]
            )
            worst = max(
                worst,
                np.linalg.norm(
                    ours - theirs / np.linalg.norm(theirs, axis=-1, keepdims=True), axis=-1
                ).max(),
            )
        print(
            f"{frame}: cubic, hexagonal and trigonal axes within {np.degrees(worst):.1e}° of "
            "MTEX's, target 0.01°"
        )


def exports():
    for name in ("magnesium_twins.ctf", "duplex_steel.ang"):
        lg.analyze(SHARED / "data/maps" / name, WORK / "exported", overwrite=True)
        result = lg.load_result(WORK / "exported")
        for path in lg.export(result.folder, formats=["ang", "ctf"], overwrite=True):
            theirs, domains = mtex("values", path), result.domains.labels.ravel()
            column = [
                key for key, values in theirs["columns"].items() if np.array_equal(values, domains)
            ]
            apart = np.nanmax(np.abs(theirs["kam"] - result.maps["kam_deg"].ravel()))
            print(
                f"{name} as {path.suffix} in MTEX: {theirs['grains']} of "
                f"{result.summary['grains']} grains, KAM within {apart:.4f}°, domains in {column}"
            )
    ang.write(scan := lg.load(SHARED / "data/maps/hematite.oh5"), path := WORK / "hematite.ang")
    theirs = mtex("values", path)
    print(
        f"hematite.oh5 with its symmetry: {lg.find_grains(scan).count} grains and KAM "
        f"{np.nanmean(lg.kam(scan)):.4f}°; MTEX: {theirs['grains']} and "
        f"{np.nanmean(theirs['kam']):.4f}°"
    )


if __name__ == "__main__":
    run(text, patterns, frames, exports)
