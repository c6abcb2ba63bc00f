"""The training loop, whose learning rate follows the clock if time is shorter than the epochs."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .heads import Heads
from .network import Network

WARM_UP = 0.05  # of the schedule
CHECKS = 5  # of the validation loss, at most
WEIGHT_DECAY = 0.05
HEAD_RATE = 5  # times the learning rate, as the head starts from nothing


class Optimizer:
    def __init__(self, network: Network) -> None:
        groups = [{"params": part.parameters()} for part in (network.backbone, network.head)]
        self._adam = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        is_half = network.dtype == torch.float16  # its small gradients would become 0
        self._scaler = torch.GradScaler(network.device.type, 1024, enabled=is_half)

    def step(self, loss: Tensor, learning_rate: float) -> float:
        """Returns the loss, and so waits for a GPU to finish."""
        for group, factor in zip(self._adam.param_groups, (1, HEAD_RATE), strict=True):
            group["lr"] = factor * learning_rate
        self._scaler.scale(loss).backward()
        self._scaler.step(self._adam)
        self._scaler.update()
        self._adam.zero_grad()
        return float(loss.item())


def seconds_per_row(network: Network, side: int, batch: int, slices: int) -> float:
    """Time training steps on a copy. The first only warms up."""
    trial = copy.deepcopy(network).train()
    trial.side, optimizer = side, Optimizer(trial)
    pixels = torch.randint(256, (batch, slices, side, side, 3), dtype=torch.uint8)
    for _ in range(2):
        start = time.monotonic()
        optimizer.step(trial(pixels).square().mean(), learning_rate=0)
    return (time.monotonic() - start) / batch


@dataclass(frozen=True)
class Labelled:
    """The rows of train that were decoded. `training` and `validation` are places among them."""

    rows: list[int]
    pixels: Any  # in a file on disk
    sizes: Tensor
    training: Tensor
    validation: Tensor


@dataclass(frozen=True)
class Trainer:
    network: Network
    heads: Heads
    data: Labelled
    batch: int

    def fit(self, epochs: float, learning_rate: float, end: Callable[[float], float]) -> int:
        """Leaves the weights with the lowest validation loss, and returns the number of steps.

        `end` says when to stop, given the seconds that training now takes for a row.
        """
        optimizer, count = Optimizer(self.network), len(self.data.training)
        steps = math.ceil(epochs * count / self.batch)
        start = time.monotonic()
        best_loss, best_weights, last_check = math.inf, None, 0
        pace = progress = checked = 0.0
        for step, rows in enumerate(self._batches(), start=1):
            before = time.monotonic()
            loss = self.heads.loss(self.network.train()(self._pixels_of(rows)), rows)
            optimizer.step(loss, learning_rate * _schedule(max(progress, 0.5 / steps)))
            now = time.monotonic()
            pace += ((now - before) / len(rows) - pace) / min(step, 20)
            # The first steps are slow, and must not use up the schedule.
            by_clock = (now - start) / max(end(pace if step > 2 else 0) - start, 1e-9)
            progress = max(step / steps, by_clock)
            is_due = progress - checked >= 1 / CHECKS and (step - last_check) * self.batch >= count
            if is_due or progress >= 1:
                checked, last_check = progress, step
                held_loss = self.validation_loss() if is_due or best_weights else math.nan
                print(f"Step {step:,}, epoch {step * self.batch / count:.2f}", end="")
                print(
                    "." if math.isnan(held_loss) else f": the validation loss is {held_loss:.4g}."
                )
                if held_loss < best_loss:
                    best_loss, best_weights = held_loss, copy.deepcopy(self.network.state_dict())
            if progress >= 1:
                break
        if best_weights:
            self.network.load_state_dict(best_weights)
        return step

    def validation_outputs(self) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in filter(len, self.data.validation.split(self.batch)):
            yield rows, infer(self.network, self._pixels_of(rows))

    def validation_loss(self) -> float:
        parts = self.validation_outputs()
        total = sum(self.heads.loss(outputs, rows).item() * len(rows) for rows, outputs in parts)
        return total / len(self.data.validation) if len(self.data.validation) else math.nan

    def _batches(self) -> Iterator[Tensor]:
        while True:
            order = self.data.training[torch.randperm(len(self.data.training))]
            yield from (rows for rows in order.split(self.batch) if len(rows) == self.batch)

    def _pixels_of(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.data.pixels[rows.numpy()])


def infer(network: Network, pixels: Tensor) -> Tensor:
    with torch.no_grad():
        outputs: Tensor = network.eval()(pixels).cpu()
    return outputs


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
