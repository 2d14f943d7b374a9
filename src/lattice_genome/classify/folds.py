"""Which windows are held out together, so that no score comes from leakage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lattice_genome.core.compute import Array
from lattice_genome.core.errors import InputError

FOLDS, AREAS = 5, 4


@dataclass(frozen=True)
class Folds:
    """Each window's fold, and how each class was split.

    `strips` numbers the strips of windows in a map that had to be split by area, and is NaN
    elsewhere. A strip next to a held-out one shares grains with it, and is left out of training.
    """

    folds: Array
    strips: Array
    split_by: list[str]

    def splits(self, labels: Array) -> Iterator[tuple[Array, Array]]:
        """Yield masks of the windows to train on and to test on."""
        for fold in np.unique(self.folds):
            test = self.folds == fold
            train = ~test
            for label in np.unique(labels):
                own = labels == label
                beside = own & np.isin(self.strips, self.strips[own & test][:, None] + [-1, 1])
                if np.sum(own & train & ~beside) >= 2:
                    train &= ~beside
            yield train, test


def make_folds(
    classes: Sequence[str], labels: Array, specimens: Array, files: Array, places: Array
) -> Folds:
    """Split each class by specimen if it has several, else by file, else by areas of its one map."""
    groups, strips, split_by = np.empty(len(labels), object), np.full(len(labels), np.nan), []
    for label, name in enumerate(classes):
        own = labels == label
        if len(set(specimens[own])) > 1:
            how, values = "specimen", specimens[own]
        elif len(set(files[own])) > 1:
            how, values = "file", files[own]
        else:
            # The same area of all sections stays together.
            strips[own] = max(places[own, 1:].T, key=lambda index: len(set(index)))
            rank = np.unique(strips[own], return_inverse=True)[1]
            how = "area"
            values = label * AREAS + rank * min(AREAS, rank.max() + 1) // (rank.max() + 1)
        if len(set(values)) < 2:
            raise InputError(
                f"class {name!r} has too little area to both train and test on. Add a map, "
                "leave out maps of a coarser step, or use a smaller --window."
            )
        groups[own] = [f"{how} {value}" for value in values]
        split_by.append(how)
    fold_of: dict[str, int] = {}
    for label in range(len(classes)):
        own_groups = list(dict.fromkeys(groups[labels == label]))
        for group in own_groups:
            used = [fold_of[g] for g in own_groups if g in fold_of]
            fold_of.setdefault(group, min(range(FOLDS), key=used.count))
        if len({fold_of[group] for group in own_groups}) < 2:  # specimens shared between classes
            fold_of[own_groups[-1]] = FOLDS + label
    return Folds(np.array([fold_of[group] for group in groups]), strips, split_by)
