"""DICOM files as arrays of float32 from 0 (black) to 1 (white), as a viewer would show them.

The decoders come with the extra `decode`, and are imported when a file is read.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.errors import DataError, UsageError

if TYPE_CHECKING:
    from pydicom import Dataset

Pixels = NDArray[np.float32]
Window = tuple[float, float]  # the values that become black and white
AnyPath = TypeVar("AnyPath", bound=str | os.PathLike[str])

INSTALL_HINT = 'Run `pip install "mlebench-hub[decode]"`.'


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """One file as (rows, columns), with a last axis of 3 for RGB, and a first for many frames."""
    frames = read_volume([path])
    return frames[0] if len(frames) == 1 else frames


def read_volume(paths: Sequence[str | os.PathLike[str]]) -> Pixels:
    """The slices of a series as (slices, rows, columns), in the order of `sort_slices`.

    All slices get the same window, so that a value means the same throughout the volume.
    """
    parts: list[Pixels] = []
    windows: list[Window] = []
    for path in sort_slices(paths):
        with decoding(path):
            for header, stored in _frames(path):
                if parts and stored.shape != parts[0].shape:
                    raise ValueError(f"its shape is {stored.shape}, unlike {parts[0].shape} before")
                values, window = (_colour if stored.ndim == 3 else _grey)(header, stored)
                parts.append(values)
                windows += [window] if window else []
    if not parts:
        return np.empty((0, 0, 0), np.float32)
    volume = np.empty((len(parts), *parts[0].shape), np.float32)
    for frame in volume[::-1]:
        frame[...] = parts.pop()  # `np.stack` would hold the volume twice
    return _for_display(volume, windows, header)


def sort_slices(paths: Sequence[AnyPath]) -> list[AnyPath]:
    """In ascending position along the slices' normal, which for axial ones is from feet to head.

    If a slice has no position they go by instance number, and without that they stay as they are.
    Several series come one after the other, by their numbers. Only the headers are read.
    """
    if len(paths) < 2:
        return list(paths)
    series: dict[tuple[tuple[float, ...], str], list[tuple[AnyPath, Dataset]]] = {}
    for path in paths:
        with decoding(path):
            header = _read_placement(path)
            key = tuple(_numbers(header, "SeriesNumber")), str(header.get("SeriesInstanceUID"))
            series.setdefault(key, []).append((path, header))
    if len(series) == len(paths):  # some anonymizers give each slice a series of its own
        return _sort_series([one for [one] in series.values()])
    return [path for key in sorted(series) for path in _sort_series(series[key])]


def _sort_series(slices: list[tuple[AnyPath, "Dataset"]]) -> list[AnyPath]:
    paths, normal = [path for path, _ in slices], None
    depths, numbers = [], []
    for path, header in slices:
        with decoding(path):
            normal = _axes(header)[0] if normal is None else normal
            position = _numbers(header, "ImagePositionPatient")
            depths.append(float(normal @ position) if len(position) == 3 else np.nan)
            numbers.append(next(iter(_numbers(header, "InstanceNumber")), np.nan))
    keys = [key for key in (depths, numbers) if not np.isnan(key).any()]
    return [paths[at] for at in sorted(range(len(paths)), key=lambda at: [key[at] for key in keys])]


def read_axes(path: str | os.PathLike[str]) -> NDArray[np.float64]:
    """The directions of a volume's three axes in the patient (LPS), from any of its slices."""
    with decoding(path):
        return _axes(_read_placement(path))


@contextmanager
def decoding(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file in any error. A decoder may raise every kind of error on a damaged file."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"Decoding {path} needs {error.name}, which is not installed."
        raise UsageError(message, hint=INSTALL_HINT) from error
    except MemoryError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        hint = "Replace the file or leave its row out. Without decode=True, rows have paths."
        raise DataError(f"Cannot decode {path}: {reason}.", hint=hint) from error


def _read_placement(path: str | os.PathLike[str]) -> "Dataset":
    import pydicom

    tags: list[Any] = ["ImageOrientationPatient", "ImagePositionPatient", "InstanceNumber"]
    tags += ["SeriesInstanceUID", "SeriesNumber"]
    return pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags)


def _axes(header: "Dataset") -> NDArray[np.float64]:
    """From slice to slice, row to row and column to column. The default is an axial slice."""
    cosines = _numbers(header, "ImageOrientationPatient")
    across, down = np.reshape(cosines if len(cosines) == 6 else [1.0, 0, 0, 0, 1, 0], (2, 3))
    return np.array([np.cross(across, down), down, across])


def _numbers(header: "Dataset", keyword: str) -> list[float]:
    """An attribute's values, or none if it is absent, empty or not numeric."""
    try:
        values = np.array(header.get(keyword), float, ndmin=1)
    except ValueError:
        return []
    return list(map(float, values)) if np.isfinite(values).all() else []


def _frames(path: str | os.PathLike[str]) -> Iterator[tuple["Dataset", NDArray[Any]]]:
    """Each frame's attributes and stored values. Colours come as RGB."""
    import pydicom
    from pydicom import uid
    from pydicom.encaps import generate_frames
    from pydicom.pixels.processing import apply_color_lut
    from pydicom.pixels.utils import iter_pixels

    dataset = pydicom.dcmread(path)
    # GDCM is pydicom's first choice. It is slower than these, and some damage crashes it.
    plugins = {uid.JPEGBaseline8Bit: "pillow"}
    plugins |= dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg")
    syntax = dataset.file_meta.TransferSyntaxUID
    plugin = plugins.get(syntax, "")
    if not plugin and syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
        count = int(dataset.get("NumberOfFrames") or 1)
        for jpeg in generate_frames(dataset.PixelData, number_of_frames=count):
            _check_jpeg_header(jpeg)
    for number, stored in enumerate(iter_pixels(dataset, decoding_plugin=plugin)):
        has_palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
        yield _header(dataset, number), apply_color_lut(stored, dataset) if has_palette else stored


def _check_jpeg_header(jpeg: bytes) -> None:
    """GDCM ends the whole process on stray bytes between the segments, or an impossible depth."""
    at = 2
    while (marker := jpeg[at : at + 2]) != b"\xff\xda":  # the start of the scan
        starts_frame = marker in (b"\xff\xc1", b"\xff\xc3", b"\xff\xf7")
        if not marker.startswith(b"\xff") or (starts_frame and not 2 <= jpeg[at + 4] <= 16):
            raise ValueError("its JPEG header is damaged")
        at += 1 if marker == b"\xff\xff" else 2 + int.from_bytes(jpeg[at + 2 : at + 4])


def _header(dataset: "Dataset", frame: int) -> "Dataset":
    """An enhanced file has the rescaling and the window in groups, for all frames or for each."""
    header = dataset.group_dataset(0x0028)  # all that describes the pixels
    shared = dataset.get("SharedFunctionalGroupsSequence", [])
    for group in (*shared, *dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]):
        for keyword in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            if items := group.get(keyword):
                header.update(items[0])
    return header


def _colour(header: "Dataset", stored: NDArray[Any]) -> tuple[Pixels, Window | None]:
    has_palette = header.PhotometricInterpretation == "PALETTE COLOR"
    bits = 8 * stored.itemsize if has_palette else header.BitsStored
    return stored.astype(np.float32), (0, 2**bits - 1)


def _grey(header: "Dataset", stored: NDArray[Any]) -> tuple[Pixels, Window | None]:
    """The rescaled values, with NaN for padding, and the file's first window."""
    values = stored.astype(np.float32)
    if tables := header.get("ModalityLUTSequence"):
        values, _ = _look_up(values, tables[0])
    else:
        values *= next(iter(_numbers(header, "RescaleSlope")), 1)
        values += next(iter(_numbers(header, "RescaleIntercept")), 0)
    window = _window(header)
    if (tables := header.get("VOILUTSequence")) and tables[0].get("LUTData"):
        values, window = _look_up(values, tables[0])
    if padding := _numbers(header, "PixelPaddingValue"):
        # The cast mends files that have signed pixels, and state their padding without a sign.
        padding += _numbers(header, "PixelPaddingRangeLimit")
        limits = np.array(padding, np.int64).astype(stored.dtype)
        values[(stored >= limits.min()) & (stored <= limits.max())] = np.nan
    return values, window


def _window(header: "Dataset") -> Window | None:
    centres, widths = _numbers(header, "WindowCenter"), _numbers(header, "WindowWidth")
    if not (centres and widths and widths[0]):
        return None
    half = abs(widths[0]) / 2  # OSIC's scans have negative widths
    is_exact = header.get("VOILUTFunction") in ("LINEAR_EXACT", "SIGMOID") or half < 0.5
    return centres[0] - half, centres[0] + half - (0 if is_exact else 1)


def _look_up(values: Pixels, lut: "Dataset") -> tuple[Pixels, Window]:
    """The table's own range is its window, since many tables use fewer bits than they state."""
    count, first, _ = lut.LUTDescriptor
    entries = lut.LUTData
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, "u1" if len(entries) == count else "<u2")
    table = np.array(entries, np.float32, ndmin=1)
    found = table.take((values - first).astype(np.int32), mode="clip")
    return found, (float(table.min()), float(table.max()))


def _for_display(values: Pixels, windows: Sequence[Window], header: "Dataset") -> Pixels:
    """Scale in place, through the window that spans all of `windows`, or else all the values."""
    bounds = np.array(windows) if windows else values
    low, high = (float(pick.reduce(bounds, axis=None)) for pick in (np.fmin, np.fmax))
    values -= low
    values /= high - low or 1e-6  # a window of no width is a threshold
    if windows and header.get("VOILUTFunction") == "SIGMOID" and not header.get("VOILUTSequence"):
        values[...] = 0.5 + 0.5 * np.tanh(2 * values - 1)
    if header.PhotometricInterpretation == "MONOCHROME1":
        np.subtract(1, values, out=values)
    np.fmax(values, 0, out=values)  # which also makes the padding black
    return np.minimum(values, 1, out=values)
