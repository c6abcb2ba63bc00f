"""Starting, resuming and cancelling the runs of one group or of several."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.common.locks import exclusive, is_locked
from mlebench_hub.common.wording import pluralize, quote, quoted
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.groups.folder import (
    ATTEMPTS,
    RUN_DIR,
    RunFolder,
    RunGroup,
    create_group,
    read_plan,
    resume_command,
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
from mlebench_hub.runner.attempts.work import GroupWork
from mlebench_hub.runner.executors import cancel_jobs, executor_of, live_jobs
from mlebench_hub.runner.executors.base import NotSubmitted
from mlebench_hub.runner.planning.edition import comparability
from mlebench_hub.runner.planning.options import leaves_gpus_to_profile
from mlebench_hub.runner.planning.pinning import pin
from mlebench_hub.runner.planning.preflight import check_plan, checks_of_new_group, try_models_of
from mlebench_hub.runner.planning.sweep import Combination, folder_labels, make_plans
from mlebench_hub.runner.status import (
    STATES,
    GroupStatus,
    forecast,
    read_status,
    runs_in_state,
)

log = logging.getLogger(__name__)

CANCEL_SECONDS = 60
MIN_ID_LENGTH = 4


def start(grid: Sequence[Combination]) -> list[GroupStatus]:
    """One new group for each combination. None is created unless all pass their checks."""
    plans, options = make_plans(grid), grid[0].options
    chosen, dry_run = plans[0].find_tasks(), bool(options.get("dry_run"))
    log.info("%s", comparability(chosen, plans[0].setup))
    warn_of_leaks(chosen, edition_name(options.get("edition")))
    run_dir = Path(options.get("run_dir") or RUN_DIR).expanduser().resolve()
    done: set[str] = set()
    for plan in plans:
        first = checks_of_new_group(plan, is_network_chosen=options.get("network") is not None)
        check_plan(plan, agent_of(plan.setup), run_dir, dry_run, done, first)
    if dry_run and leaves_gpus_to_profile(options, plans[0]):
        # Hours are often counted on a laptop, for the machine that the profile describes.
        return [one.model_copy(update={"gpus_per_run": STANDARD.gpus}) for one in forecast(plans)]
    if dry_run:
        return forecast(plans)
    try_models_of(plans, done)
    groups: list[RunGroup] = []
    with ExitStack() as locks:
        work = []
        with _removed_on(BaseException, groups):
            for plan, labels in zip(plans, folder_labels(plans), strict=True):
                groups.append(group := create_group(run_dir, plan, labels))
                unlock = _lock(group, locks)
                write_plan(group, plan := pin(group, plan, has_results=False))
                work.append(GroupWork(group, plan, _folders(group, plan.runs), unlock))
        with _removed_on(NotSubmitted, groups):
            _run_and_report(work, groups)
    return list(map(read_status, groups))


def resume(plans: Mapping[RunGroup, Plan], redo: Names, dry_run: bool) -> list[GroupStatus]:
    """Of several groups, one that cannot go on now is left as it is, and the others go on."""
    again = select_runs(plans, as_names(redo))
    if dry_run:
        left = ((plan, unfinished_runs(group, plan, again)) for group, plan in plans.items())
        return forecast([plan.model_copy(update={"runs": runs}) for plan, runs in left])
    redone = {group for group in plans if any(run.run_id in again for run in plans[group].runs)}
    for group in (group for group in redone if is_locked(group.lock)):
        hint = "Wait for it or cancel it, then redo."
        raise UsageError(f"{group.folder.name}: The group is being run.", hint=hint)
    work: list[GroupWork] = []
    done: set[str] = set()
    with ExitStack() as locks:
        for group in sorted(plans, key=lambda group: group.folder):  # so that none deadlock
            plan, is_alone = plans[group], len(plans) == 1
            if is_locked(group.lock) and not is_alone:
                log.warning("%s is being run by another command.", group.folder.name)
                continue
            unlock = _lock(group, locks)
            try:
                plan, runs = _prepare_resume(group, plan, again, done)
            except MLEBenchHubError as error:
                if is_alone:
                    raise
                log.error("%s cannot go on. %s", group.folder.name, error)
                unlock()
                continue
            redone.discard(group)
            if runs:
                work.append(GroupWork(group, plan, _folders(group, runs), unlock))
            else:
                _report_if_idle(group, even_if_current=is_alone)
                unlock()
        if not work:
            log.info("No run is left to start.")
        _run_and_report(work, list(plans))
    if redone:  # their status would not show it
        names = quoted(sorted(group.folder.name for group in redone))
        raise MLEBenchHubError(f"No run of {names} was redone.", hint="See the errors above.")
    return list(map(read_status, plans))


def _prepare_resume(
    group: RunGroup, plan: Plan, redo: set[str], done: set[str]
) -> tuple[Plan, list[PlannedRun]]:
    if runs := unfinished_runs(group, plan, redo):
        with tempfile.TemporaryDirectory() as scratch:
            kept = kept_agent(group, plan.setup, Path(scratch))
            left = plan.model_copy(update={"runs": runs})
            check_plan(left, kept, group.folder.parent, False, done)
        try_models_of([plan], done)
        plan = pin(group, plan, has_results=len(runs) < len(plan.runs))
        reset_runs(group, plan, runs, redo)
    write_plan(group, plan)
    return plan, runs


def _report_if_idle(group: RunGroup, even_if_current: bool) -> None:
    status = read_status(group)
    if not live_jobs(group) and (even_if_current or not (status.is_graded and status.html_report)):
        update_page(group)


def select_runs(plans: Mapping[RunGroup, Plan], selectors: Sequence[str]) -> set[str]:
    """By a run's id or the start of its UUID, by `TASK` or `TASK:SEED`, by status, or `all`."""
    chosen = set()
    for selector in selectors:
        typed = Path(selector.strip().lower()).name
        matches = {
            run.run_id for one in plans.values() for run in one.runs if _is_named(run, typed)
        }
        if (status := typed.replace("-", "_").replace(" ", "_")) in STATES:
            matches = {run_id for group in plans for run_id in runs_in_state(group, status)}
        elif not matches:
            subject = "The group has" if len(plans) == 1 else "The groups have"
            raise UsageError(
                f"{subject} no run {quote(selector)}.",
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


def _lock(group: RunGroup, locks: ExitStack) -> Callable[[], None]:
    """Hold the group's lock until `locks` is closed, or until the returned function is called."""
    own = locks.enter_context(ExitStack())
    own.enter_context(exclusive(group.lock))
    return own.close


def _folders(group: RunGroup, runs: Sequence[PlannedRun]) -> list[RunFolder]:
    return [group.run(planned.run_id) for planned in runs]


@contextmanager
def _removed_on(error: type[BaseException], groups: Sequence[RunGroup]) -> Iterator[None]:
    """For new groups that hold nothing yet, as no run has started and no job has them."""
    try:
        yield
    except error:
        for group in groups:
            shutil.rmtree(group.folder, ignore_errors=True)
        raise


def _run_and_report(work: Sequence[GroupWork], groups: Sequence[RunGroup]) -> None:
    """Jobs are submitted first, because runs on this machine keep the command until they end."""
    executors = {one.plan.placement.executor: executor_of(one.plan.placement) for one in work}
    try:
        for name, executor in sorted(executors.items(), key=lambda item: item[1].runs_here):
            executor.start(own := [one for one in work if one.plan.placement.executor == name])
            for one in own:
                one.unlock()
    except KeyboardInterrupt:
        log.info("To go on: %s", resume_command(group.folder for group in groups))
        raise


def cancel(groups: Sequence[RunGroup], selectors: Sequence[str]) -> None:
    """A file asks each run to stop, which works from any node. Results are left as they are."""
    chosen = select_runs({group: read_plan(group) for group in groups}, selectors or ["all"])
    records = [(group, record) for group in groups for record in group.records()]
    unfinished = [
        (group, one) for group, one in records if one.run_id in chosen and not one.has_result
    ]
    # Those that wait come first, or one of them would take the place of a run that stops.
    unfinished.sort(key=lambda pair: pair[1].status == "running")
    runs = [group.run(record.run_id) for group, record in unfinished]
    for run in runs:
        run.cancel_request.touch()
    deadline = time.monotonic() + CANCEL_SECONDS
    try:
        for group in groups:
            cancel_jobs(group, {*chosen} if selectors else {*chosen, None})
        for group in groups:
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
