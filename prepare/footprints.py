"""What each recipe does with its raw files, so that its disk space is known before it runs.

The tests compare the estimates with the real peak of every recorded case.
"""

import fnmatch
import re
from collections.abc import Callable
from typing import NamedTuple

from mlebench_hub.catalog.task import V1, Task


class Use(NamedTuple):
    """Each number says how many times a file, or what it unpacks to, is written."""

    copies: float = 0  # of the file itself, in the tree
    unpacked: float = 0  # of an archive's members, in the tree
    repacked: float = 0  # of its members, in a new archive that is not compressed
    scratch: float = 0
    unpacked_scratch: float = 0
    seeks: bool = False  # the file is first copied out of Kaggle's zip
    opened: bool = False  # a zip or a tar, which is copied only if that is much quicker


UNUSED, COPIED, TWICE = Use(), Use(copies=1), Use(copies=2)
SPLIT = Use(copies=1.1)  # a table's test rows are on both sides
UNZIPPED = Use(unpacked=1, opened=True)
REZIPPED = Use(copies=1.1, opened=True)

# The first pattern that matches a path decides. These apply after a recipe's own.
_DEFAULTS = {
    "[Tt]est*": UNUSED,
    "*/[Tt]est*": UNUSED,
    "*/*": COPIED,
    "*.zip": UNZIPPED,
    "*.7z": Use(unpacked=1, unpacked_scratch=1, seeks=True),
    "*.tar": Use(unpacked=1, opened=True),
    "*.tar.gz": Use(unpacked=1, opened=True),
    "*.csv": SPLIT,
}
_NORMALIZATION = {"*_train.csv.zip": Use(unpacked=1.1, opened=True), "*": UNUSED}

_BY_RECIPE: dict[str, dict[str, Use]] = {
    "biomedical.bms_molecules": {"train_labels.csv": Use(copies=1.1, scratch=1.2)},
    "images.aerial_cactus": {"train.zip": REZIPPED},
    "images.dogs_vs_cats": {"train.zip": Use(copies=1, unpacked=1, opened=True)},
    "images.inaturalist": {"train_val2019.tar.gz": Use(repacked=1, opened=True)},
    "images.invasive_species": {"train.7z": Use(repacked=1, unpacked_scratch=1, seeks=True)},
    "images.iwildcam_2019": {"train_images.zip": Use(copies=1, opened=True)},
    "images.statoil_iceberg": {
        "train.json.7z": Use(copies=1.3, unpacked_scratch=1, seeks=True),
        "test.json.7z": Use(unpacked_scratch=1, seeks=True),
    },
    "scenes.gestures": {
        "training4.tar.gz": Use(repacked=1, opened=True),
        "test*": UNUSED,
        "*": COPIED,
    },
    "scenes.kuzushiji": {"train_images.zip": Use(copies=1, opened=True)},
    "scenes.tgs_salt": {"competition_data.zip": Use(unpacked=0.3, opened=True), "*.zip": UNUSED},
    "signals.freesound": {"*": COPIED},
    "signals.phonemes": {"*/train_11.npy": Use(copies=1, seeks=True)},
    "signals.right_whale": {"train2.zip": REZIPPED, "*.zip": UNUSED},
    "signals.seti": {"old_leaky_data/*": COPIED},
    "tabular.icecube": {"train_meta.parquet": Use(copies=1, seeks=True)},
    "tabular.taxi_fare": {"train.csv": Use(copies=1, scratch=1.2)},
    "text.billion_word": {"train_v2.txt.zip": Use(copies=1.2, opened=True)},
    "text.facebook_keywords": {
        "Train.zip": Use(unpacked=1.1, unpacked_scratch=1.05, opened=True),
        "*": UNUSED,
    },
    "text.insults": {"test_with_solutions.csv": Use(copies=3)},
    "text.jigsaw_bias": {"test_private_expanded.csv": TWICE, "train.csv": COPIED, "*": UNUSED},
    "text.jigsaw_toxic": {"*.zip": UNZIPPED},
    "text.movie_reviews": {"train.tsv.zip": REZIPPED},
    "text.natural_questions": {"*train.jsonl": SPLIT},
    "text.normalization_english": _NORMALIZATION,
    "text.normalization_russian": _NORMALIZATION,
    "text.pizza": {"train.json": Use(copies=1.3)},
}

_IN_V1 = {"images.invasive_species": {"train.7z": UNUSED}}  # it was published without images

# The tree and the scratch files, as multiples of the size that Kaggle states. By default, 1 and 0.
BEFORE_DOWNLOAD: dict[str, tuple[float, float]] = {
    "images.dogs_vs_cats": (1.4, 0),
    "images.statoil_iceberg": (0.2, 7),
    "signals.mlsp_birds": (2, 0),
    "signals.speech_commands": (1, 1),
    "tabular.taxi_fare": (1, 1.2),
    "text.billion_word": (1.2, 0),
    "text.facebook_keywords": (2.5, 3.1),
}


def uses_in(task: Task) -> Callable[[str], Use]:
    """A function from a path in the raw data to its use."""
    own = _BY_RECIPE.get(task.code, {}) | (_IN_V1.get(task.code, {}) if task.edition == V1 else {})
    rules = [*own.items(), *_DEFAULTS.items()]
    patterns = (f"(?P<n{n}>{fnmatch.translate(rule[0])})" for n, rule in enumerate(rules))
    match = re.compile("|".join(patterns)).match  # one search, as there may be millions of paths
    uses = {f"n{n}": rule[1] for n, rule in enumerate(rules)}
    return lambda path: uses[str(found.lastgroup)] if (found := match(path)) else COPIED
