"""The machine that the benchmark's paper gave each run, and how a run differs from it."""

import logging

from mlebench_hub.common.quantities import format_duration, format_memory
from mlebench_hub.common.wording import pluralize
from mlebench_hub.groups.plan import RunLimits

log = logging.getLogger(__name__)

STANDARD = RunLimits(
    time_limit_seconds=24 * 3600, gpus=1, cpus=36, memory=440 << 30, disk=4095 << 30
)
MEMORY_TOLERANCE = 0.05  # the kernel keeps some of a machine's memory for itself


def warn_of_deviations(profile: str | None, limits: RunLimits) -> None:
    if profile and (differences := deviations(limits)):
        log.warning("The runs deviate from the standard profile: %s.", "; ".join(differences))


def deviations(had: RunLimits) -> list[str]:
    """How what a run could use differs from the standard. What is None is not known yet."""
    found = []
    if had.time_limit_seconds != STANDARD.time_limit_seconds:
        found.append(f"a time limit of {format_duration(had.time_limit_seconds)} instead of 24h")
    if had.gpus != STANDARD.gpus:
        found.append(f"{pluralize(had.gpus, 'GPU')} instead of 1")
    if had.cpus and had.cpus != STANDARD.cpus:
        found.append(f"{format_cpus(had.cpus)} instead of {STANDARD.cpus:g}")
    if had.memory and STANDARD.memory and abs(had.memory / STANDARD.memory - 1) > MEMORY_TOLERANCE:
        standard = format_memory(STANDARD.memory)
        found.append(f"{format_memory(had.memory)} of memory instead of {standard}")
    if had.disk and STANDARD.disk and had.disk != STANDARD.disk:
        standard = format_memory(STANDARD.disk)
        found.append(f"a disk limit of {format_memory(had.disk)} instead of {standard}")
    return found


def format_cpus(cpus: float) -> str:
    return "1 CPU" if cpus == 1 else f"{cpus:g} CPUs"
