from mlebench_hub.prepare import Output, Source, holdout_groups
from mlebench_hub.prepare.recipes._tables import filled

VOTES = [f"{kind}_vote" for kind in ("seizure", "lpd", "gpd", "lrda", "grda", "other")]


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    split_by = "patient_id" if fixed else "spectrogram_id"
    train, test = holdout_groups(raw.read_csv("train.csv"), split_by, test_size=0.1)
    shares = test[VOTES].div(test[VOTES].sum(axis="columns"), axis="index")

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test[["spectrogram_id", "eeg_id", "patient_id"]])
    out.public.write_csv("sample_submission.csv", filled(test["eeg_id"], VOTES, 1 / len(VOTES)))
    for part, rows in (("train", train), ("test", test)):
        for kind in ("eeg", "spectrogram"):
            files = raw.files("train_" + kind + "s/{}.parquet", rows[f"{kind}_id"].unique())
            out.public.copy(files, into=f"{part}_{kind}s")
    out.public.copy(raw.tree("example_figures"), into="example_figures")
    out.private.write_csv("test.csv", test)
    out.private.write_csv("gold_submission.csv", test[["eeg_id"]].join(shares))
