"""Graders of the language tasks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.checks import check_row_sums, rows_sum_to_one
from mlebench_hub.graders.metrics.classification import accuracy, log_loss, quadratic_kappa, roc_auc
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.metrics.ranking import mean_spearman, pooled_kendall_tau
from mlebench_hub.graders.metrics.regression import pearson
from mlebench_hub.graders.metrics.text import mean_word_jaccard, micro_f1
from mlebench_hub.graders.pairing import by_sorted_position
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.jigsaw import ToxicCommentGrader, UnintendedBiasGrader
from mlebench_hub.graders.tasks.natural_questions import NaturalQuestionsGrader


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


def _cell_order_tau(truth: pd.Series, predicted: pd.Series) -> float:
    permutations, is_bad = [], []
    for true_order, order in zip(truth.tolist(), predicted.tolist(), strict=True):
        true_places = {cell: place for place, cell in enumerate(true_order.split())}
        cell_ids = order.split(maxsplit=len(true_places))
        permutations.append([true_places.get(cell, -1) for cell in cell_ids])
        is_bad.append(len(cell_ids) != len(true_places) or true_places.keys() != set(cell_ids))
    cells.refuse(predicted, is_bad, "all of its notebook's cell ids, each once, and no others")
    return pooled_kendall_tau(permutations)


AI4CODE = TableGrader("id", ["cell_order"], cells=cells.text, metric=_cell_order_tau)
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
    pairing=by_sorted_position,
    extra_columns=False,
    metric=mean_spearman,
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
