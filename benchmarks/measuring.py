"""The statistics beside their peers, and comparisons of simulated specimens."""

from dataclasses import replace

import numpy as np
from common import SHARED, WORK, best_time, compare, grain_genome, mtex, run
from scans import recorded, truth
from scipy import fft
from skimage.measure import regionprops_table

import lattice_genome as lg
from lattice_genome.io import ang


def speed():
    genome = grain_genome()
    domains, scores = lg.segment(genome), lg.principal_components(genome).scores(genome, 10)

    def peer():
        regionprops_table(
            domains.labels,
            properties=(
                "area",
                "centroid",
                "axis_major_length",
                "axis_minor_length",
                "orientation",
            ),
        )
        spectrum = fft.rfft2(scores, (1800, 2000), axes=(0, 1))
        return fft.irfft2(np.sum(np.abs(spectrum) ** 2, -1))

    def ours():
        found = lg.survey(genome, domains)
        maps = found.deviation, found.klvs_inside, lg.kernel_spread(genome, domains, radius=2)
        return (
            maps,
            found.domain_table,
            found.boundary_table,
            found.chords,
            found.correlation.lengths(),
            found.recrystallised_share,
        )

    compare(
        "All statistics of 900 x 1000 x 128",
        best_time(ours),
        "regionprops_table and one FFT",
        best_time(peer),
        1 / 3,
    )


def grod():
    scan = lg.load(SHARED / "data/maps/superalloy.cpr")
    ang.write(scan, path := WORK / "superalloy.ang")
    ours = lg.survey(lg.embed(scan), lg.find_grains(scan)).deviation.ravel()
    theirs = np.array(mtex("grod", path))
    apart = np.abs(ours - theirs)
    print(
        f"Scaled deviation against MTEX's GROD (mean {theirs.mean():.2f}°): apart by "
        f"{np.nanmean(apart):.4f}° on average, {np.nanmax(apart):.3f}° at most"
    )


def specimens():
    names = ("recrystallised", "worked", "printed")
    lg.compare([recorded(name, 100) for name in names], WORK / "three", overwrite=True)
    print(
        *(
            f"{name}: true GOS {np.average(lg.gos(s, g), weights=g.sizes):.2f}°"
            for name in names
            for s in [truth(name, 100)[0]]
            for g in [lg.find_grains(s)]
        ),
        sep="\n",
    )
    print(
        (WORK / "three/specimens.csv").read_text(encoding="utf-8"),
        f"Open {WORK / 'three/report.html'}",
    )


def exposures():
    for bending, more in ((0.1, 1), (2, 4)):
        material = lg.Material(diameter=26, size_spread=0.3, bending=bending)
        cases = (material, 200), (material, 30), (replace(material, bending=more), 200)
        maps = [
            lg.simulate_patterns(
                lg.Microstructure(m, (96, 96), seed=100).section(), lg.Camera(counts=c), seed=c
            )
            for m, c in cases
        ]
        found = (
            lg.compare([lg.load(scan.patterns[:], step=1) for scan in maps])
            .neighbours("input 1")
            .set_index("neighbour")
        )
        for name, what in (
            ("input 2", "30 counts instead of 200"),
            ("input 3", f"bent by {more}°"),
        ):
            print(
                f"Bent by {bending}°, against {what}: distance {found.distance[name]:.3f}, "
                f"differs in {found.differs_in[name]}"
            )


if __name__ == "__main__":
    run(speed, grod, specimens, exposures)
