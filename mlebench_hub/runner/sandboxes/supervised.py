"""The lifecycle of a run, which is the same in every sandbox. An engine only starts `init`."""

import json
import os
import select
import shutil
import signal
import socket
import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from typing import Any

from mlebench_hub.common.files import real_path
from mlebench_hub.common.secrets import resolved
from mlebench_hub.common.wording import last_lines
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.runner.sandboxes import crash_hook, gpu_hook, home, init, init_files
from mlebench_hub.runner.sandboxes.base import EngineFault, Exit, RunSpec
from mlebench_hub.runner.sandboxes.console_log import ConsoleLog
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.serving import hang_up

KILLED = 128 + signal.SIGKILL
START_TIMEOUT = 1800  # seconds; a large image may have to be unpacked first
EXIT_TIMEOUT = 10  # seconds for `init` to exit after the runner disconnects


class SupervisedSandbox(ABC):
    has_own_network = True
    home_inside = "/home"
    _control: socket.socket  # to `init`, which ends the sandbox when this is closed

    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.folder = real_path(spec.scratch) / "sandbox"
        self.home = self.folder / "home"
        self.runtime_dir = self.folder / "runtime"
        self.outputs = [real_path(spec.run_dir) / name for name in OUTPUTS]
        self.disks = [spec.run_dir, spec.scratch]
        self.job_settings: dict[str, Any] = {}  # what else `init` needs to start the agent
        self.cleanup = ExitStack()
        self._exit_pipe: int | None = None  # `init` writes the agent's exit code to it
        self._exit: Exit | None = None
        self._control_lock = threading.Lock()
        self._stop_lock = threading.Lock()

    @abstractmethod
    def launch(self) -> socket.socket:
        """Start `init` in the sandbox, and return the socket that it reads commands from."""

    @abstractmethod
    def finish(self) -> None:
        """Wait briefly for `init`, kill what is left, and restore the outputs' ownership."""

    @abstractmethod
    def error_output(self) -> str:
        """What the engine or `init` printed when it failed."""

    @abstractmethod
    def ran_out_of_memory(self, code: int) -> bool: ...

    @abstractmethod
    def scratch_used(self) -> int:
        """The bytes in the sandbox's /home and /tmp, and wherever else it is writable."""

    def agent_environment(self) -> dict[str, str]:
        return dict(self.spec.environment)

    def before_run(self, variables: dict[str, str]) -> None:  # noqa: B027
        """`init` is running, and the agent is about to start. The services set `variables`."""

    def start(self) -> None:
        try:
            self._start()
        except BaseException:
            self.stop(0)
            raise

    def wait(self, seconds: float) -> Exit | None:
        pipe = self._exit_pipe
        if self._exit is None and pipe is not None and _is_readable(pipe, seconds):
            code = _read_exit_code(pipe)
            is_out_of_memory = code != 0 and self.ran_out_of_memory(code or KILLED)
            if code is None and not is_out_of_memory:
                raise self.engine_fault("The sandbox ended while the agent was running")
            self._exit = Exit(KILLED if code is None else code, is_out_of_memory)
        return self._exit

    def stop(self, grace_seconds: float) -> None:
        with self._stop_lock, self.cleanup:
            if self._exit_pipe is not None and self._exit is None and grace_seconds > 0:
                with suppress(OSError):
                    self._control.send(init.TERMINATE)
                _is_readable(self._exit_pipe, grace_seconds)

    def disk_used(self) -> int:
        return home.size_on_disk(self.outputs) + max(0, self.scratch_used() - self._size_at_start)

    def kill(self) -> None:
        hang_up(self._control)

    def engine_fault(self, what: str) -> EngineFault:
        message = f"{what}: {last_lines(self.error_output()) or 'it was killed'}."
        return EngineFault(message, hint="`mlebench-hub doctor` checks the engines.")

    def _start(self) -> None:
        spec = self.spec
        for folder in (self.home, self.runtime_dir, self.folder / "uploads", *self.outputs):
            folder.mkdir(parents=True, exist_ok=True)
        if not spec.setup.retain:
            self.cleanup.callback(home.remove, self.folder)
        for script in (init.__file__, init_files.__file__):
            shutil.copy(script, self.runtime_dir)
        (hooks := self.runtime_dir / init.HOOKS).mkdir()
        hooks.chmod(0o755)
        shutil.copyfile(crash_hook.__file__, hooks / "sitecustomize.py").chmod(0o644)
        shutil.copyfile(gpu_hook.__file__, hooks / "mlebench_gpu_hook.py").chmod(0o644)
        home.copy_agent(spec.agent_dir, self.home / "agent", [*spec.hidden, *self.disks])
        kept = spec.setup.agent_copy  # a model's real key may also be typed into a script
        scripts = kept.files_with_keys if kept and spec.setup.models else []
        home.blank_configs(self.home / "agent", spec.withheld_keys, scripts)
        home.write_templates(self.home, spec)
        if spec.texts:
            home.write_obfuscated_data(self.home / "data", spec, spec.texts.description)
        console = ConsoleLog(spec.run_dir / CONSOLE_LOG, spec.secrets)
        self.cleanup.callback(console.close)
        services = self.cleanup.enter_context(ExitStack())
        self._control = services.enter_context(self.launch())
        self.cleanup.callback(self._end)
        self._control.settimeout(START_TIMEOUT)
        try:
            self._make_socket().close()  # waits until `init` answers
            make_socket = self._make_socket if self.has_own_network else None
            loopback = Loopback(spec.services, self.folder / "uploads", make_socket)
            services.callback(loopback.close)
            self.before_run(loopback.variables)
            self._size_at_start = home.size_on_disk([self.home])
            self._run_agent(loopback.variables, console)
        except (ConnectionError, TimeoutError):
            raise self.engine_fault("The sandbox did not start") from None

    def _run_agent(self, variables: dict[str, str], console: ConsoleLog) -> None:
        spec, inside = self.spec, self.home_inside
        # The config may refer to the services' variables, which are known only now.
        arguments = [resolved(word, variables) for word in spec.arguments]
        own = {name: resolved(text, variables) for name, text in self.agent_environment().items()}
        job = {
            "command": ["bash", f"{inside}/agent/{spec.start_script}", *arguments],
            "folder": inside,
            "environment": own | home.variables(inside) | variables,
            **self.job_settings,
        }
        self._exit_pipe, writer = os.pipe()
        with self._control_lock:
            try:
                socket.send_fds(self._control, [init.RUN], [console.writer, writer])
            finally:
                os.close(writer)
            self._control.sendall(f"{json.dumps(job)}\n".encode())
            if not self._control.recv(1):
                raise ConnectionAbortedError

    def _make_socket(self) -> socket.socket:
        with self._control_lock:
            self._control.sendall(init.MAKE_SOCKET)
            if descriptors := socket.recv_fds(self._control, 1, 1)[1]:
                os.set_inheritable(descriptors[0], False)
                return socket.socket(fileno=descriptors[0])
        raise ConnectionAbortedError

    def _end(self) -> None:
        self.kill()
        try:
            self.finish()
        finally:
            if (pipe := self._exit_pipe) is not None:
                code = _read_exit_code(pipe) if _is_readable(pipe, 0) else None
                self._exit = self._exit or Exit(KILLED if code is None else code)
                os.close(pipe)
                self._exit_pipe = None


def _is_readable(pipe: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(min(max(timeout, 0), 2_000_000) * 1000))


def _read_exit_code(pipe: int) -> int | None:
    text = os.read(pipe, 8)
    return int(text) if text.isdigit() else None
