"""From predictions on a loaded split to a submission or a score. It needs only `public/`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import edition_or_default
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError
from mlebench_hub.loaders.submission import build_submission, evaluate_split
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    from datasets import Dataset


def make_submission(
    task: str,
    split: "Dataset",
    predictions: Any,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> pd.DataFrame:
    """The table to submit, from one prediction for each row of a loaded split.

    Args:
        task: The task's id, such as "spaceship-titanic".
        split: A split from `load`, usually "test", in any order and any format.
        predictions: A list, array, tensor or pandas object with one item for each row, in the
            split's order: a number, a probability, a row of class probabilities, a class's number
            or name, a text, boxes or a mask. docs/training.md has each task's form.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose grader will score it, "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION,
            then to "fixed".

    Returns:
        The sample submission's columns and, for the whole test split, its rows in its order. Give
        it to `grade_submission`, or save it with `to_csv(path, index=False)`.

    Raises:
        UsageError: The predictions have the wrong length or form, or hold NaN, or the split is
            not of this task.
        DataError: The public side is missing, packed or damaged.
    """
    found, public = _find(task, data_dir, task_dirs)
    return build_submission(found, public, split, predictions, edition_or_default(edition))


def evaluate(
    task: str,
    split: "Dataset",
    predictions: Any,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> float:
    """The task's metric on labelled rows, from its own grader. The test labels are never opened.

    Args:
        task: The task's id, such as "spaceship-titanic".
        split: Any rows of "train" or "validation" from `load`, in any order and any format.
        predictions: One item for each row, in the forms that `make_submission` takes.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose grader scores, "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to
            "fixed".

    Returns:
        The score that `grade_submission` would give if these rows were the test set, so it has
        five decimals.

    Raises:
        UsageError: The split has no labels, the predictions have the wrong length or form, or the
            metric is undefined for them.
        DataError: The public side is missing, packed or damaged.
    """
    found, public = _find(task, data_dir, task_dirs)
    return evaluate_split(found, public, split, predictions, edition_or_default(edition))


def _find(task: str, data_dir: PathLike | None, task_dirs: Paths) -> tuple[Task, Path]:
    found = open_catalog(task_dirs, data_dir).get(task)
    folder = TaskDir(settings.data_dir(data_dir), found.id)
    if not (public := folder.prepared.side("public")).is_dir():
        raise DataError(
            f"The public side of {found.id} is not in {folder.data_dir}, or is packed.",
            hint="Pass the same data_dir as to `load`.",
        )
    return found, public
