"""`${{ env.NAME }}` in a config: a value from the host that is no secret, and so is recorded."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping

from mlebench_hub.common import secrets
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.runner.agents.config import Variant

log = logging.getLogger(__name__)


def read_variables(agent_id: str, variant: Variant, inside: Collection[str]) -> dict[str, str]:
    """The host's values, without those that are keys and those that the runner sets `inside`."""
    uses = [(name, key) for name, key in _uses(variant) if name not in inside]
    keys = {name for name, key in uses if _is_key(name, key)}
    keys.update(secrets.host_variables([variant.kwargs, variant.env_vars]))
    names = list(dict.fromkeys(name for name, _ in uses if name not in keys))
    if unset := [name for name in names if name not in os.environ]:
        raise unset_error(agent_id, unset)
    return {name: os.environ[name] for name in names}


def with_variables(variant: Variant, variables: Mapping[str, str]) -> Variant:
    """Fill in the variables. A reference to any other becomes one to a secret of that name."""

    def filled(text: str) -> str:
        return secrets.ENV_REFERENCE.sub(
            lambda match: variables.get(match[1], secrets.reference(match[1])), text
        )

    sections = {
        section: {
            key: filled(str(value)) if secrets.ENV_REFERENCE.search(str(value)) else value
            for key, value in getattr(variant, section).items()
        }
        for section in ("kwargs", "env_vars")
    }
    return variant.model_copy(update=sections)


def warn_of_changes(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if os.environ.get(name, value) != value:
            log.warning("%s has changed. The group goes on with %s.", name, quote(value))


def unset_error(agent_id: str, names: list[str]) -> UsageError:
    return UsageError(
        f"{agent_id} needs {', '.join(names)} from your environment, where it is not set.",
        hint=f"Set it, as in `export {names[0]}=...`, and run the command again.",
    )


def _uses(variant: Variant) -> Iterator[tuple[str, str]]:
    """Each variable's name, with the key of a setting that refers to it."""
    for key, value in (*variant.kwargs.items(), *variant.env_vars.items()):
        yield from ((name, key) for name in secrets.ENV_REFERENCE.findall(str(value)))


def _is_key(name: str, key: str) -> bool:
    """By its name, by the setting's name, by its look, or because it holds a key of the host's."""
    value = os.environ.get(name, "")
    return (
        secrets.is_secret_name(name)
        or any(secrets.long_typed_secrets(value, one) for one in (name, key))
        or blanker_for([]).text(value) != value
    )
