"""The file operations of `init`. Like `init`, this module needs only a minimal Python."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

DATA = "/home/data"


class User:
    """A row of the image's /etc/passwd, which `pwd` cannot read with the host's libc."""

    def __init__(self, row: list[str], group: str) -> None:
        name, _, uid, gid, _, home, _ = row
        groups = _read_table("/etc/group", 4)
        self.uid = int(uid)
        self.gid = int(next((row[2] for row in groups if row[0] == group), group or gid))
        self.groups = [int(row[2]) for row in groups if name in row[3].split(",")]
        is_own = os.path.isdir(home) and os.stat(home).st_uid == self.uid
        if not is_own and not home.startswith("/home/"):  # such as /nonexistent, or none at all
            home = f"/home/{name}" if self.uid else "/root"
        self.variables = {"HOME": home, "USER": name, "LOGNAME": name}


def set_up_user(candidates: list[str], read_only: list[str]) -> User:
    """Give /home and /tmp to the first of these users that the image has."""
    user = _find_user(candidates)
    for folder in (user.variables["HOME"], "/tmp"):
        os.makedirs(folder, exist_ok=True)
    os.chmod("/tmp", 0o1777)
    for path, status in _walk("/home", read_only):
        if status.st_uid != user.uid:
            os.lchown(path, user.uid, user.gid)
        if stat.S_ISDIR(status.st_mode) and os.path.dirname(path) == "/home":
            os.chmod(path, status.st_mode | 0o755)  # the runner reads submissions as they come
    data = os.stat(DATA)
    if user.uid not in (0, data.st_uid) and not data.st_mode & stat.S_IROTH:
        if not data.st_mode & stat.S_IRGRP:
            raise OSError(
                "the image's user may not read the task's public/; run chmod -R a+rX on it"
            )
        user.groups.append(data.st_gid)
    return user


def _find_user(candidates: list[str]) -> User:
    """Each is written like a Dockerfile's USER: a name or a number, and optionally a group."""
    for text in candidates:
        user, _, group = text.partition(":")
        for row in _read_table("/etc/passwd", 7):
            if user in (row[0], row[2]):
                return User(row, group)
        if user.isdigit():
            return User([user, "", user, "0", "", "", ""], group)
    raise OSError(f"the image has no user {candidates[-1]}")


def _read_table(path: str, width: int) -> list[list[str]]:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as lines:
        return [row for line in lines if len(row := line.strip().split(":")) == width]
    return []


def _walk(top: str, skipped: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    """A folder and all below it, each folder before its content. Links are not followed."""
    pending = [top]
    while pending:
        if (path := pending.pop()) not in skipped:
            with suppress(OSError):
                status = os.lstat(path)
                yield path, status
                if stat.S_ISDIR(status.st_mode) and path not in skipped:
                    pending += [os.path.join(path, name) for name in os.listdir(path)]


def restore_ownership(folder: str, owner: os.stat_result | None = None) -> None:
    """Let the host's user read and delete what the agent left, and take away set-id bits."""
    for path, status in _walk(folder, []):
        with suppress(OSError):
            if owner:
                os.lchown(path, owner.st_uid, owner.st_gid)
            if not stat.S_ISLNK(status.st_mode):
                needed = 0o700 if stat.S_ISDIR(status.st_mode) else 0o600
                os.chmod(path, status.st_mode & 0o777 | needed)


def copy_missing(source: str, target: str) -> None:
    """Copy the files, folders and links that `target` lacks, as far as they can be read."""
    skipped: list[str] = []
    for path, status in _walk(source, skipped):
        copy = target + path.removeprefix(source)
        if os.path.lexists(copy):
            if os.path.islink(copy) or not os.path.isdir(copy):
                skipped.append(path)
        elif stat.S_ISDIR(status.st_mode):
            os.mkdir(copy)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), copy)
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            with open(path, "rb") as original, open(copy, "xb") as duplicate:
                while block := original.read(1 << 20):
                    duplicate.write(block)
            os.chmod(copy, status.st_mode & 0o777 | 0o600)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
