"""The site's own proxy, as the host's HTTP_PROXY, HTTPS_PROXY and NO_PROXY name it."""

import base64
import socket
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote

import h11
from requests.utils import get_environ_proxies, select_proxy
from urllib3.util import parse_url

from mlebench_hub.runner.services.hosts import Address
from mlebench_hub.runner.services.serving import connect


@dataclass(frozen=True)
class SiteProxy:
    host: str
    port: int
    uses_tls: bool
    headers: list[tuple[bytes, bytes]] = field(repr=False)

    def connect(self) -> socket.socket:
        connection = connect(self.host, self.port)
        if self.uses_tls:
            return ssl.create_default_context().wrap_socket(connection, server_hostname=self.host)
        return connection

    def tunnel(self, address: Address) -> socket.socket:
        target = str(address).encode()
        parser = h11.Connection(h11.CLIENT)
        headers = [(b"Host", target), *self.headers]
        request = h11.Request(method="CONNECT", target=target, headers=headers)
        connection = self.connect()
        try:
            connection.sendall(parser.send(request) + (parser.send(h11.EndOfMessage()) or b""))
            while (answer := parser.next_event()) is h11.NEED_DATA:
                parser.receive_data(connection.recv(1))  # later bytes belong to the tunnel
            if not isinstance(answer, h11.Response) or answer.status_code // 100 != 2:
                raise ConnectionRefusedError
        except (OSError, h11.ProtocolError):
            connection.close()
            raise ConnectionRefusedError from None
        return connection


def site_proxy(scheme: str, address: Address) -> SiteProxy | None:
    """The proxy for an address. This machine's own servers never go through one."""
    url = f"{scheme}://{address}"
    named = None if address.is_loopback else select_proxy(url, get_environ_proxies(url))
    if not named:
        return None
    try:
        proxy = parse_url(named if "://" in named else f"http://{named}")
    except ValueError:
        raise ConnectionRefusedError from None
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise ConnectionRefusedError
    headers = []
    if proxy.auth:
        credentials = base64.b64encode(unquote(proxy.auth).encode())
        headers.append((b"Proxy-Authorization", b"Basic " + credentials))
    uses_tls = proxy.scheme == "https"
    port = proxy.port or (443 if uses_tls else 80)
    return SiteProxy(proxy.host.strip("[]"), port, uses_tls, headers)
