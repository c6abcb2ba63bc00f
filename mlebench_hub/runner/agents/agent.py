"""One agent, ready to be started."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import platformdirs
from pydantic import JsonValue

from mlebench_hub.common import secrets
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.models import INSIDE_VARIABLES, PROVIDERS, ProviderName, inside_variables
from mlebench_hub.runner.agents import variables
from mlebench_hub.runner.agents.config import Variant
from mlebench_hub.runner.agents.overrides import with_settings

ACCEPT_PRIVILEGED = "I_ACCEPT_RUNNING_PRIVILEGED_CONTAINERS"


@dataclass(frozen=True)
class Agent:
    id: str
    folder: Path
    start_script: str  # relative to the folder
    dockerfile: Path | None
    variant: Variant = field(repr=False)
    keys_in_config: frozenset[str] = field(default=frozenset(), repr=False)  # of any variant
    unknown_settings: tuple[str, ...] = ()  # those of its config that have no effect here
    has_gateway: bool = False  # if so, it gets the models' variables from the runner

    def configured(
        self, settings: Mapping[str, str], providers: Collection[ProviderName]
    ) -> "Agent":
        """With the user's settings, and with the gateway in place of the config's own models."""
        named = self.variant.requires.model_in_kwargs if providers else []
        section = "env_vars" if self.variant.kwargs_type == "env" else "kwargs"
        replaced = {f"{section}.{name}": secrets.reference("MODEL") for name in named}
        for name in inside_variables(providers) & self.variant.env_vars.keys():
            replaced[f"env_vars.{name}"] = secrets.reference(name)
        variant = with_settings(self.id, with_settings(self.id, self.variant, replaced), settings)
        return replace(self, variant=variant, has_gateway=bool(providers))

    def read_variables(self) -> dict[str, str]:
        """The host's value of each `${{ env.NAME }}` that a new group is to record."""
        return variables.read_variables(self.id, self.variant, self._inside_variables)

    def with_variables(self, recorded: Mapping[str, str]) -> "Agent":
        return replace(self, variant=variables.with_variables(self.variant, recorded))

    @property
    def locator(self) -> str:
        """A name with which `find_agent` finds this agent from any working directory."""
        return f"{self.folder}:{self.id}"

    @property
    def image(self) -> str:
        """The image's name: the folder's name, reduced to what Docker allows."""
        name = self.folder.name.lower()
        if re.fullmatch(r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*", name):
            return name
        return "-".join(re.findall("[a-z0-9]+", name)) or "agent"

    @property
    def privileged(self) -> bool:
        return self.variant.privileged

    @property
    def public_config(self) -> dict[str, JsonValue]:
        """The config as it may be recorded and published."""
        config = json.loads(self._without_model_keys(self.variant.model_dump_json()))
        return {key: secrets.without_secrets(value) for key, value in config.items()}

    @property
    def host_variables(self) -> list[str]:
        """The secrets that must be set on the host, by name."""
        return self._from_host([self.variant.kwargs, self.variant.env_vars])

    @property
    def gateway_variables(self) -> list[str]:
        """The variables of the model gateway that its arguments and environment refer to."""
        return secrets.host_variables([*self.arguments(), *self.environment().values()])

    @property
    def summary(self) -> dict[str, object]:
        return {
            "id": self.id,
            "folder": str(self.folder),
            "image": self.image,
            "secrets": self.host_variables,
            "config": self.public_config,
        }

    @property
    def model_keys(self) -> dict[str, str]:
        """The host's keys that must stay outside, each with the name of its variable."""
        names = [one.key_variable for one in PROVIDERS.values()] if self.has_gateway else []
        keys = {os.environ.get(name, "").strip(): name for name in names}
        return {key: keys[key] for key in secrets.without_placeholders(list(keys))}

    def arguments(self) -> list[str]:
        self._require_no_secret_in_kwargs()
        kwargs = {k: self._without_model_keys(str(v)) for k, v in self.variant.kwargs.items()}
        if self.variant.kwargs_type == "omegaconf":
            return [f"{key}={value}" for key, value in kwargs.items()]
        return [word for key, value in kwargs.items() for word in (f"--{key}", value)]

    def environment(self) -> dict[str, str]:
        """References to the gateway's variables stay, until the sandbox knows their values."""
        self._require_secrets()
        host = {name: os.environ[name] for name in self.host_variables}
        return {
            name: "" if value is None else self._without_model_keys(secrets.resolved(value, host))
            for name, value in self.variant.env_vars.items()
        }

    def secrets(self) -> list[str]:
        """The values to blank in logs, longest first."""
        from_host = {os.environ.get(name, "") for name in self.host_variables}
        found = (
            {*from_host, *self.model_keys}
            | self.keys_in_config
            | secrets.secrets_in_folder(self.folder)
        )
        return sorted(found - {""}, key=lambda text: (-len(text), text))

    def withheld_keys(self) -> list[str]:
        """The keys in the config that this variant is not given."""
        given = "\n".join(self.environment().values())
        return [key for key in (*self.keys_in_config, *self.model_keys) if key not in given]

    def require_runnable(self) -> None:
        """Refuse an agent with unsafe or unset secrets, or with privileges not granted."""
        self._require_no_secret_in_kwargs()
        self._require_secrets()
        if self.privileged and os.environ.get(ACCEPT_PRIVILEGED, "").lower() not in ("true", "1"):
            raise UsageError(
                f"{self.id} asks for a privileged container, from which it can reach the host "
                "and the labels.",
                hint=f"If you trust it, set {ACCEPT_PRIVILEGED}=true.",
            )

    @property
    def _inside_variables(self) -> frozenset[str]:
        return INSIDE_VARIABLES if self.has_gateway else frozenset()

    def _from_host(self, value: JsonValue) -> list[str]:
        return [one for one in secrets.host_variables(value) if one not in self._inside_variables]

    def _without_model_keys(self, text: str) -> str:
        """A real key that is typed in, or asked for under another name, becomes the stand-in."""
        for key, name in self.model_keys.items():
            text = text.replace(key, secrets.reference(name))
        return text

    def _require_no_secret_in_kwargs(self) -> None:
        for key, value in self.variant.kwargs.items():
            if (names := self._from_host(value)) or secrets.long_typed_secrets(value, key):
                name = names[0] if names else re.sub(r"\W", "_", key).upper()
                raise UsageError(
                    f"{self.id} has a secret in kwargs, under {quote(key)}. Any user of the "
                    "machine could read it in the agent's command line.",
                    hint=f"Move it to env_vars, as `{name}: {secrets.reference(name)}`, and let "
                    "the agent read that variable.",
                )

    def _require_secrets(self) -> None:
        if unset := [name for name in self.host_variables if name not in os.environ]:
            raise variables.unset_error(self.id, unset)


def sif_path(image: str) -> Path:
    """The path of an Apptainer image that is given by a Docker-style name."""
    default = platformdirs.user_cache_path() / "mlebench-hub" / "images"
    folder = Path(os.environ.get("MLEBENCH_HUB_IMAGE_DIR") or default)
    return folder.expanduser().absolute() / f"{re.sub('[/:]', '_', image)}.sif"
