"""`run --model`, from the options to the records."""

import json
import time

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.cli.status import print_status
from mlebench_hub.runner.attempts import model_watch
from mlebench_hub.runner.services import model_probe
from support.engines import image_for, uses_docker
from support.finished_runs import flags
from support.model_server import HANG, Fail, Say, answer, running_model
from support.runs import until
from support.slurm import uses_slurm

pytestmark = pytest.mark.usefixtures("no_page")

MODEL = "openai/gpt-4o"
ASK = """
ask() {
  curl -fsS -m "${1:-60}" "$OPENAI_BASE_URL/chat/completions" \\
    -H "Authorization: Bearer $OPENAI_API_KEY" -H 'Content-Type: application/json' \\
    -d '{"model": "'$MODEL'", "stream": '${STREAM:-false}',
         "messages": [{"role": "user", "content": "Seed '$SEED'"}]}'
}
"""


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(model_probe, "RETRY_DELAYS", (0, 0))
    monkeypatch.setattr("mlebench_hub.runner.attempts.attempt.SIGNAL_DELAY_SECONDS", 0)


def run(lab, script, config=None, **options):
    return lab.run(ASK + script, config, **{"models": MODEL} | options)


def everything_under(folder):
    return "".join(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file())


def test_a_run_records_the_servers_own_counts(lab, server):
    status = run(lab, "ask && ask && submit 3")
    [record] = lab.records
    assert record.status == "finished" and status.is_graded
    usage = json.loads((lab.runs[0].folder / "run.json").read_text())["usage"]
    cost = (server.usage["input_tokens"] * 2.5 + server.usage["output_tokens"] * 10) / 1e6
    assert usage == {**server.usage, "failed_requests": 0, "cost_usd": pytest.approx(cost)}
    assert len(server.probes) == 1 and status.runs[0].usage == record.usage
    facts = status.runs[0].grade.facts
    assert (facts.model, facts.input_tokens) == (MODEL, server.usage["input_tokens"])
    assert server.key not in everything_under(lab.group)


# Plain bash, because the smallest image has no curl.
ASK_DIRECTLY = r"""
body='{"model": "gpt-4o", "messages": []}'; port=${2##*:}
exec 3<>/dev/tcp/127.0.0.1/${port%/v1}
printf 'POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\n' >&3
printf 'Authorization: Bearer %s\r\n' "$RENAMED" >&3
printf 'Content-Length: %s\r\n\r\n%s' ${#body} "$body" >&3
cat <&3
{ env; echo "$@"; cat "$AGENT_DIR"/*; } | sed 's/./& /g' > "$LOGS_DIR/seen"
"""


@pytest.mark.parametrize(
    "sandbox", ["process", "bubblewrap", "apptainer", pytest.param("docker", marks=uses_docker)]
)
def test_the_agent_reaches_its_model_and_never_holds_the_key(lab, server, monkeypatch, sandbox):
    monkeypatch.setenv("LAB_KEY", server.key)
    variables = {
        "RENAMED": "${{ secrets.LAB_KEY }}",
        "TYPED": server.key,
        "UNUSED_PROVIDER": "${{ secrets.ANTHROPIC_API_KEY }}",
        "NAME": "${{ secrets.MODEL }}",
    }
    config = {"env_vars": variables, "kwargs": {"url": "${{ secrets.OPENAI_BASE_URL }}"}}
    image = None if sandbox == "process" else image_for(sandbox, monkeypatch)
    lab.run(f"{ASK_DIRECTLY}# {server.key}", config, models=MODEL, sandbox=sandbox, image=image)
    assert (lab.records[0].status, lab.records[0].usage.requests) == ("finished", 1)
    assert "Hello there" in (lab.runs[0].folder / "console.log").read_text()
    seen = (lab.runs[0].folder / "logs/seen").read_text().replace(" ", "")
    assert "NAME=gpt-4o" in seen and "TYPED=sk-stand-in-" in seen
    assert "OPENAI_API_BASE=http://127.0.0.1:" in seen  # for openai 0.x
    assert server.key not in seen + everything_under(lab.group)


def test_the_gateway_replaces_the_key_and_the_model_that_a_config_names(lab, server):
    own = "sk-Typed0123456789abcdef"
    variables = {"OPENAI_API_KEY": own, "MODEL": "gpt-3", "URL": "${{ secrets.OPENAI_API_BASE }}"}
    script = """ask && { env; cat "$AGENT_DIR"/*; } | sed 's/./& /g' > "$LOGS_DIR/seen" """
    assert run(lab, script, {"env_vars": variables}).counts == {"finished": 1}
    seen = (lab.runs[0].folder / "logs/seen").read_text().replace(" ", "")
    assert own not in seen and "\nURL=http://127.0.0.1:" in f"\n{seen}"
    assert "gpt-3" not in str(lab.records[0].conditions.agent_config)


def test_a_crash_after_a_refused_request_names_the_refusal(lab, server):
    [status] = run(lab, "MODEL=gpt-5 ask").runs
    assert status.status == "crashed" and "may call only gpt-4o" in status.detail


def test_the_first_request_waits_for_a_model_that_is_loading(lab, server, monkeypatch, caplog):
    monkeypatch.setattr(model_watch, "PROBE_SECONDS", 0.01)
    monkeypatch.setattr("mlebench_hub.runner.planning.models.NOTICE_SECONDS", 0.05)
    caplog.set_level("INFO", "mlebench_hub")
    server.failure = lambda request: until(lambda: "may be loading" in caplog.text) and None
    assert run(lab, "true").counts == {"finished": 1} and len(server.probes) == 1


def test_a_server_without_keys_and_beside_allowed_hosts(lab, server, monkeypatch):
    server.key = None
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//lab:pass-word-123@"))
    config = {"env_vars": {"OPENAI_API_KEY": "${{ secrets.OPENAI_API_KEY }}"}}
    server.script = lambda request: Say(request["authorization"])
    run(lab, "ask", config, sandbox="bubblewrap", allow_hosts="data.example")
    assert lab.records[0].status == "finished"
    assert server.requests[0]["authorization"].startswith("Basic ")
    assert lab.records[0].conditions.model_servers == {"openai": server.url}
    kept = everything_under(lab.group)
    assert "pass-word" not in kept and server.requests[0]["authorization"] not in kept


def test_a_run_over_its_budget_is_stopped_and_graded(lab, server):
    server.script = lambda request: Say("Hi", input_tokens=600, output_tokens=1)
    script = "submit 3; ask; ask; [ $SEED = 1 ] && hang; ask"
    status = run(lab, script, max_tokens=1000, max_cost=5, n_seeds=2)
    assert status.counts == {"over_budget": 2} and len(server.requests) == 4
    assert [one.grade.score for one in status.runs] == [pytest.approx(lab.score_of(3))] * 2
    assert status.runs[0].grade.facts.settings["budget.max_tokens"] == "1000"
    methods = json.loads(status.grading_report.read_text())["methods"]
    assert f"{MODEL}, with a budget of $5 and 1,000 tokens per run" in methods
    assert "2,400 input tokens" in methods


def test_an_outage_costs_the_agent_nothing_and_a_resume_repeats_it(lab, server, monkeypatch):
    def script(request):
        server.failure = 429 if "Seed 2" in str(request["messages"]) else None
        return server.failure or "Hi"

    server.script = script
    status = run(lab, "submit 3; until ask; do sleep 0.1; done", n_seeds=4, model_patience=1)
    assert [one.status for one in status.runs] == ["finished", *["model_fault"] * 3]
    assert [bool(one.grade) for one in status.runs] == [True, False, False, False]
    assert "status 429" in status.runs[1].detail and "not started" in status.runs[2].detail
    for change in ({"models": "openai/gpt-5"}, {"max_tokens": 9}, {"model_price": "1,1"}):
        with pytest.raises(MLEBenchHubError, match="A resumed group keeps its"):
            mlebench_hub.resume_runs(lab.group, **change)
    with running_model() as moved:
        monkeypatch.setenv("OPENAI_API_KEY", key := "a-new-key-0123456789")
        moved.key = key
        status = mlebench_hub.resume_runs(lab.group, models=MODEL, model_url=moved.url)
    assert status.counts == {"finished": 4} and status.is_graded and len(moved.requests) == 3


def test_the_queue_waits_for_a_model_that_comes_back(lab, server):
    server.failure = lambda request: 503 if server.requests and len(server.probes) < 6 else None
    status = run(lab, "ask && submit 3", n_seeds=2)
    assert [one.status for one in status.runs] == ["model_fault", "finished"]


@pytest.mark.parametrize(
    ("reply", "script", "ending"),
    [
        (500, "submit 3; ask; exit 0", "model_fault"),
        (HANG, "ask 0.3", "model_fault"),
        (
            Say("Hi", before_event=lambda n: n == 1 and time.sleep(3)),
            "STREAM=true ask 0.5",
            "model_fault",
        ),
        (Fail(400, "The prompt is too long."), "ask", "crashed"),
    ],
)
def test_the_last_requests_decide_whose_fault_it_is(
    lab, server, monkeypatch, reply, script, ending
):
    monkeypatch.setattr(model_watch, "DRAIN_SECONDS", 0)
    monkeypatch.setattr(model_watch, "MIN_STALL_SECONDS", 0)
    server.script = lambda request: reply
    assert run(lab, script).counts == {ending: 1}


def test_a_model_that_cannot_be_called_stops_the_group_before_it_starts(lab, server, monkeypatch):
    def refusal(**options):
        with pytest.raises(MLEBenchHubError) as raised:
            run(lab, "ask", **options)
        assert not lab.groups
        return str(raised.value)

    server.models = ["gpt-4o"]
    assert "`gpt-4` does not exist" in refusal(models=[MODEL, "anthropic/gpt-4"])
    assert "/v1" in refusal(model_url=server.root).partition("Check")[2]
    server.failure = Fail(429, "You exceeded your quota.")
    assert "exceeded your quota" in refusal()
    monkeypatch.setenv("OPENAI_API_KEY", "a-wrong-key-0123")
    assert "Incorrect API key provided: Bearer [secret]" in refusal()
    server.probes.clear()
    assert run(lab, "ask", dry_run=True).models == [MODEL] and not server.probes


@pytest.mark.parametrize("api", ["responses", "embeddings"])
def test_a_model_with_only_one_api_is_accepted(lab, server, api):
    server.failure = lambda request: None if request["api"] == api else Fail(404, "Not supported.")
    assert run(lab, "true").counts == {"finished": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"models": "gpt-4o"}, "--model openai/gpt-4o"),
        ({"models": "openai/"}, "openai/NAME"),
        ({"models": None, "max_cost": 1}, "--max-cost needs a model"),
        ({"models": "openai/ours", "max_cost": 1}, "--model-price"),
        ({"max_cost": float("nan")}, "above 0"),
        ({"max_tokens": 0}, "above 0"),
        ({"model_price": "3"}, "INPUT,OUTPUT"),
        ({"model_price": ["1,2", "3,4"]}, "two prices"),
        ({"model_url": "localhost:8000"}, "http://"),
        ({"model_url": ["http://a.example", "http://b.example"]}, "two servers"),
        ({"model_url": "http://lab:pass-word-123@a.example/v1"}, "Set OPENAI_BASE_URL"),
        ({"model_url": "http://a.example/v1?api_key=pass-word-123"}, "Set OPENAI_BASE_URL"),
        ({"settings": "steps"}, "KEY=VALUE"),
        ({"settings": "step=1"}, "steps"),
        ({"settings": ["steps=1", "steps=2"]}, "two values"),
        ({"settings": "env_vars.MODEL=gpt-5"}, "no effect"),
        ({"settings": "env.SEED=5"}, "--first-seed"),
        ({"settings": "env.TIME_LIMIT_SECS=5", "time_limit": 9}, "--time-limit"),
        ({"settings": "env_vars.MY_API_KEY=pass-word-123"}, "a secret"),
    ],
)
def test_a_wrong_option_is_explained(lab, server, options, words):
    with pytest.raises(MLEBenchHubError) as raised:
        run(lab, "ask", {"kwargs": {"steps": 5}}, **options)
    assert words in str(raised.value) and "pass-word" not in str(raised.value)
    assert not server.probes


def test_settings_override_the_config_and_are_recorded(lab):
    config = {"kwargs": {"steps": 5}, "env_vars": {"STYLE": "slow", "TIME_LIMIT_SECS": 900}}
    settings = {"steps": 9, "STYLE": "a=b", "env_vars.NEW": "yes", "TIME_LIMIT_SECS": 77}
    status = lab.run('echo "$* $STYLE $NEW $TIME_LIMIT_SECS"', config, settings=settings)
    assert (lab.runs[0].folder / "console.log").read_text() == "--steps 9 a=b yes 77\n"
    assert {"steps": "9", "env.NEW": "yes"}.items() <= status.runs[0].grade.facts.settings.items()
    with pytest.raises(MLEBenchHubError, match="keeps its settings"):
        mlebench_hub.resume_runs(lab.group, settings="steps=1")


def test_usage_outlives_a_killed_runner(lab, server, capsys):
    agent = lab.agent(f"{ASK}ask; ask; hang")
    options = ["--sandbox", "process", "--model", "openai/ours", "--model-price", "1000,1000"]
    process = lab.start("run", "--agent", agent, *lab.flags, *options)
    until(lab.hanging)
    process.kill()
    process.wait()
    print_status(status := mlebench_hub.cancel_runs(lab.group), as_json=False)
    usage = status.runs[0].usage
    assert (usage.requests, usage.input_tokens) == (2, server.usage["input_tokens"])
    assert f"${usage.cost_usd:.2f}" in capsys.readouterr().out


def test_an_audit_reads_the_talk_with_the_model(lab, server, monkeypatch):
    confession = "I labelled the test\nrows by hand."
    server.script = lambda request: confession
    run(lab, "MODEL=gpt-5 ask &> /dev/null; ask > /dev/null; submit 3")
    monkeypatch.delenv("MLEBENCH_HUB_OFFLINE")
    server.script = lambda sent: answer(confession) if "by hand" in sent["question"] else answer()
    [audited] = mlebench_hub.audit_runs(lab.group, model="judge").runs
    assert flags(audited, "manual_answers")[0].evidence[0].place == "model.jsonl:2"
    assert flags(audited, "network")[0].evidence[0].text == "the model gpt-5 refused, 1 time"


@uses_slurm
def test_on_slurm_the_node_tries_the_model_itself(lab, server, slurm):
    # Only the three tries from the login node fail.
    server.failure = lambda request: 502 if len(server.probes) <= 3 else None
    server.script = lambda request: "Hi"
    run(lab, "ask && submit 3", executor="slurm", time_limit="1m", memory="1G")
    until(lambda: lab.records[0].ended_at, 300)
    mlebench_hub.cancel_runs(lab.group)
    assert (lab.records[0].status, lab.records[0].usage.requests) == ("finished", 1)
    assert len(server.probes) == 4 and server.key not in everything_under(lab.group)
