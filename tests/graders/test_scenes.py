import math
import tracemalloc

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity
from sklearn.metrics import fbeta_score, matthews_corrcoef

import mlebench_hub
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders.cells import MAX_SHAPES
from mlebench_hub.graders.metrics import segmentation
from mlebench_hub.graders.metrics.boxes_3d import Boxes, Matches, average_precisions
from mlebench_hub.graders.metrics.classification import matthews_correlation
from mlebench_hub.graders.metrics.points_in_boxes import f1_of_counts, point_counts

CONTRAILS = "google-research-identify-contrails-reduce-global-warming"
GESTURES = "multi-modal-gesture-recognition"
HUBMAP = "hubmap-kidney-segmentation"
KUZUSHIJI = "kuzushiji-recognition"
LYFT = "3d-object-detection-for-autonomous-vehicles"
SALT = "tgs-salt-identification-challenge"
VESUVIUS = "vesuvius-challenge-ink-detection"

CAR = "1.0 0 0 0 2 4 2 0 car"


@pytest.fixture
def grade(data_dir, tmp_path, edition_v1):
    """Grade one table against another, both given as text, as the reference does."""

    def run(task, answers, submission):
        path = data_dir / task / "prepared" / mlebench_hub.get_task(task).answers
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(answers)
        (tmp_path / "submission.csv").write_text(submission)
        return mlebench_hub.grade_submission(tmp_path / "submission.csv", task, data_dir=data_dir)

    return run


def test_mask_metrics_on_a_worked_example():
    true, predicted, shared = np.array([[4, 0, 6], [4, 0, 2], [3, 0, 0]])

    assert segmentation.mean_dice(true, predicted, shared) == pytest.approx((0.75 + 1 + 0) / 3)
    assert segmentation.pooled_dice(true, predicted, shared) == 6 / 16
    assert segmentation.pooled_f_beta(true, predicted, shared, beta=0.5) == 3.75 / 8.5
    # An IoU of exactly 0.6 is above two thresholds only.
    assert segmentation.mean_iou_precision(true, predicted, shared) == pytest.approx(1.2 / 3)


def test_pooled_dice_of_nothing_is_undefined():
    assert math.isnan(segmentation.pooled_dice(*np.zeros((3, 2), dtype=int)))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30))
def test_f_beta_of_runs_is_that_of_pixels(pixels):
    truth, predicted = np.array(pixels).T

    counts = segmentation.pixel_counts([Runs.from_pixels(truth)], [Runs.from_pixels(predicted)])

    expected = fbeta_score(truth, predicted, beta=0.5, zero_division=0)
    assert segmentation.pooled_f_beta(*counts, beta=0.5) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("truth", "predicted", "score"),
    [
        ("", "", 1),
        ("", "1 1", 0),
        ("", "10202 5", 1),
        ("1 8000", "", 0.6),
        ("1 8000", "10202 5", 0.6),
        ("1 100", "1 95", 0.9),
    ],
)
def test_salt_takes_an_empty_prediction_for_a_full_one(grade, truth, predicted, score):
    assert grade(SALT, f"id,rle_mask\na,{truth}", f"id,rle_mask\na,{predicted}").score == score


def test_kidney_masks_of_billions_of_pixels_are_clipped_to_their_own_image(grade):
    answers = "id,encoding,width_pixels,height_pixels\nbig,1 2000000000,100000,60000\nsmall,1 4,2,2"

    graded = grade(HUBMAP, answers, f"id,predicted\nsmall,1 {10**12}\nbig,1 {10**12}")

    assert graded.score == (0.5 + 1) / 2


def test_contrail_ids_are_compared_as_floats_when_submitted_so(grade):
    answers = f"record_id,encoded_pixels,height,width\n{2**62 + 1},1 4,3,3\n5,-,3,3"

    as_floats = grade(CONTRAILS, answers, f"record_id,encoded_pixels\n5.0,9 1\n{2**62}.0,1 4")
    off_by_one = grade(CONTRAILS, answers, f"record_id,encoded_pixels\n5,9 1\n{2**62},1 4")

    assert as_floats.score == round(8 / 9, 5)
    assert "unknown" in off_by_one.error


@pytest.mark.parametrize(
    ("cell", "cause"), [("", "`-` for none"), (" - ", "whole numbers"), ("7", "read as numbers")]
)
def test_contrail_refusals(grade, cell, cause):
    answers = "record_id,encoded_pixels,height,width\n1,1 4,3,3"

    assert cause in grade(CONTRAILS, answers, f"record_id,encoded_pixels\n1,{cell}").error


def test_no_ink_must_be_blank_and_not_empty(grade):
    answers = "Id,Predicted,width,height\na,1 4,5,2"

    assert grade(VESUVIUS, answers, 'Id,Predicted\na," "').score == 0
    assert "is empty" in grade(VESUVIUS, answers, "Id,Predicted\na,").error


@pytest.mark.parametrize("edition", ["v1", "fixed"])
@pytest.mark.parametrize("ending", ["", " 7"], ids=["valid", "invalid"])
def test_a_huge_mask_takes_little_more_memory_than_its_text(
    grade, data_dir, tmp_path, edition, ending
):
    answers, runs = "Id,Predicted,width,height\na,1 4000000,9000,9000", 1_000_000
    grade(VESUVIUS, answers, "Id,Predicted\na,1 1")  # for its imports
    mask = " 1 ".join(map(str, range(1, 4 * runs, 4)))
    (file := tmp_path / "huge.csv").write_text(f'Id,Predicted\na,"{mask} 1{ending}"\n')

    tracemalloc.start()
    graded = mlebench_hub.grade_submission(file, VESUVIUS, data_dir=data_dir, edition=edition)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert graded.score == (None if ending else 0.625)
    assert peak < 3.5 * file.stat().st_size


def test_matthews_on_a_worked_example():
    truth, predicted = np.array([[1.0, 1, 0, 0], [1, 0, 0, 0]])

    assert matthews_correlation(truth, predicted) == pytest.approx(1 / math.sqrt(3))
    assert matthews_correlation(truth, np.ones(4)) == 0


@pytest.mark.filterwarnings("ignore:A single label")
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-1, 3)), min_size=1, max_size=30))
def test_matthews_is_scikit_learns(rows):
    truth, predicted = np.array(rows, dtype=float).T

    expected = matthews_corrcoef(truth, predicted)
    assert matthews_correlation(truth, predicted) == pytest.approx(expected)


def test_matthews_of_many_rows_and_classes():
    rows = np.arange(200_000.0)

    assert matthews_correlation(rows % 2, rows % 2) == pytest.approx(1)
    assert abs(matthews_correlation(rows % 2, rows)) < 0.001


@pytest.mark.parametrize(
    ("cells", "edits"),
    [
        (("1 2 3", "4"), 0),
        (("2 1 3", "+04"), 2),
        (('" "', "4 4"), 4),
        (("3", "4"), 2),
        (("1 2 21", str(4 + 2**61 - 1)), 2),  # the last has the hash of 4
    ],
)
def test_gesture_edits_are_shared_among_all_true_gestures(grade, cells, edits):
    submission = "Id,Sequence\n300,{}\n301,{}".format(*cells)

    assert grade(GESTURES, "Id,Sequence\n0300,1 2 3\n0301,4", submission).score == edits / 4


def point_f1(truth, predicted):
    return f1_of_counts(point_counts(truth, predicted))


def test_point_f1_on_a_worked_example():
    boxes = [("a", 0, 0, 10, 10), ("b", 0, 0, 10, 10)]
    points = [("a", 5, 5), ("a", 6, 6), ("b", 10, 5)]  # a hit, a repeat, and one on the edge

    assert point_f1([boxes, []], [points, [("a", 5, 5)]]) == pytest.approx(2 / 6)
    assert point_f1([boxes], [[]]) == 0


def test_boxes_take_points_greedily():
    boxes = [("a", 0, 0, 10, 10), ("a", 0, 0, 4, 4)]
    in_both, in_first = ("a", 2, 2), ("a", 8, 8)

    assert point_f1([boxes], [[in_first, in_both]]) == 1
    assert point_f1([boxes], [[in_both, in_first]]) == 0.5


def test_a_page_without_characters_has_only_false_positives(grade):
    answers = "image_id,labels\np,U+1 0 0 9 9\nq,"

    graded = grade(KUZUSHIJI, answers, "image_id,labels\nq,U+1 1 1\np,U+1 inf 1 U+1 1 1")

    assert graded.score == 0.5


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("U+1 1", "no multiple of 3"),
        ("U+1  1 1", "doubled space"),
        ('" "', "doubled space"),
        ("U+1 one 1", "'one'"),
        pytest.param(" ".join(["a 1 1"] * (MAX_SHAPES + 1)), "limit of 100,000", id="too-many"),
    ],
)
def test_point_refusals(grade, cell, cause):
    answers = "image_id,labels\np,U+1 0 0 9 9"

    assert cause in grade(KUZUSHIJI, answers, f"image_id,labels\np,{cell}").error


@pytest.fixture
def grade_boxes(grade):
    def run(truth, predicted):
        return grade(LYFT, *(f'Id,PredictionString\na,"{cell}"' for cell in (truth, predicted)))

    return run


@pytest.mark.parametrize(
    ("predicted", "score"),
    [
        (" ", 0),
        (CAR, 1),
        (f"1 0 0 0 4 2 2 {math.pi / 2} car", 1),
        ("1 0.5 0 0 2 4 2 0 car", 0.6),  # an IoU of 7/9
        ("1 0 0 0 2 4 1 0 car", 0),  # an IoU of exactly 0.5
        (f"2 9 9 0 2 4 2 0 car {CAR}", 0.5),
        (f"0.1 9 9 0 2 4 2 0 car {CAR}", 1),
        (f"1 9 9 0 2 4 2 0 car {CAR}", 0.5),  # a tie stays in written order
        (f"2 0 0 inf 2 4 2 0 car 2 0 0 0 2 4 inf 0 car 2 0 0 inf 2 4 inf 0 car {CAR}", 0.25),
        (f"{CAR} 2 nan 0 0 -2 4 2 0 bus", 1),
    ],
)
def test_boxes_on_worked_examples(grade_boxes, predicted, score):
    assert grade_boxes(CAR, predicted).score == score


@pytest.mark.parametrize(
    ("predicted", "cause"),
    [
        ("1 0 0 0 2 4 2 inf bus", "yaw is infinite"),
        ("1 0 0 zero 2 4 2 0 bus", "'zero'"),
        (f"{CAR} ", "trailing"),
        (f"{CAR} 1 0 0 nan 2 4 2 0 car", "box 2"),
        ("1 0 0 0 2 4 2 nan car", "box 1"),
        ("1 0 0 0 2 4 0 0 car", "box 1"),
        ("1 inf 0 0 2 4 2 0 car", "box 1"),
        ("1 0 0 0 2 inf 2 0 car", "box 1"),
        ("1 1e12 1e12 0 1.7 4 2 0.3 car", "box 1"),
    ],
)
def test_box_refusals(grade_boxes, predicted, cause):
    assert cause in grade_boxes(CAR, predicted).error


def test_a_refusal_does_not_show_which_class_is_true(grade_boxes):
    flat = "1 0 0 0 2 4 0 0 bus 1 0 0 0 2 4 0 0 car"

    errors = {grade_boxes(truth, flat).error for truth in (CAR, CAR.replace("car", "bus"))}

    assert len(errors) == 1 and None not in errors


def plain_iou(first, second):
    footprints, bottoms, tops, volumes = [], [], [], []
    for _, _, x, y, z, width, length, height, yaw in (first, second):
        upright = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        footprints.append(affinity.rotate(upright, yaw, use_radians=True))
        bottoms.append(z - height / 2)
        tops.append(z + height / 2)
        volumes.append(width * length * height)
    shared = shapely.intersection(*footprints).area * max(0, min(tops) - max(bottoms))
    return shared / (sum(volumes) - shared)


def plain_average_precision(truth, predicted, threshold):
    taken, hits = set(), []
    for box in sorted(predicted, key=lambda box: box[1], reverse=True):
        ious = [plain_iou(box, true_box) for true_box in truth]
        best = ious.index(max(ious))
        hits.append(ious[best] > threshold and best not in taken)
        if hits[-1]:
            taken.add(best)
    precisions = [sum(hits[:rank]) / rank for rank in range(1, len(hits) + 1)]
    return sum(max(precisions[rank:]) for rank, hit in enumerate(hits) if hit) / len(truth)


def as_boxes(rows):
    numbers = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 8)
    labels = np.array([row[0] for row in rows], dtype=object)
    scenes = np.zeros(len(rows), int)
    return Boxes(scenes, labels, numbers[:, 0], numbers[:, 1:4], numbers[:, 4:7], numbers[:, 7])


@pytest.mark.parametrize("seed", range(30))
def test_average_precision_is_that_of_plain_loops(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.normal([0, 0, 0, 2, 4, 2, 0.5], [0.5, 0.5, 0.1, 0.1, 0.1, 0.1, 0.2], (4, 7))
    truth = [(rng.choice(["car", "bus"]), 1.0, *shape) for shape in shapes]
    predicted = [
        (truth[row][0], rng.choice([0.2, 0.5, 0.9, math.nan]), *rng.normal(shapes[row], 0.08))
        for row in rng.integers(0, 4, rng.integers(0, 9))
    ]

    expected = [
        plain_average_precision(
            [box for box in truth if box[0] == label],
            [box for box in predicted if box[0] == label],
            threshold / 100,
        )
        for label in {box[0] for box in truth}
        for threshold in range(50, 100, 5)
    ]
    found = average_precisions(Matches.between(as_boxes(truth), as_boxes(predicted)))
    assert found == pytest.approx([np.mean(expected)])
