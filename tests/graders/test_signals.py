"""The audio and sensor tasks' metrics, and the rules that their recorded cases do not reach."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import label_ranking_average_precision_score

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.metrics.classification import kl_divergence
from mlebench_hub.graders.metrics.ranking import label_weighted_ranking_precision
from mlebench_hub.graders.tasks import signals
from support.scoring import score_text


def test_ranking_precision_gives_ties_the_worst_rank():
    truth = np.array([[1.0, 0, 1], [0, 1, 0], [0, 0, 0]])
    scores = np.array([[0.9, 0.5, 0.1], [0.3, 0.3, 0.2], [1, 2, 3]])
    assert label_weighted_ranking_precision(truth, scores) == pytest.approx((1 + 2 / 3 + 1 / 2) / 3)


@given(arrays(bool, (6, 5)).filter(np.any), arrays(np.int8, (6, 5), elements=st.integers(-2, 2)))
def test_ranking_precision_is_scikit_learns_with_clips_weighed_by_their_tags(truth, scores):
    wanted = label_ranking_average_precision_score(truth, scores, sample_weight=truth.sum(axis=1))
    score = label_weighted_ranking_precision(truth.astype(float), scores.astype(float))
    assert score == pytest.approx(wanted)


def test_divergence_skips_classes_without_votes_or_without_a_prediction():
    truth = np.array([[1, 0], [0.5, 0.5]])
    predicted = np.array([[0.25, 0], [np.nan, 1]])
    wanted = (math.log(4) + 0.5 * math.log(0.5)) / 2
    assert kl_divergence(truth, predicted) == pytest.approx(wanted)


class TestBrainActivity:
    HEADER = "eeg_id,seizure_vote,lpd_vote,gpd_vote,lrda_vote,grda_vote,other_vote"
    ANSWERS = f"{HEADER}\n2,3,0,0,0,0,0\n1,1,1,0,0,0,0\n2,0,2,0,0,0,0\n"
    HALVES = "0.5,0.5,0,0,0,0"

    def score(self, rows, extra=""):
        submission = "\n".join([self.HEADER + extra, *rows])
        return score_text(signals.BRAIN_ACTIVITY, self.ANSWERS, submission)

    def test_rows_of_one_id_keep_their_order(self):
        rows = [f"1,{self.HALVES}", "2,1,0,0,0,0,0", "2,0,1,0,0,0,0"]
        assert self.score(rows) == pytest.approx(0, abs=1e-12)

    def test_how_often_an_id_occurs_is_not_checked(self):
        rows = [f"{eeg_id},{self.HALVES}" for eeg_id in (1, 1, 2)]
        assert self.score(rows) == pytest.approx(2 / 3 * math.log(2))

    @pytest.mark.parametrize("cell", ["", "0", "0.000009"])
    def test_an_extra_column_that_adds_next_to_nothing_is_tolerated(self, cell):
        rows = [f"{eeg_id},{self.HALVES},{cell}" for eeg_id in (1, 2, 2)]
        assert self.score(rows, ",note") == pytest.approx(2 / 3 * math.log(2))

    @pytest.mark.parametrize(
        ("cell", "cause"),
        [("False", "'note'"), ("ok", "'note'"), ("-1e-9", "'note'"), ("0.00002", "sum to 1.00002")],
    )
    def test_any_other_extra_column_is_refused(self, cell, cause):
        with pytest.raises(InvalidSubmission, match=cause):
            self.score([f"{eeg_id},{self.HALVES},{cell}" for eeg_id in (1, 2, 2)], ",note")

    def test_an_infinite_score_does_not_tell_which_class_had_votes(self):
        messages = set()
        for guess in ("1,0,0,0,0,0", "0,1,0,0,0,0"):
            with pytest.raises(InvalidSubmission, match="column of integers") as refusal:
                self.score([f"{eeg_id},{guess}" for eeg_id in (1, 2, 2)])
            messages.add(str(refusal.value))
        assert len(messages) == 1


class TestFreesound:
    ANSWERS = "fname,Bark,Bus\na.wav,1,0\nb.wav,0,1\n"

    def test_some_columns_of_booleans_count_as_numbers(self):
        submission = "fname,Bark,Bus\nb.wav,True,0.5\na.wav,True,0.5\n"
        assert score_text(signals.FREESOUND, self.ANSWERS, submission) == 0.75

    def test_a_column_out_of_place_is_named(self):
        with pytest.raises(InvalidSubmission, match="Column 2 is 'Bus', and must be 'Bark'"):
            score_text(signals.FREESOUND, self.ANSWERS, "fname,Bus,Bark\na.wav,0,1\nb.wav,1,0\n")


class TestSpeechCommands:
    def score(self, first, second):
        submission = f"fname,label\na,{first}\nb,{second}\n"
        return score_text(signals.SPEECH_COMMANDS, "fname,label\na,yes\nb,no\n", submission)

    @pytest.mark.parametrize(
        ("labels", "score"), [(("True", "False"), 0), (("1.0", "2"), 0), (("yes", "0.5"), 0.5)]
    )
    def test_labels_that_are_merely_wrong(self, labels, score):
        assert self.score(*labels) == score

    @pytest.mark.parametrize("labels", [("1", "0.5"), ("1", "inf"), ("yes", "null"), ("True", "")])
    def test_labels_that_are_refused(self, labels):
        with pytest.raises(InvalidSubmission, match="Row 2 of column 'label'"):
            self.score(*labels)
