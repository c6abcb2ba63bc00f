"""Claiming a GPU or a core, so that other runs on this machine leave it alone."""

import errno
import socket


def claim(name: str) -> socket.socket | None:
    """Hold a name until the socket is closed, or its process dies. None, if another holds it.

    The name is in Linux's abstract namespace. Unlike a lock file, that serves all users alike.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0mlebench-hub-{name}")
    except OSError as error:
        holder.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return holder
