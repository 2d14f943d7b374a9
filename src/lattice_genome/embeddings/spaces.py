"""Put genomes in one space, or say why they cannot be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.genome import Genome, Space
from lattice_genome.core.phase import Phase
from lattice_genome.core.progress import log
from lattice_genome.core.slabs import Mapped
from lattice_genome.embeddings.representations import columns


def _likeness(a: Phase, b: Phase) -> float:
    """Above 0 if two files can mean one phase, and the higher the surer.

    They must share their symmetry, and a lattice to 3%; with the same name, 6% will do.
    """
    if a.sort_key()[1:3] != b.sort_key()[1:3]:
        return 0.0
    named = a.sort_key()[0] == b.sort_key()[0]
    if a.lattice is None or b.lattice is None:
        return float(named)
    apart = float(np.abs(np.log(np.divide(a.lattice, b.lattice))).max())
    return named + 1 - apart if apart < 0.03 * (1 + named) else 0.0


def match_phases(own: Sequence[Phase], known: Sequence[Phase]) -> dict[int, int]:
    """Pair places in two lists of phases by name and lattice, the surest first and each once."""
    scores = [(-_likeness(a, b), i, j) for i, a in enumerate(own) for j, b in enumerate(known)]
    matched: dict[int, int] = {}
    for score, i, j in sorted(scores):
        if score and i not in matched and j not in matched.values():
            matched[i] = j
    return matched


def _present(genome: Genome) -> list[int]:
    """Places of the phases that have points."""
    return (
        []
        if genome.phase is None
        else np.flatnonzero(np.bincount(genome.phase.ravel())[1:]).tolist()
    )


def name_of(genome: Genome, index: int) -> str:
    """What to call one of several genomes in a message."""
    return str(genome.origin.get("scan") or f"input {index + 1}")


def common_space(genomes: Sequence[Genome]) -> Space:
    """The first genome's space, with every phase that any of them has points of."""
    phases: list[Phase] = []
    for genome in genomes:
        own = [genome.space.phases[n] for n in _present(genome)]
        matched = match_phases(own, phases)
        phases += [phase for n, phase in enumerate(own) if n not in matched]
    first = genomes[0].space
    return (
        first if first.dropped else replace(first, phases=tuple(sorted(phases, key=Phase.sort_key)))
    )


def check_comparable(own: Space, space: Space) -> None:
    if replace(own, phases=()) != replace(space, phases=()) or (own.dropped and own != space):
        raise InputError(
            f"it has {own.describe()}, which cannot be compared with {space.describe()}. Use one "
            "encoder, or one embedding, for all: give the scans themselves, or --genes spectral."
        )


def move_to(genome: Genome, space: Space, size: int | None = None) -> Genome:
    """Return the genome in a space that differs from its own at most in its list of phases."""
    check_comparable(own := genome.space, space)
    if genome.phase is None or own == space:
        if genome.phase is None and size not in (None, genome.size):
            raise InputError(
                f"its genes have {genome.size} numbers, not {size}. Use one encoder for all."
            )
        return genome
    present = _present(genome)
    matched = match_phases([own.phases[n] for n in present], space.phases)
    if unknown := [own.phases[n] for place, n in enumerate(present) if place not in matched]:
        raise InputError(
            f"its phase {unknown[0].describe()} matches none of "
            f"{', '.join(p.describe() for p in space.phases)} in symmetry, name and lattice. "
            "Use maps of the same phases."
        )
    sources, targets, numbers = (
        columns(own),
        columns(space),
        np.zeros(len(own.phases) + 1, np.uint8),
    )
    for place, n in enumerate(present):
        numbers[n + 1], mine, theirs = (
            matched[place] + 1,
            own.phases[n],
            space.phases[matched[place]],
        )
        if mine.sort_key()[0] != theirs.sort_key()[0]:
            log.warning("Taking %s as %s, whose lattice it has.", mine.describe(), theirs.name)

    def rearrange(genes: Array) -> Array:
        moved = np.zeros((*genes.shape[:-1], targets[-1].stop), np.float32)
        for n in present:
            moved[..., targets[numbers[n + 1] - 1]] = genes[..., sources[n]]
        return moved

    genes = (
        genome.genes
        if len(sources) == len(targets) == 1
        else Mapped(genome.genes, rearrange, targets[-1].stop)
    )
    return replace(genome, genes=genes, space=space, phase=numbers[genome.phase])
