"""On every recorded case, the blind verdict is the grader's, and needs no labels."""

import json
import shutil

import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.catalog import Catalog
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.repaired import find_repair
from support.blind import lay_out_tables
from support.cards import check_example_rows
from support.cases import SHARED, TASK_IDS, needs_shared
from support.recipes import fixed_tree

# Whether these are scored turns on the labels, so no blind verdict can be right under all of them.
DIFFERENT_IN_V1 = {
    # Refused, as other labels would have them refused.
    "3d-object-detection-for-autonomous-vehicles": {"size-zero-absent-class"},  # it may be present
    "h-and-m-personalized-fashion-recommendations": {"perfect", "answers-verbatim"},  # buyers only
    "jigsaw-toxic-comment-classification-challenge": {  # any row may be scored, or not
        *("unscored-cell-empty", "unscored-cell-text", "scored-id-repeated")
    },
    "osic-pulmonary-fibrosis-progression": {  # any week may be scored, or not
        *("row-repeated", "unscored-fvc-empty"),
        *("scored-weeks-only", "one-scored-row", "one-scored-row-twice"),
    },
    # Passed, as every file is exactly right under some labels.
    "champs-scalar-coupling": {"perfect", "one-type-exact"},
}
DIFFERENT_IN_FIXED = {  # for the same reasons; the repairs settle the others
    "3d-object-detection-for-autonomous-vehicles": {"size-zero-absent-class"},
    "h-and-m-personalized-fashion-recommendations": {"perfect", "answers-verbatim"},
    "jigsaw-toxic-comment-classification-challenge": {"unscored-cell-empty", "unscored-cell-text"},
}
RANZCR = "ranzcr-clip-catheter-line-classification"  # its sample has other columns in `fixed`
REPAIRED = [name for name in TASK_IDS if find_repair(Catalog().get(name))]


def replies(validator, recorded, step=1):
    names = list(recorded.expected["submissions"])[::step]
    return {name: validator.check(recorded.submission(name)) for name in names}


def remove_labels(task, recorded):
    """All of `private/`, but for the sample submission of the five tasks that keep it there."""
    if task.sample_submission.startswith("public/"):
        shutil.rmtree(recorded.prepared / "private")
    else:
        (recorded.prepared / task.answers).unlink()


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_verdicts_are_the_references_with_the_labels_or_without(task_id, data_dir):
    task, recorded = lay_out_tables(task_id, data_dir)
    beside_labels = BlindValidator(task, data_dir, "v1")
    some_reasons = replies(beside_labels, recorded, step=8)
    remove_labels(task, recorded)

    validator = BlindValidator(task, data_dir, "v1")
    reasons = replies(validator, recorded)

    assert some_reasons.items() <= reasons.items()
    assert beside_labels.max_upload_size == validator.max_upload_size
    verdicts = recorded.expected["submissions"]
    sample = (recorded.prepared / task.sample_submission).read_bytes()
    assert recorded.submission("sample").read_bytes() == sample  # so it is among those compared
    different = {
        name for name in verdicts if (reasons[name] is None) == (verdicts[name]["score"] is None)
    }
    assert different == DIFFERENT_IN_V1.get(task_id, set())
    for reason in filter(None, reasons.values()):
        assert "The metric failed" not in reason
        assert str(data_dir) not in reason


@pytest.mark.parametrize("task_id", REPAIRED)
def test_verdicts_in_fixed_are_the_repaired_graders(task_id, data_dir):
    task, recorded = lay_out_tables(task_id, data_dir)
    judge = Judge(task, data_dir, "fixed")
    judge.grade(None)  # so that it reads the labels while they are there
    remove_labels(task, recorded)

    reasons = replies(BlindValidator(task, data_dir, "fixed"), recorded)

    different = {
        name
        for name, reason in reasons.items()
        if (reason is None) != judge.grade(recorded.submission(name)).valid_submission
    }
    assert different == DIFFERENT_IN_FIXED.get(task_id, set())


@pytest.mark.parametrize("task_id", [name for name in TASK_IDS if Catalog().get(name).fixed_data])
def test_on_repaired_data_both_give_the_sample_one_verdict(task_id, case, data_dir):
    task = Catalog().get(task_id)
    sample = fixed_tree(case(task_id), data_dir) / task.sample_submission

    grade = Judge(task, data_dir, "fixed").grade(sample)

    assert BlindValidator(task, data_dir, "fixed").check(sample) == grade.error
    check_example_rows(task, data_dir)  # here, as preparing these cases again would be slow


def test_the_public_stamp_tells_the_edition_where_there_is_no_private_side(case, data_dir):
    recorded = case(RANZCR)
    recorded.put_zip(data_dir)
    mlebench_hub.prepare_tasks(RANZCR, data_dir=data_dir, edition="fixed", skip_verification=True)
    prepared = data_dir / RANZCR / "prepared"
    shutil.rmtree(prepared / "private")
    (prepared / "private.stamp.json").unlink()
    sample, nine_labels = prepared / "public" / "sample_submission.csv", data_dir / "nine.csv"
    pd.read_csv(sample).iloc[:, :10].to_csv(nine_labels, index=False)

    validator = BlindValidator(Catalog().get(RANZCR), data_dir, "fixed")

    assert validator.check(sample) is None
    assert "The header lacks 'CVC - Normal'" in validator.check(nine_labels)


@needs_shared
@pytest.mark.parametrize(
    "task_id",
    ["osic-pulmonary-fibrosis-progression", "spaceship-titanic", "spooky-author-identification"],
)
def test_verdicts_on_real_data_are_the_references(task_id, data_dir):
    real = SHARED / "real" / task_id
    (data_dir / task_id).mkdir(parents=True)
    shutil.copy(real / "raw.zip", data_dir / task_id / f"{task_id}.zip")
    mlebench_hub.prepare_tasks(task_id, data_dir=data_dir, skip_verification=True)
    shutil.rmtree(data_dir / task_id / "prepared" / "private")

    validator = BlindValidator(Catalog().get(task_id), data_dir, "v1")

    for name, wanted in json.loads((real / "expected.json").read_text())["submissions"].items():
        reason = validator.check(real / "submissions" / f"{name}.csv")
        assert (reason is None) == (wanted["score"] is not None), name
