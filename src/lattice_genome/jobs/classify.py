"""Classify users' own files."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lattice_genome.classify.classifier import Classifier, load_classifier
from lattice_genome.classify.training import train_classifier
from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import (
    check_free,
    check_readable,
    check_replaceable,
    remove,
    replacing,
)
from lattice_genome.core.grid import Grid
from lattice_genome.core.progress import task
from lattice_genome.embeddings.representations import REPRESENTATIONS, degree_of
from lattice_genome.io.text import number, read_text
from lattice_genome.jobs.inputs import Shared, list_inputs, open_input
from lattice_genome.jobs.settings import Settings
from lattice_genome.jobs.tables import write_csv
from lattice_genome.report.classification import plot_class_map, plot_confusion
from lattice_genome.report.maps import View
from lattice_genome.report.page import Card, map_inches, render

#: The names of the files that `predict` writes beside its table.
_EXTRAS = r"files\.csv|\d+_.*\.png"


@dataclass(frozen=True)
class Example:
    file: Path
    label: str
    specimen: str = ""
    rotation: float = 0.0


def _read_list(path: Path) -> list[Example]:
    """Read a table with the columns file and class, and perhaps specimen and rotation."""
    text, examples = read_text(path), []
    for separator in ",;\t|":
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        ]
        top = next(
            (n for n, row in enumerate(rows) if {"file", "class"} <= set(map(str.lower, row))), None
        )
        if top is not None:
            break
    else:
        raise InputError("it has no columns named file and class. Add that header row.")
    header = [name.lower().removesuffix("_deg") for name in rows[top]]
    for line, row in enumerate(rows[top + 1 :], top + 2):
        cells = dict(zip(header, row))
        if not any(row) or row[0].startswith("#"):
            continue
        if not cells.get("file") or not cells.get("class") or any(row[len(header) :]):
            raise InputError(f"line {line} does not have one file and one class. Mend that line.")
        file = path.parent / cells["file"].replace("\\", "/")
        examples.append(
            Example(
                file,
                cells["class"],
                cells.get("specimen", ""),
                number(cells.get("rotation") or "0"),
            )
        )
    if len({bool(example.specimen) for example in examples}) > 1:
        raise InputError("some of its files have a specimen and some have none. Name them all.")
    # "Rolled" and "rolled" are one class, under its first spelling.
    spelling = {e.label.casefold(): e.label for e in reversed(examples)}
    return [
        replace(e, label=spelling[e.label.casefold()], specimen=e.specimen.casefold())
        for e in examples
    ]


def find_examples(source: Path) -> list[Example]:
    """List the maps of a folder with a subfolder for each class, or of a CSV file."""
    check_readable(source)
    with about(source):
        if source.is_file():
            examples = _read_list(source)
        else:
            examples = []
            for folder in sorted(
                p for p in source.iterdir() if p.is_dir() and p.name[0] not in "._"
            ):
                if not (files := list_inputs(folder)):
                    raise InputError(
                        f"its subfolder {folder.name} holds no map. Add one, or remove it."
                    )
                examples += [Example(file, folder.name) for file in files]
        if len({example.label for example in examples}) < 2:
            raise InputError("it has fewer than two classes. Give each class a subfolder of maps.")
        if len({example.file.resolve() for example in examples}) < len(examples):
            raise InputError(
                "it lists a file twice, which would leak into the score. List each once."
            )
    return examples


def _rotations(
    given: Mapping[str, float], files: Sequence[Path], defaults: Sequence[float]
) -> list[float]:
    """Find each file's rotation by its path or its name. The key "" stands for all files."""
    keys = [
        [k for k in given if k == file.name or (k and Path(k).resolve() == file.resolve())]
        for file in files
    ]
    if unused := set(given) - {""} - {key for found in keys for key in found}:
        raise InputError(f"a rotation is given for {unused.pop()}, which is not among the files.")
    return [
        given[found[0]] if found else given.get("", default)
        for found, default in zip(keys, defaults)
    ]


def train(
    source: Path,
    output: Path,
    *,
    window: int | None = None,
    ignore_rotation: bool = False,
    rotations: Mapping[str, float] | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Classifier:
    """Train on a folder or a list of maps and save the classifier."""
    settings, examples = Settings.of(options), find_examples(source)
    for path in filter(None, (output, report)):
        check_free(path, overwrite)
    files = [example.file for example in examples]
    turns = _rotations(rotations or {}, files, [example.rotation for example in examples])
    with task("Opening the maps"):
        opened = [open_input(file, settings) for file in files]
    shared = Shared.of(opened, settings)
    classifier = train_classifier(
        [shared.genome(*one) for one in opened],
        [example.label for example in examples],
        specimens=[example.specimen for example in examples],
        rotations=turns,
        window=window,
        ignore_rotation=ignore_rotation,
        seed=settings.seed,
        encoder=shared.encoder,
    )
    classifier.save(output, overwrite=overwrite)
    if report is not None:
        confusion = pd.DataFrame(classifier.validation["confusion"]).to_numpy()
        report.mkdir(parents=True, exist_ok=True)
        render(
            Card(
                "confusion",
                "",
                "",
                lambda f: plot_confusion(f.add_subplot(), confusion, classifier.classes),
            ),
            report,
        )
    return classifier


def predict(
    model: Path,
    files: Sequence[Path],
    output: Path,
    *,
    rotations: Mapping[str, float] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Write a row a window to `output`, and return a row a file.

    That table and the class maps go to a folder named after `output`.
    """
    classifier, extras = load_classifier(model), output.with_name(f"{output.stem}_maps")
    space, settings = classifier.space, replace(Settings.of(options), drop=classifier.space.dropped)
    if space.kind in REPRESENTATIONS:
        settings = replace(settings, genes=space.kind, degree=degree_of(space))
    check_free(output, overwrite)
    check_replaceable(extras, overwrite, _EXTRAS)
    shared, tables, grids = Shared(settings, classifier.encoder), [], []
    with task("Classifying", len(files)) as advance:
        for file, rotation in zip(files, _rotations(rotations or {}, files, [0.0] * len(files))):
            with about(file):
                scan, genome = open_input(file, settings)
                if (
                    genome is None
                    and space.kind not in REPRESENTATIONS
                    and classifier.encoder is None
                ):
                    raise InputError(
                        f"the classifier needs {space.describe()}. Encode the scan first."
                    )
                tables.append(classifier.predict(shared.genome(scan, genome), rotation=rotation))
            tables[-1].insert(0, "file", str(file))
            grids.append(scan.grid)
            advance(1)
    rows = []
    for table in tables:
        mean = table[[f"p_{name}" for name in classifier.classes]].mean()
        best = {"label": classifier.classes[int(mean.argmax())], "probability": mean.max()}
        rows.append(
            {
                "file": table.file[0],
                **best,
                "windows": len(table),
                "novel_share": table.novel.mean(),
                **mean,
            }
        )
    with replacing(output, overwrite=overwrite) as draft:
        write_csv(pd.concat(tables).round(6), draft)
    remove(extras)
    extras.mkdir()
    write_csv(pd.DataFrame(rows).round(6), extras / "files.csv")
    with task("Drawing class maps", len(files)) as advance:
        for index, (file, table, grid) in enumerate(zip(files, tables, grids), 1):
            width, height = map_inches(View(grid))
            draw = partial(_draw_class_map, grid=grid, table=table, classifier=classifier)
            render(
                Card(f"{index}_{file.stem}", "", "", draw, (width + 1.3, max(height, 1.5))), extras
            )
            advance(1)
    return pd.DataFrame(rows)


def _draw_class_map(
    figure: Figure, grid: Grid, table: pd.DataFrame, classifier: Classifier
) -> None:
    plot_class_map(
        figure.add_subplot(), grid, table, classifier.classes, classifier.window * classifier.step
    )
