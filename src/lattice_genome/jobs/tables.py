"""The CSV files of a result."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lattice_genome.analysis.survey import Survey
from lattice_genome.core.compute import Array, batches
from lattice_genome.core.progress import task
from lattice_genome.core.regions import Regions
from lattice_genome.crystal.grains import grain_phases, mean_orientations
from lattice_genome.crystal.rotations import to_euler


def as_text(value: object) -> object:
    """Keep a spreadsheet from running a user's text as a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ")[:1] in set("=+-@\t\r")
        else value
    )


def write_csv(table: pd.DataFrame, path: Path, *, append: bool = False) -> None:
    table = table.rename(columns=as_text)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(place, table.iloc[:, place].map(as_text))
    mode = "a" if append else "w"
    table.to_csv(
        path, index=False, mode=mode, header=not append, lineterminator="\n", errors="replace"
    )


def point_maps(survey: Survey) -> dict[str, Array]:
    """Every grid-shaped result, by its column name."""
    maps = {"domain": survey.domains.labels, "klvs_deg": survey.klvs, "dklvs": survey.dklvs}
    if survey.genome.error is not None:
        maps["reconstruction_error"] = survey.genome.error
        maps["unfit"] = survey.genome.unfit.astype(np.uint8)
    if survey.scan.phase is not None:
        maps |= {"phase": survey.scan.phase, "grain": survey.grains.labels, "kam_deg": survey.kam}
    return maps | survey.scan.quality


def _region_table(name: str, regions: Regions, columns: Mapping[str, Array]) -> pd.DataFrame:
    measure = "volume_um3" if regions.grid.ndim == 3 else "area_um2"
    first = {
        name: np.arange(1, regions.count + 1),
        "points": regions.sizes,
        measure: regions.areas.astype(np.float32),
    }
    return pd.DataFrame(first | dict(columns))


def domain_table(survey: Survey) -> pd.DataFrame:
    return _region_table("domain", survey.domains, {"lvs_deg": survey.lvs.astype(np.float32)})


def grain_table(survey: Survey) -> pd.DataFrame:
    scan, grains = survey.scan, survey.grains
    phase = grain_phases(scan, grains)
    euler = np.degrees(to_euler(mean_orientations(scan, grains))).round(3)
    columns = {
        "phase": phase,
        "phase_name": np.array([p.name for p in scan.phases], object)[phase - 1],
    }
    columns |= {
        "gos_deg": survey.gos.astype(np.float32),
        **dict(zip(("phi1_deg", "Phi_deg", "phi2_deg"), euler.T)),
    }
    return _region_table("grain", grains, columns)


def write_tables(folder: Path, survey: Survey, first: Sequence[int] = ()) -> None:
    """`first` is the row and column in the file at which a cropped map begins."""
    write_csv(domain_table(survey), folder / "domains.csv")
    if survey.oriented:
        write_csv(grain_table(survey), folder / "grains.csv")
    grid, maps = survey.genome.grid, point_maps(survey)
    with task("Writing the tables", grid.size, "points") as advance:
        for part in batches(grid.size, 2**17):
            points = part.start + np.flatnonzero(grid.exists.ravel()[part])
            columns = dict(
                zip(
                    ("section", "row", "column")[-grid.ndim :],
                    np.add(np.unravel_index(points, grid.shape), np.reshape(first or 0, (-1, 1))),
                )
            )
            columns |= dict(zip(("x_um", "y_um", "z_um"), grid.positions(points).round(6).T))
            columns |= {name: values.ravel()[points] for name, values in maps.items()}
            write_csv(pd.DataFrame(columns), folder / "points.csv", append=part.start > 0)
            advance(part.stop - part.start)
