"""Reading the text, the usage and the errors out of what the four APIs send."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mlebench_hub.groups.model_log import MAX_TEXT_LENGTH

MAX_REMEMBERED_TEXTS = 100_000
MAX_DEPTH = 12

_TEXT_KEYS = frozenset(
    {"system", "instructions", "messages", "input", "prompt", "content", "text", "output"}
    | {"choices", "message", "delta", "tool_calls", "function", "function_call", "arguments"}
    | {"partial_json", "thinking", "reasoning", "reasoning_content", "summary", "refusal"}
    | {"action", "command", "commands", "operation", "diff"}
)
_ENDS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_AGENTS_ERRORS = ("invalid_", "context_length", "request_too_large", "badrequest", "content_")


def texts_in(value: object, depth: int = 0) -> Iterator[str]:
    """What was said in a request or a reply, tool calls included, without ids and pictures."""
    if isinstance(value, str):
        if value:
            yield value
    elif isinstance(value, list) and depth < MAX_DEPTH:
        for item in value:
            yield from texts_in(item, depth + 1)
    elif isinstance(value, dict) and depth < MAX_DEPTH:
        for key, item in value.items():
            if key == "input" and isinstance(item, dict):  # a tool call of the messages API
                yield from [json.dumps(item, ensure_ascii=False)] if item else []
            elif key in _TEXT_KEYS:
                yield from texts_in(item, depth + 1)


class SeenTexts:
    """Each request repeats the conversation so far. This tells which of its texts are new."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, int]] = set()

    def new_in(self, texts: list[str]) -> list[str]:
        if len(self._seen) > MAX_REMEMBERED_TEXTS:
            self._seen = set()
        counts: Counter[int] = Counter()
        new = []
        for text in texts:
            counts[digest := hash(text)] += 1  # a text that is said again is new again
            if (key := (digest, counts[digest])) not in self._seen:
                self._seen.add(key)
                new.append(text)
        return new


class Reply:
    """A reply as far as it has come: a whole body, or the events of a stream."""

    def __init__(self) -> None:
        self.usage: dict[str, Any] = {}
        self.service_tier: str | None = None
        self.error: object = None
        self.length = 0  # of the text, in characters
        self.is_complete = False  # the model has said all, though the usage may still follow
        self.has_ended = False
        self._parts: dict[str, list[str]] = {}

    @property
    def texts(self) -> list[str]:
        return ["".join(parts) for parts in list(self._parts.values())]

    @property
    def error_status(self) -> int:
        """The status that an error inside a successful reply stands for."""
        error = self.error if isinstance(self.error, dict) else {}
        if isinstance(code := error.get("code"), int) and 400 <= code < 600:
            return code
        kinds = (str(error.get(key)).lower() for key in ("type", "code"))
        return 400 if any(kind.startswith(_AGENTS_ERRORS) for kind in kinds) else 500

    def read_body(self, body: dict[str, Any]) -> None:
        self._read_facts(body)
        said = {key: body.get(key) for key in ("choices", "output", "content")}
        for number, text in enumerate(texts_in(said)):
            self._add(str(number), text)
        self.is_complete = self.has_ended = True

    def read_event(self, event: dict[str, Any]) -> None:
        kind = str(event.get("type"))
        for holder in (event.get("message"), event.get("response"), event):
            if isinstance(holder, dict):
                self._read_facts(holder)
        if kind == "error" and not self.error:
            self.error = event
        choices = event.get("choices")
        for choice in choices if isinstance(choices, list) else ():
            if isinstance(choice, dict):
                self.is_complete |= bool(choice.get("finish_reason"))
                delta = choice.get("delta")
                for key, value in (delta if isinstance(delta, dict) else choice).items():
                    self._add(f"{choice.get('index')} {key}", "".join(texts_in({key: value})))
        if "audio" not in kind:
            part = str(event.get("index", event.get("output_index")))
            self._add(part, "".join(texts_in(event.get("delta"))))
        if kind in _ENDS:
            if not self.length and isinstance(event.get("response"), dict):
                self.read_body(event["response"])  # a server that sent no deltas
            self.is_complete = self.has_ended = True

    def _read_facts(self, holder: dict[str, Any]) -> None:
        if isinstance(usage := holder.get("usage"), dict):  # a later count wins, unless it is 0
            given = {key: one for key, one in usage.items() if one is not None}
            self.usage = given | self.usage | {key: one for key, one in given.items() if one}
        if isinstance(tier := holder.get("service_tier"), str):
            self.service_tier = tier
        self.error = holder.get("error") or self.error

    def _add(self, part: str, text: str) -> None:
        if text and self.length <= MAX_TEXT_LENGTH:
            self._parts.setdefault(part, []).append(text)
        self.length += len(text)
