"""Put genomes in one space, or say why they cannot be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.genome import Genome, Space, check_genome
from lattice_genome.core.phase import Phase, match_phases, merge_phases, present_phases
from lattice_genome.core.progress import log
from lattice_genome.core.slabs import Mapped
from lattice_genome.embeddings.representations import columns


def name_of(genome: Genome, index: int) -> str:
    """What to call one of several genomes in a message."""
    return str(genome.origin.get("scan") or f"input {index + 1}")


def common_space(genomes: Sequence[Genome]) -> Space:
    """The first genome's space, with every phase that any of them has points of."""
    phases: list[Phase] = []
    for genome in genomes:
        check_genome(genome)
        merge_phases([genome.space.phases[n - 1] for n in present_phases(genome.phase)], phases)
    first = genomes[0].space
    if first.dropped:
        return first
    return replace(first, phases=tuple(sorted(phases, key=Phase.sort_key)))


def check_comparable(own: Space, own_size: int, space: Space, size: int) -> None:
    """Refuse genes that differ from the others in more than their list of phases."""
    if own.family != space.family or (own.dropped and own != space):
        raise InputError(
            f"it has {own.describe()}, which cannot be compared with {space.describe()}. Use one "
            "encoder, or one embedding, for all: give the scans themselves, or --genes spectral."
        )
    if not own.phases and own_size != size:
        raise InputError(f"its genes have {own_size} numbers, not {size}. Use one encoder for all.")


def move_to(genome: Genome, space: Space, size: int) -> Genome:
    """Return the genome in a space, of genes of that `size`, which may list other phases."""
    check_genome(genome)
    check_comparable(own := genome.space, genome.size, space, size)
    if genome.phase is None or own == space:
        return genome
    present = present_phases(genome.phase)
    matched = match_phases([own.phases[number - 1] for number in present], space.phases)
    renumbered, notes = np.zeros(len(own.phases) + 1, np.uint8), []
    for place, number in enumerate(present):
        mine = own.phases[number - 1]
        if place not in matched:
            raise InputError(
                f"its phase {mine.describe()} matches none of "
                f"{', '.join(p.describe() for p in space.phases)} in symmetry, name and lattice. "
                "Use maps of the same phases."
            )
        renumbered[number], theirs = matched[place] + 1, space.phases[matched[place]]
        if mine.sort_key()[0] != theirs.sort_key()[0]:
            notes.append(f"{mine.describe()} is taken as {theirs.name}, whose lattice it has.")
            log.warning("%s", notes[-1])
    sources, targets = columns(own), columns(space)

    def rearrange(genes: Array) -> Array:
        moved = np.zeros((*genes.shape[:-1], targets[-1].stop), np.float32)
        for number in present:
            moved[..., targets[renumbered[number] - 1]] = genes[..., sources[number - 1]]
        return moved

    same = len(sources) == len(targets) == 1
    genes = genome.genes if same else Mapped(genome.genes, rearrange, targets[-1].stop)
    return replace(
        genome,
        genes=genes,
        space=space,
        phase=renumbered[genome.phase],
        origin=genome.origin | {"notes": notes},
    )
