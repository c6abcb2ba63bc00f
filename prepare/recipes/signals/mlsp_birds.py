from collections.abc import Iterable, Iterator

import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout

ROOT = "mlsp_contest_dataset"
SPECIES = range(19)

FOLDS = "essential_data/CVfolds_2.txt"
FILE_NAMES = "essential_data/rec_id2filename.txt"
LABELS = "essential_data/rec_labels_test_hidden.txt"
SEGMENT_TABLES = (
    "supplemental_data/histogram_of_segments.txt",
    "supplemental_data/segment_features.txt",
    "supplemental_data/segment_rectangles.txt",
)
COMMON_FILES = (
    "essential_data/species_list.txt",
    "supplemental_data/segment_clusters.bmp",
    "supplemental_data/segment_mosaic.bmp",
)
RECORDING_FILES = (
    "essential_data/src_wavs/{}.wav",
    "supplemental_data/spectrograms/{}.bmp",
    "supplemental_data/filtered_spectrograms/{}.bmp",
    "supplemental_data/supervised_segmentation/{}.bmp",
)
SEGMENTATION_EXAMPLE = "supplemental_data/segmentation_examples/{}.bmp"


def prepare(raw: Source, out: Output) -> None:
    data = raw.archive(f"{ROOT}.zip")
    folds = data.read_csv(f"{ROOT}/{FOLDS}")
    labelled = folds.loc[folds["fold"] == 0, "rec_id"].tolist()
    new_ids = {old_id: new_id for new_id, old_id in enumerate(labelled)}
    _, test = holdout(new_ids.values(), test_size=round(0.2 * len(labelled)))

    folds = pd.DataFrame({"rec_id": range(len(labelled))})
    out.public.write_csv(FOLDS, folds.assign(fold=folds["rec_id"].isin(test).astype(int)))

    names = data.read_csv(f"{ROOT}/{FILE_NAMES}")
    names = names[names["rec_id"].isin(labelled)]
    out.public.write_csv(FILE_NAMES, names.assign(rec_id=names["rec_id"].map(new_ids)))
    _copy_files(data, out, names["filename"].tolist())

    for path in SEGMENT_TABLES:
        lines = (f"{rec_id},{rest}" for rec_id, rest in _kept_lines(data, path, new_ids))
        # As in the reference, all three get the first one's header.
        _write_lines(out, path, "rec_id,[histogram of segment features]", lines)

    _split_labels(out, dict(_kept_lines(data, LABELS, new_ids)), test)


def _copy_files(data: Source, out: Output, names: list[str]) -> None:
    paths = [template.format(name) for template in RECORDING_FILES for name in names]
    paths += [path for path in map(SEGMENTATION_EXAMPLE.format, names) if f"{ROOT}/{path}" in data]
    out.public.copy({path: data.file(f"{ROOT}/{path}") for path in [*COMMON_FILES, *paths]})


def _split_labels(out: Output, labels: dict[int, str], test: list[int]) -> None:
    shown = labels | dict.fromkeys(test, "?")
    lines = (f"{rec_id},{cell}" if cell else str(rec_id) for rec_id, cell in shown.items())
    _write_lines(out, LABELS, "rec_id,[labels]", lines)

    rows = []
    for rec_id, cell in labels.items():
        if rec_id in test:
            heard = {int(species) for species in cell.split(",") if species.strip()}
            rows += [(100 * rec_id + species, int(species in heard)) for species in SPECIES]
    answers = pd.DataFrame(rows, columns=["Id", "Probability"])
    out.public.write_csv("sample_submission.csv", answers.sort_values("Id").assign(Probability=0))
    out.private.write_csv("answers.csv", answers)


def _kept_lines(data: Source, path: str, new_ids: dict[int, int]) -> Iterator[tuple[int, str]]:
    """The new id and the text after it, for each line of a ragged table that is kept."""
    for line in filter(bytes.strip, data.read_bytes(f"{ROOT}/{path}").splitlines()[1:]):
        old_id, _, rest = line.decode().partition(",")
        if int(old_id) in new_ids:
            yield new_ids[int(old_id)], rest


def _write_lines(out: Output, path: str, header: str, lines: Iterable[str]) -> None:
    out.public.write_text(path, "\n".join([header, *lines]) + "\n")
