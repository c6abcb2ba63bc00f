"""Task folders of the reference's forks: `config.yaml`, `prepare.py` and `grade.py`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.catalog.config import Config
from mlebench_hub.catalog.custom import CustomTask, make_task
from mlebench_hub.catalog.leaderboard import read_leaderboard
from mlebench_hub.catalog.medals import Thresholds
from mlebench_hub.catalog.task import PublishedDigests, Task
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import UsageError

# A fork's runner writes these, and not the task's prepare.py.
_NOT_FROM_THE_RECIPE = ("public/description.md", "public/human_baselines.csv")
_LOWER_IS_BETTER = re.compile(r"loss|error|distance|divergence|(?<![a-z])(mc)?(r?msl?e|s?map?e)\b")
_HIGHER_IS_BETTER = re.compile(r"accuracy|auc|f1|kappa|precision|dice|pearson|spearman|correlation")

_Model = TypeVar("_Model", bound=BaseModel)
_Function = Annotated[str, Field(pattern=r"^[\w-]+(\.[\w-]+)*:\w+$")]
_NAME = r"\w[\w. -]*"


class _Dataset(BaseModel):
    answers: Annotated[str, Field(pattern=rf"(^|/)private(/{_NAME})+$")]
    sample_submission: Annotated[str, Field(pattern=rf"(^|/)(public|private)(/{_NAME})+$")]


class _Grader(BaseModel):
    name: str
    grade_fn: _Function


class _ForkConfig(BaseModel, coerce_numbers_to_str=True):
    """The keys that we use. Each fork has others too."""

    id: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")]
    name: str | None = None
    license: str | None = None
    lower_is_better: bool | None = None
    dataset: _Dataset
    grader: _Grader
    preparer: _Function
    biomedical_metadata: dict[str, object] | None = None

    @property
    def metric(self) -> str:
        """BioMLBench gives whole families one grader's name, and names the metric elsewhere."""
        facts = (self.biomedical_metadata or {}).items()
        names = (name for key, name in facts if key.endswith("_main_metric"))
        return next((name for name in names if isinstance(name, str)), self.grader.name)


class _Checksums(BaseModel, coerce_numbers_to_str=True):
    zip: str | None = None
    public: dict[Annotated[str, Field(pattern=rf"^{_NAME}(/{_NAME})*$")], str] | None = None
    private: dict[Annotated[str, Field(pattern=rf"^{_NAME}(/{_NAME})*$")], str] | None = None


@dataclass(frozen=True)
class ForkTask(CustomTask):
    """`recipe` and `metric` of its config are `MODULE:FUNCTION`. It names no columns."""

    fork_id: str  # such as "polarishub/tdcommons-herg"
    why_no_medals: str | None = None  # if it has a leaderboard that cannot be used

    def with_columns(self, sample_header: Sequence[str]) -> Config:
        """The config, with the sample's first column as the id and the others as the targets."""
        key, *targets = sample_header
        return self.config.model_copy(update={"id_column": key, "targets": targets})

    def own_error(self, error: BaseException, reference: str = "") -> UsageError:
        module = reference.partition(":")[0].rpartition(".")[2]
        explained = super().own_error(error, f"{module}.py" if module else "")
        explained.hint = (
            "Check that line, and the raw data. If it works in its fork, install the fork's "
            "versions of its libraries; the reference has pandas 2.2 and scikit-learn 1.5."
        )
        return explained


def read_fork_task(path: Path) -> Task:
    """Read a `config.yaml`, and the leaderboard and checksums beside it. No code is run."""
    fork, folder = _read_yaml(path, _ForkConfig), path.parent
    scores, why_no_medals = _read_scores(folder / "leaderboard.csv")
    lower_is_better = _lower_is_better(fork, scores)
    if scores and lower_is_better is None:
        scores, why_no_medals = [], f"Add `lower_is_better: true` or `false` to {path}."
    scores.sort(reverse=not lower_is_better)
    config = Config.model_construct(
        name=fork.name,
        license=fork.license,
        targets=[],
        metric=fork.grader.grade_fn,
        lower_is_better=bool(lower_is_better),
        thresholds=Thresholds.from_leaderboard(scores) if scores else None,
        recipe=fork.preparer,
        answers=_within_prepared(fork.dataset.answers),
        sample_submission=_within_prepared(fork.dataset.sample_submission),
    )
    return replace(
        make_task(_task_id(fork.id), config, None, path),
        metric=fork.metric,
        top_score=scores[0] if scores else None,
        teams=len(scores) or None,
        published=_read_checksums(folder / "checksums.yaml"),
        custom=ForkTask(folder, config, fork.id, why_no_medals),
    )


def _task_id(fork_id: str) -> str:
    """A fork's version of a built-in task may differ from it, so it gets an id of its own."""
    name = fork_id.rpartition("/")[2]
    is_taken = any(task.id.lower() == name.lower() for task in builtin_tasks())
    return f"fork-{name}" if is_taken else name


def _within_prepared(path: str) -> str:
    return re.sub(r"^(.*/)?(?=(public|private)/)", "", path, count=1)


def _read_yaml(path: Path, model: type[_Model]) -> _Model:
    import yaml  # only a fork's task needs it

    hint = "docs/custom-tasks.md says what a fork's task needs."
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # a folder may have hundreds of tasks
    try:
        return model.model_validate(yaml.load(read_user_text(path), loader) or {})
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UsageError(f"{path} is not valid YAML: {reason}.", hint="Fix that line.") from None
    except ValidationError as error:
        raise UsageError(f"{path} is wrong at {first_error(error)}.", hint=hint) from None


def _read_checksums(path: Path) -> PublishedDigests:
    sums = _read_yaml(path, _Checksums) if path.is_file() else _Checksums()
    sides = {"public": sums.public or {}, "private": sums.private or {}}
    md5s = {f"{side}/{name}": md5 for side, files in sides.items() for name, md5 in files.items()}
    wanted = {name: md5 for name, md5 in md5s.items() if name not in _NOT_FROM_THE_RECIPE}
    return PublishedDigests(zip_md5=sums.zip, md5s=wanted)


def _read_scores(path: Path) -> tuple[list[float], str | None]:
    """Checkouts often have empty leaderboards, or none fetched. Their tasks still get scores."""
    try:
        if path.is_file() and read_user_text(path).startswith("version https://git-lfs"):
            return [], f"{path} is a Git LFS pointer. Run `git lfs pull` there."
        return read_leaderboard(path) if path.is_file() else [], None
    except UsageError as error:
        return [], str(error)


def _lower_is_better(fork: _ForkConfig, scores: list[float]) -> bool | None:
    """A fork lists the best team first, and says the direction nowhere else. None if unknown."""
    if fork.lower_is_better is not None:
        return fork.lower_is_better
    rises = sum(first < second for first, second in pairwise(scores))
    falls = sum(first > second for first, second in pairwise(scores))
    if max(rises, falls) > 9 * min(rises, falls):  # a few rows may be out of place
        return rises > falls
    name = fork.metric.lower().replace("_", "-")
    if _LOWER_IS_BETTER.search(name) or _HIGHER_IS_BETTER.search(name):
        return bool(_LOWER_IS_BETTER.search(name)) and not name.startswith("neg")
    return None
