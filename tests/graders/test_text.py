"""The text tasks' metrics, and the rules that their recorded cases do not reach."""

import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import mlebench_hub
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.metrics.ranking import (
    bias_weighted_auc,
    mean_spearman,
    pooled_kendall_tau,
)
from mlebench_hub.graders.metrics.text import mean_word_jaccard
from mlebench_hub.graders.tasks import text
from mlebench_hub.graders.tasks.text import ABUSE_KINDS
from support.scoring import score_text


def test_jaccard_lowers_but_does_not_fold_case():
    truth = pd.Series(["a b c", "Straße", ""])
    predicted = pd.Series(["B\N{NO-BREAK SPACE}c c d", "STRASSE", " "])
    assert mean_word_jaccard(truth, predicted, both_empty=1) == (2 / 4 + 0 + 1) / 3


def test_spearman_averages_columns_and_tied_ranks():
    truth = np.array([[1, 1], [2, 2], [3, 3]])
    predicted = np.array([[9, 0], [5, 0], [-1, 7]])
    assert mean_spearman(truth, predicted) == pytest.approx((-1 + math.sqrt(3) / 2) / 2)


def test_kendall_tau_pools_pairs_instead_of_averaging_notebooks():
    assert pooled_kendall_tau([[1, 0], [0, 1, 2, 3]]) == 1 - 4 * 1 / (2 + 12)


@given(st.lists(st.integers(2, 40).flatmap(lambda n: st.permutations(range(n))), min_size=1))
def test_kendall_tau_agrees_with_comparing_every_pair(permutations):
    is_inverted = [a > b for order in permutations for a, b in combinations(order, 2)]
    assert pooled_kendall_tau(permutations) == 1 - 2 * sum(is_inverted) / len(is_inverted)


def test_kendall_tau_stays_exact_on_a_million_cells():
    assert pooled_kendall_tau([[1, 0, *range(2, 50)]] * 20_000) == 1 - 4 / (50 * 49)


def test_bias_auc_of_one_subgroup_is_the_mean_of_four_aucs():
    truth, predicted = np.array([[1, 0, 1, 0], [1, 1, 1, 0]], dtype=bool)
    subgroups = np.array([[1], [1], [0], [0]], dtype=bool)
    assert bias_weighted_auc(truth, predicted, subgroups) == (0.5 + 0.5 + 1 + 0.75) / 4


def test_bias_auc_is_undefined_for_a_subgroup_of_one_class():
    truth = np.array([True, False, True, False])
    assert math.isnan(bias_weighted_auc(truth, truth, truth[:, np.newaxis]))


@pytest.mark.parametrize("seed", range(8))
def test_bias_auc_agrees_with_scikit_learn(seed):
    random = np.random.RandomState(seed)
    toxic, subgroups = random.rand(300) < 0.4, random.rand(300, 3) < 0.3
    predicted = toxic ^ (random.rand(300) < 0.3)
    kinds = [
        lambda member: member,
        lambda member: (member & ~toxic) | (~member & toxic),
        lambda member: (member & toxic) | (~member & ~toxic),
    ]
    total = roc_auc_score(toxic, predicted)
    for kind in kinds:
        aucs = [roc_auc_score(toxic[rows], predicted[rows]) for rows in map(kind, subgroups.T)]
        total += np.mean([auc**-5 for auc in aucs]) ** -0.2
    assert bias_weighted_auc(toxic, predicted, subgroups) == pytest.approx(total / 4)


@pytest.mark.parametrize("order", ["a b", "a b b", "a b x", "a b c c", "a b c d e", " "])
def test_a_bad_cell_order_is_refused_by_its_own_row(order):
    answers = "id,cell_order\nm,c b a\nn,d e\n"
    with pytest.raises(InvalidSubmission, match="Row 2 of column 'cell_order'") as refusal:
        score_text(text.AI4CODE, answers, f"id,cell_order\nn,e d\nm,{order}\n")
    assert "c b a" not in str(refusal.value)


def test_two_empty_texts_score_nothing_in_chaii_and_void_a_tweet_submission():
    rows = "\nm,\nn,word\n"
    chaii, tweets = f"id,PredictionString{rows}", f"textID,selected_text{rows}"
    assert score_text(text.CHAII, chaii, chaii) == 0.5
    assert math.isnan(score_text(text.TWEET_SENTIMENT, tweets, tweets))


@pytest.mark.parametrize(("second", "score"), [("", 0), ("8", 0.5)])
def test_numeric_tweet_selections_are_spelt_as_parsed(second, score):
    answers = "textID,selected_text\nm,7\nn,nan x\n"
    submission = f"textID,selected_text\nm,007\nn,{second}\n"  # a gap makes it 7.0
    assert score_text(text.TWEET_SENTIMENT, answers, submission) == score


def test_chaii_refuses_booleans_even_with_a_gap():
    with pytest.raises(InvalidSubmission, match="must be text"):
        score_text(text.CHAII, "id,PredictionString\nm,a\nn,b", "id,PredictionString\nm,True\nn,")


def test_quest_ranks_a_text_column_in_string_order():
    answers = "qa_id,a,b\n1,0.1,0.1\n2,0.2,0.2\n3,0.3,0.3\n"
    submission = "qa_id,a,b\n1,10,-inf\n2,9,0\n3,x,inf\n"
    assert score_text(text.GOOGLE_QUEST, answers, submission) == pytest.approx(1)


def test_a_constant_column_is_named():
    with pytest.raises(InvalidSubmission, match="'score' is constant"):
        score_text(text.US_PATENT, "id,score\nm,0\nn,1\n", "id,score\nm,0\nn,0\n")


def toxic_table(**labels):
    rows = [["id", *ABUSE_KINDS], *([name[0]] + [label] * 6 for name, label in labels.items())]
    return "\n".join(",".join(map(str, row)) for row in rows)


def test_toxic_ids_may_repeat_only_while_the_count_of_scored_rows_holds():
    answers = toxic_table(a=0, b=1, c=-1, d=-1)
    assert score_text(text.JIGSAW_TOXIC, answers, toxic_table(c1="x", b=9, a=2, c2="")) == 1
    with pytest.raises(InvalidSubmission, match="missing: 'd'; repeated: 'a'"):
        score_text(text.JIGSAW_TOXIC, answers, toxic_table(a1=0, a2=0, b=1, c=0))


@pytest.mark.parametrize(
    ("short", "long", "score"),
    [("YES", "1:9", 1), ("+05 : 6", "YES", 0.5), ("", "", 0), ("NO", "9:1", 0)],
)
def test_questions_accept_every_listed_answer_whatever_the_page_says(short, long, score):
    annotation = {
        "yes_no_answer": "YES",
        "long_answer": {"start_token": 1, "end_token": 9},
        "short_answers": [{"start_token": 2, "end_token": 3}, {"start_token": 5, "end_token": 6}],
    }
    page = '"annotations": [], "example_id": 0'
    line = json.dumps({"annotations": [annotation], "example_id": "-7", "document_text": page})
    submission = f"example_id,PredictionString\n-7_long,{long}\n-7_short,{short}\n"
    assert score_text(text.NATURAL_QUESTIONS, f"{line}\n\n", submission) == score


def test_a_constant_mark_scores_a_zero_without_a_sign(data_dir, tmp_path):
    task = "learning-agency-lab-automated-essay-scoring-2"
    answers, submission = data_dir / task / "prepared/private/answers.csv", tmp_path / "marks.csv"
    answers.parent.mkdir(parents=True)
    answers.write_text("essay_id,score\na,1\nb,2\nc,4\n")
    submission.write_text("essay_id,score\na,1\nb,1\nc,1\n")

    assert str(mlebench_hub.grade_submission(submission, task, data_dir=data_dir).score) == "0.0"
