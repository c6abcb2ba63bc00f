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

BURST = 20  # validations in a row; after those, one every REFILL_SECONDS
REFILL_SECONDS = 2
MAX_FORM_OVERHEAD = 1 << 16
MAX_FIELDS = 16
VALID = "Submission is valid."
NO_FILE = "Submission invalid! Post the file as the multipart field 'file'."


class HttpError(Exception):
    """Its arguments are the response's status and message."""


class ValidatorServer:
    """Answers one run's requests, and validates one file at a time."""

    def __init__(self, validate: Callable[[Path], str | None], max_upload: int) -> None:
        """`validate` says why a file is invalid, in a message that the agent may see."""
        self._validate = validate
        self._max_upload = max_upload

    def open(self, loopback: Loopback) -> dict[str, str]:
        self._upload = loopback.scratch / "submission.csv"
        self._upload_lock = threading.Lock()
        self._rate_lock = threading.Lock()
        self._refilled_at = 0.0
        port = loopback.listen(VALIDATOR_PORT, self)
        return {"VALIDATOR_URL": f"http://localhost:{port}", "GRADING_SERVER_PORT": str(port)}

    def __call__(self, connection: socket.socket) -> None:
        exchange = Exchange(connection)
        try:
            status, answer = HTTPStatus.OK, self._answer(exchange)
        except HttpError as error:
            status, message = error.args
            answer = {"result": message, "is_valid": False}
        exchange.answer(status, json.dumps(answer), "application/json")

    def _answer(self, exchange: Exchange) -> dict[str, str | bool]:
        route = (exchange.request.method, exchange.request.target.partition(b"?")[0].rstrip(b"/"))
        if route == (b"GET", b"/health"):
            return {"status": "running"}
        if route != (b"POST", b"/validate"):
            raise HttpError(HTTPStatus.NOT_FOUND, "There are only POST /validate and GET /health.")
        self._check_rate()
        self._check_size(int(exchange.header(b"content-length") or 0) - MAX_FORM_OVERHEAD)
        with self._upload_lock:
            try:
                self._receive(exchange)
                verdict = self._verdict()
                return {"result": verdict, "is_valid": verdict == VALID}
            finally:
                self._upload.unlink(missing_ok=True)

    def _check_rate(self) -> None:
        with self._rate_lock:
            now = time.monotonic()
            refilled_at = max(self._refilled_at, now) + REFILL_SECONDS
            if refilled_at - now > BURST * REFILL_SECONDS:
                message = f"Too many requests. Try again in {REFILL_SECONDS} seconds."
                raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, message)
            self._refilled_at = refilled_at

    def _check_size(self, size: int) -> None:
        if size > self._max_upload:
            limit = format_size(self._max_upload)
            message = f"Submission invalid! The file is too large: the limit is {limit}."
            raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)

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
            raise HttpError(HTTPStatus.BAD_REQUEST, NO_FILE)

    def _form_parts(self, exchange: Exchange) -> Iterator[MultipartSegment | bytes | None]:
        _, options = parse_options_header(exchange.header(b"content-type"))
        boundary, size = options.get("boundary"), 0
        if not boundary:
            raise HttpError(HTTPStatus.BAD_REQUEST, NO_FILE)
        try:
            parser = PushMultipartParser(boundary, max_segment_count=MAX_FIELDS)
            for block in exchange.body():
                size += len(block)
                self._check_size(size - MAX_FORM_OVERHEAD)
                yield from parser.parse(block)
            parser.close()
        except (MultipartError, ValueError):
            raise HttpError(HTTPStatus.BAD_REQUEST, NO_FILE) from None

    def _verdict(self) -> str:
        try:
            reason = self._validate(self._upload)
        except Exception:  # its message could quote the answers
            message = "The validator could not judge this file."
            raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message) from None
        if reason is None:
            return VALID
        return f"Submission invalid! {reason.replace(str(self._upload), self._upload.name)}"
