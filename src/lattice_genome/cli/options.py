"""Each option, declared once, so that it has one name and one meaning in every command."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]


def output(meaning: str) -> Any:
    return typer.Option("--output", "-o", help=meaning, show_default=False)


def integers(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in re.split(r"[x×,;\s]+", text.strip().lower()))


def decimal(text: str) -> float:
    return float(str(text).replace(",", "."))


def decimals(text: str) -> tuple[float, ...]:
    return tuple(decimal(word) for word in re.split(r"[x×:;\s]+", text.strip().lower()))


def lengths(text: str) -> float | tuple[float, ...]:
    return values if len(values := decimals(text)) > 1 else values[0]


def path(text: str) -> Path:
    return Path(text)


#: By help panel: each option's parser (`bool` for a flag), placeholder and help.
GROUPS: dict[str, dict[str, tuple[Callable[[str], Any], str, str]]] = {
    "Reading": {
        "partner": (
            path,
            "FILE",
            "The orientation map, if it is not beside the patterns under the same name.",
        ),
        "shape": (integers, "ROWSxCOLUMNS", "The map's shape, if the file does not hold it."),
        "step": (lengths, "µm", "The step (or YxX), if the file does not hold it."),
        "hexagonal": (bool, "", "The grid is hexagonal, if the file does not say."),
        "frame": (
            str,
            "NAME",
            "Frame of the Euler angles: edax-1 to edax-4, oxford, oxford-x or none.",
        ),
        "angles": (str, "UNIT", "degrees or radians, where the Euler angles could be either."),
    },
    "Training": {
        "kind": (str, "NAME", "vae (the default) or pca."),
        "size": (int, "N", "Numbers in a gene. Default: 128."),
        "seed": (int, "N", "The same seed gives the same result. Default: 0."),
    },
    "Computing": {"device": (str, "NAME", "auto (the default), cpu, cuda or mps.")},
    "Genes": {
        "encoder": (path, "FILE", "A saved encoder to use."),
        "drop": (integers, "N,N", "Gene dimensions to leave out, numbered from 0."),
    },
    "Domains": {
        "method": (str, "NAME", "percentile, the paper's."),
        "percentile": (decimal, "P", "Fix the thresholds at this percentile."),
        "angle": (decimal, "DEGREES", "Fix the threshold on the angle between genes."),
        "distance": (decimal, "D", "Fix the threshold on the distance between genes."),
        "min_size": (int, "POINTS", "The smallest domain and grain. Default: 6."),
    },
    "Report": {
        "grain_threshold": (decimal, "DEGREES", "Misorientation that parts grains. Default: 5."),
        "show": (integers, "N,N", "Gene dimensions to map one by one."),
        "figures": (str, "FORMAT", "Also save the figures as pdf or svg."),
    },
}


def with_options(*groups: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these groups of options. Those that the user set reach its ``**options``."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *parameters, _ = inspect.signature(command).parameters.values()
        added = {name: (group, *rest) for group in groups for name, rest in GROUPS[group].items()}
        for name, (group, parser, metavar, meaning) in added.items():
            flag = "--" + name.replace("_", "-")
            kind: Any = list[str] if parser is integers else str
            if parser is bool:
                kind, option = bool, typer.Option(flag, help=meaning, rich_help_panel=group)
            else:
                option = typer.Option(
                    flag,
                    parser=parser,
                    metavar=metavar,
                    help=meaning,
                    rich_help_panel=group,
                    show_default=False,
                )
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(
                inspect.Parameter(
                    name, keyword, default=None, annotation=Annotated[kind | None, option]
                )
            )

        @wraps(command)
        def run(**values: Any) -> None:
            for name in added:
                if values[name] is None:
                    del values[name]
                elif added[name][1] is integers:  # the option may be repeated
                    values[name] = sum(values[name], ())
            command(**values)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate
