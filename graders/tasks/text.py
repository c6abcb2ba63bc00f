"""Graders of the language tasks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.checks import rounded_rows_sum_to_one, rows_sum_to_one
from mlebench_hub.graders.metrics.classification import accuracy, log_loss, quadratic_kappa, roc_auc
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.metrics.label_lists import micro_f1
from mlebench_hub.graders.metrics.rank_correlation import mean_spearman, pooled_kendall_tau
from mlebench_hub.graders.metrics.regression import pearson
from mlebench_hub.graders.metrics.word_overlap import mean_word_jaccard
from mlebench_hub.graders.pairing import by_sorted_position
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.jigsaw import ToxicCommentGrader, UnintendedBiasGrader
from mlebench_hub.graders.tasks.natural_questions import NaturalQuestionsGrader


class _IdFirstGrader(TableGrader):
    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        score = super().score(submission, answers)
        if (first := submission.columns[0]) != self.id:
            raise InvalidSubmission(
                f"The first column is {quote(first)}, and must be {quote(self.id)}.",
                hint="Order the columns as the sample submission does.",
            )
        return score


def _refuse_constant(column: pd.Series) -> None:
    if column.nunique() == 1:
        raise InvalidSubmission(
            f"The column {quote(column.name)} is constant, so its correlation is undefined.",
            hint="Give predictions that differ from row to row.",
        )


def _varying_numbers(column: pd.Series) -> cells.Floats:
    values = cells.floats(column)
    cells.refuse(column, ~np.isfinite(values), "a finite number")
    _refuse_constant(column)
    return values


def _rankable(column: pd.Series) -> cells.Floats:
    """Numbers in the cells' order. Infinities have a place in it, and text goes by code point."""
    cells.refuse(column, column.isna(), "a number")
    _refuse_constant(column)
    _, places = np.unique(column.to_numpy(), return_inverse=True)
    return places.astype(np.float64)


def _spellings_or_blank(column: pd.Series) -> pd.Series:
    return cells.spellings(column).where(column.notna(), "")


def _cell_order_tau(truth: pd.Series, predicted: pd.Series) -> float:
    permutations, is_bad = [], []
    for true_order, order in zip(truth.tolist(), predicted.tolist(), strict=True):
        true_places = {cell: place for place, cell in enumerate(true_order.split())}
        cell_ids = order.split(maxsplit=len(true_places))
        permutations.append([true_places.get(cell, -1) for cell in cell_ids])
        is_bad.append(len(cell_ids) != len(true_places) or true_places.keys() != set(cell_ids))
    cells.refuse(predicted, is_bad, "all of its notebook's cell ids, each once, and no others")
    return pooled_kendall_tau(permutations)


AI4CODE = TableGrader(id="id", targets=["cell_order"], cells=cells.text, metric=_cell_order_tau)
BILLION_WORD = TableGrader(
    id="id", targets=["sentence"], cells=cells.text, metric=mean_edit_distance
)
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
    checks=[rounded_rows_sum_to_one(decimals=6)],
    metric=log_loss,
)
ESSAY_SCORING = TableGrader(
    id="essay_id", targets=["score"], cells=cells.whole_numbers, metric=quadratic_kappa
)
FACEBOOK_KEYWORDS = TableGrader(
    id="Id", targets=["Tags"], cells=cells.text_or_blank, metric=micro_f1
)
GOOGLE_QUEST = TableGrader(
    id="qa_id",
    targets=None,
    cells=_rankable,
    pairing=by_sorted_position,
    extra_columns=False,
    metric=mean_spearman,
)
INSULTS = TableGrader(id="Comment", targets=["Insult"], cells=cells.probabilities, metric=roc_auc)
JIGSAW_BIAS = UnintendedBiasGrader()
JIGSAW_TOXIC = ToxicCommentGrader()
MOVIE_REVIEWS = TableGrader(
    id="PhraseId", targets=["Sentiment"], cells=cells.class_numbers, metric=accuracy
)
NATURAL_QUESTIONS = NaturalQuestionsGrader()
NORMALIZATION_ENGLISH = TableGrader(
    id="id", targets=["after"], cells=cells.spellings, metric=accuracy
)
NORMALIZATION_RUSSIAN = NORMALIZATION_ENGLISH
PIZZA = replace(INSULTS, id="request_id", targets=["requester_received_pizza"])
SPOOKY_AUTHOR = _IdFirstGrader(
    id="id",
    targets=["EAP", "HPL", "MWS"],
    cells=cells.probabilities,
    checks=[rows_sum_to_one()],
    extra_columns=False,
    metric=log_loss,
)
TWEET_SENTIMENT = TableGrader(
    id="textID",
    targets=["selected_text"],
    cells=_spellings_or_blank,
    # The reference divides by zero there. Naming the row would tell that its answer is empty.
    metric=partial(mean_word_jaccard, both_empty=np.nan),
)
US_PATENT = TableGrader(id="id", targets=["score"], cells=_varying_numbers, metric=pearson)
