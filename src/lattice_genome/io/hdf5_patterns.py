"""Patterns in an HDF5 dataset."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.patterns import Patterns, RawSource, Source, runs
from lattice_genome.core.scan import Scan
from lattice_genome.io.hdf5 import opened
from lattice_genome.io.places import Layout, check_claim
from lattice_genome.io.stack import check_pattern_shape, missing_note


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
