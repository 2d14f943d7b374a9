"""Which processor PyTorch should use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lattice_genome.core.errors import InputError

#: PyTorch has one random generator a process, so threads of a worker take turns with it.
_GENERATOR = threading.RLock()


def pick_device(name: str = "auto") -> torch.device:
    """Return the named device. "auto" is a CUDA or Apple GPU if there is one, else the CPU."""
    found = [f"cuda:{n}" for n in range(torch.cuda.device_count() * torch.cuda.is_available())]
    found = ["cuda"] * bool(found) + found + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name.lower() not in ("auto", *found):
        raise InputError(
            f"there is no device {name!r} here. Choose from: auto, {', '.join(found)}."
        )
    return torch.device(found[0] if name.lower() == "auto" else name.lower())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch inside the block, and leave the caller's random numbers as they were."""
    with _GENERATOR, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
