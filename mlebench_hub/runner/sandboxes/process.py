"""No sandbox at all: a plain process, for agents that are trusted."""

import os
import platform
import sys
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import home, host_python
from mlebench_hub.runner.sandboxes.base import RunSpec, Sandbox, require_program
from mlebench_hub.runner.sandboxes.child_process import ChildProcessEngine, ChildProcessSandbox


class ProcessSandbox(ChildProcessSandbox):
    """Its /home is a folder in scratch, and the variables and the instructions give its path."""

    has_own_network = False
    inherited_variables = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "TZ")

    def command(self) -> list[str | Path]:
        self.home_inside = str(self.home)
        for folder in self.outputs:
            (self.home / folder.name).symlink_to(folder)
        for source, target, _ in home.data_binds(self.spec):
            (self.home / target.removeprefix("/home/")).symlink_to(source)
        host_python.write_commands(self.runtime_dir / "bin", self.spec.program)
        return [sys.executable, "-P", self.runtime_dir / "init.py"]

    def engine_environment(self) -> dict[str, str]:
        path = f"{self.runtime_dir}/bin:{Path(sys.executable).parent}"
        return {
            **super().engine_environment(),
            **host_python.variables(),
            "PATH": f"{path}:{os.environ.get('PATH', os.defpath)}",
            "HOME": str(self.home / home.USER),
            "TMPDIR": str(self.folder / "tmp"),
        }

    def before_run(self, variables: dict[str, str]) -> None:
        url = variables.get("VALIDATOR_URL")
        home.write_templates(self.home, self.spec, self.home_inside, url)
        super().before_run(variables)


class ProcessEngine(ChildProcessEngine):
    name = "process"
    is_isolated = False
    sandbox_class = ProcessSandbox

    def check(self) -> str:
        require_program("bash", hint="Install it.")
        return f"Python {platform.python_version()}"

    def create(self, spec: RunSpec) -> Sandbox:
        for mount in spec.setup.mounts:
            if real_path(mount.target) != real_path(mount.source):
                raise UsageError(
                    f"A plain process cannot mount {mount.source} at {mount.target}.",
                    hint="Leave out the target, or choose a real sandbox.",
                )
        return super().create(spec)
