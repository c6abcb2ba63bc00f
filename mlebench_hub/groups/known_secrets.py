"""The secrets that a run's files and grades may hold, as far as this process can know them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mlebench_hub.common.secrets import (
    MIN_KEY_LENGTH,
    Blanker,
    host_variables,
    is_secret_name,
    secrets_in_folder,
    without_placeholders,
)
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.groups.folder import PLAN, RunGroup, read_plan
from mlebench_hub.groups.models import INSIDE_VARIABLES
from mlebench_hub.groups.records import RunRecord


def declared_names(records: Iterable[RunRecord]) -> list[str]:
    """The host's variables that the agents were given."""
    return [
        name
        for conditions in filter(None, (record.conditions for record in records))
        for name in host_variables(conditions.agent_config)
        if not (conditions.model_servers and name in INSIDE_VARIABLES)
    ]


def secrets_of(group: RunGroup, records: Iterable[RunRecord]) -> list[str]:
    """The records name the variables even if the agent's folder has changed or is gone."""
    found = {os.environ.get(name, "") for name in declared_names(records)}
    with suppress(MLEBenchHubError, OSError):
        found |= secrets_in_folder(read_plan(group).setup.agent_folder)
    return without_placeholders(sorted(found))


def blanker_for(paths: Iterable[str | Path | None]) -> Blanker:
    """For what is reported or sent about these paths: our own keys, and those of their groups."""
    found = [
        value
        for name, value in os.environ.items()
        if is_secret_name(name) and len(value) >= MIN_KEY_LENGTH and not os.path.exists(value)
    ]
    places: set[str] = set()
    for place in (os.path.abspath(os.path.expanduser(path)) for path in paths if path):
        while place not in places:  # and the folders above it
            places.add(place)
            place = os.path.dirname(place)
    for group in (RunGroup(Path(one)) for one in places if os.path.isfile(f"{one}/{PLAN}")):
        with suppress(MLEBenchHubError, OSError):
            found += secrets_of(group, group.records())
    return Blanker(found)
