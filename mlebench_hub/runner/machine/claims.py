"""Claiming a GPU or a core, so that other runs on this machine leave it alone."""

import errno
import socket
from contextlib import ExitStack


def claim(name: str, claims: ExitStack) -> bool:
    """Hold a name until `claims` is closed or the process dies. False if it is already held.

    The name is an abstract Unix socket's. Unlike a lock file, that works across all users.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0mlebench-hub-{name}")
    except OSError as error:
        holder.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    claims.enter_context(holder)
    return True
