"""What the runner does whatever the sandbox, tried with real plain processes."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mlebench_hub
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner.attempts import worker
from mlebench_hub.runner.machine import hardware
from support.runs import TASK, until

pytestmark = pytest.mark.usefixtures("no_page")


def test_a_crash_is_a_result_and_can_be_redone_as_a_new_attempt(lab):
    first = lab.run(f'{lab.once_mended}; submit 5; [ "$SEED" = 1 ]', n_seeds=2, n_workers=2)
    assert first.counts == {"finished": 1, "crashed": 1} and first.is_complete
    assert lab.records[1].exit_code == 1 and lab.grades[1]["score"] == lab.score_of(5)
    runs = json.loads((lab.group / "metadata.json").read_text())["runs"]
    assert list(runs.values()) == [{"success": True}, {"success": False}]

    lab.mend()
    assert mlebench_hub.resume_runs(lab.group).runs == first.runs
    assert len(mlebench_hub.resume_runs(lab.group, redo="crashed", dry_run=True).runs) == 1
    again = mlebench_hub.resume_runs(lab.group, redo=f"{TASK.upper()}:2")

    assert [(run.attempt, run.grade.score) for run in again.runs] == [
        (1, lab.score_of(5)),
        (2, lab.score_of(3)),
    ]
    earlier = lab.runs[1].folder / "attempts/1"
    assert json.loads((earlier / "run.json").read_text())["status"] == "crashed"
    assert ",5" in (earlier / "submission/submission.csv").read_text()
    assert "repeated 1 completed attempt by choice" in again.grading_report.read_text()
    assert mlebench_hub.build_report(lab.group).inputs.runs == 2


def test_a_fault_of_the_engine_is_retried_and_never_graded(lab, monkeypatch):
    monkeypatch.setattr(worker, "RETRY_DELAYS", (0, 0))
    monkeypatch.setattr("mlebench_hub.runner.attempts.attempt.SIGNAL_DELAY_SECONDS", 0)
    tried = lab.root / "tried"
    # A plain process can end its own supervisor, which to the runner is an engine that died.
    script = f'submit 3; [ "$SEED" = 1 -a -e {tried} ] || {{ touch {tried}; kill -9 $PPID; }}'

    result = lab.run(script, n_seeds=2)

    assert [(run.status, run.attempt) for run in result.runs] == [
        ("finished", 2),
        ("engine_fault", 3),
    ]
    report = json.loads(result.grading_report.read_text())
    assert report["total_runs"] == 1 and "engine fault" in report["not_graded"][0]["error"]
    assert not result.is_complete


def test_a_task_without_data_fails_alone_and_is_resumed(lab):
    late = shutil.copytree(lab.root / TASK, lab.root / "late")
    both = [late, lab.root / TASK]

    result = lab.run("submit 3", task_dirs=both)
    assert [run.status for run in result.runs] == ["not_started", "finished"]
    assert "late is not prepared" in result.runs[0].detail

    mlebench_hub.prepare_tasks(task_dirs=late, data_dir=lab.root / "data")
    assert mlebench_hub.resume_runs(lab.group).is_graded


def test_a_lost_record_stops_only_its_run(lab):
    lab.run("submit 3", n_seeds=2)
    (lab.runs[0].folder / "run.json").write_text("{")

    result = mlebench_hub.resume_runs(lab.group)
    assert [run.status for run in result.runs] == ["not_started", "finished"]
    assert "damaged" in result.runs[0].detail

    assert mlebench_hub.resume_runs(lab.group, redo=lab.runs[0].id).is_graded
    assert (lab.runs[0].folder / "attempts/1/submission/submission.csv").is_file()


def test_runs_need_no_labels_until_they_are_graded(lab):
    labels = lab.root / "data" / TASK / "prepared/private"
    labels.rename(lab.root / "elsewhere")
    result = lab.run("submit 3")
    assert result.is_complete and not result.is_graded

    (lab.root / "elsewhere").rename(labels)
    assert mlebench_hub.resume_runs(lab.group).runs[0].grade.attempt == 1


def test_packed_data_is_unpacked_checked_and_removed(lab):
    places = {"data_dir": lab.root / "packed", "task_dirs": lab.root / TASK}
    mlebench_hub.push_tasks(repo=lab.root / "repo", layout="archive", **lab.places)
    mlebench_hub.pull_tasks(repo=lab.root / "repo", packed=True, **places)

    result = lab.run("submit 3", scratch_dir=lab.root / "node", **places)
    assert result.runs[0].grade.score == lab.score_of(3)

    [shard] = (lab.root / "packed").rglob("*.tar.zst")
    shard.write_bytes(shard.read_bytes()[:-20])
    [run] = mlebench_hub.resume_runs(lab.group, redo="all").runs
    assert run.status == "not_started" and "--packed --force" in run.detail
    assert not list((lab.root / "node").iterdir())


def test_no_two_runs_share_a_gpu_even_across_commands(lab, monkeypatch):
    lab.fake_gpus(monkeypatch)
    held = f"{lab.root}/gpu-$CUDA_VISIBLE_DEVICES"
    agent = lab.agent(f"mkdir {held} || exit 1; touch $LOGS_DIR/hanging; await go; rmdir {held}")
    flags = ["run", "--agent", agent, "--sandbox", "process", *lab.flags]
    other = lab.start(*flags, "--gpus", "0")
    [first] = until(lab.hanging)

    with ThreadPoolExecutor() as pool:
        options = {"sandbox": "process", "run_dir": lab.root / "runs", **lab.places}
        ours = pool.submit(mlebench_hub.run_agent, agent, gpus="0,1", n_seeds=2, **options)
        try:
            until(lambda: len(lab.hanging()) == 2)
            assert mlebench_hub.group_status(lab.group).counts == {"running": 1, "pending": 1}
            (first / "logs/go").touch()
            until(lambda: len(lab.hanging()) == 3)
        finally:
            for run in lab.runs:
                (run.folder / "logs").mkdir(exist_ok=True)
                (run.folder / "logs/go").touch()

    assert ours.result().counts == {"finished": 2} and other.wait() == 0
    seen = sorted(record.conditions.hardware.gpus[0][:5] for record in lab.records)
    assert seen == ["GPU 0", "GPU 1"]
    assert "1 GPU (Test A10)" in ours.result().grading_report.read_text()


def test_the_clock_does_not_start_if_the_sandbox_cannot_see_its_gpu(lab, monkeypatch):
    lab.fake_gpus(monkeypatch)
    monkeypatch.setattr(worker, "RETRY_DELAYS", ())
    tool = lab.root / "bin/nvidia-smi"
    tool.write_text(tool.read_text().replace('echo "GPU $n', 'true "GPU $n'))

    [run] = lab.run("submit 3", gpus="1").runs

    assert run.status == "engine_fault" and "sees 0 GPUs" in run.detail
    assert not (lab.runs[0].folder / "submission").exists()


def test_cancel_stops_chosen_runs_and_then_all(lab):
    runner = threading.Thread(
        target=lab.run, args=[f"{lab.once_mended}; hang"], kwargs={"n_seeds": 3}
    )
    runner.start()
    try:
        until(lab.hanging)
        with pytest.raises(UsageError, match="being run"):
            mlebench_hub.resume_runs(lab.group, redo="all")
        assert mlebench_hub.cancel_runs(lab.group, f"{TASK}:1").runs[0].status == "cancelled"
        until(lambda: len(lab.hanging()) == 2)
    finally:
        assert mlebench_hub.cancel_runs(lab.group).counts == {"cancelled": 3}
        runner.join()

    lab.mend()
    assert [run.attempt for run in mlebench_hub.resume_runs(lab.group).runs] == [2, 2, 1]


def test_the_record_has_deviations_and_no_secret(lab, monkeypatch, caplog):
    monkeypatch.setenv("MODEL_KEY", "the-labs-own-key")
    variables = {"KEY": "${{ secrets.MODEL_KEY }}", "API_TOKEN": "typed-into-the-file"}

    lab.run('echo "$KEY $API_TOKEN"', {"env_vars": variables}, profile="Standard", time_limit="1h")

    conditions = lab.records[0].conditions
    assert conditions.deviations[:2] == ["a time limit of 1h instead of 24h", "0 GPUs instead of 1"]
    assert not conditions.isolated and conditions.network.mode == "open"
    assert "deviate from the standard profile" in caplog.text
    kept = (
        "".join(path.read_text() for path in lab.group.rglob("*") if path.is_file()) + caplog.text
    )
    assert "secrets.MODEL_KEY" in kept and "not isolated from the labels" in kept
    assert "the-labs-own-key" not in kept and "typed-into-the-file" not in kept


def test_a_resume_may_repeat_options_but_not_change_them(lab, cli):
    lab.run("submit 3", time_limit="1h")
    same = {"agent": lab.root / "agent", "tasks": TASK, "sandbox": "PROCESS", "time_limit": "60m"}

    assert mlebench_hub.resume_runs(lab.group, **same).is_complete
    for change in ({"time_limit": "2h"}, {"n_seeds": 2}, {"network": "open"}, {"agent": "dummy"}):
        with pytest.raises(UsageError, match="keeps its"):
            mlebench_hub.resume_runs(lab.group, **change)
    assert "keeps its memory" in cli("run", "--resume", lab.group.name, "--memory", "1G").stderr
    with pytest.raises(UsageError, match="no run 'other'"):
        mlebench_hub.resume_runs(lab.group, redo="other")


def test_a_resume_refuses_a_container_config_with_other_limits(lab, monkeypatch):
    lab.fake_gpus(monkeypatch)
    config, same = lab.root / "container.json", {"gpus": -1, "shm_size": "1g", "mem_limit": "2g"}
    config.write_text(json.dumps(same))
    lab.run("submit 3", container_config=config)

    for change in ({}, {"gpus": 2}, {"shm_size": "1024m"}):
        config.write_text(json.dumps(same | change))
        assert mlebench_hub.resume_runs(lab.group, container_config=config).gpus_per_run == 2
    for change in ({"gpus": 1}, {"gpus": 0}, {"shm_size": "2g"}, {"nano_cpus": 1e9}):
        config.write_text(json.dumps(same | change))
        with pytest.raises(UsageError, match="keeps its"):
            mlebench_hub.resume_runs(lab.group, container_config=config)


def test_cuda_s_device_is_loaded_before_a_run_gets_a_gpu(lab, monkeypatch):
    lab.fake_gpus(monkeypatch)
    monkeypatch.setattr(hardware, "DEVICES", lab.root)
    (lab.root / "nvidiactl").touch()
    with pytest.raises(MLEBenchHubError, match=r"nvidia-uvm is missing.*nvidia-modprobe -u -c0"):
        lab.run("submit 3", gpus="0")
    assert not lab.groups

    loader = lab.root / "bin/nvidia-modprobe"
    loader.write_text(f'#!/bin/sh\n[ "$*" = "-u -c0" ] && touch {lab.root}/nvidia-uvm\n')
    loader.chmod(0o755)
    # Each attempt looks again, as a Slurm job must on its node.
    done = lab.run(f"rm {lab.root}/nvidia-uvm && submit 3", gpus="0", n_seeds=2)

    assert done.counts == {"finished": 2}


def test_a_stand_in_for_the_description_is_warned_of_and_recorded(lab, caplog):
    stamp = lab.root / "data" / TASK / "prepared/public.stamp.json"
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"description": "catalog"}))

    result = lab.run("submit 3")

    assert "is a short placeholder" in caplog.text
    assert (
        "In 1 run, a short placeholder" in json.loads(result.grading_report.read_text())["methods"]
    )
