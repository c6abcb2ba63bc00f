"""Choosing which file counts, and leaving it as `submission/submission.csv` for any tool."""

import os
import secrets
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.groups.agent_files import NotAPlainFile, agent_folder
from mlebench_hub.groups.folder import SUBMISSION, RunFolder
from mlebench_hub.runner.attempts.snapshots import Snapshots, SubmissionCopy

FOLDER, _, NAME = SUBMISSION.partition("/")
STILL_WRITING_SECONDS = 10


@dataclass(frozen=True)
class DeadlineCopy:
    """The submission at the moment when the time was up."""

    seconds: float
    copy: SubmissionCopy | None
    age: float

    @classmethod
    def capture(cls, snapshots: Snapshots, seconds: float) -> "DeadlineCopy":
        copy = snapshots.copy("limit")
        return cls(seconds, copy, snapshots.age_of(copy.version) if copy else 0.0)


def choose_final_submission(
    run: RunFolder, snapshots: Snapshots, limit: DeadlineCopy | None
) -> str | None:
    """Call it once the agent is gone. Returns a note for the record, if one is needed."""
    detail = set_aside_if_special(run)
    last = snapshots.copy("last")
    try:
        if limit:
            return _choose_at_deadline(run, snapshots, limit, last) or detail
        if last:
            snapshots.keep(last, snapshots.elapsed - snapshots.age_of(last.version), is_final=True)
        return detail
    finally:
        snapshots.discard("last")
        snapshots.discard("limit")


def set_aside_if_special(run: RunFolder) -> str | None:
    """Rename a link or a pipe, which a script that is less careful than we are would open."""
    with suppress(OSError):
        try:
            with agent_folder(run.folder, FOLDER) as folder:
                if stat.S_ISREG(os.lstat(NAME, dir_fd=folder).st_mode):
                    return None
                os.rename(NAME, _name_aside("not-a-file"), src_dir_fd=folder, dst_dir_fd=folder)
        except NotAPlainFile:
            (run.folder / FOLDER).rename(run.folder / _name_aside("not-a-folder"))
        return "Its submission was a link or a special file, and was not opened."
    return None


def _choose_at_deadline(
    run: RunFolder, snapshots: Snapshots, limit: DeadlineCopy, last: SubmissionCopy | None
) -> str | None:
    is_whole, on_time = snapshots.completeness.is_met_by, limit.copy
    if on_time and (limit.age > STILL_WRITING_SECONDS or is_whole(on_time)):
        is_changed = last is None or last.digest != on_time.digest
        if is_changed:
            _put_in_place(run, on_time.path)
        snapshots.keep(on_time, limit.seconds - limit.age, is_final=True)
        return "What it wrote after the time limit does not count." if is_changed else None
    if last and is_whole(last):
        snapshots.keep(last, limit.seconds, is_final=True)
        return "It finished writing its submission while it was being stopped."
    if (on_time or last) and snapshots.kept:
        _put_in_place(run, run.snapshots / snapshots.kept[-1].file)
        return "It was stopped halfway through writing, so its last whole submission counts."
    return None


def _put_in_place(run: RunFolder, source: Path) -> None:
    """What the agent left there stays, under another name."""
    (run.folder / FOLDER).mkdir(exist_ok=True)
    with agent_folder(run.folder, FOLDER) as folder:
        with suppress(FileNotFoundError):
            os.rename(NAME, _name_aside("late"), src_dir_fd=folder, dst_dir_fd=folder)
        descriptor = os.open(NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    with open(descriptor, "wb") as target, source.open("rb") as content:
        shutil.copyfileobj(content, target)


def _name_aside(why: str) -> str:
    return f"submission.{why}-{secrets.token_hex(4)}"
