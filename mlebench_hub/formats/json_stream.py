"""Reading a large JSON document a record at a time.

The values are decoded by `json`, since streaming parsers refuse the `NaN` that Python writes.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

BLOCK_CHARACTERS = 1 << 20
MAX_RECORD_SIZE = 64 << 20

_SPACE = re.compile(r"[ \t\r\n]*")
_DELIMITED = re.compile(r"[ \t\r\n]*[,:\]}]")
_DECODER = json.JSONDecoder()


def stream_lists(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Each item of each list in an object, with the list's key. Other values are skipped."""
    for key, value in stream_members(stream, "utf-8-sig"):
        if isinstance(value, Iterator):
            yield from ((key, item) for item in value)


def stream_members(stream: IO[bytes], encoding: str) -> Iterator[tuple[str, Any]]:
    """Each key of an object and its value. A list is an iterator, which must be read to its end."""
    with io.TextIOWrapper(stream, encoding=encoding) as decoded:
        text = _Text(decoded)
        for _ in text.entries("{", "}"):
            key = text.value()
            text.take(":")
            is_list = text.peek() == "["
            yield key, (text.value() for _ in text.entries("[", "]")) if is_list else text.value()
        decoded.read()  # a zip's member is checked on reaching its end


class _Text:
    """A position in a document, of which only the block around it is held."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._block = ""
        self._at = 0

    def entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each entry of a list or an object, for the caller to read it."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take("," + closing) == ",":
            yield

    def peek(self) -> str:
        while True:
            self._at = _SPACE.match(self._block, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._block):
                return self._block[self._at]
            self._read_on()

    def take(self, expected: str) -> str:
        if (mark := self.peek()) not in expected:
            raise ValueError(f"its JSON has {mark} in place of {' or '.join(expected)}")
        self._at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._block, self._at)
            except json.JSONDecodeError:
                end = len(self._block)
            if _DELIMITED.match(self._block, end):  # else a number may go on in the next block
                self._at = end
                return value
            self._read_on()

    def _read_on(self) -> None:
        rest = self._block[self._at :]
        more = self._stream.read(max(BLOCK_CHARACTERS, len(rest)))
        if not more or len(rest) > MAX_RECORD_SIZE:
            raise ValueError("its JSON is malformed or cut short")
        self._block, self._at = rest + more, 0
