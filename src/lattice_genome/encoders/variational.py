"""Training the VAE, on noisy patterns alone."""

import copy
import math

import torch
from torch import Tensor

from lattice_genome.core.progress import loading, task
from lattice_genome.encoders.networks import VAE

BATCH, MOST_STEPS, EPOCHS, CHECK_EVERY = 256, 1800, 40, 100
#: Weight of the recorruption in the target. At 1, fitting the camera's noise would gain nothing.
_RECORRUPTION = 0.5


def kl_divergence(mean: Tensor, log_variance: Tensor, prior: Tensor) -> Tensor:
    """KL(N(mean, variance) || N(0, prior)) for each row, with diagonal covariances."""
    ratio = log_variance - prior.log()
    return 0.5 * (ratio.exp() + mean.square() / prior - 1 - ratio).sum(1)


def fit_vae(network: VAE, train: Tensor, held_out: Tensor, noise: Tensor) -> None:
    """Fit to component scores whose noise has variances `noise`; keep the best held-out state.

    Noise like the camera's is added to the input and taken from the target, which makes their
    errors nearly independent: the network learns to denoise without ever seeing a clean pattern.
    """
    size, device = network.size, train.device
    signal = (train.square().mean(0) - noise).clamp(min=0.02 * noise)
    prior, variance = signal[:size], noise.mean()
    network.gain.data = (signal / (signal + noise))[:size].clone()
    network.log_variance.data = -(1 / prior + 1 / variance).log()
    # Drawing normal numbers at every step would take as long as the step itself.
    normal = torch.randn(8192, train.shape[1] + size).to(device)

    def loss(scores: Tensor, start: int) -> Tensor:
        """The negative evidence lower bound, and a pull of each gene to its denoised scores."""
        extra, draw = normal[start : start + len(scores)].split([len(noise), size], 1)
        extra = extra * noise.sqrt()
        target = scores - _RECORRUPTION * extra
        mean, log_variance = network.posterior(scores + extra)
        rebuilt = network.decode(mean + draw * (log_variance / 2).exp())
        error = (rebuilt - target).square().sum(1) + (mean - target[:, :size]).square().sum(1)
        return (error / (2 * variance) + kl_divergence(mean, log_variance, prior)).mean()

    steps = CHECK_EVERY * math.ceil(min(MOST_STEPS, EPOCHS * len(train) / BATCH) / CHECK_EVERY)
    weights = [p for p in network.parameters() if p.ndim == 2]
    others = [p for p in network.parameters() if p.ndim == 1]
    groups = [{"params": weights, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    with loading():  # the first optimiser imports much of PyTorch
        optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=device.type != "mps")
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    best, state = math.inf, copy.deepcopy(network.state_dict())
    with task("Training the encoder", steps) as advance:
        for step in range(1, steps + 1):
            batch = train[torch.randint(len(train), (min(BATCH, len(train)),)).to(device)]
            optimiser.zero_grad()
            loss(batch, int(torch.randint(len(normal) - BATCH, ()))).backward()
            optimiser.step()
            schedule.step()
            advance(1)
            if step % CHECK_EVERY == 0:
                with torch.no_grad():
                    if (score := float(loss(held_out, 0))) < best:
                        best, state = score, copy.deepcopy(network.state_dict())
    network.load_state_dict(state)
