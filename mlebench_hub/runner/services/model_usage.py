"""A reply's tokens and their price. Import it late, because the price list is slow to load."""

import math
from contextlib import suppress
from functools import cache
from typing import Any

import genai_prices
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, Provider

from mlebench_hub.groups.models import Model, Price
from mlebench_hub.runner.services.model_replies import Reply

CHARACTERS_PER_TOKEN = 4  # for a server that reports no usage


@cache
def listed_price(model: Model, url: str) -> tuple[Provider, ModelInfo] | None:
    """The price at this server if it is a known service, and else at the model's provider."""
    for provider_id, api_url in ((None, url), (model.provider, None)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model.name, None, provider_id, api_url)
    return None


class Meter:
    """Counts and prices the replies of one model."""

    def __init__(self, model: Model, url: str, price: Price | None) -> None:
        self._reader = get_snapshot().find_provider(None, model.provider, None)
        self._price = price
        self._listed = None if price else listed_price(model, url)
        self.has_price = bool(price or self._listed)

    def measure(self, flavor: str, reply: Reply, prompt_length: int) -> dict[str, Any]:
        """The fields of a `ModelCall`. What the server did not report is estimated, never free."""
        usage = None
        with suppress(ValueError):
            usage = self._reader.extract_usage({"usage": reply.usage}, api_flavor=flavor)[1]
        is_reported = bool(usage and (usage.input_tokens or usage.output_tokens))
        is_estimated = not (is_reported and (reply.is_complete or not reply.length))
        written = math.ceil(reply.length / CHARACTERS_PER_TOKEN)
        if usage is None or not is_reported:
            read = math.ceil(prompt_length / CHARACTERS_PER_TOKEN)
            usage = genai_prices.Usage(input_tokens=read, output_tokens=written)
        elif is_estimated:  # the stream broke off after a first count
            usage.output_tokens = max(usage.output_tokens, written)
        elif isinstance(total := reply.usage.get("total_tokens"), int) and flavor == "chat":
            # Gemini and xAI bill reasoning, but show it only in the total.
            usage.output_tokens = max(usage.output_tokens, total - int(usage.input_tokens))
        return {
            "input_tokens": int(usage.input_tokens),
            "output_tokens": int(usage.output_tokens),
            "cached_tokens": int(usage.reported_value("cache_read_tokens")),
            "reasoning_tokens": int(usage.reported_value("output_reasoning_tokens")),
            "cost_usd": self._cost(usage, reply.service_tier),
            "is_estimated": is_estimated,
        }

    def _cost(self, usage: genai_prices.Usage, tier: str | None) -> float | None:
        read, written = int(usage.input_tokens), int(usage.output_tokens)
        if self._price:
            return (read * self._price.input + written * self._price.output) / 1e6
        if self._listed is None:
            return None
        provider, model = self._listed
        try:
            context = {"service_tier": tier} if tier else None
            return float(model.calc_price(usage, provider, price_context=context).total_price)
        except ValueError:  # the details contradict the totals
            totals = genai_prices.Usage(input_tokens=read, output_tokens=written)
            return float(model.calc_price(totals, provider).total_price)
