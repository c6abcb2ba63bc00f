"""The task as mlebench-hub's functions see it, made from the public files alone."""

import json
import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import mlebench_hub
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.metrics import NAMED_METRICS
from mlebench_hub.common.files import write_atomically
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.examples import loader_of
from mlebench_hub.loaders.folder import Folder

from . import UnsupportedTask

if TYPE_CHECKING:
    from datasets import Dataset

FOLDS = 10  # the first is for validation
MAX_GUESSED_CLASSES = 20  # whole numbers with more distinct values are a quantity

Predictions = dict[str, list[Any]]  # for each label, an item for each row


class PublicTask:
    """`scratch` gets a data dir whose only content is a link to the public folder."""

    def __init__(self, task_id: str, data: Path, submission: Path, scratch: Path) -> None:
        self._id, self._data, self._submission = task_id, data, submission
        self._definition = None if task_id in Catalog() else scratch / "tasks" / task_id
        self._places: dict[str, Any] = {"data_dir": scratch / "data"}
        (prepared := scratch / "data" / task_id / "prepared").mkdir(parents=True)
        (prepared / "public").symlink_to(data.absolute())

    def submit_sample(self) -> None:
        pattern = "*[sS]ubmission*.csv"
        if not self._definition:
            pattern = Path(Catalog().get(self._id).sample_submission).name
        if path := min(self._data.glob(f"{pattern}*"), default=None):  # it may be packed
            name = path.name if path.suffix == ".csv" else f"{path.name}/{path.stem}"
            with Folder(self._data).open(name) as stream:
                write_atomically(self._submission, stream.read())
            print("Submitted the sample, until there is something better.")

    def load(self, seed: int) -> None:
        if self._definition:
            self._definition.mkdir(parents=True)
            text = _definition_of(self._data, self._submission)
            (self._definition / "task.toml").write_text(text, "utf-8")
            self._places["task_dirs"] = self._definition
        task = Catalog(self._places.get("task_dirs", ())).get(self._id)
        self.metric, self.loader = task.metric, loader_of(task, Folder(self._data))
        self.columns = task.custom.config.targets if task.custom else []
        if not self.loader.media:
            raise UnsupportedTask("its rows have no pictures or scans")
        # Without its stamp, any data counts as `v1`, so a warning of leaks could be untrue.
        logging.disable(logging.WARNING)
        try:
            splits = mlebench_hub.load(self._id, folds=FOLDS, seed=seed, **self._places)
            self.is_held_out = splits["train"].data.column("fold").to_numpy() == 0
        except UsageError as error:
            print(f"{error.message} So nothing is validated.")
            splits = mlebench_hub.load(self._id, **self._places)
            self.is_held_out = np.zeros(len(splits["train"]), bool)
        finally:
            logging.disable(logging.NOTSET)
        self.train, self.test = splits["train"], splits["test"]

    def submit(self, predictions: Predictions) -> None:
        table = mlebench_hub.make_submission(self._id, self.test, predictions, **self._places)
        write_atomically(self._submission, table.to_csv(index=False).encode())

    def score(self, split: "Dataset", predictions: Predictions) -> float | None:
        """None where the metric is undefined, as an AUC is on rows of one class."""
        try:
            score = mlebench_hub.evaluate(self._id, split, predictions, **self._places)
        except UsageError:
            return None
        return None if np.isnan(score) else score


def _definition_of(data: Path, sample: Path) -> str:
    """A `task.toml` for a lab's own task. The real one is not among the public files."""
    if not (sample.is_file() and (data / "train.csv").is_file()):
        raise UnsupportedTask("it has no train.csv, or no sample submission")
    key, *targets = pd.read_csv(sample, nrows=0).columns
    train = pd.read_csv(data / "train.csv", nrows=100_000)
    description = (data / "description.md").read_text("utf-8", "replace")
    metric = _stated_metric(description) or _guessed_metric(train, targets)
    if NAMED_METRICS[metric].kind in ("mask", "survival"):
        raise UnsupportedTask(f"it is scored by {NAMED_METRICS[metric].title}")
    settings = {"id_column": key, "targets": targets, "metric": metric}
    if group := re.search(r"Rows with the same `(.+)` are all in train", description):
        settings["group_column"] = group[1]
    if (data / "test.csv").is_file():
        name, path = list(pd.read_csv(data / "test.csv", nrows=1, dtype=str).iloc[0].items())[-1]
        if "/" in str(path) and os.path.exists(data / str(path)) and name in train:
            settings |= {"data.table": "train.csv", "data.files": "{path}"}
            if not set(targets) <= set(train.columns):  # they are the classes of its last column
                settings["targets"] = [train.columns[-1]]
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    return "\n".join(lines)


def _stated_metric(description: str) -> str | None:
    """In the words of the description that `prepare` writes, or by its name."""
    for name, metric in NAMED_METRICS.items():
        if re.search(rf"(?i)scored by `?({re.escape(metric.title)}|{name})(?!\w)", description):
            return name
    return None


def _guessed_metric(train: pd.DataFrame, targets: list[str]) -> str:
    if not set(targets) <= set(train.columns):  # a column for each class
        metric = "log_loss"
    elif train[targets].isin([0, 1]).all(axis=None):
        metric = "log_loss" if (train[targets].sum(axis=1) == 1).all() else "roc_auc"
    else:
        labels = train[targets[0]].dropna()
        is_number = labels.dtype.kind in "if"
        is_many = is_number and ((labels % 1).any() or labels.nunique() > MAX_GUESSED_CLASSES)
        metric = "rmse" if is_many else "accuracy"
    print(f"The description names no metric that is known here, so {metric} stands in for it.")
    return metric
