"""Rules that span a submission's columns. Each takes the table of its target columns."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mlebench_hub.errors import InvalidSubmission

Check = Callable[[pd.DataFrame], None]


def check_row_sums(is_bad: Callable[[pd.Series], ArrayLike]) -> Check:
    def check(cells: pd.DataFrame) -> None:
        sums = cells.sum(axis="columns")
        if len(bad := sums[np.asarray(is_bad(sums))].sort_index()):
            raise InvalidSubmission(
                f"The probabilities in row {bad.index[0] + 1:,} sum to {bad.iloc[0]:.10g}, not 1.",
                hint="Divide each row by its sum, and write all the digits.",
            )

    return check


def rows_sum_to_one(tolerance: float = 1.1e-5) -> Check:
    """The default is what NumPy's `isclose` allows with `atol=1e-6`."""
    return check_row_sums(lambda sums: np.abs(sums - 1) > tolerance)
