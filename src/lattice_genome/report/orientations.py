"""Figures of orientations: IPF maps and their keys."""

from functools import cache
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lattice_genome.core.compute import Array, at_most
from lattice_genome.core.phase import Phase, present_phases
from lattice_genome.core.regions import Regions
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.ipf import ipf_colours, sector_colours, sector_walls, unproject
from lattice_genome.crystal.poles import families, pole_density
from lattice_genome.crystal.rotations import rotate
from lattice_genome.crystal.symmetry import setting
from lattice_genome.report.maps import plain, plot_shown
from lattice_genome.report.view import View


def plot_ipf(
    ax: Axes,
    scan: Scan,
    direction: str = "z",
    *,
    view: View | None = None,
    boundaries: Regions | None = None,
) -> None:
    """Draw the map coloured by the crystal direction that lies along x, y or z."""
    view = view or View(scan.grid)
    plot_shown(ax, view, ipf_colours(scan, direction, view.shown), boundaries)


@cache
def _sector_image(laue: str) -> tuple[Array, tuple[float, float, float, float]]:
    def mesh(left: float, right: float, bottom: float, top: float) -> tuple[Array, Array]:
        places = np.stack(
            np.meshgrid(np.linspace(left, right, 240), np.linspace(bottom, top, 240)), -1
        )
        vectors = unproject(places)
        return places, np.all(vectors @ sector_walls(laue).T >= -1e-9, -1) & (vectors[..., 2] >= 0)

    places, inside = mesh(-1, 1, -1, 1)
    (left, bottom), (right, top) = places[inside].min(0) - 0.02, places[inside].max(0) + 0.02
    places, inside = mesh(left, right, bottom, top)
    image = np.zeros((*inside.shape, 4))
    image[inside] = np.insert(sector_colours(places[inside], laue), 3, 1, axis=1)
    return image, (left, right, bottom, top)


def _corners(laue: str) -> Array:
    walls = sector_walls(laue)
    lines = [np.cross(a, b) for a, b in product(walls, repeat=2)] + [np.array([0.0, 0, 1])]
    lines = [line / np.linalg.norm(line) for line in lines if np.linalg.norm(line) > 1e-6]
    lines += [np.array([1.0, 0, 0]), np.array([0.0, 1, 0])] * (len(walls) < 3)
    corners = np.unique(np.round(lines, 6) + 0.0, axis=0)
    return corners[np.all(corners @ walls.T > -1e-5, 1) & (corners[:, 2] >= 0)]


def _direction_name(vector: Array, phase: Phase) -> str:
    """Lattice indices; or for oblique lattices, the axis of the crystal frame."""
    x, y, z = vector = rotate(setting(phase), vector)
    if phase.laue in ("-1", "2/m"):
        axis = int(np.abs(vector).argmax())
        return (
            "−" * bool(vector[axis] < 0) + ["a", "b" if phase.axis == "b" else "c*×a", "c*"][axis]
        )
    if phase.laue in ("-3", "-3m", "6/m", "6/mmm"):
        vector = np.array([x, (3**0.5 * y - x) / 2, -(3**0.5 * y + x) / 2, z])
    indices = np.rint(vector / np.abs(vector)[np.abs(vector) > 1e-3].min()).astype(int)
    return "$[" + "".join(rf"\bar{{{-n}}}" if n < 0 else str(n) for n in indices) + "]$"


def plot_ipf_key(ax: Axes, phase: Phase) -> None:
    """Draw the colour key of a phase."""
    image, extent = _sector_image(phase.laue)
    ax.imshow(image, extent=extent, origin="lower")
    middle = np.reshape(extent, (2, 2)).mean(1)
    for corner in _corners(phase.laue):
        place = corner[:2] / (1 + corner[2])
        offset = 0, 7 if place[1] > middle[1] + 0.01 else -7
        ax.annotate(
            _direction_name(corner, phase),
            place,
            offset,
            textcoords="offset points",
            ha="center",
            va="center",
            size=7,
        )
    ax.set_title(plain(phase.describe()), size=7, pad=13, wrap=True)
    ax.set_axis_off()


def plot_pole_figure(ax: Axes, quaternions: Array, phase: Phase, family: str) -> None:
    """Draw an equal-area pole figure, lying like the map: x to the right and y down."""
    radius, turn = np.meshgrid(np.linspace(0, 1, 25), np.linspace(0, 2 * np.pi, 91))
    x, y, stretch = radius * np.cos(turn), radius * np.sin(turn), np.sqrt(2 - radius**2)
    directions = np.stack([x * stretch, y * stretch, 1 - radius**2], -1).reshape(-1, 3)
    density = pole_density(quaternions, phase, families(phase)[family], directions).reshape(x.shape)
    levels = MaxNLocator(10).tick_values(0, max(2, density.max()))
    ax.figure.colorbar(ax.contourf(x, y, density, levels), ax=ax, label="× random", shrink=0.7)
    ax.text(1.04, 0, "x", va="center")
    ax.text(0, 1.04, "y", ha="center", va="top")
    ax.set_title(f"{plain(phase.describe())}\n{family}", size=9)
    ax.set(aspect=1, xlim=(-1.02, 1.15), ylim=(1.2, -1.02))
    ax.set_axis_off()


def plot_pole_figures(figure: Figure, scan: Scan) -> None:
    """Draw a row of pole figures for each phase, from up to 100,000 of its points."""
    quaternions, phase = scan.require_orientations()
    numbers = present_phases(scan.phase)
    places = figure.add_gridspec(len(numbers), 3)
    for row, number in enumerate(numbers):
        crystal, points = scan.phases[number - 1], at_most(100_000, np.flatnonzero(phase == number))
        for column, family in enumerate(families(crystal)):
            ax = figure.add_subplot(places[row, column])
            plot_pole_figure(ax, quaternions.reshape(-1, 4)[points], crystal, family)
