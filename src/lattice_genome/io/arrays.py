"""Genes from other encoders."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from lattice_genome.core.errors import InputError, about
from lattice_genome.core.files import check_readable
from lattice_genome.core.genome import Genome
from lattice_genome.io.options import ReadOptions

EXTENSIONS = (".npy",)


def read_genes(path: Path, options: ReadOptions) -> Genome:
    """Open an array of genes. With a `shape` it may list them a row a point."""
    check_readable(path)
    with about(path):
        try:
            genes = np.lib.format.open_memmap(path, "r")
        except (ValueError, SyntaxError, TokenError, OverflowError):
            raise InputError(
                "it is not a whole array of numbers. Save the genes again with numpy.save."
            ) from None
        if genes.ndim < 3 and options.shape is None:
            raise InputError(
                f"its array of shape {genes.shape} does not hold the map's shape. Give --shape "
                "ROWSxCOLUMNS."
            )
        grid = options.grid(genes.shape[:-1], 1.0)
        if genes.shape[:-1] not in (grid.shape, (grid.size,)):
            raise InputError(
                f"its array of shape {genes.shape} does not fit a map of {grid.shape}. Check "
                "--shape."
            )
        return Genome.from_array(
            genes.reshape(*grid.shape, -1), grid.step, hexagonal=grid.hexagonal
        )
