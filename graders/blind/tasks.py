"""The decoy of each task that needs more than made-up labels beside the sample's ids.

Where the real verdict depends on the labels, the decoy assumes the strictest case: every row is
scored, every class is present, and every customer buys.
"""

import json
from collections.abc import Callable

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.blind.decoys import ANY_TEXT, Answers, PublicData, with_labels
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.pairing import by_id, id_mismatch, positions_in
from mlebench_hub.graders.repaired.biomedical import OTHER_LABELS
from mlebench_hub.graders.tasks.signals import VOTES
from mlebench_hub.graders.tasks.text import IDENTITIES

Decoy = Callable[[PublicData], Answers]

# Runs are checked only within the picture, so a picture larger than any real one is strictest.
HUGE_SIDE = 1 << 20
LYFT_CLASSES = (
    *("animal", "bicycle", "bus", "car", "emergency_vehicle"),
    *("motorcycle", "other_vehicle", "pedestrian", "truck"),
)
COVID_CLASSES = ("negative", "typical", "indeterminate", "atypical", "opacity", "none")


def made_up_labels(public: PublicData) -> pd.DataFrame:
    """The default decoy, for a sample that has the id first and then the targets."""
    return with_labels(public.sample, list(public.sample.columns[1:]))


def _labels_in(*targets: str) -> Decoy:
    return lambda public: with_labels(public.sample, targets)


def _sample_with(**columns: str | float) -> Decoy:
    return lambda public: public.sample.assign(**columns)


def _labels_from_one(public: PublicData) -> pd.DataFrame:
    """Labels for a scale that has no 0."""
    answers = made_up_labels(public)
    answers.iloc[:, 1] += 1
    return answers


def _eleven_catheters(public: PublicData) -> pd.DataFrame:
    """The answers have all eleven labels, also where the sample asks for nine."""
    sample = public.sample.assign(**dict.fromkeys(OTHER_LABELS, 0))
    return with_labels(sample, list(sample.columns[1:]))


def _keywords(public: PublicData) -> pd.DataFrame:
    return public.sample[["Id"]].assign(Tags=ANY_TEXT)


def _selections(public: PublicData) -> pd.DataFrame:
    """A selection is part of its tweet, so an empty tweet's is known to be empty."""
    tweets = public.table("test.csv", ["textID", "text"])
    return tweets.assign(selected_text=tweets["text"])


def _identities(public: PublicData) -> pd.DataFrame:
    """Toxic and harmless comments, both with and without each identity."""
    turns = np.arange(len(public.sample))
    identities = dict.fromkeys(IDENTITIES, turns // 2 % 2)
    return public.sample[["id"]].assign(toxicity=turns % 2, **identities)


def _questions(public: PublicData) -> bytes:
    """Only the first has an answer, so that recall is defined."""
    example_ids = public.sample["example_id"].str.rpartition("_")[0].unique()
    lines = []
    for number, example_id in enumerate(example_ids):
        span = {"start_token": -1 if number else 0, "end_token": -1 if number else 1}
        annotation = {"long_answer": span, "short_answers": [], "yes_no_answer": "NONE"}
        lines.append(json.dumps({"example_id": int(example_id), "annotations": [annotation]}))
    return "\n".join(lines).encode()


def _breaths(public: PublicData) -> pd.DataFrame:
    return public.table("test.csv", ["id", "u_out"]).assign(pressure=0)


def _measured_positions(public: PublicData) -> pd.DataFrame:
    lines = (public.folder / "test.json").read_bytes().splitlines()
    scored = {molecule["id"]: molecule["seq_scored"] for molecule in map(json.loads, lines)}
    parts = public.sample["id_seqpos"].str.rpartition("_")
    return public.sample.assign(keep=parts[2].astype(int) < parts[0].map(scored))


def _every_week_scored(public: PublicData) -> pd.DataFrame:
    """Each week is the only visit of a patient of its own."""
    return public.sample.assign(Patient=public.sample["Patient_Week"], Weeks=0)


def _organs_in_the_last_row(public: PublicData) -> pd.DataFrame:
    """With this decoy, a file of empty masks has something to score only if it has every row."""
    sizes = {}
    for picture in (public.folder / "test").glob("*/*/scans/slice_*.png"):
        _, number, width, height, *_ = picture.name.split("_")
        sizes[f"{picture.parents[1].name}_slice_{number}"] = int(width), int(height)
    widths, heights = np.array([sizes[slice_id] for slice_id in public.sample["id"]]).T
    masks = [""] * (len(public.sample) - 1) + [ANY_TEXT]
    return public.sample.assign(predicted=masks, image_width=widths, image_height=heights)


def _each_comment_once(sample: pd.DataFrame, submission: pd.DataFrame) -> None:
    """The reference accepts one id in place of another only if both are scored, or neither is."""
    require_columns(submission, list(sample.columns), only=True)
    by_id(submission["id"], sample["id"])


def _any_week_may_be_scored(sample: pd.DataFrame, submission: pd.DataFrame) -> None:
    """The reference allows missing rows, but only all weeks of a patient surely include a visit."""
    require_columns(submission, list(sample.columns))
    given, weeks = submission["Patient_Week"], sample["Patient_Week"]
    patients = weeks.str.rpartition("_")[0]
    is_given = pd.Series(positions_in(given, weeks) >= 0, index=weeks.index)
    if given.duplicated().any() or not is_given.groupby(patients).all().any():
        raise id_mismatch(given, weeks)
    cells.filled(submission["FVC"], "a number")
    confidence = submission["Confidence"]
    cells.refuse(confidence, cells.floats(confidence) == float("inf"), "a finite number")


DECOYS: dict[str, Decoy] = {
    # Other columns than the default's, or other values
    "detecting-insults-in-social-commentary": _labels_in("Insult"),
    "facebook-recruiting-iii-keyword-extraction": _keywords,
    "google-research-identify-contrails-reduce-global-warming": _labels_in("encoded_pixels"),
    "hubmap-kidney-segmentation": _sample_with(
        encoding=ANY_TEXT, width_pixels=HUGE_SIDE, height_pixels=HUGE_SIDE
    ),
    "iwildcam-2019-fgvc6": _labels_in("Category"),
    "jigsaw-unintended-bias-in-toxicity-classification": _identities,
    "kuzushiji-recognition": _sample_with(labels="U+003F 0 0 1 1"),
    "learning-agency-lab-automated-essay-scoring-2": _labels_from_one,
    "petfinder-pawpularity-score": _labels_from_one,
    "ranzcr-clip-catheter-line-classification": _eleven_catheters,
    "smartphone-decimeter-2022": _labels_in("LatitudeDegrees", "LongitudeDegrees"),
    "tensorflow2-question-answering": _questions,
    "vesuvius-challenge-ink-detection": _sample_with(
        Predicted=ANY_TEXT, width=HUGE_SIDE, height=HUGE_SIDE
    ),
    "vinbigdata-chest-xray-abnormalities-detection": _sample_with(
        class_id=14, x_min=0, y_min=0, x_max=1, y_max=1
    ),
    # Public facts that the verdict needs
    "AI4Code": _sample_with(),  # it lists each notebook's cells
    "stanford-covid-vaccine": _measured_positions,
    "tweet-sentiment-extraction": _selections,
    "ventilator-pressure-prediction": _breaths,
    # Verdicts that depend on the labels
    "3d-object-detection-for-autonomous-vehicles": _sample_with(
        PredictionString=" ".join(f"1 0 0 0 1 1 1 0 {name}" for name in LYFT_CLASSES)
    ),
    # A value that no model predicts, because an error of exactly 0 has no score.
    "champs-scalar-coupling": _sample_with(type="any", scalar_coupling_constant=-1e6 * np.pi),
    "hms-harmful-brain-activity-classification": _sample_with(**dict.fromkeys(VOTES, 1)),
    "osic-pulmonary-fibrosis-progression": _every_week_scored,
    "siim-covid19-detection": _sample_with(
        PredictionString=" ".join(f"{name} 1 0 0 1 1" for name in COVID_CLASSES)
    ),
    "uw-madison-gi-tract-image-segmentation": _organs_in_the_last_row,
}

# Checks before grading, for tasks that score only some rows and keep secret which ones. No single
# decoy is as strict there as all possible answers together.
RULES = {
    "jigsaw-toxic-comment-classification-challenge": _each_comment_once,
    "osic-pulmonary-fibrosis-progression": _any_week_may_be_scored,
}
