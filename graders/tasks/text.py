"""Graders of the language tasks."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells, pairing
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics import ranking
from mlebench_hub.graders.metrics.classification import accuracy, log_loss, quadratic_kappa, roc_auc
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.metrics.regression import pearson
from mlebench_hub.graders.metrics.text import mean_word_jaccard, micro_f1
from mlebench_hub.graders.paired import score_rows
from mlebench_hub.graders.table import TableGrader, check_row_sums, rows_sum_to_one
from mlebench_hub.graders.tasks.natural_questions import NaturalQuestionsGrader

ABUSE_KINDS = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
IDENTITIES = [
    *("male", "female", "homosexual_gay_or_lesbian", "christian", "jewish", "muslim"),
    *("black", "white", "psychiatric_or_mental_illness"),
]
TOXICITY_THRESHOLD = 0.5


def _refuse_constant(column: pd.Series) -> None:
    if column.nunique() == 1:
        raise InvalidSubmission(
            f"The column {quote(column.name)} is constant, so its correlation is undefined.",
            hint="Give predictions that differ from row to row.",
        )


def _varying_numbers(column: pd.Series) -> cells.Floats:
    values = cells.finite_floats(column)
    _refuse_constant(column)
    return values


def _rankable(column: pd.Series) -> cells.Floats:
    """The cells' ranks. Infinities have a rank too, and text is ordered by code point."""
    _refuse_constant(cells.filled(column, "a number"))
    _, places = np.unique(column.to_numpy(), return_inverse=True)
    return places.astype(np.float64)


def _strings_or_blank(column: pd.Series) -> pd.Series:
    return cells.strings(column).where(column.notna(), "")


def cell_order_tau(truth: pd.Series, predicted: pd.Series) -> float:
    return ranking.pooled_kendall_tau(_cell_orders(truth, predicted))


def inversions_and_pairs(truth: pd.Series, predicted: pd.Series) -> list[tuple[int, int]]:
    """For each notebook, how many pairs of cells are in the wrong order, and how many there are."""
    counts = []
    for order in _cell_orders(truth, predicted):
        seen: list[int] = []
        inversions = 0
        for cell in order:
            place = bisect(seen, cell)
            inversions += len(seen) - place
            seen.insert(place, cell)
        counts.append((inversions, math.comb(len(order), 2)))
    return counts


def _cell_orders(truth: pd.Series, predicted: pd.Series) -> list[list[int]]:
    permutations, is_bad = [], []
    for true_order, order in zip(truth.tolist(), predicted.tolist(), strict=True):
        true_places = {cell: place for place, cell in enumerate(true_order.split())}
        cell_ids = order.split(maxsplit=len(true_places))
        permutations.append([true_places.get(cell, -1) for cell in cell_ids])
        is_bad.append(len(cell_ids) != len(true_places) or true_places.keys() != set(cell_ids))
    cells.refuse(predicted, is_bad, "all of its notebook's cell ids, each once, and no others")
    return permutations


class ToxicCommentGrader:
    """As in the reference, both the label columns and the sorted rows pair by position."""

    def load(self, path: Path) -> pd.DataFrame:
        answers = read_answers(path, None)[["id", *ABUSE_KINDS]]
        return answers.iloc[pairing.sorted_order(answers["id"])]

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, ["id", *ABUSE_KINDS], only=True)
        truth = answers[ABUSE_KINDS].to_numpy(np.float64)
        is_scored = truth.sum(axis=1) >= 0  # Kaggle marked the other rows with -1
        positions = pairing.positions_in(answers["id"], submission["id"])
        if (
            len(submission) != len(answers)
            or (positions < 0).any()
            or is_scored[positions].sum() != is_scored.sum()
        ):
            raise pairing.id_mismatch(submission["id"], answers["id"])
        order = pairing.sorted_order(submission["id"])
        scored = submission.drop(columns="id").iloc[order[is_scored[positions[order]]]]
        predicted = np.column_stack([cells.numbers(column) for _, column in scored.items()])
        return score_rows(roc_auc, truth[is_scored], predicted, lambda: answers["id"][is_scored])


class UnintendedBiasGrader:
    """As in the reference, the predictions are cut at the threshold just as the labels are."""

    def load(self, path: Path) -> pd.DataFrame:
        labels = ["toxicity", *IDENTITIES]
        answers = read_answers(path, ("id", *labels))
        return (answers[labels] >= TOXICITY_THRESHOLD).assign(id=answers["id"])

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        column, paired = pair_predictions(submission, answers)
        return score_bias(paired, cells.floats(column) >= TOXICITY_THRESHOLD, ranking.auc_of_flags)


def score_bias(
    answers: pd.DataFrame, predicted: NDArray[Any], auc: Callable[[cells.Flags, Any], float]
) -> float:
    def metric(truth: tuple[cells.Flags, cells.Flags], values: NDArray[Any]) -> float:
        return ranking.bias_weighted_auc(truth[0], values, truth[1], auc)

    labels = answers["toxicity"].to_numpy(), answers[IDENTITIES].to_numpy()
    return score_rows(metric, labels, predicted, lambda: answers["id"])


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
    return pairing.pair_by_id(submission, answers, "id", target)


AI4CODE = TableGrader(
    "id",
    ["cell_order"],
    cells=cells.text,
    metric=cell_order_tau,
    why_no_shuffle="a prediction orders the cells of its own notebook",
)
BILLION_WORD = TableGrader("id", ["sentence"], cells=cells.text, metric=mean_edit_distance)
CHAII = TableGrader(
    id="id",
    targets=["PredictionString"],
    cells=cells.text_or_blank,
    metric=partial(mean_word_jaccard, both_empty=0),
)
CHATBOT_ARENA = TableGrader(
    id="id",
    targets=["winner_model_a", "winner_model_b", "winner_tie"],
    cells=cells.probabilities,
    checks=[check_row_sums(lambda sums: sums.round(6) != 1)],
    metric=log_loss,
)
ESSAY_SCORING = TableGrader(
    "essay_id", ["score"], cells=cells.whole_numbers, metric=quadratic_kappa
)
FACEBOOK_KEYWORDS = TableGrader("Id", ["Tags"], cells=cells.text_or_blank, metric=micro_f1)
GOOGLE_QUEST = TableGrader(
    id="qa_id",
    targets=None,
    cells=_rankable,
    pairing=pairing.by_sorted_position,
    extra_columns=False,
    metric=ranking.mean_spearman,
)
INSULTS = TableGrader("Comment", ["Insult"], cells=cells.probabilities, metric=roc_auc)
JIGSAW_BIAS = UnintendedBiasGrader()
JIGSAW_TOXIC = ToxicCommentGrader()
MOVIE_REVIEWS = TableGrader("PhraseId", ["Sentiment"], cells=cells.class_numbers, metric=accuracy)
NATURAL_QUESTIONS = NaturalQuestionsGrader()
NORMALIZATION_ENGLISH = TableGrader("id", ["after"], cells=cells.strings, metric=accuracy)
NORMALIZATION_RUSSIAN = NORMALIZATION_ENGLISH
PIZZA = replace(INSULTS, id="request_id", targets=["requester_received_pizza"])
SPOOKY_AUTHOR = TableGrader(
    id="id",
    targets=["EAP", "HPL", "MWS"],
    cells=cells.probabilities,
    checks=[rows_sum_to_one()],
    extra_columns=False,
    ordered_columns=1,
    metric=log_loss,
)
TWEET_SENTIMENT = TableGrader(
    id="textID",
    targets=["selected_text"],
    cells=_strings_or_blank,
    # The reference divides by zero there. Naming the row would tell that its answer is empty.
    metric=partial(mean_word_jaccard, both_empty=np.nan),
)
US_PATENT = TableGrader("id", ["score"], cells=_varying_numbers, metric=pearson)
