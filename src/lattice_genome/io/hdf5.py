"""Reading the values of an HDF5 file, whatever it claims."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError, UnchosenError, damaged
from lattice_genome.io.places import check_claim
from lattice_genome.io.text import decode


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open read-only, and turn whatever a damaged file raises into our error."""
    message = "it is damaged, cut short or not an HDF5 file of this kind. Copy or export it again."
    with damaged(path, message), h5py.File(path, "r") as file:
        yield file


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
