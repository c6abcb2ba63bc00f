"""Starting, resuming and cancelling a group's runs."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.common.locks import exclusive, is_locked
from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.groups.folder import (
    ATTEMPTS,
    RUN_DIR,
    RunFolder,
    RunGroup,
    create_group,
    open_group,
    read_plan,
    update_metadata,
    write_plan,
)
from mlebench_hub.groups.plan import Plan, PlannedRun
from mlebench_hub.groups.profile import STANDARD
from mlebench_hub.groups.records import RunRecord, now
from mlebench_hub.report.pages import update_page
from mlebench_hub.runner.agents import agent_of
from mlebench_hub.runner.attempts.agent_copy import kept_agent
from mlebench_hub.runner.attempts.history import (
    begin_next_attempt,
    is_being_run,
    recover_killed_run,
)
from mlebench_hub.runner.executors import cancel_jobs, executor_of, live_jobs
from mlebench_hub.runner.executors.base import NotSubmitted
from mlebench_hub.runner.planning.edition import comparability
from mlebench_hub.runner.planning.options import (
    RunOptions,
    leaves_gpus_to_profile,
    make_plan,
    resume_plan,
)
from mlebench_hub.runner.planning.pinning import pin
from mlebench_hub.runner.planning.preflight import check_plan, checks_of_new_group
from mlebench_hub.runner.status import (
    STATES,
    GroupStatus,
    planned_status,
    read_status,
    runs_in_state,
)
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)

CANCEL_SECONDS = 60
MIN_ID_LENGTH = 4


def start(agent: PathLike, tasks: Names, options: RunOptions) -> GroupStatus:
    plan, dry_run = make_plan(agent, tasks, options), bool(options.get("dry_run"))
    chosen = plan.find_tasks()
    log.info("%s", comparability(chosen, plan.setup))
    warn_of_leaks(chosen, edition_name(options.get("edition")))
    run_dir = Path(options.get("run_dir") or RUN_DIR).expanduser().resolve()
    first = checks_of_new_group(plan, is_network_chosen=options.get("network") is not None)
    check_plan(plan, agent_of(plan.setup), run_dir, dry_run, first)
    if dry_run and leaves_gpus_to_profile(options, plan):
        # Hours are often counted on a laptop, for the machine that the profile describes.
        return planned_status(plan).model_copy(update={"gpus_per_run": STANDARD.gpus})
    if dry_run:
        return planned_status(plan)
    group = create_group(run_dir, plan)
    with exclusive(group.lock):
        with _removed_on(BaseException, group):
            write_plan(group, plan := pin(group, plan, has_results=False))
        with _removed_on(NotSubmitted, group):
            _run_and_report(group, plan, plan.runs)
    return read_status(group)


def resume(
    path: PathLike, redo: Names, agent: PathLike | None, tasks: Names, options: RunOptions
) -> GroupStatus:
    run_dir = options.get("run_dir")
    group = open_group(Path(run_dir, path) if run_dir and not os.path.exists(path) else path)
    plan = resume_plan(read_plan(group), agent, tasks, options)
    again = select_runs(group, plan, as_names(redo))
    if options.get("dry_run"):
        return planned_status(plan.model_copy(update={"runs": unfinished_runs(group, plan, again)}))
    if again and is_locked(group.lock):
        raise UsageError("The group is being run.", hint="Wait for it or cancel it, then redo.")
    with exclusive(group.lock):
        if runs := unfinished_runs(group, plan, again):
            with tempfile.TemporaryDirectory() as scratch:
                kept = kept_agent(group, plan.setup, Path(scratch))
                left = plan.model_copy(update={"runs": runs})
                check_plan(left, kept, group.folder.parent, dry_run=False)
            plan = pin(group, plan, has_results=len(runs) < len(plan.runs))
            reset_runs(group, plan, runs, again)
        else:
            log.info("No run is left to start.")
        write_plan(group, plan)
        _run_and_report(group, plan, runs)
    return read_status(group)


def select_runs(group: RunGroup, plan: Plan, selectors: Sequence[str]) -> set[str]:
    """By a run's id or the start of its UUID, by `TASK` or `TASK:SEED`, by status, or `all`."""
    chosen = set()
    for selector in selectors:
        typed = Path(selector.strip().lower()).name
        matches = {run.run_id for run in plan.runs if _is_named(run, typed)}
        if (status := typed.replace("-", "_").replace(" ", "_")) in STATES:
            matches = runs_in_state(group, status)
        elif not matches:
            raise UsageError(
                f"The group has no run {quote(selector)}.",
                hint="Give a run's id, TASK, TASK:SEED, a status such as crashed, or all.",
            )
        chosen |= matches
    return chosen


def unfinished_runs(group: RunGroup, plan: Plan, redo: set[str]) -> list[PlannedRun]:
    """The runs that have no result or are to be redone, except those that still have a job."""
    if queued := _runs_with_jobs(group):
        log.warning("The scheduler still has %s, left as they are.", pluralize(len(queued), "run"))
    skipped = queued | ({one.run_id for one in group.records() if one.has_result} - redo)
    return [planned for planned in plan.runs if planned.run_id not in skipped]


def reset_runs(group: RunGroup, plan: Plan, runs: Sequence[PlannedRun], redo: set[str]) -> None:
    """Stop all that a killed runner left before anything starts, as it may still hold a GPU."""
    for planned in runs:
        run = group.run(planned.run_id)
        run.folder.mkdir(exist_ok=True)
        with exclusive(run.lock):
            run.cancel_request.unlink(missing_ok=True)
            try:
                record = recover_killed_run(run, run.read_record())
            except DataError:
                if run.id not in redo:
                    continue
                record = _replace_lost_record(run, planned)
            if run.id in redo or not record.has_result:
                begin_next_attempt(run, record)
    update_metadata(group, plan, {planned.run_id: False for planned in runs})


@contextmanager
def _removed_on(error: type[BaseException], group: RunGroup) -> Iterator[None]:
    """For a new group that holds nothing yet, as no run has started and no job has it."""
    try:
        yield
    except error:
        shutil.rmtree(group.folder, ignore_errors=True)
        raise


def _run_and_report(group: RunGroup, plan: Plan, runs: Sequence[PlannedRun]) -> None:
    if runs:
        folders = [group.run(planned.run_id) for planned in runs]
        executor_of(plan.placement).start(group, plan, folders)
    elif not live_jobs(group):
        update_page(group)


def cancel(group: RunGroup, selectors: Sequence[str]) -> None:
    """A file asks each run to stop, which works from any node. Results are left as they are."""
    plan = read_plan(group)
    chosen = select_runs(group, plan, selectors or ["all"])
    records = [record for record in group.records() if record.run_id in chosen]
    runs = [group.run(record.run_id) for record in records if not record.has_result]
    for run in runs:
        run.cancel_request.touch()
    deadline = time.monotonic() + CANCEL_SECONDS
    try:
        cancel_jobs(group, {*chosen} if selectors else {*chosen, None})
        while chosen & _runs_with_jobs(group) and time.monotonic() < deadline:
            time.sleep(1)  # or a resume right after this would leave them alone
    except MLEBenchHubError as error:
        log.warning("%s The runs stop all the same, and waiting jobs end once they start.", error)
    for run in runs:
        while is_being_run(run, run.read_record()) and time.monotonic() < deadline:
            time.sleep(0.1)
        if not is_locked(run.lock):
            _mark_cancelled(run)


def _runs_with_jobs(group: RunGroup) -> set[str]:
    return {job.run_id for job in live_jobs(group) if job.run_id}


def _mark_cancelled(run: RunFolder) -> None:
    with exclusive(run.lock):
        record = recover_killed_run(run, run.read_record())
        if record.status in ("pending", "interrupted"):
            run.write_record(record.model_copy(update={"status": "cancelled"}))


def _is_named(run: PlannedRun, typed: str) -> bool:
    task, uuid = run.task.lower(), run.run_id.rpartition("_")[2]
    names = ("all", task, f"{task}:{run.seed}", run.run_id.lower())
    return typed in names or (len(typed) >= MIN_ID_LENGTH and uuid.startswith(typed))


def _replace_lost_record(run: RunFolder, planned: PlannedRun) -> RunRecord:
    attempt = len(list(run.folder.glob(f"{ATTEMPTS}/*"))) + 1
    lost = {"status": "interrupted", "detail": "Its record was lost.", "started_at": now()}
    return RunRecord(**dict(planned)).model_copy(update=lost | {"attempt": attempt})
