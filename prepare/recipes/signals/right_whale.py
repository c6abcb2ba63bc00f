import re

import pandas as pd

from mlebench_hub.prepare import File, Output, Source
from mlebench_hub.prepare.source import BadRawData


def prepare(raw: Source, out: Output) -> None:
    recordings = raw.archive("train2.zip").glob("train2/*.aif")
    days = sorted(set(map(_day_of, recordings)))
    if len(days) != 4:
        raise BadRawData(f"The clips in train2.zip must be from 4 days, and are from {len(days)}.")
    train = [clip for clip in recordings if _day_of(clip) in days[:2]]
    test = [clip for clip in recordings if _day_of(clip) in days[2:]]
    train_clips = {
        re.sub(r"TRAIN\d+", f"TRAIN{number}", clip.name): clip for number, clip in enumerate(train)
    }
    test_clips = {
        f"{clip.name.partition('TRAIN')[0]}Test{number}.aif": clip
        for number, clip in enumerate(test)
    }
    labels = [int(clip.name.endswith("_1.aif")) for clip in test]
    answers = pd.DataFrame({"clip": list(test_clips), "probability": labels})

    for folder, clips in (("train2", train_clips), ("test2", test_clips)):
        with out.public.archive(f"{folder}.zip") as archive:
            archive.mkdir(folder)
            archive.copy(clips, into=folder)
    out.public.write_csv("sampleSubmission.csv", answers.assign(probability=0))
    out.private.write_csv("test.csv", answers)


def _day_of(clip: File) -> str:
    return clip.name.partition("_")[0]
