"""The shipped coding agents' real programs, in bubblewrap with no network, and a scripted model.

`.ci/test-agents` installs the programs, puts them on PATH and runs these tests.
"""

import json
import shutil

import pytest

import mlebench_hub
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.groups.logs import NETWORK_LOG, most_refused_hosts
from mlebench_hub.runner.agents import find_agent
from support.engines import require, require_engine
from support.model_server import Fail, call, running_model
from support.runs import lab, no_page  # noqa: F401

pytestmark = [pytest.mark.real_agents, pytest.mark.usefixtures("no_page")]

KEY = "sk-the-real-key-of-the-scripted-server"
# It must find the runner's Python, with the task's libraries, rather than the agent's own.
SOLVE = (
    "python -c 'import sklearn' && sed '2,$s/,0$/,4/' /home/data/sample_submission.csv"
    " | tee solution.txt > /home/submission/submission.csv"
)
VALIDATE = "bash /home/validate_submission.sh /home/submission/submission.csv"
SHELLS = {
    "codex": lambda command: call("exec_command", cmd=command, yield_time_ms=30_000),
    "claude-code": lambda command: call("Bash", command=command),
    "mini-swe-agent": lambda command: call("bash", command=command),
    "openhands": lambda command: call("terminal", command=command, security_risk="LOW"),
}
ENDINGS = {
    "mini-swe-agent": call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    "openhands": call("finish", message="It is submitted."),
}


@pytest.fixture
def server(monkeypatch):
    require_engine("bubblewrap")
    with running_model() as running:
        running.key = KEY
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, KEY)
        yield running


def any_model(agent):
    return "anthropic/unknown" if agent == "claude-code" else "openai/unknown"


def run(lab, server, agent, model, **options):  # noqa: F811
    require(shutil.which(find_agent(agent).variant.requires.program), f"{agent}'s program")
    mlebench_hub.run_agent(
        agent,
        sandbox="bubblewrap",
        models=model,
        model_url=server.url if model.startswith("openai/") else server.root,
        time_limit="20m",
        run_dir=lab.root / "runs",
        **lab.places,
        **options,
    )
    return lab.runs[0].folder, (lab.runs[0].folder / "console.log").read_text()[-4000:]


@pytest.mark.parametrize(
    ("agent", "model"),
    [
        ("codex", "openai/org/unknown"),
        ("codex", "openai/gpt-5.5"),
        ("claude-code", "anthropic/unknown"),
        ("claude-code", "anthropic/claude-sonnet-4-5"),
        ("mini-swe-agent", "openai/org/unknown"),
        ("mini-swe-agent", "anthropic/claude-sonnet-4-5"),
        ("openhands", "openai/org/unknown"),
        ("openhands", "openai/gpt-5"),
        ("openhands", "anthropic/claude-sonnet-4-5"),
    ],
)
def test_a_model_leads_it_to_a_valid_submission(lab, server, agent, model):  # noqa: F811
    steps = [*map(SHELLS[agent], (SOLVE, VALIDATE)), ENDINGS.get(agent, "It is submitted.")]
    server.script = lambda request: steps[min(request["turn"], 2)]

    folder, console = run(lab, server, agent, model)

    record = lab.records[0]
    assert (record.status, lab.grades[0]["score"]) == ("finished", lab.score_of(4)), console
    assert record.usage.model_dump(include=set(server.usage)) == dict(server.usage)
    # The gateway would have refused another model or a web tool.
    assert (record.usage.requests, record.usage.failed_requests) == (3, 0)
    first, last = json.dumps(server.requests[0]), json.dumps(server.requests[-1])
    assert "Do not label test examples" in first and "Submission is valid" in last
    assert not [name for name in server.requests[0]["tool_names"] if "web" in str(name).lower()]
    assert (folder / "code/solution.txt").is_file()
    assert any("Submission is valid" in log.read_text() for log in folder.glob("logs/**/*.json*"))
    assert not any(KEY.encode() in one.read_bytes() for one in folder.rglob("*") if one.is_file())


@pytest.mark.parametrize("agent", SHELLS)
def test_it_sends_no_telemetry_and_downloads_nothing_through_a_proxy(lab, server, agent):  # noqa: F811
    server.script = lambda request: ENDINGS.get(agent, "There is nothing to do.")
    allowed = [f"127.0.0.1:{server.server_port}"]

    folder, console = run(lab, server, agent, any_model(agent), allow_hosts=allowed)

    assert (lab.records[0].status, lab.records[0].usage.requests) == ("finished", 1), console
    unavoidable = {"pypi.org": 1} if agent == "openhands" else {}  # its update check has no setting
    assert most_refused_hosts(folder / NETWORK_LOG, Blanker([])) == unavoidable


@pytest.mark.parametrize("agent", SHELLS)
def test_it_has_crashed_when_the_model_rejects_its_prompt(lab, server, agent):  # noqa: F811
    server.script = lambda request: Fail(400, "That is not a valid request.")
    no_retries = {"env_vars.MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": 1}

    _, console = run(lab, server, agent, any_model(agent), settings=no_retries)

    assert lab.records[0].status == "crashed" and server.requests, console


def test_a_subagent_of_claude_code_calls_the_same_model(lab, server):  # noqa: F811
    task = {"description": "Look", "prompt": "Look around.", "subagent_type": "Explore"}
    server.script = lambda request: (
        call("Agent", **task, model="haiku") if len(server.requests) == 1 else "It is done."
    )

    run(lab, server, "claude-code", "anthropic/claude-sonnet-4-5")

    assert (lab.records[0].usage.requests, lab.records[0].usage.failed_requests) == (3, 0)
    assert "Look around." in json.dumps(server.requests[1]["messages"][0])
