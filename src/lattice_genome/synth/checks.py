"""Measure a synthetic volume, to hold it against what was asked for."""

import numpy as np

from lattice_genome.core.compute import threaded
from lattice_genome.synth.microstructure import Microstructure


def measure(volume: Microstructure) -> dict[str, float]:
    """Return sizes in steps, and shares, from a section at a time.

    Diameters are those of the grains that lie well inside, and NaN if there are none. The aspect
    is the mean chord along x and along y over that along z.
    """
    grains, (sections, rows, columns) = volume.grains, volume.grid.shape
    sizes, crossings, twin_crossings, last = np.zeros(len(grains.radii)), np.zeros(3), 0, None
    for features in threaded(volume.features, range(sections)):
        found, counts = np.unique(features // 2, return_counts=True)
        sizes[found] += counts
        pairs = [(features[:, 1:], features[:, :-1]), (features[1:], features[:-1])]
        for axis, (one, other) in enumerate(pairs + ([] if last is None else [(features, last)])):
            crossings[axis] += np.count_nonzero(one // 2 != other // 2)
            twin_crossings += int(np.count_nonzero(one ^ other == 1))
        last = features
    box = np.array([columns, rows * volume.grid.step[1] / volume.grid.step[2], sections])
    margin, centres = 1.5 * grains.radii.max() * grains.stretch, grains.centres * grains.stretch
    inside = np.all((centres > margin) & (centres < box - margin), 1) & (sizes > 0)
    diameters = np.cbrt(6 / np.pi * sizes * box[1] / rows)
    first, second = (diameters[inside & (grains.population == n)] for n in (0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        chords = box.prod() * (1 - 1 / box) / crossings
        return {
            "diameter": first.mean() if len(first) else np.nan,
            "size_spread": np.log(first).std() if len(first) else np.nan,
            "aspect_x": chords[0] / chords[2],
            "aspect_y": chords[1] / chords[2],
            "second_share": sizes[grains.population == 1].sum() / sizes.sum(),
            "second_diameter": second.mean() if len(second) else np.nan,
            "twin_share": twin_crossings / (twin_crossings + crossings.sum()),
        }
