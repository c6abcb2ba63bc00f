"""The shipped `aide` in a sandbox, with PyPI's AIDE and a scripted model on loopback.

MLEBENCH_HUB_TEST_AIDE_PYTHON names the Python of an environment that has what
support/aide-requirements.txt lists.
"""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

import mlebench_hub
from mlebench_hub.runner.agents import find_agent
from support.engines import require, require_engine
from support.runs import TASK, lab  # noqa: F401

KEY = "key-of-the-scripted-model"
SOLUTION = """Predict a constant.

```python
import os
text = open("input/sample_submission.csv").read().replace(",0\\n", ",{constant}\\n")
folder = "submission" if os.path.isdir("submission") else "working"
open(folder + "/submission.csv", "w").write(text)
{ending}
```
"""
# The constant, how the code ends, and the error that the review reports. The second is the best:
# the third only looks better, and the last is worse.
STEPS = [(5, "", 2.5), (4, "", 1.5), (3, "1 / 0", 0.5), (6, "", 3.5)]


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        constant, ending, error = STEPS[len(self.server.requests) // 2]
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        message = {
            "role": "assistant",
            "content": SOLUTION.format(constant=constant, ending=ending),
        }
        if "tools" in request and self.server.calls_tools:
            review = {"is_bug": False, "summary": "It ran.", "has_csv_submission": True}
            review |= {"metric": error, "lower_is_better": True}
            call = {"name": "submit_review", "arguments": json.dumps(review)}
            message["tool_calls"] = [{"id": "1", "type": "function", "function": call}]
        usage = {"prompt_tokens": 1, "completion_tokens": 1}
        body = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def model(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        server.requests, server.calls_tools = [], True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
        server.shutdown()


def run_aide(lab, model):  # noqa: F811
    python = os.environ.get("MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require(python, "MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require_engine("bubblewrap")
    folder = shutil.copytree(find_agent("aide").folder, lab.root / "aide")
    local = yaml.safe_load((folder / "config.yaml").read_text())["aide/local"]
    local["kwargs"]["agent.steps"] = len(STEPS)
    local["env_vars"]["AIDE_PYTHON"] = python
    (folder / "config.yaml").write_text(yaml.safe_dump({"aide": local}))

    mlebench_hub.run_agent(
        folder,
        sandbox="bubblewrap",
        mounts=[str(Path(python).parents[1])],
        allow_hosts=[f"127.0.0.1:{model.server_port}"],
        time_limit="6m",
        run_dir=lab.root / "runs",
        **lab.places,
    )


def test_aide_that_raises_has_crashed_although_its_interpreter_idles(lab, model):  # noqa: F811
    model.calls_tools = False

    run_aide(lab, model)

    assert (lab.records[0].status, len(model.requests)) == ("crashed", 2)


def test_aide_is_given_the_task_and_submits_its_best_solution(lab, model):  # noqa: F811
    run_aide(lab, model)

    run = lab.runs[0].folder
    assert lab.grades[0]["score"] == lab.score_of(4), (run / "console.log").read_text()[-3000:]
    assert ",4" in (run / "code/solution.py").read_text()
    assert [(sent["model"], sent["key"]) for sent in model.requests] == [
        ("local", f"Bearer {KEY}")
    ] * 8
    prompt = model.requests[0]["messages"][0]["content"]
    for part in ("Do not label test examples", "scored by mae", "0.1 hours", "./input/description"):
        assert part in prompt
    assert "/home/submission" not in prompt
    assert len(json.loads(next(run.glob("logs/*/journal.json")).read_text())["nodes"]) == 4
    assert not any(KEY.encode() in path.read_bytes() for path in run.rglob("*") if path.is_file())
