"""The second paper's representations of orientation, each giving a Genome."""

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.genome import Genome, Space
from lattice_genome.core.phase import Phase
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.grains import find_grains
from lattice_genome.crystal.ipf import ipf_coordinates
from lattice_genome.crystal.rotations import about_axis
from lattice_genome.embeddings.spectral import SpectralEmbedding, spectral_embedding

REPRESENTATIONS = ("spectral", "spectral-4", "feature-id", "ipf", "quaternion")


def degree_of(space: Space) -> int | None:
    return int(space.key.removeprefix("degree ")) if space.key else None


def embeddings(space: Space) -> list[SpectralEmbedding]:
    """The embedding of each phase of a spectral space."""
    return [spectral_embedding(phase, degree_of(space)) for phase in space.phases]


def columns(space: Space) -> list[slice]:
    """The part of the gene that each phase fills. Only spectral genes have a part for each."""
    if not space.kind.startswith("spectral"):
        size = {"feature-id": 1, "ipf": 2, "quaternion": 4}[space.kind]
        return [slice(0, size)] * len(space.phases)
    sizes = [4 if space.kind == "spectral-4" else embedding.size for embedding in embeddings(space)]
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes).tolist())]


def embed(scan: Scan, genes: str = "spectral", *, degree: int | None = None) -> Genome:
    """Return the genome of a scan's orientations. Points that are not indexed are invalid.

    Parameters
    ----------
    genes
        "spectral" is the one-to-one embedding, with a block of the gene for each phase.
        "spectral-4" keeps its first four functions, as the paper does. "feature-id" numbers the 5°
        grains, "ipf" is the stereographic place of the surface normal in the fundamental sector,
        and "quaternion" is the orientation as it was measured.
    degree
        For "spectral", also take all functions up to this degree.
    """
    kind = choose("kind of genes", genes, REPRESENTATIONS)
    quaternions, numbers = scan.require_orientations()
    if degree is not None and kind != "spectral":
        raise InputError(f"only spectral genes have a degree, not {kind} genes.")
    order = sorted(range(len(scan.phases)), key=lambda n: scan.phases[n].sort_key())
    space = Space(
        kind, "" if degree is None else f"degree {degree}", tuple(scan.phases[n] for n in order)
    )
    renumbered = np.insert(np.argsort(order) + 1, 0, 0).astype(np.uint8)
    phase = numbers if order == sorted(order) else renumbered[numbers]
    valid, parts = phase > 0, columns(space)

    def genes_of(q: Array, crystal: Phase) -> Array:
        if kind == "quaternion":
            return q.astype(np.float32)
        if kind == "ipf":
            return ipf_coordinates(q, crystal)
        return spectral_embedding(crystal, degree)(q)[..., : 4 if kind == "spectral-4" else None]

    if kind == "feature-id":
        grains = find_grains(scan, min_size=1)  # shuffled, so that an id says nothing of its place
        ids = np.random.default_rng(0).permutation(grains.count).astype(np.float32) + 1
        values = grains.paint(ids)[..., None]
    elif len(parts) == 1:
        values = np.ascontiguousarray(genes_of(quaternions, space.phases[0]))
    else:
        values = np.zeros((*phase.shape, parts[-1].stop), np.float32)
        for number, (crystal, part) in enumerate(zip(space.phases, parts), 1):
            values[phase == number, part] = genes_of(quaternions[phase == number], crystal)
    values.reshape(valid.size, -1)[np.flatnonzero(~valid)] = np.nan
    origin = {
        "scan": scan.origin.path and str(scan.origin.path.resolve()),
        "frame": scan.origin.frame,
    }
    return Genome(values, scan.grid, valid, space, phase, origin=origin)


def is_isometric(space: Space) -> bool:
    """Whether small angles between genes are a constant times the misorientation."""
    return space.kind == "spectral" and not space.dropped


def angle_scale(genome: Genome) -> Array:
    """Return what to divide each point's gene angles by: its phase's constant, or else 1."""
    if genome.phase is None or not is_isometric(genome.space):
        return np.broadcast_to(np.float32(1), genome.grid.shape)
    return np.array([1, *(e.scale for e in embeddings(genome.space))], np.float32)[genome.phase]


def nearest_orientations(genes: Array, space: Space) -> tuple[Array, Array]:
    """The way back: the nearest quaternion to each spectral gene, and its phase in ``space.phases``.

    Phases count from 1. Of a mean gene this gives the mean orientation.
    """
    if not is_isometric(space):
        raise InputError(
            f"only whole spectral genes lead back to orientations, not {space.describe()}."
        )
    genes, parts = np.asarray(genes), columns(space)
    lengths = np.nan_to_num([np.linalg.norm(genes[..., part], axis=-1) for part in parts])
    phase = np.where(lengths.any(0), lengths.argmax(0) + 1, 0)
    quaternions = np.full((*phase.shape, 4), np.nan)
    for number, (embedding, part) in enumerate(zip(embeddings(space), parts), 1):
        quaternions[phase == number] = embedding.nearest(genes[phase == number][:, part])
    return quaternions, phase


def turn_matrix(space: Space, degrees: float, size: int) -> Array:
    """Return the matrix by which genes turn when the sample turns about its normal."""
    if space.kind in ("ipf", "feature-id"):
        return np.eye(size, dtype=np.float32)
    if not is_isometric(space):
        raise InputError(
            f"{space.describe()} cannot be turned with the sample. Use spectral genes."
        )
    from scipy.linalg import block_diag

    q = about_axis((0, 0, 1), degrees)
    return np.asarray(
        block_diag(*(embedding.turn(q) for embedding in embeddings(space))), np.float32
    )
