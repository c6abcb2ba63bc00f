"""Repaired graders of the audio and sensor tasks."""

from dataclasses import replace

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.tasks import signals as v1

_COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]


def _full_rows_of_floats(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    require_columns(submission, ["eeg_id", *v1.VOTES])
    by_id(submission["eeg_id"], answers["eeg_id"])
    for name in v1.VOTES:
        cells.filled(submission[name], "a number from 0 to 1")
    integers = [name for name in v1.VOTES if submission[name].dtype.kind in "iu"]
    return submission.astype(dict.fromkeys(integers, float)) if integers else submission


def _twelve_classes(answers: pd.DataFrame) -> pd.Series:
    words = answers["label"].replace("_background_noise_", "silence")
    return words.where(words.isin([*_COMMANDS, "silence"]), "unknown")


BRAIN_ACTIVITY = repairs.with_precheck(v1.BRAIN_ACTIVITY, _full_rows_of_floats)
FREESOUND = repairs.with_precheck(v1.FREESOUND, repairs.reorder_columns)
PHONEMES = repairs.with_numbers_only(v1.PHONEMES)
SPEECH_COMMANDS = replace(v1.SPEECH_COMMANDS, truth=_twelve_classes)
VOLCANIC_ERUPTIONS = repairs.with_id_check(v1.VOLCANIC_ERUPTIONS, "segment_id")
