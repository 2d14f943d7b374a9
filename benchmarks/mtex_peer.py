"""The MTEX side of the benchmarks. It runs in MTEX's own environment, and prints JSON."""

import json
import sys
import time

import mtex
import numpy as np


def best_time(function):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def timings(path):
    ebsd = mtex.loadEBSD(path)
    orientations = ebsd.orientations

    def classical():
        grains = mtex.calcGrains(ebsd, angle=5 * mtex.degree)
        return mtex.KAM(ebsd, threshold=5 * mtex.degree), grains.GOS

    return {
        "grains": best_time(lambda: mtex.calcGrains(ebsd, angle=5 * mtex.degree)),
        "classical": best_time(classical),
        "embedding": best_time(lambda: mtex.embedding(orientations)),
    }


def axes(path, frame):
    """Where each point's a axis and c* axis lie in the map's frame."""
    options = {"setting": int(frame[-1])} if frame.startswith("edax") else {}
    if frame in ("oxford-x", "none"):
        angle = np.pi * (frame == "oxford-x")
        options = {"eulerCorrection": mtex.rotation.byAxisAngle(mtex.vector3d(1, 0, 0), angle)}
    orientations = mtex.loadEBSD(path, **options).orientations
    crystal = orientations.CS
    return [
        (orientations * axis).data.reshape(-1, 3).tolist()
        for axis in (crystal.aAxis, crystal.cAxisRec)
    ]


def values(path):
    """Each point's KAM in degrees, and the number of grains of six points or more."""
    ebsd = mtex.loadEBSD(path)
    kam = mtex.KAM(ebsd, threshold=5 * mtex.degree)
    grains = mtex.calcGrains(ebsd, angle=5 * mtex.degree)
    return {
        "kam": np.degrees(kam).ravel().tolist(),
        "grains": int(np.sum(grains.numPixel >= 6)),
        "columns": {name: np.ravel(column).tolist() for name, column in ebsd.prop.items()},
    }


def grod(path):
    ebsd = mtex.loadEBSD(path)
    return (
        np.degrees(ebsd.calcGROD(mtex.calcGrains(ebsd, angle=5 * mtex.degree)).angle())
        .ravel()
        .tolist()
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
