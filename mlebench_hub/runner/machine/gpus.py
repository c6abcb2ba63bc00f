"""Choosing GPUs, and leasing them so that no two runs on a machine share one."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.machine.claims import claim
from mlebench_hub.runner.machine.hardware import Gpu, list_gpus

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
ALL_GPUS = -1


def parse_gpus(text: str) -> list[str]:
    """Parse `0,1,2`, `0-3`, `all`, `none` or UUIDs into a list without repeats."""
    if text.strip().lower() == "all":
        if found := available_gpus():
            return found
        raise UsageError("No GPU is visible on this machine.", hint="See `mlebench-hub doctor`.")
    names = []
    for name in [] if text.strip().lower() == "none" else text.replace(",", " ").split():
        first, dash, last = name.partition("-")
        if name.upper().startswith("GPU-"):
            names.append(name)
        elif _is_index(first) and (not dash or (_is_index(last) and int(first) <= int(last))):
            names += map(str, range(int(first), int(last or first) + 1))
        else:
            raise UsageError(
                f"{quote(name)} is not a GPU.",
                hint="List them as `nvidia-smi -L` numbers them, like --gpus 0,1, or say all.",
            )
    return list(dict.fromkeys(names))


def available_gpus() -> list[str]:
    """All the GPUs of this machine, unless CUDA_VISIBLE_DEVICES restricts them."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return allocated_gpus()
    return [str(gpu.index) for gpu in list_gpus()]


def allocated_gpus() -> list[str]:
    names = (name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))
    return [name for name in names if name not in ("", "-1", "NoDevFiles")]


def gpu_uuids(names: Sequence[str]) -> list[str]:
    """An index means another GPU to whoever sees more or fewer of them, and a UUID does not."""
    known = {str(gpu.index): gpu.uuid for gpu in list_gpus()} if names else {}
    return [known.get(name, name) for name in names]


class GpuPool:
    """The GPUs that runs may lease. Other commands on this machine may lease them too."""

    def __init__(self, names: Sequence[str], per_run: int) -> None:
        present = list_gpus() if names else ()
        self._gpus = list(dict.fromkeys(_find(name, present) for name in names))
        self._per_run = per_run
        self._lock = threading.Lock()
        if per_run > len(self._gpus):
            raise UsageError(
                f"Each run needs {pluralize(per_run, 'GPU')}, and {len(self._gpus)} can be used.",
                hint="Name more with --gpus, or lower --gpus-per-run.",
            )

    @contextmanager
    def lease(self, stop: threading.Event) -> Iterator[list[str] | None]:
        """Wait for enough free GPUs, and hold them. Yields None if `stop` is set first."""
        with ExitStack() as held:
            with self._lock:
                names = self._take(held)
                if names is None:
                    log.info("Waiting for a GPU, because other runs are using them all.")
                while names is None and not stop.wait(POLL_SECONDS):
                    names = self._take(held)
            yield names

    def _take(self, held: ExitStack) -> list[str] | None:
        """All or none, so that two commands cannot each hold half of what they need."""
        names: list[str] = []
        with ExitStack() as taken:
            for gpu in self._gpus:
                if len(names) < self._per_run and claim(gpu.uuid, taken):
                    names.append(str(gpu.index))
            if len(names) < self._per_run:
                return None
            held.push(taken.pop_all())
        return names


def _is_index(text: str) -> bool:
    return text.isdecimal() and len(text) <= 3


def _find(name: str, present: Sequence[Gpu]) -> Gpu:
    for gpu in present:
        if name == str(gpu.index) or gpu.uuid.lower().startswith(name.lower()):
            return gpu
    raise UsageError(
        f"This machine has no GPU {name}: nvidia-smi lists {pluralize(len(present), 'GPU')}.",
        hint="Choose from `nvidia-smi -L`, or run without one: --gpus none.",
    )
