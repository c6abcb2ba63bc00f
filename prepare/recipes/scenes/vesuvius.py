from PIL import Image

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import DataError
from mlebench_hub.prepare import File, Output, Source

TEST_FRAGMENT = "train/3"
LABEL_FILES = ("inklabels.png", "inklabels_rle.csv", "ir.png")


def prepare(raw: Source, out: Output) -> None:
    gold = raw.read_csv(f"{TEST_FRAGMENT}/inklabels_rle.csv").assign(Id="a")
    with raw.open(f"{TEST_FRAGMENT}/ir.png") as stream, Image.open(stream) as photograph:
        width, height = photograph.size

    for fragment in ("train/1", "train/2"):
        out.public.copy(raw.tree(fragment), into=fragment)
    out.public.copy(_without_labels(raw.tree(TEST_FRAGMENT)), into="test/a")
    out.public.write_csv("sample_submission.csv", gold.assign(Predicted="1 1 5 1"))
    out.private.write_csv("inklabels_rle.csv", gold.assign(width=width, height=height))
    out.private.write_csv("gold_submission.csv", gold)


def _without_labels(fragment: dict[str, File]) -> dict[str, File]:
    if unknown := [path for path in fragment if not path.endswith((".png", ".csv", ".tif"))]:
        raise DataError(
            f"{TEST_FRAGMENT} holds {quoted(unknown)}, which Kaggle's data does not.",
            hint="Remove what was added: it would be given to agents with the test fragment.",
        )
    return {path: file for path, file in fragment.items() if file.name not in LABEL_FILES}
