"""Labels name the content of their data, from `prepare` to the grade."""

import json
import shutil

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.errors import RepoError
from mlebench_hub.store.folder import FolderUpload
from mlebench_hub.store.push_side import SentSide
from support.custom_tasks import make_task
from support.preparing import contents_of

TASK = "my-task"
RECIPE = """
def prepare(raw, out):
    out.public.write_bytes("train.csv", raw.read_bytes("train.csv"))
    out.public.write_bytes("sample_submission.csv", b"id,y\\na,0\\nb,0\\n")
    out.private.write_bytes("test.csv", raw.read_bytes("test.csv"))
"""


@pytest.fixture(autouse=True)
def no_tables(monkeypatch):
    monkeypatch.setattr("mlebench_hub.api.sharing._write_main_tables", lambda *_: {})


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    folder = make_task(tmp_path, {"recipe.py": RECIPE})
    monkeypatch.setenv("MLEBENCH_HUB_TASK_DIR", str(folder))

    def prepare(data_dir, train=1, label=2, description="Words."):
        """The ids never change. `train` and `label` are one value of each side."""
        (folder / "raw/train.csv").write_text(f"id,y\nc,{train}\n")
        (folder / "raw/test.csv").write_text(f"id,y\na,{label}\nb,{label}\n")
        (folder / "description.md").write_text(description)
        [outcome] = mlebench_hub.prepare_tasks(TASK, data_dir=data_dir, force=True)
        assert outcome.ok, outcome.message
        return data_dir / TASK / "prepared"

    return prepare


def score_in(data_dir):
    sample = data_dir / TASK / "prepared/public/sample_submission.csv"
    return mlebench_hub.grade_submission(sample, TASK, data_dir=data_dir).score


def without_digest(record):
    """A stamp or a manifest as earlier releases wrote it."""
    fields = json.loads(record)
    del fields["version"]["data_digest"]
    return json.dumps(fields).encode()


def make_old(lab, side):
    path = f"manifests/{TASK}.json"
    lab.put({path: without_digest(lab.files(side)[path])}, side)


def push_only_the_labels(lab, monkeypatch):
    with monkeypatch.context() as patch:
        if lab.hub:
            lab.hub.add_fault("status", "POST .*-Public/commit/", status=400)
        else:
            commit = FolderUpload.commit

            def failing(upload, *arguments):
                if "-Public" in str(upload.scratch):
                    raise RepoError("The disk failed.")
                commit(upload, *arguments)

            patch.setattr(FolderUpload, "commit", failing)
        assert not lab.push(TASK).ok


def test_a_push_that_stops_between_the_repos_is_not_pulled(lab, prepare, monkeypatch):
    prepare(lab.source), lab.push(TASK), lab.pull(TASK)
    before = contents_of(lab.target)
    prepare(lab.source, train=5, label=7)
    push_only_the_labels(lab, monkeypatch)

    assert "is unfinished" in lab.pull(TASK, force=True).message
    assert "another version" in lab.pull(TASK, side="private").message
    assert contents_of(lab.target) == before

    assert lab.push(TASK).ok and lab.pull(TASK).ok
    assert score_in(lab.target) == 7


@pytest.mark.parametrize(
    ("layout", "packed"), [("loose", False), ("archive", False), ("archive", True)]
)
@pytest.mark.parametrize("train", [1, 5])
def test_new_labels_pair_with_an_earlier_releases_data_only_if_it_is_theirs(
    in_folder, prepare, monkeypatch, layout, packed, train
):
    lab = in_folder
    prepare(lab.source), lab.push(TASK, layout=layout)
    make_old(lab, "Public"), make_old(lab, "Private")
    prepare(lab.source, train=train, label=7, description="Other words.")
    push_only_the_labels(lab, monkeypatch)

    outcome = lab.pull(TASK, packed=packed)

    assert outcome.ok == (train == 1)
    if not outcome.ok:
        assert "is unfinished" in outcome.message
        assert not any(path.is_file() for path in lab.target.rglob("*"))


def test_labels_of_an_earlier_release_pair_and_get_a_digest_in_an_update(in_folder, prepare):
    lab = in_folder
    prepare(lab.source), lab.push(TASK), make_old(lab, "Private")
    assert lab.pull(TASK).ok and score_in(lab.target) == 2
    prepare(lab.source, train=3), lab.push(TASK), lab.pull(TASK)
    prepare(lab.source, train=4, label=7), lab.push(TASK)

    assert "another version" in lab.pull(TASK, side="public").message


def test_a_failed_upload_leaves_the_earlier_pair(on_hub, prepare):
    prepare(on_hub.source), on_hub.push(TASK)
    prepare(on_hub.source, train=5, label=7)
    on_hub.hub.add_fault("status", "POST .*-Public/preupload/", status=400)

    assert not on_hub.push(TASK).ok
    assert on_hub.pull(TASK).ok and score_in(on_hub.target) == 2


@pytest.mark.parametrize("force", [False, True])
def test_a_push_that_another_overtakes_says_so(on_hub, prepare, tmp_path, monkeypatch, force):
    prepare(on_hub.source), prepare(tmp_path / "other", train=5, label=7)
    publish = SentSide.publish

    def overtaken(side, version):
        monkeypatch.setattr(SentSide, "publish", publish)
        changed = publish(side, version)
        assert on_hub.push(TASK, data_dir=tmp_path / "other").ok
        return changed

    monkeypatch.setattr(SentSide, "publish", overtaken)

    assert "Someone else pushed" in on_hub.push(TASK, force=force).message
    outcome = on_hub.pull(TASK)
    assert "is unfinished" in outcome.message if force else score_in(on_hub.target) == 7


def test_the_same_labels_follow_their_data_through_an_update(lab, prepare):
    prepare(lab.source), lab.push(TASK), lab.pull(TASK)
    prepare(lab.source, train=5), lab.push(TASK)

    assert lab.pull(TASK).status == "done" and score_in(lab.target) == 2
    assert lab.pull(TASK).status == "skipped"


def test_the_public_side_tells_nothing_of_the_labels(in_folder, prepare):
    def public_records(label):
        stamp = prepare(in_folder.source, label=label) / "public.stamp.json"
        assert in_folder.push(TASK).ok
        return stamp.read_bytes(), in_folder.files()

    assert public_records(2) == public_records(7)


@pytest.mark.parametrize("is_old", [False, True])
def test_sides_of_two_preparations_are_refused_everywhere(in_folder, prepare, tmp_path, is_old):
    data_dir = in_folder.source
    tree, other = prepare(data_dir), prepare(tmp_path / "other", train=5, label=7)
    for path in ("private/test.csv", "private.files.tsv", "private.stamp.json"):
        shutil.copyfile(other / path, tree / path)
    if is_old:
        stamp = tree / "public.stamp.json"
        stamp.write_bytes(without_digest(stamp.read_bytes()))

    assert "data differs" in mlebench_hub.verify_tasks(TASK, data_dir=data_dir)[0].message
    assert "different versions" in in_folder.push(TASK).message
    with pytest.raises(MLEBenchHubError, match="data differs"):
        score_in(data_dir)
    with pytest.raises(MLEBenchHubError, match="data differs"):
        mlebench_hub.run_agent(
            "dummy", TASK, data_dir=data_dir, sandbox="process", run_dir=tmp_path
        )


def test_a_run_is_graded_only_with_labels_of_its_data(prepare, data_dir, tmp_path):
    prepare(data_dir)
    runs = tmp_path / "runs"
    mlebench_hub.run_agent("dummy", TASK, data_dir=data_dir, sandbox="process", run_dir=runs)
    [group] = runs.glob("*/group.json")

    prepare(data_dir, label=7, description="Other words.")
    assert mlebench_hub.grade_submissions(group.parent).competition_reports[0].score == 7

    prepare(data_dir, train=5, label=7)
    assert "data differs" in mlebench_hub.grade_submissions(group.parent).not_graded[0].error
