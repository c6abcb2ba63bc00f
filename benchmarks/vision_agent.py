"""The agent `vision` on the real Aerial Cactus data, for ten minutes on two cores.

Usage: python benchmarks/vision_agent.py ZIP

ZIP is the competition's zip. It needs the extra `vision` and bubblewrap, and downloads the weights.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

import mlebench_hub

TASK = "aerial-cactus-identification"


def main(archive: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data_dir, runs, weights = (Path(scratch, name) for name in ("data", "runs", "weights"))
        snapshot_download(
            "timm/resnet18.a1_in1k", allow_patterns="*.safetensors", cache_dir=weights
        )
        (data_dir / TASK).mkdir(parents=True)
        shutil.copy(archive, data_dir / TASK / f"{TASK}.zip")
        mlebench_hub.prepare_tasks(TASK, data_dir=data_dir, skip_verification=True)
        status = mlebench_hub.run_agent(
            "vision",
            TASK,
            sandbox="bubblewrap",
            mounts=f"{weights}:/weights",
            cpus=2,
            time_limit="10m",
            data_dir=data_dir,
            run_dir=runs,
        )
        [run] = runs.glob(f"*/{TASK}_*")
        print((run / "console.log").read_text())
        submission = run / "submission" / "submission.csv"
        grade = mlebench_hub.grade_submission(submission, TASK, data_dir=data_dir)
        print(f"{status.counts}; the test AUC is {grade.score}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
