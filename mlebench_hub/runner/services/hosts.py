"""`--allow-host`: the hosts that an agent may reach."""

import ipaddress
import re
from typing import NamedTuple

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError

VALIDATOR_PORT = 5000
LOOPBACK = "127.0.0.1"
NAME = re.compile(r"(\*\.)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:\[\]]+))(?::(?P<port>[0-9]{1,5}))?")
MAX_ADDRESS_LENGTH = 260


class Address(NamedTuple):
    host: str
    port: int | None  # None means any port

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in (LOOPBACK, "localhost", "::1")

    def covers(self, other: "Address") -> bool:
        same_host = (
            other.host.endswith(self.host[1:])
            if self.host.startswith("*.")
            else self.host == other.host or (self.is_loopback and other.is_loopback)
        )
        return same_host and self.port in (None, other.port)


def parse_address(text: str) -> Address | None:
    """Parse and normalise `HOST[:PORT]`. Returns None if the text has another form."""
    match = len(text) <= MAX_ADDRESS_LENGTH and ADDRESS.fullmatch(text.lower())
    if not match:
        return None
    port = int(match["port"]) if match["port"] else None
    if port is not None and not 0 < port < 1 << 16:
        return None
    if match["ipv6"]:
        try:
            return Address(str(ipaddress.IPv6Address(match["ipv6"])), port)
        except ValueError:
            return None
    name = match["name"].removesuffix(".")
    return Address(name, port) if NAME.fullmatch(name) else None


def parse_host(text: str) -> str:
    """Check and normalise a value of `--allow-host`."""
    text = text.strip()
    address = parse_address(text)
    if address is None:
        meant = parse_address(text.split("://")[-1].split("/")[0]) if "://" in text else None
        shown = text.rpartition("@")[2].partition("?")[0]  # a pasted URL may hold a key
        raise UsageError(
            f"{quote(shown)} is not of the form HOST or HOST:PORT.",
            hint=f"Write it as in --allow-host {meant or 'api.example.org:443'}",
        )
    if address.is_loopback and address.port == VALIDATOR_PORT:
        raise UsageError(
            f"Cannot allow {address}: inside the sandbox, that address is the validator's.",
            hint="Move that server to another port.",
        )
    return str(address)
