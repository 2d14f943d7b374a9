"""The report on several specimens, with one meaning for each colour."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

from lattice_genome.analysis.comparison import Comparison
from lattice_genome.analysis.components import principal_components, to_colours
from lattice_genome.analysis.signature import PARTS
from lattice_genome.analysis.survey import Survey
from lattice_genome.core.compute import Array
from lattice_genome.core.progress import if_slow
from lattice_genome.report.maps import colour_limits, plain, plot_colours, plot_map, plot_regions
from lattice_genome.report.orientations import plot_ipf
from lattice_genome.report.page import Card, Section, as_rows, plot_card, write_page
from lattice_genome.report.plots import PALETTE, plot_distributions, plot_matrix
from lattice_genome.report.view import View

#: Maps and curves are drawn for this many specimens.
MOST_SHOWN = 16
Surveys = Mapping[str, Survey]


def _side_by_side(
    name: str, title: str, reading: str, surveys: Surveys, plot: Callable[[Axes, View, str], Any]
) -> Card:
    views = {key: View(survey.genome.grid, pixels=800) for key, survey in surveys.items()}
    across = min(4, len(views))
    aspect = float(np.clip(max(view.aspect for view in views.values()), 0.3, 1.6))
    down = -(-len(views) // across)

    def draw(figure: Figure) -> None:
        for place, (key, view) in enumerate(views.items(), 1):
            plot(figure.add_subplot(down, across, place, title=plain(key[:40])), view, key)

    return Card(name, title, reading, draw, (3.2 * across, down * (2.5 * aspect + 0.5)), wide=True)


def _map_section(surveys: Surveys) -> Section:
    pca = principal_components([survey.genome for survey in surveys.values()])
    scores = {name: pca.scores(survey.genome).reshape(-1, 3) for name, survey in surveys.items()}
    limits = np.array(
        [
            np.min([np.nanmin(s, 0) for s in scores.values()], 0),
            np.max([np.nanmax(s, 0) for s in scores.values()], 0),
        ]
    )

    def colours(ax: Axes, view: View, name: str) -> None:
        plot_colours(
            ax,
            view,
            to_colours(scores[name], limits).reshape(*view.grid.shape, 3),
            valid=surveys[name].genome.valid,
        )

    def shared(
        label: str, cmap: str, values_of: Callable[[Survey], Array]
    ) -> Callable[[Axes, View, str], None]:
        top = max(colour_limits(values_of(survey))[1] for survey in surveys.values())
        return lambda ax, view, name: plot_map(
            ax, view, values_of(surveys[name]), label, cmap=cmap, limits=(0, top)
        )

    rows: list[tuple[str, str, str, Callable[[Axes, View, str], Any]]] = [
        (
            "component_maps",
            "Component maps",
            "One PCA over all of them: a colour means the same lattice in every map.",
            colours,
        ),
        (
            "domains",
            "Domains",
            "Colours mean nothing. Mind the scale bars.",
            lambda ax, view, name: plot_regions(ax, surveys[name].domains, view=view),
        ),
        (
            "klvs",
            "KLVS",
            "On one colour scale. It includes each scan's noise floor, which the table above "
            "gives.",
            shared("KLVS (°)", "magma", lambda s: s.klvs),
        ),
        (
            "lvs",
            "LVS",
            "As the paper defines it, so with noise and boundary patterns in it.",
            shared("LVS (°)", "viridis", lambda s: s.domains.paint(s.lvs)),
        ),
        (
            "lattice_spread",
            "Lattice spread",
            "The spread inside each domain without noise and boundary patterns. Compare "
            "deformation by this.",
            shared("lattice spread (°)", "viridis", lambda s: s.domains.paint(s.lattice_spread)),
        ),
    ]
    if all(survey.oriented for survey in surveys.values()):
        reading = (
            "The crystal direction along the surface normal. For cubic phases red is [001], "
            "green [101] and blue [111]."
        )
        rows.insert(
            1,
            (
                "ipf_z",
                "IPF maps, z",
                reading,
                lambda ax, view, name: plot_ipf(ax, surveys[name].scan, view=view),
            ),
        )
    return Section(
        "Maps",
        "Grey hatching marks points without a value.",
        [_side_by_side(n, t, r, surveys, plot) for n, t, r, plot in rows],
    )


def _distribution_section(surveys: Surveys) -> Section:
    def card(column: str, title: str, label: str, reading: str) -> Card:
        series = {
            n: (s.domain_rows[column].to_numpy(), s.domains.sizes) for n, s in surveys.items()
        }
        return plot_card(
            f"distribution_{column}",
            title,
            reading,
            lambda ax: plot_distributions(
                ax, series, label, "share (%)", log=column == "diameter_um"
            ),
        )

    cards = [
        card(
            "diameter_um",
            "Domain size",
            "equivalent diameter (µm)",
            "Coarser specimens lie further right.",
        ),
        card("lvs_deg", "LVS", "LVS (°)", "A noisier exposure also moves a curve to the right."),
        card(
            "lattice_spread_deg",
            "Lattice spread",
            "lattice spread (°)",
            "Only deformation moves a curve to the right.",
        ),
    ]
    return Section("Distributions", "Each domain counts by its size.", cards)


def _plane(ax: Axes, comparison: Comparison) -> None:
    places = comparison.embedding()
    radii = np.sqrt(sum(np.diag(comparison.sampling[part]) ** 2 for part in PARTS) / 2)
    for (x, y), radius, name in zip(places, np.nan_to_num(radii, posinf=0), comparison.distances):
        turn = np.linspace(0, 2 * np.pi, 60)
        ax.fill(
            x + radius * np.cos(turn),
            y + radius * np.sin(turn),
            color=PALETTE[1],
            alpha=0.12,
            linewidth=0,
        )
        ax.annotate(
            plain(name[:24]), (x, y), (0, 4), textcoords="offset points", size=7, ha="center"
        )
    ax.plot(places[:, 0], places[:, 1], ".", color=PALETTE[1])
    ax.margins(0.15)
    ax.set_aspect(1, "datalim")
    ax.set(xlabel="distance", ylabel="distance")


def _tree(ax: Axes, comparison: Comparison) -> None:
    labels = [plain(name[:24]) for name in comparison.distances]
    dendrogram(
        comparison.tree(),
        ax=ax,
        labels=labels,
        orientation="right",
        color_threshold=0,
        leaf_font_size=min(8, 180 / len(labels)),
    )
    ax.set(xlabel="distance")


def _distance_section(comparison: Comparison, nearest: pd.DataFrame) -> Section:
    names = list(comparison.distances)
    readings = {
        "texture": "Which lattices there are, and how much of each.",
        "morphology": "The size and shape of the domains, in µm.",
        "deformation": "The spread inside the domains, without the camera's noise.",
    }

    def matrix(values: pd.DataFrame) -> Callable[[Axes], None]:
        return partial(
            plot_matrix, values=values.to_numpy(), names=names, label="distance", digits=".2f"
        )

    cards = [
        plot_card(
            "distances",
            "Distances",
            "The three parts together. 0 is the same microstructure.",
            matrix(comparison.distances),
        ),
        plot_card(
            "plane",
            "Specimens in a plane",
            "Near specimens are alike. A disc is how far sampling alone may move one.",
            partial(_plane, comparison=comparison),
        ),
        plot_card(
            "clustering",
            "Clustering",
            "The further left two branches join, the more alike they are.",
            partial(_tree, comparison=comparison),
        ),
        *(
            plot_card(
                f"distances_{part}",
                part.capitalize(),
                readings[part],
                matrix(comparison.parts[part]),
            )
            for part in PARTS
        ),
    ]
    text = (
        "Two maps of one material differ by chance. Whole maps do so about a third as much as "
        "their nine windows do. A specimen is said to differ only where the distance is 2.5 times "
        "that; neighbours.csv gives each pair's limits."
    )
    titles = {
        "specimen": "specimen",
        "neighbour": "nearest",
        "distance": "distance",
        "differs_in": "differs from it in",
    }
    titles |= {f"window_{part}": f"{part} between its windows" for part in PARTS}
    return Section("Distances", text, cards, as_rows(nearest, titles))


def write_comparison_report(
    folder: Path,
    surveys: Surveys,
    comparison: Comparison,
    specimens: pd.DataFrame,
    notes: list[str],
    settings: Mapping[str, Any],
) -> None:
    shown = dict(list(surveys.items())[:MOST_SHOWN])
    if len(shown) < len(surveys):
        notes = [*notes, f"Maps and distributions show the first {MOST_SHOWN} specimens."]
    titles = {
        "specimen": "specimen",
        "grid": "map",
        "domains": "domains",
        "diameter_um": "diameter (µm)",
        "lvs_deg": "LVS (°)",
    }
    titles |= {"lvs_noise_deg": "its noise floor (°)", "klvs_noise_deg": "KLVS noise floor (°)"}
    titles |= {"lattice_spread_deg": "lattice spread (°)", "recrystallised_share": "recrystallised"}
    text = (
        "Domains are the default ones, also for a result that has others. Means are weighted by "
        "their size."
    )
    with if_slow("Preparing the report"):
        sections = [
            Section("Specimens", text, table=as_rows(specimens, titles)),
            _distance_section(comparison, specimens),
            _map_section(shown),
            _distribution_section(shown),
        ]
    headline = {
        "Specimens": str(len(surveys)),
        "Genes": next(iter(surveys.values())).genome.space.describe(),
    }
    write_page(
        folder, "Specimens compared", headline, notes, sections, settings, settings["figures"]
    )
