import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.metrics.ranking import weighted_auc
from mlebench_hub.graders.tasks import images


def score(grader, truth, predicted):
    """Grade one column of cells, written as they would stand in the files."""

    def table(cells):
        rows = [f"{number},{cell}" for number, cell in enumerate(cells)]
        return read_csv("\n".join([f"{grader.id},{grader.targets[0]}", *rows]).encode())

    return grader.score(table(predicted), table(truth))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([1, 2, 3, 4], 1),
        ([4, 3, 2, 1], 0),
        ([5, 5, 5, 5], (2 * 0.32 + 0.18) / 1.4),
        ([1, 3, 2, 4], (2 * 0.4 + 0.35) / 1.4),
        ([2, 4, 1, 3], (2 * 0.2 + 0.05) / 1.4),
    ],
)
def test_weighted_auc_of_worked_examples(predicted, expected):
    assert score(images.ALASKA2, [0, 0, 1, 1], predicted) == pytest.approx(expected)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=2, max_size=30))
def test_weighted_auc_is_the_area_summed_in_thin_strips(rows):
    truth, predicted = np.array(rows, dtype=float).T
    assume(0 < truth.sum() < len(truth))
    thresholds = np.arange(4, -4, -1)[:, None]
    false_rates, true_rates = ((predicted[truth == k] >= thresholds).mean(axis=1) for k in (0, 1))
    heights = np.interp((np.arange(20_000) + 0.5) / 20_000, false_rates, true_rates)
    expected = (heights.mean() + np.minimum(heights, 0.4).mean()) / 1.4

    assert weighted_auc(truth, predicted, below=0.4, weight=2) == pytest.approx(expected, abs=1e-3)
    plain = weighted_auc(truth, predicted, below=0.4, weight=1)
    assert plain == pytest.approx(roc_auc_score(truth, predicted))


@pytest.mark.parametrize(
    ("grader", "truth", "predicted", "expected"),
    [
        (images.HERBARIUM_2020, [7, 0], ["7.75", "-0.9"], 1),
        (images.HERBARIUM_2020, [1, 0], ["True", "False"], 1),
        (images.HERBARIUM_2020, [10, 7], ["1_0", "+7"], 1),
        (images.HERBARIUM_2020, [1, 1], [1, -5], (2 / 3 + 0) / 2),
        (images.INATURALIST, [7, 7, 7, 7], ["007 x", " +7\t1", "1 7", "9" * 18], 0.5),
        (images.INATURALIST, [1, 1], ["True", "False"], 0.5),
        (images.PADDY, ["blast", "hispa"], ["blast", "Hispa"], 0.5),
        (images.PADDY, ["blast", "hispa"], ["0.5", ""], 0),
        (images.PADDY, ["blast", "hispa"], ["True", "False"], 0),
        (images.PADDY, ["blast", "hispa"], ["1.0", "2.0"], 0),
        (images.PLANT_SEEDLINGS, ["Maize", "Fat Hen"], ["", "Fat Hen"], 0.5),
        (images.HOTEL_ID, [315, 9], ["0315", "9"], 1),
        (images.HOTEL_ID, [315, 9], ["0315 315", "1  9"], (1 / 2 + 1 / 3) / 2),
        (images.HOTEL_ID, [315, 9], ["315", ""], 0),
        (images.IMET, ["1 2", "3"], ["01 2 99", ""], 2 / 4),
        (images.IMET, ["1 2", "3"], ["", ""], 0),
        (images.PETFINDER, [1, 100], [100, 1], 99),
    ],
)
def test_unusual_cells_are_scored(grader, truth, predicted, expected):
    assert score(grader, truth, predicted) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("grader", "truth", "predicted", "cause"),
    [
        (images.HERBARIUM_2020, [1, 2], [1, "inf"], "Row 2 .* holds"),
        (images.HERBARIUM_2020, [1, 2], [1, "1e30"], "Row 2 .* holds"),
        (images.HERBARIUM_2020, [1, 2], [1, "9" * 30], "Row 2 .* holds"),
        (images.HERBARIUM_2020, [1, 2], ["1_0", "2.0"], "Row 2 .* holds"),
        (images.HERBARIUM_2020, [1, 2], ["True", ""], "Row 2 .* is empty"),
        (images.INATURALIST, [1, 2], ["1.0", "2.0"], "no decimal point"),
        (images.INATURALIST, [1, 2], [1, "2.5"], "Row 2 .* holds"),
        (images.INATURALIST, [1, 2], [1, ""], "Row 2 .* is empty"),
        (images.INATURALIST, [1, 2], ["1 2", " "], "Row 2 .* holds"),
        (images.PADDY, ["blast", "hispa"], [1, "inf"], "Row 2 .* holds"),
        (images.PLANT_SEEDLINGS, ["Maize", "Fat Hen"], ["", ""], "is empty"),
        (images.PLANT_SEEDLINGS, ["Maize", "Fat Hen"], ["", "True"], "must be text"),
        (images.IMET, ["1 2", "3"], [1, ""], "must be text"),
        (images.PETFINDER, [1, 100], [1, 100.001], "from 1 to 100"),
    ],
)
def test_bad_cells_are_named(grader, truth, predicted, cause):
    with pytest.raises(InvalidSubmission, match=cause):
        score(grader, truth, predicted)


def test_a_repeated_camera_frame_is_listed_and_scored_twice():
    answers = read_csv(b"Id,Category\na,1\nb,2\na,3")
    grader = images.IWILDCAM_2019

    assert grader.score(read_csv(b"Id,Category\nb,2\na,1\na,1"), answers) == pytest.approx(5 / 9)
    with pytest.raises(InvalidSubmission, match="missing: 'a'"):
        grader.score(read_csv(b"Id,Category\nb,2\na,1\nb,2"), answers)
