"""The tasks that differ from the general rules, each under the name that its loader has."""

import json
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.catalog.task import V1
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.repaired import signals
from mlebench_hub.graders.repaired.biomedical import OTHER_LABELS
from mlebench_hub.graders.tasks.text import IDENTITIES
from mlebench_hub.loaders.labels import Vocabulary
from mlebench_hub.loaders.submission import biomedical
from mlebench_hub.loaders.submission import predictions as read
from mlebench_hub.loaders.submission.layout import Cells, Layout, Masks, Ranking, repeat
from mlebench_hub.loaders.submission.predictions import Array, Column, Items
from mlebench_hub.loaders.submission.rows import Rows
from mlebench_hub.loaders.submission.shapes import (
    CORNERS,
    Size,
    number,
    pixels,
    read_boxes,
    size_of,
    words,
)
from mlebench_hub.loaders.tasks import biomedical as loaders


class _Birds(Layout):
    """A recording has a row for each species."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        species = rows.vocabulary(self.labels[0])
        scores = read.class_scores(read.pick(items, species.names, self.labels), species, ",")
        ids = 100 * rows.ids(self.id_from).to_numpy()[:, None] + np.arange(scores.shape[1])
        return pd.DataFrame({self.id: ids.ravel(), self.targets[0]: scores.ravel()})


class _Breaths(Layout):
    """A breath has a row for each time step."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def pressures(item: Any, steps: list[int]) -> Array:
            values = read.finite(item)
            if values.shape not in ((len(steps),), (len(steps), 1)):
                raise ValueError(f"has the shape {values.shape}, for {len(steps)} time steps")
            return values.ravel().astype(np.float64)

        ids, given = rows.values(self.id), read.pick(items, self.targets)
        values = np.concatenate(read.each(given, pressures, "a pressure for each time step", ids))
        return pd.DataFrame({self.id: np.concatenate(ids), self.targets[0]: values})

    def answers(self, rows: Rows) -> pd.DataFrame:
        return self.perfect(rows).assign(u_out=np.concatenate(rows.values("u_out")))


class _Pages(Layout):
    """A page has a row for each pixel."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def levels(item: Any, size: Size) -> Array:
            values = pixels(item, size).ravel()
            is_8_bit = values.dtype.kind in "iu" and values.max() > 1
            return values.astype(np.float64) / (255 if is_8_bit else 1)

        sizes = list(map(size_of, rows.values("image")))
        form = "a picture of its page's size, with floats from 0 to 1 or whole numbers to 255"
        pages = read.each(read.pick(items, self.labels), levels, form, sizes)
        places = [f"{y + 1}_{x + 1}" for size in sizes for y, x in np.ndindex(size)]
        ids = repeat(rows.ids(self.id), list(map(len, pages)), places)
        return pd.DataFrame({self.id: ids, self.targets[0]: np.concatenate(pages)})


class _Purchases(Layout):
    """A labelled row is one sale. A customer's rows are merged, and each article counts once."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def articles(item: Any) -> list[str]:
            return words(*(item if isinstance(item, list | np.ndarray) else [item])).split()

        given = read.pick(items, self.targets, self.labels)
        lists = read.each(given, articles, "a list of articles' ids")
        baskets: dict[str, dict[str, None]] = {}
        for customer, bought in zip(rows.values(self.id), lists, strict=True):
            baskets.setdefault(customer, {}).update(dict.fromkeys(bought))
        texts = list(map(" ".join, baskets.values()))
        return pd.DataFrame({self.id: list(baskets), self.targets[0]: texts})

    def answers(self, rows: Rows) -> pd.DataFrame:
        """An article that was bought twice is there twice."""
        articles = pd.Series(read.pick(rows.labels(self.labels))).astype(str)
        baskets = articles.groupby(rows.series(self.id)).agg(" ".join)
        return pd.DataFrame({self.id: baskets.index, self.targets[0]: baskets.to_numpy()})


class _Characters(Layout):
    """A prediction is a point in a character's box. A whole box stands for its centre."""

    def cells(self, rows: Rows, items: Items) -> Cells:
        def encode(item: Any) -> str:
            if isinstance(item, str):
                return item
            return " ".join(map(centre, read_boxes(item, ("code", "x", "y"))))

        def centre(box: dict[str, Any]) -> str:
            sides = (("x", "width"), ("y", "height"))
            place = (number(box[start]) + number(box.get(side, 0)) / 2 for start, side in sides)
            return words(box["code"], *place)

        given = read.pick(items, self.labels)
        return {self.targets[0]: read.each(given, encode, "a list of points, each as (code, x, y)")}

    def answers(self, rows: Rows) -> pd.DataFrame:
        pages = read.pick(rows.labels(self.labels))
        texts = [" ".join(words(*box.values()) for box in boxes) for boxes in pages]
        return pd.DataFrame({self.id: rows.ids(self.id), self.targets[0]: texts})


class _Objects(Layout):
    def cells(self, rows: Rows, items: Items) -> Cells:
        fields = ("confidence", "x", "y", "z", "width", "length", "height", "yaw", "class")

        def encode(item: Any) -> str:
            if isinstance(item, str):
                return item
            boxes = read_boxes(item, fields)
            return words(*(box.get(name, 1) for box in boxes for name in fields))

        form = f"a list of boxes, each as ({', '.join(fields)})"
        return {self.targets[0]: read.each(read.pick(items, self.labels), encode, form)}


class _Questions(Layout):
    """A question has a row for its long answer, and one for its short answer."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def encode(item: Any) -> list[str]:
            if isinstance(item, list) and len(item) == 1 and isinstance(item[0], dict):
                item = _annotated_answers(item[0])
            if not isinstance(item, list | np.ndarray) or len(item) != 2:
                raise ValueError(f"is {quote(item)}, not a pair")
            return list(map(_answer_text, item))

        form = "a long and a short answer, each as (start_token, end_token), 'YES', 'NO' or None"
        pairs = read.each(read.pick(items, ["long", "short"], self.labels), encode, form)
        ids = repeat(rows.ids(self.id), 2, ["long", "short"] * len(rows))
        return pd.DataFrame({self.id: ids, self.targets[0]: [a for pair in pairs for a in pair]})

    def answers(self, rows: Rows) -> bytes:
        labels = enumerate(read.pick(rows.labels(self.labels)))
        lines = (json.dumps({self.id: row, self.labels[0]: label}) for row, label in labels)
        return "\n".join(lines).encode()


def _annotated_answers(annotation: dict[str, Any]) -> list[Any]:
    try:
        spans = [annotation["long_answer"], *annotation["short_answers"]]
        long, *short = ([span["start_token"], span["end_token"]] for span in spans)
        yes_or_no = annotation["yes_no_answer"].replace("NONE", "")
    except (KeyError, TypeError, AttributeError):
        raise ValueError("is no annotation of the form that train has") from None
    return [long, yes_or_no or next(iter(short), None)]


def _answer_text(answer: Any) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    if (span := read.finite(answer)).shape != (2,):
        raise ValueError(f"has {quote(answer)} in place of a span")
    return "" if span[0] < 0 else words(*span).replace(" ", ":")


class _Sentences(Layout):
    def answers(self, rows: Rows) -> pd.DataFrame:
        raise UsageError(
            f"{rows.task.id} cannot be evaluated: its train split has whole sentences, and no "
            "sentence with a missing word to predict from.",
            hint="Remove words yourself, and measure the edit distance to the whole sentences.",
        )


class _SpokenWords(Layout):
    """In `fixed`, any word that is not one of the ten commands is submitted as `unknown`."""

    def classes(self, rows: Rows, items: Column, classes: Vocabulary, separator: str | None) -> Any:
        if isinstance(items[0], str):
            classes = Vocabulary([*classes.names, "silence", "unknown"], numbered=False)
        names = super().classes(rows, items, classes, separator)
        merge = signals.SPEECH_COMMANDS.truth
        return merge(pd.DataFrame({"label": names})) if merge and rows.edition != V1 else names


class _Toxicity(Layout):
    def answers(self, rows: Rows) -> pd.DataFrame:
        identities = {name: rows.series(name) for name in IDENTITIES}
        return self.perfect(rows).rename(columns={"prediction": "toxicity"}).assign(**identities)


class _Trips(Layout):
    """A row is known by its trip and its time."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        ids = {name: rows.series(name) for name in (self.id, *self.more_ids)}
        return pd.DataFrame(ids | self.cells(rows, items))


def _sizes_in_table(rows: Rows) -> list[Size]:
    return list(zip(rows.values("height_pixels"), rows.values("width_pixels"), strict=True))


# Biomedical
COVID_VACCINE = biomedical.Bases(id_from="id")
GI_TRACT = biomedical.Organs(more_ids=["class"])
OSIC_FIBROSIS = biomedical.LungCapacity(labels=["FVC"], answer_columns=["Patient", "Weeks"])
RANZCR_CATHETERS = Layout(answer_columns=OTHER_LABELS)  # which the sample of `v1` lacks
RSNA_BREAST = biomedical.Breasts()
RSNA_SPINE = biomedical.Vertebrae(id_from="StudyInstanceUID", labels=[*loaders.RSNA_SPINE.labels])
SIIM_COVID = biomedical.StudiesAndImages(labels=[*loaders.SIIM_COVID.classes])
VINBIGDATA = biomedical.Findings(labels=["class_id", *CORNERS])

# Images
HERBARIUM_2022 = Layout(id_from="image_id")
HOTEL_ID = HUMPBACK_WHALE = Ranking(count=5)
IWILDCAM_2019 = Layout(id="Id", targets=["Category"])

# Scenes
CONTRAILS = Masks(
    targets=["encoded_pixels"],
    labels=["mask"],
    empty="-",
    sizes=lambda rows: [size_of(bands[0]) for bands in rows.values("bands")],
)
DENOISING = _Pages(labels=["cleaned"])
HUBMAP_KIDNEY = Masks(
    sizes=_sizes_in_table, answer_columns=["encoding", "height_pixels", "width_pixels"]
)
KUZUSHIJI = _Characters()
LYFT_3D = _Objects(labels=["boxes"])
TGS_SALT = Masks(sizes=lambda rows: [(101, 101)] * len(rows))
VESUVIUS = Masks(
    labels=["inklabels"], order="C", sizes=lambda rows: list(map(size_of, rows.values("mask")))
)

# Signals
MLSP_BIRDS = _Birds(id_from="rec_id")
SPEECH_COMMANDS = _SpokenWords()

# Tabular
CHAMPS_COUPLING = Layout(answer_columns=["type"])
H_AND_M = _Purchases(labels=["article_id"])
SMARTPHONE_DECIMETER = _Trips(more_ids=["UnixTimeMillis"])
VENTILATOR = _Breaths()

# Text
BILLION_WORD = _Sentences()
FACEBOOK_KEYWORDS = Layout(repeated=["Title", "Body"])
INSULTS = Layout(id="Comment", repeated=["Date"])
JIGSAW_BIAS = _Toxicity()
NATURAL_QUESTIONS = _Questions()
