"""Graders of the two Jigsaw tasks, each of which finds a submission's columns in its own way."""

from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.classification import roc_auc
from mlebench_hub.graders.metrics.ranking import bias_weighted_auc
from mlebench_hub.graders.pairing import id_mismatch, pair_by_id, positions_in, sorted_order

ABUSE_KINDS = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
IDENTITIES = [
    *("male", "female", "homosexual_gay_or_lesbian", "christian", "jewish", "muslim"),
    *("black", "white", "psychiatric_or_mental_illness"),
]
THRESHOLD = 0.5


class ToxicCommentGrader:
    """As in the reference, both the label columns and the sorted rows pair by position."""

    def load(self, path: Path) -> pd.DataFrame:
        answers = read_answers(path, None)[["id", *ABUSE_KINDS]]
        return answers.iloc[sorted_order(answers["id"])]

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, ["id", *ABUSE_KINDS], only=True)
        truth = answers[ABUSE_KINDS].to_numpy(np.float64)
        is_scored = truth.sum(axis=1) >= 0  # Kaggle marked the other rows with -1
        positions = positions_in(answers["id"], submission["id"])
        if (
            len(submission) != len(answers)
            or (positions < 0).any()
            or is_scored[positions].sum() != is_scored.sum()
        ):
            raise id_mismatch(submission["id"], answers["id"])
        order = sorted_order(submission["id"])
        scored = submission.drop(columns="id").iloc[order[is_scored[positions[order]]]]
        predicted = np.column_stack([cells.numbers(column) for _, column in scored.items()])
        return roc_auc(truth[is_scored], predicted)


class UnintendedBiasGrader:
    """As in the reference, the predictions are cut at the threshold just as the labels are."""

    def load(self, path: Path) -> pd.DataFrame:
        labels = ["toxicity", *IDENTITIES]
        answers = read_answers(path, ("id", *labels))
        return (answers[labels] >= THRESHOLD).assign(id=answers["id"])

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        column, paired = pair_predictions(submission, answers)
        truth, subgroups = paired["toxicity"].to_numpy(), paired[IDENTITIES].to_numpy()
        return bias_weighted_auc(truth, cells.floats(column) >= THRESHOLD, subgroups)


@scoped_cache
def pair_predictions(
    submission: pd.DataFrame, answers: pd.DataFrame
) -> tuple[pd.Series, pd.DataFrame]:
    if "prediction" in submission and "toxicity" in submission:
        raise InvalidSubmission(
            "The header has both 'prediction' and 'toxicity', which name the same column.",
            hint="Keep only 'prediction'.",
        )
    target = "toxicity" if "toxicity" in submission else "prediction"
    return pair_by_id(submission, answers, "id", target)
