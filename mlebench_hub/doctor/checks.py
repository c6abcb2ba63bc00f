"""Running checks in parallel, each in a process that is killed if it takes too long.

Threads cannot be used: the clients have no timeouts, and Kaggle's takes over standard output.
"""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from mlebench_hub.errors import MLEBenchHubError, explain

TIMEOUT_SECONDS = 30

# Nobody needs every part, so "failed" is only for a part that is set up and does not work.
Status = Literal["ok", "warning", "missing", "unchecked", "failed"]


class Finding(NamedTuple):
    status: Status
    message: str
    hint: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    message: str
    hint: str  # how to fix it


Probe = Callable[[], Finding]


def run_checks(probes: Mapping[str, Probe]) -> list[Check]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with ExitStack() as stack:
        pipes = {
            name: stack.enter_context(_run_in_process(probe)) for name, probe in probes.items()
        }
        return [Check(name, *_receive_finding(pipe, deadline)) for name, pipe in pipes.items()]


def from_error(status: Status, error: MLEBenchHubError) -> Finding:
    return Finding(status, error.message, error.hint)


@contextmanager
def _run_in_process(probe: Probe) -> Iterator[Connection]:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_finding, args=(probe, sender))
    process.start()
    sender.close()
    try:
        yield receiver
    finally:
        if process.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join(1)
        receiver.close()


def _send_finding(probe: Probe, sender: Connection) -> None:
    os.setsid()  # so that the programs that it starts are ended with it
    try:
        sender.send(probe())
    except Exception as error:
        sender.send(from_error("failed", explain(error)))


def _receive_finding(pipe: Connection, deadline: float) -> Finding:
    if not pipe.poll(max(0, deadline - time.monotonic())):
        message = f"There was no answer in {TIMEOUT_SECONDS} s."
        return Finding("unchecked", message, "Check the service and the way to it, and try again.")
    try:
        finding: Finding = pipe.recv()
    except EOFError:
        return Finding("failed", "The check crashed.", "See what it printed above.")
    return finding
