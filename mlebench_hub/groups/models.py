"""The language models that a group's agent may call, and the variables that lead to them."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from pydantic import BaseModel

ProviderName = Literal["openai", "anthropic"]


class Provider(NamedTuple):
    key_variable: str
    url_variable: str
    own_url: str
    url_suffix: str  # the part of `/v1` that its client expects in the base URL
    older_url_variables: tuple[str, ...] = ()  # for old versions of its client


PROVIDERS: dict[ProviderName, Provider] = {
    "openai": Provider(
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        "/v1",
        ("OPENAI_API_BASE",),
    ),
    "anthropic": Provider(
        "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", ""
    ),
}
DEFAULT_PATIENCE_SECONDS = 15 * 60


def inside_variables(providers: Collection[ProviderName]) -> frozenset[str]:
    """Those that the runner sets in the sandbox, if a group has models of these providers."""
    names = {"MODEL", "MODEL_PROVIDER"} if providers else set()
    for one in (PROVIDERS[name] for name in providers):
        names |= {one.key_variable, one.url_variable, *one.older_url_variables}
    return frozenset(names)


INSIDE_VARIABLES = inside_variables(PROVIDERS)  # with a model, none is taken from the host


class Model(BaseModel, frozen=True):
    provider: ProviderName
    name: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"


class ModelServer(BaseModel, frozen=True):
    url: str  # without any password or key
    is_from_variable: bool = False  # if so, the host's variable wins for as long as it is set


class Price(BaseModel, frozen=True):
    """In dollars per million tokens."""

    input: float
    output: float
