"""Plots other than maps, each on a Matplotlib axes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from lattice_genome.core.compute import Array, at_most
from lattice_genome.core.regions import Regions
from lattice_genome.report.maps import plain

#: Colours that stay apart for colour-blind readers.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def plot_explained_variance(ax: Axes, explained: Array) -> None:
    count = min(len(explained), max(10, int(np.searchsorted(np.cumsum(explained), 0.995)) + 1))
    numbers = np.arange(1, count + 1)
    ax.bar(numbers, 100 * explained[:count], color=PALETTE[1], label="each")
    ax.plot(numbers, 100 * np.cumsum(explained[:count]), color=PALETTE[0], label="cumulative")
    ax.set(xlabel="principal component", ylabel="variance explained (%)", ylim=(0, 102))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="center right")


def plot_scatter(ax: Axes, scores: Array, colours: Array) -> None:
    """Draw the first two scores of up to 40,000 points, in their 8-bit map colours."""
    scores, colours = scores.reshape(-1, 3), colours.reshape(-1, 3)
    points = at_most(40_000, np.flatnonzero(np.isfinite(scores[:, 0])))
    size = float(np.clip(30_000 / len(points), 2, 20))
    ax.scatter(
        scores[points, 0],
        scores[points, 1],
        s=size,
        c=colours[points] / 255,
        linewidths=0,
        rasterized=True,
    )
    ax.set(xlabel="PC1 (gene units)", ylabel="PC2 (gene units)")


def plot_pair_histogram(
    ax: Axes, values: Array, label: str, threshold: float | None = None
) -> None:
    """Draw the distribution of a metric between neighbours, with the search range shaded."""
    values = values[np.isfinite(values)]
    if len(values):
        counts, edges = np.histogram(values, 100, (0, float(values.max()) or 1))
        ax.axvspan(
            *np.percentile(values, [60, 95]),
            color="#cdb4e6",
            alpha=0.6,
            label="60th to 95th percentile",
        )
        ax.stairs(counts, edges, fill=True, color=PALETTE[1])
        if threshold is not None:
            ax.axvline(threshold, color=PALETTE[0], label=f"threshold {threshold:.3g}")
        ax.set(yscale="log", ylim=(0.8, 10 * counts.max()))
        ax.legend(loc="upper right")
    ax.set(xlabel=label, ylabel="pairs of neighbours")


def plot_wcss(ax: Axes, domains: Regions) -> None:
    """Draw the elbow of the percentile search, and the percentile that was chosen."""
    curve, chosen = domains.search, domains.settings["percentile"]
    if curve is None:
        raise ValueError("these domains did not come from a percentile search")
    ax.plot(curve.counts, curve.wcss, ".-", color=PALETTE[1])
    place = np.flatnonzero(curve.percentiles == chosen)
    label = f"chosen: p = {chosen}" + ("" if domains.settings["plateau"] else " (no plateau)")
    ax.plot(curve.counts[place], curve.wcss[place], "o", color=PALETTE[0], label=label)
    ax.set(xlabel="regions, from p = 95 to p = 60", ylabel="WCSS (gene units²)", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.legend()


def plot_distributions(
    ax: Axes,
    series: Mapping[str, tuple[Array, Array | None]],
    xlabel: str,
    ylabel: str,
    *,
    log: bool = False,
) -> None:
    """Overlay histograms in percent of named (values, weights), on shared bins."""
    kept = {
        name: np.isfinite(values) & (values > 0 if log else True)
        for name, (values, _) in series.items()
    }
    every = np.concatenate([[], *(series[name][0][keep] for name, keep in kept.items())])
    ax.set(xlabel=xlabel, ylabel=ylabel, xscale="log" if log else "linear")
    if log:
        ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    if not len(every):
        return
    if log and every.max() < 30 * every.min():
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    count = int(np.clip(2 * np.sqrt(len(every) / len(series)), 8, 50))
    top = float(every.max()) or 1.0
    edges = np.geomspace(0.9 * every.min(), 1.1 * top, count) if log else np.linspace(0, top, count)
    for index, (name, (values, weights)) in enumerate(series.items()):
        heights = np.histogram(
            values[kept[name]], edges, weights=None if weights is None else weights[kept[name]]
        )[0]
        shares, colour = 100 * heights / (heights.sum() or 1), PALETTE[index % len(PALETTE)]
        ax.stairs(shares, edges, color=colour, linewidth=1.4, label=plain(name).lstrip("_"))
        ax.stairs(shares, edges, color=colour, fill=True, alpha=0.12)
    ax.legend()


def plot_pattern(ax: Axes, image: Array, mask: Array | None = None) -> None:
    """Draw one pattern in grey, stretched over its own range."""
    lit = image if mask is None else np.where(mask, image, np.nan)
    low, high = np.nanpercentile(lit, [0.5, 99.5])
    ax.imshow(lit, cmap="gray", vmin=low, vmax=high)
    ax.set(xticks=[], yticks=[], frame_on=False)


def plot_matrix(ax: Axes, values: Array, names: Sequence[str], label: str, digits: str) -> None:
    """Draw a square table of named rows and columns, with its numbers if they fit."""
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=(top := max(values.max(), 0.3)))
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    names, size = [plain(name[:28]) for name in names], min(8, 200 / len(names))
    ax.set_xticks(
        range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=size
    )
    ax.set_yticks(range(len(names)), names, size=size)
    for (row, column), value in np.ndenumerate(values if len(names) <= 10 else values[:0]):
        colour = "white" if value > 0.55 * top else "black"
        ax.text(
            column,
            row,
            format(value, digits),
            ha="center",
            va="center",
            color=colour,
            size=min(8, 50 / len(names)),
        )
