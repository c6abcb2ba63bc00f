"""Running an agent on tasks, from a data dir to a medal report."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlebench_hub import settings
from mlebench_hub.api.reporting import write_page
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, Paths, as_names
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner import control
from mlebench_hub.runner.agents import find_agent
from mlebench_hub.runner.groups.group import RUN_DIR, RunGroup, open_group
from mlebench_hub.runner.groups.history import is_locked
from mlebench_hub.runner.groups.plan import (
    Placement,
    Plan,
    PlannedRun,
    Setup,
    create_group,
    plan_runs,
    read_plan,
    write_plan,
)
from mlebench_hub.runner.groups.records import now
from mlebench_hub.runner.groups.status import GroupStatus, planned_status, read_status
from mlebench_hub.runner.planning import choices, preflight
from mlebench_hub.runner.planning.container_config import ContainerConfig, read_container_config
from mlebench_hub.runner.planning.edition import comparability, tasks_on_v1_data
from mlebench_hub.runner.planning.placing import Gpus, choose_placement, sized_for
from mlebench_hub.runner.planning.profile import STANDARD
from mlebench_hub.runner.sandboxes.mounts import parse_mount
from mlebench_hub.runner.slurm.group_jobs import live_jobs
from mlebench_hub.runner.slurm.queue import Refused
from mlebench_hub.runner.slurm.task_jobs import custom_folders
from mlebench_hub.settings import PathLike
from mlebench_hub.staging import exclusive

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 60


def run_agent(
    agent: PathLike,
    tasks: Names = (),
    *,
    subsets: Names = (),
    n_seeds: int = 1,
    first_seed: int = 1,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    agent_dirs: Paths = (),
    run_dir: PathLike = RUN_DIR,
    edition: str | None = None,
    sandbox: str | None = None,
    image: str | None = None,
    mounts: Names = (),
    network: str | None = None,
    allow_hosts: Names = (),
    container_config: PathLike | None = None,
    retain: bool = False,
    profile: str | None = None,
    time_limit: str | float | None = None,
    gpus_per_run: int | None = None,
    cpus: float | None = None,
    memory: str | int | None = None,
    executor: str = "local",
    n_workers: int | None = None,
    gpus: Gpus | None = None,
    scratch_dir: PathLike | None = None,
    slurm_config: PathLike | None = None,
    slurm: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> GroupStatus:
    """Run an agent on each task and seed in a sandbox, grade the runs and write a report.

    The arguments are the options of `mlebench-hub run`; `slurm` takes the keys of a Slurm config
    file. With `executor="slurm"` it returns once the jobs are submitted. A run that fails does not
    stop the others: look at the result's `is_complete`.
    """
    catalog, root = Catalog(task_dirs), settings.data_dir(data_dir)
    chosen, found = catalog.require(tasks, subsets), find_agent(agent, agent_dirs)
    edition, config = edition_name(edition), ContainerConfig()
    if container_config:
        config = read_container_config(Path(container_config).expanduser())
    wishes = choices.Wishes(time_limit, gpus_per_run, cpus, memory, profile)
    placement = choose_placement(
        Placement(), executor, n_workers, gpus, scratch_dir, slurm_config, slurm
    )
    if gpus is None and placement.executor == "local":
        placement = placement.model_copy(update={"gpus": choices.default_gpus(wishes, config)})
    sandbox_name, image = choices.choose_sandbox(sandbox, image, found, placement)
    setup = Setup(
        agent_id=found.id,
        agent=found.locator,
        sandbox=sandbox_name,
        image=image,
        limits=choices.choose_limits(wishes, config, found, placement),
        profile=profile and profile.strip().lower(),
        network=choices.choose_network(network, as_names(allow_hosts)),
        mounts=[parse_mount(mount) for mount in as_names(mounts)],
        container_config=config.docker_arguments,
        retain=retain,
        data_dir=root,
        task_dirs=custom_folders(catalog.tasks),
        edition=edition or FIXED,
        v1_data=tasks_on_v1_data(chosen, root, edition),
    )
    plan = Plan(
        created_at=now(),
        setup=setup,
        placement=sized_for(placement, setup.limits),
        runs=plan_runs([task.id for task in chosen], first_seed, n_seeds),
    )
    log.info("%s", comparability(chosen, setup))
    warn_of_leaks(chosen, edition)
    runs_folder = Path(run_dir).expanduser().resolve()
    first = list(preflight.checks_of_new_group(plan, is_network_chosen=network is not None))
    preflight.check(plan, runs_folder, dry_run, first)
    if not dry_run:
        return _start(plan, runs_folder)
    status = planned_status(plan)
    is_left_to_profile = profile and {gpus_per_run, config.gpus} == {None} and gpus is None
    if is_left_to_profile and placement.executor == "local":
        # Hours are often counted on a laptop, for the machine that the profile describes.
        return status.model_copy(update={"gpus_per_run": STANDARD.gpus})
    return status


def resume_runs(
    group: PathLike,
    *,
    redo: Names = (),
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    executor: str | None = None,
    n_workers: int | None = None,
    gpus: Gpus | None = None,
    scratch_dir: PathLike | None = None,
    slurm_config: PathLike | None = None,
    slurm: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> GroupStatus:
    """Do a group's unfinished runs, and those that `redo` names, each as a new attempt.

    `redo` takes runs' ids, `TASK`, `TASK:SEED`, a status such as `crashed`, or `all`. What a run is
    given stays as it was; only where it runs, and where its data lies, can change.
    """
    opened = open_group(group)
    plan = read_plan(opened)
    placement = choose_placement(
        plan.placement, executor, n_workers, gpus, scratch_dir, slurm_config, slurm
    )
    setup = _with_moved_data(plan.setup, data_dir, task_dirs)
    plan = plan.model_copy(update={"setup": setup, "placement": sized_for(placement, setup.limits)})
    again = control.select_runs(opened, plan, as_names(redo))
    if dry_run:
        runs = control.unfinished(opened, plan, again)
        return planned_status(plan.model_copy(update={"runs": runs}))
    if again and is_locked(opened.lock):
        raise UsageError("The group is being run.", hint="Wait for it or cancel it, then redo.")
    with exclusive(opened.lock):
        if runs := control.unfinished(opened, plan, again):
            preflight.check(plan.model_copy(update={"runs": runs}), opened.folder.parent, False)
            control.make_ready(opened, plan, runs, again)
        else:
            log.info("No run is left to start.")
        write_plan(opened, plan)
        _see_through(opened, plan, runs)
    return read_status(opened)


def group_status(group: PathLike, *, wait: bool = False) -> GroupStatus:
    """How far a group is. With `wait`, once nothing is at work on it any more."""
    opened, pause = open_group(group), 0.5
    while (status := read_status(opened)).is_active and wait:
        time.sleep(pause)
        pause = min(pause * 1.1, LONGEST_PAUSE_SECONDS)  # Slurm's controller is shared by many
    return status


def cancel_runs(group: PathLike, runs: Names = ()) -> GroupStatus:
    """Stop a group's unfinished runs, or those that `runs` names. A resume starts them anew."""
    opened = open_group(group)
    control.cancel(opened, as_names(runs))
    return read_status(opened)


def _with_moved_data(setup: Setup, data_dir: PathLike | None, task_dirs: Paths) -> Setup:
    moved = {
        "data_dir": settings.data_dir(data_dir or setup.data_dir),
        "task_dirs": custom_folders(Catalog(task_dirs).tasks) if task_dirs else setup.task_dirs,
    }
    return setup.model_copy(update=moved)


def _start(plan: Plan, run_dir: Path) -> GroupStatus:
    group = create_group(run_dir, plan)
    try:
        with exclusive(group.lock):
            _see_through(group, plan, plan.runs)
    except Refused:
        shutil.rmtree(group.folder)  # no job has it, so it holds nothing
        raise
    return read_status(group)


def _see_through(group: RunGroup, plan: Plan, runs: Sequence[PlannedRun]) -> None:
    if runs:
        control.execute(group, plan, runs, write_page)
    is_for_a_job = plan.placement.executor == "slurm" and (runs or any(live_jobs(group)))
    if not is_for_a_job and any(record.has_result for record in group.records()):
        try:
            write_page(group.folder)
        except MLEBenchHubError as error:
            log.error("The group has no new report. %s", error)
