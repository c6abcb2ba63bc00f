"""Choosing the pictures' size and the number of rows, from speeds that are measured first."""

import argparse
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

import pyarrow as pa
import torch

from mlebench_hub.errors import UsageError

from .network import Network
from .pictures import Decoder, unread
from .resources import Resources
from .training import seconds_per_row

SIDES = (64, 96, 128, 160, 224, 320, 384, 512)
WANTED_EPOCHS = 5  # larger pictures are not worth fewer
TRIAL_ROWS = 6
MIN_ROWS = 20
INFERENCE_COST = 0.35  # of a training step
DECODING_SHARE = 0.4  # of the time that the test set leaves
MAX_TEST_SHARE = 0.75  # of the time; if that is too little, its last rows get the prior
JOB_SECONDS = 0.02  # a shorter job would cost more to hand over than to do


@dataclass(frozen=True)
class Plan:
    decoder: Decoder
    side: int  # of what the network sees; small pictures are enlarged to it
    batch: int
    rows: int  # as many as there is time and room for
    decoding_seconds: float  # for all of those, at most


def make_plan(
    network: Network,
    paths: pa.ChunkedArray,
    rows: list[int],
    test_rows: int,
    settings: argparse.Namespace,
    resources: Resources,
) -> Plan:
    decoder = Decoder(224, settings.slices, resources.cpus)
    with closing(decoder.stream(paths, rows, resources.deadline)) as stream:
        trial = list(islice(stream, TRIAL_ROWS))
    if not trial:
        raise unread("training", resources.deadline)
    native = int(median(max(one.size) for one in trial))
    slices = max(len(one.pixels) for one in trial)
    decoding = median(one.seconds for one in trial)
    batch = max((64 if network.device.type == "cuda" else 32) // slices, 2)

    left, per_row = resources.seconds_left, decoding / resources.cpus
    spare = left - min(test_rows * per_row, MAX_TEST_SHARE * left)
    count = min(len(rows), int(DECODING_SHARE * spare / per_row))
    seconds = spare - count * per_row
    work = min(settings.epochs, WANTED_EPOCHS) * count + INFERENCE_COST * test_rows

    given = network.fixed_side or settings.image_size
    largest = max(native, min(4 * native, 224), SIDES[0])
    first, *larger = [given] if given else [s for s in SIDES if s <= largest]
    side, (batch, pace) = first, _largest_batch(network, first, batch, slices)
    with suppress(torch.OutOfMemoryError):
        for candidate in larger:
            has_room = count * slices * 3 * min(candidate, native) ** 2 <= resources.disk / 2
            # A CPU's time grows with the pixels, but a GPU may do twice as many for nothing.
            growth = (candidate / side) ** 2 / 2 if network.device.type == "cpu" else 1
            if not has_room or pace * growth * work > seconds:
                break
            if (slower := seconds_per_row(network, candidate, batch, slices)) * work > seconds:
                break
            side, pace = candidate, slower

    stored = min(side, native)
    room = resources.disk / 2 / (slices * 3 * stored**2)
    rows_per_job = max(min(int(JOB_SECONDS / decoding), 64), 1)
    return Plan(
        replace(decoder, side=stored, slices=slices, rows_per_job=rows_per_job),
        side,
        batch,
        rows=max(int(min(room, seconds / pace, min(settings.epochs, 1) * len(rows))), MIN_ROWS),
        decoding_seconds=DECODING_SHARE * spare,
    )


def _largest_batch(network: Network, side: int, batch: int, slices: int) -> tuple[int, float]:
    """Halves the batch until it fits in the GPU's memory, and gives its seconds per row too."""
    while batch >= 2:  # batch normalization needs two
        with suppress(torch.OutOfMemoryError):
            return batch, seconds_per_row(network, side, batch, slices)
        batch = 2 if batch == 3 else batch // 2
    raise UsageError(
        f"The GPU has too little free memory for pictures of {side} x {side} pixels.",
        hint="Set a smaller model or image_size, or fewer slices.",
    )
