"""The reasons to doubt a medal. A medal without any is clean."""

from collections.abc import Iterator

from mlebench_hub.catalog import Task
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import Doubt

# A medal may be luck if it holds in a smaller share of the resampled test sets than this.
MIN_MEDAL_SHARE = 0.8
# Where shuffled predictions medal at least this often, it must hold in nearly all of them.
HIGH_CHANCE, NEARLY_ALL = 0.05, 0.99
# From this chance on, the medal does not depend on which prediction belongs to which id.
EVEN_CHANCE = 0.5


def doubts_of(task: Task, run: GradedRun) -> list[Doubt]:
    """`task` must have only the quirks that were not repaired for this run."""
    if not run.medal:
        return []
    leaks = [Doubt(kind="leak", message=one.full_text) for one in task.quirks if one.kind == "leak"]
    doubts = [*leaks, *_grader_faults(task, run), *_luck(run), *_conditions(run)]
    # The audit also looks for two of these, and each is named once.
    named = {"unconfirmed_medal" if one.kind == "grader" else one.kind for one in doubts}
    flags = (flag for flag in (run.audit.flags if run.audit else ()) if flag.kind not in named)
    return doubts + [Doubt(kind="audit", message=f"{one.title}: {one.message}") for one in flags]


def _grader_faults(task: Task, run: GradedRun) -> Iterator[Doubt]:
    """A fault is no doubt once the repaired grader has confirmed the medal."""
    faults = [one for one in task.quirks if one.kind == "grader"]
    effect = run.fault_effect(task)
    if effect in ("gained", "unknown"):
        outcome = "does not give" if effect == "gained" else "has not checked"
        texts = [*(one.full_text for one in faults), f"The repaired grader {outcome} this medal."]
        yield Doubt(kind="grader", message=" ".join(texts))
    else:
        yield from (Doubt(kind="grader", message=one.full_text) for one in faults if not one.repair)


def _luck(run: GradedRun) -> Iterator[Doubt]:
    share, chance = run.medal_share, run.chance_medal_rate or 0
    is_fragile = share is not None and share < MIN_MEDAL_SHARE
    is_easy = chance >= EVEN_CHANCE or (chance >= HIGH_CHANCE and (share or 0) < NEARLY_ALL)
    if is_fragile or is_easy:
        texts = [] if share is None else [f"It medals on {share:.1%} of resampled test sets."]
        texts += [f"Shuffled predictions medal {chance:.1%} of the time."] if is_easy else []
        yield Doubt(kind="luck", message=" ".join(texts))


def _conditions(run: GradedRun) -> Iterator[Doubt]:
    if run.leak:
        yield Doubt(kind="leak", message=run.leak)
    if run.isolated is False:
        yield Doubt(kind="not_isolated", message="The agent could have read the labels.")
    if run.unverified_data:
        yield Doubt(kind="unverified_data", message="The data may not be the benchmark's.")
