"""One of the explorer's two maps. The server draws what is in view, so any grid and size will do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    LinearColorMapper,
    Range1d,
    ScaleBar,
    WheelZoomTool,
)
from bokeh.plotting import figure
from matplotlib import colormaps
from matplotlib.colors import to_hex

from lattice_genome.analysis.survey import Survey
from lattice_genome.core.compute import Array
from lattice_genome.explorer.specimen import Layer, Specimen
from lattice_genome.report.maps import HATCH, MISSING, flag
from lattice_genome.report.view import View

WIDTH, HEIGHT = 420, 350
COLOURS = {"A": "#00d5ff", "B": "#ff9d1c"}


def linked_ranges(view: View) -> tuple[Range1d, Range1d]:
    """Ranges that show the whole map in its true aspect, with y down."""
    left, right, top, bottom = view.extent
    scale = max((right - left) / WIDTH, (bottom - top) / HEIGHT) / 2
    x, y = (left + right) / 2, (top + bottom) / 2
    return Range1d(x - scale * WIDTH, x + scale * WIDTH), Range1d(
        y + scale * HEIGHT, y - scale * HEIGHT
    )


class MapPane:
    """A map with its choice of layer and of boundaries. `changed` is called when either changes."""

    def __init__(
        self,
        name: str,
        specimen: Specimen,
        layer: str,
        ranges: tuple[Range1d, Range1d],
        marks: ColumnDataSource,
        changed: Callable[["MapPane"], None],
    ) -> None:
        self.choice = pn.widgets.Select(
            options=specimen.layer_names(),
            value=layer,
            width=165,
            margin=(0, 6, 4, 8),
            css_classes=[f"layer-{name}"],
        )
        self.dimension = pn.widgets.Select(
            options=specimen.genome.dimensions.tolist(),
            width=62,
            margin=(0, 6, 4, 0),
            visible=False,
        )
        kinds = ["domains", *["grains"] * specimen.survey.oriented]
        self.outlines = pn.widgets.CheckBoxGroup(options=kinds, inline=True, margin=(8, 0, 0, 0))
        self.layer: Layer | None = None
        self.source = ColumnDataSource({key: [] for key in ("image", "x", "y", "dw", "dh")})
        zoom = WheelZoomTool(zoom_on_axis=False, maintain_focus=False)
        self.figure: Any = figure(
            frame_width=WIDTH,
            frame_height=HEIGHT,
            x_range=ranges[0],
            y_range=ranges[1],
            tools=["pan", zoom, "reset"],
            name=name,
            min_border=2,
            min_border_bottom=54,
            height=HEIGHT + 58,
            width=WIDTH + 36,
            frame_align=False,
        )
        plot = self.figure
        plot.toolbar.update(active_scroll=zoom, logo=None)
        plot.axis.visible = plot.grid.visible = False
        plot.update(background_fill_color="#f4f5f7", outline_line_color="#dfe2e8")
        left, right, top, bottom = View(specimen.genome.grid).extent
        plot.quad(
            left=left,
            right=right,
            top=top,
            bottom=bottom,
            color=MISSING,
            line_color=None,
            hatch_pattern="/",
            hatch_color=HATCH,
            hatch_scale=6,
            hatch_weight=0.5,
        )
        plot.image_rgba(source=self.source)
        plot.line("x", "y", source=marks, color="white", line_width=1.5, line_dash="dashed")
        plot.scatter("x", "y", source=marks, size=17, color="colour", line_color="black")
        plot.text(
            "x",
            "y",
            "label",
            source=marks,
            anchor="center",
            text_font_size="11px",
            text_font_style="bold",
            text_color="black",
        )
        plot.add_layout(
            ScaleBar(
                range=ranges[0],
                unit="µm",
                location="bottom_right",
                bar_length=0.2,
                background_fill_alpha=0.85,
            )
        )
        self.mapper = LinearColorMapper(palette=["white"], low=0, high=1)
        self.bar = ColorBar(
            color_mapper=self.mapper,
            height=8,
            padding=2,
            title_text_font_style="normal",
            title_text_font_size="11px",
            title_standoff=1,
        )
        plot.add_layout(self.bar, "below")

        def chosen(_: Any) -> None:
            self.layer = None
            changed(self)

        for widget in (self.choice, self.dimension):
            widget.param.watch(chosen, "value")
        self.outlines.param.watch(lambda _: changed(self), "value")
        label = pn.pane.HTML("Outline", margin=(7, 4, 0, 0))
        self.panel = pn.Column(
            pn.Row(self.choice, self.dimension, label, self.outlines),
            pn.pane.Bokeh(plot, margin=(0, 0, 0, 8)),
            width=WIDTH + 44,
            height=HEIGHT + 96,
        )

    def image(self, view: View, survey: Survey, chosen: Array | None) -> Array:
        """The RGBA image of the view, dimmed but for the `chosen` of its points."""
        assert self.layer is not None
        colours = self.layer.colours(view)
        image = view.colour(
            colours
            if chosen is None
            else np.where(chosen[:, None], colours[:, :3], 0.2 * colours[:, :3])
        )
        if "grains" in self.outlines.value:
            image[view.outline(survey.grains, thick=True)] = 255, 255, 255, 255
        if "domains" in self.outlines.value:
            image[view.outline(survey.domains, thick=True)] = 0, 0, 0, 255
        return flag(image, view)

    def draw(self, view: View, survey: Survey, chosen: Array | None) -> None:
        assert self.layer is not None
        (left, right, top, bottom), layer = view.extent, self.layer
        image = self.image(view, survey, chosen).view(np.uint32)[..., 0]
        self.source.data = {
            "image": [image],
            "x": [left],
            "y": [top],
            "dw": [right - left],
            "dh": [bottom - top],
        }
        palette = [to_hex(colour) for colour in colormaps[layer.cmap](np.linspace(0, 1, 128))]
        self.mapper.update(palette=palette, low=layer.limits[0], high=layer.limits[1])
        self.bar.update(visible=layer.values is not None, title=layer.label)
        self.dimension.visible = self.choice.value == "Gene dimension"
