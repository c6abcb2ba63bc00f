"""Downloading a huge zip over a connection that drops, in as many runs as it takes."""

import os
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import requests
import urllib3
from pydantic import BaseModel, ValidationError

from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import BLOCK, write_atomically
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import RepoError
from mlebench_hub.prepare import kaggle_client
from mlebench_hub.prepare.kaggle_client import Kaggle
from mlebench_hub.prepare.kaggle_errors import TransientError, transient_error
from mlebench_hub.prepare.raw_files import ZipFiles

_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


class _Version(BaseModel, frozen=True):
    """Which zip a partial file is the start of. Kaggle's own command keeps the same two fields."""

    validator: str | None
    size: int | None

    @classmethod
    def of(cls, response: requests.Response) -> "_Version":
        tag = response.headers.get("ETag", "")
        is_strong = tag and not tag.startswith("W/")  # If-Range does not accept weak tags
        length = response.headers.get("Content-Length", "")
        whole_size = int(length) if length.isdecimal() else None
        return cls(
            validator=tag if is_strong else response.headers.get("Last-Modified"),
            size=whole_size if response.status_code == 200 else _range_of(response)[1],
        )

    @classmethod
    def read(cls, marker: Path) -> "_Version | None":
        with suppress(FileNotFoundError, ValidationError):
            return cls.model_validate_json(marker.read_bytes())
        return None

    def continues(self, earlier: "_Version") -> bool:
        """Some servers ignore If-Range, so a part is checked here too."""
        same_size = earlier.size in (None, self.size)
        return same_size and self.validator in (None, earlier.validator)


class ZipDownload:
    """Fills the task's partial zip. `check_space` is told how many bytes are still to come."""

    def __init__(
        self, kaggle: Kaggle, task: Task, folder: TaskDir, check_space: Callable[[int], None]
    ) -> None:
        self._kaggle = kaggle
        self._task = task
        self._files = ZipFiles(folder)
        self._check_space: Callable[[int], None] | None = check_space
        self._link: requests.PreparedRequest | None = None
        self._position = self._furthest = 0  # of the bytes written in this run

    def run(self) -> Path:
        """Returns the whole zip, still under its partial name."""
        self._kaggle.with_retries(self._current_link)  # no file is moved unless we have access
        self._files.adopt_partial_of_kaggle_cli()
        while not self._kaggle.with_retries(self._advance):
            pass
        if not zipfile.is_zipfile(self._files.partial):
            self._files.discard_partial()
            raise RepoError(
                "What was downloaded from Kaggle is not a zip.",
                hint="Check for a proxy or a sign-in page in between, and run the command again.",
            )
        return self._files.partial

    def _current_link(self) -> requests.PreparedRequest:
        self._link = self._link or self._kaggle.link_to_zip(self._task)
        return self._link

    def _advance(self) -> bool:
        """Return whether the zip is complete. An error is raised only if no progress was made."""
        try:
            self._fetch_rest()
        except TransientError:
            if self._position <= self._furthest:
                self._link = None  # it may have expired
                raise
            self._furthest = self._position
            return False
        return True

    def _fetch_rest(self) -> None:
        known = _Version.read(self._files.marker)
        start = self._files.bytes_received() if known else 0
        if known and start == known.size:
            return
        headers = {"Accept-Encoding": "identity"}
        if known and start:
            headers["Range"] = f"bytes={start}-"
            headers |= {"If-Range": known.validator} if known.validator else {}
        link = self._current_link()
        try:
            with requests.request(
                str(link.method),
                str(link.url),
                data=link.body,
                headers={**link.headers, **headers},
                stream=True,
                timeout=kaggle_client.TIMEOUT_SECONDS,
            ) as response:
                self._receive(response, known, start)
        except _NETWORK_ERRORS as error:  # its text has the signed link
            raise TransientError(f"The download broke off ({type(error).__name__}).") from None

    def _receive(self, response: requests.Response, known: _Version | None, start: int) -> None:
        if response.status_code not in (200, 206, 416):
            raise transient_error(response, response.status_code)
        version = _Version.of(response)
        if response.status_code == 200:
            start = 0
            self._files.discard_partial()
        elif known is None or not version.continues(known) or _range_of(response)[0] != start:
            self._files.discard_partial()
            raise TransientError("The zip on Kaggle is not the one whose download was started.")
        if self._check_space:
            self._check_space((version.size or start) - start)
            self._check_space = None
        if not start:
            write_atomically(self._files.marker, version.model_dump_json().encode())
        self._write(response, start, version.size)

    def _write(self, response: requests.Response, start: int, size: int | None) -> None:
        descriptor = os.open(self._files.partial, os.O_WRONLY | os.O_CREAT, 0o600)  # it has labels
        with (
            open(descriptor, "wb") as stream,
            progress.bar(f"Downloading {self._task.id}", size and size - start) as advance,
        ):
            stream.seek(start)
            # Unlike `iter_content`, this loses nothing that had arrived before a drop.
            while block := response.raw.read1(BLOCK):
                advance(stream.write(block))
                stream.flush()
                self._position = stream.tell()
            if size not in (None, stream.tell()):
                raise TransientError("The download ended early.")
            os.fsync(descriptor)


def _range_of(response: requests.Response) -> tuple[int | None, int | None]:
    """Where a part starts, and the size of the whole."""
    found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    return (int(found[1]), int(found[2])) if found else (None, None)
