"""Telling the systems in some runs apart. A system is an agent with its model and settings."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.quantities import format_duration
from mlebench_hub.common.wording import quoted, valid_utf8
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.graders.records import RunFacts
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded

EXPERIMENTS = "run_group_experiments.csv"  # the leaderboard's list of each experiment's groups
MAX_VALUE_LENGTH = 30  # of a setting in a system's name


class Identity(NamedTuple):
    """Runs belong to one system if all of this is the same."""

    name: str | None = None  # of the run group or the experiment
    agent: str | None = None
    model: str | None = None
    settings: tuple[tuple[str, str], ...] = ()
    time_limit: int | None = None

    @classmethod
    def of(cls, facts: RunFacts) -> "Identity":
        name = None if facts.name == facts.agent else facts.name
        return cls(name, facts.agent, facts.model, tuple(sorted(facts.settings.items())))

    @property
    def details(self) -> dict[str, str | None]:
        limit = format_duration(self.time_limit) if self.time_limit else None
        return {
            "agent": self.agent,
            "model": self.model,
            "time limit": limit,
            **dict(self.settings),
        }


def split_systems(sides: Mapping[str, LoadedRuns]) -> dict[str, LoadedRuns]:
    """The systems by name. Each side has the name that the user gave it, or an empty one."""
    systems: dict[str, LoadedRuns] = {}
    for given, loaded in sides.items():
        parts = _split(loaded)
        found = dict(zip(_names(parts), parts.values(), strict=True))
        for own, part in sorted(found.items()):
            name = own if not given else given if len(parts) == 1 else f"{given}: {own}"
            systems[_unused(valid_utf8(name), systems)] = part
    return systems


def only_system(loaded: LoadedRuns, what: str, hint: str) -> tuple[str, LoadedRuns]:
    systems = split_systems({"": loaded})
    if len(systems) > 1:
        message = f"{what} {len(systems)} systems, which are never merged: {quoted(systems)}."
        raise UsageError(message, hint=hint)
    return next(iter(systems.items()))


def _split(loaded: LoadedRuns) -> dict[Identity, LoadedRuns]:
    runs: defaultdict[Identity, list[GradedRun]] = defaultdict(list)
    by_file = _identities_of_files({run.file for run in loaded.runs if not run.facts})
    for run in loaded.runs:
        runs[Identity.of(run.facts) if run.facts else by_file[run.file]].append(run)
    for identity in [key for key in runs if _repeats_a_task_with_another_limit(runs[key])]:
        for run in runs.pop(identity):
            runs[identity._replace(time_limit=run.time_limit_seconds)].append(run)

    files = {identity: {run.file for run in own} for identity, own in runs.items()}
    ungraded: defaultdict[Identity, list[Ungraded]] = defaultdict(list)
    for one in loaded.ungraded:
        for identity in _owners(one, files):
            ungraded[identity].append(one)
            if one.is_lost:
                files.setdefault(identity, set()).add(one.file)
    if len(files) == 1:
        return {identity: replace(loaded, ungraded=ungraded[identity]) for identity in files}
    return {
        identity: replace(
            loaded,
            runs=runs[identity],
            files=[file for file in loaded.files if file in own],
            methods={file: text for file, text in loaded.methods.items() if file in own},
            ungraded=ungraded[identity],
        )
        for identity, own in files.items()
    }


def _identities_of_files(files: Iterable[str]) -> dict[str, Identity]:
    """Runs without facts are one system, unless their folders show that they are several."""
    paths = {file: Path(os.path.abspath(file)) for file in files}
    experiments = {
        folder / group: " + ".join(names)
        for folder in {path.parent.parent for path in paths.values()}
        for group, names in _experiments(folder / EXPERIMENTS).items()
    }
    agents = {file: _agent_of_group(file) for file in paths}
    are_several = len(set(agents.values()) - {None}) > 1
    return {
        file: Identity(experiments.get(path.parent) or (agents[file] if are_several else None))
        for file, path in paths.items()
    }


def _experiments(table: Path) -> dict[str, list[str]]:
    by_group = defaultdict(list)
    with suppress(MLEBenchHubError, csv.Error):
        for row in csv.DictReader(read_user_text(table).splitlines()):
            if (group := row.get("run_group")) and (name := row.get("experiment_id")):
                by_group[group.strip()].append(name.strip())
    return by_group


def _agent_of_group(file: str) -> str | None:
    """The end of the name of the run group that a file lies in."""
    names = (part.partition("_run-group_")[2] for part in reversed(Path(file).absolute().parts))
    return next(filter(None, names), None)


def _repeats_a_task_with_another_limit(runs: Sequence[GradedRun]) -> bool:
    """A system may give its tasks different time limits, but each task has only one."""
    pairs = {(run.competition_id, run.time_limit_seconds) for run in runs if run.time_limit_seconds}
    return len(pairs) > len({task for task, _ in pairs})


def _owners(one: Ungraded, files: Mapping[Identity, set[str]]) -> list[Identity]:
    """The systems that a run without a grade may belong to."""
    beside = [identity for identity in files if one.file in files[identity]]
    if one.facts and len(beside) != 1:
        return [Identity.of(one.facts)]
    if beside or not (agent := _agent_of_group(one.file)):
        return beside or list(files) or [Identity()]
    return [key for key, own in files.items() if {agent, None} & set(map(_agent_of_group, own))]


def _names(parts: Mapping[Identity, LoadedRuns]) -> list[str]:
    """The label, or the agent and its model. Where that is not enough, what differs is added."""
    short = {key: _short_name(key, part.files) for key, part in parts.items()}
    names: list[str] = []
    for identity, name in short.items():
        others = [other.details for other in short if short[other] == name]
        differences = [
            f"{key}={value[:MAX_VALUE_LENGTH]}"
            for key, value in identity.details.items()
            if value is not None and any(other.get(key) != value for other in others)
        ]
        names.append(_unused(f"{name} ({', '.join(differences)})" if differences else name, names))
    return names


def _short_name(identity: Identity, files: Sequence[str]) -> str:
    if name := identity.name or ", ".join(filter(None, [identity.agent, identity.model])):
        return name
    place = Path(os.path.commonpath([os.path.abspath(file) for file in files]))
    return (
        _agent_of_group(str(place)) or (place.parent if len(files) == 1 else place).name or "runs"
    )


def _unused(name: str, taken: Iterable[str]) -> str:
    taken, number, candidate = set(taken), 1, name
    while candidate in taken:
        candidate = f"{name} #{(number := number + 1)}"
    return candidate
