"""What the validator and the proxy share: accepting connections, and one HTTP exchange on each."""

import resource
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus

import h11

BLOCK = 1 << 16
MOST_CONNECTIONS = 256  # of one run; further ones wait, so that it cannot starve the runner
DESCRIPTORS = 1 << 16
PATIENCE_SECONDS = 60
LINGER_SECONDS = 5

Handler = Callable[[socket.socket], None]


class Server:
    """Serves each connection to its listening sockets in a thread, until it is closed."""

    def __init__(self, handlers: dict[socket.socket, Handler]) -> None:
        _allow_many_connections()
        self._handlers = handlers
        self._connections: set[socket.socket] = set()
        self._change = threading.Condition()
        self._is_closed = False
        self._alarm, self._bell = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._change.notify_all()
        self._bell.close()
        self._thread.join()
        for listener in (*self._handlers, self._alarm):
            listener.close()
        with self._change:
            for connection in self._connections:
                hang_up(connection)
            self._change.wait_for(lambda: not self._connections, timeout=1)

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._alarm, selectors.EVENT_READ)
            for listener in self._handlers:
                listener.setblocking(False)
                selector.register(listener, selectors.EVENT_READ, listener)
            while self._wait_for_room():
                for key, _ in selector.select():
                    if key.data:
                        self._admit(key.data)

    def _wait_for_room(self) -> bool:
        with self._change:
            self._change.wait_for(
                lambda: self._is_closed or len(self._connections) < MOST_CONNECTIONS
            )
            return not self._is_closed

    def _admit(self, listener: socket.socket) -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            time.sleep(0.05)  # out of descriptors, for now
            return
        connection.setblocking(True)
        with self._change:
            self._connections.add(connection)
        arguments = (self._handlers[listener], connection)
        threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, handler: Handler, connection: socket.socket) -> None:
        try:
            with suppress(OSError, h11.ProtocolError):  # the agent hung up, or spoke no HTTP
                handler(connection)
        finally:
            with self._change:
                connection.close()
                self._connections.discard(connection)
                self._change.notify_all()


class Exchange:
    """The one request of a connection, and its answer."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(PATIENCE_SECONDS)
        self.connection = connection
        self._parser = h11.Connection(h11.SERVER)
        request = next_event(self._parser, connection)
        if not isinstance(request, h11.Request):
            raise ConnectionAbortedError
        self.request = request

    def header(self, name: bytes) -> str:
        return dict(self.request.headers).get(name, b"").decode("latin-1")

    def body(self) -> Iterator[bytes]:
        if self._parser.they_are_waiting_for_100_continue:
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        while isinstance(event := next_event(self._parser, self.connection), h11.Data):
            yield bytes(event.data)

    @property
    def unread(self) -> bytes:
        return self._parser.trailing_data[0]

    def answer(self, status: HTTPStatus, text: str, content_type: str = "text/plain") -> None:
        content = f"{text}\n".encode()
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {content_type}\r\n"
            f"Content-Length: {len(content)}\r\nConnection: close\r\n\r\n"
        )
        self.connection.sendall(head.encode() + content)
        self.linger()

    def linger(self) -> None:
        """Take what the client still sends: closing on it would lose it the answer."""
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(LINGER_SECONDS)
        deadline = time.monotonic() + LINGER_SECONDS
        while self.connection.recv(BLOCK) and time.monotonic() < deadline:
            pass


def next_event(parser: h11.Connection, connection: socket.socket) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(connection.recv(BLOCK))
    return event


def _allow_many_connections() -> None:
    """The usual 1,024 descriptors are too few for several busy agents."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        connection.shutdown(how)
