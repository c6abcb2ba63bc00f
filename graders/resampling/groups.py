"""Which test rows are not independent of each other, and are therefore drawn together."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.cells import Indices, strings
from mlebench_hub.graders.pairing import positions_in

TEST_TABLE = "public/test.csv"


@dataclass(frozen=True)
class Grouping:
    """Rows share a group if they share `column`, or else their id without `suffix`."""

    unit: str
    suffix: str | None = None  # a regular expression
    column: str | None = None
    table: str | None = None  # the file that has the column, if the answers do not
    key: str | None = None  # that file's name for the id, if it has another


_AFTER_FIRST, _LAST_PART = "_.*", "_[^_]*$"
_SENTENCE = Grouping("sentence", _AFTER_FIRST)

GROUPINGS = {
    "3d-object-detection-for-autonomous-vehicles": Grouping(
        "scene", column="scene_token", table="public/test_data/sample.json", key="token"
    ),
    "chaii-hindi-and-tamil-question-answering": Grouping(
        "passage", column="context", table=TEST_TABLE
    ),
    "champs-scalar-coupling": Grouping("molecule", column="molecule_name"),
    "denoising-dirty-documents": Grouping("page", _AFTER_FIRST),
    "google-quest-challenge": Grouping("question", column="question_body", table=TEST_TABLE),
    "hms-harmful-brain-activity-classification": Grouping("patient", column="patient_id"),
    "iwildcam-2019-fgvc6": Grouping(
        "location", column="location", table="private/test.csv", key="id"
    ),
    "iwildcam-2020-fgvc7": Grouping(
        "location", column="location", table="public/iwildcam2020_test_information.json", key="id"
    ),
    "ml2021spring-hw2": Grouping("block", r"\d?\d$"),  # of 100 frames, since neighbours overlap
    "mlsp-2013-birds": Grouping("recording", r"\d?\d$"),
    "movie-review-sentiment-analysis-kernels-only": Grouping("sentence", column="SentenceId"),
    "nfl-player-contact-detection": Grouping("play", column="game_play"),
    "osic-pulmonary-fibrosis-progression": Grouping("patient", _LAST_PART),
    "ranzcr-clip-catheter-line-classification": Grouping("patient", column="PatientID"),
    "rsna-2022-cervical-spine-fracture-detection": Grouping("scan", _AFTER_FIRST),
    "rsna-breast-cancer-detection": Grouping("patient", _LAST_PART),
    "siim-isic-melanoma-classification": Grouping("patient", column="patient_id", table=TEST_TABLE),
    "smartphone-decimeter-2022": Grouping("drive", "-[^-]*$"),  # without the phone
    "spaceship-titanic": Grouping("travel group", _LAST_PART),
    "stanford-covid-vaccine": Grouping("molecule", _LAST_PART),
    "tensorflow2-question-answering": Grouping("question", _LAST_PART),
    "text-normalization-challenge-english-language": _SENTENCE,
    "text-normalization-challenge-russian-language": _SENTENCE,
    "us-patent-phrase-to-phrase-matching": Grouping("anchor", column="anchor"),
    "uw-madison-gi-tract-image-segmentation": Grouping("patient", _AFTER_FIRST),
    "ventilator-pressure-prediction": Grouping("breath", column="breath_id"),
}


class Groups(NamedTuple):
    unit: str
    numbers: Indices  # of each row's group, from 0
    note: str | None = None


def find_groups(task: Task, prepared: Path, ids: pd.Series) -> Groups:
    """Where the task has no groups, or their table is not on disk, each id is a group."""
    grouping = GROUPINGS.get(task.id)
    if task.custom:
        column = task.custom.config.group
        grouping = Grouping(column, column=column, table=TEST_TABLE) if column else None
    if grouping is None:
        return Groups("row", numbered(ids))
    if grouping.suffix:
        names = strings(ids).str.replace(grouping.suffix, "", regex=True)
        return Groups(grouping.unit, numbered(names))
    files = [task.answers, TEST_TABLE] if task.custom else [grouping.table or task.answers]
    for file in files:
        if (found := _look_up(prepared / file, grouping, ids)) is not None:
            return Groups(grouping.unit, numbered(found))
    note = (
        f"Single rows were drawn, so the interval may be too narrow: the column "
        f"{grouping.column!r} of the test ids could not be read from {' or '.join(files)}. "
        "Pull or prepare the whole task, and grade again."
    )
    return Groups("row", numbered(ids), note)


def numbered(names: pd.Series) -> Indices:
    """Equal names get the same number, counted from 0. A row without a name stands alone."""
    numbers, distinct = pd.factorize(names)
    is_alone = numbers < 0
    numbers[is_alone] = len(distinct) + np.arange(is_alone.sum())
    return numbers


def _look_up(path: Path, grouping: Grouping, ids: pd.Series) -> pd.Series | None:
    key, column = grouping.key or str(ids.name), str(grouping.column)
    if not path.is_file():
        return None
    try:
        if path.suffix == ".json":
            records = json.loads(path.read_bytes())
            table = pd.DataFrame(records["images"] if isinstance(records, dict) else records)
        else:
            table = read_csv(path.read_bytes(), columns=(key, column))
        positions = positions_in(table[key], ids)
        return table[column].iloc[positions] if (positions >= 0).all() else None
    except (OSError, KeyError, ValueError):
        return None
