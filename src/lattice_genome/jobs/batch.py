"""Analyse many scans with one encoder and one set of settings."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import locked, replacing
from lattice_genome.core.progress import log
from lattice_genome.core.scan import Scan
from lattice_genome.jobs.analyze import analyze_opened, trained_encoder
from lattice_genome.jobs.folder import result_folder
from lattice_genome.jobs.inputs import open_input, short_names
from lattice_genome.jobs.settings import Settings
from lattice_genome.jobs.tables import write_csv

_COLUMNS = (
    "points",
    "domains",
    "grains",
    "median_klvs_deg",
    "mean_lvs_deg",
    "mean_kam_deg",
    "unfit_share",
)


def _trainable(scans: dict[str, Scan], failures: dict[str, str]) -> list[Scan]:
    """The scans that can be read and are of the most common detector. The rest fail by themselves."""
    from lattice_genome.encoders.background import estimate_correction
    from lattice_genome.encoders.binning import check_detector, working_shape
    from lattice_genome.encoders.sampling import draw_sample

    shapes = {name: scan.require_patterns().source.shape for name, scan in scans.items()}
    aspects = Counter(round(math.log(h / w), 1) for h, w in shapes.values())
    good, known = list[Scan](), None
    for name in sorted(
        scans, key=lambda name: -aspects[round(math.log(shapes[name][0] / shapes[name][1]), 1)]
    ):
        try:
            with about(scans[name].origin.path or name):
                shape = known.shape if known else working_shape(shapes[name])
                check_detector(shapes[name], shape)
                sample = draw_sample(scans[name], 64, 32, np.random.default_rng(0))
                own = estimate_correction(sample.first, sample.second, shape, known)
            good, known = [*good, scans[name]], known or own
        except (InputError, OSError) as error:
            failures[name] = str(error)
    return good


def _finished(folder: Path, scan: Scan, settings: Settings) -> dict[str, Any] | None:
    """The summary of a result that an earlier run of the same job has finished since the scan was made."""
    with suppress(OSError, ValueError, KeyError):
        summary, path = (
            json.loads((folder / "summary.json").read_text(encoding="utf-8")),
            scan.origin.path or folder,
        )
        same = (
            summary["input"]["path"] == str(path.resolve())
            and Settings.of(summary["settings"]) == settings
        )
        if same and all(
            p.stat().st_mtime <= (folder / "summary.json").stat().st_mtime
            for p in (path, scan.origin.partner)
            if p
        ):
            return dict(summary)
    return None


def analyze_many(
    sources: Sequence[str | Path], output: str | Path, *, overwrite: bool = False, **options: Any
) -> pd.DataFrame:
    """Analyse each input into a subfolder of `output`, with one encoder for all their patterns.

    The options are those of `analyze`. Returns the table of ``scans.csv``: a row an input, with the
    `error` of any that failed. Running again skips the results that are finished.
    """
    settings, output = Settings.of(options), Path(output)
    inputs, failures, opened, summaries = (
        dict(zip(short_names(sources), sources)),
        dict[str, str](),
        {},
        {},
    )
    ours = (output / "scans.csv").exists() and (output / "scans.csv").read_bytes().startswith(
        b"input,result"
    )
    if not ours and any(
        (output / name).exists() for name in ("summary.json", "scans.csv", "genome.encoder")
    ):
        raise InputError(f"{output}: it holds another result. Choose another folder.")
    output.mkdir(parents=True, exist_ok=True)
    with locked(output / ".lock", output):
        if not ours:
            write_csv(
                pd.DataFrame({"input": list(map(str, sources)), "result": list(inputs)}),
                output / "scans.csv",
            )
        for name, source in inputs.items():
            try:
                opened[name] = open_input(source, settings)
            except (InputError, OSError) as error:
                failures[name] = str(error)
        patterned = {
            name: scan
            for name, (scan, genome) in opened.items()
            if genome is None and settings.uses_patterns([scan]) and scan.has_pattern.any()
        }
        shared = settings.encoder
        if shared is None and (scans := _trainable(patterned, failures) if patterned else []):
            shared = str((output / "genome.encoder").resolve())
            # Results that are already here must stay comparable, so their encoder stays too.
            if overwrite or not any(output.glob("*/summary.json")) or not Path(shared).exists():
                trained_encoder(scans, settings, output).save(shared, overwrite=True)
        for name, (scan, genome) in opened.items():
            own = replace(settings, encoder=shared) if name in patterned else settings
            try:
                if name in failures:
                    continue
                log.info("Analysing %s", inputs[name])
                if overwrite or (summary := _finished(output / name, scan, own)) is None:
                    with result_folder(output / name, overwrite) as draft:
                        summary = analyze_opened(draft, scan, genome, own)
                summaries[name] = summary
            except (InputError, OSError) as error:
                failures[name] = str(error)
        rows = [
            {
                "input": str(source),
                "result": name,
                **{key: summaries.get(name, {}).get(key) for key in _COLUMNS},
                "error": failures.get(name, ""),
            }
            for name, source in inputs.items()
        ]
        table = pd.DataFrame(rows).convert_dtypes()
        with replacing(output / "scans.csv", overwrite=True) as file:
            write_csv(table, file)
    return table
