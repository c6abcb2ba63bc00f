"""The tabular tasks' metrics, and the rules that their recorded cases do not reach."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.metrics.regression import (
    haversine_distances,
    mean_angular_error,
    mean_log_error,
    percentile_errors,
)
from mlebench_hub.graders.tasks import tabular
from support.scoring import score_text

METRES_PER_DEGREE = 6_371_000 * math.pi / 180
TRACK = "tripId,UnixTimeMillis,LatitudeDegrees,LongitudeDegrees\n"


def test_angular_error_is_the_mean_angle():
    truth = np.array([[0, math.pi / 2], [1, 0], [0, 0]])
    predicted = np.array([[math.pi / 2, math.pi / 2], [2, 0], [0, math.pi]])
    assert mean_angular_error(truth, predicted) == pytest.approx((math.pi / 2 + 0 + math.pi) / 3)


def test_haversine_distances_along_a_meridian_the_equator_and_over_the_pole():
    truth = np.array([[10.0, 5], [0, 179], [89, 0]])
    predicted = np.array([[11.0, 5], [0, -178], [89, 180]])
    assert haversine_distances(truth, predicted) / METRES_PER_DEGREE == pytest.approx([1, 3, 2])


def test_log_error_weighs_groups_alike():
    score = mean_log_error(np.array([1.0, 8, 3]), np.array([0, 1, 0]))
    assert score == pytest.approx(math.log(4))


def percentile(values, fraction):
    values, place = sorted(values), fraction * (len(values) - 1)
    below, above = values[math.floor(place)], values[math.ceil(place)]
    return below + (above - below) * (place % 1)


@given(st.lists(st.lists(st.floats(0.01, 1e4), min_size=1), min_size=1), st.randoms())
def test_grouped_metrics_agree_with_their_definitions(by_group, random):
    rows = [(error, group) for group, errors in enumerate(by_group) for error in errors]
    random.shuffle(rows)
    errors, groups = map(np.array, zip(*rows, strict=True))

    logs = [math.log(sum(group) / len(group)) for group in by_group]
    middles = [(percentile(group, 0.5) + percentile(group, 0.95)) / 2 for group in by_group]
    assert mean_log_error(errors, groups) == pytest.approx(np.mean(logs), abs=1e-9)
    assert percentile_errors(errors, groups, [50, 95]) == pytest.approx(middles)


def test_champs_names_the_cause_of_an_infinite_score():
    answers = "id,type,scalar_coupling_constant\n1,1JHC,2.5\n2,3JHH,4.5\n"
    with pytest.raises(InvalidSubmission, match="minus infinity") as refusal:
        score_text(tabular.CHAMPS_COUPLING, answers, "id,scalar_coupling_constant\n1,2.5\n2,0\n")
    assert "1JHC" not in str(refusal.value)


class TestHAndM:
    HEADER = "customer_id,prediction\n"
    ANSWERS = f"{HEADER}anna,11 12\nbo,13\ncy,14\n"

    def score(self, rows):
        return score_text(tabular.H_AND_M, self.ANSWERS, self.HEADER + rows)

    def test_a_refusal_does_not_depend_on_who_bought(self):
        messages = set()
        for rows in ("anna,1\nbo,1\n", "cy,1\nzed,1\n", "7,1\n", ""):
            with pytest.raises(InvalidSubmission, match="Some customers") as refusal:
                self.score(rows)
            messages.add(str(refusal.value))
        assert len(messages) == 1

    def test_rows_of_others_are_ignored_whatever_their_id(self):
        assert self.score("cy,14\n,1\nzed,2\nzed,3\nbo,9 13\nanna,12 11\n") == pytest.approx(5 / 6)

    def test_a_gap_in_any_row_turns_a_column_of_numbers_into_floats(self):
        assert self.score("anna,011\nbo,013\ncy,014\nzed,1\n") == pytest.approx(5 / 6)
        assert self.score("anna,011\nbo,013\ncy,014\nzed,\n") == 0

    def test_a_repeat_of_the_last_buyer_is_dropped(self):
        assert self.score("anna,11 12\nbo,13\ncy,14\ncy,14\n") == 1


class TestSmartphone:
    ANSWERS = f"{TRACK}a,1,0,0\nb,1,0,0\na,2,10,0\n"

    def test_trips_are_paired_in_file_order_and_weighed_alike(self):
        submission = f"{TRACK}b,x,2,0\na,,0,0\na,,11,0\n"
        score = score_text(tabular.SMARTPHONE_DECIMETER, self.ANSWERS, submission)
        assert score == pytest.approx(((0.5 + 0.95) / 2 + 2) / 2 * METRES_PER_DEGREE)

    @pytest.mark.parametrize(
        ("submission", "cause"),
        [
            (f"{TRACK}a,1,0,0\nb,1,0,0\nb,2,0,0\n", "missing: 'a'; repeated: 'b'"),
            (f"{TRACK}a,1,0,0\nb,1,1_0,0\na,2,0,0\n", "Row 2 of column 'LatitudeDegrees'"),
            ("tripId,LatitudeDegrees,LongitudeDegrees\na,0,0\nb,0,0\na,0,0\n", "UnixTimeMillis"),
        ],
    )
    def test_refusals(self, submission, cause):
        with pytest.raises(InvalidSubmission, match=cause):
            score_text(tabular.SMARTPHONE_DECIMETER, self.ANSWERS, submission)


def test_taxi_keys_that_are_all_numbers_sort_by_value_with_gaps_last():
    answers = "key,fare_amount\nb,2\na,1\nc,3\n"
    assert score_text(tabular.TAXI_FARE, answers, "key,fare_amount\n,3\n10,2\n9,1\n") == 0


def test_ventilator_takes_the_scored_rows_from_the_answers():
    answers = "id,u_out,pressure\n1,0,5\n2,1,6\n3,0,7\n"
    submission = "id,u_out,pressure\n3,1,10\n2,0,high\n1,1,4\n"
    assert score_text(tabular.VENTILATOR, answers, submission) == 2
