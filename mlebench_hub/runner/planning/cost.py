"""The most that a run's model calls can cost, as far as its budgets tell."""

from mlebench_hub.groups.models import Model
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.services.model_client import full_url, public_url


def highest_cost(setup: Setup) -> tuple[float | None, str | None]:
    """The dollars for one run, or else why they are not known."""
    if not setup.models:
        if setup.network.mode == "none" and setup.sandbox != "process":
            return 0, None
        return None, "Without --model, the agent's calls to a model are not counted."
    limits, tokens = [setup.max_cost] if setup.max_cost else [], setup.max_tokens
    if not limits and not tokens:
        return None, "No budget is set: add --max-cost or --max-tokens."
    costs = {model: _cost_of_tokens(setup, model, tokens or 1) for model in setup.models}
    if unknown := [str(model) for model, cost in costs.items() if cost is None]:
        return None, f"The price of {', '.join(unknown)} is not known: add --model-price."
    if tokens:
        limits.append(max(cost or 0 for cost in costs.values()))
    return min(limits), None


def _cost_of_tokens(setup: Setup, model: Model, tokens: int) -> float | None:
    """If all of them are of the more expensive kind, at the price for the longest prompts."""
    if price := setup.model_prices.get(str(model)):
        return tokens * max(price.input, price.output) / 1e6
    from genai_prices import Usage

    from mlebench_hub.runner.services.model_usage import listed_price

    url = public_url(full_url(model.provider, setup.model_servers[model.provider]))
    if (listed := listed_price(model, url)) is None:
        return None
    provider, info = listed
    cost = info.calc_price(Usage(input_tokens=tokens, output_tokens=tokens), provider)
    return float(max(cost.input_price, cost.output_price))
