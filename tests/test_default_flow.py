"""With no flag and no variable, Kaggle's real melanoma tables go from `prepare` to `report`."""

import json
import shutil

import pandas as pd

from mlebench_hub.formats.tfrecord import read_records
from support.cases import SHARED, needs_shared
from support.engines import require_engine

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
    records = {}
    for split in ("train", "test"):
        for shard in public.glob(f"tfrecords/{split}*"):
            with shard.open("rb") as stream:
                records.setdefault(split, []).extend(read_records(stream))
    assert [len(records["train"]), len(records["test"])] == [len(train), len(test)]
    assert all(b"target" in record for record in records["train"])
    assert not any(b"target" in record for record in records["test"])
    assert not list(tmp_path.glob("bench-Public/**/private"))

    [group] = (tmp_path / "runs").iterdir()
    graded = cli("grade", group, "--output-dir", "grades", *second)
    reported = cli("report", "grades", "--task", TASK, "--json")
    assert graded.returncode == reported.returncode == 0, graded.stderr + reported.stderr
    [run] = json.loads(reported.stdout)["tasks"][0]["runs"]
    assert run["score"] == 0.5
