"""The main job: from a scan to its genome, tables and report."""

from pathlib import Path
from typing import Any

from lattice_genome.analysis.segmentation import check_options, segment
from lattice_genome.analysis.survey import Survey
from lattice_genome.core.errors import InputError
from lattice_genome.core.progress import task
from lattice_genome.jobs.folder import result_folder
from lattice_genome.jobs.inputs import Input, Shared, open_input
from lattice_genome.jobs.results import save_maps
from lattice_genome.jobs.settings import Settings
from lattice_genome.jobs.summary import summarise, write_json
from lattice_genome.jobs.tables import write_tables
from lattice_genome.report.specimen import write_report


def analyze(
    source: Input, output: str | Path, *, overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    """Analyse a scan, a genome or an array of genes into a result folder; return its summary.

    The options are the fields of `Settings`, named as on the command line.
    """
    settings = Settings.of(options)
    check_options(**settings.segmenting)
    with result_folder(Path(output), overwrite) as folder:
        with task("Opening the input"):
            scan, genome = open_input(source, settings)
        shared = Shared.of([(scan, genome)], settings)
        genome, encoder = shared.genome(scan, genome), shared.encoder
        if encoder is not None:
            encoder.save(folder / "genome.encoder")
        if unknown := set(settings.show) - set(genome.dimensions.tolist()):
            raise InputError(f"the genes have no dimension {min(unknown)} to show.")
        with task("Finding domains and spreads"):
            survey = Survey(
                genome, segment(genome, **settings.segmenting), scan, settings.grain_threshold
            )
            summary = summarise(survey, settings)
            genome.save(folder / "genome.zarr")
        write_tables(folder, survey, settings.crop[::2])
        save_maps(folder / "maps.zarr", survey)
        write_report(folder, survey, summary, encoder)
        write_json(folder / "summary.json", summary)
    return summary
