"""What each plot shows. A page draws it in HTML, and `--figures` with Matplotlib."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mlebench_hub.catalog import Thresholds
from mlebench_hub.catalog.medals import MEDALS, Medal
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report import model
from mlebench_hub.report.model import Figures, Interval, TaskResult

Series = Sequence[tuple[str, Figures]]

MEDAL_RATE = "Tasks with a medal (%)"
BARS = (
    "Each bar is Any Medal, split by medal. Its line is the 95% interval over tasks and seeds. "
    "In brackets, the number of tasks."
)
SIGNS = {
    "gold": "G",
    "silver": "S",
    "bronze": "B",
    "above median": "+",
    "no medal": "·",
    "invalid": "x",
    "no submission": "o",
}
MARKS = ("Median", "Bronze", "Silver", "Gold", "Top")  # at 0, 1, 2, 3 and 4
MARGIN_BELOW, MARGIN_ABOVE = 1.6, 0.5


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float
    interval: Interval
    medals: Mapping[Medal, float] = field(default_factory=dict)
    clean: float | None = None  # the value without the doubtful medals


@dataclass(frozen=True)
class Bars:
    rows: Sequence[Estimate]
    x_label: str = MEDAL_RATE
    limits: Interval = (0, 100)
    digits: str = ".1f"


@dataclass(frozen=True)
class Curves:
    lines: Sequence[tuple[str, Sequence[tuple[float, float]]]]
    x_label: str
    is_stepped: bool = False


@dataclass(frozen=True)
class Costs:
    points: Sequence[Estimate]
    costs: Sequence[float]
    x_label: str = "Cost per run (USD)"

    @property
    def is_logarithmic(self) -> bool:
        return 0 < 20 * min(self.costs) < max(self.costs)


@dataclass(frozen=True)
class TaskRows:
    tasks: Sequence[TaskResult]
    seeds: Sequence[int]

    @property
    def marks(self) -> Sequence[str]:
        return MARKS if any(task.top_score is not None for task in self.tasks) else MARKS[:-1]

    @property
    def limits(self) -> Interval:
        return -MARGIN_BELOW - 0.1, len(self.marks) - 1 + MARGIN_ABOVE + 0.1


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    caption: str
    chart: Bars | Curves | Costs | TaskRows
    warning: str = ""  # drawn above it, so that every copy of the plot has it


def report_plots(report: model.Report) -> Iterator[Plot]:
    if report.figures_by_title:
        yield Plot("subsets", "Subsets side by side", BARS, _bars(report.figures_by_title))
    if attempted := [task for task in report.tasks if task.runs]:
        seeds = sorted({run.seed for task in attempted for run in task.runs})
        caption = (
            "Each seed's result, and its score on a scale that puts the task's thresholds at even "
            "steps. Better is to the right."
        )
        yield Plot("tasks", "Medals and scores", caption, TaskRows(attempted, seeds))
    if leading := report.leading_figures:
        caption = "The percent of tasks with a medal in at least one of k seeds."
        lines = [(title, [(p.k, p.any_medal) for p in one.pass_at_k]) for title, one in leading]
        yield Plot("pass-at-k", "pass@k", caption, Curves(lines, "k (seeds)"))
    if timed := [(title, figures) for title, figures in leading if figures.over_time]:
        caption = (
            "Any Medal, had each run stopped at that time with its latest snapshot. "
            "A run without snapshots counts as without a medal."
        )
        yield Plot("over-time", "Medals over time", caption, _over_time(timed))


def comparison_plots(comparison: model.Comparison) -> Iterator[Plot]:
    if rates := [(title, one.rates["any_medal"]) for title, one in comparison.figures_by_title]:
        rows = [Estimate(title, rate.difference, rate.interval) for title, rate in rates]
        reach = 1.05 * max(5, *(abs(end) for row in rows for end in row.interval))
        bars = Bars(rows, "A - B (percentage points)", (-reach, reach), "+.1f")
        caption = "Any Medal, with its 95% interval. To the right of zero, A is ahead."
        yield Plot("difference", "A against B", caption, bars)


def systems_plots(result: model.SystemsReport) -> Iterator[Plot]:
    if systems := [(one.name, one.figures) for one in result.ranking if one.figures]:
        yield Plot("systems", "Systems side by side", BARS, _bars(systems))
    if priced := [(name, one, one.cost_usd.per_run) for name, one in systems if one.cost_usd]:
        caption = "Any Medal, with its 95% interval, against the mean cost of the models for a run."
        if unknown := len(systems) - len(priced):
            caption += f" It leaves out {pluralize(unknown, 'system')} whose cost is not known."
        points = [_estimate(name, figures) for name, figures, _ in priced]
        costs = Costs(points, [cost for *_, cost in priced])
        yield Plot("cost", "Medal rate against cost", caption, costs)


def score_positions(task: TaskResult) -> list[float]:
    if not task.thresholds:
        return []
    scores = (run.score for run in task.runs if run.score is not None)
    return [position(one, task.thresholds, task.top_score, task.lower_is_better) for one in scores]


def _estimate(label: str, figures: Figures) -> Estimate:
    rate, medals = figures.rates["any_medal"], {one: figures.rates[one].mean for one in MEDALS}
    clean = figures.verdicts.clean_rate.mean if figures.verdicts else None
    return Estimate(label, rate.mean, rate.task_interval, medals, clean)


def _bars(series: Series) -> Bars:
    return Bars([_estimate(f"{title} ({one.task_count})", one) for title, one in series])


def _over_time(subsets: Series) -> Curves:
    end = max(figures.over_time[-1].elapsed_seconds for _, figures in subsets)
    unit, seconds = ("hours", 3600) if end > 7200 else ("minutes", 60) if end > 120 else ("s", 1)
    lines = []
    for title, figures in subsets:
        steps = [(one.elapsed_seconds / seconds, one.any_medal) for one in figures.over_time]
        lines.append((title, [(0, 0), *steps, (end / seconds, steps[-1][1])]))
    return Curves(lines, f"Time since the start ({unit})", is_stepped=True)


def position(
    score: float, thresholds: Thresholds, top: float | None, lower_is_better: bool
) -> float:
    """A score's place among `MARKS`. Of several marks that coincide, it reaches the last."""
    sign = -1 if lower_is_better else 1
    marks = [thresholds.median, thresholds.bronze, thresholds.silver, thresholds.gold]
    rising = np.minimum.accumulate([sign * mark for mark in reversed(marks)])[::-1].tolist()
    if top is not None:
        rising.append(max(sign * top, rising[-1]))
    value, unit = sign * score, rising[-1] - rising[0] or abs(rising[0]) or 1

    def squeezed(excess: float) -> float:
        return math.atan2(excess, unit) / (math.pi / 2)

    if value < rising[0]:
        return -MARGIN_BELOW * squeezed(rising[0] - value)
    step = sum(value >= mark for mark in rising) - 1
    if step == len(rising) - 1:
        return step + MARGIN_ABOVE * squeezed(value - rising[step])
    return step + float((value - rising[step]) / (rising[step + 1] - rising[step]))
