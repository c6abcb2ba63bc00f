"""The language models that a group's agent may call, and the variables that lead to them."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

ProviderName = Literal["openai", "anthropic"]


class Provider(NamedTuple):
    key_variable: str
    url_variable: str
    own_url: str
    url_suffix: str  # the part of `/v1` that its client expects in the base URL


PROVIDERS: dict[ProviderName, Provider] = {
    "openai": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "/v1"),
    "anthropic": Provider(
        "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", ""
    ),
}
# With a model, the runner sets these in the sandbox, and never takes them from the host.
INSIDE_VARIABLES = frozenset(
    ["MODEL", "MODEL_PROVIDER"]
    + [name for one in PROVIDERS.values() for name in (one.key_variable, one.url_variable)]
)
DEFAULT_PATIENCE_SECONDS = 15 * 60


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
