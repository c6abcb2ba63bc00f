"""Loaders of the tasks on audio and other signals."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.loaders.columns import FLOAT, Batches, with_column
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes, csv_names, sample_columns
from mlebench_hub.loaders.loader import File, Holdout, Image, Loader
from mlebench_hub.loaders.readers import Arrays, Csv, Lines, Listing, Parts, sample_ids
from mlebench_hub.loaders.steps import Extract, Join, Pipeline
from mlebench_hub.loaders.withholding import linked, renamed

_VOTES = [f"{pattern}_vote" for pattern in ("seizure", "lpd", "gpd", "lrda", "grda", "other")]


def _votes_as_shares(batches: Batches, folder: Folder, split: str) -> Batches:
    for batch in batches:
        votes = [batch[name].cast(FLOAT) for name in _VOTES]
        total = reduce(pc.add, votes)
        for name, count in zip(_VOTES, votes, strict=True):
            batch = with_column(batch, name, pc.divide(count, total))
        yield with_column(batch, "total_votes", total.cast(pa.int64()))


BRAIN_ACTIVITY = Loader(
    train=Pipeline(Csv(), [_votes_as_shares]),
    labels={**dict.fromkeys(_VOTES, FLOAT), "expert_consensus": Classes()},
    media={
        "eeg": File("{split}_eegs/{eeg_id}.parquet"),
        "spectrogram": File("{split}_spectrograms/{spectrogram_id}.parquet"),
    },
    holdout=Holdout("patient_id"),
)

FREESOUND = Loader(
    train=Parts("part", {"curated": Csv("train_curated.csv"), "noisy": Csv("train_noisy.csv")}),
    test=sample_ids(),
    text=["fname"],
    labels={"labels": Classes(sample_columns, separator=",")},
    media={"audio": File("train_{part}.zip/{fname}", test="test.zip/{fname}")},
    holdout=Holdout(prefer=("part", "curated")),  # the test clips are like those
    redactions={"audio": linked},
)


def _recordings(folder: Folder, split: str) -> Batches:
    for batch in Csv("essential_data/CVfolds_2.txt")(folder, split):
        yield batch.filter(pc.equal(batch["fold"], "0" if split == "train" else "1"))


# The lines are ragged: a recording's number, and then any number of species.
_BIRD_SPECIES = Pipeline(
    Lines("essential_data/rec_labels_test_hidden.txt", "line"),
    [Extract("line", "^(?P<rec_id>[^,]*),?(?P<species>.*)")],
)
MLSP_BIRDS = Loader(
    train=Pipeline(_recordings, [Join(_BIRD_SPECIES, on="{rec_id}", columns=["species"])]),
    test=_recordings,
    steps=[Join(Csv("essential_data/rec_id2filename.txt"), on="{rec_id}")],
    labels={"species": Classes(csv_names("essential_data/species_list.txt"), separator=",")},
    media={
        "audio": File("essential_data/src_wavs/{filename}.wav"),
        "spectrogram": Image("supplemental_data/spectrograms/{filename}.bmp"),
    },
    drop=["fold"],
)

_TIMIT = "timit_11/timit_11"
PHONEMES = Loader(
    train=Arrays(
        {"features": f"{_TIMIT}/train_11.npy", "ClassId": f"{_TIMIT}/train_label_11.npy"}, "Id"
    ),
    test=Arrays({"features": f"{_TIMIT}/test_11.npy"}, "Id"),
    labels={"ClassId": Classes()},
)

RIGHT_WHALE = Loader(
    train=Pipeline(Listing("train2.zip/train2/{clip}"), [Extract("clip", r"_(?P<label>\d)\.aif$")]),
    test=sample_ids("sampleSubmission.csv"),
    text=["clip"],
    labels={"label": BINARY},
    media={"audio": File("{split}2.zip/{split}2/{clip}")},
    holdout=Holdout("clip", pattern=r"^\d+"),  # the day
    redactions={
        "audio": linked,
        "clip": lambda clips, _: pc.replace_substring_regex(clips, r"_\d\.aif$", ".aif"),
    },
)

SETI = Loader(
    train=Csv("train_labels.csv"),
    test=sample_ids(),
    text=["id"],
    labels={"target": BINARY},
    media={"cadence": File("{split}/{id[0]}/{id}.npy")},
)

SPEECH_COMMANDS = Loader(
    train=Listing("train/audio/{label}/{fname}"),
    test=sample_ids(),
    text=["fname"],
    labels={"label": Classes()},
    media={"audio": File("train/audio/{label}/{fname}", test="test/audio/{fname}")},
    holdout=Holdout("fname", pattern="^[^_]*"),  # the speaker
    redactions={"audio": linked, "fname": renamed},
)

VOLCANIC_ERUPTIONS = Loader(
    test=sample_ids(),
    labels={"time_to_eruption": FLOAT},
    media={"sensors": File("{split}/{segment_id}.csv")},
)
