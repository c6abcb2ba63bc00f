"""`run --model`, from the options to the records."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("no_page")

MODEL = "openai/gpt-4o"
ASK = """
ask() {
  curl -fsS -m "${1:-60}" "$OPENAI_BASE_URL/chat/completions" \\
    -H "Authorization: Bearer $OPENAI_API_KEY" -H 'Content-Type: application/json' \\
    -d '{"model": "'$MODEL'", "messages": [{"role": "user", "content": "Seed '$SEED'"}]}'
}
"""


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
    assert len(server.probes) == 1
    assert server.key not in everything_under(lab.group)
