"""No earlier run, and no report with test scores, reaches an agent."""

import shutil

import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.report.output import WRITERS
from mlebench_hub.runner.images.dockerfile import Dockerfile

pytestmark = pytest.mark.usefixtures("no_page")

OWN_FILES = {
    "Dockerfile": "FROM mlebench-env\nCOPY . /home/agent\n",
    "README.md": "# My agent\n\n| Any Medal | Valid Submission |\n",
    "metadata.json": '{"name": "my agent"}',
    "thresholds.json": '{"gold_threshold": 0.9}',
    "run.json": '{"steps": 3}',
}


def test_results_under_any_name_stay_out_of_sandboxes_images_and_mounts(lab):
    agent = lab.agent("")
    for name, text in OWN_FILES.items():
        (agent / name).write_text(text)
    first = lab.run("submit 3", n_seeds=2, run_dir=agent / "runs")
    (kept := agent / "kept").mkdir()
    shutil.copytree(first.path, kept / "best")
    shutil.copytree(first.path / first.runs[0].run_id, kept / "one run")
    shutil.copy(first.grading_report, kept / "scores.json")
    shutil.make_archive(kept / "old", "gztar", agent / "runs")
    (kept / "grade.json").write_text(first.runs[0].grade.model_dump_json())
    (kept / "status.json").write_text(first.model_dump_json(indent=2))
    report = mlebench_hub.build_report(first.path)
    for format in WRITERS:
        (kept / f"{format}.txt").write_text(report.render(format))

    lab.run('cd "$AGENT_DIR"; find . -type f | cut -c3- > "$LOGS_DIR/seen"')

    own = {*OWN_FILES, "start.sh"}
    assert set((lab.runs[0].folder / "logs/seen").read_text().splitlines()) == own
    context = Dockerfile.read(agent / "Dockerfile", agent, {}).context_files()
    assert set(context) == own | {"runs", "kept"}
    for number, path in enumerate(list(kept.iterdir())):
        (folder := lab.root / f"weights-{number}").mkdir()
        path.rename(folder / path.name)
        with pytest.raises(UsageError, match=r"would expose .*(runs|test scores)"):
            lab.run("", mounts=f"{folder}:/weights")


def test_a_mount_may_not_hold_the_run_dir(lab):
    (work := lab.root / "work").mkdir()
    with pytest.raises(UsageError, match="the other runs"):
        lab.run("submit 3", mounts=f"{work}:/work", run_dir=work / "runs")
