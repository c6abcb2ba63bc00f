"""A `datasets` feature that holds paths, and gives their files' content when a row is read."""

import warnings
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets.features.features import register_feature
from numpy.typing import NDArray

from mlebench_hub.errors import UsageError
from mlebench_hub.loaders import dicom
from mlebench_hub.loaders.columns import TEXT
from mlebench_hub.loaders.loader import Loader

_SUFFIXES = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "nifti": (".nii", ".nii.gz"),
    "audio": (".aif", ".aiff", ".flac", ".mp3", ".ogg", ".wav"),
}
_DICOM_MODULES = ("pydicom", "pylibjpeg", "openjpeg", "gdcm")
_MODULES = {
    "dicom": _DICOM_MODULES,
    "series": _DICOM_MODULES,
    "nifti": ("nibabel",),
    "audio": ("soundfile",),
}
_AXIAL = np.eye(3)[::-1]


@dataclass
class Decoded:
    """`kind` is a key of `_MODULES`. A mask is turned to fit its `slices`, as in `File`."""

    kind: str
    slices: str | None = None
    _type: str = field(default="MLEBenchHubDecoded", init=False, repr=False)

    def __call__(self) -> pa.DataType:
        return pa.list_(TEXT) if self.kind == "series" else TEXT

    def decode_example(self, cell: Any, token_per_repo_id: object = None) -> Any:
        if self.kind == "series":
            return dicom.read_volume(list(cell))
        if self.kind == "nifti":
            return read_nifti(Path(cell), self.slices)
        return dicom.read_image(cell) if self.kind == "dicom" else read_audio(Path(cell))


with warnings.catch_warnings(action="ignore"):  # it warns that it is experimental
    register_feature(Decoded, Decoded._type)


def decoded_features(loader: Loader, train: pa.Table) -> dict[str, Decoded]:
    """For each column of files that can be decoded, going by the name of its first file."""
    features = {}
    for name, file in loader.media.items():
        path = "" if file.is_image else _first_path(train[name]).lower()
        kind = next((kind for kind, suffixes in _SUFFIXES.items() if path.endswith(suffixes)), None)
        if pa.types.is_list(train[name].type):
            kind = "series" if kind == "dicom" else None
        if kind is None:
            continue
        if missing := next((module for module in _MODULES[kind] if not find_spec(module)), None):
            message = f"Decoding the column {name} needs {missing}, which is not installed."
            raise UsageError(message, hint=dicom.INSTALL_HINT)
        features[name] = Decoded(kind, file.slices)
    return features


def _first_path(cells: pa.ChunkedArray) -> str:
    for chunk in cells.chunks:
        paths = chunk.flatten() if pa.types.is_list(chunk.type) else chunk
        if path := pc.first(paths).as_py():
            return str(path)
    return ""


def read_audio(path: Path) -> dict[str, Any]:
    """The samples as float32, with a first axis only if there are several channels."""
    with dicom.decoding(path):
        import soundfile

        samples, rate = soundfile.read(path, dtype="float32")
    return {"array": np.ascontiguousarray(samples.T), "sampling_rate": rate}


def read_nifti(path: Path, slices: str | None = None) -> NDArray[Any]:
    """The voxels, with the axes of the DICOM volume that `slices` finds, or of an axial one."""
    found = path.parent.glob(slices.format(stem=path.stem)) if slices else ()
    first = min(found, default=None)
    axes = dicom.read_axes(first) if first else _AXIAL
    wanted = np.eye(4)
    wanted[:3, :3] = (axes * [-1, -1, 1]).T  # DICOM's x and y point the other way than NIfTI's
    with dicom.decoding(path):
        import nibabel
        from nibabel.orientations import apply_orientation, io_orientation, ornt_transform

        image = nibabel.load(path, mmap=False)
        turn = ornt_transform(io_orientation(image.affine), io_orientation(wanted))
        voxels = apply_orientation(np.atleast_3d(image.dataobj), turn)
    is_float = np.issubdtype(voxels.dtype, np.floating)
    return np.ascontiguousarray(voxels, np.float32 if is_float else voxels.dtype.newbyteorder("="))
