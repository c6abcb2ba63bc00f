"""What this machine offers a run: CPUs, memory and NVIDIA GPUs."""

import os
import platform
import shutil
import subprocess

from pydantic import BaseModel

from mlebench_hub.common.parallel import core_count
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import MLEBenchHubError

NVIDIA_SMI_SECONDS = 20
_GPU_QUERY = (
    "--query-gpu=index,uuid,name,memory.total,driver_version",
    "--format=csv,noheader,nounits",
)


class DriverFault(MLEBenchHubError):
    """`nvidia-smi` is installed, and does not work."""

    def __init__(self, what: str) -> None:
        hint = "Repair the NVIDIA driver until `nvidia-smi` works; after an update, reboot."
        super().__init__(f"nvidia-smi {what}.", hint=hint)


class Gpu(BaseModel, frozen=True):
    index: int
    uuid: str
    name: str
    memory: int | None  # bytes; None where it is shared with the CPU
    driver: str


class Hardware(BaseModel, frozen=True):
    architecture: str
    cpus: int  # those that this process may use
    memory: int  # bytes
    gpus: tuple[Gpu, ...] = ()


def this_machine() -> Hardware:
    """Never fails: behind a broken driver there are no GPUs. `list_gpus` says why."""
    try:
        gpus = list_gpus()
    except DriverFault:
        gpus = ()
    return Hardware(
        architecture=platform.machine(),
        cpus=core_count(),
        memory=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        gpus=gpus,
    )


def list_gpus() -> tuple[Gpu, ...]:
    """The GPUs as `nvidia-smi` numbers them; none where it is not installed."""
    if not shutil.which("nvidia-smi"):
        return ()
    try:
        done = subprocess.run(
            ["nvidia-smi", *_GPU_QUERY],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=NVIDIA_SMI_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise DriverFault(f"gave no answer in {NVIDIA_SMI_SECONDS} s") from None
    except OSError as error:
        raise DriverFault(f"cannot be started ({error.strerror})") from None
    if done.returncode:
        raise DriverFault(f"failed with {quote((done.stdout + done.stderr).strip())}")
    return tuple(_parsed(line) for line in done.stdout.splitlines() if line.strip())


def _parsed(line: str) -> Gpu:
    try:
        index, uuid, name, mebibytes, driver = (cell.strip() for cell in line.split(","))
        memory = int(mebibytes) << 20 if mebibytes.isdecimal() else None
        return Gpu(index=int(index), uuid=uuid, name=name, memory=memory, driver=driver)
    except ValueError:
        raise DriverFault(f"lists a GPU as {quote(line)}, which cannot be read") from None
