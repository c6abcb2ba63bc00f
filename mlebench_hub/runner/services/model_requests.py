"""The routes of the model gateway, and the checks that an agent's request must pass."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.groups.models import Model, ProviderName


class Route(NamedTuple):
    provider: ProviderName
    flavor: str | None  # the form of its usage, as genai-prices names it; None if it is free


ROUTES = {
    "/chat/completions": Route("openai", "chat"),
    "/completions": Route("openai", "chat"),
    "/responses": Route("openai", "responses"),
    "/responses/compact": Route("openai", "responses"),
    "/responses/input_tokens": Route("openai", None),
    "/embeddings": Route("openai", "embeddings"),
    "/messages": Route("anthropic", "default"),
    "/messages/count_tokens": Route("anthropic", None),
}

# The tools that the agent runs itself. Any other is the provider's, also one that is new to us.
_AGENTS_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|tool_search\w*"
    r"|(bash|computer|memory|text_editor)(_\d+|_use|_use_preview)?"
)
# Settings with which providers and routers reach the web, or tools that they have stored.
_WEB_SETTINGS = (
    *("web_search_options", "mcp_servers", "container", "plugins", "search_parameters"),
    *("enable_search", "data_sources", "vector_store_ids", "extra_body"),
)
# Settings with which a router would call another model or server.
_REROUTING = re.compile(
    r"models|model_list|(\w+_)?fallbacks|fallback_models|api_base|base_url|custom_llm_provider"
    r"|user_config|deployment_id|preset"
)
_CHECKED_KEYS = frozenset(
    ["model", "tools", "type", "stream", "stream_options", "background", *_WEB_SETTINGS]
)
_CONTENT_KEYS = ("content", "output", "source", "file")
_STORAGE_OR_ACCOUNT = re.compile(
    r"/(files|uploads|vector_stores|containers|skills|conversations|responses|(messages/)?batches"
    r"|organizations?|usage|dashboard)(/[\w-]+)*",
    re.ASCII,
)
_LINK = re.compile(r"\s*(?!data:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class Refusal(Exception):
    """The gateway answers by itself, with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class ModelRequest:
    """What is known of a request. `read` and `check` fill it in, so a refusal can be logged too."""

    method: str
    path: str  # what follows /v1
    provider: ProviderName
    flavor: str | None = None
    name: str | None = None
    model: Model | None = None
    provider_tools: tuple[str, ...] = ()
    body: dict[str, Any] = field(default_factory=dict)

    @property
    def is_model_route(self) -> bool:
        return self.method == "POST" and self.path in ROUTES

    def check_route(self, is_network_open: bool) -> None:
        if self.is_model_route:
            self.provider, self.flavor = ROUTES[self.path]
            return
        if self.path in ROUTES:
            raise Refusal(405, f"{self.path} takes only POST.")
        if not _STORAGE_OR_ACCOUNT.fullmatch(self.path):
            raise Refusal(404, f"There is no route {quote(self.path)}. Use {', '.join(ROUTES)}.")
        self.provider_tools = (f"the route /{self.path.split('/')[1]}",)
        self._check_tools(is_network_open)

    def read(self, content: bytes, content_type: str) -> None:
        if not self.is_model_route and (not content or content_type.startswith("multipart/")):
            return
        try:
            body = json.loads(content.decode(), object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"The request is not valid JSON in UTF-8: {error}.") from None
        if not isinstance(body, dict):
            raise Refusal(400, "The request must be a JSON object.")
        self.body = body
        self.name = body["model"] if isinstance(body.get("model"), str) else None

    def check(self, models: Sequence[Model], is_network_open: bool) -> None:
        offered = {model.name: model for model in models if model.provider == self.provider}
        if self.is_model_route and self.name is None:
            raise Refusal(400, "The request must name its model, as text under the key 'model'.")
        try:
            names = list(_models_in(self.body))
            self.provider_tools += tuple(dict.fromkeys(_provider_tools(self.body, self.flavor)))
        except RecursionError:
            raise Refusal(400, "The request is nested too deeply.") from None
        if not offered or any(not isinstance(one, str) or one not in offered for one in names):
            allowed = ", ".join(f"{model.name} (with {model.provider}'s API)" for model in models)
            raise Refusal(403, f"This run may call only {allowed}, not {quoted(names)}.")
        if keys := [key for key in self.body if _REROUTING.fullmatch(key.casefold())]:
            raise Refusal(403, f"This run may not set {quoted(keys)}, which chooses other models.")
        if self.body.get("background"):
            raise Refusal(400, "This run may not set 'background', which hides a reply's usage.")
        self._check_tools(is_network_open)
        self.model = offered.get(self.name or "")

    def asking_for_usage(self) -> bytes | None:
        """A streamed chat completion has usage only on request. None if nothing must change."""
        options = self.body.get("stream_options") or {}
        if self.flavor != "chat" or not self.body.get("stream") or not isinstance(options, dict):
            return None
        if options.get("include_usage") is True:
            return None
        return json.dumps(
            self.body | {"stream_options": options | {"include_usage": True}}
        ).encode()

    def _check_tools(self, is_network_open: bool) -> None:
        if self.provider_tools and not is_network_open:
            raise Refusal(
                403,
                f"This run has no open network, so it may not use {quoted(self.provider_tools)}.",
            )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ in which of two equal keys they take, so the server's might not be ours."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _objects(value: object) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _require_plain_keys(value: dict[str, Any]) -> None:
    """Servers that are written in Go ignore the letter case of keys."""
    for key in value:
        if key not in _CHECKED_KEYS and key.casefold() in _CHECKED_KEYS:
            raise Refusal(400, f"Write the key {quote(key)} in lower case.")


def _tools_in(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Tools can also be in a namespace, and in an item of the conversation."""
    _require_plain_keys(holder)
    for tool in _objects(holder.get("tools")):
        yield tool
        yield from _tools_in(tool)
    for item in _objects(holder.get("input")):
        yield from _tools_in(item)


def _models_in(body: dict[str, Any]) -> Iterator[object]:
    batch = [one for item in _objects(body.get("requests")) for one in _objects(item.get("params"))]
    for holder in (body, *_tools_in(body), *batch, *_objects(body.get("extra_body"))):
        if "model" in holder:
            yield holder["model"]


def _provider_tools(body: dict[str, Any], flavor: str | None) -> Iterator[str]:
    for key in _WEB_SETTINGS:  # an empty `web_search_options` is enough to turn the search on
        if body.get(key) or (key == "web_search_options" and body.get(key) is not None):
            yield key
    if flavor == "responses" and body.get("prompt"):
        yield "a stored prompt"
    for tool in _tools_in(body):
        kind = tool.get("type") or ("function" if "name" in tool or "function" in tool else None)
        if kind == "shell":
            places = _objects(tool.get("environment"))
            kind = kind if any(one.get("type") != "local" for one in places) else "local_shell"
        if not _AGENTS_TOOL.fullmatch(str(kind)):
            yield str(kind or next(iter(tool), "an unnamed tool"))
    if _has_link(body.get("messages")) or _has_link(body.get("input")):
        yield "a file or picture given by its URL"


def _has_link(content: object) -> bool:
    """Whether the provider would download something. A tool call's arguments are only text."""
    for part in _objects(content):
        for key, value in part.items():
            if (key.endswith("url") or key in ("file_id", "file_data")) and isinstance(value, str):
                if _LINK.match(value):
                    return True
            elif (key.endswith("_url") or key in _CONTENT_KEYS) and _has_link(value):
                return True
    return False
