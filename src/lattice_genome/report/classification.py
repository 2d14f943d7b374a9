"""Figures of a classifier and of its predictions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lattice_genome.classify.classifier import Classifier
from lattice_genome.core.grid import Grid
from lattice_genome.report.maps import plain, plot_shown
from lattice_genome.report.page import Card, map_inches, plot_card, render
from lattice_genome.report.plots import PALETTE, plot_matrix
from lattice_genome.report.view import View


def save_confusion(folder: Path, classifier: Classifier) -> None:
    def plot(ax: Axes) -> None:
        confusion = np.array(classifier.validation["confusion"])
        plot_matrix(ax, confusion, classifier.classes, "held-out windows", "d")
        ax.set(xlabel="predicted class", ylabel="true class")

    render(plot_card("confusion", "", "", plot), folder)


def plot_class_map(
    ax: Axes, grid: Grid, windows: pd.DataFrame, classes: Sequence[str], length: float
) -> None:
    """Colour each window, `length` µm wide, by its class. Novel windows are paler."""
    palette = np.array([to_rgb(c) for c in (*PALETTE[:6], *colormaps["tab20"](range(20)))])
    colours = palette[np.arange(len(classes)) % len(palette)]
    view, image = View(grid), np.full((*grid.shape[-2:], 3), np.nan, np.float32)
    down, across = (int(np.ceil(length / step - 1e-6)) for step in grid.step[-2:])
    shown = windows[windows["section"] == view.layer] if grid.ndim == 3 else windows
    for row, column, label, novel in shown[["row", "column", "label", "novel"]].to_numpy():
        colour = colours[list(classes).index(label)]
        image[row : row + down, column : column + across] = 0.7 + 0.3 * colour if novel else colour
    plot_shown(ax, view, image.reshape(-1, 3)[view.shown % image[..., 0].size])
    handles = [
        Patch(color=colour, label=" " + plain(name)) for name, colour in zip(classes, colours)
    ]
    ax.legend(
        handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="pale: novel"
    )


def save_class_map(
    folder: Path, name: str, grid: Grid, windows: pd.DataFrame, classifier: Classifier
) -> None:
    def draw(figure: Figure) -> None:
        length = classifier.window * classifier.step
        plot_class_map(figure.add_subplot(), grid, windows, classifier.classes, length)

    width, height = map_inches(View(grid))
    render(Card(name, "", "", draw, (width + 1.3, max(height, 1.5))), folder)
