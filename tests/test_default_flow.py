"""With no flag and no variable, Kaggle's real melanoma tables go from `prepare` to `report`."""

import json
import shutil

import pandas as pd

from support.cases import SHARED, needs_shared
from support.engines import require_engine
from support.recipes import features_of, names_of, records_in, shards_of, sides_of

TASK = "siim-isic-melanoma-classification"


@needs_shared
def test_no_test_label_is_public_and_no_patient_is_on_both_sides(cli, data_dir, tmp_path):
    require_engine("bubblewrap")
    shutil.unpack_archive(SHARED / "real" / TASK / "raw.zip", data_dir / TASK / "raw")
    share, second = ["--task", TASK, "--repo", "./bench"], ["--data-dir", tmp_path / "second"]
    for command in (
        ["prepare", "--task", TASK],
        ["push", *share],
        ["pull", *share, *second],
        ["run", "--agent", "dummy", "--task", TASK, *second],
    ):
        done = cli(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert (
        f"will not compare with the published leaderboard, because it repairs the data of {TASK}"
        in " ".join(done.stderr.split())
    )

    public = tmp_path / "second" / TASK / "prepared/public"
    train, test = (pd.read_csv(public / f"{split}.csv") for split in ("train", "test"))
    assert len(train) + len(test) == 33_126 and not set(train.patient_id) & set(test.patient_id)
    for table in [test, pd.read_parquet(tmp_path / f"bench-Public/tables/{TASK}/test.parquet")]:
        assert (
            table.reindex(columns=["target", "diagnosis", "benign_malignant"]).isna().all(axis=None)
        )
    assert 0.1 < len(test) / 33_126 < 0.15
    assert not {"target", "diagnosis", "benign_malignant"} & set(test)
    assert set(pd.read_csv(public / "sample_submission.csv")["target"]) == {0}
    _, answers = sides_of(public.parent)
    assert set(answers["target"]) == {0, 1} and len(answers) == len(test)
    records = {}
    for split, rows in (("train", train), ("test", answers)):
        records[split] = list(records_in(*shards_of(public.parent, split)))
        assert sorted(names_of(records[split])) == sorted(rows["image_name"])
    assert all(b"target" in record for record in records["train"])
    assert not any(b"target" in record for record in records["test"])
    assert features_of(records["test"]) == {"image", "image_name"}
    assert not list(tmp_path.glob("bench-Public/**/private"))

    [group] = (tmp_path / "runs").iterdir()
    graded = cli("grade", group, "--output-dir", "grades", *second)
    reported = cli("report", "grades", "--task", TASK, "--json")
    assert graded.returncode == reported.returncode == 0, graded.stderr + reported.stderr
    [run] = json.loads(reported.stdout)["tasks"][0]["runs"]
    assert run["score"] == 0.5
