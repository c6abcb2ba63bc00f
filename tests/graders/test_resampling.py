"""The figures of `--resamples`: on every recorded case, on real data, and on made-up tasks."""

import json
import shutil
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.catalog import Catalog
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.judge import Judge, find_grader
from mlebench_hub.graders.metrics import classification, regression, text
from mlebench_hub.graders.paired import PairedRows
from mlebench_hub.graders.records import RESAMPLED_FIELDS, NotGraded
from mlebench_hub.graders.repaired import MissingRepairColumns
from mlebench_hub.graders.resampling import figures
from mlebench_hub.graders.resampling.groups import GROUPINGS, find_groups, numbered
from mlebench_hub.graders.resampling.rescoring import Rescorer, rescorer_for, take
from mlebench_hub.graders.scorer import without_warnings
from mlebench_hub.graders.submission import _parse
from mlebench_hub.graders.tasks.biomedical import fracture_loss
from mlebench_hub.groups.grading import current_grading
from support.cases import CASES, SHARED, TASK_IDS, needs_shared, unpack
from support.custom_tasks import make_task
from support.finished_runs import write_reference_group

BRAIN = "rsna-miccai-brain-tumor-radiogenomic-classification"
MELANOMA = "siim-isic-melanoma-classification"
SINGLE_GROUP = {"ml2021spring-hw2", "vesuvius-challenge-ink-detection"}
NO_SHUFFLE = {
    *("3d-object-detection-for-autonomous-vehicles", "AI4Code", "hubmap-kidney-segmentation"),
    *("smartphone-decimeter-2022", "uw-madison-gi-tract-image-segmentation"),
    "vesuvius-challenge-ink-detection",
}


def luck(grade):
    return grade.model_dump(include=RESAMPLED_FIELDS)


def lay_out(task_id, data_dir):
    """Only the answers, the table that has the groups, and one submission."""
    task = Catalog().get(task_id)
    # In `fixed`, the good file of the chest X-rays is refused for its reversed corners.
    file = f"submissions/{'perfect' if task_id.startswith('vinbig') else 'good'}.csv"
    wanted = {file, f"prepared/{task.answers}"}
    if task_id in GROUPINGS:
        wanted.add(f"prepared/{GROUPINGS[task_id].table}")
    unpack(CASES / task_id / "case.tar.zst", data_dir / task_id, wanted.__contains__)
    return task, data_dir / task_id / "prepared", data_dir / task_id / file


def assert_same_as_the_metric(rows, groups, count):
    quick, plain = rescorer_for(rows, groups), Rescorer(rows, groups)
    if type(quick) is Rescorer:
        return
    with without_warnings:
        for counts in islice(figures.draws(groups.max() + 1), count):
            assert quick.drawn(counts) == pytest.approx(plain.drawn(counts), nan_ok=True)
        for sources in islice(figures.shuffles(numbered(rows.ids)), count):
            if not rows.why_no_shuffle:
                assert quick.shuffled(sources) == pytest.approx(plain.shuffled(sources))


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_every_task_gives_figures_or_a_reason_from_the_rows_that_it_scored(task_id, data_dir):
    task, prepared, file = lay_out(task_id, data_dir)
    table = _parse(file.read_bytes())
    graders = {id(grader): grader for grader in (find_grader(task, e) for e in ("v1", "fixed"))}
    for grader in graders.values():
        answers = grader.load(prepared / task.answers)
        try:
            score = grader.score(table, answers)
        except MissingRepairColumns as error:
            score = error.score

        fields = figures.resampled_fields(task, prepared, score, 3)

        note = fields["resampling_note"] or ""
        assert "failed" not in note and "Single rows" not in note
        if "score_interval" in fields:
            unit = GROUPINGS[task_id].unit if task_id in GROUPINGS else "row"
            assert fields["resampled_by"] == unit and 0 <= fields["medal_share"] <= 1
        else:
            assert ("single" if task_id in SINGLE_GROUP else "undefined") in note
        assert ("chance_medal_rate" not in fields) == ("no meaning" in note)
        assert ("no meaning" in note) == (task_id in NO_SHUFFLE)
        rows = figures.in_answer_order(score.rows())
        groups = find_groups(task, prepared, rows.ids).numbers
        once = np.ones(groups.max() + 1, int)
        assert rescorer_for(rows, groups).drawn(once) == pytest.approx(score)
        if rows.metric not in (fracture_loss, text.micro_f1) and len(groups) < 10_000:
            assert_same_as_the_metric(rows, groups, 1)

    if len(table) < 10_000:  # the last grader is that of `fixed`
        try:
            backwards = grader.score(table[::-1].reset_index(drop=True), answers)
        except MissingRepairColumns as error:
            backwards = error.score
        if backwards == pytest.approx(score):  # or an id has rows that pair in the file's order
            assert figures.resampled_fields(task, prepared, backwards, 3) == fields


@pytest.mark.parametrize("seed", range(6))
def test_the_shortcuts_agree_with_the_metrics_on_ties_repeats_and_rare_classes(seed):
    random = np.random.default_rng(seed)
    size = random.integers(4, 40)
    ids = pd.Series(random.integers(size, size=size) if seed % 2 else range(size))
    flags, classes = random.random((size, 2)) < 0.3, random.integers(5, size=(2, size))
    flags[:2] = [[True, False], [False, True]]
    flags, shares = flags.astype(float), random.integers(1, 6, size=(size, 2)) / 6
    one_hot = np.column_stack([flags[:, 0], 1 - flags[:, 0]])
    for metric, truth, predicted in [
        (classification.roc_auc, flags, shares),
        (classification.roc_auc, flags[:, 0] + 2, shares[:, 0]),
        (classification.log_loss, flags[:, 0], shares[:, 0]),
        (classification.rescaled_log_loss, one_hot, shares),
        (classification.accuracy, *classes.astype(str).astype(object)),
        (classification.macro_f1, *classes),
        (classification.matthews_correlation, *classes),
        *(
            (metric, flags, shares)
            for metric in (regression.mae, regression.rmse, regression.rmsle)
        ),
    ]:
        assert_same_as_the_metric(PairedRows(metric, truth, predicted, ids), numbered(ids // 2), 3)


def test_a_scan_that_is_drawn_twice_counts_twice():
    ids = pd.Series(["a_C1", "a_patient_overall", "b_C1", "b_patient_overall"])
    answers, predicted = pd.DataFrame({"row_id": ids, "fractured": 1}), np.array([1, 2, 7, 9]) / 10
    a, b = (fracture_loss(*take((answers, predicted), rows)) for rows in np.array([[0, 1], [2, 3]]))

    rows = PairedRows(fracture_loss, answers, predicted, ids)
    drawn = rescorer_for(rows, np.array([0, 0, 1, 1])).drawn(np.array([2, 1]))

    assert drawn == pytest.approx((2 * a + b) / 3)


def test_the_rows_of_an_id_get_their_predictions_from_one_other_id():
    ids = np.array([0, 1, 0, 2, 1, 1])
    for sources in islice(figures.shuffles(ids), 10):
        moves = set(zip(ids, ids[sources], strict=True))
        assert len(moves) == 3 and {donor for _, donor in moves} == {0, 1, 2}


@needs_shared
def test_on_the_real_brain_scans_chance_earns_a_medal_one_time_in_six(data_dir):
    shutil.unpack_archive(SHARED / "real" / BRAIN / "raw.zip", data_dir / BRAIN / "raw")
    mlebench_hub.prepare_tasks(BRAIN, data_dir=data_dir)
    file = SHARED / "real" / BRAIN / "submissions/noised.csv"

    grade = mlebench_hub.grade_submission(file, BRAIN, data_dir=data_dir, resamples=2000)

    assert grade.chance_medal_rate == pytest.approx(0.16, abs=0.03)
    assert grade.score_interval[0] < grade.score < grade.score_interval[1]


def write_lesions(data_dir):
    """Twenty patients, each with ten copies of one lesion. Returns the submission."""
    random, prepared = np.random.default_rng(0), data_dir / MELANOMA / "prepared"
    patients = np.arange(20).repeat(10)
    table = pd.DataFrame({"image_name": [f"i{n}" for n in range(200)], "target": patients % 2})
    for side, rows in (("private", table), ("public", table[["image_name"]])):
        (prepared / side).mkdir(parents=True)
        rows = rows.assign(patient_id=patients) if side == "public" else rows
        rows.to_csv(prepared / side / "test.csv", index=False)
    guesses = (table["target"] + 2 * random.random(20)[patients]) / 3
    table.assign(target=guesses).to_csv(file := data_dir / "guesses.csv", index=False)
    return file


def test_patients_are_drawn_whole_and_a_missing_table_of_them_is_reported(data_dir):
    file, task = write_lesions(data_dir), Catalog().get(MELANOMA)
    plain = Judge(task, data_dir, "fixed").grade(file)
    by_patient = Judge(task, data_dir, "fixed").grade(file, resamples=200)
    shutil.rmtree(data_dir / MELANOMA / "prepared/public")
    by_row = Judge(task, data_dir, "fixed").grade(file, resamples=200)

    assert set(luck(plain).values()) == {None} and plain.score == by_patient.score
    assert (by_patient.resampled_by, by_patient.resampling_note) == ("patient", None)
    assert np.ptp(by_patient.score_interval) > 2 * np.ptp(by_row.score_interval)
    assert by_row.resampled_by == "row" and "may be too narrow" in by_row.resampling_note


def test_too_much_work_is_refused_with_the_limit(data_dir, monkeypatch):
    monkeypatch.setattr(figures, "MAX_STEPS", 200 * 30)
    file = write_lesions(data_dir)

    grade = mlebench_hub.grade_submission(file, MELANOMA, data_dir=data_dir, resamples=31)

    assert grade.score and grade.score_interval is grade.chance_medal_rate is None
    assert (
        "31 resamples would take too long; the limit for this file is 30." in grade.resampling_note
    )


@pytest.mark.parametrize("resamples", [0, -1, 100_001, 2.5, True, "many"])
def test_a_bad_number_of_resamples_is_refused(resamples, data_dir):
    with pytest.raises(UsageError, match="from 1 to 100,000"):
        mlebench_hub.grade_submission("a.csv", MELANOMA, data_dir=data_dir, resamples=resamples)


def test_the_commands_show_the_figures_and_a_list_gives_the_same(cli, data_dir, tmp_path):
    file, listing = write_lesions(data_dir), tmp_path / "list.jsonl"
    lines = [{"competition_id": MELANOMA, "submission_path": str(p)} for p in (file, "none.csv")]
    listing.write_text("\n".join(map(json.dumps, lines)))
    one = mlebench_hub.grade_submission(file, MELANOMA, data_dir=data_dir, resamples=50)

    sample = cli("grade-sample", file, MELANOMA, "--resamples", 50).stdout
    table = cli("grade", "--submission", listing, "--resamples", 50, env={"COLUMNS": "200"}).stdout

    interval = "{:.5f} to {:.5f}".format(*one.score_interval)
    assert f"{interval} (95%, from 50 resamples by patient)" in sample
    assert f"{one.medal_share:.1%}" in sample and interval in table
    [saved] = tmp_path.glob("*_grading_report.json")
    valid, missing = mlebench_hub.GradingReport.model_validate_json(
        saved.read_text()
    ).competition_reports
    assert luck(valid) == luck(one)
    assert missing.score_interval is None and "no score" in missing.resampling_note


def test_a_group_that_is_graded_again_keeps_its_figures(data_dir, tmp_path):
    files = {"submission/submission.csv": write_lesions(data_dir).read_text()}
    group = write_reference_group(tmp_path, files, task=MELANOMA)
    first = mlebench_hub.grade_submissions(group, data_dir=data_dir, resamples=50)
    [before] = first.competition_reports
    shutil.rmtree(data_dir / MELANOMA / "prepared/public")
    unfinished = NotGraded(line=2, competition_id=MELANOMA, submission_path=None, error="Wait.")
    saved = first.model_copy(update={"not_graded": [unfinished]}).save(group)

    def graded_again():
        path = current_grading(group, data_dir)
        assert path != saved
        return mlebench_hub.GradingReport.model_validate_json(path.read_text()).competition_reports[
            0
        ]

    assert before.resampled_by == "patient" and luck(graded_again()) == luck(before)
    answers = data_dir / MELANOMA / "prepared/private/test.csv"
    answers.write_text(answers.read_text().replace("i0,0", "i0,1"))
    after = graded_again()
    assert after.resamples == 50 and after.score_interval not in (None, before.score_interval)


def grade_custom(tmp_path, data_dir, body, **config):
    """Twenty test rows in ten wards. Only the first has the label 1."""
    metric = {"metric.py": f"def score(truth, predicted):\n    {body}\n"}
    folder = make_task(tmp_path, metric, metric="metric.py:score", lower_is_better=True, **config)
    table = pd.DataFrame({"id": range(20), "y": [1] + [0] * 19, "ward": np.arange(20) // 2})
    (private := data_dir / "my-task/prepared/private").mkdir(parents=True)
    table.to_csv(private / "test.csv", index=False)
    table.assign(y=0).to_csv(file := tmp_path / "s.csv", index=False)
    options = {"data_dir": data_dir, "task_dirs": folder, "resamples": 100}
    return mlebench_hub.grade_submission(file, "my-task", **options)


def test_a_custom_metric_is_resampled_by_its_group_without_the_undefined_draws(tmp_path, data_dir):
    grade = grade_custom(tmp_path, data_dir, "return 1 / int(truth.sum())", group_column="ward")

    undefined = sum(counts[0] == 0 for counts in islice(figures.draws(10), 100))
    assert grade.resampled_by == "ward" and grade.score_interval[1] == 1
    assert f"undefined on {undefined} of 100 resamples" in grade.resampling_note
    assert grade.medal_share is None and "no medals" in grade.resampling_note


def test_a_metric_that_is_mostly_undefined_gives_no_figures(tmp_path, data_dir):
    grade = grade_custom(tmp_path, data_dir, "return 1 / int(truth.sum() == truth[0] == 1)")

    assert grade.score == 1 and grade.score_interval is None
    assert "so they give no figures" in grade.resampling_note
