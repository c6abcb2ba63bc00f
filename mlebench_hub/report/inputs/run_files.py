"""Small excerpts of an attempt's files, as plain text, however large or many the files are."""

import os
import re
import stat
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mlebench_hub.common.escapes import without_escapes
from mlebench_hub.common.secrets import Blanker, is_key_file
from mlebench_hub.errors import DataError
from mlebench_hub.groups.agent_files import agent_folder, open_agent_file
from mlebench_hub.groups.folder import RECORD
from mlebench_hub.groups.logs import CONSOLE_LOG, NETWORK_LOG, most_refused_hosts
from mlebench_hub.groups.model_log import MODEL_LOG, ModelCall

MAX_FOLDERS, MAX_ENTRIES_PER_FOLDER, MAX_FILES = 20, 2000, 100
MAX_HOSTS = 50
CALLS_PER_END, CALL_BYTES_PER_END = 20, 2 << 20
MARGIN = 4096  # is read past a cut and then dropped, because it may end in half of a secret
SOURCE_SUFFIXES = (".py", ".sh", ".r", ".ipynb", ".md", ".log")

CLOSED = "It is closed to other users, so it is not shown."
_CHANGES_DIRECTION = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Entry(NamedTuple):
    path: str  # in the attempt's folder
    size: int = 0
    changed_at: int = 0
    why_hidden: str | None = None


class Listing(NamedTuple):
    entries: list[Entry]
    is_complete: bool


class Excerpt(NamedTuple):
    entry: Entry
    start: str = ""
    end: str | None = None  # None if `start` is the whole file


class RunFiles:
    """Shows only what everyone who can read the attempt's record can also read in its folder."""

    def __init__(self, folder: Path, blanker: Blanker) -> None:
        self._folder = folder
        self._blanker = blanker
        self._record = (folder / RECORD).stat()
        self.page_mode = self._record.st_mode & 0o666
        self.console, self.calls, self.network = map(
            self._entry, (CONSOLE_LOG, MODEL_LOG, NETWORK_LOG)
        )
        self.code, self.logs = self._list("code"), self._list("logs")

    @property
    def state(self) -> object:
        """Changes whenever an excerpt may change."""
        return self.page_mode, self.console, self.calls, self.network, self.code, self.logs

    def plain(self, text: str) -> str:
        """Secrets are blanked last, because a colour may have been set in the middle of one."""
        text = _CHANGES_DIRECTION.sub(lambda found: ascii(found[0])[1:-1], without_escapes(text))
        return self._blanker.message(text)

    def excerpt(self, entry: Entry, head: int, tail: int, is_log: bool = False) -> Excerpt:
        """The first and the last bytes of a file."""
        if entry.why_hidden:
            return Excerpt(entry)
        try:
            start, end = self._ends(entry.path, head + MARGIN, tail + MARGIN)
        except OSError:
            return Excerpt(entry._replace(why_hidden="It cannot be read."))
        if b"\0" in start[:MARGIN] and not is_log:
            return Excerpt(entry._replace(why_hidden="It is not a text file."))
        first, last = (self.plain(part.decode(errors="replace")) for part in (start, end))
        if not end:
            return Excerpt(entry, _as_on_screen(first))
        first, last = first[:-MARGIN], last[MARGIN:]
        first, last = first.rpartition("\n")[0] or first, last.partition("\n")[2] or last
        return Excerpt(entry, _as_on_screen(first), _as_on_screen(last))

    def excerpts(self, listing: Listing, head: int, tail: int, budget: int) -> list[Excerpt]:
        """Files are shown until `budget` characters are used, and the others are only named."""
        found = []
        for entry in listing.entries:
            if budget <= 0 and not entry.why_hidden:
                entry = entry._replace(why_hidden="It is left out, to keep this page small.")
            found.append(excerpt := self.excerpt(entry, head, tail))
            budget -= len(excerpt.start) + len(excerpt.end or "")
        return found

    def model_calls(self) -> tuple[list[ModelCall], list[ModelCall]]:
        """All calls and nothing, or else the first and the last ones."""
        start = end = b""
        if self.calls and not self.calls.why_hidden:
            with suppress(OSError):
                start, end = self._ends(MODEL_LOG, CALL_BYTES_PER_END, CALL_BYTES_PER_END)
        first, last = start.split(b"\n")[:-1], end.split(b"\n")[1:-1]
        if not end and len(first) <= 2 * CALLS_PER_END:
            return _calls(first), []
        return _calls(first[:CALLS_PER_END]), _calls((last or first)[-CALLS_PER_END:])

    def refused_hosts(self) -> dict[str, int]:
        if not self.network or self.network.why_hidden:
            return {}
        return most_refused_hosts(self._folder / NETWORK_LOG, self._blanker, MAX_HOSTS)

    def _ends(self, path: str, head: int, tail: int) -> tuple[bytes, bytes]:
        """The whole file and nothing, or else its two ends."""
        with open_agent_file(self._folder, path) as file:
            if (size := os.fstat(file.fileno()).st_size) <= head + tail:
                return file.read(size), b""
            start = file.read(head)
            file.seek(size - tail)
            return start, file.read(tail)

    def _entry(self, path: str) -> Entry | None:
        """Its folder must be known to be a plain one."""
        try:
            status = os.lstat(f"{self._folder}/{path}")
        except OSError:
            return None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return Entry(path, why_hidden="It is a link or a special file, so it was not opened.")
        if not self._is_open(status):
            return Entry(path, why_hidden=CLOSED)
        if is_key_file(self._folder / path):
            return Entry(path, why_hidden="Files of this name hold keys, so it is not shown.")
        return Entry(path, status.st_size, status.st_mtime_ns)

    def _is_open(self, status: os.stat_result) -> bool:
        readers = self._record.st_mode & (stat.S_IRGRP | stat.S_IROTH)
        if readers and status.st_gid != self._record.st_gid:
            readers |= stat.S_IROTH
        needed = readers | (readers >> 2 if stat.S_ISDIR(status.st_mode) else 0)
        return status.st_mode & needed == needed

    def _list(self, top: str) -> Listing:
        """Source files come first, and those near the top before the deeper ones."""
        folders, paths, is_complete = deque([top]), [], True
        for _ in range(MAX_FOLDERS):
            if not folders or not (entry := self._entry(folder := folders.popleft())):
                continue
            if entry.why_hidden:
                paths.append(folder)
                continue
            try:
                with agent_folder(self._folder, folder) as opened, os.scandir(opened) as scan:
                    found = islice(scan, MAX_ENTRIES_PER_FOLDER)
                    children = {one.name: one.is_dir(follow_symlinks=False) for one in found}
            except OSError:
                children, is_complete = {}, False
            is_complete &= len(children) < MAX_ENTRIES_PER_FOLDER
            for name in sorted(children.keys() - {".git", "__pycache__"}):
                (folders if children[name] else paths).append(f"{folder}/{name}")
        paths.sort(key=lambda path: PurePosixPath(path).suffix.lower() not in SOURCE_SUFFIXES)
        entries = list(filter(None, map(self._entry, paths[:MAX_FILES])))
        entries.sort(key=lambda entry: entry.why_hidden is not None)
        return Listing(entries, is_complete and not folders and len(paths) <= MAX_FILES)


def _as_on_screen(text: str) -> str:
    """Of a progress bar, which returns to the start of its line, only the last state stays."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def _calls(lines: list[bytes]) -> list[ModelCall]:
    calls = []
    for line in lines:
        with suppress(DataError):  # a damaged line must not cost the page
            calls.append(ModelCall.parse(line, MODEL_LOG, hint=""))
    return calls
