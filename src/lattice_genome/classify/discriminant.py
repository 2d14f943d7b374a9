"""Linear discriminant analysis that also knows how far a window is from everything it saw."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from lattice_genome.core.compute import Array

_LEAST_SHRINKAGE = 0.05


@dataclass(frozen=True)
class Discriminant:
    """Class means, and the transform under which the classes' shared scatter is a unit sphere."""

    means: Array
    whitening: Array

    @classmethod
    def fit(cls, features: Array, labels: Array, classes: int) -> "Discriminant":
        """Every class counts alike, however many windows it has."""
        from sklearn.covariance import ledoit_wolf_shrinkage

        means = np.array([features[labels == c].mean(0) for c in range(classes)])
        scatter = features - means[labels]
        # A feature that happened not to vary must not decide alone.
        scale = np.sqrt(scatter.var(0) + 0.01 * features.var(0) + 0.01 * scatter.var() + 1e-8)
        scatter = scatter / scale
        few = scatter.shape[1] / (scatter.shape[1] + 20 * (len(scatter) - classes))
        shrinkage = max(ledoit_wolf_shrinkage(scatter, assume_centered=True), few, _LEAST_SHRINKAGE)
        values, vectors = np.linalg.eigh(scatter.T @ scatter / len(scatter))
        return cls(means, vectors / np.sqrt((1 - shrinkage) * values + shrinkage) / scale[:, None])

    def distances(self, features: Array) -> Array:
        """Squared Mahalanobis distance of each window to each class."""
        windows, means = features @ self.whitening, self.means @ self.whitening
        return np.transpose([np.sum((windows - mean) ** 2, 1) for mean in means])


def log_probabilities(distances: Array, temperature: float) -> Array:
    """Distances count by their logarithm, so that a window far from every class stays unsure."""
    return np.asarray(log_softmax(-np.log(distances + 1) / temperature, axis=1))


def fit_temperature(distances: Array, labels: Array) -> float:
    """Calibrate on held-out windows. Platt's soft targets keep a flawless test from giving 100%."""
    counts, classes = np.bincount(labels), distances.shape[1]
    doubt = 1 / (len(labels) + 2)
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def loss(log_temperature: float) -> float:
        each = np.sum(targets * log_probabilities(distances, np.exp(log_temperature)), 1)
        return -float(np.sum(each / counts[labels]))

    return float(np.exp(minimize_scalar(loss, bounds=(-10, 5), method="bounded").x))
