"""Graders of the audio and sensor tasks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.classification import accuracy, roc_auc
from mlebench_hub.graders.metrics.ranking import label_weighted_ranking_precision
from mlebench_hub.graders.metrics.regression import mae
from mlebench_hub.graders.pairing import by_id_with_repeats
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.brain_activity import BrainActivityGrader


def _refuse_booleans(tags: pd.DataFrame) -> None:
    if all(dtype.kind == "b" for dtype in tags.dtypes):
        message = "Every tag's column holds True and False."
        raise InvalidSubmission(message, hint="Write the scores as numbers.")


def _words(column: pd.Series) -> pd.Series:
    """Text. A column of whole numbers is accepted too, and matches no word."""
    if cells.is_numeric(column):
        cells.refuse(column, column.astype(float) % 1 != 0, "a word")
        return cells.strings(column)
    return cells.text(column)


def _rounded_mae(truth: cells.Floats, predicted: cells.Floats) -> float:
    return float(np.rint(mae(truth, predicted)))


BRAIN_ACTIVITY = BrainActivityGrader()
FREESOUND = TableGrader(
    id="fname",
    targets=None,
    checks=[_refuse_booleans],
    extra_columns=False,
    ordered_columns=None,
    metric=label_weighted_ranking_precision,
)
PHONEMES = TableGrader("Id", ["ClassId"], cells=cells.class_numbers, metric=accuracy)
SPEECH_COMMANDS = TableGrader("fname", ["label"], cells=_words, metric=accuracy)
VOLCANIC_ERUPTIONS = TableGrader(
    "segment_id", ["time_to_eruption"], pairing=by_id_with_repeats, metric=_rounded_mae
)

SETI = TableGrader("id", ["target"], cells=cells.probabilities, metric=roc_auc)
MLSP_BIRDS = replace(SETI, id="Id", targets=["Probability"])
RIGHT_WHALE = replace(SETI, id="clip", targets=["probability"])
