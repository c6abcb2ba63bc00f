"""The gateway in front of a real server, `transformers serve`. `.ci/test-agents` runs these tests.

MLEBENCH_HUB_TEST_MODEL names a folder with SmolLM2-135M-Instruct, which is too weak for a task.
"""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

import mlebench_hub
from support.engines import require, require_engine
from support.runs import lab, no_page, until  # noqa: F401

pytestmark = [pytest.mark.real_agents, pytest.mark.usefixtures("no_page")]

CLIENT = """
import json, os, openai

client = openai.OpenAI()
chat = {"model": os.environ["MODEL"], "max_tokens": 6, "temperature": 0}
chat["messages"] = [{"role": "user", "content": "What is the capital of France?"}]
whole = client.chat.completions.create(**chat)
chunks = list(client.chat.completions.create(**chat, stream=True))
seen = {
    "whole": whole.choices[0].message.content,
    "streamed": "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
    "tokens": [whole.usage.prompt_tokens, whole.usage.completion_tokens],
}
json.dump(seen, open(os.environ["LOGS_DIR"] + "/seen.json", "w"))
"""


@pytest.fixture(scope="module")
def served():
    """The options of `run` for the server."""
    require(model := os.environ.get("MLEBENCH_HUB_TEST_MODEL"), "MLEBENCH_HUB_TEST_MODEL")
    require_engine("bubblewrap")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    def is_up():
        assert server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    command = ["transformers", "serve", model, "--host", address[0], "--port", str(address[1])]
    command += ["--device", "cpu", "--dtype", "float32"]
    variables = os.environ | {"OMP_NUM_THREADS": "1"}  # on a busy machine, more threads stall it
    with subprocess.Popen(command, env=variables, start_new_session=True) as server:
        try:
            until(is_up, seconds=900)
            url = f"http://127.0.0.1:{address[1]}/v1"
            yield {"models": f"openai/{model}", "model_url": url, "sandbox": "bubblewrap"}
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # the model is in a child process


def logged(lab):  # noqa: F811
    return list(map(json.loads, (lab.runs[0].folder / "model.jsonl").read_text().splitlines()))


def test_the_openai_client_is_counted_alike_streamed_or_not(lab, served):  # noqa: F811
    lab.run(f"{sys.executable} - <<'END'{CLIENT}END", **served)

    folder = lab.runs[0].folder
    assert lab.records[0].status == "finished", (folder / "console.log").read_text()
    seen = json.loads((folder / "logs/seen.json").read_text())
    assert seen["whole"] == seen["streamed"] != ""
    assert [[one["input_tokens"], one["output_tokens"]] for one in logged(lab)] == [
        seen["tokens"]
    ] * 2
    assert not any(one["is_estimated"] for one in logged(lab))


def test_mini_swe_agent_gives_up_on_a_model_that_calls_no_tool(lab, served):  # noqa: F811
    settings = {
        "kwargs.model.model_kwargs.max_tokens": 8,
        "kwargs.agent.max_consecutive_format_errors": 2,
    }
    mlebench_hub.run_agent(
        "mini-swe-agent", settings=settings, run_dir=lab.root / "runs", **lab.places, **served
    )

    folder, record = lab.runs[0].folder, lab.records[0]
    console = (folder / "console.log").read_text()
    assert record.status == "crashed" and "gave up" in console, console[-3000:]
    messages = json.loads((folder / "logs/trajectory.json").read_text())["messages"]
    replies = [one["extra"]["response"] for one in messages if "response" in one.get("extra", {})]
    assert (record.usage.requests, record.usage.failed_requests, len(replies)) == (2, 0, 2)
    assert record.usage.input_tokens == sum(one["usage"]["prompt_tokens"] for one in replies)
    assert record.usage.output_tokens == sum(one["usage"]["completion_tokens"] for one in replies)
