"""The ``info`` command."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import lattice_genome as lg
from lattice_genome.cli.options import with_options

_WIDTH = 18


@with_options("Reading")
def info(
    file: Annotated[Path, typer.Argument(help="A scan, a map, a genome or an array of genes.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    **options: Any,
) -> None:
    """Say what a file holds."""
    facts = lg.info(file, **options)
    print(json.dumps(facts, indent=2) if as_json else "\n".join(map(_fact_line, facts.items())))


def _fact_line(fact: tuple[str, Any]) -> str:
    name, value = fact
    if name == "phases":
        value = [f"{phase['name']} ({phase['laue']})" for phase in value]
    if name.endswith("_share"):
        value = f"{value:.1%}"
    elif name == "notes":
        value = ("\n" + " " * _WIDTH).join(value)
    elif isinstance(value, list):
        items = (f"{item:.6g}" if isinstance(item, float) else str(item) for item in value)
        value = (" x " if name.endswith(("shape", "_um")) else ", ").join(items)
    title = name.replace("_um", " (µm)").replace("_", " ")
    return f"{title:<{_WIDTH}}{'none' if value in (None, '') else value}"
