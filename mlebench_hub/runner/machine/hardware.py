"""This machine's hardware: CPUs, memory and NVIDIA GPUs."""

import os
import platform
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from mlebench_hub.common.parallel import core_count
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.groups.records import Machine

NVIDIA_SMI_TIMEOUT = 20
DEVICES = Path("/dev")
_GPU_FIELDS = "index,uuid,name,memory.total,driver_version"


class DriverError(MLEBenchHubError):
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


def this_machine() -> Machine:
    """With a broken driver, it lists no GPUs. Call `list_gpus` to get the driver's error."""
    try:
        gpus = [gpu.name for gpu in list_gpus()]
    except DriverError:
        gpus = []
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Machine(architecture=platform.machine(), cpus=core_count(), memory=memory, gpus=gpus)


def list_gpus() -> tuple[Gpu, ...]:
    """The GPUs as `nvidia-smi` numbers them; none where it is not installed."""
    if not shutil.which("nvidia-smi"):
        return ()
    try:
        done = subprocess.run(
            ["nvidia-smi", f"--query-gpu={_GPU_FIELDS}", "--format=csv,noheader,nounits"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=NVIDIA_SMI_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise DriverError(f"gave no answer in {NVIDIA_SMI_TIMEOUT} s") from None
    except OSError as error:
        raise DriverError(f"cannot be started ({error.strerror})") from None
    if done.returncode:
        raise DriverError(f"failed with {quote((done.stdout + done.stderr).strip())}")
    return tuple(_parse_gpu(line) for line in done.stdout.splitlines() if line.strip())


def require_cuda_device() -> None:
    """CUDA needs nvidia-uvm, which nvidia-smi does not. A sandbox cannot load it at first use."""
    device, loader = DEVICES / "nvidia-uvm", shutil.which("nvidia-modprobe")
    if loader and not device.exists():
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run([loader, "-u", "-c0"], capture_output=True, timeout=NVIDIA_SMI_TIMEOUT)
    has_linux_driver = loader or (DEVICES / "nvidiactl").exists()  # WSL has none, and needs none
    if has_linux_driver and not device.exists():
        raise MLEBenchHubError(
            f"CUDA cannot open the GPUs, because {device} is missing and could not be loaded.",
            hint="Ask an administrator to run `nvidia-modprobe -u -c0`, now and at each boot.",
        )


def _parse_gpu(line: str) -> Gpu:
    try:
        index, uuid, name, mebibytes, driver = (cell.strip() for cell in line.split(","))
        memory = int(mebibytes) << 20 if mebibytes.isdecimal() else None
        return Gpu(index=int(index), uuid=uuid, name=name, memory=memory, driver=driver)
    except ValueError:
        raise DriverError(f"lists a GPU as {quote(line)}, which cannot be read") from None
