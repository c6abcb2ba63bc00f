"""Docker, through its SDK. The daemon must be this machine's, as the run's folders are bound."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.utils import tar
from requests import RequestException

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.sandboxes import home, portable_python, probe
from mlebench_hub.runner.sandboxes.base import (
    OUTPUTS,
    RUNTIME_DIR,
    Engine,
    EngineFault,
    RunSpec,
    Sandbox,
)
from mlebench_hub.runner.sandboxes.docker_requests import (
    LABEL,
    container_arguments,
    require_isolation,
)
from mlebench_hub.runner.sandboxes.supervised import SupervisedSandbox, last_lines

DAEMON_SECONDS = 600
ENDING_SECONDS = 10
HAND_BACK_SECONDS = 300  # for a great many output files
HINT = "Start Docker and check that `docker info` works as you, or pass --sandbox bubblewrap."


class DockerEngine(Engine):
    name = "docker"
    is_isolated = True
    enforces = frozenset({"cpus", "memory", "shm"})

    def check(self) -> str:
        with engine_faults(), closing(connect()) as client:
            return str(client.version()["Version"])

    def find_image(self, given: str | None, agent: Agent) -> str | None:
        return given or agent.image

    def check_setup(self, setup: Setup) -> None:
        require_isolation(setup.container_config)

    def image_digest(self, image: str | None) -> str | None:
        with engine_faults(), closing(connect()) as client:
            return str(_inspect_image(client, image)["Id"])

    def visible_gpus(self, spec: RunSpec) -> list[str]:
        return probe.list_gpus(self, spec)

    def create(self, spec: RunSpec) -> Sandbox:
        return DockerSandbox(spec)

    def remove_leftovers(self, name: str) -> None:
        with engine_faults(), closing(connect()) as client:
            filters: dict[str, Any] = {"label": f"{LABEL}={name}"}
            for container in client.containers.list(all=True, filters=filters, ignore_removed=True):
                with suppress(NotFound):
                    _end(container, patience=1)
                    container.remove(force=True, v=True)


class DockerSandbox(SupervisedSandbox):
    """/tmp, $HOME and /home/agent are the container's own, so they keep what the image has."""

    def launch(self) -> socket.socket:
        runtime_dir = self.folder / "kit"
        command = portable_python.install(runtime_dir)
        command += [f"{RUNTIME_DIR}/control", *(f"/home/{name}" for name in OUTPUTS)]
        with engine_faults(), _listening(runtime_dir, "control") as listener:
            self._client = self.cleanup.enter_context(closing(connect()))
            self._container = self._create(runtime_dir, command)
            if not self.spec.setup.retain:
                self.cleanup.callback(self._remove)
            with tempfile.TemporaryFile(dir=self.folder) as archive:
                tar(self.home, fileobj=archive)
                self._container.put_archive("/home", archive)
            self._container.start()
            while True:
                with suppress(TimeoutError):
                    return listener.accept()[0]
                if not _state(self._container)["Running"]:
                    raise self.fault("The container did not start")

    def environment(self) -> dict[str, str]:
        """The image's LD_PRELOAD is kept from `init`, whose libraries are the host's."""
        variables = (text.partition("=") for text in self._image.get("Env") or ())
        return {name: value for name, _, value in variables if name == "LD_PRELOAD"}

    def job_settings(self) -> dict[str, Any]:
        return {
            "users": [home.USER, self._image.get("User") or "0"],
            "read_only": [target for _, target, writable in home.binds(self.spec) if not writable],
        }

    def finish(self) -> None:
        with suppress(DockerException, RequestException):  # `_remove` reports a dead daemon
            _end(self._container, patience=ENDING_SECONDS)

    def error_output(self) -> str:
        with engine_faults():
            _wait(self._container)
            return bytes(self._container.logs(tail=5)).decode(errors="replace")

    def ran_out_of_memory(self, code: int) -> bool:
        with engine_faults():
            _wait(self._container)
            return bool(_state(self._container)["OOMKilled"])

    def _create(self, runtime_dir: Path, command: list[str]) -> Container:
        image = _inspect_image(self._client, self.spec.setup.image)
        self._image = image.get("Config") or {}
        cpus = self._client.info()["NCPU"]
        try:
            arguments = container_arguments(self.spec, runtime_dir, cpus)
            return self._client.containers.create(image["Id"], entrypoint=command, **arguments)
        except (DockerException, TypeError, ValueError) as error:
            if isinstance(error, APIError) and error.status_code != 400:
                raise
            raise UsageError(
                f"Docker refuses the container's settings: {_reason(error)}.",
                hint="Check the limits and the container config.",
            ) from None

    def _remove(self) -> None:
        with engine_faults(), suppress(NotFound):
            self._container.remove(force=True, v=True)


def connect() -> docker.DockerClient:
    return docker.from_env(timeout=DAEMON_SECONDS)


@contextmanager
def engine_faults() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        is_about_gpus = "gpu" in _reason(error).lower() or "nvidia" in _reason(error).lower()
        hint = "Install the NVIDIA Container Toolkit." if is_about_gpus else "See the daemon's log."
        raise EngineFault(f"Docker failed: {_reason(error)}.", hint=hint) from None
    except (DockerException, RequestException) as error:
        is_denied = "Permission denied" in str(error)
        why = (
            "You may not use the Docker daemon" if is_denied else "Docker's daemon does not answer"
        )
        raise EngineFault(f"{why}.", hint=HINT) from None


def _reason(error: Exception) -> str:
    return last_lines(str(getattr(error, "explanation", None) or error))


def _inspect_image(client: docker.DockerClient, image: str | None) -> dict[str, Any]:
    try:
        if image:
            return dict(client.images.get(image).attrs)
    except APIError as error:
        if not isinstance(error, ImageNotFound) and "reference format" not in _reason(error):
            raise
    raise UsageError(
        f"Docker has no image {quote(image)}.",
        hint="Build it with `mlebench-hub agent build AGENT`, or name another with --image.",
    )


@contextmanager
def _listening(folder: Path, name: str) -> Iterator[socket.socket]:
    """Binds by way of a descriptor, as a socket's path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"/proc/self/fd/{descriptor}/{name}")
            (folder / name).chmod(0o600)
            listener.listen(1)
            listener.settimeout(0.5)
            yield listener
    finally:
        os.close(descriptor)
        (folder / name).unlink(missing_ok=True)


def _state(container: Container) -> dict[str, Any]:
    container.reload()
    return dict(container.attrs["State"])


def _wait(container: Container, seconds: int = ENDING_SECONDS) -> None:
    with suppress(RequestException):
        container.wait(timeout=seconds)


def _end(container: Container, patience: int) -> None:
    """If `init` was killed, it is started again: it finds no runner, and hands the outputs back."""
    _wait(container, patience)
    state = _state(container)
    if state["Running"] or state["ExitCode"]:
        with suppress(APIError):
            container.kill()
        _wait(container)
        with suppress(APIError):
            container.start()
            _wait(container, HAND_BACK_SECONDS)
