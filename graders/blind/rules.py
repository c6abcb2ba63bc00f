"""Checks before grading, for tasks that score only some rows and keep secret which ones."""

from collections.abc import Callable

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.blind.decoys import PublicData
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.pairing import by_id, id_mismatch, positions_in

Rule = Callable[[pd.DataFrame], None]  # raises `InvalidSubmission`


def each_comment_once(public: PublicData) -> Rule:
    """The reference accepts one id in place of another only if both are scored, or neither is."""
    columns, ids = list(public.sample.columns), public.sample["id"]

    def check(submission: pd.DataFrame) -> None:
        require_columns(submission, columns, only=True)
        by_id(submission["id"], ids)

    return check


def any_week_may_be_scored(public: PublicData) -> Rule:
    """The reference allows missing rows, but only all weeks of a patient surely include a visit."""
    columns, weeks = list(public.sample.columns), public.sample["Patient_Week"]
    patients = weeks.str.rpartition("_")[0]

    def check(submission: pd.DataFrame) -> None:
        require_columns(submission, columns)
        given = submission["Patient_Week"]
        is_given = pd.Series(positions_in(given, weeks) >= 0, index=weeks.index)
        if given.duplicated().any() or not is_given.groupby(patients).all().any():
            raise id_mismatch(given, weeks)
        cells.filled(submission["FVC"], "a number")
        confidence = submission["Confidence"]
        cells.refuse(confidence, cells.floats(confidence) == float("inf"), "a finite number")

    return check
