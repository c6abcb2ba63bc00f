"""Snapshots, the file that counts at the time limit, and grading what an agent left."""

import json
import os
import threading
import uuid
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.errors import DataError
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import SUBMISSION, RunFolder
from mlebench_hub.runner.attempts import snapshots
from support.runs import TASK

pytestmark = pytest.mark.usefixtures("no_page")

HALF = 'write 3 | head -n 3 > "$SUBMISSION_DIR/submission.csv"'
# A plain process can see its snapshots, and so wait for them instead of for some time.
KEPT = 'kept() { until [ "$(ls "$LOGS_DIR/../snapshots/" | wc -l)" = $1 ]; do sleep 0.05; done; }'


def test_each_distinct_complete_submission_is_kept_and_graded(lab):
    lab.run(
        f"{KEPT}; submit 9; kept 1; submit 9; sleep 1; {HALF}; sleep 1; submit 5; kept 2; submit 3"
    )

    kept = lab.grades[0]["snapshots"]
    assert [one["score"] for one in kept] == [lab.score_of(value) for value in (9, 5, 3)]
    times = [one["elapsed_seconds"] for one in kept]
    assert times == sorted(times) and times[1] >= 2
    assert len(list(lab.runs[0].snapshots.iterdir())) == 3


@pytest.mark.parametrize(
    ("script", "counts", "remark"),
    [
        (f"{KEPT}; submit 5; kept 1; {HALF}; hang", 5, "last whole submission"),
        (f"trap 'submit 3; exit' TERM; {HALF}; hang", 3, "while it was being stopped"),
        ("trap 'rm $SUBMISSION_DIR/*; exit' TERM; submit 4; hang", 4, "does not count"),
    ],
    ids=["half-written", "finished-on-term", "removed-on-term"],
)
def test_the_time_limit_never_leaves_half_a_file_to_be_graded(lab, script, counts, remark):
    [run] = lab.run(script, time_limit=3).runs

    assert run.status == "timed_out" and remark in run.detail
    assert run.grade.score == run.grade.snapshots[-1].score == lab.score_of(counts)


def test_a_file_that_never_stands_still_is_kept_too(lab):
    script = (
        'until [ -n "$(ls "$LOGS_DIR/../snapshots/")" ]; do submit 5; sleep 0.02; done; submit 3'
    )

    [run] = lab.run(script, time_limit="1m").runs

    assert [one.score for one in run.grade.snapshots] == [lab.score_of(5), lab.score_of(3)]


def test_an_agent_that_ends_with_an_invalid_file_gets_no_earlier_one(lab):
    [run] = lab.run(f"{KEPT}; submit 5; kept 1; {HALF}").runs

    assert [one.score for one in run.grade.snapshots] == [lab.score_of(5), None]
    assert run.grade.submission_exists and not run.grade.valid_submission


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(values=st.lists(st.integers(1, 12), min_size=1, max_size=25))
def test_snapshots_stay_within_their_bounds(tmp_path, monkeypatch, values):
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOTS", 5)
    monkeypatch.setattr(snapshots, "MAX_BYTES", 60)
    run = RunFolder(tmp_path / str(uuid.uuid4()))
    (run.folder / "submission").mkdir(parents=True)
    keeper = snapshots.Snapshots(run, snapshots.CompletenessCheck(1, 100, lambda _: None))

    for second, value in enumerate(values):
        (run.folder / SUBMISSION).write_text("x\n" * value)
        keeper.keep(keeper.copy("test"), second)
        keeper.discard("test")

    files = {path.name: path.stat().st_size for path in run.snapshots.iterdir()}
    assert set(files) == {one.file for one in keeper.kept}
    assert len(keeper.kept) <= 5 and sum(files.values()) <= 60
    assert [files[keeper.kept[at].file] for at in (0, -1)] == [2 * values[0], 2 * values[-1]]


def test_a_file_that_is_swapped_for_links_and_pipes_is_never_followed(tmp_path):
    for name, text in (("plain", "agent's"), ("private", "labels")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "submission.csv").write_text(text)
    folder, spare, done = tmp_path / "submission", tmp_path / "spare", threading.Event()
    makers = (
        lambda: spare.symlink_to(tmp_path / "private/submission.csv"),
        lambda: os.mkfifo(spare),
        lambda: spare.write_text("agent's"),
    )

    def race():
        while not done.is_set():
            (tmp_path / "plain").rename(folder)
            for make in makers:
                make()
                spare.rename(folder / "submission.csv")
            folder.rename(tmp_path / "plain")
            folder.symlink_to("private")
            folder.unlink()

    racer, seen = threading.Thread(target=race), []
    racer.start()
    try:
        while len(seen) < 300 and racer.is_alive():
            with suppress(OSError), open_agent_file(tmp_path, SUBMISSION) as file:
                seen.append(file.read())
    finally:
        done.set()
        racer.join()
    assert set(seen) == {b"agent's"}


@pytest.fixture
def reference_group(lab):
    """As the reference leaves one: a good run, a link, a pipe, a linked folder, and nothing."""
    group = lab.root / "2025-01-02T03-04-05-GMT_run-group_aide"
    folders = [group / f"{TASK}_{uuid.UUID(int=number)}" / "submission" for number in range(5)]
    for folder in folders:
        folder.mkdir(parents=True)
    prepared = lab.root / "data" / TASK / "prepared"
    sample = (prepared / "public/sample_submission.csv").read_text()
    (folders[0] / "submission.csv").write_text(sample.replace(",0", ",3"))
    (folders[1] / "submission.csv").symlink_to(prepared / "private/test.csv")
    os.mkfifo(folders[2] / "submission.csv")
    folders[3].rmdir()
    folders[3].symlink_to(folders[0])
    runs = {folder.parent.name: {"success": True} for folder in folders}
    (group / "metadata.json").write_text(json.dumps({"run_group": group.name, "runs": runs}))
    return group


@pytest.mark.parametrize("flag", [[], ["--submission"]], ids=["argument", "flag"])
def test_grade_takes_the_references_group(lab, reference_group, cli, flag):
    done = cli("grade", *flag, reference_group, *lab.flags, "--json")

    report = json.loads(done.stdout)
    grades = report["competition_reports"]
    assert [grade["score"] for grade in grades] == [lab.score_of(3), None, None, None, None]
    assert ["link" in (grade["error"] or "") for grade in grades] == [0, 1, 1, 1, 0]
    assert grades[0]["submission_path"] == str(reference_group / grades[0]["run_id"] / SUBMISSION)
    assert report["report_path"].startswith(str(reference_group)) and done.returncode == 0


def test_report_grades_a_group_once_even_without_its_metadata(lab, reference_group):
    (reference_group / "metadata.json").unlink()

    for _ in range(2):
        assert mlebench_hub.build_report(reference_group, **lab.places).inputs.runs == 5
    assert len(list(reference_group.glob("*_grading_report.json"))) == 1


@pytest.mark.parametrize("content", ["{", "[]", '{"runs": {"../other": {}}}', '{"runs": {}}'])
def test_damaged_metadata_is_refused_in_words(lab, reference_group, content):
    (reference_group / "metadata.json").write_text(content)

    with pytest.raises(DataError, match=r"metadata\.json|holds no run"):
        mlebench_hub.grade_submissions(reference_group, **lab.places)
