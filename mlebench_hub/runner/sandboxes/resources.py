"""The lines of instructions.txt that tell an agent its time limit and its hardware."""

import math
from collections import Counter

from mlebench_hub.common.quantities import format_duration, format_memory
from mlebench_hub.groups.plan import RunLimits
from mlebench_hub.groups.records import Machine


def describe_resources(limits: RunLimits, machine: Machine) -> str:
    seconds = limits.time_limit_seconds
    gpus = [f"{count} x {name}" for name, count in Counter(machine.gpu_names).items()]
    shared = "up to {}, which other programs may use too".format
    lines = {
        "Time limit": f"{format_duration(seconds)} ({seconds} seconds), from your start",
        "CPUs": f"{limits.cpus:g}" if limits.cpus else shared(machine.cpus),
        "Memory": (
            format_memory(limits.memory) if limits.memory else shared(format_memory(machine.memory))
        ),
        "GPUs": ", ".join(gpus) or "none",
        "Disk": (
            f"{format_memory(limits.disk)} for all the files that you write"
            if limits.disk
            else "no fixed limit"
        ),
    }
    if machine.free_disk and machine.free_disk < (limits.disk or math.inf):
        lines["Disk"] = shared(format_memory(machine.free_disk))
    return "\n".join(f"- {name}: {value}." for name, value in lines.items())
