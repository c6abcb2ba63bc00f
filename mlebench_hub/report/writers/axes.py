"""The axes of a page's plots. Places are percentages, so that text keeps its size at any width."""

import math
from dataclasses import dataclass

from mlebench_hub.report.views.plots import Bars, Costs, Curves, TaskRows

MAX_STEPS = 5  # between ticks, so that their labels fit a phone


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_logarithmic: bool = False
    min_step: float = 0

    def at(self, value: float) -> float:
        scale = math.log if self.is_logarithmic else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * share, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and the label of each round value."""
        if self.is_logarithmic:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            values = [factor * 10.0**power for power in powers for factor in (1, 3)]
            if len(powers) > MAX_STEPS:
                values = values[:: 2 * math.ceil(len(powers) / (MAX_STEPS + 2))]
        else:
            least = max((self.high - self.low) / MAX_STEPS, self.min_step)
            unit = 10.0 ** math.floor(math.log10(least))
            step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= least)
            values = [n * step for n in range(int(self.low // step), int(self.high // step) + 1)]
        return [(self.at(value), f"{value:g}") for value in values if 0 <= self.at(value) <= 100]


def x_axis(chart: Bars | Curves | Costs | TaskRows) -> Axis:
    if isinstance(chart, Bars | TaskRows):
        return Axis(*chart.limits)
    if isinstance(chart, Costs):
        if chart.is_logarithmic:
            return Axis(min(chart.costs) / 1.3, max(chart.costs) * 1.3, is_logarithmic=True)
        return Axis(0, 1.1 * max(chart.costs) if max(chart.costs) > 0 else 1)
    end = max(x for _, line in chart.lines for x, _ in line)
    return Axis(0, end or 1) if chart.is_stepped else Axis(0.7, end + 0.3, min_step=1)
