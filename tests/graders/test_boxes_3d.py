"""The quick way to match boxes in space decides every tie as shapely alone would."""

import numpy as np
import pytest

from mlebench_hub.graders.metrics import boxes_3d
from mlebench_hub.graders.metrics.boxes_3d import IOU_THRESHOLDS, Boxes, Matches
from mlebench_hub.graders.tasks import lyft
from support.scoring import score_text

KINDS = ["detector", "on a threshold", "same outline", "any size"]


def as_boxes(scenes, labels, values):
    return Boxes(scenes, labels, np.ones(len(values)), values[:, :3], values[:, 3:6], values[:, 6])


def crowded_scenes(kind, count):
    """Pairs of a true and a predicted box, ten to a scene, so close that true boxes compete."""
    rng = np.random.default_rng(KINDS.index(kind))
    scenes, labels = np.arange(count) // 10, rng.choice(np.array(["a", "b"], object), count)
    truth = rng.normal([0, 0, 0, 2, 4, 2, 0], [1, 1, 0.1, 0.2, 0.4, 0.2, 0.3], (count, 7))
    truth[:, :2] += rng.choice([0, 3_000], count)[scenes, None]
    truth[::3, 6] = 0
    truth[1::10] = truth[::10]
    predicted = truth.copy()
    if kind == "detector":
        predicted += rng.normal(0, 0.12, truth.shape)
    elif kind == "on a threshold":  # nested boxes, smaller in one, two or three directions
        shares, sides = rng.choice(IOU_THRESHOLDS, count), rng.integers(1, 4, count)
        is_smaller = rng.permuted(np.arange(3) < sides[:, None], axis=1)
        predicted[:, 3:6] *= np.where(is_smaller, (shares ** (1 / sides))[:, None], 1)
    elif kind == "same outline":
        predicted[:, 6] += rng.choice([0, np.pi, 1e-15, 1e-9, 1e-6], count)
    else:
        predicted[:, 3:6] *= 10 ** rng.normal(0, rng.choice([0.1, 1], (count, 1)), (count, 3))
        predicted[:, 6] = rng.uniform(-4, 4, count)
    return as_boxes(scenes, labels, truth), as_boxes(scenes, labels, predicted)


@pytest.mark.parametrize("kind", KINDS)
def test_the_exact_iou_lies_within_its_bounds(kind):
    truth, predicted = crowded_scenes(kind, 3000)

    low, high = boxes_3d.iou_bounds(truth, predicted)

    exact = boxes_3d.exact_ious(truth, predicted)
    assert (low <= exact).all() and (exact <= high).all()
    assert np.abs((low + high) / 2 - exact)[high < 1].max(initial=0) < 1e-5
    assert kind != "detector" or np.mean(high - low < 1e-3) > 0.98


@pytest.mark.parametrize("kind", KINDS)
def test_matches_are_those_of_intersecting_every_pair(kind):
    truth, predicted = crowded_scenes(kind, 600)
    is_pair = (predicted.scenes[:, None] == truth.scenes) & (
        predicted.labels[:, None] == truth.labels
    )
    rows, true_rows = np.nonzero(is_pair)
    ious = np.zeros(is_pair.shape)
    ious[is_pair] = boxes_3d.exact_ious(truth[true_rows], predicted[rows])
    levels = (ious.max(axis=1)[:, None] > IOU_THRESHOLDS).sum(axis=1)

    matches = Matches.between(truth, predicted)

    assert matches.levels.tolist() == levels.tolist()
    assert matches.targets[levels > 0].tolist() == ious.argmax(axis=1)[levels > 0].tolist()
    assert levels.any()


def test_scenes_score_the_same_together_as_alone(monkeypatch):
    rng = np.random.default_rng(0)

    def table(boxes, confidences):
        scenes = [[] for _ in range(21)]
        numbers = np.column_stack([confidences, boxes.centres, boxes.sizes, boxes.yaws]).tolist()
        for scene, label, row in zip(boxes.scenes, boxes.labels, numbers, strict=True):
            scenes[scene] += [*map(str, row), label]
        lines = (f"{number},{' '.join(words)}\n" for number, words in enumerate(scenes))
        return "Id,PredictionString\n" + "".join(lines)

    truth, predicted = crowded_scenes("detector", 210)
    predicted = predicted[(predicted.scenes % 5 > 0) & (rng.random(210) < 0.8)]
    confidences = rng.choice([0.2, 0.5, 0.9, np.nan], len(predicted.scenes))
    tables = table(truth, np.ones(210)), table(predicted, confidences)

    together = score_text(lyft.LyftGrader(), *tables).rows().truth
    monkeypatch.setattr(lyft, "BATCH_CHARACTERS", 1)
    assert score_text(lyft.LyftGrader(), *tables).rows().truth == pytest.approx(together, 1e-14)
    assert len(set(together)) > 10


def test_numbers_are_read_as_python_reads_them():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("0019.e+-_x\t"), rng.integers(1, 6))) for _ in range(1500)]
    words += ["nan(1)", "NaN", "-inf", "Infinity", "1e400", "1e-400", "٣", "0." + "123" * 40, "1d2"]
    for word in words:
        box = f"{word} 0 0 0 1 1 1 0 car"
        try:
            expected = float(word)
        except ValueError:
            with pytest.raises(ValueError):
                lyft._parse_boxes([box])
        else:
            assert repr(lyft._parse_boxes([box]).confidences.item()) == repr(expected)
