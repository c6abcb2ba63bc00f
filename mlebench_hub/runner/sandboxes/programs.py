"""Helpers for running the host's programs."""

import os
import shutil
import subprocess
from pathlib import Path

from mlebench_hub.runner.sandboxes.base import EngineFault


def host_environment(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def require_program(*names: str, hint: str) -> str:
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise EngineFault(f"The program {names[0]} is not installed, or not on PATH.", hint=hint)


def last_lines(output: str) -> str:
    """The end of a program's output, on one line, for an error message."""
    return " ".join(" ".join(output.strip().splitlines()[-2:]).split())[-400:].rstrip(".")


def run_system_tool(program: str, *arguments: str | Path) -> None:
    command = [shutil.which(program, path=os.defpath) or program, *arguments]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=False, start_new_session=True)
