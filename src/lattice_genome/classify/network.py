"""The second paper's convolutional network, and how it is trained."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from lattice_genome.core.compute import Array
from lattice_genome.core.devices import pick_device, seeded

BATCH, MOST_EPOCHS, PATIENCE, LEARNING_RATE = 32, 50, 5, 1e-3
#: The paper's table 2, with the two penalties that its table 3 uses as well.
_PENALTIES = (0.01, 0.1, 0.2, 0.25, 0.3, 0.5, 0.75, 1.0)
RANGES: dict[str, tuple[float, ...]] = {
    "filters_1": (8, 16, 32),
    "filters_2": (8, 16, 32),
    "dense_1": (128, 256, 512),
    "dense_2": (64, 128, 256, 512),
    "dense_3": (32, 64, 128, 256),
    "dropout": (0.1, 0.2, 0.3, 0.5, 0.75),
    "l1": _PENALTIES,
    "l2": _PENALTIES,
}


@dataclass(frozen=True)
class Architecture:
    """The columns of the paper's table 2. The defaults are its best for spectral genes."""

    filters_1: int = 32
    filters_2: int = 8
    dense_1: int = 128
    dense_2: int = 64
    dense_3: int = 64
    dropout: float = 0.1
    l1: float = 0.01
    l2: float = 0.1


def build_network(
    design: Architecture, side: int, classes: int, channels: int = 4
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for filters in (design.filters_1, design.filters_2):
        layers += [nn.Conv2d(channels, filters, 3, stride=2, padding=1), nn.ReLU()]
        layers += [nn.BatchNorm2d(filters), nn.MaxPool2d(3, ceil_mode=True)]
        channels, side = filters, math.ceil(math.ceil(side / 2) / 3)
    layers, width = [*layers, nn.Flatten()], channels * side**2
    for units in (design.dense_1, design.dense_2, design.dense_3):
        layers, width = [*layers, nn.Linear(width, units), nn.ReLU()], units
    return nn.Sequential(*layers, nn.Dropout(design.dropout), nn.Linear(width, classes))


def split(count: int, seed: int) -> list[Array]:
    """Shuffle windows into the paper's 64% for training, 16% for validation and 20% for the test."""
    return np.split(
        np.random.default_rng(seed).permutation(count), [int(0.64 * count), int(0.8 * count)]
    )


def train_network(
    design: Architecture,
    windows: Array,
    labels: Array,
    parts: list[Array],
    *,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, float]:
    """Train on the first of three `parts` until the second stops improving; return accuracies.

    `windows` is (window, row, column, channel). The L1 penalty is on the first convolution's
    weights and the L2 penalty on the second's.
    """
    processor, classes = pick_device(device), torch.from_numpy(labels).long()

    def forward(index: Array) -> tuple[Tensor, Tensor]:
        images = torch.from_numpy(windows[index]).to(processor).permute(0, 3, 1, 2)
        logits, truth = network(images), classes[index].to(processor)
        accuracy = (logits.argmax(1) == truth).float().mean()
        return nn.functional.cross_entropy(logits, truth), accuracy

    @torch.no_grad()
    def evaluate(index: Array) -> list[float]:
        network.eval()
        pieces = np.array_split(index, -(-len(index) // 128))
        scores = [[float(score) for score in forward(piece)] for piece in pieces]
        return list(np.average(scores, 0, [len(piece) for piece in pieces]))

    with seeded(seed):
        network = build_network(design, windows.shape[1], int(labels.max()) + 1, windows.shape[-1])
        network.to(processor, memory_format=torch.channels_last)  # type: ignore[call-overload]
        first, second = (layer.weight for layer in network if isinstance(layer, nn.Conv2d))
        optimiser = torch.optim.Adam(
            network.parameters(), LEARNING_RATE, fused=processor.type != "mps"
        )
        rng = np.random.default_rng(seed)
        best = math.inf
        best_epoch = 0
        state = network.state_dict()
        for epoch in range(MOST_EPOCHS):
            network.train()
            for batch in np.array_split(rng.permutation(parts[0]), -(-len(parts[0]) // BATCH)):
                penalty = design.l1 * first.abs().sum() + design.l2 * second.square().sum()
                optimiser.zero_grad()
                (forward(batch)[0] + penalty).backward()
                optimiser.step()
            if (loss := evaluate(parts[1])[0]) < best:
                best, best_epoch, state = loss, epoch, copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= PATIENCE:
                break
    network.load_state_dict(state)
    scores = {
        name: float(evaluate(part)[1]) for name, part in zip(("train", "validation", "test"), parts)
    }
    return scores | {"epochs": epoch + 1}
