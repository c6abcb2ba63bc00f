"""The keys of `task.toml`."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictFloat,
    StrictInt,
    field_validator,
    model_validator,
)

from mlebench_hub.catalog.medals import Thresholds
from mlebench_hub.catalog.metrics import NAMED_METRICS, TargetKind, metric_name
from mlebench_hub.common.wording import pluralize

RISK = "risk"  # the column of a survival task's submission
SHAPE_COLUMN = "mask_shape"  # as in `512x256`, in the tables of a task with mask files
PATIENT_COLUMN = re.compile(r"(patient|subject|participant|donor)[ _-]?(id)?", re.IGNORECASE)
COLUMN_IN_PATH = re.compile(r"\{([^{}:]+)(?::0\d+d?)?\}")


def _path_under(*sides: str) -> AfterValidator:
    def check(path: str) -> str:
        if not re.fullmatch(rf"({'|'.join(sides)})/\w[\w. -]*", path):
            raise ValueError(f"must be a file directly in {'/ or '.join(sides)}/")
        return path

    return AfterValidator(check)


def _with_slashes(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./").rstrip("/")


def _names_a_column(path: str) -> str:
    if not COLUMN_IN_PATH.search(path):
        raise ValueError('must name a column in braces, as in "images/{id}.png"')
    return path


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
RawPath = Annotated[Name, AfterValidator(_with_slashes)]
PathTemplate = Annotated[RawPath, AfterValidator(_names_a_column)]


class _Section(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False
):
    pass


class DataSection(_Section, frozen=True):
    """`[data]`: how a task without a recipe is made from one table."""

    table: RawPath
    sheet: Name | None = None
    encoding: Name = "utf-8"
    files: PathTemplate | None = None
    masks: PathTemplate | None = None
    group: Name | None = None
    test_size: StrictInt | StrictFloat = 0.2
    seed: int = 0
    positive_class: Name | int | None = None
    drop: Names = Field(default_factory=list)
    keep: Names = Field(default_factory=list)

    @field_validator("test_size", mode="before")
    @classmethod
    def _share_or_count(cls, size: Any) -> Any:
        is_count = type(size) is int and size > 0
        if not (is_count or (isinstance(size, float) and 0 < size < 1)):
            raise ValueError("must be a share between 0 and 1, such as 0.2, or a number of rows")
        return size


class Config(_Section, frozen=True):
    format_version: Annotated[int, Field(le=1)] = 1
    id: str | None = None
    name: str | None = None
    summary: str = ""
    license: str | None = None
    id_column: str = "id"
    group_column: str | None = None
    targets: Annotated[Names, Field(min_length=1)]
    metric: str
    lower_is_better: bool | None = None
    thresholds: Thresholds | None = None
    subsets: Names = Field(default_factory=list)
    data: DataSection | None = None
    recipe: str = "recipe.py:prepare"
    recipe_revision: int = 1
    answers: Annotated[str, _path_under("private")] = "private/test.csv"
    sample_submission: Annotated[str, _path_under("public", "private")] = (
        "public/sample_submission.csv"
    )

    @property
    def group(self) -> str | None:
        """The column whose rows belong together, such as a patient's id."""
        return (self.data and self.data.group) or self.group_column

    @property
    def kind(self) -> TargetKind | None:
        """What the targets hold. None if the metric is a function."""
        return NAMED_METRICS[self.metric].kind if self.metric in NAMED_METRICS else None

    @property
    def predicted(self) -> list[str]:
        """The columns of a submission, after the id."""
        return [RISK] if self.kind == "survival" else self.targets

    @property
    def may_have_class_columns(self) -> bool:
        """If its one target has over two classes, a submission has a column for each instead."""
        return bool(self.data and self.metric == "log_loss" and len(self.targets) == 1)

    @field_validator("metric")
    @classmethod
    def _named_or_function(cls, metric: str) -> str:
        if name := metric if ".py:" in metric else metric_name(metric):
            return name
        raise ValueError(f"must be one of {', '.join(NAMED_METRICS)}, or FILE.py:FUNCTION")

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        count = NAMED_METRICS[self.metric].target_count if self.kind else None
        if count and len(self.targets) != count:
            which = ": the time, and then the event" if self.kind == "survival" else ""
            raise ValueError(f"targets: {self.metric} takes {pluralize(count, 'column')}{which}")
        return self

    @model_validator(mode="after")
    def _check_data(self) -> Self:
        if not (data := self.data):
            return self
        for key in self.model_fields_set & {"recipe", "answers", "sample_submission"}:
            raise ValueError(f"{key}: a task with [data] has no recipe, so remove this key")
        if self.group_column not in (None, self.group):
            raise ValueError("group_column: it differs from data.group, so remove one")
        if len({self.id_column, *self.targets}) <= len(self.targets) or self.group in self.targets:
            raise ValueError("targets: each must differ from the others, the id and the group")
        if needed := {self.id_column, self.group, *self.targets}.intersection(data.drop):
            raise ValueError(f"data.drop: the task needs the column {needed.pop()!r}")
        if data.masks and self.kind != "mask":
            raise ValueError('data.masks: it needs metric = "dice"')
        if data.positive_class is not None and self.kind not in ("binary", "survival", None):
            raise ValueError(f"data.positive_class: {self.metric} has no positive class")
        return self
