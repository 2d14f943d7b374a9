"""From whatever the user gives to scans, and to genomes in one space."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lattice_genome.core.cluster import connected
from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import check_readable
from lattice_genome.core.genome import Genome
from lattice_genome.core.patterns import Patterns
from lattice_genome.core.scan import Origin, Scan
from lattice_genome.core.store import load_genome
from lattice_genome.embeddings.representations import REPRESENTATIONS, degree_of, embed
from lattice_genome.io import arrays
from lattice_genome.io.loading import READERS, list_files, load
from lattice_genome.io.options import ReadOptions
from lattice_genome.jobs.results import Result, load_result
from lattice_genome.jobs.settings import Settings

if TYPE_CHECKING:
    from lattice_genome.encoders.encoder import Encoder

Input = str | Path | Scan | Genome


def is_genome(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or any(
        (path / name).exists() for name in (".zgroup", "genome.zarr")
    )


def list_inputs(folder: Path) -> list[Path]:
    """List the scans and genomes in and below a folder. Files of one name are one scan."""
    found = list_files(
        folder, [s for s in (*READERS, *arrays.EXTENSIONS) if s not in (".tif", ".tiff")]
    )
    for path in sorted(p for p in folder.iterdir() if p.is_dir() and p.name[0] not in "._"):
        found += [path] if is_genome(path) else list_inputs(path)
    return found


def short_names(sources: Sequence[Input]) -> list[str]:
    """A distinct name for each input: its own, with its folder's or a number where that repeats."""

    def path_of(source: Input, number: int) -> Path:
        known = (
            source.origin.path
            if isinstance(source, Scan)
            else None
            if isinstance(source, Genome)
            else source
        )
        return Path(known or f"input {number}").absolute()

    def repeats(name: str, names: list[str]) -> bool:
        return sum(other.casefold() == name.casefold() for other in names) > 1

    paths = [path_of(source, number) for number, source in enumerate(sources, 1)]
    names = [path.name if path.is_dir() and path.suffix != ".zarr" else path.stem for path in paths]
    names = [
        f"{path.parent.name}-{name}" if repeats(name, names) else name
        for name, path in zip(names, paths)
    ]
    return [
        f"{name}-{number}" if repeats(name, names) else name for number, name in enumerate(names, 1)
    ]


def open_genome(path: Path, options: ReadOptions) -> Genome | None:
    """Open a stored genome or an array of genes. None if the path is neither."""
    if is_genome(path):
        return load_genome(path)
    return arrays.read_genes(path, options) if arrays.holds_genes(path) else None


def _read_mask(path: Path) -> Array:
    from lattice_genome.io.images import read_image

    check_readable(path)
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path}: JPEG blurs the edges of a mask. Save it as PNG.")
    try:
        return (
            np.load(path, allow_pickle=False) if path.suffix.lower() == ".npy" else read_image(path)
        ) != 0
    except (ValueError, EOFError):
        raise InputError(f"{path}: it is not a mask. Give an image or a .npy array.") from None


def measured_patterns(result: Result) -> Patterns | None:
    """Open the patterns that a result was made from, if they are where they were or inside it."""
    was = result.scan.origin.path
    if was is None or result.genome.error is None or was.resolve() == result.folder.resolve():
        return None
    for path in (was, result.folder / was.name):
        with suppress(InputError, OSError, RecursionError):
            scan = open_input(path, Settings.of(result.summary["settings"]))[0]
            if scan.grid.shape == result.genome.grid.shape:
                return scan.patterns
    return None


def open_input(source: Input, settings: Settings) -> tuple[Scan, Genome | None]:
    """Return the chosen part of the scan, and of the genome if the input already is one.

    The scan of a result has its orientations and patterns, and that of any other genome is a bare grid.
    """
    if isinstance(source, Scan | Genome):
        scan, genome = (source, None) if isinstance(source, Scan) else (Scan(source.grid), source)
    elif ((path := Path(source)) / "maps.zarr").exists():
        result = load_result(path)
        scan, genome = (
            replace(
                result.scan,
                patterns=measured_patterns(result),
                origin=Origin("result", path, frame=result.scan.origin.frame),
            ),
            result.genome,
        )
    elif (genome := open_genome(path, ReadOptions(**settings.reading))) is not None:
        unit = "The array holds no step, so lengths are in points, though marked µm. Give --step."
        notes = (unit,) * (settings.step is None and not is_genome(path))
        scan = Scan(genome.grid, origin=Origin("genome", path, notes=notes))
    else:
        scan = load(path, **settings.reading)
    with about(scan.origin.path or scan.name):
        if settings.mask is not None:
            keep = _read_mask(Path(settings.mask))
            scan, genome = scan.mask(keep), genome and genome.mask(keep)
        if settings.crop:
            window = [slice(*ends) for ends in zip(settings.crop[::2], settings.crop[1::2])]
            window = [slice(None)] * (scan.grid.ndim - len(window)) + window  # of every section
            scan, genome = scan.crop(*window), genome and genome.crop(*window)
    scan = scan.filter(min_ci=settings.min_ci, max_mad=settings.max_mad)
    if genome is not None and genome.phase is not None and scan.phase is not None:
        genome = replace(genome, valid=genome.valid & scan.indexed)
    return scan, genome


@dataclass(frozen=True)
class Shared:
    """One way to genes for several scans: an encoder, or else the settings' embedding."""

    settings: Settings
    encoder: "Encoder | None"

    @classmethod
    def of(cls, opened: Sequence[tuple[Scan, Genome | None]], settings: Settings) -> "Shared":
        """Use patterns if every scan has them, and else orientations, unless the settings say."""
        scans = [scan for scan, genome in opened if genome is None]
        stored = [(scan.origin.path, genome.space) for scan, genome in opened if genome is not None]
        if settings.genes == "auto" and not settings.encoder and scans and stored:
            # New scans follow the genomes that they are to be compared with.
            path, space = stored[0]
            if space.kind in REPRESENTATIONS:
                settings = replace(settings, genes=space.kind, degree=degree_of(space))
            elif path is not None and (path / "genome.encoder").exists():
                settings = replace(settings, encoder=str(path), drop=space.dropped)
        if not settings.uses_patterns(scans) or not (scans or settings.encoder):
            return cls(settings, None)
        from lattice_genome.encoders.encoder import load_encoder
        from lattice_genome.encoders.training import train_encoder

        if settings.encoder:
            return cls(settings, load_encoder(settings.encoder))
        return cls(settings, train_encoder(scans, **settings.training))

    def genome(self, scan: Scan, genome: Genome | None) -> Genome:
        settings = self.settings
        with about(scan.origin.path or scan.name):
            if genome is None and self.encoder is not None:
                with connected(settings.scheduler):
                    genome = self.encoder.encode(scan, device=settings.device)
            elif genome is None:
                genome = embed(
                    scan, settings.genes.replace("auto", "spectral"), degree=settings.degree
                )
            if not genome.valid.any():
                raise InputError("no point has a valid gene, so there is nothing to analyse.")
            return genome.drop(settings.drop)
