"""The `datasets` features that hold paths, and give their files' content when a row is read."""

import warnings
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets.features.features import register_feature
from numpy.typing import NDArray

from mlebench_hub.errors import UsageError
from mlebench_hub.formats.suffixes import AUDIO, DICOM, NIFTI, suffix_of
from mlebench_hub.loaders import dicom
from mlebench_hub.loaders.columns import TEXT
from mlebench_hub.loaders.loader import Loader

_KINDS = {
    **dict.fromkeys(DICOM, "dicom"),
    **dict.fromkeys(NIFTI, "nifti"),
    **dict.fromkeys(AUDIO, "audio"),
}
_MODULES = {
    "dicom": ("pydicom", "pylibjpeg", "openjpeg", "gdcm"),
    "nifti": ("nibabel",),
    "audio": ("soundfile",),
}
_AXIAL = np.eye(3)[::-1]


@dataclass
class Decoded:
    """A file of some `kind`, or a list of them. A mask is turned to fit `slices`, as in `File`."""

    kind: str
    is_list: bool = False
    slices: str | None = None
    _type: str = field(default="MLEBenchHubDecoded", init=False, repr=False)

    def __call__(self) -> pa.DataType:
        return pa.list_(TEXT) if self.is_list else TEXT

    def decode_example(self, cell: Any, token_per_repo_id: object = None) -> Any:
        if not self.is_list:
            return self._read(cell)
        return dicom.read_volume([*cell]) if self.kind == "dicom" else list(map(self._read, cell))

    def _read(self, path: str) -> Any:
        if self.kind == "nifti":
            return read_nifti(Path(path), self.slices)
        return dicom.read_image(path) if self.kind == "dicom" else read_audio(Path(path))


with warnings.catch_warnings(action="ignore"):  # it warns that it is experimental
    register_feature(Decoded, Decoded._type)


class Image(datasets.Image):  # type: ignore[misc]
    """Names a damaged file, which Pillow often does not. It is stored as the plain feature."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, datasets.Image) and asdict(self) == asdict(other)

    def decode_example(self, value: Any, token_per_repo_id: object = None) -> Any:
        try:
            return super().decode_example(value, token_per_repo_id)
        except (OSError, SyntaxError, ValueError) as error:
            if not value["path"] or value["path"] in str(error):
                raise
            raise OSError(f"Cannot decode {value['path']}: {error}") from error


def naming_bad_pictures(features: datasets.Features) -> dict[str, Any]:
    def swap(feature: Any) -> Any:
        if isinstance(feature, datasets.List):
            return replace(feature, feature=swap(feature.feature))
        return Image() if isinstance(feature, datasets.Image) else feature

    return {name: swap(feature) for name, feature in features.items()}


def decoded_features(loader: Loader, train: pa.Table) -> dict[str, Decoded]:
    """For each column of files that can be decoded, going by the first row that has any."""
    features = {}
    for name, file in loader.media.items():
        paths = [] if file.is_image else _first_paths(train[name])
        if not (kind := next(filter(None, map(_kind_of, paths)), None)):
            continue
        if missing := next((module for module in _MODULES[kind] if not find_spec(module)), None):
            message = f"Decoding the column {name} needs {missing}, which is not installed."
            raise UsageError(message, hint=dicom.INSTALL_HINT)
        features[name] = Decoded(kind, pa.types.is_list(train[name].type), file.slices)
    return features


def _first_paths(cells: pa.ChunkedArray) -> list[str]:
    for chunk in cells.chunks:
        for cell in chunk.drop_null():
            if paths := cell.as_py():
                return paths if isinstance(paths, list) else [paths]
    return []


def _kind_of(path: str) -> str | None:
    if suffix := suffix_of(path):
        return _KINDS.get(suffix)
    with open(path, "rb") as stream:  # scanners often export DICOM files without a suffix
        return "dicom" if stream.read(132)[128:] == b"DICM" else None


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
