"""The explorer's small charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, LassoSelectTool
from bokeh.plotting import figure

from lattice_genome.core.compute import Array, at_most
from lattice_genome.core.regions import ThresholdSearch
from lattice_genome.explorer.maps import COLOURS
from lattice_genome.explorer.specimen import Specimen
from lattice_genome.report.plots import PALETTE


def _chart(title: str, x: str, y: str, height: int = 225, **options: Any) -> Any:
    options = {"tools": [], "toolbar_location": None, "width": 222, "frame_align": False} | options
    chart = figure(title=title, x_axis_label=x, y_axis_label=y, height=height, **options)
    for axis in chart.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="11px")
        axis.ticker.update(desired_num_ticks=4, num_minor_ticks=0)
    chart.grid.grid_line_color = "#eceef2"
    return chart


def scatter(specimen: Specimen) -> Any:
    points = at_most(6000, np.flatnonzero(specimen.genome.valid))
    x, y, _ = specimen.survey.scores.reshape(-1, 3)[points].T
    chart = _chart("Lasso to light up", "PC1", "PC2", tools=[LassoSelectTool()], name="scatter")
    chart.scatter(
        x,
        y,
        color=specimen.colours.reshape(-1, 3)[points],
        size=3,
        line_color=None,
        nonselection_alpha=0.15,
    )
    return chart


class PointCharts:
    """The genes of the chosen points, and the profile from one to the other."""

    def __init__(self, specimen: Specimen) -> None:
        self.dimensions = specimen.genome.dimensions
        self.genes = ColumnDataSource({"xs": [], "ys": [], "colour": []})
        self.gene_chart = _chart("Genes", "dimension", "gene units")
        self.gene_chart.multi_line("xs", "ys", color="colour", source=self.genes, line_width=1.5)
        self.profile = ColumnDataSource(
            {name: [] for name in ("distance_um", "angle_deg", "misorientation_deg")},
            name="profile",
        )
        self.profile_chart = chart = _chart("Profile from A to B", "distance (µm)", "from A (°)")
        chart.line(
            "distance_um",
            "angle_deg",
            source=self.profile,
            color=PALETTE[0],
            line_width=2,
            legend_label="gene",
        )
        if specimen.survey.oriented:
            chart.line(
                "distance_um",
                "misorientation_deg",
                source=self.profile,
                color=PALETTE[1],
                legend_label="misorientation",
            )
        chart.legend[0].update(
            orientation="horizontal",
            padding=0,
            margin=0,
            glyph_width=12,
            label_text_font_size="10px",
            border_line_color=None,
        )
        chart.add_layout(chart.legend[0], "above")

    def show(self, genes: Mapping[str, Array], profile: pd.DataFrame | None) -> None:
        self.genes.data = {
            "xs": [self.dimensions] * len(genes),
            "ys": list(genes.values()),
            "colour": [COLOURS[name] for name in genes],
        }
        table = (pd.DataFrame() if profile is None else profile).reindex(
            columns=list(self.profile.data)
        )
        self.profile.data = {name: table[name].to_numpy(float) for name in table}


class SearchChart:
    """The paper's WCSS curve, with the chosen percentile."""

    def __init__(self) -> None:
        self.curve, self.chosen = (ColumnDataSource({"x": [], "y": []}) for _ in range(2))
        self.chart = _chart("", "regions", "WCSS (%)", 105, width=215)
        self.chart.line(source=self.curve, color=PALETTE[1])
        self.chart.scatter(source=self.chosen, color=PALETTE[0], size=7)

    def show(self, search: ThresholdSearch, percentile: float) -> None:
        share, chosen = 100 * search.wcss / (search.wcss[0] or 1), search.percentiles == percentile
        self.curve.data, self.chosen.data = (
            {"x": search.counts[part], "y": share[part]} for part in (slice(None), chosen)
        )
