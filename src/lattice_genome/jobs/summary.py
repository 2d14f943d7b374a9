"""The headline numbers of a result, with what is needed to get them again."""

import json
import math
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from lattice_genome.analysis.survey import Survey, mean
from lattice_genome.embeddings.representations import embeddings
from lattice_genome.encoders.drift import describe_drift
from lattice_genome.jobs.settings import Settings

VERSION = 1


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("lattice-genome", "numpy", "numba", "torch", "orix")}


def summarise(survey: Survey, settings: Settings) -> dict[str, Any]:
    genome, domains, origin = (
        survey.genome,
        survey.domains,
        survey.scan.origin.before or survey.scan.origin,
    )
    klvs, valid = survey.klvs[np.isfinite(survey.klvs)], int(genome.valid.sum())
    summary: dict[str, Any] = {
        "format_version": VERSION,
        "input": {
            "path": origin.path and str(origin.path.resolve()),
            "format": origin.format,
            "partner": origin.partner and str(origin.partner.resolve()),
            "frame": origin.frame if survey.oriented else None,
        },
        "notes": list(survey.scan.origin.notes),
        "grid": genome.grid.to_dict(),
        "space": asdict(genome.space),
        "points": int(genome.grid.exists.sum()),
        "valid_points": valid,
        "domains": domains.count,
        "unassigned_share": 1 - domains.sizes.sum() / valid,
        "segmentation": domains.settings,
        "threshold_search": domains.search and asdict(domains.search),
        "explained_variance": survey.components.explained[:10],
        "median_klvs_deg": np.median(klvs) if len(klvs) else math.nan,
        "mean_klvs_deg": mean(klvs),
        "mean_lvs_deg": mean(survey.lvs, domains.areas),
        "mean_lattice_spread_deg": mean(survey.lattice_spread, domains.areas),
        "recrystallised_share": survey.recrystallised_share,
        "recrystallised_below_deg": survey.recrystallised_limit,
        "families": survey.families.max(initial=0),
        "mean_diameter_um": mean(survey.domain_table.diameter_um, domains.areas),
        "mean_chord_um": mean(survey.chords.length_um),
        "mean_correlation_length_um": mean(survey.correlation.lengths()),
        "noise_floor": {
            "klvs_deg": survey.noise.klvs,
            "lvs_deg": survey.noise.lvs,
            "dklvs": survey.noise.distance,
        },
    }
    if genome.error is not None:
        summary["mean_reconstruction_error"] = mean(genome.error)
        summary["encoder"] = genome.origin["encoder"]
        summary["unfit_share"] = genome.unfit.sum() / valid
        summary["drift"] = {
            "centre_offset": genome.estimates["centre_offset"],
            "centre_drift": genome.estimates["centre_drift"],
            "removed": describe_drift(genome.estimates),
        }
        summary["notes"] += filter(None, [genome.fit_advice()])
        if blank := int(np.sum(survey.scan.has_pattern & ~genome.valid)):
            summary["notes"].append(f"{blank:,} patterns are blank, and have no gene.")
    if not domains.count:
        summary["notes"].append(
            f"No region has {domains.settings['min_size']} points, so there is no domain. Try a "
            "lower --min-size."
        )
    if survey.scaled:
        constants = zip(genome.space.phases, embeddings(genome.space))
        summary["angle_scales"] = [{"phase": p.name, "scale": e.scale} for p, e in constants]
    if survey.oriented:
        doubtful, indexed = survey.scan.doubtful, int(survey.scan.indexed.sum())
        summary |= {
            "phases": [asdict(phase) for phase in survey.scan.phases],
            "indexed_points": indexed,
            "doubtful_share": None if doubtful is None else doubtful.sum() / indexed,
            "by_phase": survey.phase_table.to_dict("records"),
            "twin_share": mean(survey.segments.twin, survey.segments["size"]),
            "grains": survey.grains.count,
            "mean_kam_deg": mean(survey.kam),
            "mean_gos_deg": mean(survey.gos, survey.grains.areas),
            "agreement": asdict(survey.agreement),
        }
    return summary | {"seed": settings.seed, "settings": asdict(settings), "versions": versions()}


def write_json(path: Path, facts: Any, indent: int | None = 2) -> dict[str, Any]:
    """Write strict JSON, in which a number that is not defined is null; return it as read."""
    text = json.dumps(facts, default=lambda value: value.tolist())
    strict = json.loads(text, parse_constant=lambda name: None)
    path.write_text(json.dumps(strict, indent=indent) + "\n", encoding="utf-8")
    return dict(strict)
