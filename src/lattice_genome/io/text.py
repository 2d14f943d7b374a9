"""Text tables as vendors write them and as users save them again."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from charset_normalizer import from_bytes

from lattice_genome.core.compute import THREADS, Array, batches, threaded
from lattice_genome.core.errors import InputError

#: A line that starts with two numbers.
_ROW = re.compile(r"^[ \t]*[-+]?[\d.][\d.,eE+-]*[ \t;]+[-+]?[\d.]", re.MULTILINE)


def decode(data: bytes) -> str:
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError("it is not a text file. Check that its extension is right.")
    return str(match).lstrip("\ufeff")


def read_text(path: Path) -> str:
    """Return the file with lines that end in a line feed, perhaps after a carriage return."""
    text = decode(path.read_bytes())
    return text if "\n" in text else text.replace("\r", "\n")


def number(word: str) -> float:
    try:
        return float(word.replace(",", "."))
    except ValueError:
        raise InputError(f"{word[:20]!r} stands where a number should. Export it again.") from None


def first_row(text: str, after: int = 0) -> int:
    """Return where the table of numbers starts."""
    if not (match := _ROW.search(text, after)):
        raise InputError("it holds no rows of measurements. Check that it is an EBSD map.")
    return match.start()


def read_table(text: str, start: int, least: int) -> list[Array]:
    """Return the columns of the rows from `start` on, without a last row that was cut off.

    A column that is not all numbers comes back as strings. The first `least` must be whole.
    """
    import pandas as pd

    end = len(text) - (len(tail := text[-(2**16) :]) - len(tail.rstrip(" \t;\r\n\0\x1a")))
    sample = text[start : start + 2**16].replace(";", " ").split("\n")
    width, last = len(sample[0].split()), text.rfind("\n", start, end)
    if width < least:
        raise InputError(f"its rows have {width} columns, and {least} are needed. Export it again.")
    if last > 0 and len(text[last:end].replace(";", " ").split()) < width:
        end = last

    def parse(span: tuple[int, int]) -> pd.DataFrame:
        rows = text[span[0] : span[1]].replace(",", ".").replace(";", " ").encode()
        return pd.read_csv(
            io.BytesIO(rows), sep=r"\s+", header=None, names=range(width), usecols=range(width),
            comment="#", low_memory=False,
        )  # fmt: skip

    share = max(2**20, min(2**21, (end - start) // THREADS))
    cuts = [text.find("\n", cut, end) for cut in range(start + share, end - share // 2, share)]
    cuts = [start, *(cut for cut in cuts if cut > 0), end]
    try:
        table = pd.concat(threaded(parse, zip(cuts, cuts[1:])), ignore_index=True)
    except ValueError:
        raise InputError("its rows do not form a table. Export it again.") from None
    for column in range(least):
        numbers = pd.to_numeric(table[column], errors="coerce")
        broken = (numbers.isna() & table[column].notna()) | table[least - 1].isna()
        if broken.any():
            raise InputError(
                f"row {broken.argmax() + 1:,} of its table is incomplete or not all numbers. "
                "Mend that row, or export the map again."
            )
        table[column] = numbers
    return [table[column].to_numpy() for column in table]


def write_numbers(file: BinaryIO, columns: Iterable[Any], separator: str) -> None:
    """Write a row for each element, with the fewest digits that keep it. NaN is left empty."""
    import pyarrow
    import pyarrow.csv

    arrays = [pyarrow.array(column, from_pandas=True) for column in columns]
    table = pyarrow.table(arrays, names=[""] * len(arrays))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)

    def text(part: slice) -> Any:
        pyarrow.csv.write_csv(table[part], buffer := pyarrow.BufferOutputStream(), options)
        return buffer.getvalue()

    file.writelines(threaded(text, batches(len(table), 2**15)))


def write_table(path: Path, header: list[str], columns: list[Array], separator: str) -> None:
    """Write lines of text, then a table to six decimals."""
    with path.open("wb") as file:
        file.write("".join(f"{line}\n" for line in header).encode())
        write_numbers(file, (column.astype(float).round(6) for column in columns), separator)
