"""`--set KEY=VALUE`: changing one of an agent's `kwargs` or `env_vars` for a run group."""

import os
from collections.abc import Mapping

from pydantic import ValidationError

from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.common import secrets
from mlebench_hub.common.wording import did_you_mean, first_error, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.models import PROVIDERS
from mlebench_hub.runner.agents.config import Variant

Settings = Names | Mapping[str, object]

_SECTIONS = {"kwargs": "kwargs", "env_vars": "env_vars", "env": "env_vars"}


def parse_settings(given: Settings) -> dict[str, str]:
    """From a mapping, or from texts of the form KEY=VALUE. They are recorded, so none is secret."""
    texts = (
        [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else as_names(given)
    )
    keys = {os.environ.get(one.key_variable, "").strip() for one in PROVIDERS.values()}
    blanker = secrets.Blanker(secrets.without_placeholders(list(keys)))
    settings: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key := key.strip()) or not equals or "\0" in text:
            hint = "Write it as in --set agent.steps=100"
            raise UsageError("A --set is not of the form KEY=VALUE.", hint=hint)
        if secrets.long_typed_secrets(value, key) or blanker.text(value) != value:
            raise UsageError(
                f"--set gives {quote(key)} a secret, which the group's records would keep.",
                hint="Export it as NAME, and set the value '${{ secrets.NAME }}' in single quotes.",
            )
        if settings.setdefault(key, value) != value:
            raise UsageError(f"--set gives {quote(key)} two values.", hint="Keep one of them.")
    return settings


def with_settings(agent_id: str, variant: Variant, settings: Mapping[str, str]) -> Variant:
    """A key that the config lacks may be mistyped, so it must say its section to be added."""
    sections = {"kwargs": dict(variant.kwargs), "env_vars": dict(variant.env_vars)}
    known = [*variant.kwargs, *variant.env_vars]
    for key, value in settings.items():
        prefix, _, rest = key.partition(".")
        if key in known:
            for values in sections.values():
                values |= {key: value} if key in values else {}
        elif prefix in _SECTIONS and rest:
            sections[_SECTIONS[prefix]][rest] = value
        else:
            adding = f"To add it, write --set kwargs.{key}=VALUE or --set env_vars.{key}=VALUE."
            raise UsageError(
                f"{agent_id} has no setting {quote(key)} in its kwargs or env_vars.",
                hint=f"{did_you_mean(key, known)} {adding}".strip(),
            )
    try:
        return Variant.model_validate(dict(variant) | sections)
    except ValidationError as error:
        raise UsageError(f"A --set is wrong ({first_error(error)}).", hint="Correct it.") from None
