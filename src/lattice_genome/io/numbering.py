"""The order of files whose names hold numbers: pattern images, or serial sections."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError


def name_numbers(names: Sequence[str]) -> tuple[list[str], Array]:
    """Return the largest family of names that differ in numbers alone, ordered by those numbers,
    and a column for each number that varies.
    """
    families = defaultdict(list)
    for name in names:
        stem = name.rpartition(".")[0].lower()
        families[re.sub(r"\d+", "#", stem)].append(
            ([int(n[-18:]) for n in re.findall(r"\d+", stem)], name)
        )
    numbers, family = zip(*sorted(max(families.values(), key=lambda f: len(f))))
    table = np.array(numbers, np.int64)
    if len(np.unique(table, axis=0)) < max(2, len(table)):
        raise InputError(
            "its files are not numbered one by one, so their order is not known. Number them."
        )
    return list(family), table[:, np.ptp(table, axis=0) > 0]
