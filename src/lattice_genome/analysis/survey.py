"""Everything that is measured on one specimen, each thing computed when it is first needed."""

from dataclasses import dataclass
from functools import cached_property

from lattice_genome.analysis.agreement import Agreement, agreement
from lattice_genome.analysis.components import Components, principal_components
from lattice_genome.analysis.spreads import (
    NoiseFloor,
    kernel_spread,
    noise_floor,
    reference_deviation,
)
from lattice_genome.core.compute import Array
from lattice_genome.core.genome import Genome
from lattice_genome.core.regions import Regions
from lattice_genome.core.scan import Scan
from lattice_genome.crystal import grains as classical
from lattice_genome.embeddings.representations import angle_scale, is_isometric


@dataclass(frozen=True, eq=False)
class Survey:
    """A genome with its domains, and the scan that it came from, if that is known.

    Angles between spectral genes are divided by their phase's constant, so that small ones read as
    misorientations and phases of different symmetry compare.
    """

    genome: Genome
    domains: Regions
    scan: Scan
    grain_threshold: float = 5.0

    @property
    def oriented(self) -> bool:
        """Whether there is a classical view to show beside the genome's."""
        return bool(self.scan.indexed.any())

    @property
    def scaled(self) -> bool:
        return is_isometric(self.genome.space)

    @cached_property
    def scale(self) -> Array:
        return angle_scale(self.genome)

    @cached_property
    def components(self) -> Components:
        return principal_components(self.genome)

    @cached_property
    def scores(self) -> Array:
        return self.components.scores(self.genome)

    @cached_property
    def klvs(self) -> Array:
        return kernel_spread(self.genome) / self.scale

    @cached_property
    def dklvs(self) -> Array:
        return kernel_spread(self.genome, metric="distance")

    @cached_property
    def deviation(self) -> Array:
        return reference_deviation(self.genome, self.domains) / self.scale

    @cached_property
    def lvs(self) -> Array:
        return self.domains.mean(self.deviation)

    @cached_property
    def noise(self) -> NoiseFloor:
        return noise_floor(self.genome, self.domains, scale=self.scale)

    @cached_property
    def grains(self) -> Regions:
        size = self.domains.settings.get("min_size", 6)
        return classical.find_grains(self.scan, threshold=self.grain_threshold, min_size=size)

    @cached_property
    def kam(self) -> Array:
        return classical.kam(self.scan, threshold=self.grain_threshold)

    @cached_property
    def gos(self) -> Array:
        return classical.gos(self.scan, self.grains)

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(self.domains, self.grains)
