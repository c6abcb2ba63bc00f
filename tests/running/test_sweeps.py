"""Several run groups in one queue."""

import json
import shlex
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import mlebench_hub
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.groups.folder import open_group
from support.cases import SHARED, needs_shared
from support.engines import image_for, uses_docker
from support.model_server import running_model
from support.runs import PRELUDE, until
from support.slurm import uses_slurm

pytestmark = pytest.mark.usefixtures("no_page")

# With bash alone, because the smallest image has no curl.
ASK = r"""
ask() {
  local address=${OPENAI_BASE_URL#*//} host
  local body='{"model": "'$MODEL'", "messages": [{"role": "user", "content": "'$1'"}]}'
  host=${address%%/*}
  exec 3<>"/dev/tcp/${host%:*}/${host#*:}"
  printf '%s\r\n' "POST /${address#*/}/chat/completions HTTP/1.1" "Host: $host" \
    "Authorization: Bearer $OPENAI_API_KEY" "Content-Type: application/json" \
    "Content-Length: ${#body}" "Connection: close" "" >&3
  printf %s "$body" >&3
  [[ $(cat <&3) = HTTP/1.?\ 200* ]]
}
"""


def agents(root, script):
    """The agents a and b, which know their names as $ME."""
    for name in "ab":
        (root / name).mkdir()
        (root / name / "start.sh").write_text(f"{PRELUDE}{ASK}ME={name}\n{script}\n")
    return [root / "a", root / "b"]


def run(lab, agent, **options):
    options = {"sandbox": "process", "run_dir": lab.root / "runs", **lab.places, **options}
    return mlebench_hub.run_agent(agent, **options)


@pytest.fixture
def server():
    with running_model() as server:
        server.script = lambda request: "Hello there, agent."
        yield server


def two_models(root, server):
    text = f'models = ["openai/steady", "openai/shaky"]\nmodel-url = "{server.url}"\n'
    (root / "sweep.toml").write_text(text)
    return root / "sweep.toml"


def test_groups_take_turns_seed_by_seed_and_keep_their_name(lab):
    pair = agents(lab.root, f'echo "$ME$SEED" >> {lab.root}/order; submit 3')
    name = "../é <b>" + "x" * 90

    groups = run(lab, pair, n_seeds=2, name=name)

    assert (lab.root / "order").read_text().split() == ["a1", "b1", "a2", "b2"]
    assert [group.path for group in groups] == lab.groups
    assert "_run-group_a_..-é--b-xxx" in groups[0].path.name
    assert {one.grade.facts.name for group in groups for one in group.runs} == {name}

    [first, second] = mlebench_hub.resume_runs(lab.root / "runs", redo=groups[1].runs[0].run_id)
    assert [one.attempt for one in first.runs + second.runs] == [1, 1, 2, 1]
    assert mlebench_hub.resume_runs(lab.root / "runs", agent=pair[1]).path == second.path
    with pytest.raises(MLEBenchHubError, match="No group there has"):
        mlebench_hub.resume_runs(lab.root / "runs", name="other")


def test_no_group_is_created_unless_all_pass_their_checks(lab, server):
    pair, server.models = agents(lab.root, "submit 3"), ["steady"]
    with pytest.raises(MLEBenchHubError, match="shaky cannot be called"):
        run(lab, pair, sweep=two_models(lab.root, server))
    (pair[1] / "requirements.txt").write_text("a-package-that-nobody-has")
    with pytest.raises(MLEBenchHubError, match="b needs"):
        run(lab, pair)
    assert not list(lab.root.glob("runs/*"))


def test_a_group_whose_model_is_down_leaves_the_gpu_to_the_others(lab, server, monkeypatch):
    monkeypatch.setattr("mlebench_hub.runner.services.model_probe.RETRY_DELAYS", ())
    lab.fake_gpus(monkeypatch)
    server.failure = lambda request: 503 if request["model"] == "shaky" else None
    [agent, _] = agents(lab.root, "ask hello && submit 3")
    options = {"sweep": two_models(lab.root, server), "gpus": "0", "n_seeds": 2}

    def steady_has_ended():
        found = [path for path in lab.groups if path.name.endswith("steady")]
        status = found and mlebench_hub.group_status(found[0])
        return status and status.is_graded and not status.is_active

    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(run, lab, agent, model_patience=100, **options)
        try:
            until(steady_has_ended)
            assert mlebench_hub.group_status(lab.groups[0]).counts == {"pending": 2}
        finally:
            server.failure = None
    assert [group.counts for group in sweep.result()] == [{"finished": 2}] * 2

    server.failure = lambda request: 503 if request["model"] == "shaky" else None
    with pytest.raises(MLEBenchHubError, match=r"No run of .*shaky.* was redone"):
        mlebench_hub.resume_runs(lab.groups, redo="my-task:1")
    shaky, steady = mlebench_hub.group_status(lab.groups)
    assert (shaky.runs[0].attempt, steady.runs[0].attempt) == (1, 2) and steady.is_graded
    mlebench_hub.resume_runs(steady.path, model_url=f"{server.root}/moved")
    with pytest.raises(MLEBenchHubError, match="use different servers"):
        mlebench_hub.resume_runs(lab.groups, model_url=server.url)


def test_an_interrupted_sweep_prints_the_command_that_resumes_it(lab, cli):
    a, b = agents(lab.root, f"[ -e {lab.root}/go ] || hang; submit 3")
    command = lab.start("run", "--agent", a, "--agent-id", b, "--sandbox", "process", *lab.flags)
    until(lab.hanging)
    command.send_signal(signal.SIGINT)
    printed = command.communicate()[0].partition("To go on: mlebench-hub ")[2].splitlines()[0]

    waited = cli("status", "runs", "--wait")
    assert waited.returncode == 1 and "1 interrupted, 1 pending" in waited.stdout
    assert printed in waited.stdout
    cancelled = cli("cancel", *lab.groups, "pending", "--json")
    assert json.loads(cancelled.stdout)["counts"] == {"interrupted": 1, "cancelled": 1}
    (lab.root / "go").touch()
    resumed = cli(*shlex.split(printed), "--json")

    assert resumed.returncode == 0, resumed.stderr
    assert json.loads(resumed.stdout)["counts"] == {"finished": 2}
    assert all((group / "report.html").is_file() for group in lab.groups)


def test_an_agent_sees_no_other_group_even_if_the_run_dir_is_in_its_folder(lab):
    search = f"find /home /tmp {lab.root} -name group.json"
    pair = agents(lab.root, f'{search} > "$LOGS_DIR/found"; submit 3')

    groups = run(lab, pair[::-1], sandbox="bubblewrap", run_dir=pair[0] / "runs")

    assert [group.counts for group in groups] == [{"finished": 1}] * 2
    assert [path.read_text() for path in pair[0].glob("runs/*/*/logs/found")] == ["", ""]


@uses_slurm
def test_on_slurm_max_jobs_holds_across_the_groups(lab, slurm):
    pair = agents(lab.root, '[ "$ME" = b ] || hang; submit 3')
    a, b = run(lab, pair, executor="slurm", n_seeds=2, n_workers=1, time_limit="5m")
    until(lab.hanging)

    a, b = mlebench_hub.group_status([a.path, b.path])
    assert (a.counts, b.counts) == ({"running": 1, "queued": 1}, {"queued": 2})
    assert [one.slurm_job.partition("_")[2] for one in (a.runs[0], b.runs[0], a.runs[1])] == [
        *"012"
    ]
    assert b.runs[1].detail == "Dependency"  # this site's arrays hold three jobs
    assert "ArrayTaskThrottle=1" in slurm("scontrol", "show", "job", b.runs[0].slurm_job)
    mlebench_hub.cancel_runs(b.path, "my-task:2")
    assert mlebench_hub.cancel_runs(a.path).counts == {"cancelled": 2}
    a, b = mlebench_hub.group_status(lab.root / "runs", wait=True)

    assert b.counts == {"finished": 1, "cancelled": 1} and b.runs[0].grade and b.html_report


@needs_shared
@pytest.mark.parametrize("sandbox", [pytest.param("docker", marks=uses_docker), "bubblewrap"])
def test_a_sweep_on_real_data_outlives_an_outage_with_one_resume(
    sandbox, server, tmp_path, data_dir, monkeypatch
):
    monkeypatch.setattr("mlebench_hub.runner.services.model_probe.RETRY_DELAYS", ())
    monkeypatch.setattr("mlebench_hub.runner.attempts.attempt.SIGNAL_DELAY_SECONDS", 0)
    task = "spaceship-titanic"
    shutil.unpack_archive(SHARED / "real" / task / "raw.zip", data_dir / task / "raw")
    assert mlebench_hub.prepare_tasks(task, data_dir=data_dir)[0].ok
    submit = 'cat "$DATA_DIR/sample_submission.csv" > "$SUBMISSION_DIR/submission.csv"'
    pair = agents(tmp_path, f'ask "$ME$SEED" && ask "again-$ME$SEED" && {submit}')

    def go_down_within_a_run(request):
        if (request["model"], request["messages"][0]["content"]) == ("shaky", "a2"):
            server.failure = lambda request: 503 if request["model"] == "shaky" else None
        return "Hello there, agent."

    server.script = go_down_within_a_run
    options = {"sandbox": sandbox, "image": image_for(sandbox, monkeypatch), "model_patience": 1}
    options |= {"sweep": two_models(tmp_path, server), "run_dir": tmp_path / "runs"}

    groups = mlebench_hub.run_agent(pair, task, n_seeds=2, data_dir=data_dir, **options)

    steady, shaky = {"finished": 2}, {"finished": 1, "model_fault": 1}
    assert [group.counts for group in groups] == [steady, shaky, steady, shaky]
    server.script, server.failure = lambda request: "I am back.", None

    groups = mlebench_hub.resume_runs(tmp_path / "runs")

    grades = [one.grade for group in groups for one in group.runs]
    assert len(grades) == 8 and all(grade.valid_submission for grade in grades)
    assert len(mlebench_hub.report_systems(tmp_path / "runs", data_dir=data_dir).systems) == 4
    # A run's own figures are those of its last attempt. A lost attempt keeps its own record.
    kept, lost = Counter(), Counter()
    for group in groups:
        [model] = group.models
        for one in group.runs:
            kept[model, "input_tokens"] += one.grade.facts.input_tokens
            kept[model, "output_tokens"] += one.grade.facts.output_tokens
            for path in open_group(group.path).run(one.run_id).folder.glob("attempts/*/run.json"):
                usage = json.loads(path.read_text())["usage"] or Counter()
                lost.update({(model, key): usage[key] for key in ("input_tokens", "output_tokens")})
    assert {model for model, _ in +lost} == {"openai/shaky"}
    assert kept + lost == {
        (f"openai/{name}", key): counts[key]
        for name, counts in server.usage_by_model.items()
        for key in ("input_tokens", "output_tokens")
    }
