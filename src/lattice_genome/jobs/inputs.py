"""From whatever the user gives to a scan and its genome."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lattice_genome.core.genome import Genome
from lattice_genome.core.scan import Origin, Scan
from lattice_genome.core.store import load_genome
from lattice_genome.io import arrays
from lattice_genome.io.loading import load
from lattice_genome.io.options import ReadOptions
from lattice_genome.jobs.settings import Settings

if TYPE_CHECKING:
    from lattice_genome.encoders.encoder import Encoder

Input = str | Path | Scan | Genome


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
    elif (
        path.suffix.lower() == ".zarr"
        or (path / ".zgroup").exists()
        or (path / "genome.zarr").exists()
    ):
        genome, origin = load_genome(path), Origin("genome", path)
    else:
        return load(path, **settings.reading), None
    return replace(Scan(genome.grid), origin=origin), genome


def get_encoder(scans: list[Scan], settings: Settings) -> "Encoder":
    from lattice_genome.encoders.encoder import load_encoder
    from lattice_genome.encoders.training import train_encoder

    return (
        load_encoder(settings.encoder)
        if settings.encoder
        else train_encoder(scans, **settings.training)
    )
