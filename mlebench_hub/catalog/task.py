"""What a task is."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast

from mlebench_hub.catalog.medals import Thresholds

if TYPE_CHECKING:
    from mlebench_hub.catalog.custom import CustomTask
    from mlebench_hub.catalog.forks import ForkTask

V1, FIXED = "v1", "fixed"


@dataclass(frozen=True)
class Quirk:
    """A known fault of the published benchmark, which edition `v1` keeps."""

    kind: Literal["leak", "grader", "overlap", "data", "note"]
    text: str
    evidence: Literal["seen", "inferred"] | None = None
    upstream_issue: int | None = None
    repair: str | None = None  # what edition `fixed` does; None if it keeps the fault too
    files: tuple[str, ...] = ()  # patterns, within `public/`, of the files that hold leaked answers
    fields: tuple[str, ...] = ()  # where in those files, if they also hold legitimate input

    @property
    def full_text(self) -> str:
        """The text, followed by its evidence and its upstream issue."""
        notes = ["inferred"] if self.evidence == "inferred" else []
        notes += [f"openai/mle-bench#{self.upstream_issue}"] if self.upstream_issue else []
        return f"{self.text} ({'; '.join(notes)})" if notes else self.text


@dataclass(frozen=True)
class PublishedDigests:
    """The reference's digests of a task's files."""

    zip_md5: str | None = None
    md5s: Mapping[str, str] = field(default_factory=dict)  # by path under `prepared/`
    unreproducible: Mapping[str, str] = field(default_factory=dict)  # path: why its MD5 may differ
    text_sha256s: Mapping[str, str] = field(default_factory=dict)  # descriptions and leaderboard


@dataclass(frozen=True)
class FixedData:
    """The data of edition `fixed`, for a task whose files differ between the editions."""

    revision: int
    unchanged: Sequence[str] = ()  # the paths whose published MD5 holds in `fixed` too


@dataclass(frozen=True)
class Task:
    """A competition of the benchmark, or a custom task. `get_task` and `list_tasks` return these.

    Attributes:
        id: The name that functions and commands take, such as "spaceship-titanic".
        name: The title.
        summary: What must be predicted, in one line.
        metric: The name of the metric.
        lower_is_better: Whether a lower score is the better one.
        answers: The path of the labels, relative to `<data dir>/<id>/prepared/`.
        sample_submission: The path of the sample submission, relative to the same folder.
        thresholds: The scores `gold`, `silver`, `bronze` and `median`. None if there are no medals.
        top_score: The best score on the leaderboard, if there is one.
        teams: The number of teams on the leaderboard, if there is one.
        tier: The benchmark's level of complexity, such as "low", if it has one.
        category: The benchmark's category, such as "Tabular", if it has one.
        size_gb: The size of the data in GB, if it is known.
        subsets: The names of the subsets that the task is in.
        quirks: The known faults of this edition, each with a `kind` and a `text`.
        recipe_revision: A number that rises whenever the prepared files of this edition change.
        edition: The edition that this object describes, "fixed" or "v1".
    """

    id: str
    name: str
    summary: str
    metric: str
    lower_is_better: bool
    answers: str
    sample_submission: str
    thresholds: Thresholds | None = None
    top_score: float | None = None
    teams: int | None = None
    tier: str | None = None
    category: str | None = None
    size_gb: float | None = None
    subsets: tuple[str, ...] = ()
    quirks: tuple[Quirk, ...] = ()
    recipe_revision: int = 1
    edition: str = V1

    # The rest is for our own layers, and no part of the public API.
    published: PublishedDigests = field(default_factory=PublishedDigests, repr=False, compare=False)
    fixed_data: FixedData | None = field(default=None, repr=False, compare=False)
    code: str = field(default="", repr=False)  # "<family>.<name>"
    custom: "CustomTask | None" = field(default=None, repr=False, compare=False)

    @property
    def fork(self) -> "ForkTask | None":
        """`custom`, if the task was written for a fork. It is no part of the public API."""
        return cast("ForkTask", self.custom) if hasattr(self.custom, "fork_id") else None

    @property
    def rules_url(self) -> str | None:
        """The competition's rules on Kaggle. None for a custom task."""
        return None if self.custom else f"https://www.kaggle.com/competitions/{self.id}/rules"

    @property
    def definition(self) -> dict[str, Any] | None:
        """What both sides record of a task without a recipe: its `task.toml`, and its medals.

        It holds no label. A metric that is a function is left out.
        """
        if not (self.custom and (config := self.custom.config).data):
            return None
        left_out = {"id"} if config.kind else {"id", "metric"}
        keys = config.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
        thresholds = self.thresholds and asdict(self.thresholds)
        medals = {"thresholds": thresholds, "top_score": self.top_score, "teams": self.teams}
        return keys | {key: value for key, value in medals.items() if value is not None}


def declared_in(package: str, task: Task) -> Any:
    """A task's declaration: for the code `text.pizza`, `PIZZA` in `<package>.text`."""
    family, name = task.code.split(".")
    return getattr(import_module(f"{package}.{family}"), name.upper())
