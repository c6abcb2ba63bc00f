"""Each named metric, from the table to the grade, and against another implementation."""

import io
import random

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import mlebench_hub
from mlebench_hub.catalog.metrics import NAMED_METRICS
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders.blind.validator import BlindValidator
from mlebench_hub.graders.custom import BY_NAME
from mlebench_hub.loaders.decoding import read_nifti
from mlebench_hub.prepare.from_table.masks import read_mask
from support.table_tasks import TableTask, lesions, pictures, png

SMALL = st.integers(0, 5)


def rows_of(*columns):
    return st.lists(st.tuples(*columns), min_size=1, max_size=40).map(lambda r: np.array(r, float))


def score(metric, truth, predicted):
    return BY_NAME[metric][0](truth, predicted)


@given(rows_of(SMALL, st.booleans(), SMALL | st.floats(-9, 9)))
def test_concordance_counts_the_comparable_pairs(rows):
    credits = [
        (risk > other_risk) + (risk == other_risk) / 2
        for time, event, risk in rows
        for other_time, other_event, other_risk in rows
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    wanted = np.mean(credits) if credits else np.nan
    assert score("concordance_index", rows[:, :2], rows[:, 2]) == pytest.approx(wanted, nan_ok=True)


@given(rows_of(st.booleans(), SMALL))
def test_average_precision_is_scikit_learn_s(rows):
    wanted = average_precision_score(*rows.T) if np.ptp(rows[:, 0]) else np.nan
    assert score("average_precision", *rows.T) == pytest.approx(wanted, nan_ok=True)


@pytest.mark.filterwarnings("ignore")
@given(rows_of(SMALL, SMALL))
def test_spearman_is_scipy_s(rows):
    assert score("spearman", *rows.T) == pytest.approx(spearmanr(*rows.T)[0], nan_ok=True)


@given(st.integers(0, 999), st.sampled_from([0.02, 0.5]))
def test_dice_is_the_mean_over_the_masks(seed, share):
    truth, predicted = np.random.RandomState(seed).rand(2, 4, 30) < share
    totals = truth.sum(axis=1) + predicted.sum(axis=1)
    each = np.where(totals, 2 * (truth & predicted).sum(axis=1) / totals.clip(1), 1)
    cells = (pd.Series([str(Runs.from_pixels(one)) for one in side]) for side in (truth, predicted))
    assert score("dice", *map(BY_NAME["dice"][1], cells)) == pytest.approx(each.mean())


def masks_of(table):
    rng = np.random.RandomState(0)
    return {key: rng.rand(4, 6) < 0.3 * (int(key) % 5 > 0) for key in table.image_id}


def make_task(parent, metric):
    table, kind, rng = lesions(20), NAMED_METRICS[metric].kind, random.Random(1)
    targets, files, extra = {"binary": ["malignant"], "number": ["size"]}.get(kind), {}, ""
    if kind == "class":
        classes = ["0", "1", "2"] if metric == "quadratic_kappa" else ["low", "mid", "top"]
        targets, table["grade"] = ["grade"], rng.choices(classes, k=len(table))
    elif kind == "survival":
        targets, extra = ["size", "status"], 'positive_class = "dead"'
        table["status"] = rng.choices(["dead", "alive"], k=len(table))
        table["days"] = (table["size"].astype(float) * 30.4).round(1)
    elif kind == "mask":
        targets, extra = ["mask"], 'files = "all/{image_id}.png"\nmasks = "all/{image_id}_seg.png"'
        files = pictures(table, "all/{image_id}.png")
        files |= {f"all/{k}_seg.png": png(np.uint8(255 * m)) for k, m in masks_of(table).items()}
    config = f'targets = {targets}\nmetric = "{metric}"\nid_column = "image_id"\n'
    config += "thresholds = { gold = 0.5, silver = 0.5, bronze = 0.5, median = 0.5 }\n"
    config += f'[data]\ntable = "labels.csv"\ngroup = "patient_id"\n{extra}'
    return TableTask(parent, table, config, files).prepare()


@pytest.mark.parametrize("metric", NAMED_METRICS)
def test_each_metric_grades_validates_and_resamples(metric, tmp_path):
    task = make_task(tmp_path, metric)
    found = mlebench_hub.get_task("skin", **task.places)
    validator = BlindValidator(found, task.data_dir, "fixed")
    sample, perfect = task.table("public/sample_submission"), task.table("private/test")
    if metric == "concordance_index":
        perfect["risk"] = -perfect["size"].astype(float)

    grade = task.grade(perfect[::-1], resamples=20)
    assert grade.score == (0 if found.lower_is_better else 1)
    assert (grade.resampled_by, grade.score_interval) == ("patient_id", (grade.score,) * 2)
    assert grade.chance_medal_rate is not None
    for submission, is_valid in [(perfect, True), (sample, True), (sample[1:], False)]:
        assert task.grade(submission).valid_submission == is_valid
        assert (validator.check(tmp_path / "submission.csv") is None) == is_valid
    assert not set(found.custom.config.targets) & set(task.table("public/test"))


def test_a_survival_task_hides_the_time_and_the_event_in_any_form(tmp_path):
    task = make_task(tmp_path, "concordance_index")
    assert list(task.table("public/test")) == ["image_id", "patient_id", "site", "malignant"]
    assert list(task.table("public/sample_submission")) == ["image_id", "risk"]
    assert b"higher for a row whose event comes sooner" in task.files()["public/description.md"]


def test_masks_load_for_train_and_are_hidden_for_test(tmp_path):
    task, masks = make_task(tmp_path, "dice"), masks_of(lesions(20))
    data = mlebench_hub.load("skin", **task.places)

    for row in data["train"]:
        assert np.array_equal(row["mask"], masks[row["image_id"]]) and row["image"].size == (6, 4)
    public = {name for name in task.files() if name.startswith("public/") and name.endswith("png")}
    assert len(public) == len(masks) + len(data["train"])
    for key, runs in task.table("private/test")[["image_id", "mask"]].to_numpy():
        assert runs == str(Runs.from_pixels(masks[key].ravel()))
        assert {name for name in public if key in name} == {f"public/all/{key}.png"}


def make_volume_task(parent, files_key):
    rng, files = np.random.RandomState(0), {}
    turned = np.array([[0, -1, 0, 0], [0, 0, 2, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    for key in range(10):
        for name in ("t1", "t2", "seg"):
            volume = nibabel.Nifti1Image(np.uint8(rng.rand(3, 4, 5) < 0.4), turned)
            files[f"cases/{key}/{name}.nii"] = volume.to_bytes()
    config = 'targets = "tumour"\nmetric = "dice"\n[data]\ntable = "labels.csv"\n'
    config += f'files = "{files_key}"\nmasks = "cases/{{id}}/seg.nii"'
    return TableTask(parent, pd.DataFrame({"id": range(10)}), config, files).prepare()


def test_a_mask_among_a_row_s_files_is_not_copied_with_them(tmp_path):
    task = make_volume_task(tmp_path, "cases/{id}")
    row = mlebench_hub.load("skin", **task.places)["test"][0]
    assert [path[-6:] for path in row["image"]] == ["t1.nii", "t2.nii"]
    assert (row["tumour"], row["mask_shape"]) == (None, "3x5x4")
    assert not any("seg" in name for name in task.files())


def test_a_volume_s_runs_are_in_the_order_of_the_decoded_array(tmp_path):
    task = make_volume_task(tmp_path, "cases/{id}/t1.nii")
    data = mlebench_hub.load("skin", decode=True, **task.places)
    raw = [task.folder / f"raw/cases/{key}/seg.nii" for key in data["test"]["id"]]

    submission = mlebench_hub.make_submission(
        "skin", data["test"], list(map(read_nifti, raw)), **task.places
    )
    assert task.grade(submission).score == 1
    masks = [row["tumour"] for row in data["train"]]
    assert mlebench_hub.evaluate("skin", data["train"], masks, **task.places) == 1
    assert data["train"][0]["image"].shape == masks[0].shape


@pytest.mark.parametrize(
    "metric", ["average_precision", "macro_f1", "spearman", "concordance_index", "dice"]
)
def test_predictions_for_a_loaded_split_are_evaluated_and_submitted(metric, tmp_path):
    task = make_task(tmp_path, metric)
    data = mlebench_hub.load("skin", data_dir=task.data_dir, validation=0.3)
    answers, masks = task.table("private/test").set_index("image_id"), masks_of(lesions(20))
    target = answers.columns[0]

    def perfect(split, labels):
        if metric == "dice":
            return [masks[key] for key in split["image_id"]]
        sign = -1 if metric == "concordance_index" else 1
        return list(labels) if metric == "macro_f1" else sign * np.array(labels, float)

    held, test, place = data["validation"], data["test"], {"data_dir": task.data_dir}
    assert mlebench_hub.evaluate("skin", held, perfect(held, held[target]), **place) == 1
    assert mlebench_hub.evaluate("skin", held, perfect(held, held[target])[::-1], **place) < 1
    predictions = perfect(test, answers[target][list(test["image_id"])])
    assert task.grade(mlebench_hub.make_submission("skin", test, predictions, **place)).score == 1


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("1", "PNG"), ("I;16", "TIFF"), ("RGB", "BMP"), ("P", "GIF"), ("RGBA", "PNG"), ("L", "JPEG")],
)
def test_a_mask_may_be_saved_in_any_mode(mode, kind):
    mask = np.zeros((16, 24), bool)
    mask[3:9, 5:14] = True
    Image.fromarray(np.uint8(255 * mask)).convert(mode).save(stream := io.BytesIO(), kind)
    assert np.array_equal(read_mask("mask", stream.getvalue()) != 0, mask)


def test_the_baseline_learns_a_risk(tmp_path):
    rng = np.random.RandomState(0)
    risks, limits = 2 * rng.randn(200), rng.exponential(3, 200)
    times = rng.exponential(np.exp(-risks))
    table = pd.DataFrame(
        {"id": range(200), "x": risks, "t": times.clip(max=limits), "e": times < limits}
    )
    config = 'targets = ["t", "e"]\nmetric = "C-index"\n[data]\ntable = "labels.csv"'
    task = TableTask(tmp_path, table, config).prepare()

    mlebench_hub.run_agent("baseline", sandbox="process", run_dir=tmp_path / "runs", **task.places)

    assert mlebench_hub.build_report(tmp_path / "runs").tasks[0].runs[0].score > 0.75


@pytest.mark.parametrize("classes", [["bcc", "dx", "mel, in situ"], ["1", "2", "10"]])
def test_log_loss_on_a_column_of_classes_takes_a_probability_for_each(classes, tmp_path):
    table = lesions(20).assign(dx=random.Random(0).choices(classes, k=60))
    config = 'targets = "dx"\nmetric = "log_loss"\nid_column = "image_id"\n[data]\n'
    task = TableTask(tmp_path, table, f'{config}table = "labels.csv"\ngroup = "patient_id"')
    sample = task.prepare().table("public/sample_submission")
    assert list(sample) == ["image_id", *classes]
    assert task.grade(sample).score == pytest.approx(np.log(3), abs=1e-5)

    data = mlebench_hub.load("skin", validation=0.3, **task.places)
    assert data["train"].features["dx"].names == classes
    truth = table.set_index("image_id").dx.map(classes.index)
    held, test = data["validation"], data["test"]
    odds = {key: 0.1 + 0.7 * np.eye(3)[position] for key, position in truth.items()}
    found = mlebench_hub.evaluate("skin", held, [odds[k] for k in held["image_id"]], **task.places)
    predictions = [odds[key] for key in test["image_id"]]
    submission = mlebench_hub.make_submission("skin", test, predictions, **task.places)
    grade = task.grade(submission.iloc[::-1, ::-1], resamples=20)
    assert [found, grade.score] == pytest.approx([-np.log(0.8)] * 2, abs=1e-5)
    assert grade.resampled_by == "patient_id"

    validator = BlindValidator(mlebench_hub.get_task("skin", **task.places), task.data_dir, "fixed")
    assert validator.check(tmp_path / "submission.csv") is None
    for bad in (sample.iloc[:, :-1], sample.assign(**{classes[0]: 0.9})):
        assert not task.grade(bad).valid_submission and validator.check(tmp_path / "submission.csv")
