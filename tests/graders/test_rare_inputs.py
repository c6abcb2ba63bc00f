"""Inputs at the edge of what the reference takes, which no recorded case holds."""

import math

import pytest

from mlebench_hub import get_task, grade_submission
from mlebench_hub.catalog import Catalog
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders.rounding import ROUNDED_BY_PYTHON, rounded
from mlebench_hub.graders.tasks.signals import VOTES
from support.cases import SHARED, needs_shared


@pytest.fixture
def grade(data_dir, tmp_path):
    def run(task, answers, submission, edition="v1"):
        path = data_dir / task / "prepared" / get_task(task).answers
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(answers)
        (file := tmp_path / "submission.csv").write_text(submission)
        return grade_submission(file, task, data_dir=data_dir, edition=edition)

    return run


def table(header, cells):
    return header + "".join(f"\n{number},{cell}" for number, cell in enumerate(cells))


def test_a_half_is_rounded_as_the_tasks_own_grader_rounds_it(grade):
    hotels, guesses = ["1"] * 80, ["2 3 4 1"] + ["2 3 4 5"] * 79
    files = table("image,hotel_id", hotels), table("image,hotel_id", guesses)
    assert grade("hotel-id-2021-fgvc8", *files).score == 0.00312
    files = table("image_id,label", [1] * 320), table("image_id,label", [1] + [0] * 319)
    assert grade("cassava-leaf-disease-classification", *files).score == 0.00313


@needs_shared
def test_every_task_has_the_references_rounding():
    by_numpy = (SHARED / "faults/graders/rounded-by-numpy.json").read_text()
    for task in Catalog().tasks:
        assert rounded(0.003125, task) == (0.00312 if f'"{task.id}"' in by_numpy else 0.00313)
    assert len(ROUNDED_BY_PYTHON) == 22


@pytest.mark.parametrize(
    ("task", "header", "cell", "score"),
    [
        ("herbarium-2020-fgvc7", "Id,Predicted", 2**63 - 1, 0.5),
        ("herbarium-2020-fgvc7", "Id,Predicted", 2**64 - 1, None),
        ("herbarium-2021-fgvc8", "Id,Predicted", 2**63, None),
        ("herbarium-2022-fgvc9", "Id,Predicted", "1e19", None),
        ("iwildcam-2019-fgvc6", "Id,Category", "9_223_372_036_854_775_808", None),
        ("iwildcam-2019-fgvc6", "Id,Category", "9_223_372_036_854_775_807", 0.5),
        ("inaturalist-2019-fgvc6", "id,predicted", 2**64, None),
        # scikit-learn takes a column that pandas read as unsigned integers.
        ("cassava-leaf-disease-classification", "image_id,label", 2**63, 0.66667),
        ("cassava-leaf-disease-classification", "image_id,label", f"-{2**63}.0", 0.66667),
        ("paddy-disease-classification", "image_id,label", "1e19", None),
        ("tensorflow-speech-recognition-challenge", "fname,label", "1e19", None),
    ],
)
def test_a_class_at_the_end_of_64_bits(grade, task, header, cell, score):
    assert grade(task, table(header, [1, 2, 3]), table(header, [1, 2, cell])).score == score


def test_large_classes_that_one_float_would_hold_stay_apart(grade):
    answers = table("id_code,diagnosis", [0, 1, 2])
    large, small = (table("id_code,diagnosis", [0, top, top + 1]) for top in (2**62, 10))
    task = "aptos2019-blindness-detection"
    assert grade(task, answers, large).score == grade(task, answers, small).score > 0


def test_a_run_as_long_as_64_bits_allow_is_cut_to_its_picture():
    assert str(Runs.parse(f"3 {2**63 - 1} {2**63 - 1} {2**63 - 1}", 10)) == "3 8"


@pytest.mark.parametrize("edition", ["v1", "fixed"])
@pytest.mark.parametrize(("cell", "score"), [("10", 1), ("1_0", None), ("\u0661", None)])
def test_freesound_takes_no_text_that_only_python_reads_as_a_number(grade, cell, score, edition):
    answers, submission = "fname,a,b\nx,1,0\ny,0,1", f"fname,a,b\nx,{cell},0\ny,0,1"
    assert grade("freesound-audio-tagging-2019", answers, submission, edition).score == score


@pytest.mark.parametrize(
    ("index", "order", "score"),
    [
        ("0 1 2", "012", 0),
        ("2 1 0", "210", 0),
        ("2.0 1.0 0.0", "210", 0),
        ("0 0 2", "012", 0),
        ("2 1 0", "012", 5),  # the rows of a_1 and a_2 meet the answers of a_0 and a_1
        ("7 8 9", "012", None),
        ("0 2 2", "012", None),
        ("x y z", "012", None),
        ("True False True", "012", None),
        ("0,0 1,1 2,2", "012", None),
    ],
)
def test_an_unnamed_index_chooses_the_vaccines_scored_rows(grade, index, order, score):
    header = "id_seqpos,reactivity,deg_Mg_pH10,deg_pH10,deg_Mg_50C,deg_50C"
    rows = [f"a_{at}" + f",{value}" * 5 for at, value in enumerate([1, 2, 9])]
    answers = "\n".join([f"{header},keep", *(f"{row},{row < 'a_2'}" for row in rows)])
    lines = [f"{label},{rows[int(at)]}" for label, at in zip(index.split(), order, strict=True)]
    result = grade("stanford-covid-vaccine", answers, "\n".join([header, *lines]))
    assert (result.score, result.repaired_score) == (score, 0)
    assert score is not None or "index=False" in result.error


def test_the_rows_of_one_recording_are_paired_in_the_files_order(grade):
    header = ",".join(["eeg_id", *VOTES])
    rows = [f"{n % 3},{n / 64},{1 - n / 64},0.0,0.0,0.0,0.0" for n in range(60)]
    by_id = sorted(rows, key=lambda row: -int(row[0]))
    files = ("\n".join([header, *lines]) for lines in (rows, by_id))
    assert grade("hms-harmful-brain-activity-classification", *files).score == 0


def test_true_and_false_are_exactly_one_and_zero_in_a_regression(grade):
    header = "id,formation_energy_ev_natom,bandgap_energy_ev"
    files = table(header, ["0,0"]), table(header, ["True,True"])
    assert grade("nomad2018-predict-transparent-conductors", *files).score == round(math.log(2), 5)
