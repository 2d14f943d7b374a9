"""The ``synth`` command."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import lattice_genome as lg
from lattice_genome.cli.options import Overwrite, Seed, decimal, integers, output, with_options
from lattice_genome.core.errors import InputError, choose
from lattice_genome.core.progress import loading, task

CAMERA = {"pattern_shape": "shape", "counts": "counts", "contrast": "contrast"}


def _component(text: str) -> "lg.Component":
    try:
        where, *numbers = text.split(":")
        angles: Any = (
            where if where[0].isalpha() else tuple(map(decimal, where.replace("/", ",").split(",")))
        )
        if len(numbers) in (1, 2) and (isinstance(angles, str) or len(angles) == 3):
            return lg.Component(angles, *map(decimal, numbers))
    except (ValueError, IndexError):
        pass
    raise InputError(
        f"{text!r} is not a texture component. Write it like brass:0.3 or 35,45,0:0.3:7."
    )


def _material(preset: str, texture: list[str], options: dict[str, Any]) -> "lg.Material":
    from lattice_genome.synth.materials import PHASES, PRESETS

    for name in options.keys() & {"phase", "second_phase"}:
        options[name] = PHASES[choose("phase", options[name], PHASES)]
    if texture:
        options["texture"] = tuple(map(_component, texture))
    return replace(PRESETS[choose("preset", preset, PRESETS)], **options)


@with_options("Material", "Patterns")
def synth(
    path: Annotated[
        Path, output("A .ang map, a .up1 or .up2 pattern scan, or a folder for sections.")
    ],
    source: Annotated[
        str,
        typer.Argument(
            help="A preset (EI, RI, BI, EI-Cu or EI-BG), or a map to simulate patterns for."
        ),
    ] = "EI",
    shape: Annotated[
        str, typer.Option(metavar="[SECTIONSx]ROWSxCOLUMNS", help="The size of the map or volume.")
    ] = "512x512",
    step: Annotated[
        float, typer.Option(parser=decimal, metavar="µm", help="The distance between points.")
    ] = 1.0,
    hexagonal: Annotated[bool, typer.Option("--hexagonal", help="Use a hexagonal grid.")] = False,
    every: Annotated[int, typer.Option(min=1, help="Write only every so many sections.")] = 1,
    texture: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMPONENT:SHARE[:SPREAD]",
            help="cube, copper, brass, s, goss or three Euler angles. May be repeated.",
            rich_help_panel="Material",
        ),
    ] = None,
    master: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PHASE=FILE",
            help="An EMsoft master pattern for a phase.",
            rich_help_panel="Patterns",
        ),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Make a synthetic microstructure, or simulate the patterns of any map."""
    with loading():
        from lattice_genome.jobs.synthesis import write_map, write_sections
        from lattice_genome.synth.checks import measure

    camera = lg.Camera(**{CAMERA[name]: options.pop(name) for name in options.keys() & CAMERA})
    masters = dict(entry.partition("=")[::2] for entry in master or ())
    if Path(source).suffix:
        write_map(lg.load(source), path, camera, masters, seed, overwrite)
        print(f"Saved {path}")
        return
    try:
        size = integers(shape)
    except ValueError:
        raise InputError(f"{shape!r} is not a shape. Write it like 512x512.") from None
    with task("Growing grains"):
        material = _material(source, texture or [], options)
        volume = lg.Microstructure(material, size, step=step, hexagonal=hexagonal, seed=seed)
    if not path.suffix:
        write_sections(volume, path, every, overwrite)
    else:
        write_map(
            volume.volume() if len(size) == 3 else volume.section(),
            path,
            camera,
            masters,
            seed,
            overwrite,
        )
    with task("Measuring the result"):
        measured = measure(volume)
    asked = vars(material) | {
        "aspect_x": material.aspect[0] / material.aspect[2],
        "aspect_y": material.aspect[1] / material.aspect[2],
    }
    asked["second_diameter"] = material.second_diameter or material.diameter / 2
    for name, value in measured.items():
        if math.isfinite(value) and (value or asked[name]):
            print(f"{name.replace('_', ' ')}: {value:.3g} (asked for {asked[name]:.3g})")
    print(f"Saved {path}")
