"""Running an agent on tasks, from a data dir to a medal report."""

import os
import time
from collections.abc import Sequence
from typing import Unpack, overload

from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.runner import control
from mlebench_hub.runner.planning.existing import find_groups, plans_to_resume
from mlebench_hub.runner.planning.options import RunOptions
from mlebench_hub.runner.planning.sweep import combinations
from mlebench_hub.runner.status import GroupStatus, read_status
from mlebench_hub.settings import PathLike

MAX_POLL_SECONDS = 60

Statuses = GroupStatus | list[GroupStatus]  # a list if the call concerns several groups


@overload
def run_agent(agent: PathLike, tasks: Names = (), **options: Unpack[RunOptions]) -> GroupStatus: ...
@overload
def run_agent(
    agent: Paths = (),
    tasks: Names = (),
    *,
    sweep: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Statuses: ...
def run_agent(
    agent: Paths = (),
    tasks: Names = (),
    *,
    sweep: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Statuses:
    """Run an agent on each task and seed in a sandbox, grade the runs and write a report.

    Args:
        agent: An agent's id, such as "baseline", or its folder. With a list, each gets a group.
        sweep: A TOML file of agents, models and settings. Each combination gets a group, and all
            share one queue. The other arguments win over the file.
        name: A label for the group, which reports and the folder's name show.
        tasks: Task ids, such as "spaceship-titanic".
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        n_seeds: The number of runs per task. Defaults to 1.
        first_seed: The first seed's number, for adding seeds to an earlier group's. Defaults to 1.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.
        agent_dirs: Folders in which to look for the agent's id.
        settings: Overrides of the agent's `kwargs` and `env_vars`, as a mapping or as "KEY=VALUE".
        models: The models that the agent may call, each as "openai/NAME" or "anthropic/NAME".
            To compare models, list them in a `sweep` instead.
        model_url: Their server, as "URL" or "PROVIDER=URL". Defaults to OPENAI_BASE_URL or
            ANTHROPIC_BASE_URL, then to the provider's own.
        model_price: Dollars per million tokens, as "INPUT,OUTPUT" or "NAME=INPUT,OUTPUT".
        model_patience: How long a model may fail before a run is given up. Defaults to "15m".
        max_cost: The dollars that each run may spend on its models. Defaults to no limit.
        max_tokens: The input and output tokens that each run may use. Defaults to no limit.
        run_dir: Where the run group is created. Defaults to "./runs".
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to "fixed". If it is set,
            data of the other edition is refused. Only "v1" allows data that leaks its answers.
        sandbox: "docker", "bubblewrap", "apptainer" or "process". Defaults to the one that has the
            agent's image, or to bubblewrap for an agent that needs none.
        image: An image's name or a .sif file. Defaults to the agent's.
        mounts: Folders that the agent may read, each as "DIR" or "DIR:TARGET".
        network: "none", the default, or "open".
        allow_hosts: The only hosts that the agent may reach, each as "HOST" or "HOST:PORT".
        container_config: A JSON file of limits and further arguments for Docker.
        obfuscated: A folder with obfuscated instructions and descriptions, to give to the agent.
        retain: Keep each run's container and scratch folder.
        profile: "standard" gives each run 36 CPUs, 440 GiB, one GPU and 24 hours.
        time_limit: Seconds, or text such as "90m". Defaults to the agent's own, then to 24 hours.
        gpus_per_run: The number of GPUs for each run. Defaults to 1 if there are `gpus`.
        cpus: The number of CPUs for each run. Defaults to no limit.
        memory: Bytes, or text such as "64G", for each run. Defaults to no limit.
        disk_limit: The most that each run may write, in the same form. Defaults to 4095 GiB.
        executor: "local", the default, or "slurm", which returns once the jobs are submitted.
        n_workers: The number of runs at a time. Defaults to one per GPU, and on Slurm to all.
        gpus: The GPUs to use, such as [0, 1], "0-3" or "all". On Slurm, the number for each run.
        scratch_dir: Where unpacked data and the agent's /tmp go.
        slurm_config: A TOML file of Slurm options.
        slurm: The same options as a mapping, such as {"partition": "gpu"}. It wins over the file.
        dry_run: Only count the runs and their hours, and warn of whatever would stop them.

    Returns:
        The group's status. A run that fails does not raise; check `status.is_complete`.
        For several groups, a list with the status of each.

    Raises:
        MLEBenchHubError: An option is wrong, or something would stop every run.
        TypeError: A keyword is unknown.
    """
    grid = combinations(_agents(agent), tasks, _checked("run_agent", options), sweep)
    return _one_or_all(control.start(grid))


@overload
def resume_runs(
    group: PathLike,
    *,
    redo: Names = (),
    agent: PathLike | None = None,
    tasks: Names = (),
    **options: Unpack[RunOptions],
) -> GroupStatus: ...
@overload
def resume_runs(
    group: Paths,
    *,
    redo: Names = (),
    agent: Paths | None = None,
    tasks: Names = (),
    sweep: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Statuses: ...
def resume_runs(
    group: Paths,
    *,
    redo: Names = (),
    agent: Paths | None = None,
    tasks: Names = (),
    sweep: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Statuses:
    """Run a group's unfinished runs, and those that `redo` names, each as a new attempt.

    Args:
        group: The group's folder, or its name in `run_dir`. A list may hold several, and a run
            dir stands for all groups in it. They share one queue.
        redo: Runs to repeat: a run's id, "TASK", "TASK:SEED", a status such as "crashed", or "all".
        run_dir: Where to look for the group's name. Defaults to "./runs".
        data_dir: Where the tasks are now, if they have moved.
        task_dirs: Where the custom tasks are now, if they have moved.
        model_url: Where the models' server is now, if it has moved.
        model_patience: How long a model may fail. Defaults to the last value.
        executor: "local" or "slurm". A change resets the next five options to their defaults.
        n_workers: The number of runs at a time. This and the next four default to the last values.
        gpus: The GPUs to use, such as [0, 1], "0-3" or "all".
        scratch_dir: Where unpacked data and the agent's /tmp go.
        slurm_config: A TOML file of Slurm options.
        slurm: The same options as a mapping. It wins over the file.
        dry_run: Only count the runs that are left.
        agent: It may be given again, but must be the same as at the start. In a run dir,
            it chooses among the groups, as do `name`, `models`, `settings` and `sweep`.
        tasks: The same holds for this, and for the other keywords of `run_agent`: `subsets`,
            `settings`, `models`, `model_price`, `max_cost`, `max_tokens`,
            `n_seeds`, `first_seed`, `agent_dirs`, `edition`, `sandbox`, `image`, `mounts`,
            `network`, `allow_hosts`, `container_config`, `retain`, `profile`, `time_limit`,
            `obfuscated`, `gpus_per_run`, `disk_limit`, `cpus` and `memory`.

    Returns:
        The group's status. A run that fails does not raise; check `status.is_complete`.
        For several groups, a list with the status of each.

    Raises:
        MLEBenchHubError: There is no such group or run, an option would change what a run is
            given, or something would stop every run.
        TypeError: A keyword is unknown.
    """
    grid = combinations(_agents(agent or ()), tasks, _checked("resume_runs", options), sweep)
    plans = plans_to_resume(as_paths(group), grid, options)
    return _one_or_all(control.resume(plans, redo, bool(grid[0].options.get("dry_run"))))


@overload
def group_status(group: PathLike, *, wait: bool = False) -> GroupStatus: ...
@overload
def group_status(group: Paths, *, wait: bool = False) -> Statuses: ...
def group_status(group: Paths, *, wait: bool = False) -> Statuses:
    """Say how far a run group is.

    Args:
        group: The group's folder, or its name in "./runs". Also a list of them, or a run dir.
        wait: Return only when no process or job works on the group any more.

    Returns:
        The status of each run, with its grade if it has one, and the paths of the reports.
        For several groups, a list with the status of each.

    Raises:
        MLEBenchHubError: The folder is not a group that `run` started.
    """
    statuses, pause = [], 0.5
    for opened in find_groups(as_paths(group)):
        while (status := read_status(opened)).is_active and wait:
            time.sleep(pause)
            pause = min(pause * 1.1, MAX_POLL_SECONDS)  # Slurm's controller is shared by many
        statuses.append(status)
    return _one_or_all(statuses)


@overload
def cancel_runs(group: PathLike, runs: Names = ()) -> GroupStatus: ...
@overload
def cancel_runs(group: Paths, runs: Names = ()) -> Statuses: ...
def cancel_runs(group: Paths, runs: Names = ()) -> Statuses:
    """Stop a group's unfinished runs. A later resume starts them again.

    Args:
        group: The group's folder, or its name in "./runs". Also a list of them, or a run dir.
        runs: Each is a run's id, "TASK", "TASK:SEED" or a status. Defaults to all runs.

    Returns:
        The group's status afterwards. For several groups, a list with the status of each.

    Raises:
        MLEBenchHubError: There is no such group or run.
    """
    groups = list(find_groups(as_paths(group)))
    control.cancel(groups, as_names(runs))
    return _one_or_all(list(map(read_status, groups)))


def _agents(agent: Paths) -> Sequence[PathLike]:
    return [agent] if isinstance(agent, str | os.PathLike) else list(agent)


def _one_or_all(statuses: list[GroupStatus]) -> Statuses:
    return statuses[0] if len(statuses) == 1 else statuses


def _checked(function: str, options: RunOptions) -> RunOptions:
    if unknown := sorted(options.keys() - RunOptions.__annotations__.keys()):
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")
    return options
