"""Grading a sample on the host. The score's metadata is the whole grade, which reports read."""

import math
from pathlib import Path

from anyio.to_thread import run_sync
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import store_as

from mlebench_hub.errors import DataError
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import Grade
from mlebench_hub.groups.folder import RUN_DIR
from mlebench_hub.inspect_task.sample import MLEBenchRun, copy_out

MEDAL_RATES = ("above_median", "bronze_medal", "silver_medal", "gold_medal", "any_medal")
RATES = ("valid_submission", *MEDAL_RATES)


@scorer(metrics={rate: [mean()] for rate in RATES})
def mle_bench_grade() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        run = store_as(MLEBenchRun)
        data, used = run.started()
        kept = Path(RUN_DIR, "inspect").resolve()  # the container is removed after its sample
        kept.mkdir(parents=True, exist_ok=True)
        copy = kept / f"{data.task}_{state.uuid}.csv"
        await copy_out("/home/submission/submission.csv", copy)
        judge = await run_sync(Judge, data.find_task(), data.data_dir, data.edition)
        now = await run_sync(data.describe)
        if (now.version, now.content) != (used.version, used.content):
            raise DataError(f"The data of {data.task} was changed while the agent was running.")
        grade = await run_sync(judge.grade, copy)
        changes: dict[str, object] = {"isolated": True}
        if not copy.exists():
            changes |= {"error": "The agent left no submission.", "submission_path": None}
        return _score(grade.model_copy(update=changes), run)

    return score


def _score(grade: Grade, run: MLEBenchRun) -> Score:
    value = {rate: float(getattr(grade, rate)) for rate in RATES}
    if grade.gold_threshold is None:  # a custom task without medals is left out of those rates
        value |= dict.fromkeys(MEDAL_RATES, math.nan)
    return Score(
        value=value,
        explanation=grade.error or f"The score is {grade.score}, with {grade.medal or 'no'} medal.",
        metadata=grade.model_dump(mode="json") | {"gpus": run.gpus},
    )
