"""Sandboxes that are child processes of the runner, without a daemon."""

import os
import shutil
import socket
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import home, init_files, limits
from mlebench_hub.runner.sandboxes.base import EngineFault, RunSpec
from mlebench_hub.runner.sandboxes.supervised import EXIT_TIMEOUT, KILLED, SupervisedSandbox

# These are mounted read-only: CUDA reads them, and root could write them even without capabilities.
KERNEL_FILES = (
    *("/proc/sys", "/proc/sysrq-trigger"),
    *("/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module"),
)


class ChildProcessSandbox(SupervisedSandbox):
    def __init__(self, spec: RunSpec) -> None:
        if spec.privileged:
            message = "Only Docker can run an agent that asks to be privileged."
            raise UsageError(message, hint="Pass --sandbox docker.")
        super().__init__(spec)
        self._engine_log = self.folder / "engine.log"
        self._memory: limits.MemoryWatch | None = None

    @abstractmethod
    def command(self) -> Sequence[str | Path]:
        """The command that starts `init`. It holds no secret: those go over the socket."""

    @abstractmethod
    def engine_environment(self) -> dict[str, str]:
        """The environment of that command."""

    def agent_environment(self) -> dict[str, str]:
        # Without the order, CUDA would number the GPUs by speed, not as nvidia-smi does.
        cuda = {"CUDA_VISIBLE_DEVICES": ",".join(self.spec.gpus), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        return super().agent_environment() | cuda

    def launch(self) -> socket.socket:
        for folder in (self.folder / "tmp", self.home / home.USER):
            folder.mkdir()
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
            limits.pin_to_cores(self._tree, cpus, self.cleanup)
        self._memory = limits.MemoryWatch(self._tree, self.spec.limits.memory, self.kill)
        self.cleanup.callback(self._memory.close)

    def finish(self) -> None:
        try:
            self._process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            for process in limits.process_tree(self._tree):
                with suppress(psutil.Error):
                    process.kill()
            self._process.wait()
        for folder in self.outputs:
            init_files.restore_ownership(os.fspath(folder))

    def error_output(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT)
        return self._engine_log.read_text(errors="replace")

    def ran_out_of_memory(self, code: int) -> bool:
        return self._memory is not None and self._memory.ran_out(was_killed=code == KILLED)


def host_environment(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def require_program(*names: str, hint: str) -> str:
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise EngineFault(f"The program {names[0]} is not installed, or not on PATH.", hint=hint)
