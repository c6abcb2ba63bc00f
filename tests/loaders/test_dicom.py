"""DICOM files as arrays: made-up ones, pydicom's public samples, and the competitions' own."""

import json
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import apply_modality_lut, apply_voi_lut, pixel_array
from scipy.spatial.transform import Rotation

from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.loaders import dicom
from mlebench_hub.loaders.dicom import read_image, read_volume, sort_slices
from support.cases import SHARED, needs_shared
from support.scans import item, write_dicom

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
REAL = SHARED / "real-images" / "dicom"
SPINE = REAL / "rsna-2022-cervical-spine-fracture-detection"

EXACT = {"VOILUTFunction": "LINEAR_EXACT"}
TABLE = np.array([0, 100, 400], "<u2").tobytes()


@pytest.mark.parametrize(
    ("stored", "attributes", "shown"),
    [
        ([10, 20, 50], {}, [0, 0.25, 1]),
        ([7, 7], {}, [0, 0]),
        ([10, 20, 50], {"photometric": "MONOCHROME1"}, [1, 0.75, 0]),
        ([10, 20, 50], {"RescaleSlope": -2, "RescaleIntercept": 5}, [1, 0.75, 0]),
        ([10, 20, 50], {"RescaleSlope": None, "WindowCenter": None}, [0, 0.25, 1]),
        ([10, 20, 50], {"WindowCenter": 0, "WindowWidth": 0}, [0, 0.25, 1]),
        ([-5, 0, 25, 100, 900], {"WindowCenter": 50.5, "WindowWidth": 101}, [0, 0, 0.25, 1, 1]),
        ([0, 25], {"WindowCenter": [50.5, 9], "WindowWidth": [101, 4]}, [0, 0.25]),
        ([0, 25], {"WindowCenter": 50.5, "WindowWidth": -101}, [0, 0.25]),
        ([4, 5, 6], {"WindowCenter": 5, "WindowWidth": 1}, [0, 1, 1]),
        ([0, 25], {"WindowCenter": 50, "WindowWidth": 100, **EXACT}, [0, 0.25]),
        (
            [500, 512],
            {"RescaleSlope": 2, "RescaleIntercept": -1024, "WindowCenter": 0, "WindowWidth": 96}
            | EXACT,
            [0.25, 0.5],
        ),
        (
            [25, 50],
            {"WindowCenter": 50, "WindowWidth": 100, "VOILUTFunction": "SIGMOID"},
            [1 / (1 + np.e), 0.5],
        ),
        ([-2000, 10, 20, 50], {"PixelPaddingValue": -2000}, [0, 0, 0.25, 1]),
        ([0, 10, 20, 50], {"PixelPaddingValue": 0, "photometric": "MONOCHROME1"}, [0, 1, 0.75, 0]),
        (
            [10, 20, 50, 95],
            {"PixelPaddingValue": 99, "PixelPaddingRangeLimit": 90},
            [0, 0.25, 1, 0],
        ),
        ([3, 3], {"PixelPaddingValue": 3}, [0, 0]),
        (
            [0, 5, 6, 7, 99],
            {"VOILUTSequence": [item(LUTDescriptor=[3, 5, 16], LUTData=TABLE)]}
            | {"WindowCenter": 1, "WindowWidth": 2},
            [0, 0, 0.25, 1, 1],
        ),
        (
            [5, 6, 7],
            {"ModalityLUTSequence": [item(LUTDescriptor=[3, 5, 16], LUTData=TABLE)]}
            | {"WindowCenter": 100, "WindowWidth": 200, **EXACT},
            [0, 0.5, 1],
        ),
    ],
)
def test_grey_values_are_shown_as_the_file_asks(stored, attributes, shown, tmp_path):
    image = read_image(write_dicom(tmp_path / "one.dcm", stored, **attributes))
    assert image.dtype == np.float32
    np.testing.assert_allclose(image, [shown], atol=1e-6)


def test_padding_may_be_stated_without_its_sign(tmp_path):
    dataset = pydicom.dcmread(path := write_dicom(tmp_path / "one.dcm", [-2000, 10, 20, 50]))
    dataset.add_new("PixelPaddingValue", "US", 65536 - 2000)
    dataset.save_as(path)
    assert read_image(path).tolist() == [[0, 0, 0.25, 1]]


def test_each_frame_of_an_enhanced_file_has_its_own_rescaling(tmp_path):
    window = item(WindowCenter=50, WindowWidth=100, **EXACT)
    rescalings = [item(RescaleSlope=slope, RescaleIntercept=0) for slope in (1, 2)]
    path = write_dicom(
        tmp_path / "frames.dcm",
        [[[25]], [[25]]],
        SharedFunctionalGroupsSequence=[item(FrameVOILUTSequence=[window])],
        PerFrameFunctionalGroupsSequence=[
            item(PixelValueTransformationSequence=[each]) for each in rescalings
        ],
    )
    assert read_image(path).tolist() == [[[0.25]], [[0.5]]]


@settings(max_examples=15)
@given(st.permutations(range(5)), st.tuples(*[st.floats(-3, 3)] * 3))
def test_slices_go_by_position_along_their_normal(tmp_path_factory, depths, turn):
    across, down, normal = Rotation.from_rotvec(turn).as_matrix().T
    folder = tmp_path_factory.mktemp("series")
    paths = [
        write_dicom(
            folder / f"{number}.dcm",
            [depth],
            InstanceNumber=number,
            ImageOrientationPatient=np.round([*across, *down], 6).tolist(),
            ImagePositionPatient=np.round((depth - 2) * normal + 9 * number * down, 4).tolist(),
        )
        for number, depth in enumerate(depths)
    ]
    assert read_volume(paths).ravel().tolist() == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("series", "order"),
    [([10, 9, 10, 9], [3, 1, 2, 0]), ([1, 2, 3, 4], [3, 2, 1, 0])],
    ids=["two-series", "one-for-each-slice"],
)
def test_the_series_of_a_folder_are_not_interleaved(tmp_path, series, order):
    paths = [
        write_dicom(
            tmp_path / f"{at}.dcm",
            [0],
            SeriesNumber=number,
            SeriesInstanceUID=f"1.2.{number}",
            ImagePositionPatient=[0, 0, -at],
        )
        for at, number in enumerate(series)
    ]
    assert sort_slices(paths) == [paths[at] for at in order]


def test_slices_without_a_position_go_by_number_or_stay_in_order(tmp_path):
    first = write_dicom(tmp_path / "c.dcm", [0], InstanceNumber=9, ImagePositionPatient=[0, 0, 1])
    second = write_dicom(tmp_path / "b.dcm", [0], InstanceNumber=10)
    unnumbered = write_dicom(tmp_path / "a.dcm", [0])
    assert sort_slices([second, first]) == [first, second]
    assert sort_slices([second, unnumbered, first]) == [second, unnumbered, first]
    assert read_volume([]).shape == (0, 0, 0)


def test_a_value_is_equally_bright_in_slices_with_different_windows(tmp_path):
    paths = [
        write_dicom(tmp_path / f"{top}.dcm", [50], WindowCenter=top / 2, WindowWidth=top, **EXACT)
        for top in (0, 50, 200)
    ]
    assert read_volume(paths).ravel().tolist() == [0.25] * 3


@pytest.mark.parametrize(
    "name", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"]
)
def test_every_lossless_encoding_gives_the_same_picture(name):
    plain = read_image(SAMPLES / "MR_small.dcm")
    assert np.array_equal(read_image(SAMPLES / f"MR_small_{name}.dcm"), plain)


@pytest.mark.parametrize(
    "name",
    [
        *("SC_rgb_jpeg_gdcm", "SC_rgb_jpeg_dcmtk", "SC_rgb_dcmtk_+eb+cy+s2", "SC_rgb_gdcm_KY"),
        *("SC_ybr_full_422_uncompressed", "SC_rgb_rle_16bit", "SC_rgb_jls_lossy_line"),
    ],
)
def test_every_colour_space_gives_rgb(name):
    image = read_image(SAMPLES / f"{name}.dcm")
    red_green_and_blue_stripes = image[[5, 25, 45], 50]
    assert image.shape == (100, 100, 3)
    np.testing.assert_allclose(red_green_and_blue_stripes, np.eye(3), atol=0.03)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("CT_small", (128, 128)),
        ("693_J2KI", (512, 512)),
        ("liver_1frame", (512, 512)),
        ("rtdose", (15, 10, 10)),
        ("examples_palette", (350, 800, 3)),
        ("SC_rgb_rle_2frame", (2, 100, 100, 3)),
    ],
)
def test_public_samples_span_black_to_white(name, shape):
    image = read_image(SAMPLES / f"{name}.dcm")
    assert (image.shape, image.min()) == (shape, 0)
    assert 0.99 < image.max() <= 1


@pytest.mark.parametrize("name", ["MR_truncated.dcm", "rtplan.dcm", "README.txt", "absent.dcm"])
def test_a_file_that_cannot_be_decoded_is_named(name):
    with pytest.raises(DataError, match=f"Cannot decode {SAMPLES / name}: "):
        read_image(SAMPLES / name)
    with pytest.raises(DataError, match=f"Cannot decode {SAMPLES / name}: "):
        read_volume([SAMPLES / "MR_small.dcm", SAMPLES / name])


def test_a_slice_of_another_size_is_named(tmp_path):
    paths = [write_dicom(tmp_path / f"{size}.dcm", [0] * size) for size in (2, 3)]
    with pytest.raises(DataError, match=r"3\.dcm: its shape is \(1, 3\), unlike \(1, 2\)"):
        read_volume(paths)


def test_a_damaged_lossless_jpeg_is_an_error_and_no_crash(tmp_path):
    dataset = pydicom.dcmread(SAMPLES / "SC_rgb_jpeg_gdcm.dcm")
    (frame,) = generate_frames(dataset.PixelData, number_of_frames=1)
    depth = frame.index(b"\xff\xc3") + 4
    for damaged in (
        frame[: len(frame) // 2],
        frame[:2] + b"\0\0" + frame[2:],
        frame[:depth] + b"Y" + frame[depth + 1 :],
    ):
        dataset.PixelData = encapsulate([damaged])
        dataset.save_as(tmp_path / "damaged.dcm")
        with pytest.raises(DataError, match=r"damaged\.dcm"):
            read_image(tmp_path / "damaged.dcm")


def test_a_missing_decoder_comes_with_its_pip_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(UsageError, match=r"needs pydicom.*pip install .mlebench-hub\[decode\]"):
        read_image(SAMPLES / "MR_small.dcm")


@needs_shared
def test_the_competitions_files_give_their_recorded_pixels(monkeypatch):
    stored, frames = {}, dicom._frames

    def recorded_frames(path):
        stored[path] = list(frames(path))
        return stored[path]

    monkeypatch.setattr(dicom, "_frames", recorded_frames)  # so that each is decompressed once
    for name, expected in json.loads((REAL / "expected.json").read_text())["files"].items():
        image = read_image(REAL / name)
        ((_, pixels),) = stored.pop(REAL / name)
        assert list(image.shape) == expected["shape"], name
        assert pixels.mean() == pytest.approx(expected["mean"], abs=1e-3), name
        assert 0 <= image.min() < 0.5 < image.max() <= 1, name
        is_inverted = expected["photometric_interpretation"] == "MONOCHROME1"
        darkest, brightest = image.ravel()[[pixels.argmin(), pixels.argmax()]]
        assert (darkest > brightest) == is_inverted, name
        if "breast" in name:
            assert np.median(image) < 0.02, name  # the background is black


@needs_shared
@pytest.mark.parametrize("study", ["13203", "14267", "21684", "22327"])
def test_real_studies_agree_with_pydicoms_windowing_from_feet_to_head(study):
    paths = sorted(SPINE.glob(f"*.{study}/*.dcm"))
    volume = read_volume(paths)
    upwards = paths if study == "21684" else paths[::-1]
    for path, image in zip(upwards, volume, strict=True):
        dataset = pydicom.dcmread(path)
        shown = apply_voi_lut(apply_modality_lut(pixel_array(dataset), dataset), dataset)
        black, white = apply_voi_lut(np.array([-1e6, 1e6]), dataset)
        np.testing.assert_allclose(image, (shown - black) / (white - black), atol=1e-6)
