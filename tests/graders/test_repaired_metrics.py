"""The repairs' metrics, each against a plain or a well-known implementation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders.metrics import boxes_3d
from mlebench_hub.graders.metrics.boxes_2d import Boxes, voc_mean_ap
from mlebench_hub.graders.metrics.classification import rescaled_log_loss
from mlebench_hub.graders.metrics.ranking import auc_of_ranks
from mlebench_hub.graders.metrics.text import mean_row_f1, pooled_f1
from mlebench_hub.graders.metrics.volumes import Volume, hausdorff_distance
from mlebench_hub.graders.repaired.text import NATURAL_QUESTIONS

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def iou(first, second):
    """Of boxes in any number of dimensions, by counting the cells that they cover."""
    half = len(first) // 2
    cells = [
        {tuple(box[:half] + cell) for cell in np.ndindex(*(box[half:] - box[:half]))}
        for box in (first, second)
    ]
    return len(cells[0] & cells[1]) / len(cells[0] | cells[1])


def plain_voc(truth, detections, threshold):
    """The devkit's loops for one class. Rows are (image, corners) and, if detected, confidence."""
    taken, recalls, precisions = set(), [0], [0]
    ranked = sorted(detections, key=lambda row: (-row[2], row[0]))
    for rank, (image, box, _) in enumerate(ranked, start=1):
        overlaps = [iou(box, true) if image == place else 0 for place, true in truth]
        if max(overlaps) > threshold:
            taken.add(overlaps.index(max(overlaps)))
        recalls.append(len(taken) / len(truth))
        precisions.append(len(taken) / rank)
    steps = range(1, len(recalls))
    return sum((recalls[step] - recalls[step - 1]) * max(precisions[step:]) for step in steps)


def random_boxes(rng, count):
    origins = rng.integers(0, 2, (count, 2))
    corners = np.hstack([origins, origins + rng.integers(1, 4, (count, 2))])
    return Boxes(rng.integers(0, 3, count), rng.integers(0, 2, count), corners)


@settings(seeded, max_examples=150)
@given(generators, st.sampled_from([0.4, 0.5]))
def test_voc_precision_is_that_of_plain_loops(rng, threshold):
    truth, detected = random_boxes(rng, rng.integers(1, 10)), random_boxes(rng, rng.integers(20))
    confidences = rng.integers(-1, 4, len(detected.images)) / 4

    expected = []
    for label in set(truth.classes):
        true, found = truth.classes == label, detected.classes == label
        rows = zip(detected.images[found], detected.corners[found], confidences[found], strict=True)
        true_rows = list(zip(truth.images[true], truth.corners[true], strict=True))
        expected.append(plain_voc(true_rows, rows, threshold))

    score = voc_mean_ap(truth, detected, confidences, iou_above=threshold)
    assert score == pytest.approx(np.mean(expected))


def upright(corners, others=0):
    """Cars, and then as many buses as `others` says."""
    corners = np.vstack([corners, np.tile([0, 0, 0, 4, 4, 4], (others, 1))])
    count = len(corners)
    lengths = (corners[:, 3:] - corners[:, :3]).astype(float)
    centres = corners[:, :3] + lengths / 2
    labels = np.array(["car"] * (count - others) + ["bus"] * others, dtype=object)
    scenes, sizes = np.zeros(count, int), lengths[:, [1, 0, 2]]
    return boxes_3d.Boxes(scenes, labels, np.ones(count), centres, sizes, np.zeros(count))


@seeded
@given(generators)
def test_threat_score_is_that_of_plain_loops(rng):
    def boxes(count):
        origins = rng.integers(0, 2, (count, 3))
        return np.hstack([origins, origins + rng.integers(4, 6, (count, 3))])

    truth, predicted, others = boxes(rng.integers(1, 4)), boxes(rng.integers(6)), rng.integers(3)
    overlaps = [[iou(box, true) for true in truth] for box in predicted]

    expected = []
    for twentieths in range(10, 20):
        hits = len({np.argmax(row) for row in overlaps if max(row) > twentieths / 20})
        false_alarms, misses = len(predicted) + others - hits, len(truth) - hits
        expected.append(hits / (hits + false_alarms + misses))

    matches = boxes_3d.Matches.between(upright(truth), upright(predicted, others))
    assert boxes_3d.threat_scores(matches) == pytest.approx([np.mean(expected)])


@seeded
@given(generators)
def test_hausdorff_along_rows_is_that_of_all_pairs_of_voxels(rng):
    slices, height, width = shape = rng.integers(1, 7, 3)
    masks = rng.random((2, *shape)) < rng.random((2, 1, 1, 1))
    masks[0, 0, 0, 0] = masks[1, -1, -1, 0] = True
    volumes = [
        Volume.stack([[Runs.from_pixels(plane.ravel())] for plane in mask], width, height)
        for mask in masks
    ]

    distances = cdist(*(np.argwhere(mask) / (slices, height, width) for mask in masks))
    expected = max(distances.min(axis=0).max(), distances.min(axis=1).max())
    found = hausdorff_distance(*(volume.along_rows() for volume in volumes))
    assert found == pytest.approx(expected)


@seeded
@given(generators)
def test_f1_of_label_lists_is_scikit_learns(rng):
    flags = rng.random((2, 8, 4)) < 0.3
    flags[0, 0, 0] = True
    cells = [pd.Series([" ".join(np.compress(row, [*"abcd"])) for row in side]) for side in flags]

    assert pooled_f1(*cells) == pytest.approx(f1_score(*flags, average="micro"))
    assert mean_row_f1(*cells) == pytest.approx(
        f1_score(*flags, average="samples", zero_division=1)
    )


@seeded
@given(generators)
def test_auc_of_ranks_is_scikit_learns(rng):
    truth, ranks = np.append([True, False], rng.random(20) < 0.5), rng.integers(0, 12, 22)
    assert auc_of_ranks(truth, ranks) == pytest.approx(roc_auc_score(truth, ranks))


@seeded
@given(generators)
def test_rescaled_log_loss_is_scikit_learns_of_the_shares(rng):
    truth, shares = np.eye(3)[rng.integers(0, 3, 9)], rng.dirichlet([2, 2, 2], 9)
    scaled = shares * rng.uniform(0.1, 1, (9, 1))
    assert rescaled_log_loss(truth, scaled) == pytest.approx(log_loss(truth, shares))


def test_a_certain_miss_costs_the_logarithm_of_the_clip():
    assert rescaled_log_loss(np.eye(2), np.eye(2)[::-1]) == pytest.approx(-np.log(1e-15))


def test_answers_f1_gives_no_credit_for_a_right_blank():
    rows = {  # the right answers, and the prediction
        "hit": ({(1, 2), "YES"}, "YES"),
        "wrong span": ({(1, 2)}, "1:3"),
        "made up": ({""}, "1:2"),
        "missed": ({(1, 2)}, ""),
        "rightly blank": ({""}, ""),
    }
    table = pd.DataFrame(rows.values(), columns=["right", "PredictionString"])
    table["example_id"] = list(rows)
    assert NATURAL_QUESTIONS.score(table.drop(columns="right"), table) == 2 / (2 + 2 + 1)
