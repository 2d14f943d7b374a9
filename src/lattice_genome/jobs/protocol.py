"""The second paper's data: windows from every tenth section of its five materials."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from lattice_genome.classify.windows import cut_windows
from lattice_genome.core.compute import Array
from lattice_genome.core.scan import Scan
from lattice_genome.embeddings.representations import embed
from lattice_genome.synth.materials import PRESETS, Material
from lattice_genome.synth.microstructure import Microstructure

SPACING, CHANNELS = 10, 4
#: The paper's name for each representation that it compares.
NAMES = {"feature-id": "FID", "ipf": "IPF", "quaternion": "QP", "spectral-4": "SEQ"}


def sections(material: Material, count: int, side: int, seed: int) -> Iterator[Scan]:
    volume = Microstructure(material, (SPACING * count, side, side), seed=seed)
    return map(volume.section, range(0, SPACING * count, SPACING))


def make_windows(
    materials: Mapping[str, Material], kind: str, count: int, side: int, window: int, seed: int
) -> tuple[Array, Array]:
    """Return the four-channel windows of `count` sections of each material, and their classes."""
    each = (side // window) ** 2
    windows = np.empty((len(materials) * count * each, window, window, CHANNELS), np.float32)
    filled = 0
    for index, material in enumerate(materials.values()):
        for scan in sections(material, count, side, seed * len(materials) + index):
            for cut in cut_windows(embed(scan, kind), window, 1.0):
                windows[filled : filled + len(cut.genes)] = np.tile(
                    cut.genes, CHANNELS // cut.genes.shape[-1]
                )
                filled += len(cut.genes)
    return windows, np.repeat(np.arange(len(materials)), count * each)


@lru_cache(maxsize=1)
def paper_windows(kind: str, count: int, side: int, seed: int) -> tuple[Array, Array]:
    """The windows of the five presets, kept for the next trial."""
    return make_windows(PRESETS, kind, count, side, 64, seed)
