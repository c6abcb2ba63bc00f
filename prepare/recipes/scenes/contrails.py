import io
import random
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.prepare import Output, Source, holdout

BANDS = [f"band_{number:02}.npy" for number in range(8, 17)]
MASKS = ["human_pixel_masks.npy", "human_individual_masks.npy"]
NO_CONTRAIL = "-"


def prepare(raw: Source, out: Output) -> None:
    validation_count = len(raw.read_json("validation_metadata.json"))
    train, test = holdout(raw.read_json("train_metadata.json"), test_size=validation_count)
    answers = pd.DataFrame([_answer(raw, record["record_id"]) for record in test])
    generator = random.Random(0)
    guesses = [generator.choice(["1 3 10 5", NO_CONTRAIL]) for _ in test]

    for folder, records, names in (("train", train, BANDS + MASKS), ("test", test, BANDS)):
        paths = [f"{record['record_id']}/{name}" for record in records for name in names]
        out.public.copy({path: raw.file(f"train/{path}") for path in paths}, into=folder)
    out.public.write_json("train_metadata.json", train)
    out.public.mkdir("validation")
    out.public.copy({file.path: file for file in raw.glob("validation/**/*")})
    out.public.copy(raw.file("validation_metadata.json"))
    out.public.write_csv("sample_submission.csv", answers.assign(encoded_pixels=guesses))
    out.private.write_csv("answers.csv", answers)


def _answer(raw: Source, record_id: str) -> dict[str, object]:
    height, width, *_ = _read_array(raw, f"train/{record_id}/band_08.npy").shape
    mask = _read_array(raw, f"train/{record_id}/human_pixel_masks.npy")
    runs = str(Runs.from_pixels(mask.ravel(order="F") == 1)) or NO_CONTRAIL
    return {"record_id": record_id, "encoded_pixels": runs, "height": height, "width": width}


def _read_array(raw: Source, path: str) -> NDArray[Any]:
    return np.asarray(np.load(io.BytesIO(raw.read_bytes(path))))
