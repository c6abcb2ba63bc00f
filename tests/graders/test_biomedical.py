"""The biomedical graders on small worked examples, beyond what the recorded cases reach."""

import math

import pytest

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.cells import MAX_SHAPES
from mlebench_hub.graders.tasks import biomedical


@pytest.fixture
def score(tmp_path):
    def run(grader, answers, submission):
        (tmp_path / "answers.csv").write_text("\n".join(answers))
        loaded = grader.load(tmp_path / "answers.csv")
        return grader.score(read_csv("\n".join(submission).encode()), loaded)

    return run


@pytest.mark.parametrize(
    ("predictions", "distance"),
    [(["1.5", "na"], 0.5), (["01.50", ""], 0), (["NA", " nan"], 2), ([".15", "nan"], 1)],
)
def test_molecules_are_compared_as_spelt_after_parsing(score, predictions, distance):
    answers = ["image_id,InChI", "a,1.5", "b,nan"]
    rows = ["image_id,InChI", *map(",".join, zip("ab", predictions, strict=True))]
    assert score(biomedical.BMS_MOLECULES, answers, rows) == distance


class TestBreast:
    @pytest.fixture
    def f1(self, score):
        def table(cells):
            return ["prediction_id,cancer", *(f"{n}_L,{cell}" for n, cell in enumerate(cells))]

        return lambda *cells: score(biomedical.RSNA_BREAST, table([1, 1, 0]), table(cells))

    def test_predictions_are_clipped_and_summed(self, f1):
        assert f1(7, 0.5, 0.25) == pytest.approx(2 * 1.5 / (1.5 + 0.25 + 2))

    @pytest.mark.parametrize("cells", [(True, "", False), (-1, "", -1), (-1, 0, -1), ("", "", "")])
    def test_a_gap_or_nothing_found_scores_zero(self, f1, cells):
        assert f1(*cells) == 0

    def test_negative_throughout_is_refused(self, f1):
        with pytest.raises(InvalidSubmission, match="below 0"):
            f1(-1, -2, "-inf")


def test_spine_loss_is_weighted_within_each_study(score):
    ids = ["1.2_patient_overall", "1.3_patient_overall", "1.2_C1", "1.3_C1"]

    def table(*cells):
        return ["row_id,fractured", *(f"{id},{cell}" for id, cell in zip(ids, cells, strict=True))]

    fractured = (14 * -math.log(0.8) + 2 * -math.log(0.25)) / 16
    whole = (7 * -math.log(0.9) + 34.53958) / 8
    loss = score(biomedical.RSNA_SPINE, table(1, 0, 1, 0), table(0.8, 0.1, 0.25, 1))
    assert loss == pytest.approx((fractured + whole) / 2)


class TestFibrosis:
    @pytest.fixture
    def likelihood(self, score):
        visits = {1: 2000, 2: 2000, 3: "", 4: 2000, 10: 2000, 11: ""}
        answers = ["Patient,Weeks,FVC,Patient_Week"]
        answers += [f"p,{week},{fvc},p_{week}" for week, fvc in visits.items()]
        header = "Patient_Week,FVC,Confidence"
        return lambda *rows: score(biomedical.OSIC_FIBROSIS, answers, [header, *rows])

    def test_only_the_last_three_visits_count_and_extremes_are_clipped(self, likelihood):
        rows = ["p_1,,inf", "p_1,0,1", "p_2,1900,200", "p_4,inf,-inf", "p_10,2000,", "p_11,,"]
        root = math.sqrt(2)
        losses = root * (100 / 200 + 1000 / 70) + math.log(root * 200) + 2 * math.log(root * 70)
        assert likelihood(*rows) == pytest.approx(-losses / 3)

    @pytest.mark.parametrize(
        ("rows", "cause"),
        [
            (["p_2,2000,inf"], "'Confidence' is infinite"),
            (["p_2,2000,70", "p_1,soon,70"], "Row 2 of column 'FVC'"),
            (["p_2,2000,70", ",2000,70"], "Row 2 of column 'Patient_Week'"),
        ],
    )
    def test_refusals(self, likelihood, rows, cause):
        with pytest.raises(InvalidSubmission, match=cause):
            likelihood(*rows)


def test_vaccine_rows_are_picked_by_place_and_then_sorted(score):
    header = "id_seqpos,reactivity,deg_Mg_pH10,deg_pH10,deg_Mg_50C,deg_50C"
    answers = [f"{header},keep", "a_0,1,1,0,1,0,True", "a_1,2,2,0,2,0,True", "a_2,0,0,0,0,0,False"]
    first, second, third = "a_0,1,1,x,1,", "a_1,2,2,x,2,", "a_2,5,5,x,5,"
    assert score(biomedical.COVID_VACCINE, answers, [header, second, first, third]) == 0
    mismatched = score(biomedical.COVID_VACCINE, answers, [header, third, first, second])
    assert mismatched == pytest.approx(math.sqrt(9 / 2))


class TestAppearances:
    @pytest.fixture
    def precision(self, score):
        answers = ["id,PredictionString", "a,opacity 1 0 0 10 10 opacity 1 20 0 30 10"]
        answers += ["b,opacity 1 0 0 10 10"]
        header = "id,PredictionString"
        return lambda a, b: score(biomedical.SIIM_COVID, answers, [header, f"b,{b}", f"a,{a}"])

    def test_missed_boxes_are_hits_at_the_end_of_the_ranking(self, precision):
        # A hit, its duplicate, and then the two missed boxes together.
        twice = "opacity 0.5 0 0 10 10\topacity  0.9 0 0 10 9"
        assert precision(twice, " ") == pytest.approx(1 / 3 + 2 / 3 * 3 / 4)

    @pytest.mark.parametrize("corners", ["10 10 0 0", "nan 0 10 10", "-inf 0 inf 10", "0 0 10 5"])
    def test_boxes_that_match_nothing(self, precision, corners):
        assert precision(" ", f"opacity 1 {corners}") == pytest.approx(3 / 4)

    def test_an_unknown_class_needs_numbers_but_not_finite_ones(self, precision):
        assert precision("Opacity nan 0 0 10 10", " ") == 1
        with pytest.raises(InvalidSubmission, match="'high'"):
            precision("Opacity high 0 0 10 10", " ")


class TestFindings:
    @pytest.fixture
    def precision(self, score):
        answers = ["image_id,class_id,x_min,y_min,x_max,y_max", "a,0,0,0,9,9", "b,0,0,0,9,9"]
        header = "image_id,PredictionString"
        return lambda a, b: score(biomedical.VINBIGDATA, answers, [header, f"a,{a}", f"b,{b}"])

    def test_the_first_answer_is_never_hit(self, precision):
        # Half the boxes are found, after one false alarm: 51 levels of recall at precision 1/2.
        assert precision("0 0.9 0 0 9 9", "-0.5 0.8 0 0 9 9") == pytest.approx(51 / 101 / 2)

    @pytest.mark.parametrize(
        ("cell", "cause"),
        [
            ("inf 1 0 0 1 1", "class is not a finite"),
            ("0  1 0 0 1 1", "doubled space"),
            ("", "14 1 0 0 1 1"),
            pytest.param(" ".join("0" * 6 * (MAX_SHAPES + 1)), "limit", id="too-many"),
        ],
    )
    def test_refusals(self, precision, cell, cause):
        with pytest.raises(InvalidSubmission, match=cause):
            precision("0 1 0 0 1 1", cell)


class TestOrganMasks:
    @pytest.fixture
    def closeness(self, score):
        answers = ["id,predicted,image_width,image_height"]
        answers += ["a_slice_1,,5.0,4.0", "a_slice_2,1 1,5.0,4.0", "b_slice_1,,3.0,3.0"]

        def run(*rows):
            lines = ["id,predicted,class", *(f"{row},stomach" for row in rows)]
            return score(biomedical.GI_TRACT, answers, lines)

        return run

    def test_pixels_run_down_the_columns(self, closeness):
        distance = math.hypot(1 / 2, 2 / 4, 1 / 5) / math.sqrt(3)
        dice = (0 + 1) / 2
        expected = 0.4 * dice + 0.6 * (1 - distance)
        assert closeness("a_slice_1,7 1", "a_slice_2,1 1") == pytest.approx(expected)

    def test_slices_are_stacked_by_the_submitted_ids(self, closeness):
        expected = 0.4 + 0.6 * (1 - 1 / 2 / math.sqrt(3))
        assert closeness("x_slice_9,", "x_slice_10,1 1") == pytest.approx(expected)

    def test_over_ten_times_the_true_size_is_not_measured(self, closeness):
        assert closeness("a_slice_1,", "a_slice_2,1 10") > 0.4
        assert closeness("a_slice_1,", "a_slice_2,1 11") == pytest.approx(0.4 * 2 / 12)

    def test_rows_past_the_answers_are_not_read(self, closeness):
        assert closeness("a_slice_1,", "a_slice_2,1 1", "b_slice_1,", ",nonsense") == 1

    @pytest.mark.parametrize(
        ("rows", "cause"),
        [
            (["a_slice_1,"], "nothing to score"),
            (["1,", "2,1 1"], "column 'id'"),
            (["a_slice_1,", ",1 1"], "column 'id'"),
            (["a_slice_1,", "a_slice_2,1 1", "a_slice_3,"], "different sizes"),
        ],
    )
    def test_refusals(self, closeness, rows, cause):
        with pytest.raises(InvalidSubmission, match=cause):
            closeness(*rows)
