"""Finding out before the first run what would stop them all, and warning of the rest."""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import quoted
from mlebench_hub.datadir.editions import as_on_disk
from mlebench_hub.datadir.integrity import require_current_recipe
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.presence import has_side
from mlebench_hub.datadir.staging import wait_for_update
from mlebench_hub.errors import DataError, MLEBenchHubError, RepoError, UsageError
from mlebench_hub.groups.plan import Plan, Setup
from mlebench_hub.runner.agents import Agent, agent_of
from mlebench_hub.runner.attempts.disk import require_room
from mlebench_hub.runner.attempts.launcher import paths_to_hide
from mlebench_hub.runner.attempts.task_data import describe_data
from mlebench_hub.runner.executors import executor_of
from mlebench_hub.runner.executors.base import Check
from mlebench_hub.runner.planning.agent_needs import check_module, check_needs
from mlebench_hub.runner.planning.models import check_agents_model, model_checks, try_models
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.home import check_agent_folder
from mlebench_hub.runner.sandboxes.host_program import find_program
from mlebench_hub.runner.sandboxes.mounts import check_mount, check_run_dir
from mlebench_hub.runner.services.model_client import ModelFailure

log = logging.getLogger(__name__)

_API_SETTING = re.compile(r"API|_KEY$|(HF|HUB|AUTH|ACCESS)_TOKEN$", re.IGNORECASE)


def check_plan(
    plan: Plan,
    agent: Agent,
    run_dir: Path,
    dry_run: bool,
    done: set[str],
    first: Iterable[Check] = (),
) -> None:
    """A dry run is often made before all is in place, so there each obstacle is a warning.

    `done` collects what has passed and what was said, so that a sweep does each thing once.
    """
    warnings = []
    for check in (*first, *_checks(plan, agent, run_dir, done)):
        try:
            check()
        except MLEBenchHubError as obstacle:
            if not dry_run:
                raise
            warnings.append(str(obstacle))
    if not find_engine(plan.setup.sandbox).is_isolated:
        warnings.append(
            "A plain process is not isolated: the agent can read the labels and use the network."
        )
    for message in warnings:
        _once(done, message, partial(log.warning, "%s", message))


def try_models_of(plans: Sequence[Plan], done: set[str]) -> None:
    """A server that is only busy for now does not stop a sweep in which other groups can run."""
    busy: dict[str, RepoError] = {}
    keys = [repr((plan.setup.models, plan.setup.model_servers)) for plan in plans]
    for key, plan in dict(zip(keys, plans, strict=True)).items():
        try:
            _once(done, key, partial(try_models, plan.setup, executor_of(plan.placement).runs_here))
        except RepoError as error:
            failure, busy[key] = error.__cause__, error
            is_busy = (
                isinstance(failure, ModelFailure) and failure.has_answered and failure.is_temporary
            )
            if not is_busy or busy.keys() == set(keys):
                raise
    for outage in busy.values():
        log.warning("%s Its runs will wait, and the others start.", outage.message)


def _once(done: set[str], key: str, check: Check) -> None:
    if key not in done:
        check()
        done.add(key)


def _checks(plan: Plan, agent: Agent, run_dir: Path, done: set[str]) -> Iterator[Check]:
    setup = plan.setup
    hidden = paths_to_hide(setup, run_dir)
    yield partial(check_agents_model, agent, setup)
    yield agent.require_runnable
    yield partial(find_program, agent, setup)
    data = (plan.task_ids, setup.data_dir, setup.task_dirs, setup.edition, setup.v1_data)
    yield partial(_once, done, repr(data), partial(_check_data, plan))
    yield partial(check_agent_folder, agent.folder, hidden)
    for mount in setup.mounts:
        yield partial(check_run_dir, mount, run_dir)
        yield partial(check_mount, mount, hidden)
    yield partial(require_room, run_dir)
    yield partial(find_engine(setup.sandbox).check_setup, setup)
    place = (data, plan.placement, setup.sandbox, setup.image, setup.limits, setup.profile)
    for number, check in enumerate(executor_of(plan.placement).checks(plan)):
        yield partial(_once, done, repr((number, place)), check)
    yield from model_checks(setup)
    yield partial(check_module, agent, setup)


def checks_of_new_group(plan: Plan, is_network_chosen: bool) -> Iterator[Check]:
    """What a resume does not ask again, so that a group can always be finished as it began."""
    setup = plan.setup
    for task in plan.find_tasks():
        tree = TaskDir(setup.data_dir, task.id).prepared
        yield partial(require_current_recipe, as_on_disk(task, tree), tree)
    agent = agent_of(setup)
    yield partial(check_needs, agent, setup)
    if setup.image is None:
        yield partial(_check_requirements, agent)
    if setup.network.mode == "none" and not is_network_chosen and not setup.models:
        yield partial(_check_api_is_reachable, agent, setup)


def _check_requirements(agent: Agent) -> None:
    """Without an image, the agent gets this Python's packages, unless it installs its own."""
    path = agent.folder / "requirements.txt"
    if not path.is_file() or path.name.encode() in (agent.folder / agent.start_script).read_bytes():
        return
    if missing := _unmet_requirements(read_user_text(path)):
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
            hint="Name its model with --model or its server with --allow-host HOST, or "
            "add --network none if it needs neither.",
        )


def _check_data(plan: Plan) -> None:
    """A task that is not there fails alone, and can be resumed."""
    setup = plan.setup
    tasks = plan.find_tasks()
    errors, unlabelled, undescribed = [], [], []
    for task in tasks:
        wait_for_update(folder := TaskDir(setup.data_dir, task.id))
        tree = folder.prepared
        try:
            data = describe_data(task, setup.data_dir, setup.data_edition(task.id))
            if data.has_stand_in_description:
                undescribed.append(task.id)
            if not has_side(task, tree, "private"):
                unlabelled.append(task.id)
        except DataError as error:
            errors.append(error)
    if len(errors) == len(tasks):
        others = f" The other {len(errors) - 1} cannot be used either." if errors[1:] else ""
        raise DataError(errors[0].message + others, hint=errors[0].hint)
    for found in errors:
        log.warning("%s Then resume the group.", found)
    if unlabelled:
        log.warning("Without their labels, %s can be run but not graded.", quoted(unlabelled))
    if undescribed and not setup.obfuscated:
        log.warning(
            "The description.md of %s is a short placeholder, so results will not compare with "
            "published ones. Run `mlebench-hub prepare` online to get the real one.",
            quoted(undescribed),
        )


def _unmet_requirements(text: str) -> list[str]:
    """A line that names no package, such as one of pip's options or a path, is passed over."""
    requirements = []
    for line in text.splitlines():
        with suppress(InvalidRequirement):
            requirements.append(Requirement(re.split(r"\s(#|--|\\$)", line)[0].strip()))
    return [str(requirement) for requirement in requirements if not _is_met(requirement)]


def _is_met(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
