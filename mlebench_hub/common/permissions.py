"""Giving a Unix group access to what one of its members creates, whatever their umask is.

A folder is shared if it has the setgid bit. The group gets the same rights to what we create in it
as it has to the folder. In any other folder, the umask decides.
"""

import os
import pwd
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ACL = "system.posix_acl_access"
_EXECUTABLE = 0o111


def group_rights(folder: Path) -> int:
    """The group's permission bits if the folder is shared, and 0 otherwise."""
    mode = folder.stat().st_mode
    return mode & stat.S_IRWXG if mode & stat.S_ISGID else 0


def make_shared_folder(folder: Path, mode: int = 0o777) -> None:
    """Create a folder and its parents, unless they exist."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        share(folder, group_rights(folder.parent))


def share(path: str | Path, rights: int) -> None:
    """Add the group's rights, but none that the owner lacks. Another user's file stays as it is."""
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if not stat.S_ISLNK(mode) and (missing := rights & (mode >> 3) & ~mode):
            os.chmod(path, mode | missing)


def share_tree(root: Path, rights: int) -> None:
    for path in _paths_from(root) if rights else ():
        share(path, rights)


def is_open_to_group_only(path: Path) -> bool:
    mode = path.stat().st_mode if path.exists() else 0
    return bool(mode & stat.S_IRGRP) and not mode & stat.S_IRWXO


def copy_access(template: Path, root: Path) -> None:
    """Give a file or a tree the group, the permissions and the ACL of the folder `template`."""
    status, acl = template.stat(), None
    if sys.platform == "linux":
        with suppress(OSError):  # it has no ACL
            acl = os.getxattr(template, _ACL)
    file_mode = status.st_mode & 0o777 & ~_EXECUTABLE
    for path in _paths_from(root):
        with suppress(PermissionError):  # it is another user's, or we are not in that group
            os.chown(path, -1, status.st_gid)  # first, so that no other group ever has access
            if sys.platform == "linux" and acl:
                os.setxattr(path, _ACL, acl)
            os.chmod(path, status.st_mode if os.path.isdir(path) else file_mode)


def owner_of(path: Path) -> str:
    uid = path.lstat().st_uid
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return f"user {uid}"


def _paths_from(root: Path) -> Iterator[str]:
    yield str(root)
    for parent, folders, files in os.walk(root):
        yield from (f"{parent}/{name}" for name in (*folders, *files))
