"""Building agents' images, for Docker or Apptainer, and the base image that they start from."""

from contextlib import suppress

from mlebench_hub.errors import UsageError
from mlebench_hub.runner.images.apptainer import ApptainerBuilder
from mlebench_hub.runner.images.building import Builder
from mlebench_hub.runner.images.docker import DockerBuilder
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.namespaces import SandboxForbidden


def find_builder(sandbox: str, network: str | None) -> Builder:
    """The image builder for that sandbox. `network` is Docker's network during the build."""
    engine = find_engine(sandbox)
    if engine.name not in ("docker", "apptainer"):
        raise UsageError(
            f"The sandbox {engine.name} has no images: its agents use your own Python.",
            hint="Install what the agent needs there, or build for docker or apptainer.",
        )
    with suppress(SandboxForbidden):  # a login node may build images that it may not run
        engine.check()
    return DockerBuilder(network) if engine.name == "docker" else ApptainerBuilder()
