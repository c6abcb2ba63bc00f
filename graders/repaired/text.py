"""Repaired graders of the language tasks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.ranking import auc_of_ranks
from mlebench_hub.graders.metrics.text import mean_row_f1
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.tasks import natural_questions
from mlebench_hub.graders.tasks import text as v1


def _score_unthresholded(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    column, paired = v1.pair_predictions(submission, answers)
    _, ranks = np.unique(cells.floats(cells.filled(column, "a number")), return_inverse=True)
    return v1.score_bias(paired, ranks, auc_of_ranks)


def _f1_of_answers(marks: natural_questions.Marks) -> float:
    """Each wrong row is one false positive or one false negative; a right blank is neither."""
    is_right, is_blank = marks
    hits, errors = np.count_nonzero(is_right & ~is_blank), np.count_nonzero(~is_right)
    return float(2 * hits / (2 * hits + errors)) if hits else 0.0


CHATBOT_ARENA = repairs.with_rescaled_rows(v1.CHATBOT_ARENA)
ESSAY_SCORING = repairs.with_range(v1.ESSAY_SCORING, 1, 6)
FACEBOOK_KEYWORDS = replace(v1.FACEBOOK_KEYWORDS, metric=mean_row_f1)
GOOGLE_QUEST = repairs.with_id_check(v1.GOOGLE_QUEST, "qa_id")
JIGSAW_BIAS = repairs.with_score(v1.JIGSAW_BIAS, _score_unthresholded)
JIGSAW_TOXIC = repairs.with_id_check(
    repairs.with_precheck(v1.JIGSAW_TOXIC, repairs.reorder_columns), "id"
)
MOVIE_REVIEWS = repairs.with_numbers_only(v1.MOVIE_REVIEWS)
NATURAL_QUESTIONS = repairs.with_score(
    v1.NATURAL_QUESTIONS, partial(natural_questions.score_answers, _f1_of_answers)
)
SPOOKY_AUTHOR = repairs.with_rescaled_rows(v1.SPOOKY_AUTHOR)
