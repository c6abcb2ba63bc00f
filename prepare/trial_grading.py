"""Grading a custom task's own answers and sample, so that no agent is the first to try it."""

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.config import RISK
from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import DataError, InvalidSubmission, UsageError
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.cells import is_numeric
from mlebench_hub.graders.judge import find_grader
from mlebench_hub.graders.score_result import MetricFailed
from mlebench_hub.graders.scorer import Scorer, UndefinedScore


def check_grading(task: Task, custom: CustomTask, answers: bytes, sample: bytes) -> tuple[str, ...]:
    """Refuse a task that cannot be graded. Returns a warning if only its sample has no score."""
    config = custom.config
    truth, example = _read(task.answers, answers), _read(task.sample_submission, sample)
    needed = (
        () if task.fork or config.may_have_class_columns else (config.id_column, *config.targets)
    )
    if missing := [name for name in needed if name not in truth]:
        raise DataError(
            f"{task.answers} lacks {quoted(missing)}; it has {quoted(truth.columns, 8)}.",
            hint="Have the recipe write the columns that `id_column` and `targets` name.",
        )
    scorer, perfect = Scorer(task, find_grader(task, task.edition), truth), truth
    if config.kind == "survival" and is_numeric(times := truth[config.targets[0]]):
        perfect = truth.assign(**{RISK: -times})
    try:
        of_answers = _refusal(scorer, perfect)
    except UsageError as error:  # a fork's grader may need a package or a server
        return (f"Its grader does not run on this machine. {error}",)
    if of_answers and config.kind:
        raise _bad_answers(task, custom, truth, of_answers)
    if not (of_sample := _refusal(scorer, example)):
        return ()
    # A function may want predictions of another form than the answers have.
    if of_answers and isinstance(of_sample, MetricFailed) and of_sample.__cause__:
        raise custom.own_error(of_sample.__cause__, config.metric)
    message = f"{task.sample_submission} gets no score. {of_sample.message}"
    if config.data or task.fork or isinstance(of_sample, UndefinedScore | MetricFailed):
        return (f"{message} An agent that submits it unchanged gets none either.",)
    raise DataError(message, hint=f"Have the recipe write a valid one. {of_sample.hint}")


def _read(name: str, content: bytes) -> pd.DataFrame:
    try:
        return read_csv(content)
    except ValueError as error:
        hint = "Have the recipe write it with `write_csv`."
        raise DataError(f"{name} is not CSV: {str(error).strip()}.", hint=hint) from None


def _refusal(scorer: Scorer, submission: pd.DataFrame) -> InvalidSubmission | None:
    try:
        scorer.score(submission)
    except InvalidSubmission as error:
        return error
    except DataError as error:
        return InvalidSubmission(error.message)
    return None


def _bad_answers(
    task: Task, custom: CustomTask, truth: pd.DataFrame, error: InvalidSubmission
) -> DataError:
    config, hint = custom.config, f"{error.hint} Correct the labels, or choose another metric."
    words = next((name for name in config.targets if not is_numeric(truth[name])), None)
    if isinstance(error, UndefinedScore):
        hint = "The test rows need labels that differ, and events for survival. Hold out more rows."
    elif config.kind == "binary" and words:
        example = f"table[{words!r}] = (table[{words!r}] == POSITIVE_CLASS).astype(int)"
        hint = f"Write 1 for the positive class and 0 for the other, as in `{example}`."
    elif config.kind == "survival":
        hint = "In `targets`, name the time first, and then the event, which is 0 or 1."
    message = f"{config.metric} cannot score the answers in {task.answers}. {error.message}"
    return DataError(message, hint=hint.strip())
