"""The reference's `--container-config`: arguments of the Docker SDK, plus `gpus`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.machine.gpus import ALL_GPUS
from mlebench_hub.runner.sandboxes.docker_requests import ALLOWED_ARGUMENTS

log = logging.getLogger(__name__)

FORM = 'Write it like {"gpus": 1, "mem_limit": "64g", "shm_size": "4g", "nano_cpus": 4e9}.'


class ContainerConfig(BaseModel, frozen=True, extra="allow"):
    """The limits, which hold in any sandbox. What else it says is for Docker alone."""

    gpus: Annotated[int, Field(ge=ALL_GPUS)] | None = None
    mem_limit: int | str | None = None
    shm_size: int | str | None = None
    nano_cpus: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @property
    def cpus(self) -> float | None:
        return self.nano_cpus / 1e9 if self.nano_cpus else None

    @property
    def docker_arguments(self) -> dict[str, Any]:
        """Without those that ask for nothing, such as `"privileged": false`."""
        return {
            name: value
            for name, value in (self.model_extra or {}).items()
            if value or (value is not None and name in ALLOWED_ARGUMENTS)
        }

    def without_overruled(self, is_network_chosen: bool) -> Self:
        """Leave out, with a warning, what the runner decides in another way."""
        reasons = {"fast_entrypoint": "no entrypoint is run"}
        if is_network_chosen:
            reasons["network_mode"] = "the options of `run` choose the network"
        for name in reasons.keys() & self.docker_arguments.keys():
            log.warning("%s of the container config has no effect: %s.", quote(name), reasons[name])
        return self.model_validate({name: value for name, value in self if name not in reasons})


def read_container_config(path: Path) -> ContainerConfig:
    try:
        content = json.loads(read_user_text(path))
        if not isinstance(content, dict):
            raise UsageError(f"{path} does not hold a JSON object.", hint=FORM)
        settings = {key.strip().lower(): value for key, value in content.items()}
        config = ContainerConfig.model_validate(_in_plain_form(settings))
    except ValidationError as error:
        raise UsageError(f"{path} is wrong ({first_error(error)}).", hint=FORM) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON ({error}).", hint=FORM) from None
    if "environment" in config.docker_arguments:
        raise UsageError(
            f"{path} sets 'environment', which would be recorded with any secret in it.",
            hint="Put the variables under env_vars in the agent's config.yaml.",
        )
    return config


def _in_plain_form(settings: dict[str, Any]) -> dict[str, Any]:
    """Forks of the reference have other ways to ask for GPUs, and JSON has no comments."""
    plain = {key: value for key, value in settings.items() if not key.startswith(("_", "//"))}
    if str(plain.get("gpus")).lower() == "all":
        plain["gpus"] = ALL_GPUS
    match plain.get("device_requests"):
        case [{"count": count, "capabilities": [["gpu", *_]]}] if count and "gpus" not in plain:
            plain |= {"gpus": count, "device_requests": None}
    return plain
