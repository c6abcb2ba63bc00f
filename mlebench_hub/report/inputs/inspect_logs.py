"""Reading a log of our Inspect task as a grading report. Epochs are seeds."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlebench_hub.common.quantities import format_duration
from mlebench_hub.common.secrets import without_secrets
from mlebench_hub.common.wording import last_lines, pluralize
from mlebench_hub.errors import DataError
from mlebench_hub.graders.records import RunFacts

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSampleSummary

SUFFIX = ".eval"
SCORER = "mle_bench_grade"
# Each other limit of Inspect is a budget of tokens, messages, turns or dollars.
STATUSES = {None: "finished", "time": "timed_out", "working": "timed_out", "operator": "stopped"}
LIMITS = ("token_limit", "message_limit", "turn_limit", "cost_limit", "working_limit")
# These say how to reach a model, and not what it does.
CONNECTION = {"max_retries", "timeout", "attempt_timeout", "max_connections", "extra_headers"}


def is_json_log(content: object) -> bool:
    """As `--log-format json` writes it."""
    return isinstance(content, dict) and {"eval", "plan", "status"} <= content.keys()


def is_list_of_logs(content: object) -> bool:
    """`inspect eval-set` writes one beside its logs, and it repeats some of their grades."""
    return isinstance(content, dict) and any(map(is_json_log, content.values()))


def read_log(file: Path) -> dict[str, Any] | None:
    """None for a log of another task. Only the summaries are read, since transcripts are large."""
    if not find_spec("inspect_ai"):
        hint = 'To read it, run `pip install "mlebench-hub[inspect]"`.'
        raise DataError(f"{file} is a log of Inspect, which is not installed.", hint=hint)
    from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries

    try:
        log = read_eval_log(file, header_only=True)
        if not any(scorer.name.endswith(SCORER) for scorer in log.eval.scorers or ()):
            return None
        samples = {(one.id, one.epoch): one for one in read_eval_log_sample_summaries(file)}
    except Exception as error:  # those of zip, JSON and pydantic
        message = f"{file} cannot be read as a log of Inspect ({last_lines(str(error))})."
        raise DataError(message, hint="Copy it again, or upgrade inspect-ai.") from None
    graded, lost = [], []
    for number, (task, epoch) in enumerate(_planned(log), start=1):
        sample = samples.get((task, epoch))
        # A retry of the evaluation has the same task id, and so repeats or replaces this run.
        run = {"run_id": f"{task}_{log.eval.task_id}_{epoch}", "seed": epoch}
        if sample and (grade := _grade(sample)):
            status = STATUSES.get(sample.limit, "over_budget")
            limit = {"time_limit_seconds": log.eval.config.time_limit}
            graded.append(grade | run | limit | {"facts": _facts(log, sample, status)})
            continue
        cause = last_lines(sample.error) if sample and sample.error else None
        lost.append(
            run
            | {"line": number, "competition_id": task, "submission_path": None, "is_lost": True}
            | {"error": cause or "The evaluation ended before this sample did."}
            | {"facts": _facts(log, sample, "error" if cause else "interrupted")}
        )
    return {"competition_reports": graded, "not_graded": lost, "methods": _methods(log, graded)}


def _planned(log: "EvalLog") -> Iterator[tuple[str, int]]:
    for task in log.eval.dataset.sample_ids or ():
        yield from ((str(task), epoch + 1) for epoch in range(log.eval.config.epochs or 1))


def _grade(sample: "EvalSampleSummary") -> dict[str, Any] | None:
    score = (sample.scores or {}).get(SCORER)
    return score.metadata if score and not sample.error else None


def _agent(log: "EvalLog") -> str:
    steps = [step.solver for step in log.plan.steps if not step.solver.endswith("mle_bench_setup")]
    return "+".join(step.removeprefix("inspect_ai/") for step in steps)


def _facts(log: "EvalLog", sample: "EvalSampleSummary | None", status: str) -> dict[str, Any]:
    given = {
        **log.plan.config.model_dump(mode="json", exclude_none=True, exclude=CONNECTION),
        **(log.eval.solver_args_passed or {}),
        **log.eval.config.model_dump(include={*LIMITS}, exclude_none=True),
    }
    usage = list(sample.model_usage.values()) if sample else []
    costs = [one.total_cost for one in usage if one.total_cost is not None]
    # Inspect counts cached tokens apart, and our own runs count them as input.
    cached = sum(
        (one.input_tokens_cache_read or 0) + (one.input_tokens_cache_write or 0) for one in usage
    )
    return RunFacts(
        agent=_agent(log),
        model=log.eval.model,
        settings={name: str(without_secrets(value, name)) for name, value in given.items()},
        status=status,
        seconds=sample.total_time if sample else None,
        input_tokens=sum(one.input_tokens for one in usage) + cached if sample else None,
        output_tokens=sum(one.output_tokens for one in usage) if sample else None,
        cost_usd=sum(costs) if costs and len(costs) == len(usage) else None,
    ).model_dump()


def _methods(log: "EvalLog", graded: list[dict[str, Any]]) -> str:
    spec, metadata = log.eval, log.eval.metadata or {}
    limit = format_duration(spec.config.time_limit) if spec.config.time_limit else "none"
    gpus = max((len(grade.get("gpus") or ()) for grade in graded), default=0)
    sharing = "" if spec.config.max_samples in (None, 1) else ", on a machine that several shared"
    return (
        f"We ran {_agent(log)} with {spec.model} on "
        f"{pluralize(len(spec.dataset.sample_ids or ()), 'task')} "
        f"(edition {metadata.get('edition')}) with {pluralize(spec.config.epochs or 1, 'seed')}, "
        f"using Inspect {spec.packages.get('inspect_ai')} and mlebench-hub {spec.task_version}. "
        f"Each run had a time limit of {limit} and {pluralize(gpus, 'GPU') if gpus else 'no GPU'}"
        f"{sharing}. The agent ran in the image {metadata.get('image')}, and was graded outside it."
    )
