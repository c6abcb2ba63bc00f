"""The vectorised average precision equals a box-by-box walk through its rules."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub.graders.metrics.boxes_2d import Boxes, coco_mean_ap

images, classes = st.integers(0, 2), st.integers(0, 2)
true_corners = st.sampled_from([(0, 0, 5, 4), (1, 1, 5, 5), (6, 0, 9, 2)])
coordinates = st.sampled_from([0, 1, 2, 4, 5, 9, -3, 1e11, math.nan, math.inf])
corners = true_corners | st.tuples(*[coordinates] * 4)
confidences = st.sampled_from([0.2, 0.5, 0.9, -1, math.nan, math.inf])


def iou(first, second):
    (a, b, c, d), (e, f, g, h) = first, second
    width, height = np.fmin(a + c, e + g) - np.fmax(a, e), np.fmin(b + d, f + h) - np.fmax(b, f)
    if width <= 0 or height <= 0:
        return 0
    return width * height / (c * d + g * h - width * height)


def falling(confidence):
    return (True, 0) if math.isnan(confidence) else (False, -confidence)


def outcomes_in_image(truth, detections, place):
    own = [(number, *row[2:]) for number, row in enumerate(detections) if row[:2] == place]
    is_free = place in truth
    for number, confidence, box in sorted(own, key=lambda row: falling(row[1]))[:100]:
        is_match = is_free and not iou(box, truth[place]) < 0.4
        if is_match and number != 0:
            is_free = False
        is_hit = is_match and list(truth).index(place) != 0
        size = (box[2] - box[0]) * (box[3] - box[1])
        if is_hit or not (size < 0 or size > 1e10):
            yield confidence, is_hit


def plain_precision(truth, detections, label):
    found = [row for n in range(3) for row in outcomes_in_image(truth, detections, (n, label))]
    true_count = sum(place[1] == label for place in truth)
    curve, hits = [], 0
    for seen, (_, is_hit) in enumerate(sorted(found, key=lambda row: falling(row[0])), start=1):
        hits += is_hit
        curve.append((hits / true_count, hits / seen))
    levels = np.linspace(0, 1, 101)
    return np.mean([max((p for r, p in curve if r >= level), default=0) for level in levels])


def as_boxes(places, corners):
    images, classes = np.array(places).T
    return Boxes(images, classes.astype(float), np.array(corners, dtype=float))


@settings(max_examples=300)
@given(
    st.dictionaries(st.tuples(images, classes), true_corners, min_size=1),
    st.lists(st.tuples(images, classes, confidences, corners), min_size=1, max_size=30),
    st.sampled_from([0, 0, 99, 100]),
)
def test_precision_is_that_of_the_plain_walk(truth, detections, crowd):
    detections = detections + [(1, 0, 0.7, (50, 50, 51, 51))] * crowd
    with np.errstate(all="ignore"):
        labels = {label for _, label in truth}
        expected = np.mean([plain_precision(truth, detections, label) for label in labels])

    score = coco_mean_ap(
        as_boxes(list(truth), list(truth.values())),
        as_boxes([row[:2] for row in detections], [row[3] for row in detections]),
        np.array([row[2] for row in detections], dtype=float),
        min_iou=0.4,
    )

    assert score == pytest.approx(expected, abs=1e-12)
