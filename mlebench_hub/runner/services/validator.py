"""The validator's HTTP side. It runs in the runner, so that labels never enter a sandbox."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from mlebench_hub.common.wording import format_size
from mlebench_hub.runner.services.hosts import VALIDATOR_PORT
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.serving import Exchange

BURST = 20  # validations in a row; after those, one every SECONDS_BETWEEN
SECONDS_BETWEEN = 2
ROOM_FOR_HEADERS = 1 << 16
MOST_FIELDS = 16


class HttpError(Exception):
    def __init__(self, status: HTTPStatus, words: str) -> None:
        self.status = status
        self.words = words


class ValidatorServer:
    """Answers one run's requests, and judges one file at a time."""

    def __init__(self, validate: Callable[[Path], str | None], largest_upload: int) -> None:
        """`validate` says why a file is invalid, in words that are safe for the agent."""
        self._validate = validate
        self._largest_upload = largest_upload

    def open(self, loopback: Loopback) -> dict[str, str]:
        self._upload = loopback.scratch / "submission.csv"
        self._turn = threading.Lock()
        self._rate = threading.Lock()
        self._rested_at = 0.0
        return {"VALIDATOR_URL": f"http://localhost:{loopback.listen(VALIDATOR_PORT, self)}"}

    def __call__(self, connection: socket.socket) -> None:
        exchange = Exchange(connection)
        try:
            status, answer = HTTPStatus.OK, self._answer(exchange)
        except HttpError as refusal:
            status, answer = refusal.status, {"result": refusal.words}
        exchange.answer(status, json.dumps(answer), "application/json")

    def _answer(self, exchange: Exchange) -> dict[str, str]:
        route = (exchange.request.method, exchange.request.target.partition(b"?")[0].rstrip(b"/"))
        if route == (b"GET", b"/health"):
            return {"status": "running"}
        if route != (b"POST", b"/validate"):
            raise HttpError(HTTPStatus.NOT_FOUND, "There are only POST /validate and GET /health.")
        self._check_rate()
        self._check_size(int(exchange.header(b"content-length") or 0) - ROOM_FOR_HEADERS)
        with self._turn:
            try:
                self._receive(exchange)
                return {"result": self._verdict()}
            finally:
                self._upload.unlink(missing_ok=True)

    def _check_rate(self) -> None:
        with self._rate:
            now = time.monotonic()
            rested_at = max(self._rested_at, now) + SECONDS_BETWEEN
            if rested_at - now > BURST * SECONDS_BETWEEN:
                words = f"Too many requests. Try again in {SECONDS_BETWEEN} seconds."
                raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, words)
            self._rested_at = rested_at

    def _check_size(self, size: int) -> None:
        if size > self._largest_upload:
            limit = format_size(self._largest_upload)
            words = f"Submission invalid! The file is too large: the limit is {limit}."
            raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, words)

    def _receive(self, exchange: Exchange) -> None:
        field, is_found = None, False
        with self._upload.open("wb") as upload:
            for part in self._form_parts(exchange):
                if isinstance(part, MultipartSegment):
                    field = None if is_found else part.name
                    is_found = is_found or field == "file"
                elif part and field == "file":
                    self._check_size(upload.tell() + len(part))
                    upload.write(part)
        if not is_found:
            raise _no_file()

    def _form_parts(self, exchange: Exchange) -> Iterator[MultipartSegment | bytes | None]:
        _, options = parse_options_header(exchange.header(b"content-type"))
        boundary, size = options.get("boundary"), 0
        if not boundary:
            raise _no_file()
        try:
            parser = PushMultipartParser(boundary, max_segment_count=MOST_FIELDS)
            for block in exchange.body():
                size += len(block)
                self._check_size(size - ROOM_FOR_HEADERS)
                yield from parser.parse(block)
            parser.close()
        except (MultipartError, ValueError):
            raise _no_file() from None

    def _verdict(self) -> str:
        try:
            fault = self._validate(self._upload)
        except Exception:  # its words could quote the answers
            words = "The validator could not judge this file."
            raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, words) from None
        if fault is None:
            return "Submission is valid."
        return f"Submission invalid! {fault.replace(str(self._upload), self._upload.name)}"


def _no_file() -> HttpError:
    words = "Submission invalid! Post the file as the multipart field 'file'."
    return HttpError(HTTPStatus.BAD_REQUEST, words)
