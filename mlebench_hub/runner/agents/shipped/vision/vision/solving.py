"""The steps of a run: plan, decode, train, validate, predict."""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import UsageError

from . import UnsupportedTask
from .heads import Heads, label_names
from .network import Network
from .pictures import Decoded, paths_in, picture_column, spread, unread
from .planning import INFERENCE_COST, MAX_TEST_SHARE, Plan, make_plan
from .resources import Resources
from .task import Predictions, PublicTask
from .training import Labelled, Trainer, infer

MAX_VALIDATION_ROWS = 5000
CAUTION = 1.5  # the test set gets this much more time than it seems to need
THRESHOLDS = (0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def solve(
    task: PublicTask, settings: argparse.Namespace, resources: Resources, scratch: Path
) -> None:
    column = picture_column(task)
    print(f"Learning {', '.join(label_names(task))} from the column {column}.")
    torch.set_num_threads(resources.cpus)
    torch.manual_seed(settings.seed)
    network, paths = Network(settings), paths_in(task.train, column)

    order = torch.randperm(len(task.train)).numpy()
    plan = make_plan(network, paths, order.tolist(), len(task.test), settings, resources)
    network.side = plan.side
    start = time.monotonic()
    labelled = _decode_labelled(task, paths, order[: plan.rows], plan, scratch / "pixels")
    decoding = (time.monotonic() - start) / len(labelled.rows)
    held_out, count = len(labelled.validation), len(labelled.training)
    print(
        f"Training on {count:,} and validating on {held_out:,} of {len(task.train):,} rows, each "
        f"as {pluralize(plan.decoder.slices, 'picture')} of {plan.side} x {plan.side} pixels."
    )

    heads = Heads(task, labelled.rows, labelled.sizes)
    prior = heads.predict(heads.prior[None], labelled.sizes.median(0).values[None])
    predictions = {name: items * len(task.test) for name, items in prior.items()}
    start = time.monotonic()
    try:
        task.submit(predictions)
    except UsageError as error:
        raise UnsupportedTask(f"its submission has another form ({error.message})") from None
    deadline = resources.deadline - 2 * (time.monotonic() - start)
    print("Submitted the training set's averages, until there is something better.")

    most = MAX_TEST_SHARE * resources.seconds_left

    def end_of_training(pace: float) -> float:
        inference = INFERENCE_COST * pace * (len(task.test) + 2 * held_out)
        return deadline - min(CAUTION * (inference + decoding * len(task.test)), most)

    network.add_head(heads.prior)
    trainer = Trainer(network, heads, labelled, min(plan.batch, count))
    epochs = max(settings.epochs, 1)  # for less, the plan has taken fewer rows
    steps = trainer.fit(epochs, settings.learning_rate, end_of_training)
    threshold = _validate(task, trainer)

    rows = range(len(task.test))
    stream = plan.decoder.stream(paths_in(task.test, column), rows, deadline)
    predicted = _predict(trainer, stream, plan.decoder.slices, predictions)
    if not predicted:
        raise unread("test", deadline)
    task.submit(_with_threshold(predictions, threshold))
    done = f"{pluralize(predicted, 'row')}, after {pluralize(steps, 'step')}"
    print(f"Submitted the model's predictions for {done}.")
    if missing := len(rows) - predicted:
        print(
            f"The averages stand for {pluralize(missing, 'row')} that time or damage left unread."
        )


def _decode_labelled(task: PublicTask, paths: Any, order: Any, plan: Plan, file: Path) -> Labelled:
    is_held = task.is_held_out
    rows = order[~is_held[order] | (is_held[order].cumsum() <= MAX_VALIDATION_ROWS)]
    slices, side = plan.decoder.slices, plan.decoder.side
    pixels = np.memmap(file, np.uint8, "w+", shape=(len(rows), slices, side, side, 3))
    found, sizes = [], []
    deadline = time.monotonic() + plan.decoding_seconds
    for place, one in enumerate(plan.decoder.stream(paths, rows.tolist(), deadline)):
        pixels[place] = spread(one.pixels, slices)
        found.append(one.row)
        sizes.append(one.size)
    held, kept = (torch.from_numpy(np.flatnonzero(is_held[found] == v)) for v in (True, False))
    if len(kept) < 2:
        raise unread("training", deadline)
    return Labelled(found, np.asarray(pixels), torch.tensor(sizes).float(), kept, held)


def _validate(task: PublicTask, trainer: Trainer) -> float | None:
    """Print the task's metric on the validation rows. For an F1, they also choose a threshold."""
    data, predictions = trainer.data, defaultdict[str, list[Any]](list)
    for rows, outputs in trainer.validation_outputs():
        for name, items in trainer.heads.predict(outputs, data.sizes[rows]).items():
            predictions[name] += items
    split = task.train.select([data.rows[place] for place in data.validation])
    if not predictions or (plain := task.score(split, predictions)) is None:
        print("The validation rows are too few for the task's metric.")
        return None
    scores: dict[float | None, float] = {None: plain}
    for threshold in THRESHOLDS if "f1" in task.metric and trainer.heads.has_threshold else ():
        scores[threshold] = task.score(split, _with_threshold(predictions, threshold)) or 0
    best = max(scores, key=scores.__getitem__)
    chosen = f", with a threshold of {best} that was chosen on them" if best else ""
    print(f"On the validation rows, {task.metric} is {scores[best]:.5g}{chosen}.")
    return best


def _with_threshold(predictions: Predictions, threshold: float | None) -> Predictions:
    if threshold is None:
        return predictions
    [(name, items)] = predictions.items()
    flags = np.array(items) >= threshold
    if flags.shape[1] == 2 and np.allclose(np.sum(items, axis=1), 1):  # one of two classes
        flags[:, 0] = ~flags[:, 1]
    return {name: list(flags.astype(float))}


def _predict(trainer: Trainer, stream: Iterator[Decoded], slices: int, into: Predictions) -> int:
    """Replace the predictions of the rows that come, and count them."""
    count = 0
    while batch := list(islice(stream, trainer.batch)):
        pixels = torch.from_numpy(np.array([spread(one.pixels, slices) for one in batch]))
        sizes = torch.tensor([one.size for one in batch])
        for name, items in trainer.heads.predict(infer(trainer.network, pixels), sizes).items():
            for one, item in zip(batch, items, strict=True):
                into[name][one.row] = item
        count += len(batch)
    return count
