"""What the network predicts for each kind of label, with its loss and its natural form."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from mlebench_hub.loaders.submission.shapes import CORNERS

from . import UnsupportedTask
from .task import Predictions, PublicTask

MAX_LISTED_CLASSES = 10_000  # with more, the probabilities of a test set would not fit in memory
MIN_BOX_SIDE = 0.01  # of the picture's
BOX_WEIGHT = 5.0


class Head(Protocol):
    truth: Tensor  # an entry for each labelled row
    prior: Tensor  # the outputs that fit best without a look at the picture

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor: ...

    def predict(self, outputs: Tensor, sizes: Tensor) -> list[Any]: ...


class Choice:
    """One of several classes. Beside other labels, a binary one is a single probability."""

    def __init__(self, labels: list[int | None], count: int, is_alone: bool) -> None:
        self.truth = torch.tensor([-1 if label is None else label for label in labels])
        counts = torch.bincount(self.truth[self.truth >= 0], minlength=count) + 0.5
        self.prior = (counts / counts.sum()).log()
        self._is_alone = is_alone

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, truth, ignore_index=-1, reduction="none").mean()

    def predict(self, outputs: Tensor, sizes: Tensor) -> list[Any]:
        if len(self.prior) > MAX_LISTED_CLASSES:
            return list(outputs.argmax(1).numpy())
        probabilities = outputs.double().softmax(1).numpy()
        is_single = len(self.prior) == 2 and not self._is_alone
        return list(probabilities[:, 1] if is_single else probabilities)


class Tags:
    """Any number of classes."""

    def __init__(self, labels: list[list[int] | None], count: int) -> None:
        self.truth = torch.zeros(len(labels), count, dtype=torch.bool)
        for flags, classes in zip(self.truth, labels, strict=True):
            flags[classes or []] = True
        self.prior = _log_odds(self.truth)

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return _binary_loss(outputs, truth.float())

    def predict(self, outputs: Tensor, sizes: Tensor) -> list[Any]:
        return list(outputs.sigmoid().numpy())


class Number:
    """It is learned in standard deviations, and predicted within the range that train has."""

    def __init__(self, labels: list[float | None]) -> None:
        values = np.array(labels, float)
        self._mean, self._scale = np.nanmean(values), np.nanstd(values) or 1
        self._range = np.nanmin(values), np.nanmax(values)
        self.truth = torch.tensor((values - self._mean) / self._scale).float()
        self.prior = torch.zeros(1)

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return ((outputs[:, 0] - truth.nan_to_num()).square() * truth.isfinite()).mean()

    def predict(self, outputs: Tensor, sizes: Tensor) -> list[Any]:
        values = outputs[:, 0].double().numpy() * self._scale + self._mean
        return list(values.clip(*self._range))


class Boxes:
    """For each class, at most one box in the left half of the picture and one in the right.

    That suits chest X-rays, and is no general detector. A class may also come without a box.
    """

    def __init__(self, labels: list[list[list[Any]]], sizes: Tensor, count: int | None) -> None:
        self._has_classes = count is not None
        # For each class and half: whether it is there, the box's centre, and the box's sides.
        truth = np.full((len(labels), 2 * (count or 1), 5), np.nan, np.float32)
        truth[..., 0] = 0
        for slots, boxes, size in zip(truth, labels, sizes.numpy(), strict=True):
            for label, *corners in boxes:
                first, last = np.array(corners, float).reshape(2, 2) / size
                centre = (first + last) / 2
                slots[2 * label + (centre[0] > 0.5)] = 1, *centre, *(last - first)
        self.truth = torch.from_numpy(truth)
        self._seen = self.truth[..., 0].any(0).nonzero()[:, 0].tolist()
        typical = self.truth[..., 1:].nanmedian(0).values.nan_to_num()
        self.prior = torch.column_stack([_log_odds(self.truth[..., 0]), typical]).flatten()

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        outputs, boxes = outputs.reshape(truth.shape), truth[..., 1:]
        errors = (outputs[..., 1:] - boxes.nan_to_num()).abs() * boxes.isfinite()
        presence = _binary_loss(outputs[..., 0], truth[..., 0])
        return presence + BOX_WEIGHT * errors.mean(2).sum(1).mean()

    def predict(self, outputs: Tensor, sizes: Tensor) -> list[Any]:
        slots = outputs.reshape(len(outputs), -1, 5)[:, self._seen]
        centres, halves = slots[..., 1:3], slots[..., 3:].clamp(min=MIN_BOX_SIDE) / 2
        corners = [(centres + way * halves).clamp(0, 1) * sizes[:, None] for way in (-1, 1)]
        classes = (torch.tensor(self._seen) // 2).expand(len(slots), -1)[..., None]
        fields = [classes] * self._has_classes + [slots[..., :1].sigmoid(), *corners]
        return list(torch.cat(fields, 2).numpy())


def _log_odds(flags: Tensor) -> Tensor:
    return torch.logit((flags.sum(0) + 0.5) / (len(flags) + 1))


def _binary_loss(outputs: Tensor, truth: Tensor) -> Tensor:
    total = functional.binary_cross_entropy_with_logits(outputs, truth, reduction="sum")
    return total / len(outputs)


def _box_labels(table: pa.Table, name: str) -> list[list[list[Any]]]:
    """Each row's boxes, as a class and four corners."""
    if name == "boxes":
        return [
            [[0, *map(box.get, CORNERS)] for box in row or ()] for row in table[name].to_pylist()
        ]
    rows = table.select([name, *CORNERS]).to_pylist()
    return [list(map(list, zip(*row.values(), strict=True))) for row in rows]


def label_names(task: PublicTask) -> list[str]:
    """The columns of train that there is a head for."""
    names = dict.fromkeys([*task.loader.labels, *task.loader.targets])
    found = [name for name in names if name in task.train.features and _builder(task, name)]
    if not found:
        raise UnsupportedTask("its targets are not classes, numbers or boxes of findings")
    return found


def _builder(task: PublicTask, name: str) -> Callable[[pa.Table, Tensor, bool], Head] | None:
    feature, kind = task.train.features[name], task.train.data.schema.field(name).type
    classes = getattr(getattr(feature, "feature", feature), "names", None)
    count, is_list = len(classes) if classes else None, pa.types.is_list(kind)
    has_corners = classes and is_list and set(CORNERS) <= set(task.train.column_names)
    if has_corners or (name == "boxes" and is_list and CORNERS[0] in str(kind)):
        return lambda table, sizes, _: Boxes(_box_labels(table, name), sizes, count)
    if count and is_list:
        return lambda table, *_: Tags(table[name].to_pylist(), count)
    if count:
        return lambda table, _, is_alone: Choice(table[name].to_pylist(), count, is_alone)
    if pa.types.is_floating(kind):
        return lambda table, *_: Number(table[name].to_pylist())
    if task.columns and name not in task.columns:  # the sample has a column for each class
        position = {label: at for at, label in enumerate(task.columns)}
        return lambda table, *_: Choice(
            [position.get(str(label)) for label in table[name].to_pylist()], len(position), True
        )
    return None


class Heads:
    """All of a task's labels, whose outputs lie side by side."""

    def __init__(self, task: PublicTask, rows: list[int], sizes: Tensor) -> None:
        table, names = task.train.data.table.take(rows), label_names(task)
        builders = {name: build for name in names if (build := _builder(task, name))}
        self.by_name = {name: b(table, sizes, len(names) == 1) for name, b in builders.items()}
        self.prior = torch.cat([head.prior for head in self.by_name.values()])
        self._widths = [len(head.prior) for head in self.by_name.values()]
        only = self.by_name[names[0]] if len(names) == 1 else None
        self.has_threshold = isinstance(only, Tags) or (
            isinstance(only, Choice) and self._widths == [2]
        )
        self._sums_to_one = task.metric == "log_loss" and len(names) > 1

    def loss(self, outputs: Tensor, rows: Tensor) -> Tensor:
        parts = zip(self.by_name.values(), outputs.split(self._widths, 1), strict=True)
        losses = [head.loss(part, head.truth[rows].to(part.device)) for head, part in parts]
        return torch.stack(losses).sum()

    def predict(self, outputs: Tensor, sizes: Tensor) -> Predictions:
        parts = zip(self.by_name.items(), outputs.split(self._widths, 1), strict=True)
        found = {name: head.predict(part, sizes) for (name, head), part in parts}
        if self._sums_to_one:
            sums = np.sum(list(found.values()), axis=0)
            return {name: list(np.array(values) / sums) for name, values in found.items()}
        return found
