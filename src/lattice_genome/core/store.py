"""A genome on disk: a Zarr group that xarray opens. docs/files.md gives the layout."""

import math
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError, check_version, damaged
from lattice_genome.core.files import check_readable, replacing
from lattice_genome.core.genome import Genome, Space
from lattice_genome.core.grid import COORDINATES, Grid
from lattice_genome.core.slabs import slabs

VERSION = 1
CHUNK_BYTES = 4 * 2**20
#: Genes larger than this stay on disk when a genome is opened.
IN_MEMORY_BYTES = 256 * 2**20


def put_array(group: Any, name: str, values: Array, axes: list[str]) -> None:
    attributes = {"_ARRAY_DIMENSIONS": axes}
    chunks = (max(1, CHUNK_BYTES // max(1, values[:1].nbytes)), *values.shape[1:])
    group.create_array(
        name,
        data=values,
        chunks=np.minimum(chunks, values.shape).tolist(),
        fill_value=None,
        attributes=attributes,
        overwrite=True,
    )


def unfinished(path: Path) -> Path:
    """The name of a store while its genes are being written."""
    return path.with_name(f"{path.name}.unfinished")


def create_streamed(group: Any, name: str, shape: Any, chunks: Any, axes: list[str]) -> Any:
    """Add an array whose chunks are plain files of one size, so that a cut one is recognised."""
    return group.create_array(
        name,
        shape=shape,
        chunks=chunks,
        dtype="<f4",
        fill_value=np.nan,
        compressors=None,
        attributes={"_ARRAY_DIMENSIONS": axes},
        config={"write_empty_chunks": True},
    )


def create_genes(path: Path, grid: Grid, size: int, *, points: int = 2**31) -> Any:
    """Start a store and return its array of genes, in chunks of at most `points` consecutive ones.

    The store does not open as a genome until `finish` has described it.
    """
    (rows, columns), points = grid.shape[-2:], max(1, min(points, CHUNK_BYTES // (4 * size)))
    pieces = -(-rows // max(1, points // columns)), -(-columns // points)
    chunks = (*[1] * (grid.ndim - 2), -(-rows // pieces[0]), -(-columns // pieces[1]), size)
    group = zarr.open_group(path, mode="w", zarr_format=2)
    return create_streamed(group, "genes", (*grid.shape, size), chunks, [*grid.axes, "gene"])


def finish(path: Path, genome: Genome) -> None:
    """Write everything but the genes, and last the mark of a whole genome."""
    group, grid = zarr.open_group(path, mode="r+", use_consolidated=False), genome.grid

    put = partial(put_array, group)
    maps = {"valid": genome.valid, "exists": grid.exists}
    for name, values in {**maps, "phase": genome.phase, "error": genome.error}.items():
        if values is not None and not (name == "error" and name in group):  # else it was streamed
            put(name, values, grid.axes)
    for name, values in genome.estimates.items():
        put(name, values, [f"{name}_{axis}" for axis in range(values.ndim)])
    x_y = grid.positions(np.arange(math.prod(grid.shape[-2:])).reshape(grid.shape[-2:]))
    put("x_um", x_y[..., 0], ["row", "column"])
    put("y_um", x_y[:, 0, 1], ["row"])
    if grid.ndim == 3:
        put("z_um", grid.origin[0] + grid.step[0] * np.arange(grid.shape[0]), ["section"])
    put("gene", genome.dimensions, ["gene"])
    group.attrs.put(
        {
            "format": "lattice-genome",
            "format_version": VERSION,
            "coordinates": " ".join(COORDINATES[: grid.ndim]),
            "grid": grid.to_dict(),
            "space": asdict(genome.space),
            "origin": genome.origin,
            "estimates": list(genome.estimates),
        }
    )
    zarr.consolidate_metadata(path)


def save_genome(genome: Genome, path: Path, *, overwrite: bool = False) -> None:
    with replacing(path, overwrite=overwrite) as draft:
        genes = create_genes(draft, genome.grid, genome.size)
        for slab in slabs(genome.genes):
            genes[slab.rows] = slab.genes.reshape(-1, *genes.shape[1:])
        finish(draft, genome)


def load_genome(path: str | Path) -> Genome:
    """Open a stored genome, or that of a result folder. Large genes stay on disk."""
    path = Path(path)
    if (
        not (path / ".zgroup").exists()
        and not (path / "summary.json").exists()
        and (unfinished(path).exists() or (path / ".unfinished").exists())
    ):
        raise InputError(f"{path}: it is unfinished. Run the command that began it again.")
    check_readable(path)
    path = path / "genome.zarr" if (path / "genome.zarr").is_dir() else path
    with damaged(
        path, "it is not a genome, or is damaged. Give a .zarr folder that lattice-genome wrote."
    ):
        return _read(zarr.open_group(path, mode="r", use_consolidated=False))


def _read(group: Any) -> Genome:
    genes, facts = group["genes"], group.attrs
    if facts.get("format") != "lattice-genome":
        raise InputError("the genome is unfinished. Run the command that began it again.")
    check_version(facts["format_version"], VERSION)
    if genes.nchunks_initialized < genes.nchunks:
        raise InputError("part of its genes is missing. Copy the whole folder again.")
    exists, plain = group["exists"][...], facts["grid"]
    shape, step, origin = (tuple(plain[key]) for key in ("shape", "step", "origin"))
    return Genome(
        genes[...] if genes.nbytes <= IN_MEMORY_BYTES else genes,
        Grid(shape, step, origin, plain["shifted"], None if exists.all() else exists),
        group["valid"][...],
        Space.from_dict(facts["space"]),
        **{name: group[name][...] for name in ("phase", "error") if name in group},
        origin=dict(facts["origin"]),
        estimates={name: group[name][...] for name in facts["estimates"]},
    )
