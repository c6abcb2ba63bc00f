"""The one way in which this package calls a language model: the host's key and the site's proxy."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import httpx2

from mlebench_hub.common.secrets import (
    Blanker,
    typed_secrets,
    without_placeholders,
    without_secrets,
)
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.models import PROVIDERS, ModelServer, ProviderName
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.services.hosts import Address
from mlebench_hub.runner.services.serving import KEEP_ALIVE
from mlebench_hub.runner.services.site_proxy import site_proxy

ANTHROPIC_VERSION = "2023-06-01"
CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 128 << 20  # a full batch of embeddings
MAX_REASON_LENGTH = 400
UNREACHABLE, SILENT = 502, 504

_OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}

UNKNOWN_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|^model: "
    r"|\bmodel\b.{0,200}(not found|does not exist|not a valid model)",
    re.IGNORECASE,
)
# Servers disagree on the status of these, so their words decide.
_CAUSED_BY_PROMPT = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|request[ _]too[ _]large"
    r"|moderation|content[ _](policy|filter)",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(r"credit balance|usage limits|api key not valid", re.IGNORECASE)


class ModelFailure(Exception):
    """A request that got no usable reply. The reason holds no key."""

    def __init__(self, status: int, reason: str, *, has_answered: bool = True) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = " ".join(reason.split())[:MAX_REASON_LENGTH].rstrip(".")
        self.has_answered = has_answered
        self.retry_after: float | None = None  # seconds, if the server named them

    def __str__(self) -> str:
        return f"{self.reason} (status {self.status})" if self.has_answered else self.reason

    @property
    def is_servers_fault(self) -> bool:
        """False if another request could have succeeded, as with a prompt that is too long."""
        if _CAUSED_BY_PROMPT.search(self.reason):
            return False
        if self.status in (400, 404):
            return bool(UNKNOWN_MODEL.search(self.reason) or _NO_ACCESS.search(self.reason))
        return self.status in (401, 402, 403, 407) or self.is_temporary

    @property
    def is_temporary(self) -> bool:
        return self.status in (408, 429) or self.status >= 500


def public_url(url: str) -> str:
    """The address without its password or key. Raises `ValueError` if it is no web address."""
    try:
        parsed, parts = httpx2.URL(url), urlsplit(url)
    except httpx2.InvalidURL:
        raise ValueError from None
    if parsed.scheme not in ("http", "https") or not parsed.host or parts.port == 0 or " " in url:
        raise ValueError
    rest = without_secrets(parts.path.rstrip("/") + (parts.query and f"?{parts.query}"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{rest}"


def server_from_host(provider: ProviderName) -> ModelServer | None:
    variable = PROVIDERS[provider].url_variable
    if not (url := os.environ.get(variable, "").strip()):
        return None
    try:
        return ModelServer(url=public_url(url), is_from_variable=True)
    except ValueError:
        raise UsageError(
            f"{variable} is not an address that starts with http:// or https://.",
            hint="Correct it, or unset it.",
        ) from None


def full_url(provider: ProviderName, server: ModelServer) -> str:
    """The address to call now. Only the host's variable can add a password to it."""
    if server.is_from_variable and server_from_host(provider):
        return os.environ[PROVIDERS[provider].url_variable].strip()
    return server.url


def host_key(provider: ProviderName) -> str:
    return os.environ.get(PROVIDERS[provider].key_variable, "").strip()


class ModelClient:
    """It follows no redirect, which could take the key to another server, and logs nothing."""

    def __init__(self, provider: ProviderName, url: str) -> None:
        self.provider = provider
        self.url = public_url(url)
        address, key = httpx2.URL(url), host_key(provider)
        if not (key.isascii() and key.isprintable()):
            raise UsageError(
                f"{PROVIDERS[provider].key_variable} holds a character that no key has.",
                hint="Copy the key again, and set the variable to it alone.",
            )
        header = (
            {"x-api-key": key} if provider == "anthropic" else {"authorization": f"Bearer {key}"}
        )
        self._credentials = header if key else {}
        for name, variable in _OPENAI_ACCOUNT.items() if provider == "openai" else ():
            self._credentials |= {name: os.environ[variable]} if os.environ.get(variable) else {}
        secrets = [key, *typed_secrets(address.raw_path.decode())]
        if address.userinfo:
            login = base64.b64encode(f"{address.username}:{address.password}".encode()).decode()
            self._credentials["authorization"] = f"Basic {login}"
            secrets += [login, address.password or address.username]
        self.secrets = without_placeholders(secrets)
        self.blanker = Blanker(self.secrets)
        self._address = address.copy_with(username=None, password=None)
        self._root = address.path.rstrip("/")
        if provider == "anthropic":  # its client takes the address without /v1
            self._root = f"{self._root.removesuffix('/v1')}/v1"
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=16)
        self._transport = httpx2.HTTPTransport(
            proxy=_proxy_for(address), limits=limits, socket_options=KEEP_ALIVE
        )

    def close(self) -> None:
        self._transport.close()

    def send(
        self,
        method: str,
        route: str,
        body: bytes,
        *,
        timeout: float,
        headers: Iterable[tuple[bytes, bytes]] = (),
        query: Mapping[str, str] | None = None,
    ) -> httpx2.Response:
        """`route` is what follows /v1. The caller reads the reply in `failures`, and closes it."""
        sent = httpx2.Headers(list(headers))
        sent.setdefault("content-type", "application/json")
        sent.setdefault("user-agent", "mlebench-hub")
        if self.provider == "anthropic":
            sent.setdefault("anthropic-version", ANTHROPIC_VERSION)
        sent.update({**self._credentials, "content-length": str(len(body))})
        url = _with_path(self._address, self._root + route)
        waits = httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        request = httpx2.Request(
            method,
            url.copy_merge_params(query) if query else url,
            headers=sent,
            content=iter([body]),  # so that a long stream does not keep its prompt in memory
            extensions={"timeout": waits.as_dict()},
        )
        with self.failures():
            response = self._transport.handle_request(request)
        if 300 <= response.status_code < 400:
            response.close()
            target = response.headers.get("location", "").partition("?")[0].rpartition("@")[2]
            reason = self.blanker.message(f"the server redirects to {target or 'another address'}")
            raise ModelFailure(UNREACHABLE, reason, has_answered=False)
        return response

    def post(self, route: str, body: Mapping[str, Any], timeout: float) -> bytes:
        """The content of a successful reply. Anything else raises `ModelFailure`."""
        with closing(self.send("POST", route, json.dumps(body).encode(), timeout=timeout)) as reply:
            content = self.read(reply)
        if not reply.is_success:
            failure = self.failure(reply.status_code, content)
            for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
                if re.fullmatch(r"[0-9]+(\.[0-9]+)?", pause := reply.headers.get(name, "")):
                    failure.retry_after = float(pause) * unit
            raise failure
        return content

    def read(self, response: httpx2.Response) -> bytes:
        content = bytearray()
        with self.failures():
            for block in response.iter_bytes():
                content += block
                if len(content) > MAX_REPLY_BYTES:
                    raise ModelFailure(UNREACHABLE, "the reply is too large", has_answered=False)
        return bytes(content)

    def failure(self, status: int, content: bytes) -> ModelFailure:
        """With the server's own reason, in whichever of the usual forms it gave it."""
        reason: Any = content.decode(errors="replace")
        try:
            reason = json.loads(reason)
        except (ValueError, RecursionError):
            reason = reason[: 1 << 16]
        for key in ("error", "detail", "message"):
            reason = reason.get(key) or reason if isinstance(reason, dict) else reason
        return ModelFailure(status, self.blanker.message(str(reason or "no reason was given")))

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turns the errors of the network into `ModelFailure`."""
        try:
            yield
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            raise ModelFailure(
                SILENT, "the server gave no answer before the timeout", has_answered=False
            ) from None
        except httpx2.RequestError as error:
            why = self.blanker.message(str(error) or type(error).__name__)
            reason = f"the connection failed: {why}"
            raise ModelFailure(UNREACHABLE, reason, has_answered=False) from None


def client_for(setup: Setup, provider: ProviderName) -> ModelClient:
    return ModelClient(provider, full_url(provider, setup.model_servers[provider]))


@lru_cache
def _with_path(address: httpx2.URL, path: str) -> httpx2.URL:
    return address.copy_with(path=path)


def _proxy_for(address: httpx2.URL) -> httpx2.Proxy | None:
    try:
        proxy = site_proxy(address.scheme, Address(address.host, address.port))
    except OSError:
        raise UsageError(
            "The proxy that HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names cannot be used.",
            hint="Write it as http://HOST:PORT, or add the model's server to NO_PROXY.",
        ) from None
    if proxy is None:
        return None
    scheme = "https" if proxy.uses_tls else "http"
    return httpx2.Proxy(f"{scheme}://{Address(proxy.host, proxy.port)}", headers=proxy.headers)
