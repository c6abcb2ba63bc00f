"""Sandboxes that are child processes of the runner, without a daemon."""

import os
import socket
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import gpu_hook, home, init_files, limits, probe
from mlebench_hub.runner.sandboxes.base import Engine, RunSpec, Sandbox
from mlebench_hub.runner.sandboxes.supervised import EXIT_TIMEOUT, KILLED, SupervisedSandbox


class ChildProcessSandbox(SupervisedSandbox):
    inherited_variables: tuple[str, ...]  # all that the engine gets of the runner's environment

    def __init__(self, spec: RunSpec) -> None:
        if spec.privileged:
            message = "Only Docker can run an agent that asks to be privileged."
            raise UsageError(message, hint="Pass --sandbox docker.")
        super().__init__(spec)
        self._engine_log = self.folder / "engine.log"

    @abstractmethod
    def command(self) -> Sequence[str | Path]:
        """The command that starts `init`. It holds no secret: those go over the socket."""

    def engine_environment(self) -> dict[str, str]:
        """The environment of that command."""
        return {name: os.environ[name] for name in self.inherited_variables if name in os.environ}

    @staticmethod
    def cuda_ids(gpus: Sequence[str]) -> list[str]:
        """The indexes or UUIDs by which the agent finds these GPUs."""
        return list(gpus)

    def agent_environment(self) -> dict[str, str]:
        gpus = ",".join(self.cuda_ids(self.spec.gpus))
        # Without the order, CUDA would number the GPUs by speed, not as nvidia-smi does.
        cuda = {gpu_hook.VISIBLE: gpus, gpu_hook.GIVEN: gpus, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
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

    def scratch_used(self) -> int:
        return home.size_on_disk([self.home, *self.folder.glob("*tmp")])

    def error_output(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT)
        return self._engine_log.read_text(errors="replace")

    def ran_out_of_memory(self, code: int) -> bool:
        return self._memory.ran_out(was_killed=code == KILLED)


class ChildProcessEngine(Engine):
    enforces = limits.ENFORCED
    sandbox_class: type[ChildProcessSandbox]

    def create(self, spec: RunSpec) -> Sandbox:
        return self.sandbox_class(spec)

    def visible_gpus(self, spec: RunSpec) -> list[str]:
        """nvidia-smi ignores CUDA_VISIBLE_DEVICES, so it can also list the GPUs of other runs."""
        gpus = self.sandbox_class.cuda_ids(spec.gpus)
        return [
            line
            for line in probe.list_gpus(self, spec)
            if any(line.startswith(f"GPU {gpu}:") or f"(UUID: {gpu}" in line for gpu in gpus)
        ]
