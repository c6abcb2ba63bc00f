"""The arguments that a run passes to the Docker SDK's `containers.create`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil
from docker.types import DeviceRequest, Mount

from mlebench_hub.common.wording import did_you_mean, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import RunLimits
from mlebench_hub.runner.machine.gpus import gpu_uuids
from mlebench_hub.runner.sandboxes import home
from mlebench_hub.runner.sandboxes.base import RUNTIME_DIR, RunSpec

LABEL = "mlebench-hub.run"
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}  # overrides the "all" that CUDA images set
# Besides the limits, a container config may set these, which do not weaken the isolation.
ALLOWED_ARGUMENTS = (
    *("blkio_weight", "cgroup_parent", "cpu_period", "cpu_quota", "cpu_shares", "cpuset_cpus"),
    *("cpuset_mems", "dns", "dns_opt", "dns_search", "hostname", "labels"),
    *("mem_reservation", "mem_swappiness", "memswap_limit", "pids_limit", "platform"),
    *("runtime", "storage_opt", "ulimits"),
)
ALTERNATIVES = {
    **dict.fromkeys(["device_requests", "devices"], "Use --gpus."),
    **dict.fromkeys(["mounts", "volumes"], "Use --mount."),
    **dict.fromkeys(["network", "network_mode"], "Use --network or --allow-host."),
    "network_disabled": "Use --network or --allow-host.",
    "entrypoint": "Move its steps into the agent's start.sh.",
    "image": "Use --image.",
    "ipc_mode": "Set shm_size.",
    "privileged": "Set it in the agent's config.yaml.",
}


def container_arguments(spec: RunSpec, runtime_dir: Path, machine_cpus: int) -> dict[str, Any]:
    config = {name: _int_if_whole(value) for name, value in spec.setup.container_config.items()}
    binds = [(runtime_dir, RUNTIME_DIR, False), *home.binds(spec)]
    return {
        **_limits(spec.limits, machine_cpus),
        **config,
        "name": spec.name,
        "labels": {**config.get("labels", {}), LABEL: spec.name},
        "mounts": [
            Mount(target, str(source), type="bind", read_only=not is_writable)
            for source, target, is_writable in binds
        ],
        "device_requests": gpu_requests(spec),
        "environment": {"LD_PRELOAD": "", **({} if spec.gpus else NO_GPUS)},
        "network_mode": "bridge" if spec.setup.network.mode == "open" else "none",
        "privileged": spec.privileged,
        "cap_drop": ["MKNOD", "NET_RAW"],
        "user": "0:0",  # for `init`, which starts the agent as the image's user
        "userns_mode": "host",  # or a daemon that remaps users could not write the outputs
        "init": False,
        "working_dir": "/home",
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": False,  # the client's proxy settings may hold a password
    }


def gpu_requests(spec: RunSpec) -> list[DeviceRequest]:
    """By UUID: a Slurm job numbers its own GPUs from 0, and the daemon numbers the node's."""
    uuids = gpu_uuids(spec.gpus)
    return [DeviceRequest(device_ids=uuids, capabilities=[["gpu"]])] if uuids else []


def _limits(limits: RunLimits, machine_cpus: int) -> dict[str, int]:
    # Docker's own 64 MB is too little for PyTorch's data loaders; half is Linux's default.
    arguments = {"shm_size": limits.shm or psutil.virtual_memory().total // 2}
    if limits.cpus:
        arguments["nano_cpus"] = round(min(limits.cpus, machine_cpus) * 1e9)  # Docker refuses more
    if limits.memory:
        arguments["mem_limit"] = arguments["memswap_limit"] = limits.memory
    return arguments


def _int_if_whole(value: Any) -> Any:
    """JSON's `4e9` is a float, which the SDK refuses."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def require_isolation(docker_arguments: Iterable[str]) -> None:
    known = ("gpus", "mem_limit", "shm_size", "nano_cpus", *ALLOWED_ARGUMENTS)
    for name in docker_arguments:
        if name not in ALLOWED_ARGUMENTS:
            hint = ALTERNATIVES.get(name) or did_you_mean(name, known)
            raise UsageError(
                f"The container config sets {quote(name)}, which is not among the settings known "
                "to keep an agent isolated.",
                hint=hint or f"It may set {', '.join(known)}.",
            )
