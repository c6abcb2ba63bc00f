import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout

TRUTH_FILE = "ground_truth.csv"
REFERENCE_LOG = "span_log.nmea"  # the same track, from the receiver that measured it
SAMPLE_PLACE = {"LatitudeDegrees": 37.904611315634504, "LongitudeDegrees": -86.48107806249548}


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    withheld = {TRUTH_FILE, REFERENCE_LOG} if fixed else {TRUTH_FILE}
    drives = raw.folders("train")
    _, test_days = holdout(sorted(set(map(_day_of, drives))), test_size=0.1)

    tracks = []
    for drive in drives:
        files = raw.tree(f"train/{drive}")
        if _day_of(drive) in test_days:
            inputs = {path: file for path, file in files.items() if file.name not in withheld}
            out.public.copy(inputs, into=f"test/{drive}")
            tracks += [_true_track(raw, drive, phone) for phone in raw.folders(f"train/{drive}")]
        else:
            out.public.copy(files, into=f"train/{drive}")
    answers = pd.concat(tracks, ignore_index=True)

    out.public.copy(raw.tree("metadata"), into="metadata")
    out.public.write_csv("sample_submission.csv", answers.assign(**SAMPLE_PLACE))
    out.private.write_csv("test.csv", answers)


def _day_of(drive: str) -> str:
    year, month, day = drive.split("-")[:3]
    return f"{year}-{month:0>2}-{day:0>2}"


def _true_track(raw: Source, drive: str, phone: str) -> pd.DataFrame:
    track = raw.read_csv(f"train/{drive}/{phone}/{TRUTH_FILE}", legacy_floats=True)
    return track.assign(tripId=f"{drive}-{phone}")[["tripId", "UnixTimeMillis", *SAMPLE_PLACE]]
