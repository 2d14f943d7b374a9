"""A self-contained HTML page of figures and facts."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from lattice_genome.core.compute import threaded
from lattice_genome.core.progress import task
from lattice_genome.report.view import View

DPI = 300
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7.5,
    "axes.linewidth": 0.6,
    "svg.hashsalt": "lattice-genome",
    "pdf.fonttype": 42,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.04,
}


@dataclass(frozen=True)
class Card:
    """A figure with its file name, its title, and a sentence on how to read it."""

    name: str
    title: str
    reading: str
    draw: Callable[[Figure], Any]
    inches: tuple[float, float] = (4.2, 3.2)
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """Cards under a heading. `table` is a header and rows of text."""

    title: str
    text: str
    cards: Sequence[Card] = ()
    table: Sequence[Sequence[str]] = field(default_factory=list)


def as_rows(table: pd.DataFrame, titles: Mapping[str, str]) -> list[list[str]]:
    """Some columns of a table as text, under their titles."""

    def text(column: str, value: Any) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return "–"
        if column.endswith("share"):
            return f"{value:.1%}"
        return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)

    return [
        list(titles.values()),
        *([text(c, row[c]) for c in titles] for row in table.to_dict("records")),
    ]


def plot_card(name: str, title: str, reading: str, plot: Callable[[Axes], Any]) -> Card:
    return Card(name, title, reading, lambda figure: plot(figure.add_subplot()))


def map_inches(view: View, side: float = 4.0) -> tuple[float, float]:
    """Room for a map with its longer edge `side` inches long."""
    return max(1.6, side / max(1, view.aspect)), max(0.8, side * min(1, view.aspect))


def map_card(name: str, title: str, reading: str, view: View, plot: Callable[[Axes], Any]) -> Card:
    width, height = map_inches(view)
    inches = (width + 0.1, height + 0.7) if view.aspect < 0.5 else (width + 0.8, height + 0.1)
    return Card(name, title, reading, lambda figure: plot(figure.add_subplot()), inches)


def _draw(card: Card, folder: Path, format: str) -> tuple[Path, Image.Image]:
    """Return a card's picture and the file for it. Any other format than PNG is saved here."""
    # A map too thin for the automatic layout is still drawn, and cropped to what it holds.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "constrained_layout not applied|Attempting to set identical"
        )
        canvas = FigureCanvasAgg(figure := Figure(card.inches, layout="compressed"))
        card.draw(figure)
        figure.savefig(io.BytesIO(), format="rgba", dpi=DPI)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        if format != "png":
            undated = {"Date" if format == "svg" else "CreationDate": None}
            figure.savefig(folder / f"{card.name}.{format}", dpi=DPI, metadata=undated)
    return folder / f"{card.name}.png", picture


def _save(drawn: tuple[Path, Image.Image]) -> Path:
    path, picture = drawn
    picture.save(path, dpi=(DPI, DPI), compress_level=3)
    return path


def render(card: Card, folder: Path) -> None:
    """Save one card's figure."""
    _save(_draw(card, folder, "png"))


def write_page(
    folder: Path,
    title: str,
    headline: Mapping[str, str],
    notes: Sequence[str],
    sections: Sequence[Section],
    settings: Mapping[str, Any],
    format: str = "png",
) -> None:
    """Write ``report.html`` and ``figures/``."""
    (folder / "figures").mkdir(exist_ok=True)
    cards, images = [card for section in sections for card in section.cards], {}
    with task("Drawing the report", len(cards)) as advance:
        # Matplotlib draws on one thread only, so others compress what it has drawn.
        for path in threaded(_save, (_draw(card, folder / "figures", format) for card in cards)):
            images[path.stem] = base64.b64encode(path.read_bytes()).decode()
            advance(1)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lattice_genome", "report"), autoescape=True
    )
    page = environment.get_template("page.html").render(
        title=title,
        headline=headline,
        notes=notes,
        sections=sections,
        settings=settings,
        images=images,
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
