"""Printing several run groups, one in each row: how far they are, or the grid of a dry run."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.common.quantities import format_dollars, format_duration
from mlebench_hub.common.wording import pluralize

if TYPE_CHECKING:
    from mlebench_hub.runner.status import GroupStatus


def print_groups(groups: Sequence["GroupStatus"], as_json: bool) -> None:
    if as_json:
        print_json({"groups": [one.model_dump(mode="json") for one in groups], **_totals(groups)})
    else:
        (_print_progress if groups[0].path else _print_grid)(groups)


def print_overview(run_dir: Path, as_json: bool) -> None:
    from mlebench_hub.runner.overview import summarize_groups  # pydantic would slow down --help

    groups = summarize_groups(run_dir)
    if as_json:
        print_json({"groups": [one.model_dump(mode="json") for one in groups]})
        return
    if not groups:
        say(f"There are no run groups in {run_dir}. Give another folder with --run-dir.")
        return
    rows = [
        {
            "Group": Path(group.path).name,
            "Name": group.name,
            "Agent": group.agent,
            "Model": " and ".join(group.models) or None,
            "Runs": _counts(group.counts) or None,
            "Cost": None if group.cost_usd is None else format_dollars(group.cost_usd),
            "Note": group.error,
        }
        for group in groups
    ]
    _print_rows(rows, right=["Cost"])
    say(f"\n{pluralize(len(groups), 'run group')} in {run_dir}. `status GROUP` shows one.")


def print_totals(plans: Sequence["GroupStatus"]) -> None:
    totals, at_once = _totals(plans), max(plan.runs_at_once for plan in plans)
    limits = [plan.time_limit_seconds for plan in plans for _ in plan.runs]
    seconds = math.ceil(len(limits) / at_once) * max(limits, default=0)
    if reason := totals["why_cost_is_unknown"]:
        say(f"The highest possible cost is unknown. {reason}")
    elif any(plan.models for plan in plans):
        say(
            f"The highest possible cost is {format_dollars(totals['highest_cost_usd'])}, "
            "plus the requests that are under way when a run passes its budget."
        )
    say(
        f"At most {_hours(totals['gpu_hours'])} GPU-hours, and {format_duration(seconds)} "
        f"with {at_once} at a time. Nothing was started."
    )


def _totals(groups: Sequence["GroupStatus"]) -> dict[str, Any]:
    costs = [group.highest_cost_usd for group in groups]
    reasons = dict.fromkeys(filter(None, (group.why_cost_is_unknown for group in groups)))
    return {
        "counts": dict(Counter(run.status for group in groups for run in group.runs)),
        "is_active": any(group.is_active for group in groups),
        "is_complete": all(group.is_complete for group in groups),
        "gpu_hours": sum(group.gpu_hours for group in groups),
        "highest_cost_usd": None if None in costs else round(sum(filter(None, costs)), 9),
        "why_cost_is_unknown": " ".join(reasons) or None,
    }


def _print_grid(plans: Sequence["GroupStatus"]) -> None:
    rows = []
    for plan in plans:
        cost = plan.highest_cost_usd
        figures = {
            "Runs": len(plan.runs),
            "Time limit": format_duration(plan.time_limit_seconds),
            "GPU-hours": _hours(plan.gpu_hours),
            "Highest cost": "unknown" if cost is None else format_dollars(cost),
        }
        rows.append(_identity(plan) | figures)
    _print_rows(rows, right=list(figures))
    runs = pluralize(sum(len(plan.runs) for plan in plans), "run")
    say(f"\n{runs} in {len(plans)} run groups. Each row is one group, and all share one queue.")
    if any(plan.models[1:] for plan in plans):
        say("Where a row has several models, its agent may call all of them in one run.")
    print_totals(plans)


def _print_progress(groups: Sequence["GroupStatus"]) -> None:
    from mlebench_hub.groups.folder import resume_command  # pydantic would slow down --help

    rows = []
    for group in groups:
        graded = sum(run.grade is not None for run in group.runs)
        figures = {"Runs": _counts(group.counts), "Graded": graded, "Group": group.path}
        rows.append(_identity(group) | figures)
    _print_rows(rows, right=["Graded"])
    runs = pluralize(sum(len(group.runs) for group in groups), "run")
    say(f"\n{runs} in {len(groups)} run groups: {_counts(_totals(groups)['counts'])}.")
    say("`status GROUP` lists a group's runs, and `report GROUP...` compares the groups.")
    idle = [group for group in groups if not group.is_active]
    if not all(group.is_complete and group.is_graded for group in idle):
        say(f"To go on: {resume_command(group.path for group in idle if group.path)}")


def _identity(group: "GroupStatus") -> dict[str, object]:
    return {
        "Name": group.name,
        "Agent": group.agent,
        "Model": " and ".join(group.models) or None,
        "Settings": ", ".join(f"{key}={value}" for key, value in group.settings.items()) or None,
    }


def _print_rows(rows: Sequence[Mapping[str, object]], right: Sequence[str]) -> None:
    header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    print_table(header, ([row[name] for name in header] for row in rows), right)


def _counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items())


def _hours(hours: float) -> str:
    return f"{round(hours, 2):,.10g}"
