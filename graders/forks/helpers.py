"""The helpers that forks' tasks import most, under the names and parameters that they use."""

import logging
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mlebench_hub.common.files import walk
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.pairing import by_id, pair_by_id
from mlebench_hub.graders.scorer import without_warnings
from mlebench_hub.graders.table import rows_sum_to_one

__all__ = [
    "InvalidSubmissionError",
    "compress",
    "df_to_one_hot",
    "dice_coefficient",
    "extract",
    "get_logger",
    "one_hot_dfs_to_log_loss_inputs",
    "prepare_for_accuracy_metric",
    "prepare_for_auroc_metric",
    "read_csv",
]


class InvalidSubmissionError(Exception):
    """A task's grader refuses a file."""


def get_logger(name: str, *_: object, **__: object) -> logging.Logger:
    return logging.getLogger(name)


def read_csv(path: Any, *arguments: Any, **options: Any) -> Any:
    """pandas' function, with exact floats."""
    options.setdefault("float_precision", "round_trip")
    with without_warnings:  # newer pandas deprecates the option, as its floats are always exact
        return pd.read_csv(path, *arguments, **options)


def extract(compressed: Path, dst: Path) -> None:
    """Unpack a zip, a 7z or a tar into the folder `dst`."""
    if Path(compressed).suffix == ".7z":
        import py7zr

        with py7zr.SevenZipFile(compressed) as archive:
            archive.extractall(dst)
    else:
        shutil.unpack_archive(compressed, dst)


def compress(src: Path, compressed: Path, exist_ok: bool = False) -> None:
    """Zip the files below the folder `src`."""
    if Path(compressed).suffix != ".zip":
        raise ValueError(f"compress writes only zip files here, not {quote(compressed)}")
    with zipfile.ZipFile(compressed, "w" if exist_ok else "x", zipfile.ZIP_DEFLATED) as archive:
        for path, entry in walk(Path(src)):
            archive.write(entry, path)


def df_to_one_hot(
    df: pd.DataFrame, id_column: str, target_column: str, classes: Sequence[Any]
) -> pd.DataFrame:
    ones = {name: (df[target_column] == name).astype(int) for name in classes}
    return pd.DataFrame({id_column: df[id_column], **ones})


def prepare_for_auroc_metric(
    submission: pd.DataFrame, answers: pd.DataFrame, id_col: str = "id", target_col: str = "label"
) -> dict[str, Any]:
    with _as_their_error():
        predicted, answers = pair_by_id(submission, answers, id_col, target_col)
        return {"y_true": answers[target_col].to_numpy(), "y_score": cells.probabilities(predicted)}


def prepare_for_accuracy_metric(
    submission: pd.DataFrame, answers: pd.DataFrame, target_column: str, id_column: str
) -> dict[str, Any]:
    with _as_their_error():
        predicted, answers = pair_by_id(submission, answers, id_column, target_column)
    return {"y_true": answers[target_column].to_numpy(), "y_pred": predicted.to_numpy()}


def one_hot_dfs_to_log_loss_inputs(
    submission: pd.DataFrame, answers: pd.DataFrame, id_column: str, apply_softmax: bool
) -> dict[str, Any]:
    classes = list(answers.columns.drop(id_column))
    with _as_their_error():
        require_columns(submission, [id_column, *classes])
        rows, answer_rows = by_id(submission[id_column], answers[id_column])
        read, given = cells.numbers if apply_softmax else cells.probabilities, submission[classes]
        predicted = np.column_stack([read(given[name].iloc[rows]) for name in classes])
        if apply_softmax:
            from scipy.special import softmax

            predicted = softmax(predicted, axis=1)
        else:
            rows_sum_to_one()(given)
    return {"y_true": answers[classes].iloc[answer_rows].to_numpy(), "y_pred": predicted}


def dice_coefficient(
    predicted_mask: ArrayLike, true_mask: ArrayLike, both_empty_value: float = np.nan
) -> float:
    predicted, truth = np.asarray(predicted_mask, bool), np.asarray(true_mask, bool)
    total = predicted.sum() + truth.sum()
    return float(2 * (predicted & truth).sum() / total) if total else both_empty_value


@contextmanager
def _as_their_error() -> Iterator[None]:
    try:
        yield
    except InvalidSubmission as error:
        raise InvalidSubmissionError(str(error)) from None
