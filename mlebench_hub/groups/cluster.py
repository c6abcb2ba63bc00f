"""What to ask Slurm for, from a config file and from flags."""

import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt, ValidationError

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.quantities import parse_duration, parse_memory
from mlebench_hub.common.wording import did_you_mean, first_error, quote
from mlebench_hub.errors import UsageError

FORM = 'Write TOML, one setting a line, like: partition = "gpu"'
Name = Annotated[str, Field(pattern=r"^[\w.,@+-]+$")]

# What we set ourselves, by any of sbatch's names, and what to use in its place.
_OURS = {
    "partition": "--partition",
    "time": "--time-limit and --staging-time, or --job-time",
    "cpus-per-task": "--cpus",
    "mem": "--memory",
    "array": "--max-jobs",
    **dict.fromkeys(["job-name", "output", "error", "wrap", "wait", "parsable", "quiet"], ""),
}


def _parse_option(option: str) -> tuple[str, str | bool]:
    found = re.fullmatch(r"(?:--)?([a-z][a-z0-9-]+)(?:[= ]([^\x00-\x1f]+))?", option.strip())
    if not found:
        raise UsageError(
            f"{quote(option)} is not a long option of sbatch.",
            hint="Give each one apart, like --sbatch=--constraint=a100.",
        )
    name, value = found.groups()
    if name in _OURS:
        hint = f"Use {_OURS[name]}." if _OURS[name] else "Leave it out."
        raise UsageError(f"sbatch's --{name} is set by mlebench-hub.", hint=hint)
    return name, value or True


def _as_list(options: object) -> object:
    return [options] if isinstance(options, str) else options


def _checked_by(parse: Callable[[str], object]) -> AfterValidator:
    """The text is stored as it was typed, once `parse` has accepted it."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


Size = Annotated[str, _checked_by(parse_memory)]
Duration = Annotated[str, _checked_by(parse_duration)]
SbatchOption = Annotated[str, _checked_by(_parse_option)]


class Cluster(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
):
    partition: Name | None = None
    account: Name | None = None
    qos: Name | None = None
    gpus: Annotated[str, Field(pattern=r"^([\w.-]+:)?\d{1,3}$")] | None = None  # 1, or a100:1
    cpus: PositiveInt | None = None
    memory: Size | None = None
    max_jobs: PositiveInt | None = None
    scratch_dir: str | None = None
    staging_time: Duration | None = None
    job_time: Duration | None = None  # for prepare and pull
    report_partition: Name | None = None
    sbatch: Annotated[list[SbatchOption], BeforeValidator(_as_list)] = []

    @property
    def gpu_count(self) -> int | None:
        return None if self.gpus is None else int(self.gpus.rpartition(":")[2])

    @property
    def raw_options(self) -> dict[str, str | bool]:
        return dict(map(_parse_option, self.sbatch))

    def updated(self, changes: Mapping[str, Any], origin: object = "A Slurm option") -> Self:
        """With what `changes` sets. Raw options add up, and the last of a name holds."""
        given = {key: value for key, value in changes.items() if value not in (None, (), [])}
        for key in given.keys() - type(self).model_fields.keys():
            names = type(self).model_fields
            hint = did_you_mean(key, names) or f"The settings are {', '.join(names)}."
            raise UsageError(f"{origin} has the unknown setting {quote(key)}.", hint=hint)
        try:
            new = self.model_validate(given)
        except ValidationError as error:
            hint = "Give a name, or a count such as 1 (for GPUs also a100:1)."
            raise UsageError(f"{origin} is wrong ({first_error(error)}).", hint=hint) from None
        merged = new.model_dump(exclude_unset=True) | {"sbatch": [*self.sbatch, *new.sbatch]}
        return self.model_copy(update=merged)

    def updated_from(self, path: Path) -> Self:
        try:
            content = tomllib.loads(read_user_text(path))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{path} is not valid TOML ({error}).", hint=FORM) from None
        settings = {key.strip().lower().replace("-", "_"): value for key, value in content.items()}
        if not settings:
            raise UsageError(f"{path} holds no setting.", hint=FORM)
        return self.updated(settings, path)
