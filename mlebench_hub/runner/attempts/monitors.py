"""What can end an attempt besides its agent and the clock."""

from collections.abc import Callable
from dataclasses import dataclass

from mlebench_hub.groups.records import RESULTS, Status


@dataclass(frozen=True)
class Ending:
    status: Status
    detail: str | None = None
    exit_code: int | None = None

    @property
    def is_result(self) -> bool:
        return self.status in RESULTS


# A monitor is polled beside the clock with False, and must then not block. It is called once more
# with True when the agent has exited or its time is up. The first monitor with an ending decides.
Monitor = Callable[[bool], Ending | None]
