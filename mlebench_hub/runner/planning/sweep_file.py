"""Reading a sweep file: its axes, and the other options of `run` under their flags' names."""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from mlebench_hub.catalog.lookup import Names, as_names, read_task_list
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import did_you_mean, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents.overrides import parse_settings
from mlebench_hub.runner.planning.options import RunOptions

MAX_GROUPS = 256
FORM = 'Write TOML, as in: agents = ["aide", "baseline"]'
MODEL_FORM = 'Write "openai/NAME", or {name = "openai/NAME", url = "URL", price = "2.5,10"}.'
SETTINGS_FORM = "Write settings = [{steps = 10}, {steps = 50}], or settings = {steps = [10, 50]}."

_SLURM_FLAGS = ("partition", "account", "qos", "sbatch", "staging_time")
_TYPES: dict[str, Any] = {
    **get_type_hints(RunOptions),
    "agents": Names,
    "tasks": Names,
    "list": str,
    "all": bool,
    "lite": bool,
    **dict.fromkeys(["models", "settings", "set", *_SLURM_FLAGS], Any),
}
# The flags whose names differ from their keywords, but for those that only lack the plural's "s".
_FLAGS = {
    "agent_id": "agents",
    "competition_id": "tasks",
    "competition_set": "list",
    "cpus_per_task": "cpus",
    "mem": "memory",
    "max_jobs": "n_workers",
}
_MODEL_KEYS = {"model": "name", "model_url": "url", "model_price": "price"}


class SweepModel(NamedTuple):
    name: str
    url: str | None = None
    price: str | None = None


class SweepFile(NamedTuple):
    agents: Sequence[str] = ()
    models: Sequence[list[SweepModel]] = ()  # for each group, the models that its agent may call
    settings: Sequence[dict[str, str]] = ({},)
    options: Mapping[str, Any] = MappingProxyType({})  # keywords of `run_agent`, with `tasks`


def read_sweep(path: Path) -> SweepFile:
    try:
        content = tomllib.loads(read_user_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML ({error}).", hint=FORM) from None
    if not content:
        raise UsageError(f"{path} holds no option.", hint=FORM)
    try:
        return _parse(content)
    except UsageError as error:
        raise UsageError(f"{path}: {error.message}", hint=error.hint) from None


def require_bounded(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise UsageError(
            f"The sweep has {groups:,} combinations, and the limit is {MAX_GROUPS}.",
            hint="Split it, or give fewer agents, models or settings.",
        )


def _parse(content: dict[str, Any]) -> SweepFile:
    singular = {key.removesuffix("s"): key for key in _TYPES if key.endswith("s")}
    given = _with_known_keys(content, list(_TYPES), singular | _FLAGS)
    for key, value in content.items():
        if _plain(key) == "model" and isinstance(value, list) and value[1:]:
            raise UsageError(
                f"{quote(key)} lists several models, which can mean two things.",
                hint="Write models = [A, B] to compare them in two groups, "
                "or models = [[A, B]] for one group whose agent may call both.",
            )
    options = {key: _typed(key, value) for key, value in given.items()}
    for axis in ("agents", "models", "settings"):
        if options.get(axis) == []:
            raise UsageError(f"{axis} is empty, so nothing would run.", hint="Fill or remove it.")
    agents = as_names(options.pop("agents", ()))
    models = _models(options.pop("models", []))
    fixed = options.pop("set", {})
    fixed = (
        _settings(fixed) if isinstance(fixed, dict) else [parse_settings(map(str, _list(fixed)))]
    )
    settings = _settings(options.pop("settings", {}))
    require_bounded(len(fixed) * len(settings))
    if path := options.pop("list", None):
        options["tasks"] = [*as_names(options.get("tasks", ())), *read_task_list(Path(path))]
    for subset in ("all", "lite"):
        if options.pop(subset, False):
            options["subsets"] = [*as_names(options.get("subsets", ())), subset]
    if slurm := {key: options.pop(key) for key in _SLURM_FLAGS if key in options}:
        options["slurm"] = options.get("slurm", {}) | slurm
    return SweepFile(agents, models, [base | one for base in fixed for one in settings], options)


def _plain(key: str) -> str:
    return key.strip().lstrip("-").lower().replace("-", "_")


def _with_known_keys(
    table: Mapping[str, Any], known: list[str], others: Mapping[str, str]
) -> dict[str, Any]:
    """`others` are further spellings of the known keys."""
    found: dict[str, Any] = {}
    for typed, value in table.items():
        if (key := others.get(_plain(typed), _plain(typed))) not in known:
            hint = did_you_mean(key, known) or f"The keys are {', '.join(sorted(known))}."
            raise UsageError(f"The key {quote(typed)} is unknown.", hint=hint)
        if found.setdefault(key, value) != value:
            raise UsageError(f"{key} is given twice, also as {quote(typed)}.", hint="Keep one.")
    return found


def _typed(key: str, value: Any) -> Any:
    """The value, as the type that `run_agent` takes for that keyword."""
    if (kind := _TYPES[key]) is Any:
        return value
    if key == "model_price":
        value = [_price(value)] if _is_pair(value) else value
    adapter = TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))
    is_switch = bool in (kind, *get_args(kind))
    try:
        if isinstance(value, dict) == (key == "slurm") and (is_switch or type(value) is not bool):
            checked = adapter.validate_python(value)
            return list(checked) if isinstance(checked, Iterator) else checked
    except ValidationError:
        pass
    hint = "Write true or false." if is_switch else "`mlebench-hub run --help` shows its form."
    raise UsageError(f"{key} cannot be {quote(value)}.", hint=hint)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _models(value: Any) -> list[list[SweepModel]]:
    if isinstance(value, dict) and any("/" in key for key in value):  # [models."openai/NAME"]
        value = [{"name": k, **v} if isinstance(v, dict) else {k: v} for k, v in value.items()]
    return [[_model(one) for one in _list(entry or "")] for entry in _list(value)]


def _model(entry: Any) -> SweepModel:
    table = entry if isinstance(entry, dict) else {"name": entry}
    fields = _with_known_keys(table, list(SweepModel._fields), _MODEL_KEYS)
    if "price" in fields:
        fields["price"] = _price(fields["price"])
    if not fields.get("name") or not all(isinstance(value, str) for value in fields.values()):
        raise UsageError("An entry of models is not a model.", hint=MODEL_FORM)
    return SweepModel(**fields)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and all(type(one) in (int, float) for one in value)


def _price(value: Any) -> Any:
    """Also from [INPUT, OUTPUT] and from {input = ..., output = ...}."""
    if isinstance(value, dict):
        parts = _with_known_keys(value, ["input", "output"], {})
        value = [parts.get("input"), parts.get("output")]
    return ",".join(f"{one:.12f}" for one in value) if _is_pair(value) else value


def _settings(value: Any) -> list[dict[str, str]]:
    """Each table gives one combination, or several if it has lists."""
    combinations: list[dict[str, str]] = []
    for table in _list(value):
        if not isinstance(table, dict):
            raise UsageError("An entry of settings is not a table.", hint=SETTINGS_FORM)
        axes = dict(_flattened(table))
        require_bounded(len(combinations) + math.prod(map(len, axes.values())))
        for values in itertools.product(*axes.values()):
            combinations.append(parse_settings(dict(zip(axes, values, strict=True))))
    return combinations


def _flattened(table: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """TOML reads agent.steps as a table in a table."""
    pending = list(table.items())
    while pending:
        key, value = pending.pop(0)
        if isinstance(value, dict):
            pending[:0] = [(f"{key}.{inner}", one) for inner, one in value.items()]
            continue
        values = _list(value)
        if not values or any(isinstance(one, dict | list) for one in values):
            message = f"The setting {quote(key)} is neither a value nor a list of values."
            raise UsageError(message, hint=SETTINGS_FORM)
        yield key, [str(one).lower() if isinstance(one, bool) else str(one) for one in values]
