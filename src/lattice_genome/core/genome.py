"""A gene at every point of a map."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError
from lattice_genome.core.grid import Grid
from lattice_genome.core.phase import Phase
from lattice_genome.core.slabs import Mapped, Slab, Sliceable, map_slabs


@dataclass(frozen=True)
class Space:
    """Where genes live. Genes compare only within one space.

    Attributes
    ----------
    kind
        "vae", "pca", an orientation embedding's name, or "array".
    key
        The encoder's hash, the embedding's variant, or the user's name for an array's encoder.
    phases
        For orientation genes, the phases that the gene has a block for.
    dropped
        The dimensions that were removed, numbered as in the full gene.
    """

    kind: str
    key: str = ""
    phases: tuple[Phase, ...] = ()
    dropped: tuple[int, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Space":
        phases = tuple(Phase(**phase) for phase in fields["phases"])
        return cls(fields["kind"], fields["key"], phases, tuple(fields["dropped"]))

    @property
    def family(self) -> "Space":
        """The space but for its phases. Genes of one family can be brought into one space."""
        return replace(self, phases=())

    def describe(self) -> str:
        text = f"{self.kind} genes" + (f" ({self.key})" if self.key else "")
        if self.phases:
            text += " of " + ", ".join(phase.describe() for phase in self.phases)
        if self.dropped:
            text += f", without dimension {', '.join(map(str, self.dropped))}"
        return text


@dataclass(frozen=True, eq=False)
class Genome:
    """Genes on a grid.

    Attributes
    ----------
    genes
        The grid's shape, then the gene: an array, or for a large stored genome a sliceable
        stand-in that reads on demand.
    valid
        Whether a point has a gene. No analysis looks at the others.
    phase
        For orientation genes, each point's place in ``space.phases``, from 1. Domains never cross
        a change of phase.
    error
        For pattern genes, 1 - correlation between each pattern and its reconstruction.
    origin
        Plain facts on where the genes came from.
    estimates
        What was estimated for this scan before encoding, such as its background.
    """

    genes: Any
    grid: Grid
    valid: Array
    space: Space
    phase: Array | None = None
    error: Array | None = None
    origin: dict[str, Any] = field(default_factory=dict)
    estimates: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def from_array(
        cls,
        genes: Sliceable,
        step: float | Sequence[float] = 1.0,
        *,
        hexagonal: bool = False,
        valid: Array | None = None,
        drop: Iterable[int] = (),
        space: str = "",
    ) -> "Genome":
        """Wrap genes from any encoder, shaped (rows, columns, gene) or with sections first.

        A gene that is all zeros or holds NaN or infinity is invalid, as is any point where `valid`
        is false. `space` names the encoder, so that genes of two encoders are never compared.

        >>> Genome.from_array(np.ones((4, 5, 8)), step=0.5, drop=[2]).genes.shape
        (4, 5, 7)
        """
        genes = genes if hasattr(genes, "shape") else np.asarray(genes)
        kind = np.dtype(getattr(genes, "dtype", float)).kind
        if len(genes.shape) not in (3, 4) or 0 in genes.shape or kind not in "fiub":
            raise InputError(
                "genes must be real numbers shaped (rows, columns, gene) or (sections, rows, "
                f"columns, gene), but the array has shape {tuple(genes.shape)}. Reshape it."
            )
        grid = Grid.regular(genes.shape[:-1], step, hexagonal=hexagonal)
        if valid is not None and np.shape(valid) != grid.shape:
            raise InputError(f"valid has shape {np.shape(valid)}, but the map has {grid.shape}.")

        def usable(slab: Slab) -> Array:
            length = np.einsum("ij,ij->i", slab.genes, slab.genes)
            return np.isfinite(length) & (length > 0)

        genome = cls(genes, grid, grid.exists, Space("array", space)).drop(drop)
        found = np.concatenate(list(map_slabs(usable, genome.genes))).reshape(grid.shape)
        return replace(genome, valid=found if valid is None else found & np.asarray(valid, bool))

    @property
    def size(self) -> int:
        """Numbers in a gene."""
        return int(self.genes.shape[-1])

    @property
    def dimensions(self) -> Array:
        """The number that each remaining dimension has in the full gene."""
        return np.delete(np.arange(self.size + len(self.space.dropped)), self.space.dropped)

    @property
    def unfit(self) -> Array:
        """Grid-shaped: where the encoder reconstructs a pattern far worse than those it learnt."""
        if self.error is None:
            return np.zeros(self.grid.shape, bool)
        return self.valid & (self.error > self.origin["error_limit"])

    def fit_advice(self) -> str:
        """What to do if the encoder does not fit more than 5% of the points; else nothing."""
        share = self.unfit.sum() / max(1, self.valid.sum())
        if share <= 0.05:
            return ""
        return (
            f"The encoder reconstructs {share:.0%} of the patterns badly, so their genes and "
            "domains are not reliable. Unless the patterns there are poor, retrain it with this "
            "scan included."
        )

    def drop(self, dimensions: int | Iterable[int]) -> "Genome":
        """Return the genome without some dimensions, numbered from 0 as in the full gene."""
        unwanted = {
            int(d) for d in (dimensions if isinstance(dimensions, Iterable) else [dimensions])
        }
        unwanted -= set(self.space.dropped)
        if not unwanted:
            return self
        keep = np.flatnonzero(~np.isin(self.dimensions, list(unwanted)))
        if len(keep) != self.size - len(unwanted) or not len(keep):
            raise InputError(
                f"cannot drop {sorted(unwanted)}: the dimensions are numbered from 0 to "
                f"{self.dimensions[-1]}, and one must remain."
            )
        genes: Any = Mapped(self.genes, partial(np.take, indices=keep, axis=-1), len(keep))
        dropped = tuple(sorted({*self.space.dropped, *unwanted}))
        genes = genes[:] if type(self.genes) is np.ndarray else genes
        return replace(self, genes=genes, space=replace(self.space, dropped=dropped))

    def crop(self, *window: slice) -> "Genome":
        """Return a block of the map, one slice an axis, in memory."""
        grid = self.grid.crop(window)
        maps = {"valid": self.valid, "phase": self.phase, "error": self.error}
        parts: dict[str, Any] = {
            name: values[window] for name, values in maps.items() if values is not None
        }
        return replace(self, genes=np.asarray(self.genes[window]), grid=grid, **parts)

    def mask(self, keep: Array) -> "Genome":
        """Return the genome without the points where `keep` is false."""
        grid = self.grid.mask(keep)
        error = None if self.error is None else np.where(grid.exists, self.error, np.nan)
        return replace(self, grid=grid, valid=self.valid & grid.exists, error=error)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a Zarr store, which `load_genome` and ``xarray.open_zarr`` open."""
        from lattice_genome.core.store import save_genome

        save_genome(self, Path(path), overwrite=overwrite)

    def __repr__(self) -> str:
        return f"<Genome: {self.size} {self.space.describe()} on {self.grid.describe()}>"


def check_genome(given: object) -> None:
    if not isinstance(given, Genome):
        raise InputError(
            f"a genome is needed here, not a {type(given).__name__}. Make one with embed(scan), "
            "encoder.encode(scan) or load_genome(path)."
        )
