"""Docker, through its SDK. The daemon must be local, since the run's folders are bind mounts."""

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

from mlebench_hub.common.wording import last_lines, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.sandboxes import docker_requests, home, namespaces, portable_python, probe
from mlebench_hub.runner.sandboxes.base import (
    BASE_IMAGE_VARIABLE,
    RUNTIME_DIR,
    Engine,
    EngineFault,
    RunSpec,
)
from mlebench_hub.runner.sandboxes.supervised import EXIT_TIMEOUT, SupervisedSandbox

DAEMON_TIMEOUT = 600  # seconds
CHOWN_TIMEOUT = 300  # seconds; there may be a great many output files


class DockerEngine(Engine):
    name = "docker"
    is_isolated = True
    enforces = frozenset({"cpus", "memory", "shm"})

    def check(self) -> str:
        with docker_errors(), closing(connect()) as client:
            version = str(client.version()["Version"])
        namespaces.require_allowed("Docker", namespaces.LIMITS)
        return version

    def find_image(self, given: str | None, agent: Agent) -> str | None:
        return given or agent.image

    def check_setup(self, setup: Setup) -> None:
        docker_requests.require_isolation(setup.container_config)

    def image_digest(self, image: str | None, pinned: str | None = None) -> str | None:
        with docker_errors(), closing(connect()) as client:
            return str(_inspect_image(client, image, pinned)["Id"])

    def base_image(self, image: str | None, pinned: str | None = None) -> str | None:
        with docker_errors(), closing(connect()) as client:
            config = _inspect_image(client, image, pinned).get("Config") or {}
        return _variables(config).get(BASE_IMAGE_VARIABLE)

    def visible_gpus(self, spec: RunSpec) -> list[str]:
        return probe.list_gpus(self, spec)

    def create(self, spec: RunSpec) -> "DockerSandbox":
        return DockerSandbox(spec)

    def remove_leftovers(self, name: str) -> None:
        with docker_errors(), closing(connect()) as client:
            filters: dict[str, Any] = {"label": f"{docker_requests.LABEL}={name}"}
            for container in client.containers.list(all=True, filters=filters, ignore_removed=True):
                with suppress(NotFound):
                    _end(container, timeout=1)
                    container.remove(force=True, v=True)


class DockerSandbox(SupervisedSandbox):
    """/tmp, $HOME and /home/agent are inside the container, so they keep the image's files."""

    def launch(self) -> socket.socket:
        command = portable_python.install(self.runtime_dir)
        command += [f"{RUNTIME_DIR}/control", *(f"/home/{name}" for name in OUTPUTS)]
        with docker_errors(), _listening(self.runtime_dir, "control") as listener:
            self._client = self.cleanup.enter_context(closing(connect()))
            self._container = self._create(command)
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
                    raise self.engine_fault("The container did not start")

    def agent_environment(self) -> dict[str, str]:
        """The image's LD_PRELOAD is for the agent alone, since `init` uses the host's libraries."""
        variables = _variables(self._image).items()
        preload = {name: value for name, value in variables if name == "LD_PRELOAD"}
        return preload | super().agent_environment()

    def finish(self) -> None:
        with suppress(DockerException, RequestException):  # `_remove` reports a dead daemon
            _end(self._container, timeout=EXIT_TIMEOUT)

    def scratch_used(self) -> int:
        with docker_errors():
            found = self._client.api.containers(
                all=True, size=True, filters={"id": self._container.id}
            )
        return sum(container.get("SizeRw", 0) for container in found)

    def error_output(self) -> str:
        with docker_errors():
            _wait(self._container)
            return bytes(self._container.logs(tail=5)).decode(errors="replace")

    def ran_out_of_memory(self, code: int) -> bool:
        with docker_errors():
            _wait(self._container)
            return bool(_state(self._container)["OOMKilled"])

    def _create(self, command: list[str]) -> Container:
        image = _inspect_image(self._client, self.spec.setup.image, self.spec.setup.image_digest)
        self._image = image.get("Config") or {}
        self.job_settings = {
            "folder": self._image.get("WorkingDir") or self.home_inside,
            "users": [home.USER, self._image.get("User") or "0"],
            "read_only": [target for _, target, writable in home.binds(self.spec) if not writable],
        }
        daemon = self._client.info()
        cpus = daemon["NCPU"]
        self.disks += filter(os.path.isdir, [Path(daemon["DockerRootDir"])])
        try:
            arguments = docker_requests.container_arguments(self.spec, self.runtime_dir, cpus)
            return self._client.containers.create(image["Id"], entrypoint=command, **arguments)
        except (DockerException, TypeError, ValueError) as error:
            if isinstance(error, APIError) and error.status_code != 400:
                raise
            raise UsageError(
                f"Docker refuses the container's settings: {_reason(error)}.",
                hint="Check the limits and the container config.",
            ) from None

    def _remove(self) -> None:
        with docker_errors(), suppress(NotFound):
            self._container.remove(force=True, v=True)


def connect() -> docker.DockerClient:
    return docker.from_env(timeout=DAEMON_TIMEOUT)


@contextmanager
def docker_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        is_about_gpus = "gpu" in _reason(error).lower() or "nvidia" in _reason(error).lower()
        hint = "Install the NVIDIA Container Toolkit." if is_about_gpus else "See the daemon's log."
        raise EngineFault(f"Docker failed: {_reason(error)}.", hint=hint) from None
    except (DockerException, RequestException) as error:
        hint = "Start Docker so that `docker info` works for you, or pass --sandbox bubblewrap."
        if "Permission denied" in str(error):
            raise EngineFault("You may not use the Docker daemon.", hint=hint) from None
        raise EngineFault("The Docker daemon does not answer.", hint=hint) from None


def _reason(error: Exception) -> str:
    return last_lines(str(getattr(error, "explanation", None) or error))


def _inspect_image(
    client: docker.DockerClient, image: str | None, pinned: str | None
) -> dict[str, Any]:
    with suppress(ImageNotFound):  # a rebuild moves the name, and keeps the earlier image
        if pinned:
            return dict(client.images.get(pinned).attrs)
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


def _variables(image_config: dict[str, Any]) -> dict[str, str]:
    return dict(text.partition("=")[::2] for text in image_config.get("Env") or ())


@contextmanager
def _listening(folder: Path, name: str) -> Iterator[socket.socket]:
    """Bind through a file descriptor, because a socket's path is limited to 107 bytes."""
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


def _wait(container: Container, timeout: int = EXIT_TIMEOUT) -> None:
    with suppress(RequestException):
        container.wait(timeout=timeout)


def _end(container: Container, timeout: int) -> None:
    """If `init` was killed, start it again. It then only restores the outputs' ownership."""
    _wait(container, timeout)
    state = _state(container)
    if state["Running"] or state["ExitCode"]:
        with suppress(APIError):
            container.kill()
        _wait(container)
        with suppress(APIError):
            container.start()
            _wait(container, CHOWN_TIMEOUT)
