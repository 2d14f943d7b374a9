"""The report's sections on statistics: sizes and shapes, and texture."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lattice_genome.analysis.chords import DIRECTIONS
from lattice_genome.analysis.correlation import Correlation
from lattice_genome.analysis.survey import Survey
from lattice_genome.core.phase import present_phases
from lattice_genome.crystal import rotations
from lattice_genome.crystal.misorientation import misorientation
from lattice_genome.report.maps import label_colours, plain, plot_shown
from lattice_genome.report.orientations import plot_pole_figures
from lattice_genome.report.page import Card, Section, as_rows, map_card, plot_card
from lattice_genome.report.plots import PALETTE, plot_distributions
from lattice_genome.report.view import View


def plot_chord_lengths(ax: Axes, chords: pd.DataFrame) -> None:
    along = {
        "along x": chords.direction_deg == 0,
        "along y": chords.direction_deg == 90,
        "along z": chords.direction_deg.isna(),
    }
    series = {
        name: (chords.length_um[chosen].to_numpy(), None)
        for name, chosen in along.items()
        if chosen.any()
    }
    plot_distributions(ax, series, "chord length (µm)", "chords (%)")


def plot_chords_by_position(ax: Axes, chords: pd.DataFrame) -> None:
    """Draw the mean chord across each axis, in strips along it."""
    for place, (axis, across) in enumerate((("x", 90), ("y", 0), ("z", 0))):
        chosen = chords[chords.direction_deg == across]
        if f"{axis}_um" in chosen and len(chosen):
            means = chosen.groupby(pd.cut(chosen[f"{axis}_um"], 10), observed=True).mean()
            label = f"chords along {'y' if across else 'x'}, by {axis}"
            ax.plot(means[f"{axis}_um"], means.length_um, ".-", color=PALETTE[place], label=label)
    ax.set(xlabel="position (µm)", ylabel="mean chord (µm)", ylim=(0, None))
    if ax.lines:
        ax.legend()


def plot_correlation(ax: Axes, correlation: Correlation) -> None:
    """Draw the correlation by lag within a section, out to a few correlation lengths."""
    values = correlation.values
    values = values[len(values) // 2] if values.ndim == 3 else values
    height, width = np.multiply(values.shape, correlation.step[-2:]) / 2
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-1, vmax=1, extent=(-width, width, height, -height)
    )
    ax.figure.colorbar(image, ax=ax, label="correlation")
    reach = 4 * np.nan_to_num(correlation.lengths(), nan=np.inf).max()
    width, height = min(width, reach), min(height, reach)
    if max(width / height, height / width) > 3:  # a strip
        ax.set_aspect("auto")
    ax.set(
        xlabel="lag in x (µm)", ylabel="lag in y (µm)", xlim=(-width, width), ylim=(height, -height)
    )


def _rose(figure: Figure, survey: Survey) -> None:
    ax = figure.add_subplot(projection="polar", theta_direction=-1)
    means = survey.chords.groupby("direction_deg").length_um.mean().reindex(DIRECTIONS).to_numpy()
    for colour, (name, lengths) in zip(
        PALETTE, {"mean chord": means, "correlation length": survey.correlation.lengths()}.items()
    ):
        ax.plot(
            np.linspace(0, 2 * np.pi, 2 * len(lengths) + 1),
            [*lengths, *lengths, lengths[0]],
            ".-",
            markersize=3,
            color=colour,
            label=f"{name} (µm)",
        )
    ax.set_xticks(np.radians(range(0, 360, 45)), ["x", "45°", "y", "135°", "", "", "", ""])
    ax.set_ylim(0, None)
    ax.set_yticks(MaxNLocator(3).tick_values(*ax.get_ylim())[1:])
    figure.legend(loc="outside lower center", ncols=2, frameon=False)


def shape_section(survey: Survey, view: View) -> Section:
    table, members = survey.domain_table, np.bincount(survey.families, minlength=1)
    shared = np.where(members[survey.families] > 1, survey.families, 0)

    def families(ax: Axes) -> None:
        shown = view.pick(survey.domains.paint(shared + 1, 0))
        plot_shown(ax, view, np.where(shown[:, None] == 1, 1, label_colours(shown)), survey.domains)

    cards = [
        plot_card(
            "diameters",
            "Domain diameters",
            "The diameter of a circle (in a volume, a sphere) of the same size. Domains at the "
            "edge are cut, and seem smaller.",
            lambda ax: plot_distributions(
                ax,
                {
                    "by number": (table.diameter_um.to_numpy(), None),
                    "by size": (table.diameter_um.to_numpy(), table.points.to_numpy()),
                },
                "equivalent diameter (µm)",
                "share (%)",
            ),
        ),
        plot_card(
            "chord_lengths",
            "Chord lengths",
            "How far a straight line runs inside one domain. Chords cut by the edge are left out.",
            partial(plot_chord_lengths, chords=survey.chords),
        ),
        Card(
            "lengths_by_direction",
            "Lengths by direction",
            "Circles mean equiaxed domains, and lobes point along elongated ones. The plot lies "
            "like the map.",
            partial(_rose, survey=survey),
        ),
        plot_card(
            "chords_by_position",
            "Chords by position",
            "Level lines mean a uniform microstructure; a slope is a gradient in domain size.",
            partial(plot_chords_by_position, chords=survey.chords),
        ),
        plot_card(
            "correlation",
            "Two-point correlation",
            "How alike the genes of two points are, by the step between them. The correlation "
            "length is where it falls to 1/e.",
            partial(plot_correlation, correlation=survey.correlation),
        ),
        map_card(
            "families",
            "Families",
            "Domains of one colour share a lattice, like the parts of a twinned grain. White "
            "ones are alone.",
            view,
            families,
        ),
    ]
    text = (
        f"The {len(table):,} domains form {len(members) - 1:,} families. Each domain is a row of "
        "domains.csv; boundaries.csv, chords.csv and directions.csv hold the rest."
    )
    return Section("Sizes and shapes", text, cards)


def _misorientations(ax: Axes, survey: Survey) -> None:
    edges, rng = np.arange(0, 182, 2), np.random.default_rng(0)
    for colour, number in zip(PALETTE, present_phases(survey.scan.phase)):
        phase = survey.scan.phases[number - 1]
        faces = survey.segments[survey.segments.phase == number]
        chance = misorientation(rotations.IDENTITY, rotations.random(200_000, rng), phase)
        bins = edges[edges < chance.max() + 3]
        found = np.histogram(faces.misorientation_deg, bins, weights=faces["size"])[0]
        ax.stairs(
            100 * found / (found.sum() or 1),
            bins,
            color=colour,
            linewidth=1.4,
            label=" " + plain(phase.name),
        )
        ax.plot(bins[1:] - 1, np.histogram(chance, bins)[0] / 2000, ":", color=colour)
    ax.set(xlabel="misorientation (°)", ylabel="boundary (%)", xlim=(0, None))
    ax.legend(loc="upper left")


def texture_section(survey: Survey) -> Section:
    table = survey.phase_table
    shown = {
        "name": "phase",
        "share": "share",
        "grains": "grains",
        "grain_diameter_um": "diameter (µm)",
        "kam_deg": "KAM (°)",
    }
    shown |= {
        "gos_deg": "GOS (°)",
        "domains": "domains",
        "lvs_deg": "LVS (°)",
        "recrystallised_share": "recrystallised",
        "twin_share": "twin boundary",
    }
    cards = [
        Card(
            "pole_figures",
            "Pole figures",
            "Where the normals of each family of planes point, in equal-area projection. 1 is a "
            "random texture.",
            partial(plot_pole_figures, scan=survey.scan),
            (9.6, 2.7 * len(table)),
            wide=True,
        ),
        plot_card(
            "misorientations",
            "Boundary misorientations",
            "Between grains of one phase. Dotted lines are a random texture; a peak at 60° in a "
            "cubic phase is twins.",
            partial(_misorientations, survey=survey),
        ),
    ]
    text = (
        "Shares are of the indexed points, and means are weighted by size; phases.csv has more. "
        "Twin boundaries "
        "lie within 5° of Σ3 in m-3m phases, or of the {10-12} twin in 6/mmm ones."
    )
    return Section("Phases and texture", text, cards, as_rows(table, shown))
