"""HDF5 files: which vendor wrote one, and how to read its values and patterns safely."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError, UnchosenError, about
from lattice_genome.core.patterns import Patterns, RawSource, Source, runs
from lattice_genome.core.scan import Scan
from lattice_genome.io.options import ReadOptions
from lattice_genome.io.places import Layout, check_claim
from lattice_genome.io.stack import check_pattern_shape, missing_note
from lattice_genome.io.text import decode


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open read-only, and turn whatever a damaged file raises into our error."""
    with about(path):
        try:
            with h5py.File(path, "r") as file:
                yield file
        except InputError:
            raise
        except (
            OSError,
            KeyError,
            RuntimeError,
            TypeError,
            ValueError,
            IndexError,
            AttributeError,
        ) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(
                f"it is damaged, cut short or not an HDF5 file of this kind ({str(error)[:90]}). "
                "Copy or export it again."
            ) from None


def values(dataset: Any) -> Array:
    """Read a whole dataset, unless it claims far more than the file can hold."""
    check_claim(dataset.size // 100, dataset.id.get_storage_size())
    return np.asarray(dataset[()])


def scalar(group: Any, name: str, default: Any = None) -> Any:
    """Return a number or text, whether it is stored alone or as an array of one."""
    if name not in group or not isinstance(group[name], h5py.Dataset) or not group[name].size:
        return default
    value = values(group[name]).ravel().tolist()[0]
    return decode(value.split(b"\0")[0]).strip() if isinstance(value, bytes) else value


def columns(group: Any, names: dict[str, str]) -> dict[str, Array]:
    """Read those of the named datasets that exist, flat and under new names."""
    return {
        new: values(group[old]).ravel().astype(float) for old, new in names.items() if old in group
    }


def numbered(group: Any) -> dict[int, Any]:
    return {int(name): member for name, member in (group or {}).items() if name.isdigit()}


def pick(names: Sequence[str], wanted: str | None, what: str = "scan") -> str:
    """Return the one name, or the one that the user chose."""
    chosen = [
        name for name in names if wanted is None or name.casefold() == wanted.strip("/").casefold()
    ]
    if not names:
        raise InputError(f"it holds no {what}. Check that it is the right file.")
    if len(chosen) != 1:
        raise UnchosenError(f"choose its {what} with --name, from: {', '.join(map(repr, names))}.")
    return chosen[0]


def scan_names(file: Any) -> list[str]:
    return [
        name for name, group in file.items() if isinstance(group, h5py.Group) and "EBSD" in group
    ]


@dataclass(frozen=True)
class HdfSource:
    """Patterns in a compressed dataset."""

    path: Path
    dataset: str
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    batch_bytes = 16 * 2**20
    in_files = True

    def read(self, records: Array) -> Array:
        patterns = np.empty((len(records), *self.shape), self.dtype)
        with opened(self.path) as file:
            dataset = file[self.dataset]
            for run in runs(records):
                dataset.read_direct(
                    patterns, np.s_[records[run.start] : records[run.stop - 1] + 1], run
                )
        return patterns


def pattern_source(dataset: Any) -> tuple[Source, Array]:
    """Return a source for a dataset of patterns, and the record of each; -1 if it was never written."""
    check_pattern_shape(dataset.shape[1:])
    path, shape, count = Path(dataset.file.filename).resolve(), dataset.shape[1:], dataset.shape[0]
    check_claim(count, dataset.id.get_storage_size())
    if dataset.dtype.kind not in "iuf":
        raise InputError("its patterns are not numbers. Export it again.")
    raw = RawSource(path, shape, dataset.dtype)
    if (start := dataset.id.get_offset()) is not None:
        return raw, start + raw.pattern_bytes * np.arange(count)
    if (
        dataset.chunks
        and dataset.chunks[1:] == shape
        and not dataset.id.get_create_plist().get_nfilters()
    ):
        # Whole, uncompressed patterns are read without the library, which runs on one thread.
        starts, each = np.full(-(-count // dataset.chunks[0]), -1), dataset.chunks[0]
        dataset.id.chunk_iter(
            lambda chunk: starts.__setitem__(chunk.chunk_offset[0] // each, chunk.byte_offset)
        )
        records = np.where(
            starts[:, None] < 0, -1, starts[:, None] + raw.pattern_bytes * np.arange(each)
        )
        return raw, records.ravel()[:count]
    return HdfSource(path, dataset.name, shape, dataset.dtype), np.arange(count)


def with_patterns(scan: Scan, layout: Layout, dataset: Any, listed: Array | None = None) -> Scan:
    """Add the patterns of the file's points. `listed` says which of them are on the layout."""
    if dataset is None or not dataset.size:
        return scan
    source, stored = pattern_source(dataset)
    records = np.full(len(layout.places) if listed is None else len(listed), -1)
    records[: len(stored)] = stored[: len(records)]
    patterns = Patterns(source, layout.spread(records if listed is None else records[listed], -1))
    notes = (*scan.origin.notes, *missing_note(patterns.records, scan.grid.exists))
    return replace(scan, patterns=patterns, origin=replace(scan.origin, notes=notes))


def vendor(file: Any) -> str | None:
    """Return the module that reads an open file, judging by its contents."""
    first: Any = next((file[name]["EBSD"] for name in scan_names(file)), {})
    marks = {
        "h5oina": "Data/Euler" in first,
        "oim": "Data/Phi1" in first or "Data/Pattern" in first,
        "bruker": "Data/PHI" in first or "Data/RawPatterns" in first,
        "signals": "Data/patterns" in first or "EMData/EBSD" in file,
        "dream3d": "DataContainers" in file or "DataStructure" in file,
    }
    return next((module for module, found in marks.items() if found), None)


def read(path: Path, options: ReadOptions) -> Scan:
    with opened(path) as file:
        if (module := vendor(file)) is None:
            raise InputError(
                "it holds no EBSD scan in the layout of EDAX, Oxford, Bruker, kikuchipy, EMsoft or "
                "DREAM.3D. Export it again from one of those."
            )
        scan: Scan = import_module(f"lattice_genome.io.{module}").read(file, options)
        return scan
