"""A Python program that has crashed must not keep a run alive while it waits for an idle child."""

import os
import shutil
import subprocess
import sys

import pytest

from mlebench_hub.runner.sandboxes import crash_hook
from mlebench_hub.runner.sandboxes.base import Exit
from support.sandboxes import each_of

START = """
import multiprocessing, sitecustomize, sys, threading, time
sys.excepthook.__globals__["IDLE_SECONDS"] = 0.5
def work():
    while time.process_time() < 0.8:
        pass
    print("saved")
"""
IDLE_CHILD = "multiprocessing.Process(target=time.sleep, args=[600]).start(); 1 / 0"


@each_of("bubblewrap", "process")
def test_a_crash_ends_the_run_although_a_child_idles(bench):
    ended, lines = bench.run(bench.spec(f"set -o pipefail; python -c '{START}{IDLE_CHILD}' | cat"))

    assert ended == Exit(1) and lines[-1] == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("program", "code", "printed"),
    [
        ("threading.Thread(target=time.sleep, args=[600]).start(); 1 / 0", 1, ""),
        ("multiprocessing.Process(target=work).start(); 1 / 0", 1, "saved\n"),
        ("sys.excepthook(OSError, OSError(), None); time.sleep(1); print('on')", 0, "on\n"),
        ("print(sitecustomize.OWNER)", 0, "agent\n"),
    ],
    ids=["idle thread", "working child", "handled error", "own sitecustomize"],
)
def test_only_a_program_that_has_crashed_and_idles_is_ended(tmp_path, program, code, printed):
    folders = [tmp_path / "ours", tmp_path / "theirs"]
    for folder in folders:
        folder.mkdir()
    shutil.copy(crash_hook.__file__, folders[0] / "sitecustomize.py")
    (folders[1] / "sitecustomize.py").write_text("OWNER = 'agent'\n")
    environment = {"PYTHONPATH": os.pathsep.join(map(str, folders))}

    done = subprocess.run(
        [sys.executable, "-c", START + program],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert (done.returncode, done.stdout) == (code, printed), done.stderr
