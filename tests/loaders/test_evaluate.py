"""`evaluate` gives the grade that the same rows and predictions get as a real test set.

Each task is prepared twice by its real recipe, the second time with the two parts of its split
exchanged. The first tree's test rows are then the second tree's train rows, with their labels.
"""

import builtins
import io
import os
import shutil
import zlib
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import mlebench_hub
from support.recipes import prepare_case

SPLITTERS = ["holdout_batches", "holdout_groups", "holdout_patients", "holdout_sorted_groups"]
CORNERS = ["x_min", "y_min", "x_max", "y_max"]


@pytest.fixture
def both_ways(case, tmp_path, monkeypatch):
    def exchanged(split):
        return lambda *arguments, **options: split(*arguments, **options)[::-1]

    def prepare(task, edition):
        recorded, real, other = case(task), tmp_path / "real", tmp_path / "exchanged"
        assert prepare_case(recorded, real, edition).ok
        recipe = import_module(f"mlebench_hub.prepare.recipes.{mlebench_hub.get_task(task).code}")
        for name in [*SPLITTERS, "partition" if hasattr(recipe, "partition") else "holdout"]:
            if hasattr(recipe, name):
                monkeypatch.setattr(recipe, name, exchanged(getattr(recipe, name)))
        assert prepare_case(recorded, other, edition).ok
        shutil.rmtree(other / task / "prepared" / "private")
        return real, other

    return prepare


def noisy(random, *labels):
    return np.clip(0.4 + 0.05 * np.array(labels) - random.normal(0, 0.2, len(labels)), 0.01, 0.99)


def of_labels(*names):
    return lambda random, row: noisy(random, *(row[name] for name in names))


def catheters(random, row):
    return noisy(random, *(row[name] for name in row if name[:3] in ("ETT", "NGT", "CVC", "Swa")))


def bases(random, row):
    names = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
    return np.transpose([row[name] for name in names]) + random.normal(0, 1, (row["seq_scored"], 5))


def moved(random, corners):
    """Some of these still match. Confidences are few, so that the order of ties counts."""
    shift = random.choice([0, 0.1, 0.7]) * (corners[2] - corners[0])
    return random.choice([0.3, 0.6, 0.9]), *(np.array(corners) + shift)


def findings(random, row):
    boxes = zip(row["class_id"], *(row[name] for name in CORNERS), strict=True)
    firsts = {label: corners for label, *corners in reversed(list(boxes)) if label != 14}
    return [(label, *moved(random, corners)) for label, corners in firsts.items()]


def appearances(random, row):
    labels = [row[name] for name in row if name.endswith(("Pneumonia", "Appearance"))]
    boxes = [moved(random, [box[name] for name in CORNERS]) for box in row["boxes"]]
    return noisy(random, *labels).round(1), boxes


# The column that tells a row, and a model of middling quality
BIO8 = {
    "bms-molecular-translation": ("image_id", lambda r, row: row["InChI"][: r.integers(9, 40)]),
    "ranzcr-clip-catheter-line-classification": ("StudyInstanceUID", catheters),
    "rsna-2022-cervical-spine-fracture-detection": (
        "StudyInstanceUID",
        of_labels("patient_overall", *(f"C{number}" for number in range(1, 8))),
    ),
    "rsna-breast-cancer-detection": ("image_id", of_labels("cancer")),
    "siim-covid19-detection": ("id", appearances),
    "siim-isic-melanoma-classification": ("image_name", of_labels("target")),
    "stanford-covid-vaccine": ("id", bases),
    "vinbigdata-chest-xray-abnormalities-detection": ("image_id", findings),
}


def test_these_are_all_of_bio8():
    assert sorted(task.id for task in mlebench_hub.list_tasks(subsets="bio8")) == list(BIO8)


@pytest.mark.parametrize("edition", ["fixed", "v1"])
@pytest.mark.parametrize("task", BIO8)
def test_the_score_is_the_grade(task, edition, both_ways):
    real, other = both_ways(task, edition)
    (key, model), options = BIO8[task], {"edition": edition}
    labelled = mlebench_hub.load(task, data_dir=other, **options)["train"].shuffle(seed=0)
    test = mlebench_hub.load(task, data_dir=real, **options)["test"].shuffle(seed=1)
    by_id = {
        row[key]: model(np.random.default_rng(zlib.crc32(str(row[key]).encode())), row)
        for row in labelled
    }
    assert sorted(by_id) == sorted(test[key])

    score = mlebench_hub.evaluate(task, labelled, list(by_id.values()), data_dir=other, **options)

    predictions = [by_id[name] for name in test[key]]
    submission = mlebench_hub.make_submission(task, test, predictions, data_dir=real, **options)
    grade = mlebench_hub.grade_submission(submission, task, data_dir=real, **options)
    assert type(score) is float
    assert score == grade.score
    assert score not in (0, 0.5, 1)


@pytest.mark.parametrize(
    ("task", "key", "label"),
    [
        ("champs-scalar-coupling", "id", "scalar_coupling_constant"),
        ("3d-object-detection-for-autonomous-vehicles", "Id", "boxes"),
        ("mlsp-2013-birds", "rec_id", "species"),
        ("kuzushiji-recognition", "image_id", "labels"),
        ("tgs-salt-identification-challenge", "id", "mask"),
        ("ventilator-pressure-prediction", "breath_id", "pressure"),
    ],
)
def test_other_rows_labels_score_as_in_the_test_set(task, key, label, both_ways):
    real, other = both_ways(task, "fixed")
    labelled = mlebench_hub.load(task, data_dir=other)["train"].sort(key)
    test = mlebench_hub.load(task, data_dir=real)["test"].sort(key)
    labels = list(labelled[label])
    predictions = [labels[row - row % 2] for row in range(len(labels))]

    score = mlebench_hub.evaluate(task, labelled, predictions, data_dir=other)

    submission = mlebench_hub.make_submission(task, test, predictions, data_dir=real)
    assert score == mlebench_hub.grade_submission(submission, task, data_dir=real).score
    assert score not in (0, 1)


def test_no_step_before_the_grade_looks_into_the_private_side(case, data_dir, monkeypatch):
    task, seen = "siim-isic-melanoma-classification", []
    case(task).put_prepared(data_dir)
    for module, name in ((os, "scandir"), (io, "open"), (builtins, "open")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, real=real, **k: seen.append(str(a[0])) or real(*a, **k)
        )

    train, test = mlebench_hub.load(task, data_dir=data_dir, folds=2).values()
    mlebench_hub.evaluate(task, train, train["target"], data_dir=data_dir)
    mlebench_hub.make_submission(task, test, [0.5] * len(test), data_dir=data_dir)

    sides = {path.partition("/prepared/")[2].partition("/")[0] for path in seen}
    assert sides & {"public", "private"} == {"public"}


def test_comments_are_scored_with_their_identities(case, data_dir):
    task = "jigsaw-unintended-bias-in-toxicity-classification"
    tree = case(task).put_prepared(data_dir)
    comments = pd.read_csv(tree / "private" / "test.csv").rename(columns={"toxicity": "target"})
    comments.to_csv(tree / "public" / "train.csv", index=False)
    splits = mlebench_hub.load(task, data_dir=data_dir)
    predictions = noisy(np.random.default_rng(0), *comments["target"])

    score = mlebench_hub.evaluate(task, splits["train"], predictions, data_dir=data_dir)

    submission = mlebench_hub.make_submission(task, splits["test"], predictions, data_dir=data_dir)
    assert score == mlebench_hub.grade_submission(submission, task, data_dir=data_dir).score


def test_the_clean_pages_are_the_answers(case, data_dir):
    task = "denoising-dirty-documents"
    recorded = case(task)
    recorded.put_prepared(data_dir)
    shutil.unpack_archive(recorded.raw / "train_cleaned.zip", recorded.root)
    test = mlebench_hub.load(task, data_dir=data_dir, edition="v1")["test"]
    pages = [recorded.root / "train_cleaned" / f"{name}.png" for name in test["id"]]

    submission = mlebench_hub.make_submission(task, test, pages, data_dir=data_dir)

    assert mlebench_hub.grade_submission(submission, task, data_dir=data_dir).score == 0
