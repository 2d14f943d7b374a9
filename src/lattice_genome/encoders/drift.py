"""Which drift of the pattern centre is removed, and how to tell the user. It needs no PyTorch."""

import numpy as np

from lattice_genome.core.compute import Array

#: A drift is removed once it moves patterns by this share of their side across the map. A smaller
#: one is far below a boundary's contrast, and leaving it lets genes decode to patterns as measured.
LEAST_DRIFT = 0.025


def _moves(drift: Array) -> Array:
    return np.linalg.norm(drift[:, :2], axis=1)


def removed_drift(drift: Array) -> Array:
    return drift * (_moves(drift).max() >= LEAST_DRIFT)


def describe_drift(estimates: dict[str, Array]) -> str:
    """Say what was found, and what was removed, from a genome's estimates."""
    drift, offset = estimates["centre_drift"], estimates["centre_offset"]
    text = "The background, which moves with the beam, was removed from each pattern. "
    if drift.any():
        moves = (
            f"{move:.1%} {where}"
            for move, where in zip(_moves(drift), ("down the map", "across the map"))
            if move
        )
        done = (
            "which was removed"
            if removed_drift(drift).any()
            else f"which is below {LEAST_DRIFT:.1%} and was left in"
        )
        text += (
            f"The pattern centre drifts by {' and '.join(moves)} (as shares of a pattern's side), "
            f"{done}."
        )
    else:
        text += (
            "No drift of the pattern centre was common to the grains, so gradients were left as "
            "they are."
        )
    if offset.any():
        text += (
            f" The patterns were moved by {np.linalg.norm(offset[:2]):.1%} and scaled by "
            f"{offset[2]:+.1%} to match the encoder's pattern centre."
        )
    return text
