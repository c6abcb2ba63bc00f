import argparse
import os
import sys
import tempfile
from pathlib import Path

from mlebench_hub.errors import MLEBenchHubError

from . import OutOfTime, UnsupportedTask
from .resources import Resources

TOO_SHORT = "The time limit is too short. Nothing was learned."


def main() -> None:
    resources = Resources.of_this_run()  # first, as it starts the clock
    with tempfile.TemporaryDirectory(prefix="vision-") as scratch:
        os.environ["HF_DATASETS_CACHE"] = scratch
        try:
            with resources.exiting_in_time(TOO_SHORT):
                run(resources, Path(scratch))
        except OutOfTime:
            print(TOO_SHORT)
        except UnsupportedTask as reason:
            print(f"This task is beyond vision: {reason}. Nothing was learned.")
        except MLEBenchHubError as error:
            sys.exit(f"{error} Nothing was learned.")


def run(resources: Resources, scratch: Path) -> None:
    """The large libraries take seconds to import, so the sample is submitted before that."""
    from .task import PublicTask

    data = Path(os.environ.get("DATA_DIR", "/home/data"))
    submission = Path(os.environ.get("SUBMISSION_DIR", "/home/submission")) / "submission.csv"
    task = PublicTask(os.environ["COMPETITION_ID"], data, submission, scratch)
    task.submit_sample()
    settings = parse_arguments()
    task.load(settings.seed)

    from .solving import solve

    solve(task, settings, resources, scratch)


def parse_arguments() -> argparse.Namespace:
    """config.yaml has the defaults, and says what each means."""
    parser = argparse.ArgumentParser(prog="vision")
    parser.add_argument("--model", type=lambda name: name.removeprefix("timm/"))
    parser.add_argument("--weights")
    parser.add_argument("--image_size", type=auto_or_count)
    parser.add_argument("--epochs", type=positive_number)
    parser.add_argument("--learning_rate", type=positive_number)
    parser.add_argument("--slices", type=count)
    parser.add_argument("--flip", type=str.lower, choices=["true", "false"])
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16", "float16"])
    parser.set_defaults(seed=int(os.environ.get("SEED", "0")))
    return parser.parse_args()


def positive_number(text: str) -> float:
    if not 0 < (number := float(text)) < float("inf"):
        raise ValueError(text)
    return number


def count(text: str) -> int:
    return int(positive_number(str(int(text))))


def auto_or_count(text: str) -> int | None:
    return None if text == "auto" else count(text)


if __name__ == "__main__":
    main()
