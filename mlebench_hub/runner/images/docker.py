"""Building an image on a Docker engine."""

import logging
import re
import tempfile
from pathlib import Path

from docker.errors import APIError, ImageNotFound

from mlebench_hub import settings
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.runner.images.building import Image
from mlebench_hub.runner.images.dockerfile import Dockerfile
from mlebench_hub.runner.sandboxes.docker import connect, docker_errors

log = logging.getLogger(__name__)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class DockerBuilder:
    def __init__(self, network: str | None = None) -> None:
        self._client = connect()
        self._network = "none" if settings.is_offline() else network

    def has(self, image: str) -> bool:
        with docker_errors():
            try:
                self._client.images.get(image)
            except ImageNotFound:
                return False
        return True

    def check(self, dockerfile: Dockerfile) -> None:
        """Docker is the judge."""

    def build(self, dockerfile: Dockerfile, image: str) -> Image:
        with docker_errors():
            try:
                fault = self._build(dockerfile, image)
            except APIError as error:
                fault = str(error.explanation)
        if fault:
            raise MLEBenchHubError(
                f"Docker could not build {dockerfile.path}: {fault.strip().rstrip('.')}.",
                hint="Mend that and run the command again; finished steps are kept.",
            )
        return Image(image, self._client.images.get(image).attrs["Size"])

    def _build(self, dockerfile: Dockerfile, image: str) -> str | None:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "Dockerfile"
            path.write_text(dockerfile.text, "utf-8")
            dockerfile.copy_context(Path(scratch, "context"), Path(scratch))
            for event in self._client.api.build(
                path=str(Path(scratch, "context")),
                dockerfile=str(path),
                tag=image,
                buildargs=dict(dockerfile.arguments),
                network_mode=self._network,
                forcerm=True,
                rm=True,
                decode=True,
            ):
                if "error" in event:
                    return str(event["error"])
                if text := _COLOUR.sub("", event.get("stream", "")).strip():
                    log.info("%s", text)
        return None
