"""Questions about single points: what is like this one, and what lies between these two."""

import numpy as np
import pandas as pd

from lattice_genome.analysis.metrics import angles_to
from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.genome import Genome
from lattice_genome.core.grid import Grid
from lattice_genome.core.scan import Scan
from lattice_genome.crystal.misorientation import misorientation

Point = tuple[int, ...]


def _check_point(genome: Genome, point: Point) -> None:
    shape = genome.grid.shape
    if len(point) != len(shape) or not all(0 <= i < n for i, n in zip(point, shape)):
        raise InputError(
            f"there is no point {point} on a map of shape {shape}. Give its "
            f"{', '.join(genome.grid.axes)}, counted from 0."
        )


def angles_from(genome: Genome, point: Point) -> Array:
    """Return the angle in degrees from the gene at (row, column) to every other. NaN if invalid."""
    _check_point(genome, point)
    gene = np.asarray(genome.genes[tuple(map(int, point))])[None]
    return angles_to(genome, gene, np.full(genome.grid.shape, genome.valid[point], np.int32))


def line_profile(
    genome: Genome, start: Point, end: Point, scan: Scan | None = None
) -> pd.DataFrame:
    """Return, for each point on a straight line, its distance and its gene angle from the first.

    With a `scan` it also has the misorientation, which is NaN where the phase is another.
    """
    _check_point(genome, start)
    _check_point(genome, end)
    grid = genome.grid
    ends = grid.positions(np.ravel_multi_index(np.transpose([start, end]), grid.shape))
    count = 2 * int(np.abs(np.subtract(start, end)).max()) + 1
    x, y = np.linspace(ends[0, :2], ends[1, :2], count).T
    sections = np.rint(np.linspace(start[0], end[0], count)).astype(int) * (grid.ndim == 3)
    within = grid.nearest(x, y)
    points = pd.unique((within + sections * grid.shape[-1] * grid.shape[-2])[within >= 0])
    index = np.unravel_index(points, grid.shape)
    block = tuple(slice(int(i.min()), int(i.max()) + 1) for i in index)
    genes = np.asarray(genome.genes[block])[tuple(i - part.start for i, part in zip(index, block))]
    line = Genome(
        genes[None], Grid.regular((1, len(points))), genome.valid[index][None], genome.space
    )
    distances = np.linalg.norm(grid.positions(points) - ends[0], axis=1)
    table = pd.DataFrame({"distance_um": distances, "angle_deg": angles_from(line, (0, 0))[0]})
    if scan is not None and scan.indexed.any():
        quaternions, phase = (values[index] for values in scan.require_orientations())
        angles = misorientation(quaternions[0], quaternions, scan.phases[max(int(phase[0]), 1) - 1])
        table["misorientation_deg"] = np.where((phase == phase[0]) & (phase > 0), angles, np.nan)
    return table
