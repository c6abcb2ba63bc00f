"""Time `--resamples` on a melanoma submission: a made-up one of the real size, or your own."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub import grade_submission
from mlebench_hub.datadir.layout import SIDES, TaskDir

TASK = "siim-isic-melanoma-classification"
IMAGES, PATIENTS, MALIGNANT_SHARE = 4142, 1457, 0.018


def write_inputs(data_dir: Path) -> Path:
    random, tree = np.random.default_rng(0), TaskDir(data_dir, TASK).prepared
    names = pd.DataFrame({"image_name": [f"ISIC_{number:07}" for number in range(IMAGES)]})
    targets = (random.random(IMAGES) < MALIGNANT_SHARE).astype(int)
    tables = (
        names.assign(patient_id=random.integers(PATIENTS, size=IMAGES)),
        names.assign(target=targets),
    )
    for side, table in zip(SIDES, tables, strict=True):
        tree.side(side).mkdir(parents=True)
        table.to_csv(tree.side(side) / "test.csv", index=False)
    guesses = 1 / (1 + np.exp(random.normal(4 - 2.2 * targets)))
    names.assign(target=guesses).to_csv(file := data_dir / "submission.csv", index=False)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resamples", type=int, default=1000)
    parser.add_argument("--real", nargs=2, type=Path, metavar=("FILE", "DATA_DIR"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        file, data_dir = args.real or (write_inputs(Path(scratch)), Path(scratch))
        for label, resamples in (
            ("start-up", 1),
            ("plain", None),
            ("resampled", args.resamples),
        ):
            started = time.process_time()
            grade = grade_submission(file, TASK, data_dir=data_dir, resamples=resamples)
            print(f"{label}: {time.process_time() - started:.2f} s of CPU")
    print(f"{grade.score}, interval {grade.score_interval} by {grade.resampled_by}")


if __name__ == "__main__":
    main()
