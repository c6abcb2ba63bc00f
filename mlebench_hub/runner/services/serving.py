"""What the services share: accepting connections, and one HTTP exchange on each."""

import resource
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from http.client import responses

import h11

BLOCK = 1 << 16
MAX_CONNECTIONS = 256  # per run; more must wait, so that one run cannot starve the runner
MAX_OPEN_FILES = 1 << 16
SOCKET_TIMEOUT = 60
LINGER_SECONDS = 5
KEEP_ALIVE_SECONDS = 30
# Without keep-alive probes, a firewall would forget a call that is silent for minutes.
KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), KEEP_ALIVE_SECONDS)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")  # the second is macOS's
    if hasattr(socket, name)
]

Handler = Callable[[socket.socket], None]


class Server:
    """Handles each connection to its listening sockets in a thread, until it is closed."""

    def __init__(self, handlers: dict[socket.socket, Handler]) -> None:
        _raise_open_file_limit()
        self._handlers = handlers
        self._connections: set[socket.socket] = set()
        self._changed = threading.Condition()
        self._is_closed = False
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._wake_writer.close()
        self._thread.join()
        for listener in (*self._handlers, self._wake_reader):
            listener.close()
        with self._changed:
            for connection in self._connections:
                hang_up(connection)
            self._changed.wait_for(lambda: not self._connections, timeout=1)

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._wake_reader, selectors.EVENT_READ)
            for listener in self._handlers:
                listener.setblocking(False)
                selector.register(listener, selectors.EVENT_READ, listener)
            while self._wait_for_room():
                for key, _ in selector.select():
                    if key.data:
                        self._accept_one(key.data)

    def _wait_for_room(self) -> bool:
        with self._changed:
            while len(self._connections) >= MAX_CONNECTIONS and not self._is_closed:
                self._changed.wait()
            return not self._is_closed

    def _accept_one(self, listener: socket.socket) -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            time.sleep(0.05)  # there are no free file descriptors at the moment
            return
        connection.setblocking(True)
        with self._changed:
            self._connections.add(connection)
        arguments = (self._handlers[listener], connection)
        threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, handler: Handler, connection: socket.socket) -> None:
        try:
            with suppress(OSError, h11.ProtocolError):  # the agent hung up, or did not send HTTP
                handler(connection)
        finally:
            with self._changed:
                connection.close()
                self._connections.discard(connection)
                self._changed.notify_all()


class Exchange:
    """The single request of a connection, and its response."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SOCKET_TIMEOUT)
        self.connection = connection
        self._parser = h11.Connection(h11.SERVER)
        try:
            request = self._next_event()
        except h11.RemoteProtocolError as error:
            self.answer(HTTPStatus(error.error_status_hint), "That is not a valid HTTP request.")
            raise
        if not isinstance(request, h11.Request):
            raise ConnectionAbortedError
        self.request = request
        self.headers = [(name.lower(), value) for name, value in request.headers.raw_items()]
        self._by_name = dict(self.headers)

    def header(self, name: bytes) -> str:
        return self._by_name.get(name, b"").decode("latin-1")

    def body(self) -> Iterator[bytes]:
        if self._parser.they_are_waiting_for_100_continue:
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        while isinstance(event := self._next_event(), h11.Data):
            yield bytes(event.data)

    @property
    def unread(self) -> bytes:
        return self._parser.trailing_data[0]

    def answer(self, status: HTTPStatus, text: str, content_type: str = "text/plain") -> None:
        self.send(status, [(b"Content-Type", content_type.encode())], f"{text}\n".encode())

    def write(self, event: h11.Event) -> None:
        """Send one part of a streamed response."""
        self.connection.sendall(self._parser.send(event) or b"")

    def send(self, status: int, headers: Iterable[tuple[bytes, bytes]], content: bytes) -> None:
        """Send a whole response."""
        own = [(b"Content-Length", b"%d" % len(content)), (b"Connection", b"close")]
        head = b"HTTP/1.1 %d %s\r\n" % (status, responses.get(status, "").encode())
        head += b"".join(b"%s: %s\r\n" % header for header in (*headers, *own))
        self.connection.sendall(head + b"\r\n" + content)
        # Read what the client still sends. Closing now would make it lose the response.
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(LINGER_SECONDS)
        deadline = time.monotonic() + LINGER_SECONDS
        while self.connection.recv(BLOCK) and time.monotonic() < deadline:
            pass

    def _next_event(self) -> object:
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(self.connection.recv(BLOCK))
        return event


def _raise_open_file_limit() -> None:
    """The usual 1,024 descriptors are too few for several busy agents."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def connect(host: str, port: int) -> socket.socket:
    connection = socket.create_connection((host, port), SOCKET_TIMEOUT)
    for option in KEEP_ALIVE:
        connection.setsockopt(*option)
    return connection


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        connection.shutdown(how)
