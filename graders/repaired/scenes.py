"""Repaired graders of the segmentation, detection and video tasks."""

from dataclasses import replace
from statistics import fmean

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.boxes_3d import mean_threat_score
from mlebench_hub.graders.metrics.segmentation import mean_iou_precision
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.repaired.repairs import as_written
from mlebench_hub.graders.tasks import scenes as v1


def _gestures_or_none(column: pd.Series) -> list[list[int]]:
    return v1.gesture_lists(as_written(column))


def _score_scenes(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    return fmean(map(mean_threat_score, v1.match_scenes(submission, answers)))


def _score_salt(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    return mean_iou_precision(*v1.TGS_SALT.count_pixels(submission, answers))


def _fill_empty_masks(submission: pd.DataFrame, _: pd.DataFrame) -> pd.DataFrame:
    if "Predicted" in submission and submission["Predicted"].hasnans:
        return submission.assign(Predicted=cells.text_or_blank(submission["Predicted"]))
    return submission


GESTURES = replace(v1.GESTURES, cells=_gestures_or_none)
LYFT_3D = repairs.with_score(v1.LYFT_3D, _score_scenes)
NFL_CONTACT = repairs.with_range(v1.NFL_CONTACT, 0, 1)
TGS_SALT = repairs.with_score(v1.TGS_SALT, _score_salt)
VESUVIUS = repairs.with_precheck(v1.VESUVIUS, _fill_empty_masks)
