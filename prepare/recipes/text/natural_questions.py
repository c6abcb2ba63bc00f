import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.source import BadRawData

Example = dict[str, Any]

TRAIN = "simplified-nq-train.jsonl"
BLOCK_LINES = 1_000  # each block of the file is split by itself
TEST_KEYS = ("example_id", "question_text", "document_text", "long_answer_candidates")

_ESCAPE = re.compile(r"\\(?:u007f|.)")


def prepare(raw: Source, out: Output) -> None:
    gold_rows: list[tuple[str, str]] = []
    with (
        raw.open(TRAIN) as lines,
        out.public.open(TRAIN) as train_file,
        out.public.open("simplified-nq-test.jsonl") as test_file,
        out.private.open("test.jsonl") as answers_file,
    ):
        while block := list(islice(lines, BLOCK_LINES)):
            train, test = holdout(filter(bytes.strip, block), test_size=0.1)
            train_file.writelines(map(_json_line, _examples(train)))
            for example in _examples(test):
                test_file.write(_json_line({key: example[key] for key in TEST_KEYS}))
                answers_file.write(_json_line(example))
                gold_rows.extend(_gold_rows(example))

    gold = pd.DataFrame(gold_rows, columns=["example_id", "PredictionString"])
    out.public.write_csv("sample_submission.csv", gold.assign(PredictionString=""))
    out.private.write_csv("gold_submission.csv", gold)


def _examples(lines: Iterable[bytes]) -> Iterator[Example]:
    for example in map(json.loads, lines):
        yield example | {"example_id": str(example["example_id"])}


def _json_line(example: Example) -> bytes:
    """The bytes of pandas 2.2's `to_json`, which unlike Python escapes `/` and leaves DEL alone."""
    line = json.dumps(example, separators=(",", ":"))
    if r"\u007f" in line:  # match whole escapes, as an escaped backslash may precede "u007f"
        line = _ESCAPE.sub(lambda escape: escape[0].replace(r"\u007f", "\x7f"), line)
    return line.encode().replace(b"/", rb"\/") + b"\n"


def _gold_rows(example: Example) -> Iterator[tuple[str, str]]:
    example_id, annotations = example["example_id"], example["annotations"]
    if len(annotations) != 1:
        raise BadRawData(
            f"Example {example_id} in {TRAIN} has {len(annotations)} annotations, not one."
        )
    [annotation] = annotations
    yes_or_no, long_span = annotation["yes_no_answer"], annotation["long_answer"]
    first_short_span = next(map(_format_span, annotation["short_answers"]), "")
    yield f"{example_id}_short", first_short_span if yes_or_no == "NONE" else yes_or_no
    yield f"{example_id}_long", "" if long_span["start_token"] == -1 else _format_span(long_span)


def _format_span(span: dict[str, int]) -> str:
    return f"{span['start_token']}:{span['end_token']}"
