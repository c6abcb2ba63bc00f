"""Finding out before the first run what would stop them all, and warning of the rest."""

import logging
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import as_on_disk
from mlebench_hub.catalog.presence import has_side
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.files import read_user_text
from mlebench_hub.integrity import require_current_recipe
from mlebench_hub.layout import TaskDir
from mlebench_hub.runner.agents import Agent, find_agent
from mlebench_hub.runner.attempts.launcher import paths_to_hide
from mlebench_hub.runner.attempts.task_data import describe_data
from mlebench_hub.runner.gpus import GpuPool
from mlebench_hub.runner.groups.plan import Plan, Setup
from mlebench_hub.runner.hardware import this_machine
from mlebench_hub.runner.planning.container_config import require_isolation
from mlebench_hub.runner.planning.profile import deviations
from mlebench_hub.runner.planning.requirements import unmet_requirements
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.home import check_agent_folder
from mlebench_hub.runner.sandboxes.mounts import check_mount
from mlebench_hub.runner.slurm.group_jobs import wall_seconds
from mlebench_hub.wording import quoted

log = logging.getLogger(__name__)

Step = Callable[[], object]

_API_SETTING = re.compile(r"API|_KEY$|(HF|HUB|AUTH|ACCESS)_TOKEN$", re.IGNORECASE)


def check(plan: Plan, run_dir: Path, dry_run: bool, first: Sequence[Step] = ()) -> None:
    """A dry run is often made before all is in place, so there each obstacle is a warning."""
    for step in (*first, *_steps(plan, run_dir)):
        try:
            step()
        except MLEBenchHubError as obstacle:
            if not dry_run:
                raise
            log.warning("%s", obstacle)
    for warning in _warnings(plan):
        log.warning("%s", warning)


def _steps(plan: Plan, run_dir: Path) -> Iterator[Step]:
    setup, placement = plan.setup, plan.placement
    yield find_agent(setup.agent).require_runnable
    yield lambda: _check_data(plan)
    if setup.sandbox == "docker":
        yield partial(require_isolation, setup.container_config)
    yield partial(check_agent_folder, find_agent(setup.agent).folder, paths_to_hide(setup, run_dir))
    for mount in setup.mounts:
        yield partial(check_mount, mount, paths_to_hide(setup, run_dir))
    if placement.executor == "slurm":
        yield lambda: wall_seconds(plan)
        yield lambda: _check_image_file(plan)
    else:
        yield lambda: _check_engine(plan)
        yield lambda: GpuPool(placement.gpus, setup.limits.gpus)


def checks_of_new_group(plan: Plan, is_network_chosen: bool) -> Iterator[Step]:
    """What a resume does not ask again, so that a group can always be finished as it began."""
    setup, catalog = plan.setup, Catalog(plan.setup.task_dirs)
    for task in map(catalog.get, dict.fromkeys(planned.task for planned in plan.runs)):
        tree = TaskDir(setup.data_dir, task.id).prepared
        yield partial(require_current_recipe, as_on_disk(task, tree), tree)
    agent = find_agent(setup.agent)
    if setup.image is None:
        yield partial(_check_requirements, agent)
    if setup.network.mode == "none" and not is_network_chosen:
        yield partial(_check_api_is_reachable, agent, setup)


def _check_requirements(agent: Agent) -> None:
    """Without an image, the agent gets this Python's packages, unless it installs its own."""
    path = agent.folder / "requirements.txt"
    if not path.is_file() or path.name.encode() in (agent.folder / agent.start_script).read_bytes():
        return
    if missing := unmet_requirements(read_user_text(path)):
        raise UsageError(
            f"{agent.id} needs {quoted(missing)}, which this Python lacks, and it has no image.",
            hint=f"Build one with `mlebench-hub agent build {shlex.quote(str(agent.folder))}` and "
            f"run in Docker or Apptainer, or run `pip install -r {shlex.quote(str(path))}` here.",
        )


def _check_api_is_reachable(agent: Agent, setup: Setup) -> None:
    names = [name for name in agent.host_variables if _API_SETTING.search(name)]
    if names and find_engine(setup.sandbox).is_isolated:
        raise UsageError(
            f"{agent.id} is given {', '.join(names)}, but could reach no host.",
            hint="Name its server with --allow-host HOST, or add --network none if it needs none.",
        )


def _check_data(plan: Plan) -> None:
    """A task that is not there fails alone, and can be resumed."""
    setup, catalog = plan.setup, Catalog(plan.setup.task_dirs)
    tasks = [catalog.get(task) for task in dict.fromkeys(planned.task for planned in plan.runs)]
    faults, unlabelled, undescribed = [], [], []
    for task in tasks:
        tree = TaskDir(setup.data_dir, task.id).prepared
        try:
            if describe_data(task, setup).has_stand_in_description:
                undescribed.append(task.id)
            if not has_side(task, tree, "private"):
                unlabelled.append(task.id)
        except DataError as fault:
            faults.append(fault)
    if len(faults) == len(tasks):
        others = f" The other {len(faults) - 1} cannot be used either." if faults[1:] else ""
        raise DataError(faults[0].message + others, hint=faults[0].hint)
    for found in faults:
        log.warning("%s Then resume the group.", found)
    if unlabelled:
        log.warning("Without their labels, %s can be run but not graded.", quoted(unlabelled))
    if undescribed:
        log.warning(
            "The description.md of %s is a short stand-in, so results will not compare with "
            "published ones. Run `mlebench-hub prepare` online to get the real one.",
            quoted(undescribed),
        )


def _check_engine(plan: Plan) -> None:
    engine = find_engine(plan.setup.sandbox)
    engine.check()
    engine.image_digest(plan.setup.image)


def _check_image_file(plan: Plan) -> None:
    """The engine itself is checked on the node: a login node need not have it."""
    if plan.setup.sandbox == "apptainer" and not Path(plan.setup.image or "").exists():
        raise UsageError(
            f"There is no image {plan.setup.image}.",
            hint="Build it with `mlebench-hub agent build AGENT --sandbox apptainer`, "
            "name another with --image, or use --sandbox bubblewrap.",
        )


def _warnings(plan: Plan) -> Iterator[str]:
    setup, limits = plan.setup, plan.setup.limits
    engine = find_engine(setup.sandbox)
    if not engine.is_isolated:
        yield "A plain process is not isolated: the agent can read the labels and use the network."
    if setup.container_config and setup.sandbox != "docker":
        yield f"Only Docker uses {quoted(setup.container_config)} of the container config."
    if plan.placement.executor == "local":
        asked = {name for name in ("cpus", "memory", "shm") if getattr(limits, name)}
        if loose := sorted(asked - engine.enforces):
            yield f"The sandbox {engine.name} cannot limit {' or '.join(loose)}."
        machine = this_machine()
        if machine.gpus and not limits.gpus:
            yield "The runs get none of this machine's GPUs. A new group gets them with --gpus."
        there = {
            "cpus": min(limits.cpus or machine.cpus, machine.cpus),
            "memory": min(limits.memory or machine.memory, machine.memory),
        }
        limits = limits.model_copy(update=there)
    if setup.profile and (differences := deviations(limits)):
        yield f"The runs deviate from the standard profile: {'; '.join(differences)}."
