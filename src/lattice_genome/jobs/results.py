"""A result folder, opened again."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from lattice_genome.analysis.segmentation import segment
from lattice_genome.analysis.signature import PARTS, Signature, signature
from lattice_genome.analysis.survey import Survey
from lattice_genome.core.compute import Array
from lattice_genome.core.errors import check_version, damaged
from lattice_genome.core.files import check_readable
from lattice_genome.core.genome import Genome, Space
from lattice_genome.core.phase import Phase
from lattice_genome.core.regions import Regions
from lattice_genome.core.scan import Origin, Scan
from lattice_genome.core.store import load_genome, put_array
from lattice_genome.jobs.summary import VERSION, write_json
from lattice_genome.jobs.tables import point_maps


@dataclass(frozen=True, eq=False)
class Result:
    """What `analyze` stored.

    `scan` has the orientations but no patterns, and `maps` has the columns of ``points.csv``,
    grid-shaped.
    """

    folder: Path
    summary: dict[str, Any]
    genome: Genome
    domains: Regions
    scan: Scan
    maps: dict[str, Array]

    def __fspath__(self) -> str:
        """A result serves wherever its folder does."""
        return str(self.folder)

    def survey(self) -> Survey:
        return Survey(
            self.genome,
            self.domains,
            self.scan,
            self.summary["settings"]["grain_threshold"],
            self.summary["recrystallised_below_deg"],
        )

    def crystal_map(self) -> Any:
        """Return an orix ``CrystalMap``, with every map as a property."""
        from lattice_genome.io.crystal_maps import to_crystal_map

        return to_crystal_map(self.scan, **{k: v for k, v in self.maps.items() if k != "phase"})


def save_maps(path: Path, survey: Survey) -> None:
    group, scan = zarr.open_group(path, mode="w", zarr_format=2), survey.scan
    for name, values in point_maps(survey).items():
        put_array(group, name, values, scan.grid.axes)
    if scan.quaternions is not None:
        put_array(group, "quaternion", scan.quaternions, [*scan.grid.axes, "wxyz"])
    group.attrs.put(
        {"phases": [asdict(phase) for phase in scan.phases], "quality": list(scan.quality)}
    )
    zarr.consolidate_metadata(path)


def save_signature(path: Path, survey: Survey) -> None:
    """Store what `most_alike` needs. Signatures are always of the default domains."""
    settings = survey.domains.settings
    if (settings["method"], settings.get("coarseness"), settings["min_size"]) != ("contrast", 1, 6):
        survey = survey.with_domains(segment(survey.genome))
    if survey.domains.count:
        write_json(path, {"format_version": VERSION, **asdict(signature(survey))}, indent=None)


def load_signature(path: Path) -> Signature:
    with damaged(path, "it is damaged. Analyse that specimen again."):
        facts = json.loads(path.read_text(encoding="utf-8"))
        check_version(facts["format_version"], VERSION)
        return Signature(
            space=Space.from_dict(facts["space"]),
            size=facts["size"],
            **{part: np.array(facts[part], float) for part in PARTS},
            scatter=np.nan_to_num(np.array(facts["scatter"], float), nan=np.inf),
            windows=facts["windows"],
        )


def load_result(folder: str | Path) -> Result:
    """Open a result folder."""
    folder = Path(folder)
    check_readable(folder)
    with damaged(folder, "it is not a whole result. Give a folder that analyze has finished."):
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        check_version(summary["format_version"], VERSION)
        group = zarr.open_group(folder / "maps.zarr", mode="r", use_consolidated=False)
        maps = {name: array[...] for name, array in sorted(group.arrays())}
        phases = tuple(Phase(**phase) for phase in group.attrs["phases"])
        quality = {name: maps[name] for name in group.attrs["quality"]}
        source, labels = summary["input"], maps["domain"]
    genome = load_genome(folder)
    path, partner = (source[key] and Path(source[key]) for key in ("path", "partner"))
    origin = Origin(
        source["format"], path, partner, source["frame"] or "none", tuple(summary["notes"])
    )
    scan = Scan(
        genome.grid, None, maps.pop("quaternion", None), maps.get("phase"), phases, quality, origin
    )
    return Result(
        folder, summary, genome, Regions(labels, genome.grid, summary["segmentation"]), scan, maps
    )
