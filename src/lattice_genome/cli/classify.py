"""The ``classify`` commands."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from lattice_genome.cli.options import IgnoreRotation, Overwrite, decimal, output, with_options
from lattice_genome.core.errors import InputError
from lattice_genome.core.progress import loading

app = typer.Typer(no_args_is_help=True, help="Tell classes of microstructure apart.")

Rotations = Annotated[
    list[str] | None,
    typer.Option(
        "--rotation",
        metavar="[FILE=]DEGREES",
        help="Turn a sample about its normal, from x towards y. May be repeated.",
    ),
]


def _rotations(entries: list[str] | None) -> dict[str, float]:
    try:
        found = {
            file: decimal(angle) for file, _, angle in (e.rpartition("=") for e in entries or ())
        }
        if all(map(math.isfinite, found.values())):
            return found
    except ValueError:
        pass
    raise InputError("write a rotation like --rotation 90, or --rotation map.ang=90.")


@app.command()
@with_options("Reading", "Selecting", "Genes", "Embedding", "Training", "Computing", "Cluster")
def train(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            help=(
                "A subfolder of maps for each class; or a CSV of file, class, specimen and "
                "rotation."
            ),
        ),
    ],
    model: Annotated[Path, output("File for the classifier.")],
    window: Annotated[
        int | None,
        typer.Option(help="Side of a window in points. Default: 64, or less for small maps."),
    ] = None,
    rotation: Rotations = None,
    ignore_rotation: IgnoreRotation = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also draw the confusion matrix there.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Train a classifier, and score it on specimens, files or areas that it has not seen."""
    with loading():
        import pandas as pd

        from lattice_genome.jobs import classify

    classifier = classify.train(
        source,
        model,
        window=window,
        ignore_rotation=ignore_rotation,
        rotations=_rotations(rotation),
        report=report,
        overwrite=overwrite,
        **options,
    )
    score, classes = classifier.validation, classifier.classes
    table = pd.DataFrame(score["confusion"], classes, classes)
    table["held out by"] = score["split_by"]
    print(
        f"Confusion matrix of held-out windows of {classifier.window} x {classifier.window}; rows "
        "are the true classes:"
    )
    print(table.to_string())
    print(
        f"Accuracy {score['accuracy']:.1%}, or {score['balanced_accuracy']:.1%} with classes "
        "counted alike."
    )
    print(f"Saved {model}")


@app.command()
@with_options("Reading", "Selecting", "Computing", "Cluster")
def predict(
    model: Annotated[Path, typer.Argument(help="A trained classifier.")],
    files: Annotated[list[Path], typer.Argument(help="Maps, scans or genomes.")],
    table: Annotated[
        Path, output("CSV file for a row a window. Class maps go to a folder named after it.")
    ],
    rotation: Rotations = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Classify each window of each file, and each file."""
    with loading():
        from lattice_genome.jobs import classify

    found = classify.predict(
        model, files, table, rotations=_rotations(rotation), overwrite=overwrite, **options
    )
    for row in found.itertuples():
        verdict = (
            f"{row.file}: {row.label} (probability {row.probability:.3f}; windows: {row.windows})"
        )
        if row.novel_share:
            verdict += f"; {row.novel_share:.0%} of its windows are unlike the training maps"
        print(verdict)
    print(f"Saved {table}, and class maps in {table.stem}_maps")


@app.command()
@with_options("Sweep", "Computing", "Cluster")
def sweep(
    folder: Annotated[Path, output("Folder for the sweep. Run the command again to resume it.")],
    **options: Any,
) -> None:
    """Compare the representations of orientation with the second paper's networks."""
    with loading():
        from lattice_genome.jobs.sweep import sweep

    print(sweep(folder, **options).round(3).to_string(index=False))
    print(f"Open {folder / 'report.html'}")
