"""Compare specimens, or look one up among earlier results."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from lattice_genome.analysis.comparison import Comparison, compare_signatures
from lattice_genome.analysis.signature import signature
from lattice_genome.analysis.survey import Survey, mean, survey
from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import check_readable
from lattice_genome.core.genome import Genome
from lattice_genome.core.progress import log, task
from lattice_genome.core.scan import Scan
from lattice_genome.embeddings.representations import REPRESENTATIONS, degree_of
from lattice_genome.embeddings.spaces import common_space, move_to
from lattice_genome.jobs.folder import result_folder
from lattice_genome.jobs.inputs import Input, Shared, open_input, short_names
from lattice_genome.jobs.results import load_signature
from lattice_genome.jobs.settings import Settings
from lattice_genome.jobs.summary import versions
from lattice_genome.jobs.tables import write_csv
from lattice_genome.report.comparison import write_comparison_report

_CONTENTS = (
    "figures",
    "report.html",
    "specimens.csv",
    "neighbours.csv",
    "genome.encoder",
    "distances.csv",
)


def _open(source: Input, settings: Settings) -> tuple[Scan, Genome | None]:
    """A result with orientations can give orientation genes instead of its own, if those are asked for."""
    scan, genome = open_input(source, settings)
    return scan, None if settings.genes in REPRESENTATIONS and scan.indexed.any() else genome


def _surveys(sources: Sequence[Input], settings: Settings) -> tuple[dict[str, Survey], Shared]:
    names = short_names(sources)
    with task("Opening the inputs"):
        opened = [_open(source, settings) for source in sources]
    shared = Shared.of(opened, settings)
    genomes, surveys = [shared.genome(*one) for one in opened], {}
    space = common_space(genomes)
    for index, (name, (scan, _)) in enumerate(zip(names, opened)):
        with about(scan.origin.path or name):
            genomes[index] = move_to(genomes[index], space, genomes[0].size)
    with task("Finding domains", len(names)) as advance:
        for name, genome, (scan, _) in zip(names, genomes, opened):
            surveys[name] = survey(genome, scan=scan)
            advance(1)
    return surveys, shared


def _specimen(name: str, found: Survey, comparison: Comparison) -> dict[str, Any]:
    table = found.domain_table
    row = {"specimen": name, "grid": found.genome.grid.describe(), "domains": len(table)}
    row |= {
        key: mean(table[key], table.points)
        for key in ("diameter_um", "lvs_deg", "lattice_spread_deg")
    }
    row |= {
        "lvs_noise_deg": found.noise.lvs,
        "klvs_noise_deg": found.noise.klvs,
        "recrystallised_share": found.recrystallised_share,
    }
    row |= comparison.neighbours(name).iloc[0][["neighbour", "distance", "differs_in"]].to_dict()
    return row | comparison.scatter.loc[name].add_prefix("window_").to_dict()


def _compare(
    sources: Sequence[Input], settings: Settings, ignore_rotation: bool, folder: Path | None
) -> Comparison:
    surveys, shared = _surveys(sources, settings)
    signatures = []
    with task("Measuring", len(surveys)) as advance:
        for name, found in surveys.items():
            with about(name):
                signatures.append(signature(found))
            advance(1)
    comparison = compare_signatures(list(surveys), signatures, ignore_rotation=ignore_rotation)
    if folder is None:
        return comparison
    if shared.encoder is not None:
        shared.encoder.save(folder / "genome.encoder", overwrite=True)
    notes = [
        f"{name}: {note}"
        for name, s in surveys.items()
        for note in (*s.scan.origin.notes, s.genome.fit_advice())
        if note
    ]
    if signatures[0].space.kind == "array" and not signatures[0].space.key:
        notes.append(
            "The arrays do not name their encoder. They compare only if one encoder made them all."
        )
    specimens = pd.DataFrame(
        [_specimen(name, found, comparison) for name, found in surveys.items()]
    )
    neighbours = pd.concat(
        {name: comparison.neighbours(name) for name in surveys}, names=["specimen"]
    )
    write_csv(specimens, folder / "specimens.csv")
    write_csv(neighbours.reset_index(0), folder / "neighbours.csv")
    changed = {
        name: value
        for name, value in asdict(settings).items()
        if value != getattr(Settings(), name)
    }
    facts = {
        "ignore_rotation": ignore_rotation,
        "seed": settings.seed,
        "figures": settings.figures,
        **changed,
        **versions(),
    }
    write_comparison_report(folder, surveys, comparison, specimens, notes, facts)
    write_csv(comparison.distances.reset_index(names=""), folder / "distances.csv")
    return comparison


def compare(
    sources: Sequence[Input],
    output: str | Path | None = None,
    *,
    ignore_rotation: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Comparison:
    """Put scans, maps, genomes or results in one space, and return the distances between them.

    With an `output` folder, the tables and a report are written there. `ignore_rotation` allows for
    samples that were mounted turned about their normal. The other options are those of `analyze`
    for reading and for genes; domains are always the default ones.
    """
    settings = Settings.of(options)
    if len(sources) < 2:
        raise InputError(
            "give at least two specimens, or one and a folder of results with --among."
        )
    if output is None:
        return _compare(sources, settings, ignore_rotation, None)
    with result_folder(Path(output), overwrite, _CONTENTS) as draft:
        return _compare(sources, settings, ignore_rotation, draft.path)


def most_alike(
    source: Input, results: str | Path, *, ignore_rotation: bool = False, **options: Any
) -> pd.DataFrame:
    """List the results in and below a folder from the most alike on, by their stored signatures.

    The input gets the kind of genes that most of them have, of the kinds that it can get.
    """
    settings, folder, stored = Settings.of(options), Path(results), {}
    check_readable(folder)
    for path in sorted(folder.rglob("signature.json")):
        with suppress(InputError):
            if ".unfinished" not in path.parts:
                stored[path.parent] = load_signature(path)
    scan, genome = _open(source, settings)
    spaces = {path: replace(found.space, phases=()) for path, found in stored.items()}
    for space, _ in Counter(spaces.values()).most_common():
        paths, own = (
            [path for path in spaces if spaces[path] == space],
            replace(settings, drop=space.dropped),
        )
        if genome is not None and replace(genome.space, phases=()) == space:
            shared, given = Shared(own, None), genome
        elif (
            space.kind in REPRESENTATIONS
            and scan.indexed.any()
            and settings.genes in ("auto", space.kind)
        ):
            shared, given = (
                Shared(replace(own, genes=space.kind, degree=degree_of(space)), None),
                None,
            )
        elif (
            genome is None
            and scan.has_pattern.any()
            and settings.genes in ("auto", "patterns")
            and (paths[0] / "genome.encoder").exists()
        ):
            shared, given = Shared.of([(scan, None)], replace(own, encoder=str(paths[0]))), None
        else:
            continue
        found = survey(shared.genome(scan, given))
        if len(paths) < len(stored):
            log.warning(
                "Left out %d results whose genes are not %s.",
                len(stored) - len(paths),
                space.describe(),
            )
        signatures = [signature(found), *(stored[path] for path in paths)]
        comparison = compare_signatures(
            ["", *map(str, paths)], signatures, ignore_rotation=ignore_rotation
        )
        return comparison.neighbours("").rename(columns={"neighbour": "result"})
    raise InputError(
        f"{folder}: none of its {len(stored)} results has genes that {scan.name} can get. Give "
        "results of the same kind of scan."
    )
