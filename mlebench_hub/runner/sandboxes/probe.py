"""Finding out which GPUs a sandbox sees, by running nvidia-smi in it."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.groups.plan import Network
from mlebench_hub.runner.sandboxes.base import Engine, EngineFault, RunSpec

PROBE_TIMEOUT = 120  # seconds


def list_gpus(engine: Engine, spec: RunSpec) -> list[str]:
    """The lines of `nvidia-smi -L` inside a sandbox; none if it is missing or fails."""
    spec.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=spec.scratch) as name:
        folder = Path(name)
        (agent_dir := folder / "agent").mkdir()
        (agent_dir / "start.sh").write_text("exec nvidia-smi -L\n")
        setup = spec.setup.model_copy(update={"network": Network(), "retain": False})
        spec = replace(spec, agent_dir=agent_dir, start_script="start.sh", arguments=())
        spec = replace(spec, data=agent_dir, run_dir=folder / "run", scratch=folder / "scratch")
        sandbox = engine.create(replace(spec, setup=setup, services=(), texts=None))
        try:
            sandbox.start()
            if sandbox.wait(PROBE_TIMEOUT) is None:
                message = "nvidia-smi hangs inside the sandbox."
                raise EngineFault(message, hint="Check the GPUs and their driver.")
        finally:
            sandbox.stop(0)
        printed = (spec.run_dir / CONSOLE_LOG).read_text(errors="replace")
    return re.findall(r"^GPU \d+:.*", printed, re.MULTILINE)
