"""Train the default classifier, and score it on what it has not seen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lattice_genome.classify.classifier import Classifier
from lattice_genome.classify.discriminant import Discriminant, fit_temperature
from lattice_genome.classify.features import Describer
from lattice_genome.classify.folds import make_folds
from lattice_genome.classify.windows import LEAST_POINTS, cut_windows, step_of, window_counts
from lattice_genome.core.errors import InputError, about
from lattice_genome.core.genome import Genome
from lattice_genome.core.progress import log, task
from lattice_genome.embeddings.spaces import common_space, move_to, name_of

if TYPE_CHECKING:
    from lattice_genome.encoders.encoder import Encoder

WINDOW, SMALLEST_WINDOW, LARGEST_WINDOW = 64, 8, 512
#: A window is novel if it lies this much further from every class than 99% of the class's own.
_MARGIN = 1.5
_FEW = 8


def _default_window(genomes: Sequence[Genome], labels: Sequence[int], step: float) -> int:
    """The usual window, halved until every class has a few."""
    side = WINDOW
    while side > 16:
        counts = [np.prod(window_counts(genome.grid, side, step)) for genome in genomes]
        if np.bincount(labels, counts).min() >= 4:
            break
        side //= 2
    return side


def _common_step(genomes: Sequence[Genome]) -> float:
    """The coarsest map's step. The user is told if that discards much of another."""
    steps = [step_of(genome.grid) for genome in genomes]
    coarse, fine = int(np.argmax(steps)), int(np.argmin(steps))
    if steps[coarse] > 1.5 * steps[fine]:
        left = (round(n * steps[fine] / steps[coarse]) for n in genomes[fine].grid.shape[-2:])
        log.warning(
            "All maps are sampled at %.3g µm, the step of %s. That leaves %d x %d points of %s.",
            steps[coarse], name_of(genomes[coarse], coarse), *left, name_of(genomes[fine], fine),
        )  # fmt: skip
    return steps[coarse]


def train_classifier(
    genomes: Sequence[Genome],
    classes: Sequence[str],
    *,
    specimens: Sequence[str] | None = None,
    rotations: Sequence[float] | None = None,
    window: int | None = None,
    ignore_rotation: bool = False,
    seed: int = 0,
    encoder: "Encoder | None" = None,
) -> Classifier:
    """Train on genomes of one space, with the class of each.

    Parameters
    ----------
    specimens
        The specimen of each genome. Those of one specimen are held out together.
    rotations
        Degrees by which to turn each sample about its normal, from x towards y.
    window
        Side of a window in points of the coarsest map: 64, or less if the maps are small.
    ignore_rotation
        Give the same answer however a sample is turned about its normal.
    encoder
        The encoder of pattern genes, to be kept with the classifier.
    """
    names, labels = np.unique([str(name) for name in classes], return_inverse=True)
    specimens = [""] * len(genomes) if specimens is None else specimens
    rotations = [0.0] * len(genomes) if rotations is None else rotations
    if len(names) < 2 or {len(classes), len(specimens), len(rotations)} != {len(genomes)}:
        raise InputError("give maps of at least two classes, and one class for each map.")
    space, step = common_space(genomes), _common_step(genomes)
    side = _default_window(genomes, labels.tolist(), step) if window is None else window
    if not SMALLEST_WINDOW <= side <= LARGEST_WINDOW:
        raise InputError(
            f"the window is {side}. Give {SMALLEST_WINDOW} to {LARGEST_WINDOW} points."
        )
    with task("Describing windows", len(genomes)) as advance:
        moved, sample, each = [], [], max(1, 2**22 // (len(genomes) * side**2))
        for index, (genome, rotation) in enumerate(zip(genomes, rotations)):
            with about(name_of(genome, index)):
                moved.append(move_to(genome, space, genomes[0].size))
                if (first := next(cut_windows(moved[-1], side, step, rotation), None)) is None:
                    raise InputError(
                        f"no window of it has {LEAST_POINTS} valid points at a step of {step:g} "
                        "µm. Leave it out."
                    )
                sample.append(first[:: -(-len(first.genes) // each)])
        describer, rows = Describer.fit(sample, space, ignore_rotation, seed), []
        for index, (genome, rotation) in enumerate(zip(moved, rotations)):
            for cut in cut_windows(genome, side, step, rotation):
                rows.append(
                    (describer(cut), cut.places, cut.filled, np.full(len(cut.genes), index))
                )
            advance(1)
    features, places, filled, files = map(np.concatenate, zip(*rows))
    truth, distances = labels[files], np.empty((len(files), len(names)))
    folds = make_folds(names.tolist(), truth, np.array(specimens, str)[files], files, places)
    for train, test in folds.splits(truth):
        fitted = Discriminant.fit(features[train], truth[train], len(names))
        distances[test] = fitted.distances(features[test])
    if (counts := np.bincount(truth)).min() < _FEW:
        log.warning(
            "Class %s has only %d windows, so the score and the probabilities are unsure. Add "
            "maps.",
            names[counts.argmin()],
            counts.min(),
        )
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (truth, distances.argmin(1)), 1)
    validation = {
        "confusion": confusion.tolist(),
        "accuracy": float(confusion.trace() / confusion.sum()),
        "balanced_accuracy": float(np.mean(confusion.diagonal() / confusion.sum(1))),
        "split_by": folds.split_by,
    }
    reach = [
        _MARGIN * np.quantile((distances[:, c] * filled)[truth == c], 0.99)
        for c in range(len(names))
    ]
    discriminant = Discriminant.fit(features, truth, len(names))
    temperature = fit_temperature(distances, truth)
    return Classifier(
        tuple(names.tolist()),
        space,
        side,
        step,
        describer,
        discriminant,
        temperature,
        np.array(reach),
        validation,
        encoder,
    )
