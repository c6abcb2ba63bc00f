"""The models' API on a sandbox's loopback. It holds the real key, and counts what a run uses."""

import hmac
import json
import re
import secrets
import socket
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any
from urllib.parse import parse_qsl, unquote

import h11
import httpx2

from mlebench_hub.common.wording import format_size
from mlebench_hub.groups.models import PROVIDERS, ProviderName
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.services.hosts import LOOPBACK
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.model_client import UNREACHABLE, ModelClient, ModelFailure
from mlebench_hub.runner.services.model_ledger import Call, Ledger
from mlebench_hub.runner.services.model_requests import ModelRequest, Refusal
from mlebench_hub.runner.services.serving import Exchange

MAX_REQUEST_BYTES = 32 << 20  # as much as Anthropic takes
MAX_EVENT_BYTES = 16 << 20
LARGE_REQUEST_BYTES = 2 << 20
MAX_LARGE_REQUESTS = 4  # more of them wait, which bounds the memory

_CONNECTION_HEADERS = (
    r"host|connection|keep-alive|te|trailer|upgrade|expect|date|server|alt-svc|location"
    r"|proxy-.*|.*-encoding|content-length|.*cookie"
)
_DROPPED_FROM_REPLY = re.compile(_CONNECTION_HEADERS.encode())
# Also dropped: the stand-in key, and headers that choose an account, a model or another server.
_DROPPED_FROM_REQUEST = re.compile(
    rf"{_CONNECTION_HEADERS}|.*(auth|api[-_]?key|model|provider|url|override|forwarded).*"
    r"|openai-(organization|project)|(x-)?(litellm|portkey|helicone|cf-aig)-.*".encode()
)
_MODEL_QUERY = ("beta", "api-version")
_ERROR_TYPES = {401: "authentication_error", 402: "billing_error", 403: "permission_error"}
_JSON = [(b"content-type", b"application/json")]
_STREAM = "text/event-stream"


class ModelGateway:
    def __init__(
        self,
        setup: Setup,
        clients: dict[ProviderName, ModelClient],
        ledger: Ledger,
        asked_for: Collection[str] = (),
    ) -> None:
        """`asked_for` names the variables that the agent's config refers to."""
        self._setup = setup
        self._clients = clients
        self._ledger = ledger
        self._asked_for = asked_for
        self._is_network_open = setup.network.mode == "open"
        self._large_requests = threading.Semaphore(MAX_LARGE_REQUESTS)
        self.key = f"sk-stand-in-{secrets.token_hex(16)}"

    def open(self, loopback: Loopback) -> dict[str, str]:
        url, first = f"http://{LOOPBACK}:{loopback.listen(0, self)}", self._setup.models[0]
        variables = {"MODEL": first.name, "MODEL_PROVIDER": first.provider}
        for name, provider in PROVIDERS.items():
            urls = (provider.url_variable, *provider.older_url_variables)
            own = dict.fromkeys(urls, url + provider.url_suffix) | {provider.key_variable: self.key}
            if name in self._clients or not own.keys().isdisjoint(self._asked_for):
                variables |= own
        return variables

    def __call__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        exchange = Exchange(connection)
        path, _, query = exchange.request.target.decode("latin-1").partition("?")
        path = re.sub(r"^(/+v1)+(?=/|$)", "", path).rstrip("/")
        provider: ProviderName = "anthropic" if exchange.header(b"anthropic-version") else "openai"
        request = ModelRequest(exchange.request.method.decode(), path, provider)
        call = Call(request)
        try:
            if not self._answer_locally(exchange, request):
                self._forward(exchange, call, query)
        except Refusal as refusal:
            self._ledger.refuse(call, refusal)
            exchange.send(refusal.status, _JSON, _error(refusal.status, str(refusal)))
        except ModelFailure as failure:
            self._ledger.end(call, failure)
            message = f"The model's server failed: {failure.reason}."
            exchange.send(failure.status, _JSON, _error(failure.status, message))

    def _answer_locally(self, exchange: Exchange, request: ModelRequest) -> bool:
        """What agents ask as they start. The server's own list would show models that they lack."""
        if request.path in ("", "/health", "/api/hello"):
            exchange.send(200, _JSON, b"{}")
            return True
        self._check_key(exchange)
        if request.method != "GET":
            return False
        listed = {model.name: _listing(model.name) for model in self._setup.models}
        name = unquote(request.path.removeprefix("/models/"))
        if exchange.header(b"upgrade"):  # this status makes clients use plain HTTP instead
            exchange.send(426, _JSON, _error(426, "There are no WebSockets here. Use POST."))
        elif request.path == "/models":
            page = {"object": "list", "data": list(listed.values()), "has_more": False}
            exchange.send(200, _JSON, json.dumps(page).encode())
        elif name in listed:
            exchange.send(200, _JSON, json.dumps(listed[name]).encode())
        elif request.path.startswith("/models/"):
            exchange.send(404, _JSON, _error(404, f"This run may call only {', '.join(listed)}."))
        else:
            return False
        return True

    def _check_key(self, exchange: Exchange) -> None:
        given = (exchange.header(name) for name in (b"authorization", b"x-api-key", b"api-key"))
        keys = (text.rpartition(" ")[2].encode() for text in given)
        if not any(hmac.compare_digest(key, self.key.encode()) for key in keys):
            variables = " or ".join(PROVIDERS[name].key_variable for name in self._clients)
            raise Refusal(401, f"That is not this run's key. Use the value of {variables}.")

    def _forward(self, exchange: Exchange, call: Call, query: str) -> None:
        call.request.check_route(self._is_network_open)
        with ExitStack() as held:
            response, hides_usage = self._send(exchange, call, query, held)
        client = self._clients[call.request.provider]
        headers = [
            (name, client.blanker.text(value.decode("latin-1")).encode("latin-1"))
            for name, value in response.headers.raw
            if not _DROPPED_FROM_REPLY.fullmatch(name.lower())
        ]
        with closing(response):
            kind = response.headers.get("content-type", "").lower()
            if response.is_success and kind.startswith(_STREAM):
                call.status, call.heard = response.status_code, time.monotonic()
                _Stream(exchange, client, self._ledger, call).relay(response, headers, hides_usage)
                return
            content = client.read(response)
        call.heard = time.monotonic()
        failure = _read_reply(client, call, response.status_code, content)
        call.status = response.status_code
        self._ledger.end(call, failure)
        exchange.send(call.status, headers, b"".join(client.blanker.blocks([content])))

    def _send(
        self, exchange: Exchange, call: Call, query: str, held: ExitStack
    ) -> tuple[httpx2.Response, bool]:
        """Also returns whether the reply has a chunk of usage that the agent did not ask for."""
        request, content = call.request, self._receive(exchange, held)
        request.read(content, exchange.header(b"content-type"))
        request.check(self._setup.models, self._is_network_open)
        changed, client = request.asking_for_usage(), self._clients[request.provider]
        self._ledger.begin(call)
        request.body = {}
        options: dict[str, Any] = {
            "timeout": self._setup.model_patience,
            "headers": [
                pair for pair in exchange.headers if not _DROPPED_FROM_REQUEST.fullmatch(pair[0])
            ],
            "query": {
                key: value
                for key, value in parse_qsl(query)
                if key in _MODEL_QUERY or not request.is_model_route
            },
        }
        if changed:
            response = client.send(request.method, request.path, changed, **options)
            if response.status_code not in (400, 422):
                return response, True
            with closing(response):
                said = client.read(response)
            if not re.search(rb"stream_options|include_usage", said):  # else it lacks that option
                return httpx2.Response(response.status_code, headers=_JSON, content=said), False
        return client.send(request.method, request.path, content, **options), False

    def _receive(self, exchange: Exchange, held: ExitStack) -> bytes:
        """The body, decompressed, because the checks must see what the server will see."""
        _check_size(int(exchange.header(b"content-length") or 0))
        blocks, content = exchange.body(), bytearray()
        if encoding := exchange.header(b"content-encoding"):
            headers = {b"content-encoding": encoding.encode("latin-1")}
            blocks = httpx2.Response(200, headers=headers, content=blocks).iter_bytes()
        try:
            for block in blocks:
                if len(content) <= LARGE_REQUEST_BYTES < len(content) + len(block):
                    held.enter_context(self._large_requests)
                content += block
                _check_size(len(content))
        except (httpx2.DecodingError, h11.RemoteProtocolError) as error:
            raise Refusal(400, f"The request's body cannot be read: {error}.") from None
        return bytes(content)


class _Stream:
    """Passes each event on at once. If the agent hangs up, it reads on to learn the usage."""

    def __init__(self, exchange: Exchange, client: ModelClient, ledger: Ledger, call: Call) -> None:
        self._exchange = exchange
        self._client = client
        self._ledger = ledger
        self._call = call
        self._is_agent_gone = False

    def relay(
        self, response: httpx2.Response, headers: list[tuple[bytes, bytes]], hides_usage: bool
    ) -> None:
        reply = self._call.reply
        self._write(h11.Response(status_code=200, headers=[*headers, (b"connection", b"close")]))
        source = httpx2.Response(
            200,
            headers={"content-type": _STREAM},
            content=self._blocks(response),
            request=httpx2.Request("POST", self._client.url),
        )
        failure = None
        try:
            with self._client.failures():
                for event in httpx2.EventSource(source, MAX_EVENT_BYTES):
                    self._relay_event(event, hides_usage)
        except ModelFailure as broken:
            failure = None if reply.is_complete else broken
        if not (failure or reply.error or reply.is_complete or not self._call.request.flavor):
            failure = ModelFailure(UNREACHABLE, "the stream ended too early", has_answered=False)
        self._ledger.end(self._call, _failure_inside(self._client, self._call) or failure)
        if failure and not reply.error:
            error = _error(failure.status, f"The model's server failed: {failure.reason}.")
            self._write(h11.Data(b"event: error\ndata: %s\n\n" % error))
        self._write(h11.EndOfMessage())

    def _blocks(self, response: httpx2.Response) -> Iterator[bytes]:
        for block in response.iter_bytes():
            self._call.heard = time.monotonic()
            if block.startswith(b":") and block.endswith(b"\n"):  # the parser drops comments
                self._write(h11.Data(b": keep-alive\n\n"))
            yield block

    def _relay_event(self, event: httpx2.ServerSentEvent, hides_usage: bool) -> None:
        reply, data = self._call.reply, _json_object(event.data) or {}
        reply.read_event(data)
        if event.data.strip() == "[DONE]":
            reply.is_complete = reply.has_ended = True
        if reply.has_ended or reply.error:
            self._ledger.end(self._call, _failure_inside(self._client, self._call))
        if hides_usage and data.get("usage") and not data.get("choices") and not reply.error:
            return  # a client that did not ask for this chunk may read its first choice
        lines = [] if event.event == "message" else [f"event: {event.event}"]
        lines += [f"data: {line}" for line in event.data.split("\n")]
        self._write(h11.Data(self._client.blanker.text("\n".join(lines) + "\n\n").encode()))

    def _write(self, event: h11.Event) -> None:
        if not self._is_agent_gone:
            try:
                self._exchange.write(event)
            except OSError:
                self._is_agent_gone = True


def _read_reply(
    client: ModelClient, call: Call, status: int, content: bytes
) -> ModelFailure | None:
    if status >= 400:
        return client.failure(status, content)
    if body := _json_object(content):
        call.reply.read_body(body)
    elif call.request.flavor:
        raise ModelFailure(UNREACHABLE, "the reply is not that of a model", has_answered=False)
    return _failure_inside(client, call)


def _failure_inside(client: ModelClient, call: Call) -> ModelFailure | None:
    reply = call.reply
    return (
        client.failure(reply.error_status, json.dumps(reply.error).encode())
        if reply.error
        else None
    )


def _json_object(text: str | bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(text), dict) else None
    return None


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise Refusal(
            413, f"The request is too large: the limit is {format_size(MAX_REQUEST_BYTES)}."
        )


def _error(status: int, message: str) -> bytes:
    """In a form that the clients of both providers read."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    error = {"type": kind, "message": message}
    return json.dumps({"type": "error", "error": error}).encode()


def _listing(name: str) -> dict[str, object]:
    openai = {"object": "model", "created": 0, "owned_by": "mlebench-hub"}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, **openai, **anthropic}
