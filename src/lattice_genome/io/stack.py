"""A file's patterns before they have places, and how they are joined to a map."""

from dataclasses import dataclass, replace

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid
from lattice_genome.core.patterns import Patterns, Source
from lattice_genome.core.scan import Origin, Scan
from lattice_genome.io.options import ReadOptions
from lattice_genome.io.places import check_claim

MAX_PATTERN_SIDE = 8192


@dataclass(frozen=True)
class Stack:
    """Patterns in raster order.

    Attributes
    ----------
    records
        Each pattern's record in `source`, or -1 where none was stored.
    grid
        The map, if the file states one.
    extra
        How many patterns the file says follow the map's last.
    """

    format: str
    source: Source
    records: Array
    grid: Grid | None = None
    extra: int = 0


def check_pattern_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 1 <= min(shape) <= max(shape) <= MAX_PATTERN_SIDE:
        raise InputError(
            f"it claims patterns of {' x '.join(map(str, shape))} pixels, and the limit is 1 to "
            f"{MAX_PATTERN_SIDE:,} a side. It is damaged, or not of this format: export it again."
        )


def _own_grid(stack: Stack, options: ReadOptions) -> Grid:
    grid = stack.grid
    if grid is None or options.shape is not None or options.step is not None:
        hexagonal = options.hexagonal or (grid is not None and grid.hexagonal)
        known = (grid.shape, grid.step) if grid else ()
        grid = replace(options, hexagonal=hexagonal).grid(*known)
    check_claim(grid.size, len(stack.records))
    if not grid.hexagonal or grid.present is not None:
        return grid
    # The shifted rows of a hexagonal map are usually one point short. Only the count can tell.
    present = np.ones(grid.shape, bool)
    present[..., 1::2, -1] = False
    if len(stack.records) - stack.extra == grid.size or len(stack.records) == grid.size:
        return grid
    if len(stack.records) > grid.size:
        raise InputError(
            f"it holds {len(stack.records):,} patterns for a hexagonal map of {grid.size:,} "
            "places, "
            "so their rows are not known. Give its partner map."
        )
    return replace(grid, present=present)


def place(stack: Stack, partner: Scan | None, options: ReadOptions) -> Scan:
    """Put the patterns on the partner's grid, or else on their own."""
    held, stated, notes = len(stack.records), stack.grid, []
    scan = partner or Scan(_own_grid(stack, options))
    grid = scan.grid
    places = np.flatnonzero(grid.exists)
    if partner is None:
        fits = (
            options.shape is None
            or held - stack.extra <= len(places) < held + grid.shape[-1]
            or (stated is not None and stated.shape == grid.shape)
        )
    elif stated is not None:
        fits = stated.hexagonal == grid.hexagonal and stated.shape[-1] == grid.shape[-1]
        fits = fits and (
            stated.shape == grid.shape
            or bool(partner.origin.notes)
            or abs(held - len(places)) < grid.shape[-1]
        )
        fits = fits and stated.shape[0] >= grid.shape[0]
    else:
        fits = held in (len(places), grid.size) or 0 < held - len(places) < grid.shape[-1]
    if not fits:
        whose = f"its partner {partner.name}" if partner else "the given shape"
        stated_as = f" for a {stated.describe()} map" if stated else ""
        raise InputError(
            f"it holds {held:,} patterns{stated_as}, but {whose} has {len(places):,} points "
            f"({grid.describe()}). Give the map that was recorded with these patterns."
        )
    if not grid.hexagonal and (stated is not None or held == grid.size):
        places = np.arange(grid.size)  # a map may leave out points that have a pattern
    records = np.full(grid.size, -1)
    records[places[:held]] = stack.records[: len(places)]
    records = records.reshape(grid.shape)
    exists = grid.exists | (records >= 0)
    if missing := int(np.sum(exists & (records < 0))):
        notes.append(f"{missing:,} of {exists.sum():,} points have no pattern.")
    if held > len(places):
        notes.append(
            f"The file holds {held:,} patterns for {len(places):,} points: the last "
            f"{held - len(places):,} are not used."
        )
    origin = Origin(
        stack.format, None, scan.origin.path, scan.origin.frame, (*scan.origin.notes, *notes)
    )
    grid = replace(grid, present=None if exists.all() else exists)
    return replace(scan, grid=grid, patterns=Patterns(stack.source, records), origin=origin)
