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
from mlebench_hub.graders.pairing import pair_by_id

__all__ = [
    "InvalidSubmissionError",
    "compress",
    "df_to_one_hot",
    "dice_coefficient",
    "extract",
    "get_logger",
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
    return pd.read_csv(path, *arguments, **{"float_precision": "round_trip"} | options)


def extract(compressed: Path, dst: Path) -> None:
    """Unpack a zip, a 7z or a tar into the folder `dst`."""
    if Path(compressed).suffix == ".7z":
        import py7zr

        py7zr.unpack_7zarchive(str(compressed), str(dst))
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
