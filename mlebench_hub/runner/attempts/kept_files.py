"""Blanking secrets in the files that an agent leaves. Call it only once the agent is gone."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO

from mlebench_hub.common.files import BLOCK, atomic_writer
from mlebench_hub.common.secrets import MIN_KEY_LENGTH, Blanker
from mlebench_hub.graders.judge import Judge
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import OUTPUTS, SUBMISSION, RunFolder, RunGroup, read_plan
from mlebench_hub.groups.known_secrets import declared_names, secrets_of
from mlebench_hub.groups.logs import NETWORK_LOG
from mlebench_hub.groups.records import RunRecord

MAX_SEARCHED_BINARY_BYTES = 256 << 20
_CONTROL_CODES = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f\xf8-\xff]|\0\0")


def blank_kept_files(
    run: RunFolder, record: RunRecord, secrets: list[str], more: list[Path]
) -> None:
    """What cannot be blanked is closed to other users."""
    if secrets:
        _KeptFiles(run, record.task, secrets).blank(_outputs(run) + more)


def blank_left_files(run: RunFolder, record: RunRecord) -> None:
    """For an attempt that another process ran, whose secrets may not be set here."""
    if any(name not in os.environ for name in declared_names([record])):
        for path in _outputs(run):
            _close(path)
    blank_kept_files(run, record, secrets_of(RunGroup(run.folder.parent), [record]), [])


def _outputs(run: RunFolder) -> list[Path]:
    names = (*OUTPUTS, run.snapshots.name, NETWORK_LOG)
    return [run.folder / name for name in names]


class _KeptFiles:
    def __init__(self, run: RunFolder, task: str, secrets: list[str]) -> None:
        self._run = run
        self._task = task
        self._secrets = secrets
        self._blanker = Blanker(secrets)

    def blank(self, roots: list[Path]) -> None:
        for root in filter(os.path.lexists, roots):
            pending = [root]
            while pending:
                try:
                    pending += self._visit(pending.pop())
                except OSError:  # a full disk, or a path that is too long
                    _close(root)

    def _visit(self, path: Path) -> list[Path]:
        """Returns what a folder holds. A link is never followed."""
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(mode | stat.S_IRWXU)
            return list(map(self._renamed, list(path.iterdir())))
        if stat.S_ISREG(mode):
            if path == self._run.folder / SUBMISSION or path.parent == self._run.snapshots:
                self._blank_submission(path)
            else:
                self._blank_file(path)
        return []

    def _renamed(self, path: Path) -> Path:
        name = self._blanker.text(path.name)
        if name == path.name or path == self._run.folder / SUBMISSION:
            return path
        while os.path.lexists(path.with_name(name)):
            name += "_"
        return path.rename(path.with_name(name))

    def _blank_file(self, path: Path) -> None:
        with _open(path) as file:
            head = file.read(8192)
            is_binary = b"\0" in head and _CONTROL_CODES.search(head)
            if is_binary and path.stat().st_size > MAX_SEARCHED_BINARY_BYTES:
                return
            if not self._blanker.is_in(_blocks(file)):
                return
            if is_binary:  # a shorter text would break a pickle or a database
                _close(path)
                return
            with atomic_writer(path, path.stat().st_mode & 0o777) as target:
                target.writelines(self._blanker.blocks(_blocks(file)))

    def _blank_submission(self, path: Path) -> None:
        """Everywhere, or else in the header alone, as far as the result stays the same."""
        draft = self._run.folder / ".blanked.csv"
        for secret in self._secrets:
            blanker = Blanker([secret])
            for is_header_only in (False, True):
                with _open(path) as file:
                    if not blanker.is_in(_blocks(file)):
                        break
                    file.seek(0)
                    blocks = [file.readline(BLOCK)] if is_header_only else _blocks(file)
                    with atomic_writer(draft, 0o600) as target:
                        target.writelines(chain(blanker.blocks(blocks), _rest(file)))
                try:
                    if self._scores_alike(path, draft, secret, is_header_only):
                        draft.chmod(path.stat().st_mode & 0o777)
                        draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
            with _open(path) as file:
                if len(secret) >= MIN_KEY_LENGTH and blanker.is_in(_blocks(file)):
                    _close(path)

    def _scores_alike(self, path: Path, draft: Path, secret: str, is_header_only: bool) -> bool:
        if self._judge is None:
            # Without labels, only a header is safe, and only from what is no column's name.
            return is_header_only and bool(re.fullmatch(r"[^\s,;\"]{16,}", secret))
        try:
            grades = [self._judge.grade(file) for file in (path, draft)]
        except Exception:
            return False
        return len({(one.score, one.reference_score, one.repaired_score) for one in grades}) == 1

    @cached_property
    def _judge(self) -> Judge | None:
        with suppress(Exception):  # nothing here may cost the run its result
            setup = read_plan(RunGroup(self._run.folder.parent)).setup
            return Judge(setup.catalog().get(self._task), setup.data_dir, setup.edition)
        return None


def _open(path: Path) -> IO[bytes]:
    if not os.access(path, os.R_OK):
        path.chmod(stat.S_IRUSR | stat.S_IWUSR)
    return open_agent_file(path.parent, path.name)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return _rest(file)


def _rest(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK), b"")


def _close(path: Path) -> None:
    with suppress(OSError):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & stat.S_IRWXU)
