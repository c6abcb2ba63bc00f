"""The options that name models and budgets, and the checks of them before the start."""

import logging
import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypedDict

from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.common.quantities import format_duration, parse_duration
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import RepoError, UsageError
from mlebench_hub.groups.models import PROVIDERS, Model, ModelServer, Price, ProviderName
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.executors.base import Check
from mlebench_hub.runner.services.model_client import (
    SILENT,
    UNKNOWN_MODEL,
    ModelClient,
    ModelFailure,
    client_for,
    full_url,
    host_key,
    public_url,
    server_from_host,
)
from mlebench_hub.runner.services.model_probe import probe_with_retries

log = logging.getLogger(__name__)

NOTICE_SECONDS = 15  # of silence, before we say what we wait for


class ModelOptions(TypedDict, total=False):
    models: Names | None
    model_url: Names | None
    model_price: Names | None
    model_patience: str | float | None
    max_cost: float | None
    max_tokens: int | None


def model_fields(options: ModelOptions, earlier: Setup | None) -> dict[str, Any]:
    """The fields of `Setup` that the options give. None means not given."""
    named = list(dict.fromkeys(map(parse_model, as_names(options.get("models") or ()))))
    models = named or (earlier.models if earlier else [])
    if not models:
        for key in ModelOptions.__annotations__:
            if options.get(key) not in (None, "", [], ()):
                hint = "Name one with --model PROVIDER/NAME."
                raise UsageError(f"--{key.replace('_', '-')} needs a model.", hint=hint)
        return {}
    servers = _servers(models, as_names(options.get("model_url") or ()), earlier)
    patience, tokens = options.get("model_patience"), options.get("max_tokens")
    return {
        "models": named or None,
        "model_servers": servers,
        "model_prices": _prices(models, servers, as_names(options.get("model_price") or ()))
        or None,
        "model_patience": None if patience is None else parse_duration(patience),
        "max_cost": _budget("--max-cost", options.get("max_cost")),
        "max_tokens": None if tokens is None else math.ceil(_budget("--max-tokens", tokens) or 0),
    }


def parse_model(text: str) -> Model:
    typed, _, name = text.strip().partition("/")
    for provider in PROVIDERS:
        if typed.strip().lower() == provider and name.strip() and name.isprintable():
            return Model(provider=provider, name=name.strip())
    api = "anthropic" if text.lower().startswith("claude") else "openai"
    meant = "NAME" if typed.lower() in (*PROVIDERS, "") else text.strip()
    raise UsageError(
        f"{quote(text)} is not of the form openai/NAME or anthropic/NAME.",
        hint=f"Write it as in --model {api}/{meant}. "
        "The first part names the API, so use openai/ for vLLM, Ollama and most other servers.",
    )


def model_checks(setup: Setup) -> Iterator[Check]:
    """Those that send no request, and so suit a dry run."""
    for provider in setup.model_servers:
        yield partial(_check_key, setup, provider)
    for model in setup.models if setup.max_cost else ():
        yield partial(_check_price, setup, model)


def check_agents_model(agent: Agent, setup: Setup) -> None:
    """The agent calls the first model, so it must speak that one's API."""
    needs = agent.variant.requires
    flags = " or ".join(f"--model {provider}/NAME" for provider in needs.providers)
    if needs.providers and not setup.models and not needs.model_in_kwargs:
        raise UsageError(f"{agent.id} needs a model.", hint=f"Name one with {flags}.")
    if needs.providers and setup.models and setup.models[0].provider not in needs.providers:
        raise UsageError(
            f"{agent.id} cannot call {setup.models[0]}: it speaks only the API of "
            f"{' and '.join(needs.providers)}.",
            hint=f"Use {flags}, with --model-url if another server offers that API.",
        )


def try_models(setup: Setup, runs_here: bool) -> None:
    """One small request to each model. Where the runs go elsewhere, each node tries again."""
    for model in setup.models:
        with closing(client_for(setup, model.provider)) as client:
            failure = _first_request(client, model, setup.model_patience)
        if failure is None:
            continue
        message = f"{model} cannot be called at {client.url}: {failure}."
        if runs_here or (failure.has_answered and failure.status in (400, 401, 404)):
            raise RepoError(message, hint=_advice(model, failure)) from failure
        log.warning("%s Each job will try it from its own node.", message)


def _first_request(client: ModelClient, model: Model, patience: int) -> ModelFailure | None:
    """It gets the whole patience, because a local server may first have to load the model."""
    message = "%s has not answered yet, and may be loading. It has %s (--model-patience)."
    notice = threading.Timer(NOTICE_SECONDS, log.info, (message, model, format_duration(patience)))
    notice.start()
    try:
        return probe_with_retries(client, model, patience)
    finally:
        notice.cancel()


def _advice(model: Model, failure: ModelFailure) -> str:
    provider = PROVIDERS[model.provider]
    if failure.status in (401, 402, 403):
        return f"Check {provider.key_variable}, and that its account may use this model."
    if UNKNOWN_MODEL.search(failure.reason):
        return "Check the name in --model."
    if failure.has_answered and failure.is_temporary:
        return "Try again when the server has recovered."
    if failure.status == SILENT:
        return "Check the server. If it needs longer to load the model, raise --model-patience."
    ending = f", which usually ends in {provider.url_suffix}" if provider.url_suffix else ""
    return f"Check --model, and the server's address in --model-url{ending}."


def _check_key(setup: Setup, provider: ProviderName) -> None:
    with closing(client_for(setup, provider)) as client:
        variable = PROVIDERS[provider].key_variable
        if client.url == PROVIDERS[provider].own_url and not host_key(provider):
            raise UsageError(
                f"{client.url} needs a key, and {variable} is not set.",
                hint=f"Run `export {variable}=...`, or name another server with --model-url.",
            )


def _check_price(setup: Setup, model: Model) -> None:
    if str(model) not in setup.model_prices and not _has_listed_price(model, setup.model_servers):
        raise UsageError(
            f"--max-cost needs the price of {model}, which is not known.",
            hint="Add --model-price INPUT,OUTPUT (dollars per million tokens), or --max-tokens.",
        )


def _has_listed_price(model: Model, servers: dict[ProviderName, ModelServer]) -> bool:
    from mlebench_hub.runner.services.model_usage import listed_price

    url = public_url(full_url(model.provider, servers[model.provider]))
    return listed_price(model, url) is not None


def _servers(
    models: Sequence[Model], urls: Sequence[str], earlier: Setup | None
) -> dict[ProviderName, ModelServer]:
    """Each of `urls` is URL, for all providers, or PROVIDER=URL."""
    providers = list(dict.fromkeys(model.provider for model in models))
    given: dict[str, ModelServer] = {}
    for text in map(str.strip, urls):
        target, url = found.groups() if (found := re.match(r"(\w+)=(.*)", text)) else ("", text)
        if target.lower() not in ("", *providers):
            hint = f"Use {' or '.join(providers)}."
            raise UsageError(f"No --model is of the provider {quote(target)}.", hint=hint)
        server = _server(url.strip(), PROVIDERS[providers[0]].url_variable)
        if given.setdefault(target.lower(), server) != server:
            hint = "To give each provider its own, write --model-url PROVIDER=URL."
            raise UsageError("--model-url names two servers for one provider.", hint=hint)
    kept = earlier.model_servers if earlier else {}
    return {
        name: given.get(name)
        or given.get("")
        or kept.get(name)
        or server_from_host(name)
        or ModelServer(url=PROVIDERS[name].own_url)
        for name in providers
    }


def _server(url: str, variable: str) -> ModelServer:
    """No message quotes the address, which may hold a key."""
    try:
        public = public_url(url)
    except ValueError:
        raise UsageError(
            "--model-url is not an address that starts with http:// or https://.",
            hint="Write it as in --model-url http://localhost:8000/v1",
        ) from None
    if "@" in url.split("/")[2] or "[secret]" in public:
        raise UsageError(
            "--model-url holds a password or key, which the group's records would keep.",
            hint=f"Set {variable} to that address instead. It is then recorded without the secret.",
        )
    return ModelServer(url=public)


def _prices(
    models: Sequence[Model], servers: dict[ProviderName, ModelServer], texts: Sequence[str]
) -> dict[str, Price]:
    """A price that names no model is for those that the library lacks, or else for all."""
    prices: dict[str, Price] = {}
    general = set()
    for text in texts:
        name, _, numbers = (part.strip() for part in str(text).rpartition("="))
        price = _price(numbers)
        named = [str(model) for model in models if name in (model.name, str(model))]
        if name and not named:
            hint = "Name it as in --model."
            raise UsageError(f"--model-price is for {quote(name)}, which is not used.", hint=hint)
        general |= set() if name else {price}
        if len(general) > 1 or any(prices.setdefault(one, price) != price for one in named):
            hint = "To give each model its own, write --model-price NAME=INPUT,OUTPUT."
            raise UsageError("--model-price gives two prices for one model.", hint=hint)
    for price in general:
        rest = [model for model in models if str(model) not in prices]
        unlisted = [model for model in rest if not _has_listed_price(model, servers)]
        prices |= dict.fromkeys(map(str, unlisted or rest), price)
    return prices


def _price(text: str) -> Price:
    number = r"\s*\$?(\d{1,9}\.?\d*|\.\d+)\s*"
    if not (found := re.fullmatch(f"{number}[,;/ ]{number}", text)):
        raise UsageError(
            f"{quote(text)} is not a price of the form INPUT,OUTPUT.",
            hint="Give dollars per million tokens, as in --model-price 2.5,10",
        )
    return Price(input=float(found[1]), output=float(found[2]))


def _budget(flag: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
        hint = "Give a number above 0, or leave it out for no limit."
        raise UsageError(f"{flag} cannot be {quote(value)}.", hint=hint)
    return value
