"""Simulated scans with known truth. Seeds below 100 are for development, and 100 is reported."""

from dataclasses import replace

import numpy as np
from common import SHARED, WORK

import lattice_genome as lg
from lattice_genome.io import ang, up
from lattice_genome.synth.materials import PHASES

MATERIALS = {
    "recrystallised": lg.Material(diameter=28, size_spread=0.3, twin_share=0.55, bending=0.1),
    "worked": lg.Material(diameter=26, size_spread=0.3, bending=2),
    "printed": lg.Material(
        diameter=40,
        aspect=(1, 2.5, 1),
        size_spread=0.3,
        bending=6,
        cell_angle=0.75,
        cell_diameter=9,
    ),
    "fine": lg.Material(diameter=6.5, size_spread=0.25, bending=0.2),
    "coarse": lg.Material(diameter=95, bending=0.3),
    "noisy": lg.Material(diameter=28, size_spread=0.3, twin_share=0.2, bending=0.3),
    "two phases": lg.Material(
        diameter=26,
        second_share=0.35,
        second_diameter=16,
        second_phase=PHASES["ferrite"],
        bending=0.5,
    ),
}
#: Real orientation maps, on which patterns are simulated.
MAPS = ("duplex_steel.ang", "316l_printed.ang", "magnesium_twins.ctf", "ti64.ang")


def truth(name, seed):
    """The orientation map, and the camera that records it."""
    camera = lg.Camera(counts=15 if name == "noisy" else 200)
    if name in MAPS:
        scan = lg.load(SHARED / "data/maps" / name)
        return scan.crop(np.s_[:160], np.s_[:160]), camera
    while True:
        scan = lg.Microstructure(MATERIALS[name], (128, 128), seed=seed).section()
        if name != "coarse" or lg.find_grains(scan).count == 6:
            return scan, camera
        seed += 1000


def recorded(name, seed, tag="", **changes):
    """The scan with its patterns, simulated on first use."""
    scan, camera = truth(name, seed)
    if not (path := WORK / f"{name} {seed} {tag}.up2").with_suffix(".ang").exists():
        up.write(lg.simulate_patterns(scan, replace(camera, **changes), seed=seed + len(tag)), path)
        ang.write(scan, path.with_suffix(".ang"))
    return lg.load(path)


def noise_free(name, seed):
    """The patterns of every fifth row and column, without shot noise."""
    scan, camera = truth(name, seed)
    return lg.simulate_patterns(scan, replace(camera, noise=False), seed=seed).patterns[::5, ::5]
