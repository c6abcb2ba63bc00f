"""`load(decode=True)`, and the methods of `datasets` on what it gives."""

import pickle
import sys
from itertools import permutations, product
from pathlib import Path

import datasets
import nibabel
import numpy as np
import pytest
import soundfile

import mlebench_hub
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.loaders import dicom
from mlebench_hub.loaders.decoding import read_audio, read_nifti
from support.scans import write_dicom

BREAST = "rsna-breast-cancer-detection"
SPINE = "rsna-2022-cervical-spine-fracture-detection"


@pytest.fixture
def load(public, data_dir):
    def run(task, **options):
        if not (data_dir / task).exists():
            public(task)
        return mlebench_hub.load(task, data_dir=data_dir, **options)

    return run


@pytest.fixture
def opened(monkeypatch):
    """The DICOM files that were decoded."""
    paths, read = [], dicom.read_image
    monkeypatch.setattr(dicom, "read_image", lambda path: paths.append(path) or read(path))
    return paths


def test_paths_are_the_default_and_a_bad_file_spoils_only_its_row(load):
    good, bad = map(Path, load(BREAST)["train"][:2]["dicom"])
    write_dicom(good, [10, 20, 50], "MONOCHROME1")
    bad.write_text("not DICOM")

    train = load(BREAST, decode=True)["train"]
    assert train[0]["dicom"].tolist() == [[1, 0.75, 0]]
    with pytest.raises(DataError, match=f"Cannot decode {bad}: "):
        train[1]
    assert train.cast_column("dicom", datasets.Value("string"))[1]["dicom"] == str(bad)
    assert load(BREAST)["train"][1]["dicom"] == str(bad)


@pytest.mark.parametrize("form", [None, "numpy"])
def test_nothing_is_decoded_until_a_row_is_read(load, opened, form):
    train = load(BREAST, decode=True, folds=3, validation=0.2)["train"].with_format(form)
    some = train.filter(lambda row: row["fold"] != 0).shuffle(seed=0).sort("fold").select(range(4))
    some = some.rename_column("dicom", "scan").remove_columns("age").add_column("n", [*range(4)])
    some = pickle.loads(pickle.dumps(some))
    assert (list(some["fold"]), some.format["type"], opened) == ([1] * 4, form, [])
    assert some[0]["scan"].dtype == np.float32
    assert len(opened) == 1


def test_filter_takes_its_usual_arguments(load, opened):
    train = load(BREAST, decode=True)["train"]
    ids = list(train["image_id"])

    def kept(*arguments, **options):
        return list(train.filter(*arguments, **options)["image_id"])

    options = {"with_indices": True, "fn_kwargs": {"rows": 3}, "batch_size": 2}
    assert kept(lambda row, at, rows: at < rows, **options) == ids[:3]
    assert kept(lambda id_: id_ == ids[2], input_columns="image_id") == [ids[2]]
    assert kept(lambda rows: [id_ == ids[1] for id_ in rows["image_id"]], batched=True) == [ids[1]]
    assert kept(lambda row: row["image_id"] == ids[-1], num_proc=2) == [ids[-1]]
    assert not opened
    assert kept(lambda row: row["dicom"].ndim == 2) == ids


def add_in_place(row):
    row["top"] = row["dicom"].max() + 0 * row["dicom"].min()
    return row


@pytest.mark.parametrize(
    "options",
    [
        {"function": lambda row: {"top": row["dicom"].max()}},
        {"function": add_in_place},
        {"function": lambda rows: {"top": [one.max() for one in rows["dicom"]]}, "batched": True},
        {"function": lambda scan: {"top": scan.max()}, "input_columns": "dicom"},
    ],
)
def test_map_leaves_a_column_that_it_only_reads(load, opened, options):
    train = load(BREAST, decode=True)["train"].select(range(3))
    mapped = train.map(**options)
    assert len(opened) == 3
    assert mapped.features["dicom"] == train.features["dicom"]
    assert [row["top"] for row in mapped] == [row["dicom"].max() for row in mapped]


def test_map_stores_what_it_is_given_and_keeps_paths_and_arrays_apart(load):
    def kind(row):
        return {"kind": type(row["dicom"]).__name__}

    paths, arrays = (load(BREAST, decode=decode)["train"] for decode in (False, True))
    assert (paths.map(kind)[0]["kind"], arrays.map(kind)[0]["kind"]) == ("str", "ndarray")
    corners = arrays.map(lambda row: {"dicom": row["dicom"][:2, :2]})
    assert corners[0]["dicom"] == arrays[0]["dicom"][:2, :2].tolist()


@pytest.mark.parametrize("cosines", [[1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1]])
def test_a_mask_covers_its_study_voxel_for_voxel(load, cosines):
    train = load(SPINE)["train"]
    at, row = next((at, row) for at, row in enumerate(train) if row["segmentation"])
    for path in map(Path, row["slices"]):
        path.unlink()
    across, down = np.reshape(cosines, (2, 3))
    normal, voxels = np.cross(across, down), np.arange(24).reshape(2, 3, 4)
    for depth, pixels in enumerate(voxels):
        write_dicom(
            path.with_name(f"{2 - depth}.dcm"),
            pixels,
            ImageOrientationPatient=cosines,
            ImagePositionPatient=(depth * normal).tolist(),
        )
    decoded = load(SPINE, decode=True)["train"]
    np.testing.assert_allclose(decoded[at]["slices"], voxels / 23, atol=1e-6)

    in_ras = np.array([normal, down, across]) * [-1, -1, 1]
    for order, signs in product(permutations(range(3)), [(1, 1, 1), (-1, 1, -1), (1, -1, -1)]):
        stored = voxels.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
        affine = nibabel.affines.from_matvec(in_ras[list(order)].T * signs)
        nibabel.save(nibabel.Nifti1Image(stored.astype(np.uint8), affine), row["segmentation"])
        mask = decoded[at]["segmentation"]
        assert (mask.dtype, mask.tolist()) == (np.uint8, voxels.tolist())


def test_a_nifti_without_slices_is_turned_like_an_axial_series(tmp_path):
    right_front_top = np.zeros((4, 3, 2))
    right_front_top[-1, -1, -1] = 0.5
    nibabel.save(nibabel.Nifti1Image(right_front_top, np.eye(4)), tmp_path / "scan.nii.gz")
    volume = read_nifti(tmp_path / "scan.nii.gz")
    assert (volume.shape, volume.dtype, volume[-1, 0, 0]) == ((2, 3, 4), np.float32, 0.5)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "FLAC", "OGG", "MP3"])
@pytest.mark.parametrize("channels", [1, 2])
def test_audio_comes_with_its_sampling_rate(kind, channels, tmp_path):
    tone = 0.5 * np.sin(np.arange(8000) * 0.2)
    written = np.squeeze([tone, -tone][:channels])
    soundfile.write(path := tmp_path / f"clip.{kind.lower()}", written.T, 16000, format=kind)
    audio = read_audio(path)
    assert (audio["sampling_rate"], audio["array"].dtype) == (16000, np.float32)
    assert np.abs(audio["array"] - written).mean() < 0.02


@pytest.mark.parametrize(("read", "name"), [(read_audio, "bad.wav"), (read_nifti, "bad.nii")])
def test_other_bad_files_are_named_too(read, name, tmp_path):
    (tmp_path / name).write_text("neither")
    with pytest.raises(DataError, match=f"Cannot decode {tmp_path / name}: "):
        read(tmp_path / name)


def test_a_truncated_picture_is_named_too(load):
    train = load("siim-isic-melanoma-classification", folds=2)["train"]
    path = Path(train[0]["image"].filename)
    path.write_bytes(path.read_bytes()[:-30])

    assert train.features["image"] == datasets.Image() == train.features["image"]
    for made in (train, train.filter(lambda _: True), train.map(lambda _: {"more": 1})):
        with pytest.raises(OSError, match=f"Cannot decode {path}: image file is truncated"):
            next(iter(made))


@pytest.mark.parametrize("task", [BREAST, SPINE])
def test_a_decoded_split_is_joined_as_it_is_and_saved_as_paths(task, load, tmp_path):
    paths, arrays = (load(task, decode=decode)["train"].select([2, 0]) for decode in (False, True))

    joined = datasets.concatenate_datasets([arrays, arrays])
    datasets.DatasetDict(train=arrays).save_to_disk(tmp_path / "saved")
    arrays.to_parquet(str(tmp_path / "saved.parquet"))

    np.testing.assert_equal(joined[2], arrays[0])
    for saved in (
        datasets.load_from_disk(tmp_path / "saved")["train"],
        datasets.Dataset.from_parquet(str(tmp_path / "saved.parquet")),
    ):
        assert (saved.features, saved[:]) == (paths.features, paths[:])


def test_only_a_task_that_needs_the_extra_asks_for_it(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert load(BREAST).num_rows and load("spaceship-titanic", decode=True).num_rows
    with pytest.raises(UsageError, match=r"needs pydicom.*pip install .mlebench-hub\[decode\]"):
        load(BREAST, decode=True)


def test_a_labs_own_scans_and_clips_load_with_folds_by_patient(tmp_path, data_dir):
    def load(name, write):
        raw = tmp_path / name / "raw"
        rows = [f"s{row * 7 % 30},p{row // 3},{row % 2}\n" for row in range(30)]
        for row in rows:
            (folder := raw / "files" / row.partition(",")[0]).mkdir(parents=True)
            for number in (1, 2):
                write(folder, number)
        (raw / "labels.csv").write_text("id,patient,y\n" + "".join(rows))
        (raw.parent / "task.toml").write_text(
            'targets = ["y"]\nmetric = "roc_auc"\nid_column = "id"\n'
            '[data]\ntable = "labels.csv"\nfiles = "files/{id}"\ngroup = "patient"'
        )
        where = {"data_dir": data_dir, "task_dirs": raw.parent}
        assert mlebench_hub.prepare_tasks(name, **where)[0].ok
        train = mlebench_hub.load(name, decode=True, folds=4, **where)["train"]
        patients = list(train["patient"])
        assert len(set(zip(patients, train["fold"], strict=True))) == len(set(patients))
        (column,) = set(train.column_names) - {"id", "patient", "y", "fold"}
        return train[0][column]

    def write_slice(folder, number):
        write_dicom(folder / f"IM{number}", [number], ImagePositionPatient=[0, 0, -number])

    def write_clip(folder, number):
        soundfile.write(folder / f"{number}.WAV", np.zeros(number), 8000)

    assert load("scans", write_slice).tolist() == [[[1]], [[0]]]
    assert [len(clip["array"]) for clip in load("clips", write_clip)] == [1, 2]
