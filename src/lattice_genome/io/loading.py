"""Open any supported file as a Scan."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import check_readable
from lattice_genome.core.scan import Scan
from lattice_genome.io.options import ReadOptions
from lattice_genome.io.stack import Stack, place

#: The module that reads each extension. Its ``read`` returns a Scan, or a Stack of bare patterns.
READERS = {".up1": "up", ".up2": "up", ".ang": "ang", ".ctf": "ctf"}
#: Of files with one name, the first of these stands for the scan.
PREFERENCE = tuple(READERS)
#: Where the map of a pattern file may be, in order of preference.
PARTNERS = {"up": (".ang",)}


def _read(path: Path, options: ReadOptions) -> Scan | Stack:
    check_readable(path)
    with about(path):
        if path.suffix.lower() not in READERS:
            raise InputError(f"this kind of file cannot be read. Give one of: {' '.join(READERS)}.")
        reader = import_module(f"lattice_genome.io.{READERS[path.suffix.lower()]}")
        found: Scan | Stack = reader.read(path, options)
    return (
        found
        if isinstance(found, Stack)
        else replace(found, origin=replace(found.origin, path=path))
    )


def find_beside(path: Path, extensions: Sequence[str]) -> Path | None:
    """Return the file of the same name with the first of these extensions, in any letter case."""
    beside = {other.name.casefold(): other for other in sorted(path.parent.iterdir())}
    names = ((path.stem + extension).casefold() for extension in extensions)
    return next((beside[name] for name in names if name in beside), None)


def load(
    path: str | Path,
    *,
    partner: str | Path | None = None,
    shape: Sequence[int] | None = None,
    step: float | Sequence[float] | None = None,
    hexagonal: bool = False,
    frame: str | None = None,
    angles: str | None = None,
) -> Scan:
    """Open a scan. Patterns stay in the file until they are used.

    Parameters
    ----------
    partner
        The orientation map of a pattern file. By default, the one of the same name beside it.
    shape, step, hexagonal
        The map's (rows, columns), step in µm and kind, where the file does not hold them.
    frame
        The frame of the Euler angles, if not the vendor's default.
    angles
        "degrees" or "radians", where a file's angles could be either.
    """
    path, options = Path(path), ReadOptions(partner, shape, step, hexagonal, frame, angles)
    found = _read(path, options)
    if isinstance(found, Scan):
        return found
    other = Path(partner) if partner else find_beside(path, PARTNERS[READERS[path.suffix.lower()]])
    mapped = _read(other, options) if other else None
    with about(path):
        if isinstance(mapped, Stack):
            raise InputError(f"its partner {other} holds no map. Give an orientation map.")
        scan = place(found, mapped, options)
    return replace(scan, origin=replace(scan.origin, path=path))
