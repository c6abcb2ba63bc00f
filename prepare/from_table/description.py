"""What an agent reads about a task that was made from a table."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mlebench_hub.catalog.config import RISK, SHAPE_COLUMN, Config
from mlebench_hub.catalog.metrics import NAMED_METRICS, TargetKind
from mlebench_hub.common.wording import pluralize

MAX_LISTED = 40
ORIGINAL_IDS = "original_ids.csv"

_PREDICTIONS = {
    "binary": "the probability of 1, as a number from 0 to 1",
    "class": "one class, spelled as in `train.csv`",
    "number": "a number",
    "survival": "a number that is higher for a row whose event comes sooner",
    "mask": (
        "the mask as runs of pixels, `start length start length ...`. The starts count from 1 and "
        "ascend, and runs do not overlap. An empty cell is an empty mask"
    ),
}


def describe(
    config: Config,
    kinds: dict[str, TargetKind],
    lower_is_better: bool,
    tables: Mapping[str, pd.DataFrame],
    file_column: str | None,
    replaced: Sequence[str],
) -> str:
    """`tables` are the public ones, and `replaced` the columns whose values were made up."""
    train, test, sample = tables["train"], tables["test"], tables["sample_submission"]
    lines = [
        "## Data\n",
        f"- `train.csv` has {pluralize(len(train), 'row')}, with {_listed(config.targets)}.",
        f"- `test.csv` has the {pluralize(len(test), 'row')} to predict.",
        "- `sample_submission.csv` shows the form of a submission.\n",
        f"Both tables have the columns {_listed(list(test.columns))}.\n",
        f"- `{config.id_column}` identifies a row.",
    ]
    if config.group:
        lines.append(f"- Rows with the same `{config.group}` are all in train, or all in test.")
    if replaced:
        lines.append(
            f"- The values of {_listed(replaced)} are random. Whoever grades the task has the "
            f"original ones, in `{ORIGINAL_IDS}`."
        )
    if file_column:
        example = train[file_column].iloc[0]
        lines.append(f"- `{file_column}` is the path of the row's data, such as `{example}`.")
    lines += [_about(config, name, kinds[name], train) for name in config.targets[:MAX_LISTED]]
    metric = NAMED_METRICS[config.metric].title if config.kind else "a metric of this task"
    if len(config.predicted) > 1 and config.kind and config.metric != "log_loss":
        metric += ", averaged over the targets"
    direction = "lower" if lower_is_better else "higher"
    prediction = _PREDICTIONS[config.kind or kinds[config.targets[0]]]
    predicted = list(sample.columns[1:])
    if len(predicted) > 1 and config.metric == "log_loss":
        prediction = "the probability of that class. The probabilities of a row sum to 1"
    if SHAPE_COLUMN in test:
        prediction += ". Pixels are numbered row by row, as NumPy's `mask.ravel()` orders them"
    lines += [
        "\n## Evaluation\n",
        f"Submissions are scored by {metric}; {direction} is better.",
        "\n## Submission\n",
        f"Write a CSV file with a row for each `{config.id_column}` of `test.csv`, in any order. "
        f"In {_listed(predicted)}, give {prediction}.\n",
        f"```\n{sample.head(2).to_csv(index=False, lineterminator=chr(10))}```\n",
    ]
    return "\n".join(lines)


def _about(config: Config, name: str, kind: TargetKind, train: pd.DataFrame) -> str:
    positive = config.data and config.data.positive_class
    meaning = "" if positive is None else f" 1 stands for `{positive}`."
    if config.kind == "survival":
        if kind == "number":
            return (
                f"- `{name}` is the time until the event or the last contact. Predict a `{RISK}`."
            )
        return f"- `{name}` is 1 if the event was seen, and 0 if the time is censored.{meaning}"
    if kind == "mask" and SHAPE_COLUMN in train:
        about = (
            f"- `{name}` is the path of the mask to predict, in which 0 is the background. "
            f"`{SHAPE_COLUMN}` is its shape, as `HEIGHTxWIDTH` or `SLICESxHEIGHTxWIDTH`."
        )
        volume = "nibabel.as_closest_canonical(image).get_fdata().T[:, ::-1, ::-1]"
        has_volumes = train[SHAPE_COLUMN].iloc[0].count("x") > 1
        return f"{about} The array of a NIfTI file is `{volume}`." if has_volumes else about
    if kind == "class":
        return f"- `{name}` is the class to predict: {_listed(sorted(set(train[name])), 'or')}."
    what = {"binary": "label to predict, 0 or 1", "mask": "mask to predict, as runs of pixels"}
    return f"- `{name}` is the {what.get(kind, 'number to predict')}.{meaning}"


def _listed(names: Sequence[str], last_word: str = "and") -> str:
    shown = [f"`{name}`" for name in names[:MAX_LISTED]]
    shown += [f"{len(names) - MAX_LISTED:,} more"] if len(names) > MAX_LISTED else []
    return f" {last_word} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
