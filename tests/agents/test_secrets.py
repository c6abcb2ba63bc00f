"""A known secret is blanked in everything that is kept or sent."""

import json
import os
import stat
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import find_agent
from mlebench_hub.runner.attempts.kept_files import blank_kept_files
from support.model_server import answer, running_model
from support.runs import TASK, until

# It is longer than a message quotes, and neither its name nor its form gives it away.
KEY = "made-up-" + "value-of-the-lab-" * 6
HEX = "0f3a9c1b7d5e2f4a6b8c0d1e3f5a7b9c2d4e6f80"
CONFIG = {"env_vars": {"KEY": "${{ secrets.LAB_ACCESS }}"}}
SPILL = """
mkdir -p "$CODE_DIR/a/b"; echo "key = '$KEY'" > "$CODE_DIR/a/b/main.py"
env > "$LOGS_DIR/env.txt"; env -0 > "$LOGS_DIR/environ"; touch "$LOGS_DIR/$KEY.log"
"""
EXTRA_COLUMN = """write 3 | sed "1s/$/,$KEY/; 2,\\$s/$/,1/" > "$SUBMISSION_DIR/submission.csv"\n"""
WRONG_HEADER = """write 3 | sed "1s/y/$KEY/" > "$SUBMISSION_DIR/submission.csv"\n"""


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("LAB_ACCESS", KEY)


def holding(folder, text=KEY[:40]):
    return [
        path.name
        for path in folder.rglob("*")
        if text in path.name
        or (path.is_file() and not path.is_symlink() and text.encode() in path.read_bytes())
    ]


def is_closed(path):
    return not stat.S_IMODE(path.stat().st_mode) & 0o077


@pytest.mark.parametrize(
    ("script", "options", "is_valid"),
    [
        (EXTRA_COLUMN, {}, True),
        (WRONG_HEADER, {"retain": True}, False),
        ("submit $KEY", {}, False),
        (EXTRA_COLUMN + "hang", {"time_limit": "2s"}, True),
    ],
    ids=["extra column", "wrong header", "cells", "timeout"],
)
def test_nothing_that_is_kept_holds_the_secret(lab, script, options, is_valid):
    lab.run(f'{SPILL}echo "$KEY" > "$AGENT_DIR/note"\n{script}', CONFIG, **options)
    mlebench_hub.audit_runs(lab.group)

    assert (lab.group / "report.html").exists() and not holding(lab.group)
    assert (lab.runs[0].folder / "code/a/b/main.py").read_text() == "key = '[secret]'\n"
    [grade] = lab.grades
    assert grade["score"] == (lab.score_of(3) if is_valid else None)
    assert {one["score"] for one in grade["snapshots"]} == {grade["score"]}


@pytest.mark.parametrize("ending", ["cancel", "kill", "kill, and cancel without the secret"])
def test_nor_after_a_cancel_or_a_kill(lab, no_page, monkeypatch, ending):
    agent = lab.agent(f"{lab.once_mended}\n{SPILL}{EXTRA_COLUMN}hang", CONFIG)
    runner = lab.start("run", "--agent", agent, "--sandbox", "process", *lab.flags)
    [run] = until(lab.hanging)
    until(lambda: lab.records[0].snapshots)
    if ending == "cancel":
        mlebench_hub.cancel_runs(lab.group)
        runner.wait()
    else:
        runner.kill()
        runner.wait()
        if ending != "kill":
            with monkeypatch.context() as other_shell:
                other_shell.delenv("LAB_ACCESS")
                mlebench_hub.cancel_runs(lab.group)
            assert all(is_closed(run / name) for name in ("logs", "code", "snapshots"))
        lab.mend()
        mlebench_hub.resume_runs(lab.group)

    assert not holding(lab.group)
    assert "KEY=[secret]" in next(lab.group.rglob("env.txt")).read_text()


@pytest.mark.parametrize("secret", ["3.14159265", "3.1415"])
def test_blanking_never_changes_a_score(lab, no_page, monkeypatch, secret):
    monkeypatch.setenv("LAB_ACCESS", secret)
    lab.run("submit $KEY", CONFIG)
    assert lab.grades[0]["score"] == pytest.approx(lab.score_of(float(secret)), abs=1e-5)
    assert is_closed(lab.runs[0].folder / "submission/submission.csv") == (len(secret) >= 8)


def test_links_binaries_and_stand_ins_are_left_as_they_are(lab, no_page, monkeypatch, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "notes").write_text(KEY)
    monkeypatch.setenv("STAND_IN", "test")
    script = f"""cd "$LOGS_DIR"; ln -s {outside} folder; ln -s {outside}/notes link; mkfifo pipe
    ln {outside}/notes hard; printf '\\1\\0\\0%s' "$KEY" > model.pkl; echo test.csv > code.py"""

    lab.run(script, {"env_vars": CONFIG["env_vars"] | {"B": "${{ secrets.STAND_IN }}"}})

    logs = lab.runs[0].folder / "logs"
    assert (outside / "notes").read_text() == KEY and (logs / "hard").read_text() == "[secret]"
    assert holding(logs) == ["model.pkl"] and is_closed(logs / "model.pkl")
    assert (logs / "code.py").read_text() == "test.csv\n"


def test_a_long_file_takes_little_memory(lab, no_page):
    lab.run("submit 3", CONFIG)
    (log := lab.runs[0].folder / "logs/long").write_bytes(b"." * (40 << 20) + KEY.encode())
    run, record = lab.runs[0], lab.records[0]
    tracemalloc.start()
    blank_kept_files(run, record, [KEY], [])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20 and log.read_bytes().endswith(b".[secret]")


def test_a_folder_that_was_kept_unblanked_gives_nothing_away(lab, monkeypatch, tmp_path):
    lab.run(WRONG_HEADER, CONFIG)
    run = lab.runs[0].folder
    for path in (run / "submission/submission.csv", *lab.group.glob("*grading_report.json")):
        path.write_text(path.read_text().replace("[secret]", KEY))
    (run / "logs/agent.log").write_text(f"export KEY={KEY}\nsk-{HEX}")
    (run / "code/main.py").write_text(f"key = '{KEY}'")
    assert len(holding(lab.group)) == 4
    (tmp_path / "agent/start.sh").unlink()  # the records still name the variable
    monkeypatch.delenv("MLEBENCH_HUB_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    with running_model() as server:
        server.script = lambda request: answer("export KEY=")
        audit = mlebench_hub.audit_runs(lab.group, model="judge", base_url=server.url)
    told = [
        json.dumps([request["messages"] for request in server.requests]),
        audit.model_dump_json(),
        (lab.group / "report.html").read_text(),
        mlebench_hub.build_report(lab.group).render("html"),
        mlebench_hub.grade_submissions(lab.group).model_dump_json(),
        mlebench_hub.grade_submission(run / "submission/submission.csv", TASK, **lab.places).error,
    ]

    for text in told:
        assert "[secret]" in text and KEY[:40] not in text and HEX not in text


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12), st.integers(1, 30))
def test_a_secret_is_blanked_in_json_wherever_the_blocks_end(secret, size):
    content = json.dumps({" ": f" {secret} "}).encode()
    blocks = [content[at : at + size] for at in range(0, len(content), size)]
    assert Blanker([secret]).is_in(blocks)
    assert json.loads(b"".join(Blanker([secret]).blocks(blocks))) == {" ": " [secret] "}


@pytest.mark.parametrize(
    "kwargs",
    [
        {"key": "${{ secrets.LAB_ACCESS }}"},
        {"llm": {"api-key": "typed-into-the-file"}},
        {"tracker": HEX},
        {"server": "https://me:typed-into-the-file@example.org"},
    ],
)
def test_a_secret_in_kwargs_is_refused_with_the_way_to_pass_it(lab, kwargs):
    with pytest.raises(UsageError, match=r"secret in kwargs.*env_vars, as `\w+: \$\{\{") as refusal:
        lab.run("true", {"kwargs": kwargs})
    assert not lab.groups and not any(text in str(refusal.value) for text in (HEX, "typed-into"))


def test_ordinary_settings_are_no_secrets(folder):
    kwargs = {
        "api_key": "EMPTY",
        "api_key_env": "OPENAI_API_KEY",
        "eos_token": "<|endoftext|>",
        "sort_key": "PassengerId",
        "revision": HEX,
        "weights": f"/cache/{HEX}",
        "seed": 20240101,
        "llm": "Qwen/Qwen3-235B-A22B-Instruct-2507-FP8",
        "net": "EfficientNetV2B3Large",
    }
    agent = find_agent(folder(files={"config.yaml": json.dumps({"mine": {"kwargs": kwargs}})}))
    agent.require_runnable()
    assert not agent.secrets() and agent.public_config["kwargs"] == kwargs | {"api_key": "[secret]"}


def test_keys_in_the_agent_s_folder_stay_out_of_the_sandbox_and_the_records(lab, no_page):
    agent = lab.agent('cd "$AGENT_DIR"; find . -type f > "$LOGS_DIR/files"; echo "$WANDB $TRACK"')
    with (agent / "start.sh").open("a") as script:
        script.write('cat config.yaml .git/config | rev > "$LOGS_DIR/seen"\n')
    files = {
        "config.yaml": f"agent:\n  env_vars: {{WANDB: typed-for-wandb, TRACK: {HEX}}}\n"
        "agent/other:\n  env_vars:\n    MY_API_KEY: typed-elsewhere\n"
        "    # PASSWORD: typed-earlier\n",
        ".git/config": "url = https://me:typed-for-git@example.org/a\n",
        **dict.fromkeys([".env", "sub/.env.local", "sub/kaggle.json"], "HF_TOKEN=typed-in-env"),
        **dict.fromkeys([".env.example", "venv/.env/bin/python"], "harmless"),
    }
    for name, text in files.items():
        (agent / name).parent.mkdir(parents=True, exist_ok=True)
        (agent / name).write_text(text)

    mlebench_hub.run_agent(agent, sandbox="process", run_dir=lab.root / "runs", **lab.places)

    run = lab.runs[0].folder
    copied = set(map(os.path.basename, (run / "logs/files").read_text().split()))
    assert copied == {"start.sh", "config.yaml", "config", ".env.example", "python"}
    seen = (run / "logs/seen").read_text()[::-1]
    assert seen.count("[secret]") == 3 and seen.count("typed-") == 1
    assert (run / "console.log").read_text() == "[secret] [secret]\n"
    assert not holding(lab.group, "typed-") and not holding(lab.group, HEX)
