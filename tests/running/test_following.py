"""`logs`, and `status` without a group."""

import json
import os
import pty
import shutil
import signal
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub.cli.logs import logs
from mlebench_hub.common.escapes import without_escapes
from mlebench_hub.common.locks import exclusive
from mlebench_hub.groups import logs as group_logs
from mlebench_hub.groups.folder import open_group
from mlebench_hub.groups.records import Usage, now
from mlebench_hub.runner import following
from mlebench_hub.runner.attempts.history import begin_next_attempt
from mlebench_hub.runner.following import RunLogs
from mlebench_hub.runner.sandboxes import console_log
from support.runs import TASK, until

pytestmark = pytest.mark.usefixtures("no_page")


def change(run, **changes):
    run.write_record(record := run.read_record().model_copy(update=changes))
    return record


def news(outputs):
    """What comes until the follower waits for the second time, or ends."""
    blocks = []
    for _, content in outputs:
        blocks.append(content)
        if blocks.count(b"") == 2:
            break
    return b"".join(filter(None, blocks))


@pytest.fixture
def run(lab, monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 0)
    lab.run("echo first")
    return lab.runs[0]


def test_logs_prints_one_run_as_it_is_and_several_with_a_prefix(lab, cli):
    lab.run(r"printf 'one\r\n\033[1mkey-of-mine\rlast'", n_seeds=2)
    one = cli("logs", lab.group.name, f"{TASK}:2", env={"MY_API_KEY": "key-of-mine"})
    assert (one.returncode, one.stdout.split()) == (0, ["one", "\x1b[1m[secret]", "last"])
    assert f"{TASK}:2: finished." in one.stderr
    lines = ("one", "\x1b[1mkey-of-mine", "last")
    wanted = [f"{TASK}:{seed} | {line}" for seed in (1, 2) for line in lines]
    assert cli("logs", lab.group, "-f").stdout.splitlines() == wanted
    unknown = cli("logs", lab.group, "other")
    assert (unknown.returncode, "no run 'other'" in unknown.stderr) == (2, True)


def test_a_terminal_gets_no_escape_codes(lab, run, monkeypatch):
    (run.folder / "console.log").write_text("a\x1b]52;c;eA==\x07\x1b[2J\x9b6nb\x1bP$q\x1b\\é")
    screen, device = pty.openpty()
    with open(device, "w") as terminal, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stdout", terminal)
        logs(lab.group, None, follow=False)
        assert shown.readline().decode() == "abé\r\n"


@given(st.text("\x1b[]P;0m\\\x07\x9b\x9d\na"))
@settings(derandomize=True)
def test_no_escape_code_is_left_and_no_line_is_lost(text):
    assert set(without_escapes(text)) <= set("[]P;0m\\\na")
    assert without_escapes(text).count("\n") == text.count("\n")


def test_following_waits_for_a_run_and_goes_across_its_attempts(lab, run, monkeypatch):
    monkeypatch.setattr(following, "START_SECONDS", 0)
    group, log = open_group(lab.group), run.folder / "console.log"
    begin_next_attempt(run, run.read_record())
    outputs = RunLogs(group, None).read(follow=True)
    with exclusive(group.lock):
        assert news(outputs) == b""
        run.lock.write_text("1\nanother-host\n")
        change(run, status="running", started_at=now())
        log.write_text("second")
        assert news(outputs) == b"second"
        record = change(run, status="engine_fault", ended_at=now())
        assert news(outputs) == b""
        log.write_text("second, to its end\n")
        begin_next_attempt(run, record)
        log.write_text("third\n")
        change(run, status="finished", started_at=now())
        assert b"".join(content or b"" for _, content in outputs) == b", to its end\nthird\n"


@pytest.mark.parametrize("status", ["running", "pending"])
def test_following_ends_if_nothing_works_on_the_run(lab, run, status, monkeypatch, caplog):
    monkeypatch.setattr(following, "START_SECONDS", 0)
    caplog.set_level("INFO")
    change(run, status=status)
    list(RunLogs(open_group(lab.group), None).read(follow=True))
    assert ("was killed" if status == "running" else "run --resume") in caplog.text


def test_a_long_log_is_followed_as_it_comes_and_stays_bounded(run, monkeypatch):
    monkeypatch.setattr(group_logs, "CONSOLE_HEAD", 10)
    monkeypatch.setattr(console_log, "HEAD", 10)
    monkeypatch.setattr(console_log, "TAIL", 30)
    path, reader = run.folder / "console.log", group_logs.ConsoleReader()
    with closing(console_log.ConsoleLog(path, ["hunter2"])) as log:
        for number in range(40):
            os.write(log.writer, b"%d hunter2\n" % number)
            line = b"%d [secret]\n" % number
            assert until(lambda: b"".join(reader.read(run, 1))) == line
            assert path.stat().st_size < 120
        os.write(log.writer, b"." * 97 + b"end")
    assert b"".join(reader.read(run, 1)) == b"\n[70 bytes are left out]\n" + b"." * 27 + b"end"
    assert b"".join(group_logs.ConsoleReader().read(run, 1)) == path.read_bytes()


@pytest.mark.parametrize("ending", ["Ctrl-C", "closed pipe"])
def test_following_is_quiet_when_it_is_stopped(lab, run, ending):
    change(run, status="running")
    with exclusive(run.lock):
        process = lab.start("logs", lab.group, "-f")
        assert process.stdout.readline() == "first\n"
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            assert (process.stdout.read(), process.wait(60)) == ("", 130)
        else:
            process.stdout.close()
            assert process.wait(60) == 0


def test_status_without_a_group_lists_them_whatever_state_they_are_in(lab, cli):
    assert "no run groups" in cli("status").stdout
    assert cli("status", "--run-dir", "mistyped").returncode == 2
    lab.run("true", n_seeds=3, name="mine")
    group, runs = lab.group, lab.runs
    change(runs[0], usage=Usage(cost_usd=1.25))
    change(runs[1], usage=Usage(cost_usd=0.5), status="running")
    (runs[2].folder / "run.json").write_text("{")
    shutil.copytree(group, lab.root / "runs/x_run-group_damaged")
    (lab.root / "runs/x_run-group_damaged/group.json").write_text("[]")
    (lab.root / "runs/y_run-group_foreign").mkdir()
    (lab.root / "runs/notes").mkdir()
    good, damaged, foreign = json.loads(cli("status", "--json").stdout)["groups"]
    assert (good["path"], good["name"], good["cost_usd"]) == (str(group), "mine", 1.75)
    assert good["counts"] == {"finished": 1, "interrupted": 1, "not_started": 1}
    assert "damaged" in damaged["error"]
    assert "did not start it" in foreign["error"]
    (lab.root / "runs").rename(lab.root / "other")
    listed = cli("status", "--run-dir", "other")
    assert listed.returncode == 0
    assert all(word in listed.stdout for word in (group.name, "mine", "$1.75", "1 interrupted"))
    assert "3 runs of agent" in cli("status", group.name, "--run-dir", "other").stdout
