"""Sandboxes that are child processes of the runner, with no daemon between."""

import os
import shutil
import socket
import subprocess
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import home, init, init_files, limits
from mlebench_hub.runner.sandboxes.base import EngineFault, RunSpec
from mlebench_hub.runner.sandboxes.supervised import KILLED, SupervisedSandbox

ENDING_SECONDS = 10
# Shown read-only: CUDA reads them, and a root without any capability could still write them.
KERNEL_FILES = (
    *("/proc/sys", "/proc/sysrq-trigger"),
    *("/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module"),
)


class ChildProcessSandbox(SupervisedSandbox):
    def __init__(self, spec: RunSpec) -> None:
        if spec.privileged:
            raise UsageError(
                "Only Docker can run an agent that asks to be privileged.",
                hint="Pass --sandbox docker.",
            )
        super().__init__(spec)
        self.runtime_dir = self.folder / "kit"
        self._engine_log = self.folder / "engine.log"
        self._memory: limits.MemoryWatch | None = None

    @abstractmethod
    def command(self) -> Sequence[str | Path]:
        """The command that starts `init`. It holds no secret: those go over the socket."""

    def engine_environment(self) -> Mapping[str, str]:
        return {}

    def launch(self) -> socket.socket:
        for folder in (self.runtime_dir, self.folder / "tmp", self.home / home.USER):
            folder.mkdir()
        for script in (init.__file__, init_files.__file__):
            shutil.copy(script, self.runtime_dir)
        command = self.command()
        ours, theirs = socket.socketpair()
        with theirs, self._engine_log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.engine_environment(),
                start_new_session=True,  # Ctrl-C is for the runner, which then stops the agent
            )
        self._tree = psutil.Process(self._process.pid)
        return ours

    def before_run(self, variables: dict[str, str]) -> None:
        if cpus := self.spec.limits.cpus:
            self.cleanup.enter_context(limits.pinned(self._tree, cpus))
        self._memory = limits.MemoryWatch(self._tree, self.spec.limits.memory, self.kill)
        self.cleanup.callback(self._memory.close)

    def finish(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(ENDING_SECONDS)
        if self._process.poll() is None:
            for process in limits.family(self._tree):
                with suppress(psutil.Error):
                    process.kill()
            self._process.wait()
        for folder in self.outputs:
            init_files.restore_ownership(os.fspath(folder))

    def error_output(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(ENDING_SECONDS)
        return self._engine_log.read_text(errors="replace")

    def ran_out_of_memory(self, code: int) -> bool:
        return self._memory is not None and self._memory.ran_out(was_killed=code == KILLED)


def require_program(*names: str, hint: str) -> str:
    """The path of a program that goes by any of these names."""
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise EngineFault(f"The program {names[0]} is not installed, or not on PATH.", hint=hint)
