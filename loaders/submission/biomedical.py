"""The layouts of the biomedical tasks whose submission has other rows than the loaded split."""

import os
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.loaders.labels import Vocabulary
from mlebench_hub.loaders.submission import predictions as read
from mlebench_hub.loaders.submission.layout import Cells, Layout, repeat
from mlebench_hub.loaders.submission.predictions import Array, Items
from mlebench_hub.loaders.submission.rows import Rows
from mlebench_hub.loaders.submission.shapes import (
    CORNERS,
    Box,
    Size,
    corners_of,
    number,
    read_boxes,
    run_lengths,
    words,
)

ONE_PIXEL = (0, 0, 1, 1)  # the box of a label for a whole image or study
NO_FINDING = 14
APPEARANCES = ("negative", "typical", "indeterminate", "atypical")
LOWEST_CONFIDENCE = 70  # the metric of lung capacity clips it there


class Breasts(Layout):
    """A breast gets the mean of its images."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        images = pd.DataFrame({self.id: rows.series(self.id), **self.cells(rows, items)})
        return images.groupby(self.id, as_index=False).mean()

    def answers(self, rows: Rows) -> pd.DataFrame:
        rows.require_labels(self.labels[0])
        images = pd.DataFrame({name: rows.series(name) for name in (self.id, *self.labels)})
        return images.groupby(self.id, as_index=False).first()


class Vertebrae(Layout):
    """A study has a row for the patient, and one for each vertebra."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        names = list(self.labels)
        form = f"{len(names)} probabilities in the order {quoted(names, len(names))}"
        values = read.numbers(read.pick(items, names), [len(names)], form)
        ids = repeat(rows.ids(self.id_from), len(names), names * len(rows))
        return pd.DataFrame({self.id: ids, self.targets[0]: values.ravel()})


class Bases(Layout):
    """A molecule has a row for each base. Those that are not scored need no prediction."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        count, lengths = len(self.targets), rows.values("seq_length")
        is_by_name = isinstance(items, dict) and len(items) > 1

        def padded(item: Any, scored: int, length: int) -> Array:
            values = read.finite(item).astype(np.float64)
            if values.ndim != 2 or count not in values.shape:
                raise ValueError(f"has the shape {values.shape}")
            values = values.T if is_by_name or values.shape[1] != count else values
            if len(values) < scored:
                raise ValueError(f"covers {len(values)} bases, and the first {scored} are scored")
            return np.pad(values[:length], [(0, max(length - len(values), 0)), (0, 0)])

        form = f"an array of (bases, {count}) with the columns {quoted(self.targets, count)}"
        given = read.pick(items, self.targets)
        values = np.concatenate(read.each(given, padded, form, rows.values("seq_scored"), lengths))
        ids = repeat(rows.ids(self.id_from), lengths, np.concatenate([*map(np.arange, lengths)]))
        return pd.DataFrame({self.id: ids, **dict(zip(self.targets, values.T, strict=True))})

    def answers(self, rows: Rows) -> pd.DataFrame:
        counts = zip(rows.values("seq_length"), rows.values("seq_scored"), strict=True)
        is_scored = np.concatenate([np.arange(length) < scored for length, scored in counts])
        return self.perfect(rows).assign(keep=is_scored)


class Findings(Layout):
    """An X-ray has boxes of numbered classes. One without any is predicted to be clear."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def encode(item: Any) -> str:
            boxes = [] if isinstance(item, str) else _findings(item)
            text = item.strip() if isinstance(item, str) else words(*np.ravel(boxes))
            return text or words(NO_FINDING, 1, *ONE_PIXEL)

        is_table = isinstance(items, dict) and len(items) == 1
        form = "a list of boxes, each as (class_id, confidence, x_min, y_min, x_max, y_max)"
        texts = read.each(read.pick(items) if is_table else items, encode, form)
        return pd.DataFrame({self.id: rows.unique_ids(self.id), self.targets[0]: texts})

    def answers(self, rows: Rows) -> pd.DataFrame:
        """Of the boxes that several radiologists drew, the first of each class counts."""
        found = read.each(rows.labels(self.labels), _findings, "boxes")
        table = pd.DataFrame(np.concatenate(found), columns=["class_id", "confidence", *CORNERS])
        table[self.id] = np.repeat(rows.values(self.id), list(map(len, found)))
        return table.groupby([self.id, "class_id"], as_index=False).first()


def _findings(item: Any) -> list[list[float]]:
    findings, seen = [], set()
    for box in read_boxes(item, ("class_id", "confidence", *CORNERS)):
        label = box["class_id"]
        label = int(label) if isinstance(label, str) and label.isdecimal() else number(label)
        if label not in range(NO_FINDING + 1):
            raise ValueError(f"has a box of class {label:g}, which is none of 0 to {NO_FINDING}")
        # The answers have one box of a class, so a further one without a confidence ranks last.
        confidence = number(box.get("confidence", 0.5 if label in seen else 1))
        corners = ONE_PIXEL if label == NO_FINDING else corners_of(box)
        findings.append([label, confidence, *corners])
        seen.add(label)
    return findings


class StudiesAndImages(Layout):
    """An image has a row with its boxes. A study has one with the mean of its images' classes."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        form = (
            f"a pair of 4 probabilities, in the order {quoted(APPEARANCES, 4)}, and a list of "
            "boxes, each as (confidence, x_min, y_min, x_max, y_max)"
        )
        parts = read.each(items, self._parts, form)
        known = Vocabulary(APPEARANCES, numbered=False)
        scores = read.class_scores([study for study, _, _ in parts], known)
        images = read.each(parts, _opacities, form, scores[:, 0])
        means = pd.DataFrame(scores).groupby(rows.series("study_id")).mean()
        studies = [
            " ".join(words(*pair, *ONE_PIXEL) for pair in zip(APPEARANCES, row, strict=True))
            for row in means.to_numpy()
        ]
        return self._table(pd.Series(studies, means.index), rows, images)

    def answers(self, rows: Rows) -> pd.DataFrame:
        flags = np.asarray(read.pick(rows.labels(self.labels), self.labels))
        texts = pd.Series([words(APPEARANCES[at], 1, *ONE_PIXEL) for at in flags.argmax(axis=1)])
        studies = texts.groupby(rows.series("study_id")).first()
        return self._table(studies, rows, rows.values("label"))

    def _table(self, studies: pd.Series, rows: Rows, images: list[str]) -> pd.DataFrame:
        """In the recipe's order, since that ranks boxes of equal confidence."""
        texts = pd.concat([studies, pd.Series(images, rows.unique_ids(self.id)).sort_index()])
        return pd.DataFrame({self.id: texts.index, self.targets[0]: texts.to_numpy()})

    def _parts(self, item: Any) -> tuple[Any, Any, Any]:
        """The study's class, the boxes, and the confidence that there are none."""
        if isinstance(item, dict):
            names = next((n for n in (self.labels, APPEARANCES) if set(n) <= set(item)), None)
            if names is None and "study" not in item:
                raise ValueError(f"has no key 'study', only {quoted(item)}")
            study = [item[name] for name in names] if names else item["study"]
            boxes = {name: item.get(name) for name in ("boxes", "scores")}
            parts = study, boxes if "scores" in item else boxes["boxes"], item.get("none")
        else:
            is_pair = isinstance(item, list) and len(item) == 2
            parts = (item[0], item[1], None) if is_pair else (item, None, None)
        if isinstance(parts[0], str) and parts[0] in self.labels:
            return APPEARANCES[self.labels.index(parts[0])], *parts[1:]
        return parts


def _opacities(parts: tuple[Any, Any, Any], negative: float) -> str:
    _, given, clear = parts
    if isinstance(given, str) and given.strip():
        return given
    boxes: list[Box] = []
    if given is not None and not isinstance(given, str):
        boxes = read_boxes(given, ("confidence", *CORNERS))
    confidences = [number(box.get("confidence", 1)) for box in boxes]
    if clear is None:
        clear = negative if given is None else 1 - max(confidences, default=0)
    pairs = zip(confidences, boxes, strict=True)
    texts = [words("opacity", confidence, *corners_of(box)) for confidence, box in pairs]
    return " ".join([*texts, words("none", number(clear), *ONE_PIXEL)])


class LungCapacity(Layout):
    def cells(self, rows: Rows, items: Items) -> Cells:
        given = read.pick(items, self.targets, self.labels)
        table = read.numbers(given, [1, 2], "the FVC and its Confidence, both in ml")
        confidence = table[:, 1] if table.shape[1] == 2 else LOWEST_CONFIDENCE
        return dict(zip(self.targets, (table[:, 0], confidence), strict=True))


class Organs(Layout):
    """A slice has a row for each organ."""

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        def encode(item: Any, organs: list[str], size: Size) -> list[str]:
            if isinstance(item, np.ndarray) and item.shape == (*size, len(organs)):
                item = np.moveaxis(item, -1, 0)
            if isinstance(item, dict):
                item = [item.get(organ) for organ in organs]
            if not isinstance(item, list | np.ndarray) or len(item) != len(organs):
                raise ValueError(f"is not {len(organs)} masks: {quote(item)}")
            return [run_lengths(mask, size, "C") for mask in item]

        organs = rows.values("class")
        is_by_organ = isinstance(items, dict) and organs[0][0] in items
        given = items if is_by_organ else read.pick(items, self.targets, self.labels)
        form = "a mask for each organ in its column 'class', as an array of (3, height, width)"
        masks = read.each(given, encode, form, organs, _slice_sizes(rows))
        slices = {self.id: rows.unique_ids(self.id), "class": organs, self.targets[0]: masks}
        return pd.DataFrame(slices).explode(["class", self.targets[0]], ignore_index=True)

    def answers(self, rows: Rows) -> pd.DataFrame:
        counts = list(map(len, rows.values("class")))
        heights, widths = np.repeat(_slice_sizes(rows), counts, axis=0).T
        return self.perfect(rows).assign(image_width=widths, image_height=heights)


def _slice_sizes(rows: Rows) -> list[Size]:
    """From names such as `slice_0001_360_310_1.50_1.50.png`, where the width comes first."""
    names = (os.path.basename(path).split("_") for path in rows.values("image"))
    return [(int(parts[3]), int(parts[2])) for parts in names]
