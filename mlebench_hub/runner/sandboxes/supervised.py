"""The life of a run, which is the same in every sandbox: an engine only has to start `init`."""

import json
import os
import select
import signal
import socket
import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from mlebench_hub.common.files import real_path
from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.runner.sandboxes import home, init
from mlebench_hub.runner.sandboxes.agent_copy import copy_agent
from mlebench_hub.runner.sandboxes.base import OUTPUTS, EngineFault, Exit, RunSpec
from mlebench_hub.runner.sandboxes.console_log import ConsoleLog
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.serving import hang_up

KILLED = 128 + signal.SIGKILL
START_SECONDS = 1800  # a large image may have to be unpacked first


class SupervisedSandbox(ABC):
    has_own_network = True
    home_inside = "/home"

    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.folder = real_path(spec.scratch) / "sandbox"
        self.home = self.folder / "home"
        self.cleanup = ExitStack()
        self._control: socket.socket | None = None
        self._report: int | None = None
        self._exit: Exit | None = None
        self._orders = threading.Lock()
        self._stopping = threading.Lock()

    @abstractmethod
    def launch(self) -> socket.socket:
        """Start `init` in the sandbox, and return the socket that it takes orders from."""

    @abstractmethod
    def finish(self) -> None:
        """Give `init` a moment to end, kill whatever is left, and hand the outputs back."""

    @abstractmethod
    def error_output(self) -> str:
        """What the engine or `init` said on failing."""

    @abstractmethod
    def ran_out_of_memory(self, code: int) -> bool: ...

    def environment(self) -> dict[str, str]:
        """Defaults, which the agent's own variables win over."""
        return {}

    def fixed_environment(self) -> dict[str, str]:
        return {}

    def job_settings(self) -> dict[str, Any]:
        return {}

    def before_run(self, variables: dict[str, str]) -> None:  # noqa: B027
        """`init` is up, and the agent is about to start. `variables` are the services'."""

    def start(self) -> None:
        try:
            self._start()
        except BaseException:
            self.stop(0)
            raise

    def wait(self, seconds: float) -> Exit | None:
        if self._exit is None and self._report is not None and self._has_ended(seconds):
            code = self._reported_code()
            is_out_of_memory = code != 0 and self.ran_out_of_memory(code or KILLED)
            if code is None and not is_out_of_memory:
                raise self.fault("The sandbox ended while the agent was running")
            self._exit = Exit(KILLED if code is None else code, is_out_of_memory)
        return self._exit

    def stop(self, grace_seconds: float) -> None:
        with self._stopping, self.cleanup:
            if self._report is not None and self._exit is None and grace_seconds > 0:
                self.terminate()
                self._has_ended(grace_seconds)

    def terminate(self) -> None:
        if self._control:
            with suppress(OSError):
                self._control.send(init.TERMINATE)

    def kill(self) -> None:
        if self._control:
            hang_up(self._control)

    def _start(self) -> None:
        spec = self.spec
        for folder in (self.home, self.folder / "uploads", *self.outputs):
            folder.mkdir(parents=True, exist_ok=True)
        if not spec.setup.retain:
            self.cleanup.callback(home.remove, self.folder)
        copy_agent(spec, self.home / "agent")
        home.write_texts(self.home)
        console = ConsoleLog(spec.run_dir / CONSOLE_LOG, spec.secrets)
        self.cleanup.callback(console.close)
        services = self.cleanup.enter_context(ExitStack())
        self._control = services.enter_context(self.launch())
        self.cleanup.callback(self._end)
        self._control.settimeout(START_SECONDS)
        try:
            self._make_socket().close()
            make_socket = self._make_socket if self.has_own_network else None
            loopback = Loopback(spec.services, self.folder / "uploads", make_socket)
            services.callback(loopback.close)
            self.before_run(loopback.variables)
            self._run(self._control, loopback, console)
        except (ConnectionError, TimeoutError):
            raise self.fault("The sandbox did not start") from None

    @property
    def outputs(self) -> list[Path]:
        return [real_path(self.spec.run_dir) / name for name in OUTPUTS]

    def _run(self, control: socket.socket, loopback: Loopback, console: ConsoleLog) -> None:
        spec, inside = self.spec, self.home_inside
        job = {
            "command": ["bash", f"{inside}/agent/{spec.start_script}", *spec.arguments],
            "folder": inside,
            "environment": {
                **self.environment(),
                **spec.environment,
                **self.fixed_environment(),
                **home.variables(inside),
                **loopback.variables,
            },
            "users": [],
            **self.job_settings(),
        }
        self._report, reporter = os.pipe()
        with self._orders:
            try:
                socket.send_fds(control, [init.RUN], [console.writer, reporter])
            finally:
                os.close(reporter)
            control.sendall(f"{json.dumps(job)}\n".encode())
            if not control.recv(1):
                raise ConnectionAbortedError

    def _make_socket(self) -> socket.socket:
        with self._orders:
            if self._control:
                self._control.sendall(init.MAKE_SOCKET)
                if descriptors := socket.recv_fds(self._control, 1, 1)[1]:
                    os.set_inheritable(descriptors[0], False)
                    return socket.socket(fileno=descriptors[0])
        raise ConnectionAbortedError

    def _has_ended(self, seconds: float) -> bool:
        if self._report is None:
            return True
        poll = select.poll()
        poll.register(self._report, select.POLLIN)
        return bool(poll.poll(min(max(seconds, 0), 2_000_000) * 1000))

    def _reported_code(self) -> int | None:
        reported = os.read(self._report, 8) if self._report is not None else b""
        return int(reported) if reported.isdigit() else None

    def _end(self) -> None:
        self.kill()
        try:
            self.finish()
        finally:
            if self._report is not None:
                code = self._reported_code() if self._has_ended(0) else None
                self._exit = self._exit or Exit(KILLED if code is None else code)
                os.close(self._report)
                self._report = None

    def fault(self, what: str) -> EngineFault:
        return EngineFault(
            f"{what}: {last_lines(self.error_output()) or 'it was killed'}.",
            hint="`mlebench-hub doctor` checks the engines.",
        )


def last_lines(output: str) -> str:
    return " ".join(" ".join(output.strip().splitlines()[-2:]).split())[-400:].rstrip(".")
