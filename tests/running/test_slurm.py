"""Runs, `prepare` and `pull` as jobs on a real one-node Slurm."""

import json
import shutil
from pathlib import Path

import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError
from support.engines import sif_image
from support.runs import TASK, until
from support.slurm import uses_slurm

pytestmark = uses_slurm

FILL_SCRATCH = """
for folder in /tmp "$HOME" /home/agent; do
  [ "$SEED" != 3 ] || head -c 200000000 /dev/zero > "$folder/large" || exit 1
done
[ "$SEED" != 3 ] || du -k /tmp/large "$HOME/large" /home/agent/large > "$LOGS_DIR/sizes"
"""


def status_of(lab):
    return {run.seed: run.status for run in mlebench_hub.group_status(lab.group).runs}


def test_an_array_of_apptainer_runs_goes_from_packed_data_to_a_report(lab, slurm, cli, tmp_path):
    repo, packed, node = tmp_path / "repo", tmp_path / "packed", tmp_path / "node"
    mlebench_hub.push_tasks(repo=repo, layout="archive", **lab.places)
    mlebench_hub.pull_tasks(repo=repo, packed=True, data_dir=packed, task_dirs=tmp_path / TASK)
    assert not (packed / TASK / "prepared/public").exists()
    script = f'ls "$SUBMISSION_DIR" > "$LOGS_DIR/found"; echo "$KEY"; submit 4; {FILL_SCRATCH}'
    script += 'cp "$INSTRUCTIONS_FILE" "$LOGS_DIR"; touch "$LOGS_DIR/hanging"; await go; submit 3'
    agent = lab.agent(script, {"env_vars": {"KEY": "${{ secrets.MODEL_KEY }}"}})
    config = tmp_path / "slurm.toml"
    config.write_text('partition = "short"\nmax_jobs = 2\nscratch_dir = "$NODE_DISK/runs"\n')

    submitted = cli(
        *("run", "--agent", agent, "--task-dir", TASK, "--data-dir", packed, "--n-seeds", 3),
        *("--executor", "slurm", "--slurm-config", config, "--image", sif_image()),
        *("--time-limit", "5m", "--cpus", 1, "--memory", "1G", "--sbatch=--comment=two words"),
        *("--network", "none"),
        env={"MODEL_KEY": "a-secret-of-the-lab", "NODE_DISK": str(node)},
    )

    assert submitted.returncode == 0, submitted.stderr
    first, second, third = lab.runs
    until(lambda: len(lab.hanging()) == 2)
    assert status_of(lab) == {1: "running", 2: "running", 3: "queued"}
    assert len(list(node.glob("runs/*/public/train.csv"))) == 2
    job = mlebench_hub.group_status(lab.group).runs[0].slurm_job
    assert first.read_record().worker.slurm_job == job
    described = slurm("scontrol", "show", "job", job)
    for wanted in ("Partition=short", "TimeLimit=00:11:00", "Comment=two words", "Node=1G"):
        assert wanted in described

    slurm("scontrol", "requeue", job)
    until(lambda: first.read_record().status == "interrupted")
    for run in (second, third, first):
        until(lambda run=run: run.read_record().status == "running")
        until((run.folder / "logs/hanging").exists)
        (run.folder / "logs/go").touch()
    final = cli("status", lab.group, "--wait", "--json")

    assert final.returncode == 0, final.stdout
    assert json.loads(final.stdout)["counts"] == {"finished": 3}
    assert [(one["attempt"], one["score"]) for one in lab.grades] == [
        (attempt, lab.score_of(3)) for attempt in (2, 1, 1)
    ]
    assert [attempt.status for attempt in first.read_record().earlier_attempts] == ["interrupted"]
    assert (first.folder / "attempts/1/submission/submission.csv").is_file()
    assert (first.folder / "logs/found").read_text() == ""
    sizes = (third.folder / "logs/sizes").read_text().splitlines()
    assert [int(line.split()[0]) > 190_000 for line in sizes] == [True] * 3
    limits = first.read_record().conditions.limits
    assert (limits.cpus, limits.memory) == (1, 1 << 30)
    assert "- CPUs: 1.\n- Memory: 1 GiB." in (first.folder / "logs/instructions.txt").read_text()
    assert "in Apptainer" in (lab.group / "report.html").read_text()
    assert not list(node.glob("runs/*"))
    files = [path for path in lab.group.rglob("*") if path.is_file()]
    assert any(path.suffix == ".pkl" for path in files)
    assert not [path for path in files if b"a-secret-of-the-lab" in path.read_bytes()]


def test_a_cancelled_array_resumes_without_doubling_a_queued_run(lab, slurm):
    lab.run(f"{lab.once_mended}; hang", executor="slurm", n_seeds=2, n_workers=1, time_limit="5m")
    until(lab.hanging)
    queued = slurm.jobs()

    assert mlebench_hub.resume_runs(lab.group).is_active
    assert sorted(slurm.jobs()) == sorted(queued) and len(queued) == 3
    assert mlebench_hub.cancel_runs(lab.group).counts == {"cancelled": 2}
    until(lambda: not slurm.jobs())

    lab.mend()
    mlebench_hub.resume_runs(lab.group, n_workers=2, slurm={"partition": "short"})
    final = mlebench_hub.group_status(lab.group, wait=True)

    assert [(run.attempt, run.grade.score) for run in final.runs] == [
        (2, lab.score_of(3)),
        (1, lab.score_of(3)),
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_limit": "29m", "slurm": {"partition": "short"}}, "too short: it allows 30m"),
        ({"time_limit": "48h"}, "default partition is too short: it allows 48h"),
        ({"slurm": {"partition": "gpu"}}, "no partition 'gpu'. Choose from long, short"),
        ({"cpus": 36, "memory": "440G"}, "No node is large enough.* has 4 CPUs"),
        ({"gpus": 3}, "Slurm refused the jobs: .*node configuration"),
        ({"slurm": {"sbatch": ["--no-such-thing"]}}, "Slurm refused the jobs: .*no-such-thing"),
        ({"sandbox": None}, "There is no Apptainer image at .*agent.sif"),
    ],
)
def test_what_cannot_run_is_refused_at_submission(lab, slurm, options, words):
    with pytest.raises(UsageError, match=words):
        lab.run("submit 3", executor="slurm", **options)

    assert not lab.groups and not slurm.jobs()


def test_prepare_and_pull_take_one_job_a_task(lab, slurm, cli, tmp_path):
    for name in ("first", "second", "broken"):
        shutil.copytree(tmp_path / TASK, tmp_path / "tasks" / name)
    (tmp_path / "tasks/broken/raw/all.csv").unlink()
    on_slurm = ("--task-dir", "tasks", "--executor", "slurm", "--partition", "short", "--json")

    submitted = json.loads(cli("prepare", *on_slurm, "--data-dir", "prepared").stdout)
    assert [outcome["status"] for outcome in submitted] == ["submitted"] * 3
    until(lambda: not slurm.jobs())
    assert "broken: " in Path(submitted[0]["message"].split()[-1]).read_text()
    assert len(slurm.jobs("--states=FAILED", "--name=mlebench-prepare")) == 1

    good = ("--task", "first", "--task", "second", "--repo", "./repo")
    assert cli("push", *good, "--task-dir", "tasks", "--data-dir", "prepared").returncode == 0
    assert cli("pull", *good, *on_slurm, "--data-dir", "pulled").returncode == 0
    until(lambda: not slurm.jobs())
    pulled = ("--task-dir", "tasks/first", "--task-dir", "tasks/second", "--data-dir", "pulled")
    assert cli("verify", *pulled).stdout == "Tasks: 2 done.\n"
