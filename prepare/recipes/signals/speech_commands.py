import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    clips = raw.archive("train.7z").glob("train/audio/**/*.wav")
    clips.sort(key=lambda clip: f"{clip.folder_name}_{clip.name}")  # the split depends on it
    train, test = holdout(clips, test_size=0.1)
    if fixed:
        test = in_hash_order(test, test)
    renamed = {f"clip_{number:08}.wav": clip for number, clip in enumerate(test)}
    answers = pd.DataFrame({"fname": list(renamed), "label": [clip.folder_name for clip in test]})

    out.public.copy({f"{clip.folder_name}/{clip.name}": clip for clip in train}, into="train/audio")
    out.public.copy(renamed, into="test/audio")
    out.public.write_csv("sample_submission.csv", answers.assign(label="silence"))
    out.private.write_csv("test.csv", answers)
