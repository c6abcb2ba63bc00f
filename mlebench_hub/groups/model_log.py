"""`model.jsonl`: one line for each request that a run made to its model."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from mlebench_hub.common.secrets import Blanker
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.common.wording import valid_utf8
from mlebench_hub.errors import DataError
from mlebench_hub.groups.logs import MAX_LOG_BYTES, read_lines
from mlebench_hub.groups.records import Usage

MODEL_LOG = "model.jsonl"
MAX_BYTES_WITH_TEXT = MAX_LOG_BYTES * 3 // 4  # the rest is for lines that have only figures
MAX_TEXT_LENGTH = 1 << 16
MAX_NOTE_LENGTH = 500
MAX_TOOL_NOTES = 100  # lines that are added to a full log


class ModelCall(Versioned, frozen=True):
    time: datetime
    model: str | None
    route: str
    status: int  # as the agent saw it; a stream can still fail after a 200
    seconds: float
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = 0.0
    is_estimated: bool = False  # the server did not report the tokens
    error: str | None = None
    is_refused: bool = False  # by the runner, so the server never saw it
    provider_tools: tuple[str, ...] = ()  # whatever would reach past the model, such as web search
    prompt: str = ""  # only the text that no earlier line has
    reply: str = ""
    is_cut: bool = False  # some of that text is left out, to bound the log

    @property
    def usage(self) -> Usage:
        return Usage(
            requests=1,
            failed_requests=int(self.error is not None),
            estimated_requests=int(self.is_estimated),
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost_usd=self.cost_usd,
        )


def read_model_calls(folder: Path) -> Iterator[ModelCall]:
    """The requests of the attempt in this folder, in the order in which they ended."""
    return read_lines(folder / MODEL_LOG, ModelCall)


def latest_usage(folder: Path, recorded: Usage) -> Usage:
    """For an attempt whose runner was killed. Its record lags the log, unless the log is full."""
    logged = Usage(cost_usd=None if recorded.cost_usd is None else 0)
    with suppress(DataError, OSError):
        for call in read_model_calls(folder):
            logged += call.usage
    return logged if logged.requests > recorded.requests else recorded


class ModelLog:
    def __init__(self, folder: Path, blanker: Blanker) -> None:
        self._path = folder / MODEL_LOG
        self._blanker = blanker
        self._lock = threading.Lock()
        self._size = 0
        self._tools: set[tuple[tuple[str, ...], bool]] = set()
        self._path.touch()

    def add(self, call: ModelCall) -> None:
        """Once the log is full, only the first use of each of the provider's tools is added."""
        room = MAX_TEXT_LENGTH if self._size < MAX_BYTES_WITH_TEXT else 0
        changes = {
            "model": call.model and self.safe(call.model),
            "route": self.safe(call.route),
            "error": call.error and self.safe(call.error),
            "provider_tools": tuple(map(self.safe, call.provider_tools[:10])),
            "prompt": self.safe(call.prompt, room),
            "reply": self.safe(call.reply, room),
            "is_cut": call.is_cut or max(len(call.prompt), len(call.reply)) > room,
        }
        call = call.model_copy(update=changes)
        tools = (call.provider_tools, call.is_refused)
        with self._lock:
            is_first = tools not in self._tools and len(self._tools) < MAX_TOOL_NOTES
            if is_first:
                self._tools.add(tools)
            if is_first or self._size < MAX_LOG_BYTES:
                with self._path.open("ab") as log:
                    self._size += log.write(f"{call.model_dump_json()}\n".encode())

    def safe(self, text: str, room: int = MAX_NOTE_LENGTH) -> str:
        """Secrets are blanked first, because a cut could leave half of one."""
        if not text or not room:
            return ""
        text = valid_utf8(self._blanker.message(text))
        return text if len(text) <= room else f"{text[: room // 2]}\n[cut]\n{text[-room // 2 :]}"
