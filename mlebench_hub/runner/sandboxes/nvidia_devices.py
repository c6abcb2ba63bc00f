"""The device files of leased GPUs, for a sandbox that shows no others."""

import re
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.runner.machine.hardware import list_gpus

DRIVER = Path("/proc/driver/nvidia/gpus")
SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")


def uuids(gpus: Sequence[str]) -> list[str]:
    """An index would change its meaning where the other GPUs are hidden."""
    known = {str(gpu.index): gpu.uuid for gpu in list_gpus()} if gpus else {}
    return [known.get(gpu, gpu) for gpu in gpus]


def device_files(gpus: Sequence[str]) -> list[str]:
    """The number in /dev/nvidiaN is the driver's own, and need not be nvidia-smi's index."""
    if not gpus:
        return []
    minors = {}
    for path in DRIVER.glob("*/information"):
        facts = dict(re.findall(r"^([^:\n]+):\s*(.*)$", path.read_text(), re.MULTILINE))
        minors[facts.get("GPU UUID", "")] = facts.get("Device Minor")
    own = [
        next((minor for full, minor in minors.items() if full.startswith(uuid)), gpu)
        for gpu, uuid in zip(gpus, uuids(gpus), strict=True)
    ]
    return [f"/dev/{name}" for name in (*(f"nvidia{minor}" for minor in own), *SHARED_DEVICES)]
