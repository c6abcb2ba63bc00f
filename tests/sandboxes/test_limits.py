"""Limits without cgroups."""

import os
import subprocess
import sys
from contextlib import ExitStack

PIN = """
import contextlib, os, sys, psutil
from mlebench_hub.runner.sandboxes import limits
os.sched_getaffinity = lambda _: {int(core) for core in sys.argv[1:]}
psutil.Process.cpu_affinity = lambda _, cores: print(*cores, flush=True)
with contextlib.ExitStack() as claims:
    limits.pin_to_cores(psutil.Process(), 1, claims)
    sys.stdin.read()
"""


def test_two_commands_pin_different_cores():
    cores = [f"{os.getpid()}00{core}" for core in (0, 1)]  # that no other test claims
    command = [sys.executable, "-c", PIN, *cores]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        commands = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        taken = [process.stdout.readline().strip() for process in commands]

    assert sorted(taken) == [cores[0], cores[0], cores[1]]
