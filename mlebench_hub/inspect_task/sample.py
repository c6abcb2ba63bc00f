"""One sample's sandbox: setting it up, copying a submission out of it, and validating one."""

import tempfile
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash
from inspect_ai.util import (
    SandboxEnvironmentLimits,
    StoreModel,
    background,
    sample_limits,
    sandbox,
    sandbox_service,
    store_as,
)
from pydantic import BaseModel

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer
from mlebench_hub.common.wording import last_lines
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import in_use, wait_for_update
from mlebench_hub.errors import DataError
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.groups.plan import RunLimits
from mlebench_hub.groups.profile import STANDARD
from mlebench_hub.groups.records import DataUsed
from mlebench_hub.inspect_task import validate_submission
from mlebench_hub.runner.attempts.task_data import describe_data
from mlebench_hub.runner.machine.hardware import this_machine
from mlebench_hub.runner.sandboxes.base import EngineFault
from mlebench_hub.runner.sandboxes.home import TEMPLATES
from mlebench_hub.runner.sandboxes.resources import describe_resources
from mlebench_hub.runner.services.validator import VALID

POLL_SECONDS = 3  # each look for a request of the script starts a process in the container
MAX_PART_SIZE = 64 << 20
SCRIPT_PATH = "/home/validate_submission.sh"
SCRIPT = """#!/bin/bash
exec python3 -c '
import os, sys
sys.path.append("/var/tmp/sandbox-services/validator")
from validator import call_validator
print(call_validator("validate", path=os.path.abspath(sys.argv[1])))
' "${1:-/home/submission/submission.csv}"
"""
# The file is opened once, so its parts belong together even if the agent replaces it meanwhile.
SPLIT = """
set -e
[ -f "$1" ] || exit 0
exec < "$1"
parts=$(mktemp -d)
echo "$parts"
for number in $(seq "$2"); do
    dd of="$parts/$number" bs="$3" count=1
    [ -s "$parts/$number" ] || break
    echo "$number"
done
"""


class SampleData(BaseModel, frozen=True):
    """Where a sample's data is on the host. This is the sample's metadata."""

    task: str
    data_dir: Path
    edition: str  # of the grader
    data_edition: str

    def find_task(self) -> Task:
        return open_catalog((), self.data_dir).get(self.task)

    def describe(self) -> DataUsed:
        return describe_data(self.find_task(), self.data_dir, self.data_edition)


class MLEBenchRun(StoreModel):
    """What the setup found. The tool and the scorer read it, and the log keeps it."""

    data: SampleData | None = None
    used: DataUsed | None = None
    size_limit: int = 0  # of a submission, in bytes
    gpus: list[str] = []  # noqa: RUF012

    def started(self) -> tuple[SampleData, DataUsed]:
        if not (self.data and self.used):
            raise EngineFault("The sample ended before its sandbox was set up.")
        return self.data, self.used


@solver
def mle_bench_setup() -> Solver:
    """Runs before any solver."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        run, data = store_as(MLEBenchRun), SampleData.model_validate(state.metadata)
        await run_sync(wait_for_update, folder := TaskDir(data.data_dir, data.task))
        await _start(partial(_hold_data, folder, f"inspect-{state.uuid}"))
        used = await run_sync(data.describe)
        run.size_limit = (await run_sync(_validator, data, used.content)).max_upload_size
        if not (await _shell("ls /home/data | head -n 1")):
            raise DataError(
                f"The sandbox cannot read the data of {data.task} in /home/data.",
                hint="Use the task's own Docker sandbox, with a daemon on this machine.",
            )
        await _shell("mkdir -p /home/submission && chmod 777 /home/submission", user="root")
        run.gpus = (await _shell("nvidia-smi -L 2> /dev/null || true")).splitlines()
        has_script = bool(await _shell("command -v python3 || true"))
        instructions = _instructions(run.gpus, has_script)
        await sandbox().write_file("/home/instructions.txt", instructions, user="root")
        if has_script:  # for agents that have only a shell, such as those of inspect_swe
            await sandbox().write_file(SCRIPT_PATH, SCRIPT, user="root")
            await _start(_serve_script)
        state.user_prompt.text = f"{instructions}\nTHE DESCRIPTION\n{state.user_prompt.text}"
        state.tools = [*state.tools, bash(), validate_submission()]
        run.data, run.used = data, used
        return state

    return solve


async def _start(function: Callable[[anyio.Event], Awaitable[None]]) -> None:
    """Run it until the sample ends, and wait until it says that it has started."""
    background(function, started := anyio.Event())
    await started.wait()


async def _hold_data(folder: TaskDir, name: str, started: anyio.Event) -> None:
    with in_use(folder, name):
        started.set()
        await anyio.sleep_forever()


async def _serve_script(started: anyio.Event) -> None:
    try:
        await sandbox_service(
            "validator",
            {"validate": validate},
            until=lambda: False,
            sandbox=sandbox(),
            polling_interval=POLL_SECONDS,
            started=started,
        )
    finally:
        started.set()


def _instructions(gpus: list[str], has_script: bool) -> str:
    """The runner's own, except that nothing but the submission is kept and no port validates."""
    seconds = int(sample_limits().time.limit or STANDARD.time_limit_seconds)
    machine = this_machine().model_copy(update={"gpus": gpus})
    resources = describe_resources(RunLimits(time_limit_seconds=seconds), machine)
    rules = (TEMPLATES / "instructions.txt").read_text("utf-8").partition("CHECKING A")[0]
    rules = "".join(line for line in rules.splitlines(keepends=True) if "/home/logs" not in line)
    command = f", or the command `bash {SCRIPT_PATH} FILE`," if has_script else ""
    return (
        f"{rules.replace('{resources}', resources)}CHECKING A SUBMISSION\n"
        f"The tool validate_submission{command} says whether a file is valid and, if it is not, "
        "why. It never gives a score.\n"
    )


async def validate(path: str) -> str:
    data, used = store_as(MLEBenchRun).started()
    validator = await run_sync(_validator, data, used.content)
    with tempfile.TemporaryDirectory(prefix="mlebench-hub-") as folder:
        copy = Path(folder, "submission.csv")
        try:
            await copy_out(path, copy)
        except EngineFault as error:
            return f"The file could not be checked. {error}"
        reason = await run_sync(validator.check, copy)
    return f"Submission invalid! {reason.replace(str(copy), path)}" if reason else VALID


@lru_cache(maxsize=2)
def _validator(data: SampleData, content: str | None) -> BlindValidator:
    """`content` is only there so that changed data gets a new validator."""
    return BlindValidator(data.find_task(), data.data_dir, data.edition)


async def copy_out(path: str, copy: Path) -> None:
    """Copy a plain file, if there is one. One that is too large is cut somewhat past the limit.

    Inspect reads a file whole and only up to 100 MiB, so it is read in parts.
    """
    part_size = min(MAX_PART_SIZE, SandboxEnvironmentLimits.MAX_READ_FILE_SIZE)
    most = store_as(MLEBenchRun).size_limit // part_size + 1
    if not (listing := await _shell(SPLIT, path, str(most), str(part_size), user="root")):
        return
    folder, *parts = listing.splitlines()
    with atomic_writer(copy) as file:
        for part in parts[:most]:
            file.write(await sandbox().read_file(f"{folder}/{part}", text=False, user="root"))
    await _shell('rm -r -- "$1"', folder, user="root")


async def _shell(script: str, *arguments: str, user: str | None = None) -> str:
    done = await sandbox().exec(["sh", "-c", script, "sh", *arguments], user=user)
    if not done.success:
        raise EngineFault(f"A command failed in the sandbox: {last_lines(done.stderr)}.")
    return done.stdout.strip()
