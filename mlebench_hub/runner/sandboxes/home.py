"""The agent's /home, as it is laid out in scratch before a run."""

import logging
import os
import shutil
import subprocess
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.runner.sandboxes.base import OUTPUTS, RunSpec
from mlebench_hub.runner.services.hosts import VALIDATOR_PORT

log = logging.getLogger(__name__)

USER = "nonroot"
TEMPLATES = Path(__file__).parent / "templates"


def binds(spec: RunSpec) -> list[tuple[Path, str, bool]]:
    """What every sandbox shows of the host, as (source, target, is writable), outermost first."""
    return [
        (real_path(spec.data), "/home/data", False),
        *((real_path(spec.run_dir / name), f"/home/{name}", True) for name in OUTPUTS),
        *(
            (real_path(mount.source), mount.target, False)
            for mount in sorted(spec.setup.mounts, key=lambda mount: mount.target)
        ),
    ]


def variables(home: str) -> dict[str, str]:
    return {
        **{f"{name.upper()}_DIR": f"{home}/{name}" for name in ("agent", "data", *OUTPUTS)},
        "INSTRUCTIONS_FILE": f"{home}/instructions.txt",
    }


def write_texts(into: Path, home: str = "/home", validator_url: str | None = None) -> None:
    for name, mode in (("instructions.txt", 0o644), ("validate_submission.sh", 0o755)):
        text = (TEMPLATES / name).read_text(encoding="utf-8")
        if validator_url:
            text = text.replace(
                f"localhost:{VALIDATOR_PORT}", validator_url.removeprefix("http://")
            )
        text = text.replace("/home/", f"{home}/")
        (into / name).write_text(text, encoding="utf-8")
        (into / name).chmod(mode)


def remove(folder: Path) -> None:
    """Delete what an agent wrote. Unlike `rmtree`, these tools take a tree of any depth."""
    if os.path.isdir(folder):
        run_system_tool("chmod", "-R", "u+rwX", folder)
        run_system_tool("rm", "-rf", folder)


def run_system_tool(program: str, *arguments: str | Path) -> None:
    command = [shutil.which(program, path=os.defpath) or program, *arguments]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=False, start_new_session=True)
