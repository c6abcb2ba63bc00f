"""Labels are known by what they hold, in a mounted folder and in an agent's."""

import gzip
import re
import shutil
import zipfile

import pytest

import mlebench_hub
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Mount
from mlebench_hub.runner.sandboxes import label_search
from mlebench_hub.runner.sandboxes.home import check_agent_folder
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.mounts import check_mount
from support.cases import CASES, SHARED, needs_shared, unpack
from support.runs import TASK


def checks(folder, data_dir):
    yield lambda: check_mount(Mount(folder, "/m"), [data_dir])
    yield lambda: check_agent_folder(folder, [data_dir])


def assert_refused(folder, data_dir, words):
    for check in checks(folder, data_dir):
        with pytest.raises(UsageError, match=words):
            check()


@pytest.fixture
def shown(tmp_path):
    (tmp_path / "shown/deep").mkdir(parents=True)
    return tmp_path / "shown"


@pytest.mark.parametrize("task", [task.id for task in builtin_tasks()])
def test_each_task_s_download_is_known_under_any_name(task, tmp_path):
    top_of_raw = re.compile(r"raw/[^/]+/?")  # which is enough, and much quicker
    unpack(CASES / task / "case.tar.zst", tmp_path, top_of_raw.fullmatch)
    assert LabelSearch([]).find((tmp_path / "raw").rename(tmp_path / "downloads"))


@needs_shared
def test_so_are_real_downloads_zipped_or_not(tmp_path, data_dir):
    downloads = list(SHARED.glob("real/*/raw.zip"))
    assert downloads
    copy, search = tmp_path / "archive.bin", LabelSearch([])
    assert [path for path in downloads if not search.find(shutil.copy(path, copy))] == []
    with zipfile.ZipFile(SHARED / "real/spaceship-titanic/raw.zip") as archive:
        archive.extractall(tmp_path / "shown/a")
    assert_refused(tmp_path / "shown", data_dir, "spaceship-titanic")


@pytest.mark.parametrize("ending", [".zip.mismatched", " (1).zip", "(2).ZIP", ".zip.crdownload"])
def test_a_zip_that_is_cut_short_is_known_by_its_name(shown, data_dir, ending):
    (shown / f"deep/spaceship-titanic{ending}").write_bytes(b"PK")
    assert_refused(shown, data_dir, "a task's zip")


@pytest.mark.parametrize("layout", ["loose", "archive"])
def test_a_labels_repo_is_known_under_any_name(lab, shown, layout):
    mlebench_hub.push_tasks(repo=lab.root / "repo", layout=layout, **lab.places)
    repo = (lab.root / "repo-Private").rename(shown / "deep/answers")
    assert_refused(shown, lab.root / "empty", "repo of labels")
    with pytest.raises(UsageError, match="repo of labels"):
        check_mount(Mount(repo / TASK if layout == "loose" else repo, "/m"))
    check_mount(Mount(lab.root / "repo-Public", "/m"), [lab.root / "data"])


@pytest.mark.parametrize("form", ["copy", "raw", "excel", "gzip", "zip"])
def test_a_copy_of_the_labels_is_known_in_any_form(lab, shown, form):
    answers = (lab.root / "data" / TASK / "prepared/private/test.csv").read_text()
    header, *rows = answers.replace(",", ";").splitlines()
    path = shown / "deep" / ("model.pt" if form == "copy" else "extra.dat")
    contents = {
        "copy": answers.encode(),
        "raw": (lab.root / TASK / "raw/all.csv").read_bytes(),
        "excel": "\r\n".join([header.upper(), *reversed(rows)]).encode("utf-8-sig"),
        "gzip": gzip.compress(answers.encode()),
    }
    path.write_bytes(contents.get(form, b""))
    if form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a/b.csv", answers)
    assert_refused(shown, lab.root / "data", f"labels of {TASK}")


def test_run_stops_before_anything_starts(lab):
    shutil.copy(lab.root / TASK / "raw/all.csv", lab.agent("true"))
    with pytest.raises(UsageError, match=r"agent's folder holds the labels.*all\.csv"):
        lab.run("true")
    assert not lab.groups


def test_public_files_predictions_and_other_data_pass(lab, shown):
    shutil.copytree(lab.root / "data" / TASK / "prepared/public", shown / "public")
    texts = {
        "houses/train.csv": "Id,Rooms,Price\n1,2,3\n",
        "houses/test.csv": "Id,Rooms\n2,2\n",
        "houses/sample_submission.csv": "Id,Price\n2,0\n",
        "deep/submission.csv": "image_id,healthy,multiple_diseases,rust,scab\na,1,0,0,0\n",
        "deep/train.csv": "image_id,label\na,1\n",
        "deep/spaceship-titanic-model.zip": "PK\3\4 cut short",
    }
    for name, text in texts.items():
        (shown / name).parent.mkdir(exist_ok=True)
        (shown / name).write_text(text)
    for check in checks(shown, lab.root / "data"):
        assert check() is None


def test_little_of_a_folder_of_weights_is_read(shown, data_dir, monkeypatch):
    for name in ("model.safetensors", "pytorch_model.bin", "deep/0123abc"):
        with (shown / name).open("wb") as file:
            file.truncate(1 << 40)  # sparse, and far too long to read
    monkeypatch.delattr(label_search, "digest_of")
    for check in checks(shown, data_dir):
        assert check() is None
