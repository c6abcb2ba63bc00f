"""A line for each group of a run dir. It reads no grade and asks no scheduler, to stay quick."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mlebench_hub.common.wording import valid_utf8
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.groups.folder import PLAN, RECORD, RunGroup, is_group, read_plan
from mlebench_hub.groups.records import RESULTS, Status, Usage
from mlebench_hub.runner.status import State, state_of

UNREADABLE: tuple[State, None] = ("not_started", None)  # as `status GROUP` shows such a run


class GroupSummary(BaseModel, frozen=True):
    path: str
    name: str | None = None
    agent: str | None = None
    models: list[str] = []
    counts: dict[State, int] = {}
    cost_usd: float | None = None  # None without a model, or if a price is unknown
    error: str | None = None  # why nothing else is known of it


class _Progress(BaseModel):
    """The little that is needed of a run's record."""

    status: Status
    usage: Usage | None = None


def summarize_groups(run_dir: Path) -> list[GroupSummary]:
    """The oldest first. A group that cannot be read is listed with the reason."""
    summaries = []
    for folder in sorted(run_dir.iterdir()) if run_dir.is_dir() else ():
        try:
            if os.path.isdir(folder) and is_group(folder):
                summaries.append(_summarize(RunGroup(folder)))
        except (MLEBenchHubError, OSError) as error:
            if "_run-group_" in folder.name:
                message = valid_utf8(explain(error).message).replace(f"{folder}/", "")
                summaries.append(GroupSummary(path=valid_utf8(folder), error=message))
    return summaries


def _summarize(group: RunGroup) -> GroupSummary:
    path = valid_utf8(group.folder)
    if not group.has_plan:
        return GroupSummary(path=path, error=f"It has no {PLAN}, so `run` did not start it.")
    plan = read_plan(group)
    runs = [_progress(group, planned.run_id) for planned in plan.runs]
    costs = [usage.cost_usd for _, usage in runs if usage]
    return GroupSummary(
        path=path,
        name=plan.setup.name,
        agent=plan.setup.agent_id,
        models=list(map(str, plan.setup.models)),
        counts=Counter(state for state, _ in runs),
        cost_usd=round(sum(filter(None, costs)), 9) if costs and None not in costs else None,
    )


def _progress(group: RunGroup, run_id: str) -> tuple[State, Usage | None]:
    if not os.path.isfile(path := f"{group.folder}/{run_id}/{RECORD}"):  # a Path is much slower
        return UNREADABLE
    with suppress(DataError, OSError, ValidationError), open(path, "rb") as file:
        brief = _Progress.model_validate_json(file.read())
        if brief.status in RESULTS:
            return brief.status, brief.usage
        run = group.run(run_id)
        return state_of(run, run.read_record(), None)[0], brief.usage
    return UNREADABLE
