"""Grading boxes in space, written as `confidence x y z width length height yaw class ...`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers
from mlebench_hub.graders.metrics.boxes_3d import Boxes, Matches, average_precisions
from mlebench_hub.graders.paired import PairedRows, PairedScore
from mlebench_hub.graders.pairing import pair_by_id

TARGET = "PredictionString"
FIELDS_PER_BOX = 9
BATCH_CHARACTERS = 4_000_000

_BOXES = "boxes as `confidence x y z width length height yaw class`, with single spaces"


class LyftGrader:
    """Each row is a scene. Many are graded at once, because one has too few boxes for NumPy."""

    def load(self, path: Path) -> pd.DataFrame:
        answers = read_answers(path, ("Id", TARGET))
        texts = cells.text(answers[TARGET])
        for rows in _batches(texts.str.len()):
            _read_boxes(texts.iloc[rows])  # only to notice damage now
        return answers

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return score_scenes(average_precisions, submission, answers)


def score_scenes(
    metric: Callable[[Matches], cells.Floats], submission: pd.DataFrame, answers: pd.DataFrame
) -> float:
    ids, batches = _match_scenes(submission, answers)
    scores = np.concatenate([metric(matches) for matches in batches])
    why = "a box lies at a place in its own scene"
    return PairedScore(fmean(scores), lambda: PairedRows.of_results(fmean, scores, ids, why))


@scoped_cache
def _match_scenes(
    submission: pd.DataFrame, answers: pd.DataFrame
) -> tuple[pd.Series, list[Matches]]:
    column, answers = pair_by_id(submission, answers, "Id", TARGET)
    texts, true_texts = cells.text_or_blank(column), answers[TARGET]
    batches = []
    for rows in _batches(texts.str.len() + true_texts.str.len().to_numpy()):
        truth, predicted = _read_boxes(true_texts.iloc[rows]), _read_boxes(texts.iloc[rows])
        if not predicted.of_classes_in(truth).are_valid().all():
            # Name the file's first bad box, because naming this one would reveal a true class.
            list(cells.parse_each(texts.sort_index(), _check_boxes, _BOXES))
        batches.append(Matches.between(truth, predicted))
    return answers["Id"], batches


def _batches(lengths: pd.Series) -> Iterator[slice]:
    _, starts = np.unique(lengths.to_numpy().cumsum() // BATCH_CHARACTERS, return_index=True)
    return map(slice, starts, [*starts[1:], None])


def _read_boxes(texts: pd.Series) -> Boxes:
    try:
        return _parse_boxes(texts.tolist())
    except ValueError:
        list(cells.parse_each(texts, lambda text: _parse_boxes([text]), _BOXES))  # names the row
        raise


def _parse_boxes(scenes: list[str]) -> Boxes:
    texts = ["" if text.isspace() else text for text in scenes]
    counts = [cells.count_shapes(text, FIELDS_PER_BOX) for text in texts]
    words = pc.split_pattern(pa.array(list(filter(None, texts)), pa.large_string()), " ").flatten()
    is_label = np.tile(np.arange(FIELDS_PER_BOX) == FIELDS_PER_BOX - 1, sum(counts))
    values = _floats(words.filter(~is_label)).reshape(-1, FIELDS_PER_BOX - 1)
    if np.isinf(values[:, 7]).any():
        raise ValueError("a yaw is infinite")
    return Boxes(
        scenes=np.arange(len(texts)).repeat(counts),
        labels=words.filter(is_label).dictionary_encode().to_numpy(zero_copy_only=False),
        confidences=values[:, 0],
        centres=values[:, 1:4],
        sizes=values[:, 4:7],
        yaws=values[:, 7],
    )


def _floats(words: pa.Array) -> cells.Floats:
    """Python's `float` of each. Arrow is quicker, and agrees on every finite number it takes."""
    with suppress(pa.ArrowInvalid):
        values: cells.Floats = words.cast(pa.float64()).to_numpy()
        if np.isfinite(values).all():
            return values
    return np.array(list(map(float, words.to_pylist())))


def _check_boxes(text: str) -> None:
    are_valid = _parse_boxes([text]).are_valid()
    if not are_valid.all():
        raise ValueError(
            f"box {are_valid.argmin() + 1:,} has a NaN or a size that is not above 0, "
            "or is too large or too far away to measure"
        )
