"""From agents, models and settings to one plan, and so one run group, for each combination."""

import logging
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, cast

from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import folder_label
from mlebench_hub.groups.plan import MAX_RUNS, Plan, Setup
from mlebench_hub.runner.agents import find_agent
from mlebench_hub.runner.agents.overrides import parse_settings
from mlebench_hub.runner.planning.models import model_fields, parse_model
from mlebench_hub.runner.planning.options import RunOptions, make_plan
from mlebench_hub.runner.planning.sweep_file import (
    SweepFile,
    SweepModel,
    read_sweep,
    require_bounded,
)
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)

# Options that make one choice together. A flag for one of them replaces all that the file has.
_ONE_CHOICE = (("tasks", "subsets"), ("network", "allow_hosts"))


class Combination(NamedTuple):
    agent: PathLike | None
    tasks: Names
    options: RunOptions


def combinations(
    agents: Sequence[PathLike], tasks: Names, options: RunOptions, path: PathLike | None
) -> list[Combination]:
    """The grid of the sweep file at `path`, if there is one. The other arguments win over it."""
    file = read_sweep(Path(path).expanduser()) if path else SweepFile()
    flags: dict[str, Any] = {
        key: value
        for key, value in {**options, "tasks": as_names(tasks)}.items()
        if value is not None and value is not False and value not in ([], ())
    }
    shared = {**file.options, **flags}
    for keys in _ONE_CHOICE:
        for key in set(keys) - flags.keys() if flags.keys() & keys else ():
            shared.pop(key, None)
    if slurm := file.options.get("slurm"):
        shared["slurm"] = slurm | dict(flags.get("slurm", {}))
    if slurm and "n_workers" in flags:
        shared["slurm"].pop("max_jobs", None)
    tasks, overrides = shared.pop("tasks", ()), parse_settings(flags.get("settings", ()))
    each_agent: Sequence[PathLike | None] = agents or file.agents or [None]
    require_bounded(len(each_agent) * (len(file.models) or 1) * len(file.settings))
    return [
        Combination(agent, tasks, cast(RunOptions, shared | models | {"settings": one | overrides}))
        for agent, models, one in product(each_agent, _model_options(file, flags), file.settings)
    ]


def make_plans(grid: Sequence[Combination]) -> list[Plan]:
    plans: dict[str, Plan] = {}
    for agent, tasks, options in grid:
        if agent is None:
            raise UsageError("No agent was chosen.", hint="Name one, as in --agent baseline.")
        plan = make_plan(agent, tasks, options)
        setup = plan.setup
        key = repr((setup.agent_id, setup.models, sorted(setup.settings.items())))
        if (first := plans.setdefault(key, plan)) is not plan:
            _require_same_group(first.setup, setup)
        if len(plans) * len(plan.runs) > MAX_RUNS:
            message = f"A sweep has {MAX_RUNS:,} runs at most."
            raise UsageError(message, hint="Split it, or lower --n-seeds.")
    if len(plans) < len(grid):
        log.warning("Some combinations are the same, and each is run only once.")
    return list(plans.values())


def folder_labels(plans: Sequence[Plan]) -> list[list[str]]:
    """For each group, what sets it apart from the others, besides its agent."""
    setups = [plan.setup for plan in plans]
    are_models_swept = any(setup.models != setups[0].models for setup in setups)
    labels = []
    for setup in setups:
        models = [model.name.rpartition("/")[2] for model in setup.models if are_models_swept]
        settings = [
            f"{key.rpartition('.')[2]}-{value}"
            for key, value in setup.settings.items()
            if any(other.settings.get(key) != value for other in setups)
        ]
        labels.append(["_".join(models), "_".join(settings)])
    names = {folder_label([one.agent_id, *own]) for one, own in zip(setups, labels, strict=True)}
    if len(names) < len(labels):
        return [[*own, str(number)] for number, own in enumerate(labels, start=1)]
    return labels


def combination_of(setup: Setup, grid: Sequence[Combination]) -> Combination | None:
    """The combination that an existing group belongs to. What it does not name can be anything."""
    has_settings = any(one.options.get("settings") for one in grid)
    for one in grid:
        agent, options = one.agent, one.options
        models = list(dict.fromkeys(map(parse_model, as_names(options.get("models") or ()))))
        if (
            (options.get("name") or "").strip() in ("", setup.name)
            and models in ([], setup.models)
            and (not has_settings or options.get("settings") == setup.settings)
            and (
                agent in (None, setup.agent_id)
                or find_agent(agent or "", options.get("agent_dirs") or ()).locator == setup.agent
            )
        ):
            return one
    return None


def _require_same_group(first: Setup, second: Setup) -> None:
    """Reports tell groups apart by their agent's id, their models and their settings."""
    if first.agent != second.agent:
        raise UsageError(
            f"{first.agent_folder} and {second.agent_folder} are both the agent "
            f"{quote(first.agent_id)}, so a report would mix their runs.",
            hint="Rename one of them.",
        )
    if first != second:
        raise UsageError(
            f"The sweep has {', '.join(map(str, first.models))} twice, with another url or price.",
            hint="Start each with a command and a --name of its own.",
        )


def _model_options(file: SweepFile, flags: dict[str, Any]) -> list[dict[str, Any]]:
    """For each entry of `models`, the options that name its models, servers and prices."""
    if not file.models:
        return [{}]
    entries = file.models
    described = {parse_model(one.name): one for entry in entries for one in entry}
    if named := as_names(flags.get("models", ())):
        entries = [[described.get(parse_model(name), SweepModel(name)) for name in named]]
    used = [one for entry in entries for one in entry]
    flag_urls, flag_prices = _by_model(flags, used)
    file_urls, file_prices = _by_model(file.options, [*described.values(), *used])
    options = []
    for entry in entries:
        urls, prices = [], []
        for one in entry:
            model = parse_model(one.name)
            if url := flag_urls.get(model.provider) or one.url or file_urls.get(model.provider):
                urls.append(f"{model.provider}={url}")
            if price := flag_prices.get(str(model)) or one.price or file_prices.get(str(model)):
                prices.append(f"{model}={price}")
        names = [one.name for one in entry]
        options.append({"models": names, "model_url": urls, "model_price": prices})
    return options


def _by_model(
    options: Mapping[str, Any], models: Sequence[SweepModel]
) -> tuple[dict[str, str], dict[str, str]]:
    """The servers by provider and the prices by model, read as for one group with all models."""
    urls, prices = (as_names(options.get(key, ())) for key in ("model_url", "model_price"))
    names = [one.name for one in models]
    fields = model_fields({"models": names, "model_url": urls, "model_price": prices}, None)
    targets = {found[1].lower() if (found := re.match(r"\s*(\w+)=", url)) else "" for url in urls}
    return (
        {name: one.url for name, one in fields["model_servers"].items() if targets & {"", name}},
        {
            name: f"{price.input:.12f},{price.output:.12f}"
            for name, price in (fields["model_prices"] or {}).items()
        },
    )
