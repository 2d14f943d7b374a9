"""From whatever the user gives to scans, and to genomes in one space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lattice_genome.core.errors import InputError, about
from lattice_genome.core.genome import Genome
from lattice_genome.core.scan import Origin, Scan
from lattice_genome.core.store import load_genome
from lattice_genome.embeddings.representations import REPRESENTATIONS, degree_of, embed
from lattice_genome.io import arrays
from lattice_genome.io.loading import PREFERENCE, load
from lattice_genome.io.options import ReadOptions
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
    ranks = {suffix: rank for rank, suffix in enumerate((*PREFERENCE, *arrays.EXTENSIONS))}
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = sorted(
        (p for p in entries if p.is_file() and p.suffix.lower() in ranks),
        key=lambda p: -ranks[p.suffix.lower()],
    )
    found = sorted({path.stem.casefold(): path for path in files}.values())
    for path in filter(Path.is_dir, entries):
        found += [path] if is_genome(path) else list_inputs(path)
    return found


def open_input(source: Input, settings: Settings) -> tuple[Scan, Genome | None]:
    """Return the scan, and the genome if the input already is one. Its scan is then a bare grid."""
    if isinstance(source, Scan):
        return source, None
    if isinstance(source, Genome):
        return Scan(source.grid), source
    path = Path(source)
    if path.suffix.lower() in arrays.EXTENSIONS:
        genome = arrays.read_genes(path, ReadOptions(**settings.reading))
        unit = "The array holds no step, so lengths are in points, though marked µm. Give --step."
        origin = Origin("array", path, notes=(unit,) * (settings.step is None))
    elif is_genome(path):
        genome, origin = load_genome(path), Origin("genome", path)
    else:
        return load(path, **settings.reading), None
    return replace(Scan(genome.grid), origin=origin), genome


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
        patterns = settings.encoder or (scans and all(scan.has_pattern.any() for scan in scans))
        if (
            settings.genes in REPRESENTATIONS
            or (settings.genes == "auto" and not patterns)
            or not (scans or settings.encoder)
        ):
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
                genome = self.encoder.encode(scan, device=settings.device)
            elif genome is None:
                genome = embed(
                    scan, settings.genes.replace("auto", "spectral"), degree=settings.degree
                )
            if not genome.valid.any():
                raise InputError("no point has a valid gene, so there is nothing to analyse.")
            return genome.drop(settings.drop)
