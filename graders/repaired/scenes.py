"""Repaired graders of the segmentation, detection and video tasks."""

from dataclasses import replace
from functools import partial

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.boxes_3d import threat_scores
from mlebench_hub.graders.metrics.segmentation import mean_iou_precision
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.repaired.repairs import as_written
from mlebench_hub.graders.tasks import scenes as v1
from mlebench_hub.graders.tasks.lyft import score_scenes


def _gestures_or_none(column: pd.Series) -> list[list[int]]:
    return v1.gesture_lists(as_written(column))


def _fill_empty_masks(submission: pd.DataFrame, _: pd.DataFrame) -> pd.DataFrame:
    if "Predicted" in submission and submission["Predicted"].hasnans:
        return submission.assign(Predicted=cells.text_or_blank(submission["Predicted"]))
    return submission


GESTURES = replace(v1.GESTURES, cells=_gestures_or_none)
LYFT_3D = repairs.with_score(v1.LYFT_3D, partial(score_scenes, threat_scores))
NFL_CONTACT = repairs.with_range(v1.NFL_CONTACT, 0, 1)
TGS_SALT = repairs.with_score(v1.TGS_SALT, partial(v1.TGS_SALT.score_by, mean_iou_precision))
VESUVIUS = repairs.with_precheck(v1.VESUVIUS, _fill_empty_masks)
