"""Building an image on a Docker engine."""

import logging
import re
import tempfile
from contextlib import suppress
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
        with docker_errors(), suppress(ImageNotFound):
            self._client.images.get(image)
            return True
        return False

    def check(self, dockerfile: Dockerfile) -> None:
        """Docker validates the Dockerfile itself, when it builds."""

    def build(self, dockerfile: Dockerfile, image: str) -> Image:
        with docker_errors(), tempfile.TemporaryDirectory() as scratch:
            try:
                self._build(dockerfile, image, Path(scratch))
            except APIError as error:
                reason = str(error.explanation).strip().rstrip(".")
                raise MLEBenchHubError(
                    f"Docker could not build {dockerfile.path}: {reason}.",
                    hint="Fix that and run the command again; finished steps are kept.",
                ) from None
        return Image(image, self._client.images.get(image).attrs["Size"])

    def _build(self, dockerfile: Dockerfile, image: str, scratch: Path) -> None:
        (scratch / "Dockerfile").write_text(dockerfile.text, "utf-8")
        dockerfile.copy_context(scratch / "context", scratch)
        for event in self._client.api.build(
            path=str(scratch / "context"),
            dockerfile=str(scratch / "Dockerfile"),
            tag=image,
            buildargs=dict(dockerfile.arguments),
            network_mode=self._network,
            forcerm=True,
            rm=True,
            decode=True,
        ):
            if "error" in event:
                raise APIError("A build step failed.", explanation=event["error"])
            if text := _COLOUR.sub("", event.get("stream", "")).strip():
                log.info("%s", text)
