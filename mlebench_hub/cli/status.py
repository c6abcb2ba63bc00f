import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.cli.grade import format_medal
from mlebench_hub.cli.options import argument, flag, option
from mlebench_hub.cli.sweeps import print_groups, print_overview, print_totals
from mlebench_hub.common.quantities import format_dollars, format_duration
from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import UsageError

if TYPE_CHECKING:
    from mlebench_hub.runner.status import GroupStatus, RunStatus


def status(
    groups: list[Path] | None = argument("[GROUP...]", "A run group's folder, or a run dir.", None),
    run_dir: Path | None = option("DIR", "Where the groups are. Default: ./runs."),
    wait: bool = flag(
        "Wait until all runs have ended. Exit with 1 if a run has no result.", "--wait"
    ),
    as_json: options.Json = False,
) -> None:
    """Show the progress of run groups. Without a GROUP, list those of the run dir."""
    from mlebench_hub.groups.folder import RUN_DIR  # pydantic would slow down --help

    folder = (run_dir or Path(RUN_DIR)).expanduser().absolute()
    if run_dir and not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.", hint="Check --run-dir.")
    if not groups and not wait:
        print_overview(folder, as_json)
        return
    paths = [folder / one if run_dir and not one.exists() else one for one in groups or [folder]]
    shown = print_status(mlebench_hub.group_status(paths, wait=wait), as_json)
    raise typer.Exit(1 if wait and not all(group.is_complete for group in shown) else 0)


def print_status(result: "GroupStatus | list[GroupStatus]", as_json: bool) -> "list[GroupStatus]":
    """Returns the groups that it printed."""
    if isinstance(result, list):
        print_groups(result, as_json)
        return result
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        (_print_runs if result.path else _print_plan)(result)
    return [result]


def _print_runs(group: "GroupStatus") -> None:
    from mlebench_hub.groups.logs import format_refused_hosts  # pydantic would slow down --help

    header = ["Task", "Seed", "Attempt", "Status", "Time", "Tokens", "Cost"]
    header += ["Score", "Medal", "Run", "Job", "Note"]
    rows = [_row(run) for run in sorted(group.runs, key=lambda run: (run.task, run.seed))]
    used = [at for at in range(len(header)) if any(row[at] is not None for row in rows)]
    print_table(
        [header[at] for at in used],
        ([row[at] for at in used] for row in rows),
        right=["Seed", "Attempt", "Time", "Tokens", "Cost", "Score"],
    )
    counts = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in group.counts.items())
    say(f"\n{pluralize(len(group.runs), 'run')} of {group.agent} in {group.sandbox}: {counts}.")
    if refused := format_refused_hosts(run.refused_hosts for run in group.runs):
        say(refused)
    if group.models:
        say(f"The agent may call {', '.join(group.models)}.")
    say(f"The group is {group.path}")
    if group.html_report:
        say(f"The report is {group.html_report}")
    if not group.is_active and not (group.is_complete and group.is_graded):
        say(f"To go on: mlebench-hub run --resume {shlex.quote(str(group.path))}")


def _print_plan(plan: "GroupStatus") -> None:
    tasks, seeds = {run.task for run in plan.runs}, {run.seed for run in plan.runs}
    say(
        f"{pluralize(len(plan.runs), 'run')} of {plan.agent} in {plan.sandbox}: "
        f"{pluralize(len(tasks), 'task')}, {pluralize(len(seeds), 'seed')}, each run with "
        f"{format_duration(plan.time_limit_seconds)} and {pluralize(plan.gpus_per_run, 'GPU')}."
    )
    if plan.models:
        say(f"It is one run group, whose agent may call {' and '.join(plan.models)}.")
    if plan.models[1:]:
        say("To compare models instead, list them as `models` in a --sweep file.")
    print_totals([plan])


def _row(run: "RunStatus") -> tuple[object, ...]:
    usage = run.usage
    return (
        run.task,
        run.seed,
        run.attempt,
        run.status.replace("_", " "),
        None if run.elapsed_seconds is None else format_duration(run.elapsed_seconds),
        f"{usage.input_tokens + usage.output_tokens:,}" if usage else None,
        format_dollars(usage.cost_usd) if usage and usage.cost_usd is not None else None,
        run.grade.score if run.grade else None,
        format_medal(run.grade) if run.grade else None,
        run.run_id.rpartition("_")[2][:8],
        run.slurm_job,
        run.detail or (run.grade.error if run.grade else None),
    )
