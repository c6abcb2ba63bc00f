"""What a real Slurm is asked for at a site with defaults and limits. The jobs are held."""

import json
import os
import re
import shutil

import pytest

import mlebench_hub
from mlebench_hub.errors import MLEBenchHubError, UsageError
from support.runs import TASK
from support.slurm import uses_slurm

pytestmark = uses_slurm

SITE = {
    "PARTITION": "short",
    "TIMELIMIT": "7",
    "JOB_NAME": "site",
    "EXPORT": "NONE",
    "WAIT": "1",
    "OUTPUT": "site.out",
    "ERROR": "site.err",
    "ARRAY_INX": "1-2",
    "NO_REQUEUE": "1",
    "MEM_PER_CPU": "5",
    "GPUS": "2",
    "CPUS_PER_GPU": "2",
    "GRES": "gpu:2,disk:1",
    "ACCOUNT": "the-site",
    "SIGNAL": "KILL@600",
    "GET_USER_ENV": "1",
}


def hold(lab, slurm=(), **options):
    options = {"time_limit": "1h", "slurm": {"sbatch": ["--hold"], **dict(slurm)}, **options}
    return lab.run("submit 3", executor="slurm", **options)


def described(slurm):
    """The fields of each job or array, oldest first."""
    arrays = sorted({int(job.partition("_")[0]) for job in slurm.jobs()})
    shown = (slurm("scontrol", "show", "job", str(job)) for job in arrays)
    return [dict(re.findall(r"(\w+)=(\S*)", text)) for text in shown]


@pytest.fixture
def wrap(lab, monkeypatch):
    """Put a few lines of shell around one of Slurm's programs, which they find as $real."""
    (folder := lab.root / "wrappers").mkdir()

    def put(program, script):
        real = shutil.which(program)
        (folder / program).write_text(f'#!/bin/sh\nreal={real}\n{script}\nexec $real "$@"\n')
        (folder / program).chmod(0o755)

    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return put


@pytest.fixture
def site(monkeypatch):
    for name, value in SITE.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)


def test_what_we_ask_for_wins_and_the_site_s_other_defaults_apply(lab, slurm, site, wrap):
    wrap("sbatch", f"env > {lab.root}/environment")

    status = hold(lab, {"partition": "long"}, cpus=3, memory="1G", gpus=1)

    run, report = described(slurm)
    assert status.counts == {"queued": 1}
    assert (run["TimeLimit"], run["NumCPUs"], run["MinMemoryNode"]) == ("01:06:00", "3", "1G")
    assert (run["TresPerNode"], report["TresPerNode"]) == ("gres:gpu:1,gres:disk:1", "gres:disk:1")
    for job in (run, report):
        assert (job["Partition"], job["Account"], job["Requeue"]) == ("long", "the-site", "1")
        assert job["StdErr"] == job["StdOut"] and job["StdOut"].startswith(str(lab.group))
        assert not job.keys() & {"ArrayJobId", "TresPerJob", "CpusPerTres"}
    assert re.findall(r"^SBATCH_(\w+)", (lab.root / "environment").read_text(), re.M) == ["ACCOUNT"]
    assert os.environ["SBATCH_EXPORT"] == "NONE"


def test_jobs_that_prepare_take_the_site_s_partition_and_none_of_its_gpus(lab, slurm, site):
    options = {"sbatch": ["--hold"], "job_time": "20m"}

    mlebench_hub.prepare_tasks(executor="slurm", slurm=options, force=True, **lab.places)

    [job] = described(slurm)
    assert (job["JobName"], job["TimeLimit"]) == ("mlebench-prepare", "00:20:00")
    assert (job["Partition"], job["MinMemoryCPU"]) == ("short", "5M")
    assert job["TresPerNode"] == "gres:disk:1" and "TresPerJob" not in job


def test_a_run_keeps_to_its_limits_on_a_whole_node_and_inherits_nothing_of_an_outer_job(
    lab, slurm, monkeypatch
):
    outer = {"JOB_ID": "987", "ARRAY_JOB_ID": "980", "ARRAY_TASK_ID": "7", "MEM_PER_NODE": "1"}
    outer |= {"TMPDIR": str(lab.root / "outer"), "JOB_GPUS": "0"}
    for name, value in outer.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SBATCH_EXPORT", "NONE")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("GREETING", "hello")
    script = '[ "$WORD" = hello ] && [ -z "$CUDA_VISIBLE_DEVICES" ] && nproc && submit 3'
    config = {"env_vars": {"WORD": "${{ secrets.GREETING }}"}}
    whole_node = {"executor": "slurm", "slurm": {"sbatch": ["--exclusive"]}}

    lab.run(script, config, **whole_node, cpus=1, gpus=0, time_limit="5m", network="none")
    slurm("scancel", slurm.jobs("--sort=i")[-1])  # the report takes longer than the run

    [run] = mlebench_hub.group_status(lab.group, wait=True).runs
    assert run.status == "finished" and "_" not in run.slurm_job
    assert (lab.runs[0].folder / "console.log").read_text() == "1\n"
    limits = lab.records[0].conditions.limits
    assert limits.cpus == 1 and limits.memory != 1 << 20 and not (lab.root / "outer").exists()


def test_many_runs_take_several_arrays_and_queued_ones_can_be_cancelled(lab, slurm, monkeypatch):
    status = hold(lab, n_seeds=7, n_workers=2)

    first, second, third, report = described(slurm)
    assert len({run.slurm_job for run in status.runs}) == 7 and status.counts == {"queued": 7}
    arrays = [first["ArrayJobId"], second["ArrayJobId"], third["JobId"]]
    waits = [re.findall(r"afterany:(\d+)", job["Dependency"]) for job in (second, third, report)]
    assert waits == [arrays[:1], arrays[:2], arrays] and first["ArrayTaskThrottle"] == "2"

    slurm("scontrol", "hold", ",".join([*arrays, report["JobId"]]))
    with monkeypatch.context() as filters:
        filters.setenv("SQUEUE_STATES", "RUNNING")
        filters.setenv("SCANCEL_PARTITION", "short")
        assert mlebench_hub.cancel_runs(lab.group, "Queued").counts == {"cancelled": 7}
    assert slurm.jobs() == [report["JobId"]]


def test_the_runs_that_slurm_did_not_take_are_left_for_a_resume(lab, slurm, wrap):
    full = lab.root / "full"
    refuse = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    wrap("sbatch", f'[ ! -e {full} ] || {{ {refuse}; }}; [ "$1" = --test-only ] || touch {full}')

    with pytest.raises(MLEBenchHubError, match=r"Only 3 of 4 runs.*QOSMaxSubmit.*--resume"):
        hold(lab, n_seeds=4)
    full.unlink()

    assert mlebench_hub.resume_runs(lab.group).counts == {"queued": 4}
    assert len(slurm.jobs()) == 4


def test_a_qos_may_lift_the_partition_s_time_limit(lab, slurm, wrap, caplog):
    assert hold(lab, {"partition": "short", "qos": "long"}).counts == {"queued": 1}
    assert "only if their QoS lifts that limit" in caplog.text

    wrap("scontrol", "$real \"$@\" | sed 's/\\(EnforcePartLimits *=\\) NO/\\1 ALL/'; exit")
    assert hold(lab, {"partition": "short"}).counts == {"queued": 1}
    wrap("sbatch", "echo 'allocation failure: Requested time limit is invalid' >&2; exit 1")
    with pytest.raises(UsageError, match="short is too short"):
        hold(lab, {"partition": "short", "qos": "long"})


def test_drained_nodes_do_not_stop_a_submission(lab, slurm):
    slurm("scontrol", "update", "nodename=n1", "state=drain", "reason=test")
    try:
        assert hold(lab).counts == {"queued": 1}
    finally:
        slurm("scontrol", "update", "nodename=n1", "state=resume")


@pytest.mark.parametrize("gpus", [0, 2])
def test_a_group_keeps_its_limits_when_it_moves_to_slurm(lab, slurm, no_page, monkeypatch, gpus):
    lab.fake_gpus(monkeypatch)
    monkeypatch.setenv("SBATCH_GRES", "gpu:1")
    config = lab.root / "container.json"
    config.write_text(json.dumps({"gpus": gpus, "nano_cpus": 3e9, "mem_limit": "2g"}))
    lab.run("submit 3", container_config=config, time_limit="1h")
    move = {"redo": TASK, "executor": "slurm"}

    for change in ({"gpus": 1}, {"slurm": {"cpus": 2}}, {"slurm": {"memory": "1G"}}):
        with pytest.raises(UsageError, match="keeps its"):
            mlebench_hub.resume_runs(lab.group, **move, **change)
    mlebench_hub.resume_runs(lab.group, **move, slurm={"sbatch": ["--hold"]})

    job = described(slurm)[0]
    assert (job["NumCPUs"], job["MinMemoryNode"]) == ("3", "2G")
    assert job.get("TresPerNode") == (f"gres:gpu:{gpus}" if gpus else None)
