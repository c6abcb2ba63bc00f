"""The grader of tasks that want one run-length mask for each image."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers
from mlebench_hub.graders.metrics.segmentation import Counts, pixel_counts
from mlebench_hub.graders.pairing import pair_by_id


@dataclass(frozen=True, kw_only=True)
class MaskGrader:
    id: str
    target: str
    metric: Callable[[Counts, Counts, Counts], float]  # of the true, predicted and shared pixels
    image_size: Callable[[pd.DataFrame], "pd.Series | int"]  # in pixels, from the answers
    texts: Callable[[pd.Series], pd.Series] = cells.text_or_blank  # blank is an empty mask
    true_target: str | None = None  # if the answers have another name for the target
    extra_columns: bool = True

    def load(self, path: Path) -> pd.DataFrame:
        table = read_answers(path, None)
        answers = pd.DataFrame({self.id: table[self.id], "size": self.image_size(table)})
        masks = cells.masks(self.texts(table[self.true_target or self.target]), answers["size"])
        return answers.assign(mask=pd.Series(masks, dtype=object))

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return self.metric(*self.count_pixels(submission, answers))

    @scoped_cache
    def count_pixels(self, submission: pd.DataFrame, answers: pd.DataFrame) -> tuple[Counts, ...]:
        only = not self.extra_columns
        column, answers = pair_by_id(submission, answers, self.id, self.target, only=only)
        return pixel_counts(answers["mask"], cells.masks(self.texts(column), answers["size"]))
