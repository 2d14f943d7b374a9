"""The chosen points side by side, as HTML."""

import base64
import io
from collections.abc import Mapping

import jinja2
import numpy as np
import pandas as pd
from matplotlib.image import imsave

from lattice_genome.analysis.probes import Point
from lattice_genome.analysis.survey import Survey
from lattice_genome.core.compute import Array
from lattice_genome.explorer.maps import COLOURS
from lattice_genome.explorer.specimen import Specimen

_TEMPLATE = jinja2.Environment(
    loader=jinja2.PackageLoader("lattice_genome", "explorer"), autoescape=True
).get_template("inspector.html")
_POINT = {
    "klvs_deg": "KLVS (°)",
    "kam_deg": "KAM (°)",
    "reconstruction_error": "reconstruction error",
}
_DOMAIN = {
    "points": "its points",
    "diameter_um": "its diameter (µm)",
    "aspect_ratio": "its aspect ratio",
    "lvs_deg": "its LVS (°)",
    "lattice_spread_deg": "its lattice spread (°)",
}


def _picture(image: Array, *, signed: bool = False) -> str:
    low, high = (-2.5, 2.5) if signed else np.nanpercentile(image, [0.5, 99.5])
    imsave(
        file := io.BytesIO(),
        image,
        vmin=low,
        vmax=high,
        cmap="RdBu_r" if signed else "gray",
        format="png",
    )
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _text(value: float) -> str:
    if not np.isfinite(value):
        return "–"
    return f"{value:.0f}" if value >= 1000 or value % 1 == 0 else f"{value:.3g}"


def _facts(specimen: Specimen, survey: Survey, point: Point) -> dict[str, str]:
    grid = specimen.genome.grid
    maps = specimen.result.maps
    label = int(survey.domains.labels[point])
    place = grid.positions(np.asarray(np.ravel_multi_index(point, grid.shape)))
    facts = {", ".join(grid.axes): ", ".join(map(str, point))}
    facts[", ".join("xyz"[: grid.ndim]) + " (µm)"] = ", ".join(f"{value:.5g}" for value in place)
    if survey.oriented:
        names = ["not indexed", *(phase.name for phase in survey.scan.phases)]
        facts["phase"] = names[maps["phase"][point]]
    facts |= {
        title: _text(maps[column][point]) for column, title in _POINT.items() if column in maps
    }
    facts["domain"] = str(label or "none")
    return facts | {
        title: _text(survey.domain_rows[column].iloc[label - 1]) if label else "–"
        for column, title in _DOMAIN.items()
    }


def inspect(
    specimen: Specimen, survey: Survey, points: Mapping[str, Point], profile: pd.DataFrame | None
) -> str:
    """`profile` runs from point A to point B, if there are both."""
    images = {name: specimen.images(point) for name, point in points.items()}
    pictures = {
        name: {kind: _picture(image) for kind, image in found.items()}
        for name, found in images.items()
    }
    between = {}
    if profile is not None:
        last = profile.iloc[-1]
        between["gene angle"] = _text(last.angle_deg) + "°"
        if "misorientation_deg" in last:
            between["misorientation"] = _text(last.misorientation_deg) + "°"
        both = [
            kind
            for kind in ("corrected", "decoded")
            if all(kind in found for found in images.values())
        ]
        pictures["A − B"] = {
            kind: _picture(images["A"][kind] - images["B"][kind], signed=True) for kind in both
        }
    return _TEMPLATE.render(
        pictures={name: found for name, found in pictures.items() if found},
        facts={name: _facts(specimen, survey, point) for name, point in points.items()},
        between=between,
        colours=COLOURS,
        moved=specimen.encoder is not None and specimen.patterns is None,
        unfit=[name for name, point in points.items() if specimen.unfit[point]],
    )
