"""The shipped `aide` in a sandbox, with PyPI's AIDE and a scripted model on loopback.

MLEBENCH_HUB_TEST_AIDE_PYTHON names the Python of an environment that has what
support/aide-requirements.txt lists.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

import mlebench_hub
from mlebench_hub.runner.agents import find_agent
from support.engines import require, require_engine
from support.model_server import call, running_model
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


@pytest.fixture
def model(monkeypatch):
    def script(request):
        constant, ending, error = STEPS[(len(server.requests) - 1) // 2]
        if not request["tool_names"]:
            return SOLUTION.format(constant=constant, ending=ending)
        review = {"is_bug": False, "summary": "It ran.", "has_csv_submission": True}
        return call("submit_review", **review, metric=error, lower_is_better=True)

    with running_model() as server:
        server.script, server.key = script, KEY
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def run_aide(lab, agent, **options):  # noqa: F811
    python = os.environ.get("MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require(python, "MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require_engine("bubblewrap")
    mlebench_hub.run_agent(
        agent,
        sandbox="bubblewrap",
        mounts=[str(Path(python).parents[1])],
        settings={"agent.steps": len(STEPS), "env_vars.AIDE_PYTHON": python},
        time_limit="6m",
        run_dir=lab.root / "runs",
        **lab.places,
        **options,
    )


def test_aide_that_raises_has_crashed_although_its_interpreter_idles(lab, model):  # noqa: F811
    model.script = lambda request: SOLUTION.format(constant=4, ending="")  # also as the review

    run_aide(lab, "aide/local", allow_hosts=[f"127.0.0.1:{model.server_port}"])

    assert (lab.records[0].status, len(model.requests)) == ("crashed", 2)
    assert model.requests[0]["model"] == "local"


def test_aide_can_preview_a_json_file_that_holds_json_lines(tmp_path):
    python = os.environ.get("MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require(python, "MLEBENCH_HUB_TEST_AIDE_PYTHON")
    (tmp_path / "train.json").write_text('{"id": 1}\n{"id": 2}\n')
    code = "import run_aide; print(run_aide.preview_any_json('train.json', 'train.json'))"
    variables = {"PYTHONPATH": str(find_agent("aide").folder)}

    preview = subprocess.check_output([python, "-Bc", code], cwd=tmp_path, env=variables, text=True)

    assert "one object on each line" in preview


@pytest.mark.parametrize(
    ("providers", "settings", "models"),
    [
        ([], {}, ["gpt-4o-2024-08-06"] * 2),
        (["openai"], {"agent.feedback.model": "second"}, ["${{ secrets.MODEL }}", "second"]),
    ],
)
def test_aide_has_a_default_model_and_can_be_given_two(providers, settings, models):
    kwargs = find_agent("aide").configured(settings, providers).public_config["kwargs"]
    assert [kwargs["agent.code.model"], kwargs["agent.feedback.model"]] == models


def test_aide_is_given_the_task_and_submits_its_best_solution(lab, model):  # noqa: F811
    run_aide(lab, "aide", models="openai/org/mine")

    run = lab.runs[0].folder
    assert lab.grades[0]["score"] == lab.score_of(4), (run / "console.log").read_text()[-3000:]
    assert ",4" in (run / "code/solution.py").read_text()
    assert [sent["model"] for sent in model.requests] == ["org/mine"] * 8
    assert lab.records[0].usage.model_dump(include=set(model.usage)) == dict(model.usage)
    prompt = model.requests[0]["messages"][0]["content"]
    for part in ("Do not label test examples", "scored by mae", "0.1 hours", "./input/description"):
        assert part in prompt
    assert "/home/submission" not in prompt
    assert len(json.loads(next(run.glob("logs/*/journal.json")).read_text())["nodes"]) == 4
    assert not any(KEY.encode() in path.read_bytes() for path in run.rglob("*") if path.is_file())
