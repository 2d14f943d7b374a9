"""The report on the second paper's sweep."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from lattice_genome.report.page import Card, Section, plot_card, write_page
from lattice_genome.report.plots import PALETTE


def plot_parallel_coordinates(ax: Axes, trials: pd.DataFrame) -> None:
    """Draw each trial as a line through its settings, coloured by its validation accuracy."""
    trials = trials.sort_values("validation").drop(columns=["train", "test", "epochs"])
    heights, norm = [], Normalize(20, 100)
    for place, name in enumerate(trials.columns[:-1]):
        levels, index = np.unique(trials[name], return_inverse=True)
        heights.append((index + 0.5) / len(levels))
        for n, level in enumerate(levels):
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.8, "alpha": 0.8}
            ax.text(
                place,
                (n + 0.5) / len(levels),
                str(level),
                ha="center",
                va="center",
                size=7,
                bbox=box,
            )
    heights.append(np.asarray(norm(100 * trials.validation)))
    for line, score in zip(np.transpose(heights), heights[-1]):
        ax.plot(line, color=colormaps["plasma"](score), linewidth=0.8, alpha=0.7)
    ax.set_xticks(range(trials.shape[1]), [name.replace("_", " ") for name in trials.columns])
    ax.set(yticks=[], ylim=(0, 1), xlim=(-0.4, trials.shape[1] - 1))
    ax.grid(axis="x")
    ax.figure.colorbar(
        ScalarMappable(norm, "plasma"), ax=ax, label="validation accuracy (%)", pad=0.01
    )


def plot_accuracy_by_size(ax: Axes, table: pd.DataFrame) -> None:
    accuracy = 100 * table.pivot(index="sections", columns="representation", values="test")
    for place, name in enumerate(table.representation.unique()):
        ax.bar(
            np.arange(len(accuracy)) + 0.2 * place,
            accuracy[name],
            0.19,
            color=PALETTE[place],
            label=name,
        )
    ax.set_xticks(np.arange(len(accuracy)) + 0.1 * (accuracy.shape[1] - 1), accuracy.index)
    ax.set(xlabel="sections of each material", ylabel="test accuracy (%)", ylim=(0, 100))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)


def write_sweep_report(
    folder: Path, trials: pd.DataFrame, table: pd.DataFrame, settings: Mapping[str, Any]
) -> None:
    shown = table.assign(
        **{name: table[name].map("{:.1%}".format) for name in ("train", "validation", "test")}
    )
    cards = [
        Card(
            "trials",
            "Every trial",
            "A line is one network. Yellow lines did best on the validation windows.",
            lambda figure: plot_parallel_coordinates(figure.add_subplot(), trials),
            (9.6, 3.6),
            wide=True,
        ),
        plot_card(
            "accuracy",
            "Best accuracy against data size",
            "With five classes, guessing scores 20%.",
            partial(plot_accuracy_by_size, table=table),
        ),
    ]
    text = (
        "For each representation and amount of data, the network with the best validation "
        "accuracy. As in the paper, windows are shuffled before they are split, so one section "
        "feeds all parts."
    )
    section = Section(
        "Best networks", text, cards, [list(shown.columns), *shown.astype(str).to_numpy().tolist()]
    )
    write_page(
        folder,
        "Representations compared",
        {"Networks trained": str(len(trials))},
        [],
        [section],
        settings,
    )
