"""Take a whole scan through an encoder."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lattice_genome.core.compute import Array, batches, threaded
from lattice_genome.core.devices import pick_device
from lattice_genome.core.errors import about
from lattice_genome.core.genome import Genome
from lattice_genome.core.patterns import Patterns
from lattice_genome.core.progress import task
from lattice_genome.core.scan import Scan
from lattice_genome.encoders.background import band_share, estimate_correction
from lattice_genome.encoders.binning import read_binned
from lattice_genome.encoders.correction import Correction
from lattice_genome.encoders.encoder import Encoder, check_detector
from lattice_genome.encoders.sampling import draw_sample

BATCH, READ_AHEAD = 512, 4096
CALIBRATION_SAMPLE = 256


@dataclass(frozen=True)
class Calibration:
    """What is estimated for one scan before it is encoded.

    `scale` makes its bands as strong as those that the encoder was trained on, whatever its noise.
    """

    correction: Correction
    scale: float

    def arrays(self) -> dict[str, Array]:
        flat, offset = self.correction.flat.cpu().numpy(), self.correction.offset.cpu().numpy()
        return {"flat_field": flat, "offset": offset, "band_scale": np.array([self.scale])}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Calibration":
        correction = Correction(torch.tensor(arrays["flat_field"]), torch.tensor(arrays["offset"]))
        return cls(correction, float(arrays["band_scale"][0]))


def calibrate(encoder: Encoder, scan: Scan) -> Calibration:
    """The encoder's own background is kept, unless this scan's lets it reconstruct better."""
    shape = encoder.correction.shape
    with about(scan.name):
        check_detector(scan.require_patterns().source.shape, shape)
        sample = draw_sample(scan, CALIBRATION_SAMPLE, CALIBRATION_SAMPLE, np.random.default_rng(0))
        correction = estimate_correction(sample.first, sample.second, shape, encoder.correction)

    @torch.no_grad()
    def attempt(correction: Correction) -> tuple[float, Calibration]:
        images = correction(sample.first)
        share = band_share(images, correction(sample.second))
        scale = math.sqrt(encoder.facts["band_share"] / share)
        error = encoder.express(images, scale)[1].nan_to_num(1).mean()
        return float(error), Calibration(correction, scale)

    return min(attempt(encoder.correction), attempt(correction), key=lambda tried: tried[0])[1]


def encode_blocks(
    encoder: Encoder,
    calibration: Calibration,
    patterns: Patterns,
    blocks: Iterable[Array],
    device: str,
) -> Iterator[tuple[Array, Array]]:
    """Yield the genes and errors of each block of records, reading one while the last computes."""
    processor = pick_device(device)
    if processor.type != "cpu":
        encoder, calibration = copy.deepcopy((encoder, calibration))
    encoder, correction = encoder.to(processor), calibration.correction.to(processor)

    def read(records: Array) -> tuple[Array, Array]:
        return records >= 0, read_binned(patterns, records[records >= 0])

    for stored, binned in threaded(read, blocks, threads=1):
        genes = np.full((len(stored), encoder.size), np.nan, np.float32)
        errors, places = np.full(len(stored), np.nan, np.float32), np.flatnonzero(stored)
        with torch.inference_mode():
            for part in batches(len(places), BATCH if processor.type == "cpu" else len(places)):
                images = correction(torch.from_numpy(binned[part]).to(processor))
                found = encoder.express(images, calibration.scale)
                genes[places[part]], errors[places[part]] = (
                    values.cpu().numpy() for values in found
                )
        yield genes, errors


def assemble(
    encoder: Encoder, scan: Scan, calibration: Calibration, genes: Any, errors: Array
) -> Genome:
    errors = errors.reshape(scan.grid.shape)
    origin = {"scan": str(scan.origin.path.resolve()) if scan.origin.path else None}
    origin["encoder"] = encoder.facts  # type: ignore[assignment]
    valid = np.isfinite(errors)
    return Genome(
        genes, scan.grid, valid, encoder.space, None, errors, origin, calibration.arrays()
    )


def encode_scan(encoder: Encoder, scan: Scan, device: str) -> Genome:
    patterns, calibration = scan.require_patterns(), calibrate(encoder, scan)
    records = patterns.records.ravel()
    genes, errors = (
        np.empty((len(records), encoder.size), np.float32),
        np.empty(len(records), np.float32),
    )
    parts = batches(len(records), READ_AHEAD)
    found = encode_blocks(encoder, calibration, patterns, (records[part] for part in parts), device)
    with task("Encoding", len(records), "patterns") as advance:
        for part, block in zip(parts, found):
            genes[part], errors[part] = block
            advance(part.stop - part.start)
    return assemble(encoder, scan, calibration, genes.reshape(*scan.grid.shape, -1), errors)
