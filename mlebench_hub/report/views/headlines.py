"""What a reader asks first: how good, compared with whom, and how sure."""

from collections.abc import Iterable, Iterator

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.analysis.checks import RECOMMENDED_SEEDS
from mlebench_hub.report.model import Figures, Report, SubsetResult, SystemsReport, Verdicts
from mlebench_hub.report.views.document import DOUBTS, Answer, span
from mlebench_hub.report.views.leaderboard_tables import standing
from mlebench_hub.report.views.trust_tables import repaired_figures

COMPARED = "Compared with whom?"
MOST = 0.8  # of the tasks that were run; the headline's subset holds at least as many


def report_answers(report: Report) -> list[Answer]:
    subsets = [(one, one.figures) for one in report.subsets if one.figures]
    if not subsets:
        return []
    enough = MOST * max(one.tasks_run for one, _ in subsets)
    subsets = [(one, figures) for one, figures in subsets if one.tasks_run >= enough]
    subset, figures = max(subsets, key=lambda pair: pair[0].coverage)
    return [
        _how_good(figures, f"{subset.title}: ", _by_other_graders(report, subset)),
        _compared(report, figures, subset.name),
        _how_sure(figures),
    ]


def systems_answers(result: SystemsReport) -> list[Answer]:
    best = result.ranking[0]
    if not best.figures:
        return []
    report = next(one for one in result.systems if one.name == best.name)
    figures, sentences = [], []
    if pair := next((one for one in result.differences if one.a == best.name), None):
        if pair.figures:
            lead = pair.figures.rates["any_medal"].difference
            figures.append((f"{lead:+.1f}", "points against the next system"))
        sentences.append(pair.figures.sentence if pair.figures else f"The next is {pair.b}.")
    if place := standing(report):
        figures.append(place[0])
    systems, rate = pluralize(len(result.ranking), "system"), best.figures.rates["any_medal"].mean
    start = f"The best of {systems} is {best.name}: "
    if any(
        one.figures and one.figures.rates["any_medal"].mean == rate for one in result.ranking[1:]
    ):
        start = f"Of {systems}, several share the best medal rate. One of them is {best.name}: "
    return [
        _how_good(best.figures, start),
        Answer(COMPARED, figures, sentences),
        _how_sure(best.figures),
    ]


def _how_good(figures: Figures, start: str, more: Iterable[str] = ()) -> Answer:
    rates = [(f"{figures.rates['any_medal'].mean:.1f}%", "of tasks with a medal")]
    if figures.verdicts:
        rates.append((f"{figures.verdicts.clean_rate.mean:.1f}%", "without the doubtful medals"))
    sentences = [
        f"{start}{pluralize(figures.task_count, 'task')}, {pluralize(len(figures.seeds), 'seed')}.",
        f"Gold in {figures.rates['gold'].mean:.1f}%, "
        f"and a valid submission in {figures.rates['valid'].mean:.1f}%.",
    ]
    if count := figures.padded_runs:
        sentences.append(f"Counted as failures: {pluralize(count, 'missing run')}.")
    if count := figures.lost_runs:
        sentences.append(f"Left out: {pluralize(count, 'run')} lost to the environment.")
    return Answer("How good?", rates, [*sentences, *more])


def _by_other_graders(report: Report, subset: SubsetResult) -> Iterator[str]:
    if subset.reference and not subset.tasks_without_reference:
        yield f"With the reference's graders: {subset.reference.rates['any_medal'].mean:.1f}%."
    elif repaired := repaired_figures(report, subset):
        yield f"With repaired graders: {repaired.rates['any_medal'].mean:.1f}%."


def _compared(report: Report, figures: Figures, subset: str) -> Answer:
    is_custom = any(task.custom and task.runs for task in report.tasks)
    rival = "the median score" if is_custom else "the median human team"
    median = f"{figures.rates['above_median'].mean:.1f}%"
    sentences = []
    if figures.mean_percentile is not None:
        tasks = pluralize(figures.percentile_tasks, "task")
        sentences.append(f"Its mean percentile on {tasks} is {figures.mean_percentile:.1f}.")
    if report.published and subset in report.published.subsets and (place := standing(report)):
        return Answer(
            COMPARED, [place[0]], [place[1], f"It beats {rival} in {median}.", *sentences]
        )
    sentences.append("The published leaderboard has no figure that compares with this one.")
    return Answer(COMPARED, [(median, f"of tasks above {rival}")], sentences)


def _how_sure(figures: Figures) -> Answer:
    rate, seeds = figures.rates["any_medal"], len(figures.seeds)
    low, high = rate.task_interval
    interval = [(f"{span((low, high))}%", "is the 95% interval over tasks and seeds")]
    sentences = [] if low < high else ["All runs agree, so they give no useful interval."]
    if seeds < RECOMMENDED_SEEDS:
        sentences.append(f"With {pluralize(seeds, 'seed')}, the noise between runs is not known.")
    else:
        sentences.append(f"The standard error over seeds is {rate.standard_error:.1f}.")
    if figures.verdicts and figures.verdicts.medals:
        sentences += _verdicts(figures.verdicts)
    return Answer("How sure?", interval if low < high else [], sentences)


def _verdicts(verdicts: Verdicts) -> Iterator[str]:
    kinds = ", ".join(f"{DOUBTS[kind]}: {count:,}" for kind, count in verdicts.by_doubt.items())
    medals = pluralize(verdicts.medals, "medal")
    yield f"Doubtful: {verdicts.doubtful:,} of {medals}{f' ({kinds})' if kinds else ''}."
    unchecked = {
        "Luck was not checked": verdicts.not_resampled,
        "No audit was made": verdicts.not_audited,
    }
    for text, count in unchecked.items():
        if count:
            yield f"{text}." if count == verdicts.medals else f"{text} for {count:,} of them."
