"""The Inspect task, with the real Inspect, a real Docker sandbox and a scripted model."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import mlebench_hub
from support.custom_tasks import make_task
from support.engines import IMAGE, docker_daemon, require, uses_docker
from support.model_server import call, running_model
from support.python_image import NAME, python_image

TASK, TITANIC = "my-task", "spaceship-titanic"
FILE = "/home/submission/submission.csv"
COPY = f"cp /home/data/sample_submission.csv {FILE}"


@pytest.fixture(autouse=True)
def places(tmp_path, data_dir, monkeypatch):
    require(find_spec("inspect_ai"), "the extra `inspect`")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_HUB_TASK_DIR", str(make_task(tmp_path)))
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(data_dir))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "inspect"))
    assert mlebench_hub.prepare_tasks(TASK)[0].ok


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    prefix = os.environ.get("MLEBENCH_HUB_TEST_NEW_DOCKER")
    require(prefix, "Docker 25 or newer with Compose, in MLEBENCH_HUB_TEST_NEW_DOCKER")
    monkeypatch.setenv("PATH", f"{prefix}/bin:{prefix}/sbin:{os.environ['PATH']}")
    plugins = {"cliPluginsExtraDirs": [f"{prefix}/libexec/docker/cli-plugins"]}
    (tmp_path / "config.json").write_text(json.dumps(plugins))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    started = docker_daemon(os.environ["PATH"])
    monkeypatch.setenv("DOCKER_HOST", started.host)
    return started


def inspect(*arguments, env=None):
    program = shutil.which("inspect", path=Path(sys.executable).parent)
    command = [program, *arguments, "--display", "plain"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))


def evaluate(step, **options):
    """Run the task with a solver of one step."""
    from inspect_ai import eval
    from inspect_ai.solver import solver

    from mlebench_hub.inspect_task import mle_bench

    @solver
    def mine():
        async def solve(state, generate):
            await step(state)
            return state

        return solve

    arguments = {"tasks": TASK, "image": IMAGE} | options.pop("task_args", {})
    options = {"model": "mockllm/model", "display": "none", "solver": mine()} | options
    [log] = eval(mle_bench, task_args=arguments, **options)
    return log


async def shell(command):
    from inspect_ai.util import sandbox

    done = await sandbox().exec(["bash", "-c", command])
    return done.stdout + done.stderr


def runs_of(path):
    report = json.loads(mlebench_hub.build_report(path).render("json"))
    return report, [run for task in report["tasks"] for run in task["runs"]]


@uses_docker
def test_the_command_pulls_runs_the_react_agent_and_is_reported(daemon, case, cli, tmp_path):
    from inspect_ai.log import read_eval_log, write_log_dir_manifest

    keeper = tmp_path / "keeper"
    case(TITANIC).put_zip(keeper)
    where = {"tasks": TITANIC, "data_dir": keeper, "edition": "v1"}
    assert mlebench_hub.prepare_tasks(skip_verification=True, **where)[0].ok
    assert mlebench_hub.push_tasks(repo=tmp_path / "repo", **where)[0].ok
    look = "touch /home/data/x; ls /sys/class/net; find / -xdev -name private; ls /home/data"
    steps = [
        call("validate_submission"),
        call("bash", command=f"{look}; {COPY}"),
        call("validate_submission", path=FILE),
        call("submit", answer="Done."),
    ]
    with running_model() as server:
        server.script = lambda request: steps[request["turn"]]
        done = inspect(
            *("eval", "mlebench_hub/mle_bench", "--model", "openai-api/lab/m", "--epochs", "2"),
            *("-T", f"tasks={TITANIC}", "-T", "repo=./repo", "-T", f"image={IMAGE}"),
            *("--time-limit", "600", "--max-samples", "2"),
            env={"LAB_API_KEY": "none", "LAB_BASE_URL": server.url},
        )
    assert done.returncode == 0, done.stdout + done.stderr

    messages = server.requests[-1]["messages"]
    missing, seen, valid = (one["content"] for one in messages if one["role"] == "tool")
    assert "Time limit: 10m" in json.dumps(messages) and "/home/logs" not in json.dumps(messages)
    assert "no submission file" in missing and valid == "Submission is valid."
    assert "Read-only" in seen and "train.csv" in seen
    assert "private" not in seen and "eth0" not in seen

    report, runs = runs_of("logs")
    public = keeper / TITANIC / "prepared/public"
    score = mlebench_hub.grade_submission(public / "sample_submission.csv", TITANIC).score
    assert [(run["seed"], run["score"]) for run in runs] == [(1, score), (2, score)]
    facts = [run["facts"] for run in runs]
    assert {(one["agent"], one["model"]) for one in facts} == {("react", "openai-api/lab/m")}
    for kind in ("input_tokens", "output_tokens"):
        assert sum(one[kind] for one in facts) == server.usage[kind]
    assert "using Inspect" in json.dumps(report)
    kept = [path.read_bytes() for path in tmp_path.glob("runs/inspect/*.csv")]
    assert kept == [(public / "sample_submission.csv").read_bytes()] * 2
    [log] = tmp_path.glob("logs/*.eval")
    results = read_eval_log(log, header_only=True).results
    rates = {one.name: one.metrics["mean"].value for one in results.scores}
    assert len(rates) == 6 and rates.pop("valid_submission") == 1 and not any(rates.values())
    assert results.headline.score == "any_medal"
    shutil.copy(log, "other.eval")
    write_log_dir_manifest("logs")  # as `inspect eval-set` does
    assert runs_of("logs")[0]["inputs"]["files"] == [str(log.relative_to(tmp_path))]
    assert cli("compare", "logs", "other.eval").returncode == 0
    assert not daemon.containers()


@uses_docker
def test_an_error_is_no_result_and_a_retry_completes_the_log(daemon):
    import anyio
    from inspect_ai import eval_retry
    from inspect_ai.util import time_limit

    failures = [RuntimeError("The model is down.")]

    async def step(state):
        await shell(COPY)
        if state.epoch == 1:
            [update] = mlebench_hub.prepare_tasks(TASK, force=True)
            assert "in use by the run inspect-" in update.message
        elif state.epoch == 2 and failures:
            raise failures.pop()
        elif state.epoch == 3:
            with time_limit(0.1):
                await anyio.sleep_forever()

    log = evaluate(step, epochs=3, max_samples=3, log_format="json")
    report, runs = runs_of("logs")
    assert [(run["seed"], run["facts"]["status"]) for run in runs if run["score"]] == [
        (1, "finished"),
        (3, "timed_out"),
    ]
    assert "(1 error)" in str(report["warnings"]) and "eval-retry" in str(report["warnings"])

    eval_retry(log, display="none")
    report, runs = runs_of("logs")
    assert [run["seed"] for run in runs if run["score"]] == [1, 2, 3]
    assert len(list(Path("runs/inspect").glob("*.csv"))) == 3
    assert not {"lost", "replaced"} & {one["kind"] for one in report["warnings"]}


@uses_docker
def test_a_submission_of_600_mb_is_graded(daemon, case, data_dir):
    task = "bms-molecular-translation"
    sample = case(task).put_prepared(data_dir) / "public/sample_submission.csv"
    width = 600_000_000 // (len(sample.read_text().splitlines()) - 1)
    pad = f'BEGIN {{ for (p = "x"; length(p) < {width}; p = p p); p = substr(p, 1, {width}) }}'
    program = pad + ' { print $0 "," (NR > 1 ? p : "note") }'

    async def step(state):
        await shell(f"awk '{program}' /home/data/sample_submission.csv > {FILE}")

    grade = evaluate(step, task_args={"tasks": task}).samples[0].scores["mle_bench_grade"].metadata
    assert Path(grade["submission_path"]).stat().st_size > 600e6
    assert grade["score"] == mlebench_hub.grade_submission(sample, task).score > 0


@uses_docker
def test_an_agent_with_only_a_shell_can_validate(daemon, tmp_path):
    said = []

    async def step(state):
        said.append(await shell("echo id,z > x.csv; bash /home/validate_submission.sh x.csv"))
        await shell(f"mkfifo {FILE}")

    python_image(daemon, tmp_path)
    log = evaluate(step, task_args={"image": NAME})
    assert said[0].startswith("Submission invalid! ") and "'y'" in said[0]
    assert log.samples[0].scores["mle_bench_grade"].explanation == "The agent left no submission."


def test_a_sandbox_without_the_data_gives_no_result():
    async def step(state):
        raise AssertionError("The agent must not start.")

    [sample] = evaluate(step, sandbox="local").samples
    assert "cannot read the data" in sample.error.message and not sample.scores
    with pytest.raises(mlebench_hub.MLEBenchHubError, match="lost to the environment"):
        mlebench_hub.build_report("logs")


def test_what_cannot_be_graded_is_refused_before_the_start(data_dir):
    from mlebench_hub.inspect_task import mle_bench

    def refusal(**arguments):
        with pytest.raises(Exception, match=r"\.$") as caught:
            mle_bench(**arguments)
        assert type(caught.value).__name__ == "PrerequisiteError"
        return str(caught.value)

    assert "-T subset=" in refusal()
    assert "is not prepared" in refusal(subset="bio8")
    assert "edition" in refusal(tasks=TASK, edition="v3")
    assert mlebench_hub.push_tasks(TASK, repo="./repo", layout="archive")[0].ok
    assert mlebench_hub.pull_tasks(TASK, repo="./repo", packed=True, data_dir="packed")[0].ok
    assert "is packed" in refusal(tasks=TASK, data_dir="packed")
    assert len(mle_bench(tasks=TASK, data_dir="packed", repo="./repo").dataset) == 1
    shutil.rmtree(data_dir / TASK / "prepared/private")
    assert "--side private" in refusal(tasks=TASK)


def test_a_damaged_log_is_named(cli, tmp_path):
    (tmp_path / "broken.eval").write_bytes(b"PK")
    done = cli("report", "broken.eval")
    assert done.returncode and "broken.eval cannot be read as a log of Inspect" in done.stderr
