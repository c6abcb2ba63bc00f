"""The benchmark's 82 tasks, from the published figures (facts.json) and our notes (notes.toml)."""

import json
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from mlebench_hub.catalog.medals import Thresholds
from mlebench_hub.catalog.task import FixedData, PublishedDigests, Quirk, Task

DATA = Path(__file__).parent / "data"
REFERENCE_COMMIT = "783b15af77404fbaffe7255b0c4a934b46153389"

BIO8 = (
    "bms-molecular-translation",
    "ranzcr-clip-catheter-line-classification",
    "rsna-2022-cervical-spine-fracture-detection",
    "rsna-breast-cancer-detection",
    "siim-covid19-detection",
    "siim-isic-melanoma-classification",
    "stanford-covid-vaccine",
    "vinbigdata-chest-xray-abnormalities-detection",
)
SHARED_WITH_BIOMLBENCH = (
    "histopathologic-cancer-detection",
    "osic-pulmonary-fibrosis-progression",
    "rsna-miccai-brain-tumor-radiogenomic-classification",
    "uw-madison-gi-tract-image-segmentation",
)


@cache
def builtin_tasks() -> tuple[Task, ...]:
    facts = json.loads((DATA / "facts.json").read_bytes())
    notes = tomllib.loads((DATA / "notes.toml").read_text(encoding="utf-8"))
    return tuple(_task(name, facts[name], notes[name]) for name in sorted(facts, key=str.lower))


def subset_name(text: str) -> str:
    """Normalize a subset's name: `Image (Other)` becomes `image-other`."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))


def _task(task_id: str, facts: dict[str, Any], notes: dict[str, Any]) -> Task:
    return Task(
        id=task_id,
        name=facts["name"],
        summary=notes["summary"],
        metric=notes.get("metric", facts["metric"]),
        lower_is_better=facts["lower_is_better"],
        answers=facts["answers"],
        sample_submission=facts["sample_submission"],
        thresholds=facts["thresholds"] and Thresholds(**facts["thresholds"]),
        top_score=facts["top_score"],
        teams=facts["teams"],
        tier=facts["tier"],
        category=facts["category"],
        size_gb=facts["size_gb"],
        subsets=_subsets(task_id, facts),
        quirks=tuple(map(_quirk, notes.get("quirks", []))),
        recipe_revision=notes.get("revision", 1),
        published=PublishedDigests(
            zip_md5=facts["zip_md5"],
            md5s=facts["md5s"],
            unreproducible=notes.get("unreproducible", {}),
            text_sha256s=facts["text_sha256s"],
        ),
        fixed_data=FixedData(**notes["fixed"]) if "fixed" in notes else None,
        code=notes["code"],
    )


def _quirk(notes: dict[str, Any]) -> Quirk:
    notes = notes | {key: tuple(notes.get(key, ())) for key in ("files", "fields")}
    return Quirk(**notes)


def _subsets(task_id: str, facts: dict[str, Any]) -> tuple[str, ...]:
    subsets = ["all", *facts["subsets"]]
    if task_id in BIO8:
        subsets.append("bio8")
    if task_id in BIO8 + SHARED_WITH_BIOMLBENCH:
        subsets.append("biomedical")
    if facts["category"]:
        subsets.append(subset_name(facts["category"]))
    return tuple(subsets)
