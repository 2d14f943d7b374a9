"""Each option, declared once, so that it has one name and one meaning in every command."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
IgnoreRotation = Annotated[
    bool, typer.Option("--ignore-rotation", help="Ignore how a sample is turned about its normal.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]


def output(meaning: str) -> Any:
    return typer.Option("--output", "-o", help=meaning, show_default=False)


def integers(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in re.split(r"[x×,:;\s]+", text.strip().lower()))


def decimal(text: str) -> float:
    return float(str(text).replace(",", "."))


def decimals(text: str) -> tuple[float, ...]:
    return tuple(decimal(word) for word in re.split(r"[x×:;\s]+", text.strip().lower()))


def lengths(text: str) -> float | tuple[float, ...]:
    return values if len(values := decimals(text)) > 1 else values[0]


def words(text: str) -> list[str]:
    return re.split(r"[,;\s]+", text.strip())


def path(text: str) -> Path:
    return Path(text)


_SEED = int, "N", "The same seed gives the same result. Default: 0."
#: By help panel: each option's parser (`bool` for a flag), placeholder and help.
GROUPS: dict[str, dict[str, tuple[Callable[[str], Any], str, str]]] = {
    "Reading": {
        "partner": (
            path,
            "FILE",
            "The orientation map, if it is not beside the patterns under the same name.",
        ),
        "name": (str, "NAME", "Which scan or array to read, where a file holds several."),
        "shape": (integers, "ROWSxCOLUMNS", "The map's shape, if the file does not hold it."),
        "step": (lengths, "µm", "The step (or YxX), if the file does not hold it."),
        "z_step": (decimal, "µm", "The distance between serial sections."),
        "unprocessed": (bool, "", "Read the unprocessed patterns of an .h5oina file."),
        "hexagonal": (bool, "", "The grid is hexagonal, if the file does not say."),
        "frame": (
            str,
            "NAME",
            "Frame of the Euler angles: edax-1 to edax-4, oxford, oxford-x or none.",
        ),
        "angles": (str, "UNIT", "degrees or radians, where the Euler angles could be either."),
    },
    "Selecting": {
        "crop": (integers, "ROW:END,COLUMN:END", "Use only this block of points, counted from 0."),
        "mask": (path, "FILE", "An image or .npy of the map's shape: 0 leaves a point out."),
        "min_ci": (decimal, "CI", "Count points of lower confidence index as not indexed."),
        "max_mad": (
            decimal,
            "DEGREES",
            "Count points of higher mean angular deviation as not indexed.",
        ),
    },
    "Training": {
        "kind": (str, "NAME", "vae (the default) or pca."),
        "size": (int, "N", "Numbers in a gene. Default: 128."),
        "seed": _SEED,
    },
    "Computing": {"device": (str, "NAME", "auto (the default), cpu, cuda or mps.")},
    "Cluster": {
        "scheduler": (str, "ADDRESS", "A Dask scheduler to work on, like tcp://127.0.0.1:8786.")
    },
    "Genes": {
        "encoder": (path, "FILE", "A saved encoder to use."),
        "drop": (integers, "N,N", "Gene dimensions to leave out, numbered from 0."),
    },
    "Embedding": {
        "genes": (
            str,
            "KIND",
            "patterns, spectral, spectral-4, ipf, quaternion or feature-id. Default: patterns if "
            "there are any, else spectral.",
        ),
        "degree": (int, "L", "Take spectral functions up to this degree."),
    },
    "Material": {
        "diameter": (decimal, "STEPS", "Mean diameter of a grain."),
        "size_spread": (decimal, "SIGMA", "Standard deviation of the diameter's logarithm."),
        "aspect": (decimals, "X:Y:Z", "Relative lengths of a grain."),
        "phase": (str, "NAME", "nickel, ferrite, alpha-titanium, beta-titanium or magnesium."),
        "second_share": (decimal, "SHARE", "Volume share of a second population of grains."),
        "second_diameter": (decimal, "STEPS", "Its mean diameter. Default: half the first's."),
        "second_phase": (str, "NAME", "Its phase, if another."),
        "twin_share": (decimal, "SHARE", "Share of all boundary that is twin boundary."),
        "bending": (decimal, "DEGREES", "Smooth turn of the lattice across a grain."),
        "cell_angle": (decimal, "DEGREES", "Misorientation between cells inside the grains."),
        "cell_diameter": (decimal, "STEPS", "Diameter of those cells."),
    },
    "Patterns": {
        "pattern_shape": (integers, "HEIGHTxWIDTH", "Pixels of a pattern. Default: 60x60."),
        "counts": (decimal, "N", "Electrons a pixel, which set the noise. Default: 200."),
        "contrast": (decimal, "SHARE", "Contrast of the bands. Default: 0.08."),
    },
    "Sweep": {
        "trials": (int, "N", "Networks for each representation and amount of data. Default: 50."),
        "sections": (integers, "N,N", "Amounts of data. Default: 12,25,51,102."),
        "representations": (words, "KIND,KIND", "Default: feature-id,ipf,quaternion,spectral-4."),
        "retrain": (bool, "", "Search the first amount only, and retrain its best on the others."),
        "side": (int, "POINTS", "Width of a section. Default: 512."),
        "seed": _SEED,
    },
    "Domains": {
        "method": (str, "NAME", "contrast (the default), or percentile, the paper's."),
        "coarseness": (decimal, "C", "1 (the default) finds grains, and about 0.3 subgrains."),
        "percentile": (decimal, "P", "Fix the paper's thresholds at this percentile."),
        "angle": (decimal, "DEGREES", "Fix the paper's threshold on the angle between genes."),
        "distance": (decimal, "D", "Fix the paper's threshold on the distance between genes."),
        "min_size": (int, "POINTS", "The smallest domain and grain. Default: 6."),
    },
    "Report": {
        "settings": (
            path,
            "FILE",
            "Take the options from a JSON or TOML file, or from a result's summary.json.",
        ),
        "grain_threshold": (decimal, "DEGREES", "Misorientation that parts grains. Default: 5."),
        "show": (integers, "N,N", "Gene dimensions to map one by one."),
        "recrystallised_below": (
            decimal,
            "DEGREES",
            "Lattice spread of a recrystallised domain. Default: 1 for spectral genes, else 10.",
        ),
    },
    "Figures": {"figures": (str, "FORMAT", "Also save the figures as pdf or svg.")},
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
