"""Checks of the sandboxes, Slurm, the hardware and the disk."""

import os
import shutil
from collections import Counter
from pathlib import Path

from mlebench_hub.catalog import Catalog
from mlebench_hub.common.quantities import format_memory
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.doctor.checks import Finding, from_error
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.runner.executors.slurm_commands import partitions
from mlebench_hub.runner.machine import hardware
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.namespaces import SandboxForbidden

MIN_FREE_INODES = 1_000_000  # the largest image tasks have more files than that, each


def sandbox(name: str) -> Finding:
    try:
        return Finding("ok", f"Version {find_engine(name).check()}.")
    except SandboxForbidden as error:
        return from_error("failed", error)
    except MLEBenchHubError as error:
        return from_error("missing", error)


def slurm() -> Finding:
    if not (shutil.which("sbatch") and shutil.which("sinfo")):
        hint = "For `--executor slurm`, run on the cluster's login node."
        return Finding("missing", "sbatch and sinfo are not on PATH.", hint)
    try:
        limits = ", ".join(f"{name} ({limit})" for name, limit in partitions().items())
    except MLEBenchHubError as error:
        return Finding("missing", error.message, "Check that `sinfo` works here.")
    return Finding("ok", f"Partitions, with their time limits: {limits or 'none'}.")


def processors() -> Finding:
    machine = hardware.this_machine()
    memory = format_memory(machine.memory)
    return Finding("ok", f"{pluralize(machine.cpus, 'CPU')}, {memory} of memory.")


def gpus() -> Finding:
    found = hardware.list_gpus()
    if not found:
        hint = "Install NVIDIA's driver; on a cluster, only the compute nodes need it."
        return Finding("missing", "No NVIDIA GPU was found, so agents here get none.", hint)
    hardware.require_cuda_device()
    models = Counter(gpu.name for gpu in found)
    names = ", ".join(f"{count} x {name}" for name, count in models.items())
    message = f"{names}, with the driver {found[0].driver}."
    hooks = ("nvidia-container-runtime-hook", "nvidia-ctk")
    if shutil.which("dockerd") and not any(map(shutil.which, hooks)):
        hint = "Install the NVIDIA Container Toolkit, or use another sandbox."
        return Finding("warning", f"{message} Docker cannot pass them on.", hint)
    return Finding("ok", message)


def disk(data_dir: Path) -> Finding:
    hint = "Choose another disk with --data-dir or MLEBENCH_HUB_DATA_DIR."
    existing = next(path for path in (data_dir, *data_dir.parents) if os.path.exists(path))
    if not existing.is_dir():
        return Finding("failed", f"The data dir cannot be used: {existing} is a file.", hint)
    status = os.statvfs(existing)
    free = status.f_bavail * status.f_frsize
    inodes = f" and {status.f_favail:,} inodes" if status.f_files else ""
    message = f"{data_dir} has {format_size(free)}{inodes} free."
    lite = sum(task.size_gb or 0 for task in Catalog().select([], ["lite"])) * 1e9
    if not os.access(existing, os.W_OK | os.X_OK):
        return Finding("warning", f"{message} You may not write there.", hint)
    if status.f_blocks and free < lite:
        return Finding("warning", f"{message} All of Lite takes {format_size(lite)}.", hint)
    if status.f_files and status.f_favail < MIN_FREE_INODES:
        message += " Some image tasks have more files than that."
        return Finding("warning", message, "Get those with `pull --packed`.")
    return Finding("ok", message)
