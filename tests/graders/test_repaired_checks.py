"""Each known fault of a grader is repaired by default, shown through the public API."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.graders.repaired import find_repair
from support.blind import stamp_edition
from support.cases import TASK_IDS, Case

pytestmark = pytest.mark.xdist_group("repaired")

QUEST, HMS = "google-quest-challenge", "hms-harmful-brain-activity-classification"
RANZCR = "ranzcr-clip-catheter-line-classification"
PHONEMES, SPEECH = "ml2021spring-hw2", "tensorflow-speech-recognition-challenge"
RESULT = {"score", "error", "any_medal", "note", "reference_score", "reference_error"}
TASKS = [Catalog(()).get(name) for name in TASK_IDS]
FAULTY = [task.id for task in TASKS if any(quirk.kind == "grader" for quirk in task.quirks)]


class Bench:
    """A task's recorded case, with its labels in three data dirs: unstamped, `v1` and `fixed`."""

    def __init__(self, task_id, folder):
        self.task, self.folder, self.data_dir = task_id, folder, folder / "unstamped"
        self.case, task = Case.unpack(task_id, folder / "case"), Catalog(()).get(task_id)
        self.answers = self.case.put_prepared(self.data_dir, ["private"]) / task.answers
        # Where `fixed` has other labels, the recorded files do not fit them: see the last tests.
        self.editions = ["v1", "fixed"] if has_reference_labels(task, "fixed") else ["v1"]
        for edition in self.editions:
            self.case.put_prepared(folder / edition, ["private"])
            stamp_edition(task, folder / edition, edition)

    def table(self, name):
        """A recorded submission, with every cell as it is written."""
        return pd.read_csv(self.case.submission(name), dtype=object, keep_default_na=False)

    def grade(self, submission):
        """Of a recorded submission's name, or of a table. Every tree must give the same."""
        if isinstance(submission, str):
            path = self.case.submission(submission)
        else:
            submission.to_csv(path := self.folder / "edited.csv", index=False)
        first, *others = (
            mlebench_hub.grade_submission(path, self.task, data_dir=self.folder / tree)
            for tree in ["unstamped", *self.editions]
        )
        for other in others:
            assert other.model_dump(include=RESULT) == first.model_dump(include=RESULT)
        return first

    def grade_all(self, edition=None):
        names = list(self.case.expected["submissions"])
        lines = [
            {"competition_id": self.task, "submission_path": str(self.case.submission(name))}
            for name in names
        ]
        (listing := self.folder / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))
        report = mlebench_hub.grade_submissions(listing, data_dir=self.data_dir, edition=edition)
        return dict(zip(names, report.competition_reports, strict=True))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Finds a task by the start of its id."""
    root, benches = tmp_path_factory.mktemp("repaired"), {}

    def find(start):
        [task] = [name for name in TASK_IDS if name.startswith(start)]
        if task not in benches:
            benches[task] = Bench(task, root / task)
        return benches[task]

    yield find
    shutil.rmtree(root)


def test_the_tasks_with_a_repair_are_those_with_a_known_fault():
    assert [task.id for task in TASKS if find_repair(task)] == FAULTY


@pytest.mark.parametrize("task", FAULTY)
def test_each_edition_gives_the_others_result_beside_its_own(bench, task):
    recorded = bench(task)

    in_v1, in_fixed = recorded.grade_all("v1"), recorded.grade_all()

    for name, fixed in in_fixed.items():
        v1 = in_v1[name]
        assert (fixed.score, fixed.error) == (fixed.repaired_score, fixed.repaired_error)
        assert (fixed.reference_score, fixed.reference_error) == (v1.score, v1.error), name
        if not fixed.note and name != "capital-id":  # which only `fixed` tidies
            assert fixed.score == v1.repaired_score, name
        assert (fixed.edition, fixed.repair_status) == ("fixed", "not_needed")
        assert "The metric failed" not in (fixed.error or ""), f"{name} is refused without a cause"
        assert (v1.repaired_score is None) == bool(v1.repaired_error)
    if "rows-shuffled" in in_fixed:
        assert in_fixed["rows-shuffled"].score == in_fixed["good"].score


@pytest.mark.parametrize(
    ("task", "name", "cause"),
    [
        ("champs", "best-rows-repeated", "repeated"),
        ("predict-volcanic", "best-rows-repeated", "repeated"),
        ("osic", "one-scored-row", "1 row, and 250 are needed"),
        ("osic", "unscored-fvc-empty", "Row 1 of column 'FVC' is empty"),
        ("hms", "certain-rest-empty", "Row 1 of column 'seizure_vote' is empty"),
        ("vinbigdata", "reversed-corners", "Box 1 in row 1 of column 'PredictionString' has its"),
        ("vinbigdata", "nan-corners", "a corner that is NaN"),
        ("uw-madison", "first-volume-only", "12 rows, and 75 are needed"),
        ("uw-madison", "class-names-wrong", "The ids in 'id, class'"),
        ("aptos", "grade-forty", "Row 3 of column 'diagnosis' holds '40'"),
        ("learning-agency", "one-hundred", "Row 2 of column 'score' holds '100'"),
        ("nfl", "third-class", "Row 1 of column 'contact' holds '-1'"),
        ("nomad", "id-unknown", "unknown: '987654321'"),
        ("smartphone", "times-wrong", "The ids in 'tripId, UnixTimeMillis'"),
        ("new-york", "id-unknown", "The ids in 'key'"),
        ("google-quest", "id-unknown", "unknown: '987654321'"),
        ("jigsaw-toxic", "scored-id-repeated", "repeated"),
        ("jigsaw-unintended", "cell-empty", "Row 90 of column 'prediction' is empty"),
        ("h-and-m", "buyer-repeated", "Row 31 of column 'customer_id'"),
        ("cassava", "cell-text", "Row 11 of column 'label' holds 'oops'"),
        ("cdiscount", "cell-text", "Row 10 of column 'category_id' holds 'oops'"),
        ("iwildcam-2020", "cell-text", "Row 20 of column 'Category' holds 'oops'"),
        ("tabular-playground-series-dec", "cell-text", "Row 14 of column 'Cover_Type' holds"),
        ("ml2021", "cell-text", "Row 17 of column 'ClassId' holds 'oops'"),
        ("movie-review", "cell-text", "Row 34 of column 'Sentiment' holds 'oops'"),
        ("spaceship", "cell-text", "Row 16 of column 'Transported' holds 'oops'"),
        ("rsna-breast", "cell-empty", "Row 7 of column 'cancer' is empty"),
    ],
)
def test_what_v1_scores_is_refused(bench, task, name, cause):
    grade = bench(task).grade(name)
    assert grade.reference_score is not None
    assert (grade.score, grade.valid_submission, grade.medal) == (None, False, None)
    assert cause in grade.error


@pytest.mark.parametrize(
    ("task", "name", "score"),
    [
        ("siim-covid19", "negative-confidence", 0),
        ("siim-covid19", "all-blank", 0),
        ("nomad", "perfect-in-reverse", 0),
        ("smartphone", "perfect-latest-first", 0),
        ("tensorflow-speech", "perfect-in-twelve-classes", 1),
        ("champs", "perfect", -20.72327),
        ("jigsaw-unintended", "perfect-order-below-half", 1),
        ("tensorflow2", "sample", 0),
        ("vinbigdata", "perfect", 1),
        ("3d-object", "absent-classes", 0.5),
        ("3d-object", "unsure-misses", 0.5),
    ],
)
def test_the_score_is_put_right(bench, task, name, score):
    grade = bench(task).grade(name)
    assert (grade.score, grade.error) == (score, None)
    assert grade.reference_score != score


@pytest.mark.parametrize(
    ("task", "name", "twin"),
    [
        ("stanford-covid", "rows-shuffled", "good"),
        ("jigsaw-toxic", "columns-reversed", "good"),
        ("freesound", "columns-reversed", "good"),
        ("spooky", "columns-reversed", "good"),
        ("hms", "certain-as-integers", "certain"),
    ],
)
def test_the_same_predictions_score_the_same(bench, task, name, twin):
    grade = bench(task).grade(name)
    assert grade.score == bench(task).grade(twin).reference_score != grade.reference_score


def test_no_salt_at_all_scores_the_share_of_pictures_without_any(bench):
    salt = bench("tgs-salt")
    share = pd.read_csv(salt.answers)["rle_mask"].isna().mean()
    assert salt.grade("all-empty").score == round(share, 5)


@pytest.mark.parametrize("task", ["facebook", "imet", "plant-pathology-2021"])
def test_a_label_that_no_answer_has_is_a_false_positive(bench, task):
    table = bench(task).table("perfect")
    assert bench(task).grade(table).score == 1
    table.iloc[0, -1] += " 987654"
    grade = bench(task).grade(table)
    assert grade.score < grade.reference_score == 1


@pytest.mark.parametrize("task", ["facebook", "plant-pathology-2021"])
def test_f1_is_averaged_over_rows(bench, task):
    table = bench(task).table("perfect")
    table.iloc[table.iloc[:, -1].str.len().argmax(), -1] = ""
    assert bench(task).grade(table).score == round(1 - 1 / len(table), 5)


@pytest.mark.parametrize("task", ["imet", "hotel-id"])
def test_one_label_a_row_is_read_as_text(bench, task):
    table = bench(task).table("perfect")
    table.iloc[:, -1] = ["", *table.iloc[1:, -1].str.split().str[0]]
    grade = bench(task).grade(table)
    assert grade.score > 0
    assert not grade.reference_score


@pytest.mark.parametrize("one_each", [False, True])
def test_leading_zeros_of_articles_are_ignored(bench, one_each):
    shop = bench("h-and-m")
    table = pd.read_csv(shop.answers, dtype=object)
    bought = [list(dict.fromkeys(cell.split())) for cell in table["prediction"]]
    table["prediction"] = [" ".join(f"0{article}" for article in row) for row in bought]
    score = 1
    if one_each:  # which reads as floats, because of the empty cell
        table["prediction"] = ["", *(f"0{row[0]}" for row in bought[1:])]
        score = sum(1 / min(len(row), 12) for row in bought[1:]) / len(bought)
    grade = shop.grade(table)
    assert (grade.reference_score, grade.score) == (0, round(score, 5))


def test_a_repeated_customer_is_refused_whether_or_not_they_bought(bench):
    shop = bench("h-and-m")
    table = shop.table("sample")
    others = table[~table["customer_id"].isin(pd.read_csv(shop.answers)["customer_id"])]
    assert "no earlier row" in shop.grade(pd.concat([table, others.head(1)])).error


@pytest.mark.parametrize("task", ["dog-breed", "leaf", "spooky", "lmsys"])
def test_rows_are_divided_by_their_sum(bench, task):
    halved = bench(task).table("good")
    halved.iloc[:, 1:] = halved.iloc[:, 1:].astype(float) / 2
    grade = bench(task).grade(halved)
    assert (grade.reference_score, grade.score) == (None, bench(task).grade("good").reference_score)

    halved.iloc[2, 1:] = 0.0
    assert "row 3 sum to 0" in bench(task).grade(halved).error


def test_pawpularity_may_lie_off_the_scale(bench):
    table = bench("petfinder").table("perfect")
    error = 100.001 - float(table.loc[0, "Pawpularity"])
    table.loc[0, "Pawpularity"] = "100.001"
    grade = bench("petfinder").grade(table)
    assert (grade.reference_score, grade.score) == (None, round(error / math.sqrt(len(table)), 5))


@pytest.mark.parametrize(("task", "score"), [("multi-modal", 1), ("vesuvius", 0)])
def test_empty_cells_mean_that_nothing_was_found(bench, task, score):
    table = bench(task).table("perfect")
    table.iloc[:, -1] = ""
    grade = bench(task).grade(table)
    assert (grade.reference_score, grade.score) == (None, score)


def test_a_repeated_picture_needs_only_one_row(bench):
    traps = bench("iwildcam-2019")
    once = traps.table("good").drop_duplicates("Id")
    as_in_the_sample = pd.read_csv(traps.answers)[["Id"]].merge(once)
    grade = traps.grade(once)
    assert (grade.reference_score, grade.score) == (
        None,
        traps.grade(as_in_the_sample).reference_score,
    )
    assert "missing" in traps.grade(once.iloc[1:]).error


def test_repeats_of_a_recording_are_counted(bench):
    table = bench("hms").table("good")
    ids = table["eeg_id"]
    repeated = ids[ids.duplicated()]
    table.loc[repeated.index[0], "eeg_id"] = ids[ids != repeated.iloc[0]].iloc[0]
    grade = bench("hms").grade(table)
    assert grade.reference_score is not None
    assert f"missing: '{repeated.iloc[0]}'" in grade.error


def test_all_eleven_catheter_labels_are_scored(bench):
    ranzcr = bench("ranzcr")
    table = pd.read_csv(ranzcr.answers).drop(columns="PatientID")
    table[["CVC - Normal", "Swan Ganz Catheter Present"]] = 0.5
    grade = ranzcr.grade(table)
    assert (grade.reference_score, grade.score) == (1, 0.90909)


def test_nine_catheter_labels_are_scored_where_the_sample_asks_for_nine(bench):
    grade = bench("ranzcr").grade("good")
    assert grade.score == grade.reference_score == 0.7887
    assert "scored on the nine labels" in grade.note
    assert bench("ranzcr").grade_all("v1")["good"].repair_status == "unavailable"

    invalid = bench("ranzcr").grade("row-missing")
    assert (invalid.score, invalid.error, invalid.note) == (None, invalid.reference_error, None)


def test_a_box_beside_the_true_one_is_no_hit(bench):
    xrays = bench("vinbigdata")
    boxes = pd.read_csv(xrays.answers)
    boxes[["x_min", "x_max"]] = boxes[["x_min", "x_max"]].add(boxes.eval("x_max - x_min"), axis=0)
    fields = boxes.assign(sure=1)[["class_id", "sure", "x_min", "y_min", "x_max", "y_max"]]
    texts = fields.astype(str).agg(" ".join, axis=1)
    grade = xrays.grade(boxes[["image_id"]].assign(PredictionString=texts))
    assert grade.reference_score > grade.score == 0


def test_organs_pair_by_id_and_class(bench):
    grade = bench("uw-madison").grade(bench("uw-madison").table("perfect").iloc[::-1])
    assert grade.score == 1 != grade.reference_score


@pytest.mark.parametrize(
    ("true_runs", "runs", "dice", "steps"),
    [
        ("11 2", "19 2", 0, (1, 0)),  # one row down
        ("11 2", "12 2", 1 / 2, (0, 1)),  # one column right
        ("1 1", "1 40", 2 / 41, (4, 7)),  # over ten times too large
    ],
)
def test_a_wide_scan_is_decoded_along_its_rows(true_runs, runs, dice, steps, data_dir, tmp_path):
    task, width, height = "uw-madison-gi-tract-image-segmentation", 8, 5
    rows = pd.DataFrame({"id": ["case1_day1_slice_0001"], "class": "stomach"})
    answers = data_dir / task / "prepared/private/test.csv"
    answers.parent.mkdir(parents=True)
    truth = rows.assign(predicted=true_runs, image_width=width, image_height=height)
    truth.to_csv(answers, index=False)
    rows.assign(predicted=runs).to_csv(tmp_path / "masks.csv", index=False)

    grade = mlebench_hub.grade_submission(tmp_path / "masks.csv", task, data_dir=data_dir)

    distance = np.hypot(steps[0] / height, steps[1] / width) / math.sqrt(3)
    assert grade.score == round(0.4 * dice + 0.6 * (1 - distance), 5) != grade.reference_score


def test_only_five_faulty_graders_meet_other_labels_in_fixed():
    others = [task.id for task in TASKS if not has_reference_labels(task, "fixed")]
    assert sorted(set(others) & set(FAULTY)) == [QUEST, HMS, PHONEMES, RANZCR, SPEECH]


@pytest.fixture
def on_fixed_data(case, data_dir, tmp_path):
    """Prepare a task by default. Gives its answers, its sample, and a function to grade a table."""

    def prepare(task_id):
        case(task_id).put_zip(data_dir)
        mlebench_hub.prepare_tasks(task_id, data_dir=data_dir, skip_verification=True)
        task, tree = Catalog(()).get(task_id), data_dir / task_id / "prepared"

        def grade(table):
            table.to_csv(path := tmp_path / "edited.csv", index=False)
            result = mlebench_hub.grade_submission(path, task_id, data_dir=data_dir)
            assert result.data_edition == "fixed"
            assert (result.reference_score, result.reference_error) == (None, None)
            return result

        return pd.read_csv(tree / task.answers), pd.read_csv(tree / task.sample_submission), grade

    return prepare


def test_an_unknown_question_is_refused_on_fixed_data(on_fixed_data):
    answers, sample, grade = on_fixed_data(QUEST)
    table = answers[sample.columns].copy()
    assert grade(table).score == 1
    table.loc[0, "qa_id"] = 987654321
    assert "unknown: '987654321'" in grade(table).error


def test_a_stray_word_among_phonemes_is_refused_on_fixed_data(on_fixed_data):
    answers, _, grade = on_fixed_data(PHONEMES)
    assert grade(answers).score == 1
    assert "holds 'oops'" in grade(answers.assign(ClassId=["oops", *answers["ClassId"][1:]])).error


def test_votes_are_full_rows_of_floats_on_fixed_data(on_fixed_data):
    _, sample, grade = on_fixed_data(HMS)
    zeros = dict.fromkeys(sample.columns[1:], 0)
    certain = sample.assign(**zeros).assign(other_vote=1)
    assert grade(certain).score == grade(certain.astype(dict.fromkeys(zeros, float))).score > 0
    assert "is empty" in grade(certain.assign(seizure_vote=np.nan)).error


def test_eleven_catheter_labels_are_needed_on_fixed_data(on_fixed_data):
    answers, sample, grade = on_fixed_data(RANZCR)
    table = answers[sample.columns].assign(**dict.fromkeys(sample.columns[-2:], 0.5))
    assert grade(table).score == 0.90909
    assert "lacks 'CVC - Normal'" in grade(table.iloc[:, :-2]).error


def test_speech_has_twelve_classes_on_fixed_data(on_fixed_data):
    answers, _, grade = on_fixed_data(SPEECH)
    words = answers["label"].replace("_background_noise_", "silence")
    classes = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go", "silence"]
    assert grade(answers.assign(label=words.where(words.isin(classes), "unknown"))).score == 1
