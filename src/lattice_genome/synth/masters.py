"""Master patterns: the intensity that a phase scatters in every direction."""

import contextlib
import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from lattice_genome.core.errors import InputError, damaged
from lattice_genome.core.files import check_readable
from lattice_genome.core.phase import Phase
from lattice_genome.core.progress import loading

#: Space group and atoms of the three structures of metals.
_FCC = 225, [(0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)]
_BCC = 229, [(0, 0, 0), (0.5, 0.5, 0.5)]
_HCP = 194, [(1 / 3, 2 / 3, 0.25), (2 / 3, 1 / 3, 0.75)]


@cache
def master_pattern(phase: Phase, pixels: int, path: Path | None = None) -> Any:
    """Return a kikuchipy master with zero mean and unit variance, blurred to a detector pixel."""
    with loading():
        import kikuchipy

    if path is not None:
        master = _from_file(path)
    elif _structure(phase) is _FCC and phase.lattice and abs(phase.lattice[0] - 3.56) < 0.06:
        master = kikuchipy.data.nickel_ebsd_master_pattern_small(
            projection="lambert", hemisphere="both"
        )
    else:
        master = _kinematical(phase)
    data = np.asarray(master.data, np.float32)
    width = 0.14 * data.shape[-1] / pixels
    data = gaussian_filter(data, width, axes=(-2, -1))
    master.data = (data - data.mean()) / data.std()
    return master


def _from_file(path: Path) -> Any:
    import kikuchipy

    check_readable(path)
    message = "it is not an EBSD master pattern. Give one made by EMsoft."
    with damaged(path, message):
        master = kikuchipy.load(path, projection="lambert", hemisphere="both")
        if not isinstance(master, kikuchipy.signals.EBSDMasterPattern):
            raise InputError(message)
    return master


def _structure(phase: Phase) -> tuple[int, list[Any]]:
    """Tell a metal's structure from its cell: a metal atom is 2.4 to 3.3 Å wide."""
    a, _, c = (phase.lattice or (0, 0, 0))[:3]
    if phase.laue == "m-3m" and 2.8 < a < 4.2:
        return _BCC if a < 3.4 else _FCC
    if phase.laue == "6/mmm" and 2.2 < a < 3.7 and 1.5 < c / a < 1.9:
        return _HCP
    raise InputError(
        f"the atoms of {phase.describe()} are not known, as it is not an fcc, bcc or hcp metal. "
        "Give a master pattern file for it."
    )


def _kinematical(phase: Phase) -> Any:
    """Simulate the bands with iron's scattering factors, which differ little among metals."""
    from diffpy.structure import Atom, Lattice, Structure
    from diffsims.crystallography import ReciprocalLatticeVector
    from kikuchipy.simulations import KikuchiPatternSimulator
    from orix import crystal_map

    space_group, sites = _structure(phase)
    structure = Structure([Atom("Fe", site) for site in sites], Lattice(*(phase.lattice or ())))
    crystal = crystal_map.Phase(phase.name, space_group=space_group, structure=structure)
    planes = ReciprocalLatticeVector.from_min_dspacing(crystal, 0.7)
    planes.calculate_structure_factor()
    strength = np.abs(planes.structure_factor)
    planes = planes[strength > 0.3 * strength.max()]
    planes.calculate_theta(20e3)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        master = KikuchiPatternSimulator(planes).calculate_master_pattern(200, hemisphere="both")
        return master.as_lambert(show_progressbar=False)
