"""A run's limits. A flag wins over a config file, and a config file wins over the profile."""

import math
from typing import TypedDict, TypeVar

from mlebench_hub.common.quantities import parse_duration, parse_memory
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.cluster import Cluster
from mlebench_hub.groups.plan import RunLimits
from mlebench_hub.groups.profile import STANDARD
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.planning.container_config import ContainerConfig

Value = TypeVar("Value")


class LimitOptions(TypedDict, total=False):
    time_limit: str | float | None
    gpus_per_run: int | None
    cpus: float | None
    memory: str | int | None
    disk_limit: str | int | None


def default_limits(agent: Agent, has_profile: bool, options: LimitOptions) -> RunLimits:
    if has_profile:
        return STANDARD
    own = agent.variant.env_vars.get("TIME_LIMIT_SECS")
    time_limit = _first(options.get("time_limit"), own, STANDARD.time_limit_seconds)
    return RunLimits(time_limit_seconds=parse_duration(str(time_limit)), disk=STANDARD.disk)


def gpus_asked_for(options: LimitOptions, config: ContainerConfig, cluster: Cluster) -> int | None:
    if (count := options.get("gpus_per_run")) is not None and count < 0:
        raise UsageError(f"A run cannot have {count} GPUs.", hint="Give 0 or more.")
    return _first(count, cluster.gpu_count, config.gpus)


def choose_limits(
    options: LimitOptions, config: ContainerConfig, cluster: Cluster, gpus: int, default: RunLimits
) -> RunLimits:
    cpus = _first(options.get("cpus"), cluster.cpus, config.cpus, default.cpus)
    if cpus is not None and not 0 < cpus < math.inf:
        raise UsageError(f"A run cannot have {cpus:g} CPUs.", hint="Give --cpus 1 or more.")
    memory = _first(options.get("memory"), cluster.memory, config.mem_limit or None, default.memory)
    time_limit = _first(options.get("time_limit"), default.time_limit_seconds)
    disk = _first(options.get("disk_limit"), default.disk)
    return RunLimits(
        time_limit_seconds=parse_duration(str(time_limit)),
        gpus=gpus,
        cpus=cpus,
        memory=None if memory is None else parse_memory(memory),
        shm=parse_memory(config.shm_size) if config.shm_size else default.shm,
        disk=None if disk is None else parse_memory(disk),
    )


def _first(*values: Value | None) -> Value | None:
    return next((value for value in values if value is not None), None)
