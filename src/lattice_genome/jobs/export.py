"""Hand a result to other programs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lattice_genome.analysis.components import component_map
from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.files import check_replaceable, check_space, replacing
from lattice_genome.core.progress import task
from lattice_genome.crystal.rotations import to_euler
from lattice_genome.io import ang, ctf, exports
from lattice_genome.jobs.results import Result, load_result

FORMATS = {"h5": "genome.h5", "npy": "npy", "vti": "genome.vti", "ang": "map.ang", "ctf": "map.ctf"}


def _why_not(result: Result, format: str) -> str | None:
    if format in ("ang", "ctf") and not result.scan.indexed.any():
        return f"it has no orientations to write as .{format}. Export it as h5, npy or vti."
    if format == "ctf" and result.genome.grid.hexagonal:
        return "a .ctf file cannot hold its hexagonal grid. Export it as ang."
    return None


def _own_files(result: Result, format: str) -> str:
    """A pattern for the names in a folder that an earlier export wrote."""
    arrays = "|".join([*result.maps, "genes|valid|component_rgb|(lvs|gos|euler)_deg|[xyz]_um"])
    return rf"({arrays})\.npy" if format == "npy" else rf"section_\d+\.{format}"


def _write(result: Result, format: str, path: Path) -> None:
    genome, scan = result.genome, result.scan
    if format in ("ang", "ctf"):
        write, domains = (ang if format == "ang" else ctf).write, result.domains.labels
        if scan.grid.ndim == 2:
            return write(scan, path, domains)
        path.mkdir()
        for index, labels in enumerate(domains):
            write(scan.section(index), path / f"section_{index:04d}.{format}", labels)
        return None
    maps = result.maps | {"valid": genome.valid, "component_rgb": component_map(genome)}
    maps["lvs_deg"] = result.domains.paint(result.survey().lvs.astype(np.float32))
    maps |= dict(zip(("x_um", "y_um", "z_um"), np.moveaxis(genome.grid.positions(), -1, 0)))
    if scan.quaternions is not None:
        maps["euler_deg"] = np.degrees(to_euler(scan.quaternions)).astype(np.float32)
        maps["gos_deg"] = result.survey().grains.paint(result.survey().gos.astype(np.float32))
    if path.suffix == ".npy":
        return exports.write_genes(path, genome)
    if format == "h5":
        return exports.write_hdf5(path, genome, maps, json.dumps(result.summary))
    return (exports.write_npy if format == "npy" else exports.write_vti)(path, genome, maps)


def export(
    folder: str | Path,
    output: str | Path | None = None,
    *,
    formats: Sequence[str] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Write a result as h5, npy, vti, ang or ctf, and return the paths written.

    `output` is a folder (by default ``export`` in the result), or a file whose extension names the
    format. With no `formats`, all that can hold the result are written. A volume becomes a folder of
    .ang or .ctf sections.
    """
    result = load_result(folder)
    output = result.folder / "export" if output is None else Path(output)
    formats = [
        choose("format", name.lstrip(".").lower().replace("hdf5", "h5"), FORMATS)
        for name in formats
    ]
    single = (
        output.suffix.lower().replace("hdf5", "h5")[1:]
        if not output.is_dir() or output.suffix[1:] in FORMATS
        else ""
    )
    if single in FORMATS and formats in ([], [single]):
        targets = {single: output}
    elif single.isalpha():
        raise InputError(
            f"{output}: its extension does not name the format. Give a folder, or one of: "
            f"{', '.join(FORMATS)}."
        )
    else:
        targets = {
            f: output / FORMATS[f] for f in formats or FORMATS if formats or not _why_not(result, f)
        }
    for format, path in targets.items():
        if reason := _why_not(result, format):
            raise InputError(f"{folder}: {reason}")
        check_replaceable(path, overwrite, _own_files(result, format))
    check_space(output, len(targets) * result.genome.grid.size * (4 * result.genome.size + 100))
    with task("Exporting", len(targets)) as advance:
        for format, path in targets.items():
            with replacing(path, overwrite=overwrite, own=_own_files(result, format)) as draft:
                _write(result, format, draft)
            advance(1)
    return list(targets.values())
