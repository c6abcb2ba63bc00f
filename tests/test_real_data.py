"""Kaggle's real tables: the main job through the Hub, and the repaired recipes."""

import hashlib
import json
import shutil

import pandas as pd
import pytest

import mlebench_hub
from support.cases import SHARED, needs_shared
from support.hub import Hub
from support.recipes import features_of, names_of, records_in, shards_of, sides_of

CASSAVA = "cassava-leaf-disease-classification"
RANZCR = "ranzcr-clip-catheter-line-classification"


@needs_shared
@pytest.mark.parametrize(
    "task",
    ["spaceship-titanic", "osic-pulmonary-fibrosis-progression", "rsna-breast-cancer-detection"],
)
def test_published_checksums_and_scores_survive_the_hub(task, cli, data_dir, tmp_path):
    real, second = SHARED / "real" / task, tmp_path / "second"
    expected = json.loads((real / "expected.json").read_text())
    shutil.unpack_archive(real / "raw.zip", data_dir / task / "raw")  # the zip is not Kaggle's own
    assert cli("prepare", "--task", task).returncode == 0

    with Hub() as hub:
        hub.start(tmp_path / "hub")
        online = {
            "HF_ENDPOINT": hub.url,
            "MLEBENCH_HUB_OFFLINE": "0",
            "MLEBENCH_HUB_REPO": "lab/bench",
        }
        pushed = cli("push", "--task", task, "--private", env=online)
        pulled = cli("pull", "--task", task, "--data-dir", second, env=online)
        hub.shutdown()

    assert pushed.returncode == pulled.returncode == 0, pushed.stderr + pulled.stderr
    for path, md5 in expected["files"].items():
        assert hashlib.md5((second / task / "prepared" / path).read_bytes()).hexdigest() == md5
    for name, wanted in expected["submissions"].items():
        graded = cli(
            "grade-sample", real / f"submissions/{name}.csv", task, "--data-dir", second, "--json"
        )
        assert json.loads(graded.stdout)["score"] == wanted["score"]


def real_tree(task, data_dir):
    """From `raw/`, so that every published MD5 is checked but that of the rebuilt zip."""
    shutil.unpack_archive(SHARED / "real" / task / "raw.zip", data_dir / task / "raw")
    [outcome] = mlebench_hub.prepare_tasks(task, data_dir=data_dir)
    assert outcome.status == "done", outcome.message
    return data_dir / task / "prepared"


@needs_shared
def test_real_cassava_meets_every_published_md5(data_dir):
    tree = real_tree(CASSAVA, data_dir)

    [outcome] = mlebench_hub.verify_tasks(CASSAVA, data_dir=data_dir)

    assert outcome.ok and "4 published MD5s" in outcome.message
    assert features_of(records_in(*shards_of(tree, "test"))) == {"image_name"}
    for part, rows in zip(("train", "test"), sides_of(tree), strict=True):
        assert sorted(names_of(records_in(*shards_of(tree, part)))) == sorted(rows["image_id"])


@needs_shared
def test_real_ranzcr_has_eleven_labels_and_no_patient_on_both_sides(data_dir):
    tree = real_tree(RANZCR, data_dir)

    (train, test), sample = sides_of(tree), pd.read_csv(tree / "public/sample_submission.csv")
    annotations = pd.read_csv(tree / "public/train_annotations.csv")
    assert len(train) + len(test) == 30_083 and 0.08 < len(test) / 30_083 < 0.12
    assert not test["PatientID"].isin(train["PatientID"]).any()
    assert set() < set(annotations["StudyInstanceUID"]) <= set(train["StudyInstanceUID"])
    assert list(sample) == list(test.columns.drop("PatientID"))
    assert not sample.iloc[:, 1:].any(axis=None)
    assert (test[sample.columns[1:]].nunique() == 2).all()
    images = {path.stem for path in tree.glob("public/test/*")}
    assert images == set(test["StudyInstanceUID"])
