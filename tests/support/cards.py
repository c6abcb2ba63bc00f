"""The check that a task's example rows cannot hold a label."""

import csv
import tomllib

from mlebench_hub.cards.on_disk import describe_on_disk
from support.cases import ROOT

EXAMPLES = tomllib.loads((ROOT / "cards/data/submissions.toml").read_text(encoding="utf-8"))


def check_example_rows(task, data_dir):
    """They stay the same if the labels are unreadable and fill the sample. This edits the tree."""
    tree, example = data_dir / task.id / "prepared", EXAMPLES[task.id]
    before = describe_on_disk(task, data_dir).contents.submission
    with (tree / task.sample_submission).open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    inputs = [name for name in header if example.get(name) == "?"]
    with (tree / task.sample_submission).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(header)
        for row in rows:
            cells = zip(header, row, strict=True)
            csv.writer(file).writerow(cell if name in inputs else "LABEL" for name, cell in cells)
    (tree / "private").rename(tree / "elsewhere")

    assert describe_on_disk(task, data_dir).contents.submission == before
    assert before.columns == header[:50] and len(before.example_rows) == 2
    assert "LABEL" not in str(before.example_rows)
    return header, inputs
