"""Answers and submissions in the shape and at the size of real tasks."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import RandomState
from numpy.typing import NDArray

from made_up import hex_ids, noise, scaled, strings

Tables = Iterator[pd.DataFrame]  # the answers, then submissions without end


def ellipse(row: float, column: float, radius: float, height: int) -> str:
    """The run-length mask of an ellipse that lies inside the image; empty if it is too small."""
    offsets = np.arange(1 - int(radius), int(radius))
    halves = (0.8 * np.sqrt(radius * radius - offsets * offsets)).astype(int)
    starts = (int(column) + offsets) * height + int(row) - halves + 1
    return " ".join(f"{start} {2 * half + 1}" for start, half in zip(starts, halves, strict=True))


def spaceship(rng: RandomState, scale: float) -> Tables:
    ids = [f"{group:04}_01" for group in range(scaled(870, scale))]
    while True:
        yield pd.DataFrame({"PassengerId": ids, "Transported": rng.rand(len(ids)) < 0.5})


def melanoma(rng: RandomState, scale: float) -> Tables:
    rows = scaled(4_142, scale)
    ids = pd.DataFrame({"image_name": [f"ISIC_{1_999 * row:07}" for row in range(rows)]})
    target = (np.arange(rows) % 57 == 0).astype(int)
    yield ids.assign(patient_id="IP_7279968", sex="male", age_approx=45.0, target=target)
    while True:
        yield ids.assign(target=0.6 * rng.rand(rows) + 0.4 * target * rng.rand(rows))


def vaccine(rng: RandomState, scale: float) -> Tables:
    places = list(product(hex_ids(rng, scaled(240, scale), 10), range(107)))
    ids = pd.DataFrame({"id_seqpos": [f"id_{molecule}_{place}" for molecule, place in places]})
    keep = np.array([place < 68 for _, place in places])
    names = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
    truth = {name: rng.randint(0, 20_000, len(ids)) * keep / 10_000 for name in names}
    yield ids.assign(**truth, keep=keep)
    while True:
        yield ids.assign(**{name: truth[name] + noise(rng, len(ids), 0.6) for name in names})


def ventilator(rng: RandomState, scale: float) -> Tables:
    rows = 80 * scaled(7_545, scale)
    breath, step = np.divmod(np.arange(rows), 80)
    ids = pd.DataFrame({"id": np.arange(1, rows + 1)})
    time_step, u_in, pressure = rng.randint(0, 10**9, (3, rows)) / np.array([[1e9], [1e8], [1e8]])
    answers = ids.assign(breath_id=breath, R=20, C=50, time_step=time_step, u_in=u_in)
    yield answers.assign(u_out=(step >= 30).astype(int), pressure=pressure)
    while True:
        yield ids.assign(pressure=pressure + noise(rng, rows, 0.5 + rng.rand()))


def normalization(rng: RandomState, scale: float) -> Tables:
    rows = scaled(993_465, scale)
    ids = pd.DataFrame({"id": [f"{row // 13}_{row % 13}" for row in range(rows)]})
    words = strings(rng, "etaoinshrdlucmfwyp", rng.randint(1, 10, 50_000))
    words += [".", ",", '"', "the", "two thousand six", "café"] * 2_000 + ["2006", "NA"] * 20
    vocabulary = np.array(words, dtype=object)
    truth = rng.choice(vocabulary, rows)
    yield ids.assign(after=truth)
    while True:
        yield ids.assign(after=np.where(rng.rand(rows) < 0.02, rng.choice(vocabulary, rows), truth))


def denoising(rng: RandomState, scale: float) -> Tables:
    heights = ([420] * 20 + [258] * 9)[: scaled(29, scale, least=1)]
    ids = [
        f"{3 * page + 101}_{row + 1}_{column + 1}"
        for page, height in enumerate(heights)
        for row, column in product(range(height), range(540))
    ]
    truth = np.where(rng.rand(len(ids)) < 0.7, 255, rng.randint(0, 256, len(ids))) / 255
    yield pd.DataFrame({"id": ids, "value": truth})
    while True:
        guess = np.abs(truth - 0.05 * rng.rand(len(ids))).astype(np.float32)
        yield pd.DataFrame({"id": ids, "value": guess})


def molecules(rng: RandomState, scale: float) -> Tables:
    rows, alphabet = scaled(484_838, scale), "0123456789----(()),,/CHNOch"
    ids = pd.DataFrame({"image_id": hex_ids(rng, rows, 12)})
    truth = strings(rng, alphabet, 40 + rng.randint(0, 78, (2, rows)).sum(axis=0))
    yield ids.assign(InChI=[f"InChI=1S/{text}" for text in truth])
    while True:
        kept = rng.randint(0, 120, rows)
        tails = strings(rng, alphabet, 120 - kept)
        guesses = zip(truth, kept, tails, strict=True)
        yield ids.assign(InChI=[f"InChI=1S/{text[:keep]}{tail}" for text, keep, tail in guesses])


def chest_xrays(rng: RandomState, scale: float) -> Tables:
    def box() -> NDArray[Any]:
        corner = rng.randint(100, 2_000, 2)
        return np.concatenate([corner, corner + rng.randint(100, 800, 2)]).astype(float)

    findings = {
        image: [(label, box()) for label in rng.permutation(14)[: rng.randint(1, 7)]]
        if rng.rand() < 0.3
        else [(14, np.array([0.0, 0.0, 1.0, 1.0]))]
        for image in sorted(hex_ids(rng, scaled(1_500, scale), 32))
    }
    rows = [(image, label, *edges) for image, boxes in findings.items() for label, edges in boxes]
    yield pd.DataFrame(rows, columns=["image_id", "class_id", "x_min", "y_min", "x_max", "y_max"])

    def predict(boxes: list[tuple[int, NDArray[Any]]]) -> str:
        hits = [(c, rng.rand(), edges + noise(rng, 4, 99) * (c != 14)) for c, edges in boxes]
        misses = [(rng.randint(14), 0.5 * rng.rand(), box()) for _ in range(rng.randint(40))]
        return " ".join(
            f"{label} {confidence:.4f} " + " ".join(str(int(edge)) for edge in edges)
            for label, confidence, edges in hits + misses
        )

    while True:
        predictions = [predict(boxes) for boxes in findings.values()]
        yield pd.DataFrame({"image_id": list(findings), "PredictionString": predictions})


def gi_tract(rng: RandomState, scale: float) -> Tables:
    """A third of the real test set's scans."""
    days, organs = scaled(16, scale, least=1), ["large_bowel", "small_bowel", "stomach"]
    rows = list(product(range(days), range(144), range(3)))
    ids = pd.DataFrame(
        [(f"case{day}_day0_slice_{z + 1:04}", organs[organ]) for day, z, organ in rows],
        columns=["id", "class"],
    )

    def masks(balls: NDArray[Any]) -> Iterator[str]:
        for day, z, organ in rows:
            depth, row, column, radius = balls[day, organ]
            yield ellipse(row, column, np.sqrt(max(0, radius**2 - (z - depth) ** 2)), 266)

    balls = rng.uniform([50, 90, 90, 16], [95, 170, 170, 28], (days, 3, 4))
    yield ids.assign(predicted=list(masks(balls)), image_width=266.0, image_height=266.0)
    while True:
        yield ids.assign(predicted=list(masks(balls + rng.uniform(-3, 3, balls.shape))))


def boxes_3d(rng: RandomState, scale: float) -> Tables:
    """A detector finds most objects, some of them several times, and as many that are not there."""
    sizes = {"car": (1.9, 4.8, 1.7), "other_vehicle": (2.8, 8.2, 3.2), "truck": (2.8, 10.2, 3.4)}
    sizes |= {"pedestrian": (0.8, 0.8, 1.8), "bicycle": (0.6, 1.8, 1.4), "bus": (3.0, 12.3, 3.4)}
    names, shapes = np.array(list(sizes)), np.array(list(sizes.values()))

    def objects(place: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        kinds = rng.choice(len(names), count, p=[0.84, 0.05, 0.02, 0.04, 0.03, 0.02])
        centres = place + rng.uniform(-1, 1, (count, 3)) * [60, 60, 1]
        extents = shapes[kinds] * rng.uniform(0.9, 1.1, (count, 3))
        return kinds, np.column_stack([centres, extents, rng.uniform(-3.14, 3.14, count)])

    def written(confidences: NDArray[Any], kinds: NDArray[Any], boxes: NDArray[Any]) -> str:
        rows = zip(np.column_stack([confidences, boxes]).tolist(), names[kinds], strict=True)
        return " ".join(f"{' '.join(map(str, numbers))} {name}" for numbers, name in rows)

    def predict(place: NDArray[Any], kinds: NDArray[Any], boxes: NDArray[Any]) -> str:
        seen = np.arange(len(kinds)).repeat(rng.randint(0, 5, len(kinds)))
        errors = noise(rng, 7 * len(seen), 1).reshape(-1, 7) * [0.5, 0.5, 0.3, 0.2, 0.3, 0.2, 0.15]
        false_kinds, false_boxes = objects(place, rng.randint(90))
        confidences = np.append(rng.rand(len(seen)), 0.5 * rng.rand(len(false_kinds)))
        found = np.concatenate([boxes[seen] + errors, false_boxes])
        return written(confidences, np.append(kinds[seen], false_kinds), found)

    ids = pd.DataFrame({"Id": hex_ids(rng, scaled(4_536, scale), 64)})
    places = rng.uniform([200, 600, -25], [2_800, 3_400, -15], (len(ids), 3))
    scenes = [objects(place, rng.randint(1, 56)) for place in places]
    yield ids.assign(PredictionString=[written(np.ones(len(k)), k, boxes) for k, boxes in scenes])
    while True:
        pairs = zip(places, scenes, strict=True)
        yield ids.assign(PredictionString=[predict(place, *scene) for place, scene in pairs])


TABLES: dict[str, Callable[[RandomState, float], Tables]] = {
    "startup-sample": spaceship,
    "grade-melanoma": melanoma,
    "grade-vaccine": vaccine,
    "grade-ventilator": ventilator,
    "grade-normalization": normalization,
    "grade-molecules": molecules,
    "grade-denoising": denoising,
    "grade-chest-xrays": chest_xrays,
    "grade-gi-tract": gi_tract,
    "grade-3d-boxes": boxes_3d,
}
ORDER_MATTERS = {"grade-vaccine", "grade-gi-tract"}  # the reference pairs shuffled rows wrongly
