"""A short run of a script of our own, to learn what a sandbox is like from inside."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.groups.plan import Network
from mlebench_hub.runner.sandboxes.base import Engine, EngineFault, RunSpec

PROBE_SECONDS = 120


def list_gpus(engine: Engine, spec: RunSpec) -> list[str]:
    """The lines of `nvidia-smi -L` inside a sandbox; none if it is missing or fails."""
    spec.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=spec.scratch) as name:
        folder = Path(name)
        (folder / "agent").mkdir()
        (folder / "agent" / "start.sh").write_text("exec nvidia-smi -L\n")
        sandbox = engine.create(
            replace(
                spec,
                agent_dir=folder / "agent",
                start_script="start.sh",
                arguments=(),
                data=folder / "agent",
                run_dir=folder / "run",
                scratch=folder / "scratch",
                services=(),
                setup=spec.setup.model_copy(update={"network": Network(), "retain": False}),
            )
        )
        try:
            sandbox.start()
            if sandbox.wait(PROBE_SECONDS) is None:
                raise EngineFault(
                    "nvidia-smi hangs inside the sandbox.", hint="Check the GPUs and their driver."
                )
        finally:
            sandbox.stop(0)
        printed = (folder / "run" / CONSOLE_LOG).read_text(errors="replace")
    return re.findall(r"^GPU \d+:.*", printed, re.MULTILINE)


def leased(listing: list[str], gpus: Sequence[str]) -> list[str]:
    """Of a list of all the machine's GPUs, those that are named by index or by UUID."""
    return [
        line
        for line in listing
        if any(line.startswith(f"GPU {gpu}:") or f"(UUID: {gpu}" in line for gpu in gpus)
    ]


def cuda_variables(gpus: Sequence[str]) -> dict[str, str]:
    """Without the order, CUDA would number the cards by speed, not as nvidia-smi does."""
    return {"CUDA_VISIBLE_DEVICES": ",".join(gpus), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
