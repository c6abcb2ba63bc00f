"""Levenshtein distances between strings, or between lists of numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from mlebench_hub.common.parallel import thread_map

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 2_000  # few enough that their Python strings stay in the CPU's cache


def edit_distances(truth: Sequence[Any], predicted: Sequence[Any]) -> NDArray[np.int64]:
    return cpdist(truth, predicted, scorer=Levenshtein.distance, dtype=np.int64)


def mean_edit_distance(truth: "pd.Series", predicted: "pd.Series") -> float:
    def batch_total(start: int) -> int:
        rows = slice(start, start + BATCH_ROWS)
        return int(edit_distances(truth.iloc[rows].tolist(), predicted.iloc[rows].tolist()).sum())

    return sum(thread_map(batch_total, range(0, len(truth), BATCH_ROWS))) / len(truth)
