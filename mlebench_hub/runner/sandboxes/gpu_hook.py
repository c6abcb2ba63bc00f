"""Keeps a Python program of the agent on the GPUs that its run was given.

Agents often set CUDA_VISIBLE_DEVICES=0, since a Docker container numbers its own GPUs from 0.
Where a sandbox shows all the GPUs of the machine, that would be another run's GPU.

The agent's own Python loads this file, so it uses only the standard library.
"""

from __future__ import annotations

import os

VISIBLE = "CUDA_VISIBLE_DEVICES"
GIVEN = "MLEBENCH_GPUS"


def within(given: str, asked: str) -> str:
    """Read `asked` as positions in `given`, unless it names only GPUs that were given."""
    own, names = given.split(","), [name.strip() for name in asked.split(",")]
    if set(names) <= set(own) or not all(name.isdecimal() for name in names):
        return asked
    return ",".join(own[int(name)] for name in names if int(name) < len(own))


def install() -> None:
    given, putenv = os.environ[GIVEN], os.putenv

    def put(name: str | bytes, value: str | bytes) -> None:
        putenv(name, within(given, os.fsdecode(value)) if os.fsdecode(name) == VISIBLE else value)

    os.environ[VISIBLE] = within(given, os.environ.get(VISIBLE, given))
    os.putenv = put  # type: ignore[assignment]  # `os.environ` calls it, and CUDA reads the result
