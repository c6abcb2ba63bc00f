"""An agent's only way out: an HTTP proxy that reaches only allowed hosts and logs each attempt."""

import re
import socket
import threading
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

import h11
import psutil

from mlebench_hub.groups.logs import NetworkLog
from mlebench_hub.groups.plan import Network
from mlebench_hub.runner.services.hosts import LOOPBACK, VALIDATOR_PORT, Address, parse_address
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.serving import BLOCK, SOCKET_TIMEOUT, Exchange, connect, hang_up
from mlebench_hub.runner.services.site_proxy import SiteProxy, site_proxy

URL = re.compile(r"http://(?:[^/?#]*@)?(?P<address>[^/?#]+)/?(?P<path>[^#]*)", re.IGNORECASE)
DROPPED_HEADERS = (b"connection", b"expect", b"host", b"keep-alive", b"proxy-", b"upgrade")


class Proxy:
    def __init__(self, network: Network, log_file: Path) -> None:
        self._mode = network.mode
        self._allowed = list(filter(None, map(parse_address, network.allowed_hosts)))
        self._log_file = log_file
        self._forwarded: set[int] = set()

    def open(self, loopback: Loopback) -> dict[str, str]:
        self._loopback, self._log = loopback, NetworkLog(self._log_file)
        if self._mode == "none":
            # A proxy that the image or the config names must not get the services' requests.
            names = ["no_proxy", "NO_PROXY"] if loopback.has_own_network else []
            return dict.fromkeys(names, f"localhost,{LOOPBACK},::1")
        for port in self._host_ports() if loopback.has_own_network else ():
            if self.allows(Address(LOOPBACK, port)):
                with suppress(OSError):  # a port under 1024 is reached only through the proxy
                    self._forwarded.add(loopback.listen(port, partial(self._forward, port)))
        url = f"http://{LOOPBACK}:{loopback.listen(0, self)}"
        # Loopback goes through the proxy too, so that a refused port of the host's is logged.
        variables = {"http_proxy": url, "https_proxy": url, "no_proxy": ""}
        variables |= {name.upper(): value for name, value in variables.items()}
        return variables | {"NODE_USE_ENV_PROXY": "1"}  # or Node.js ignores the others

    def allows(self, address: Address) -> bool:
        if address.is_loopback and address.port == VALIDATOR_PORT:
            return False
        return self._mode == "open" or any(allowed.covers(address) for allowed in self._allowed)

    def __call__(self, client: socket.socket) -> None:
        exchange = Exchange(client)
        is_tunnel = exchange.request.method == b"CONNECT"
        target = exchange.request.target.decode("latin-1")
        url = None if is_tunnel else URL.match(target)
        named = parse_address(target if is_tunnel else url["address"] if url else "")
        if named is None:
            exchange.answer(HTTPStatus.BAD_REQUEST, "Ask for an http:// URL, or CONNECT HOST:PORT.")
            return
        port = named.port or (443 if is_tunnel else 80)
        address, via = Address(named.host, port), None
        is_inside = address.is_loopback and port not in self._forwarded
        server = self._loopback.connect(port) if is_inside else None
        if server is None and not self.allows(address):
            self._log.add(address.host, port, allowed=False, reached=False)
            exchange.answer(HTTPStatus.FORBIDDEN, f"{address} is not an allowed host.")
            return
        try:
            if server is None:
                server, via = self._connect(address, is_tunnel)
        except OSError:
            exchange.answer(HTTPStatus.BAD_GATEWAY, f"{address} cannot be reached.")
            return
        with server:
            if url:
                _forward_request(exchange, server, named, url["path"], via)
            else:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                server.sendall(exchange.unread)
                _splice(client, server)

    def _host_ports(self) -> list[int]:
        """The allowed loopback ports. If all are allowed, those that are listening now."""
        ports = {address.port for address in self._allowed if address.is_loopback}
        if self._mode == "open" or None in ports:
            ports |= {
                connection.laddr.port
                for connection in psutil.net_connections("tcp")
                if connection.laddr
                and connection.status == psutil.CONN_LISTEN
                and connection.laddr.ip in (LOOPBACK, "0.0.0.0", "::1", "::")
            }
        return sorted(port for port in ports if port)

    def _forward(self, port: int, client: socket.socket) -> None:
        """Join a port of the sandbox's loopback to the same port of the host's."""
        with self._connect(Address(LOOPBACK, port), is_tunnel=True)[0] as server:
            _splice(client, server)

    def _connect(self, address: Address, is_tunnel: bool) -> tuple[socket.socket, SiteProxy | None]:
        """Connect, and log the attempt. Also returns the site's proxy, if one is used."""
        host, port, server = address.host, address.port or 0, None
        try:
            via = site_proxy("https" if is_tunnel else "http", address)
            if via is None:
                name = "localhost" if address.is_loopback else host  # on IPv4 or IPv6
                server = connect(name, port)
            else:
                server = via.tunnel(address) if is_tunnel else via.connect()
            return server, via
        finally:
            self._log.add(host, port, allowed=True, reached=server is not None)


def _forward_request(
    exchange: Exchange, server: socket.socket, address: Address, path: str, via: SiteProxy | None
) -> None:
    """Forward only one request, since a second could ask the site's proxy for another host."""
    request, writer = exchange.request, h11.Connection(h11.CLIENT)
    is_chunked = exchange.header(b"transfer-encoding")
    dropped = (*DROPPED_HEADERS, b"content-length") if is_chunked else DROPPED_HEADERS
    headers = [
        (b"Host", str(address).encode()),
        *(pair for pair in request.headers.raw_items() if not pair[0].lower().startswith(dropped)),
        (b"Connection", b"close"),
        *(via.headers if via else ()),
    ]
    target = f"http://{address}/{path}" if via else f"/{path}"
    server.settimeout(None)  # a model may think for a long time
    head = h11.Request(method=request.method, target=target.encode("latin-1"), headers=headers)
    server.sendall(writer.send(head))
    with suppress(BrokenPipeError, ConnectionResetError):  # a refusal may come before the end
        for block in exchange.body():
            server.sendall(writer.send(h11.Data(block)))
        server.sendall(writer.send(h11.EndOfMessage()))
    _splice(exchange.connection, server, response_only=True)


def _splice(client: socket.socket, server: socket.socket, *, response_only: bool = False) -> None:
    """Copy both ways, until the server is done."""
    for side in (client, server):
        side.settimeout(None)
        side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def copy_to_server() -> None:
        with suppress(OSError):
            while block := client.recv(BLOCK):
                if not response_only:
                    server.sendall(block)
        hang_up(server, socket.SHUT_WR)

    sender = threading.Thread(target=copy_to_server, daemon=True)
    sender.start()
    with suppress(OSError):
        while block := server.recv(BLOCK):
            client.sendall(block)
    hang_up(client, socket.SHUT_WR)
    sender.join(SOCKET_TIMEOUT)
    hang_up(client)
    hang_up(server)
    sender.join()
