"""Reading an agent's `config.yaml`, in the reference's form."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator, model_validator

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.secrets import has_mistyped_reference
from mlebench_hub.common.wording import did_you_mean, first_error, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.models import ProviderName

MAX_CONFIG_LENGTH = 1 << 18  # characters
MAX_EXPANDED_LENGTH = 1 << 20  # characters, with every alias written out
MAX_DEPTH = 20

_REFERENCES = "${{ secrets.NAME }} or ${{ env.NAME }}"
_VARIABLE = re.compile(r"[^=\s\0]+")


class Requirements(BaseModel, frozen=True, extra="forbid"):
    """What `run` checks before it starts the agent."""

    providers: list[ProviderName] = []  # the APIs that it speaks; if any, it needs --model
    # --model replaces these kwargs. As they have values of their own, it may then be left out.
    model_in_kwargs: list[str] = []
    program: str | None = Field(default=None, pattern=r"^\w[\w.+-]*$")
    install: str | None = None  # the command that installs the program or the module
    module: str | None = Field(default=None, pattern=r"^\w+$")  # for Python to import
    library: bool = False  # its folder gets the part of mlebench_hub that loads and submits


class Variant(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """One entry of the file."""

    start: str = "start.sh"
    dockerfile: str | None = None
    kwargs: dict[str, JsonValue] = {}
    kwargs_type: Literal["argparse", "omegaconf", "env"] = "argparse"
    env_vars: dict[str, JsonValue] = {}
    privileged: bool = False
    requires: Requirements = Field(Requirements(), exclude=True)  # not a condition of a run

    @model_validator(mode="after")
    def _move_kwargs_to_variables(self) -> Self:
        if self.kwargs_type == "env":
            if both := self.kwargs.keys() & self.env_vars.keys():
                raise ValueError(f"{quote(min(both))} is both in kwargs and in env_vars")
            self.env_vars.update(self._check_variable_names(self.kwargs))
            self.kwargs.clear()
        return self

    @field_validator("kwargs_type", mode="before")
    @classmethod
    def _normalize_type(cls, value: object) -> str:
        name = str(value).strip().lower()
        return "omegaconf" if name == "hydra" else name

    @field_validator("kwargs", "env_vars")
    @classmethod
    def _check_secret_references(cls, values: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, value in values.items():
            if has_mistyped_reference(value):
                raise ValueError(f"{quote(name)} needs the form {_REFERENCES}")
        return values

    @field_validator("env_vars")
    @classmethod
    def _check_variable_names(cls, variables: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in variables:
            if not _VARIABLE.fullmatch(name):
                raise ValueError(f"{quote(name.partition('=')[0])} needs the form NAME: value")
        return variables


class _Loader(yaml.SafeLoader):
    """Keeps a date, such as an API version, as it was typed."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_entries(path: Path) -> dict[str, Any]:
    """The file's agents by id, without the entries that only hold shared settings."""
    text = read_user_text(path)
    try:
        anchored = _check_and_find_anchors(text, path)
        document = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise _yaml_error(error, path) from None
    if not isinstance(document, dict | None) or _has_agent_fields(document):
        raise UsageError(f"{path} names no agent.", hint=_form_hint(path))
    entries = {str(key).strip(): entry for key, entry in (document or {}).items()}
    # An entry with an anchor is a template, unless it has variants of its own.
    templates = anchored - {key.partition("/")[0] for key in entries if "/" in key}
    return {
        key: entry
        for key, entry in entries.items()
        if key.partition("/")[0].lower() == path.parent.name.lower()
        or (key not in templates and _has_agent_fields(entry))
    }


def parse_variant(agent_id: str, entry: object, path: Path) -> Variant:
    where = f"{path}: {quote(agent_id)}"
    if not isinstance(entry, dict | None):
        raise UsageError(f"{where} has no settings under it.", hint=_form_hint(path))
    fields = _fields(entry)
    for name in unknown_settings(entry):
        if hint := did_you_mean(name, Variant.model_fields.keys() - {"requires"}):
            raise UsageError(f"{where} has the unknown setting {quote(name)}.", hint=hint)
    try:
        return Variant.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"{where} is wrong ({first_error(error)}).", hint="Correct it.") from None


def unknown_settings(entry: dict[Any, Any] | None) -> tuple[str, ...]:
    """Notes for the reader need no effect, and an image's entrypoint is always bypassed."""
    fields = _fields(entry)
    known = {*Variant.model_fields, "name", "description", "notes"}
    known |= {"bypass_entrypoint"} if fields.get("bypass_entrypoint") else set()
    return tuple(name for name in fields if name not in known)


def _fields(entry: dict[Any, Any] | None) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in (entry or {}).items() if value is not None}


def _has_agent_fields(entry: object) -> bool:
    return isinstance(entry, dict) and not entry.keys().isdisjoint(Variant.model_fields)


def _check_and_find_anchors(text: str, path: Path) -> set[str]:
    """Refuse a file too large or deep to expand. Returns the top-level keys with an anchor."""
    if len(text) > MAX_CONFIG_LENGTH:
        raise UsageError(f"{path} is over the limit of 256 KiB.", hint="Move data to other files.")
    anchored, key, depth = set(), "", 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            key = event.value
        elif isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            if depth == 2 and event.anchor:
                anchored.add(key)
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise _depth_error(path)
    size = 0
    for node in _walk(yaml.compose(text, _Loader), path):
        size += 8 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if size > MAX_EXPANDED_LENGTH:
            message = f"The aliases in {path} expand past the limit of 1 MiB."
            raise UsageError(message, hint="Use fewer aliases inside one another.")
    return anchored


def _walk(node: object, path: Path, depth: int = 0) -> Iterator[object]:
    """Yield a node once for each alias that leads to it."""
    if depth > MAX_DEPTH:
        raise _depth_error(path)
    yield node
    if isinstance(node, yaml.CollectionNode):
        for item in node.value:
            for child in item if isinstance(item, tuple) else (item,):
                yield from _walk(child, path, depth + 1)


def _depth_error(path: Path) -> UsageError:
    return UsageError(
        f"{path} is nested more than {MAX_DEPTH} deep.",
        hint="Flatten it, and check that no alias is inside its own anchor.",
    )


def _yaml_error(error: Exception, path: Path) -> UsageError:
    """The library's own message quotes the line, which may hold a secret."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        where = f"{path}, line {error.problem_mark.line + 1},"
        return UsageError(
            f"{where} is not valid YAML: {error.problem}.",
            hint="Correct it; indent with spaces, and quote a value that holds `: ` or `{`.",
        )
    return UsageError(f"{path} is not valid YAML text.", hint="Save it as plain UTF-8.")


def _form_hint(path: Path) -> str:
    return f"Write a line `{path.parent.name}:`, and indent its settings under it."
