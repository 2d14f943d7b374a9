"""A result folder, in which an earlier result is replaced only on request and only by a whole one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lattice_genome.core.errors import InputError
from lattice_genome.core.files import check_free, remove

#: What a result may hold. The last is written last, and marks it as whole.
CONTENTS = (
    "genome.zarr",
    "genome.encoder",
    "maps.zarr",
    "figures",
    "report.html",
    "points.csv",
    "domains.csv",
    "grains.csv",
    "summary.json",
)


@contextmanager
def result_folder(
    path: Path, overwrite: bool, contents: Sequence[str] = CONTENTS
) -> Iterator[Path]:
    """Yield a folder to write to, whose files move to `path` once the block has succeeded.

    Files in `path` that a result never holds are left alone.
    """
    if path.is_file():
        raise InputError(f"{path}: it is a file. Give a folder for the result.")
    taken = [name for name in contents if (path / name).exists()]
    if taken and contents[-1] not in taken:
        raise InputError(
            f"{path}: it holds {taken[0]}, but is not a result. Choose another folder."
        )
    if taken:
        check_free(path, overwrite)
    new, draft = not path.exists(), path / ".draft"
    remove(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
        for name in contents:
            remove(path / name)
            if (draft / name).exists():
                (draft / name).replace(path / name)
    finally:
        remove(draft)
        if new and not any(path.iterdir()):
            path.rmdir()
