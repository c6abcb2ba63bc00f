"""A sandbox's loopback ports. The sockets are in the sandbox's network; the runner serves them."""

import socket
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from mlebench_hub.runner.services.hosts import LOOPBACK
from mlebench_hub.runner.services.serving import SOCKET_TIMEOUT, Handler, Server


class Service(Protocol):
    """Something that an agent can call, such as the validator or the proxy."""

    def open(self, loopback: "Loopback") -> dict[str, str]:
        """Listen, and return the environment variables that tell the agent where."""


class Loopback:
    """Without `make_socket`, the agent shares the host's network, and services get free ports."""

    def __init__(
        self,
        services: Iterable[Service],
        scratch: Path,
        make_socket: Callable[[], socket.socket] | None,
    ) -> None:
        self.scratch = scratch  # for the services' files, out of the agent's reach
        self.has_own_network = make_socket is not None
        self.variables: dict[str, str] = {}
        self._make_socket = make_socket or socket.socket
        self._handlers: dict[socket.socket, Handler] = {}
        for service in services:
            self.variables |= service.open(self)
        self.close = Server(self._handlers).close

    def listen(self, port: int, handler: Handler) -> int:
        """Returns the port. Port 0 asks for any free port."""
        listener = self._make_socket()
        try:
            listener.bind((LOOPBACK, port if self.has_own_network else 0))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        self._handlers[listener] = handler
        return int(listener.getsockname()[1])

    def connect(self, port: int) -> socket.socket | None:
        """Reach a service, or one of the agent's own servers. None if nothing listens there."""
        ports = (listener.getsockname()[1] for listener in self._handlers)
        if not self.has_own_network and port not in ports:
            return None
        connection = self._make_socket()
        connection.settimeout(SOCKET_TIMEOUT)
        if connection.connect_ex((LOOPBACK, port)) == 0:
            return connection
        connection.close()
        return None
