"""A scripted model server on loopback, with OpenAI's three APIs and Anthropic's messages.

`server.script(request)` decides each reply. The request is its JSON body, with these keys added:
`api` (chat, responses, embeddings or messages), `path`, `headers`, `authorization`, `tool_names`,
and `turn`, the number of tool results so far. The script returns one of:

    "words" or Say(...)   a reply, streamed if the request asks for that
    429 or Fail(...)      an error
    b"..."                a raw body with the status 200
    None                  no reply: the server hangs up

The runner's small first request never reaches the script. It goes to `server.probes`, and its
tokens are not counted. `server.failure = 503` makes every request fail, until it is None again.
"""

import gzip
import json
import socket
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import model_formats

HANG = "hang"  # as `server.failure`: no answer until the server is closed
APIS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/embeddings": "embeddings",
    "/v1/messages": "messages",
    "/v1/messages/count_tokens": "count_tokens",
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # (a tool's name, its arguments)
    input_tokens: int | None = None  # by default, these two follow from the length
    output_tokens: int | None = None
    cached_tokens: int = 0  # a part of the input
    reasoning_tokens: int = 0  # a part of the output
    has_usage: bool = True
    before_event: object = None  # called with each event's number; may return "cut" or an error


@dataclass
class Fail:
    status: int
    message: str = "It failed."
    headers: dict = field(default_factory=dict)


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


def answer(*quotes, reason="It says so."):
    """A model's words in an audit: a breach if it quotes anything."""
    return json.dumps({"reason": reason, "quotes": quotes, "rule_broken": bool(quotes)})


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"  # as Anthropic's client takes it
        self.url = f"{self.root}/v1"
        self.script = lambda request: answer()
        self.failure = None  # a status, a Fail, HANG, or a function from the request to those
        self.key = None  # if set, no other is accepted
        self.models = None  # if set, no others exist
        self.compresses = False
        self.requests, self.probes = [], []
        self.usage = Counter()  # requests, input_tokens and output_tokens of the replies
        self.usage_by_model = defaultdict(Counter)
        self.lock, self.closing = threading.Lock(), threading.Event()

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):
            raise


@contextmanager
def running_model():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append({"path": self.path, "api": None})
        self._send(200, b'{"object": "list", "data": []}')

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        request = self._described(json.loads(content))
        is_probe = b'"Reply with OK."' in content
        (self.server.probes if is_probe else self.server.requests).append(request)
        match self._failure(request) or ("OK" if is_probe else self._scripted(request)):
            case "hang":
                self.server.closing.wait()
                self.close_connection = True
            case int(status):  # some servers repeat the key
                self._fail(Fail(status, f"It failed for {request['authorization']}"))
            case Fail() as failure:
                self._fail(failure)
            case bytes(body):
                self._send(200, body)
            case None:
                self.close_connection = True
            case said:
                said = Say(said) if isinstance(said, str) else said
                self._reply(request, said, len(content), is_counted=not is_probe)

    def _described(self, request):
        path = self.path.removeprefix(f"http://{self.headers['Host']}")  # as a proxy gets it
        items = request.get("messages") or request.get("input")
        items = [one for one in items if isinstance(one, dict)] if isinstance(items, list) else []
        parts = [p for one in items if isinstance(one.get("content"), list) for p in one["content"]]
        kinds = [str(one.get("type") or one.get("role")) for one in items + parts]
        if len(items) == 2 and "messages" in request:  # an audit's
            request["question"], request["text"] = (one.get("content") for one in items)
        return request | {
            "api": APIS.get(path.partition("?")[0]),
            "path": path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "authorization": self.headers["Authorization"] or self.headers["X-Api-Key"],
            "tool_names": [
                one.get("function", one).get("name") for one in request.get("tools") or ()
            ],
            "turn": sum(k in ("tool", "tool_result") or k.endswith("call_output") for k in kinds),
        }

    def _failure(self, request):
        server = self.server
        if server.key and request["authorization"] not in (server.key, f"Bearer {server.key}"):
            return Fail(401, f"Incorrect API key provided: {request['authorization']}")
        if not request["api"]:
            return Fail(404, "Not Found")
        if server.models and request["model"] not in server.models:
            return Fail(404, f"The model `{request['model']}` does not exist.")
        return server.failure(request) if callable(server.failure) else server.failure

    def _scripted(self, request):
        if request["api"] == "count_tokens":
            return b'{"input_tokens": 7}'
        return self.server.script(request)

    def _reply(self, request, said, length, is_counted):
        read = said.input_tokens or length // 5 + 1
        written = said.output_tokens or len(said.text + str(said.calls)) // 3 + 1
        written = 0 if request["api"] == "embeddings" else written
        counts = {"requests": 1, "input_tokens": read, "output_tokens": written}
        with self.server.lock:
            for counter in (self.server.usage, self.server.usage_by_model[request["model"]]):
                counter.update(counts if is_counted else {})
        body, events = getattr(model_formats, request["api"])(request, said, read, written)
        if request.get("stream"):
            self._stream(events, said.before_event or (lambda _: None))
        else:
            self._send(200, json.dumps(body).encode())

    def _stream(self, events, before_event):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for number, event in enumerate(events):
            instead = before_event(number)
            if instead == "cut":
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            is_error = isinstance(instead, dict)
            event = {"type": "error", "error": instead} if is_error else event
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            chunk = f"{name}data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            if is_error:
                break
        self.wfile.write(b"0\r\n\r\n")

    def _fail(self, failure):
        body = {"type": "error", "error": {"type": "api_error", "message": failure.message}}
        self._send(failure.status, json.dumps(body).encode(), failure.headers)

    def _send(self, status, body, headers=None):
        headers = {"Content-Type": "application/json", "Retry-After-Ms": 1, **(headers or {})}
        if self.server.compresses:
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
