"""Replacing secrets in a text, a stream or a record."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel, JsonValue

from mlebench_hub.common.secrets import MIN_KEY_LENGTH, WELL_KNOWN_KEY, typed_secrets

HIDDEN = "[secret]"
MIN_SECRET_LENGTH = 4  # blanking a shorter value would garble a log, and so reveal the value

# The fields of grades and findings that can quote an agent.
_QUOTING_FIELD = re.compile(r"(.*_)?errors?|note|message|reason|text")

Record = TypeVar("Record")


class Blanker:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Line by line, as a terminal may change the line ends.
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        forms = {form for line in lines if len(line) >= MIN_SECRET_LENGTH for form in _forms(line)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._bytes = [os.fsencode(form) for form in self._forms]
        self._longest = max(map(len, self._bytes), default=0)

    def is_in(self, blocks: Iterable[bytes]) -> bool:
        buffer = b""
        for block in blocks:
            buffer = buffer[-self._longest :] + block
            if any(form in buffer for form in self._bytes):
                return True
        return False

    def blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        pattern = re.compile(b"|".join(map(re.escape, self._bytes)) or b"(?!)")
        buffer = b""
        for block in blocks:
            buffer += block
            # What could be the start of a secret waits for the next block.
            cut = max(len(buffer) - self._longest, buffer.rfind(b"\n") + 1)
            if any(form in buffer for form in self._bytes):
                for match in pattern.finditer(buffer):
                    if match.start() < cut < match.end():
                        cut = match.end()
                yield pattern.sub(HIDDEN.encode(), buffer[:cut])
            else:
                yield buffer[:cut]
            buffer = buffer[cut:]
        yield pattern.sub(HIDDEN.encode(), buffer)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        return text

    def message(self, text: str) -> str:
        """Like `text`, but also blanks undeclared keys and secrets that `...` cuts short."""
        *truncated, rest = self.text(text).split("...")
        return re.sub(WELL_KNOWN_KEY, HIDDEN, "...".join([*map(self._blank_end, truncated), rest]))

    def record(self, value: Record, field: str = "") -> Record:
        """A grade or an audit with its messages blanked. Ids, paths and figures stay."""
        result: Any = value
        if isinstance(value, BaseModel):
            changes = {name: new for name, old in value if (new := self.record(old, name)) != old}
            result = value.model_copy(update=changes)
        elif isinstance(value, list):
            result = [self.record(item, field) for item in value]
        elif isinstance(value, str) and _QUOTING_FIELD.fullmatch(field):
            result = self.message(value)
        return result  # type: ignore[no-any-return]

    def _blank_end(self, text: str) -> str:
        for form in self._forms:
            start = text.find(form[:MIN_KEY_LENGTH], -len(form))
            if start >= 0 and form.startswith(text[start:]):
                return text[:start] + HIDDEN
        return text


def _forms(secret: str) -> set[str]:
    """The secret as programs write it into JSON, CSV, HTML, a URL or a host name."""
    raw = os.fsencode(secret)
    forms = {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace('"', '""')}
    forms |= {html.escape(secret), quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return forms | ({secret.lower()} if len(secret) >= 2 * MIN_KEY_LENGTH else set())


def without_secrets(value: JsonValue, key: str = "") -> JsonValue:
    """Blank the secrets in a config. A `${{ secrets.NAME }}` stays, as it reveals nothing."""
    if isinstance(value, dict):
        return {name: without_secrets(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, key) for item in value]
    for secret in sorted(typed_secrets(value, key), key=len, reverse=True):
        value = str(value).replace(secret, HIDDEN)
    return value
