"""The blind validator as its callers meet it: folders, limits, threads and custom tasks."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub import grade_submission
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.custom import NAMED_METRICS
from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import DataError
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.graders.judge import Judge
from support.blind import lay_out_tables
from support.custom_tasks import RECIPE, make_task

TITANIC = "spaceship-titanic"
ODD_CELLS = ["", "0", "1", "-1", "0.5", "1e200", "inf", "x", "True", "1 1", "1 5 3 4"]


def test_the_public_side_may_be_unpacked_elsewhere(data_dir, tmp_path):
    task, recorded = lay_out_tables("ventilator-pressure-prediction", data_dir)
    elsewhere = (recorded.prepared / "public").rename(tmp_path / "scratch")

    with pytest.raises(DataError, match=r"no file .*sample_submission.csv.* without --packed"):
        BlindValidator(task, data_dir, "fixed")
    assert (
        BlindValidator(task, data_dir, "fixed", elsewhere).check(recorded.submission("good"))
        is None
    )


@pytest.mark.parametrize("content", ["", "PassengerId\n0001_01\n"])
def test_a_damaged_sample_is_the_datas_fault(content, data_dir):
    task, recorded = lay_out_tables(TITANIC, data_dir)
    (recorded.prepared / task.sample_submission).write_text(content)

    with pytest.raises(DataError, match="its public files are damaged"):
        BlindValidator(task, data_dir, "fixed")


def test_any_name_will_do_and_none_is_repeated(data_dir, tmp_path):
    task, recorded = lay_out_tables(TITANIC, data_dir)
    validator = BlindValidator(task, data_dir, "fixed")
    upload = shutil.copyfile(recorded.submission("good"), tmp_path / "upload-17")

    assert validator.check(upload) is None
    for no_file in (tmp_path / "absent.csv", tmp_path):
        assert validator.check(no_file).startswith("There is no submission file.")


def test_a_file_past_the_largest_upload_is_refused(data_dir, tmp_path):
    task, _ = lay_out_tables(TITANIC, data_dir)
    validator = BlindValidator(task, data_dir, "fixed")
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(validator.max_upload_size + 1)

    assert "over this task's limit" in validator.check(tmp_path / "sparse.csv")


@pytest.mark.parametrize(
    ("task_id", "needed"),
    [
        (TITANIC, 10**6),
        ("3d-object-detection-for-autonomous-vehicles", 357 * 10**6),  # 500 boxes in each sample
        ("facebook-recruiting-iii-keyword-extraction", 10**9),
        ("h-and-m-personalized-fashion-recommendations", 10**9),
    ],
)
def test_the_validator_and_grading_have_one_limit(task_id, needed, data_dir, tmp_path):
    task, recorded = lay_out_tables(task_id, data_dir)
    limit = BlindValidator(task, data_dir, "fixed").max_upload_size
    answers = data_dir / task_id / "prepared" / task.answers
    answers.parent.mkdir(exist_ok=True)
    answers.write_bytes((recorded.prepared / task.answers).read_bytes() + b"\n" * 100_000)
    with (file := tmp_path / "sparse.csv").open("wb") as sparse:
        sparse.truncate(limit + 1)

    assert limit > needed
    assert (
        f"limit of {format_size(limit)}" in grade_submission(file, task_id, data_dir=data_dir).error
    )


def test_threads_share_a_validator(data_dir):
    task, recorded = lay_out_tables("osic-pulmonary-fibrosis-progression", data_dir)
    files = [recorded.submission(name) for name in recorded.expected["submissions"]]
    one_by_one = list(map(BlindValidator(task, data_dir, "fixed").check, files))

    with ThreadPoolExecutor(8) as threads:
        at_once = list(threads.map(BlindValidator(task, data_dir, "fixed").check, files * 3))

    assert at_once == one_by_one * 3


def test_neither_values_nor_order_of_a_private_sample_reach_a_reply(data_dir, tmp_path):
    task, recorded = lay_out_tables("statoil-iceberg-classifier-challenge", data_dir)
    files = [recorded.submission(name) for name in recorded.expected["submissions"]]
    before = BlindValidator(task, data_dir, "fixed")
    header, *rows = (recorded.prepared / task.answers).read_text().splitlines()
    by_label = sorted(rows, key=lambda row: row[-1])
    (recorded.prepared / task.sample_submission).write_text("\n".join([header, *by_label]))

    after = BlindValidator(task, data_dir, "fixed")

    assert list(map(after.check, files)) == list(map(before.check, files))
    assert after.max_upload_size == before.max_upload_size


@pytest.mark.parametrize(
    "task_id",
    [
        "hms-harmful-brain-activity-classification",
        "jigsaw-toxic-comment-classification-challenge",
        "osic-pulmonary-fibrosis-progression",
        "uw-madison-gi-tract-image-segmentation",
    ],
)
@pytest.mark.parametrize("edition", ["v1", "fixed"])
def test_what_is_called_valid_is_scored(task_id, edition, data_dir):
    task, recorded = lay_out_tables(task_id, data_dir)
    validator, judge = BlindValidator(task, data_dir, edition), Judge(task, data_dir, edition)
    header, *rows = recorded.submission("sample").read_text().splitlines()
    places, file = st.integers(0, len(rows) - 1), data_dir / "edited.csv"

    @settings(max_examples=15)
    @given(
        last_cells=st.dictionaries(places, st.sampled_from(ODD_CELLS), max_size=1),
        copies=st.dictionaries(places, places, max_size=1),
        length=st.none() | places,
    )
    def check(last_cells, copies, length):
        edited = [rows[copies.get(place, place)] for place in range(len(rows))]
        for place, cell in last_cells.items():
            edited[place] = f"{edited[place].rpartition(',')[0]},{cell}"
        file.write_text("\n".join([header, *edited[:length]]))
        assert validator.check(file) or judge.grade(file).valid_submission

    check()


@pytest.fixture
def custom(tmp_path, data_dir):
    """Prepare a custom task, remove its labels, and give the reply to a column of predictions."""

    def prepare(files=(), without=(), **config):
        folder = make_task(tmp_path, files, **config)
        mlebench_hub.prepare_tasks("my-task", data_dir=data_dir, task_dirs=[folder])
        prepared = data_dir / "my-task" / "prepared"
        shutil.rmtree(prepared / "private")
        for name in without:
            (prepared / "public" / name).unlink()
        validator = BlindValidator(Catalog([folder]).get("my-task"), data_dir, "fixed")
        header, *rows = (prepared / "public" / "sample_submission.csv").read_text().splitlines()

        def reply(*cells):
            lines = [f"{row.split(',')[0]},{cell}" for row, cell in zip(rows, cells, strict=False)]
            (tmp_path / "mine.csv").write_text("\n".join([header, *lines]))
            return validator.check(tmp_path / "mine.csv")

        return reply

    return prepare


def own_metric(body):
    source = f"import numpy as np\ndef score(truth, predicted):\n    return {body}\n"
    return {"files": {"own.py": source}, "metric": "own.py:score", "lower_is_better": True}


@pytest.mark.parametrize("metric", NAMED_METRICS)
def test_a_custom_task_with_a_named_metric(metric, custom):
    no, yes = ("1 2", "5 3") if metric == "dice" else (0, 1)
    rows = "".join(f"r{row},{row},{yes if row % 2 else no},{row + 1}\n" for row in range(20))
    recipe, targets = RECIPE.replace("y=0", f"y={no!r}"), ["y"]
    if metric == "concordance_index":
        recipe = RECIPE.replace('"y"]', '"time", "y"]').replace("y=0", "risk=0")
        targets = ["time", "y"]
    files = {"raw/all.csv": f"id,x,y,time\n{rows}", "recipe.py": recipe}
    reply = custom(files, metric=metric, targets=targets)

    assert reply(no, yes, yes, no) is None
    assert "3 rows, and 4 are needed" in reply(no, yes, yes)
    if metric == "dice":  # an empty cell is an empty mask
        assert "two runs overlap" in reply(no, "", "1 5 2 5", no)
    else:
        assert re.search("Row 2 of column '(y|risk)' is empty", reply(no, "", yes, no))


def test_an_own_metric_is_tried_on_training_labels(custom):
    reply = custom(**own_metric("np.abs(predicted / truth - 1).mean()"))  # undefined on zeros

    assert reply(1, 2, 3, 4) is None
    assert "failed on this file with TypeError" in reply(1, "two", 3, 4)


def test_an_own_metric_may_refuse_the_sample(custom):
    reply = custom(**own_metric("np.corrcoef(truth, predicted)[0, 1]"))

    assert reply(1, 2, 3, 4) is None
    assert "not a finite number" in reply(1, 1, 1, 1)


def test_an_own_metric_is_tried_on_the_sample_if_there_is_no_training_table(custom):
    reply = custom(**own_metric("np.abs(predicted - truth).mean()"), without=["train.csv"])

    assert reply(1, 2, 3, 4) is None
    assert "failed on this file with TypeError" in reply(1, "two", 3, 4)


def test_only_the_form_is_checked_if_an_own_metric_takes_no_decoy(custom):
    reply = custom(**own_metric("np.abs(predicted / truth - 1).mean()"), without=["train.csv"])

    assert reply(1, 2, 3, 4) is None
    assert "Row 2 of column 'y' is empty" in reply(1, "", 3, 4)
