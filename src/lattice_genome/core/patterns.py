"""Patterns that stay in their file until they are asked for."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lattice_genome.core.compute import Array, split_key
from lattice_genome.core.errors import InputError


class Source(Protocol):
    """Reads patterns by record number. It holds no open file, so that it can be pickled."""

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of a pattern."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def batch_bytes(self) -> int:
        """How much is best read at once."""

    @property
    def in_files(self) -> bool:
        """Whether another process can read the patterns by itself."""

    def read(self, records: Array) -> Array:
        """Return the patterns of ascending, distinct records."""


def runs(values: Array, stride: int = 1) -> list[slice]:
    """Cut `values` into the stretches in which they rise by `stride`."""
    cuts = [0, *(np.flatnonzero(np.diff(values) != stride) + 1).tolist(), len(values)]
    return [slice(start, stop) for start, stop in zip(cuts, cuts[1:]) if stop > start]


@dataclass(frozen=True)
class RawSource:
    """Uncompressed patterns in a file. The record number is the position of the first byte.

    The file is read, not mapped, so that resident memory does not grow with it.
    """

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    batch_bytes = 2 * 2**20  # binned while it is still in the processor's cache
    in_files = True

    @property
    def pattern_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.itemsize

    def read(self, records: Array) -> Array:
        patterns = np.empty((len(records), *self.shape), self.dtype)
        with self.path.open("rb") as file:
            for run in runs(records, self.pattern_bytes):
                file.seek(records[run.start])
                if file.readinto(patterns[run].data) != patterns[run].nbytes:
                    raise InputError(f"{self.path}: it became shorter while in use. Try again.")
        return patterns


@dataclass(frozen=True)
class ArraySource:
    """Patterns in a NumPy or Dask array shaped (record, height, width)."""

    array: Any
    in_files = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[1], self.array.shape[2]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.array.dtype)

    @property
    def batch_bytes(self) -> int:
        return RawSource.batch_bytes if isinstance(self.array, np.ndarray) else 2**28

    def read(self, records: Array) -> Array:
        return np.asarray(self.array[records])


@dataclass(frozen=True, eq=False)
class Patterns:
    """A scan's patterns, indexed like an array: ``patterns[row, column]``.

    `records` is grid-shaped, and -1 where a point has no pattern. Such a point reads as zeros.
    """

    source: Source
    records: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.records.shape, *self.source.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    @property
    def pattern_bytes(self) -> int:
        return math.prod(self.source.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, key: Any) -> Array:
        points, pixels = split_key(key, len(self.shape), 2)
        return self.read(self.records[points])[(..., *pixels)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.read(self.records), dtype)

    def read(self, records: Array) -> Array:
        """Return the patterns of any records, reading each once and in file order."""
        flat = np.ravel(records)
        if len(flat) and flat[0] >= 0 and np.all(np.diff(flat) > 0):
            patterns = self.source.read(flat)
        else:
            patterns = np.zeros((len(flat), *self.source.shape), self.dtype)
            wanted, place = np.unique(flat[flat >= 0], return_inverse=True)
            if len(wanted):
                patterns[flat >= 0] = self.source.read(wanted)[place]
        return patterns.reshape(*np.shape(records), *self.source.shape)
