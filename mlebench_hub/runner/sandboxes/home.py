"""The agent's /home, as it is laid out in scratch before a run."""

import os
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.runner.sandboxes.base import RunSpec
from mlebench_hub.runner.sandboxes.programs import run_system_tool
from mlebench_hub.runner.services.hosts import VALIDATOR_PORT

USER = "nonroot"
TEMPLATES = Path(__file__).parent / "templates"

Bind = tuple[Path, str, bool]  # the source, the target, and whether it is writable


def binds(spec: RunSpec) -> list[Bind]:
    """The host's folders that every sandbox mounts, outermost first."""
    mounts = sorted(spec.setup.mounts, key=lambda mount: mount.target)
    return [
        (real_path(spec.data), "/home/data", False),
        *((real_path(spec.run_dir / name), f"/home/{name}", True) for name in OUTPUTS),
        *((real_path(mount.source), mount.target, False) for mount in mounts),
    ]


def variables(home: str) -> dict[str, str]:
    return {
        **{f"{name.upper()}_DIR": f"{home}/{name}" for name in ("agent", "data", *OUTPUTS)},
        "INSTRUCTIONS_FILE": f"{home}/instructions.txt",
    }


def write_templates(into: Path, home: str = "/home", validator_url: str | None = None) -> None:
    address = (validator_url or f"localhost:{VALIDATOR_PORT}").removeprefix("http://")
    for name, mode in (("instructions.txt", 0o644), ("validate_submission.sh", 0o755)):
        text = (TEMPLATES / name).read_text("utf-8").replace(f"localhost:{VALIDATOR_PORT}", address)
        (into / name).write_text(text.replace("/home/", f"{home}/"), "utf-8")
        (into / name).chmod(mode)


def remove(folder: Path) -> None:
    """Delete what an agent wrote. Unlike `rmtree`, these tools handle a tree of any depth."""
    if os.path.isdir(folder):
        run_system_tool("chmod", "-R", "u+rwX", folder)
        run_system_tool("rm", "-rf", folder)
