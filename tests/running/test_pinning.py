"""A run is tied to one copy of its agent, one image, and one pair of data and labels."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import mlebench_hub
from mlebench_hub.errors import DataError, UsageError
from support.custom_tasks import RECIPE
from support.engines import docker_daemon, image_for, require_engine, root_filesystem, uses_docker
from support.runs import TASK, until

pytestmark = pytest.mark.usefixtures("no_page")

KEY = "sk-Made1Up2Key3Of4The5Lab6"


def run_with_a_pause(lab, meanwhile, **options):
    """Call `meanwhile` while the agent of the first seed is running."""
    script = '[ $SEED = 2 ] || { touch "$LOGS_DIR/hanging"; await go; }; submit 3'
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.run, script, {"env_vars": {"MODE": "a"}}, n_seeds=2, **options)
        [run] = until(lab.hanging)
        meanwhile()
        (run / "logs/go").touch()
        return running.result()


def test_all_seeds_and_resumes_run_the_same_code(lab, caplog):
    def edit():
        lab.agent("submit 9", {"env_vars": {"MODE": "b"}})

    run_with_a_pause(lab, edit)
    mlebench_hub.resume_runs(lab.group, redo=f"{TASK}:2")
    assert "goes on with its own copy" in caplog.text
    shutil.rmtree(lab.root / "agent")
    status = mlebench_hub.resume_runs(lab.group, redo=f"{TASK}:2")

    assert [run.grade.score for run in status.runs] == [lab.score_of(3)] * 2
    [digest] = {record.conditions.agent_digest for record in lab.records}
    assert {one.conditions.agent_config["env_vars"]["MODE"] for one in lab.records} == {"a"}
    lab.run("submit 9")
    assert digest.startswith("sha256:") and lab.records[0].conditions.agent_digest != digest


def test_a_copy_that_was_edited_is_not_run(lab):
    lab.run("submit 3")
    (lab.group / ".agent/agent/start.sh").write_text("exit 0\n")
    with pytest.raises(DataError, match="missing or was changed"):
        mlebench_hub.resume_runs(lab.group, redo="all")


def test_the_copy_holds_no_key_and_the_agent_still_gets_it(lab):
    script = '[ "$API_KEY" = "$(cat "$AGENT_DIR/key.txt")" ] && submit ${#API_KEY}'
    (lab.agent("") / "key.txt").write_text(KEY)
    first = lab.run(script, {"env_vars": {"API_KEY": KEY}})
    assert first.runs[0].grade.score == lab.score_of(len(KEY))
    assert not [
        file
        for file in lab.group.rglob("*")
        if file.is_file() and KEY.encode() in file.read_bytes()
    ]

    (lab.agent(script, {"env_vars": {"API_KEY": f"{KEY}7"}}) / "key.txt").write_text(f"{KEY}7")
    rotated = mlebench_hub.resume_runs(lab.group, redo="all")
    assert rotated.runs[0].grade.score == lab.score_of(len(KEY) + 1)

    lab.agent(script, {"env_vars": {"API_KEY": KEY}, "kwargs": {"steps": 2}})
    with pytest.raises(DataError, match=r"config\.yaml has changed"):
        mlebench_hub.resume_runs(lab.group, redo="all")


@uses_docker
def test_a_rebuilt_image_does_not_replace_the_group_s(lab, monkeypatch):
    image_for("docker", monkeypatch)
    daemon = docker_daemon()
    name = daemon.import_image("rebuilt", root_filesystem(), ["ENV VALUE=3"])
    first = daemon.client.images.get(name).id
    lab.run("submit $VALUE", n_seeds=2, n_workers=2, sandbox="docker", image=name)
    daemon.import_image(name, root_filesystem(), ["ENV VALUE=9"])

    status = mlebench_hub.resume_runs(lab.group, redo=f"{TASK}:2")
    assert [run.grade.score for run in status.runs] == [lab.score_of(3)] * 2
    assert {record.conditions.image_digest for record in lab.records} == {first}

    daemon.client.images.remove(first, force=True)
    with pytest.raises(UsageError, match="no longer the one"):
        mlebench_hub.resume_runs(lab.group, redo=f"{TASK}:2")
    status = mlebench_hub.resume_runs(lab.group, redo="all")
    assert [run.grade.score for run in status.runs] == [lab.score_of(9)] * 2


@pytest.mark.parametrize("has_stamps", [True, False])
def test_data_that_is_edited_under_an_agent_gives_no_result(lab, has_stamps):
    require_engine("bubblewrap")
    prepared = lab.root / "data" / TASK / "prepared"
    for record in [] if has_stamps else prepared.glob("*.*"):
        record.unlink()
    table = prepared / "public/train.csv"

    status = run_with_a_pause(
        lab, lambda: table.write_text(table.read_text().replace(",2", ",3")), sandbox="bubblewrap"
    )

    assert status.runs[0].status == "data_fault" and status.runs[0].grade is None
    answers = hashlib.sha256((prepared / "private/test.csv").read_bytes()).hexdigest()
    data = json.loads((lab.runs[0].folder / "run.json").read_text())["conditions"]["data"]
    assert len(data["content"]) == 64 and data["labels_digest"] == answers


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("task.toml", "metric", "recipe_revision = 2\nmetric"),
        ("recipe.py", RECIPE, RECIPE.replace("test_size=4", "test_size=5")),
        ("raw/all.csv", ",2\n", ",4\n"),  # the same ids and revision
    ],
    ids=["revision", "rows", "values"],
)
def test_a_run_is_not_graded_with_the_labels_of_other_data(lab, file, old, new):
    lab.run("submit 3")
    path = lab.root / TASK / file
    path.write_text(path.read_text().replace(old, new))
    assert mlebench_hub.prepare_tasks(force=True, **lab.places)[0].ok

    report = mlebench_hub.grade_submissions(lab.group)

    assert not report.competition_reports
    assert "another version of the data" in report.not_graded[0].error
