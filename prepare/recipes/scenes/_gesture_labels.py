"""Taking the labels out of a Kinect recording: a zip with videos, sound and a MATLAB file."""

import io
import logging
import zipfile
from collections.abc import Callable
from typing import IO

import numpy as np
from scipy.io import loadmat, savemat

from mlebench_hub.errors import DataError
from mlebench_hub.prepare import File, Source

log = logging.getLogger(__name__)

MATLAB_MARK = b"MATLAB"
MATLAB_TITLE = b"MATLAB 5.0 MAT-file".ljust(116)  # SciPy's would hold the time of writing


def write_unlabelled(open_recording: Callable[[], Source], stream: IO[bytes]) -> None:
    """Copy a recording without its labels. Unreadable files are left out: they may hold labels."""
    try:
        files = open_recording().tree()
    except DataError as error:
        log.warning("A recording is left empty, as its labels cannot be removed: %s", error.message)
        files = {}
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, file in files.items():
            if not _is_for_labels(file.name) and (content := _unlabelled(file)) is not None:
                with archive.open(path, "w") as member:
                    member.write(content)


def _is_for_labels(name: str) -> bool:
    return "label" in name.lower()


def _is_matlab(name: str, content: bytes) -> bool:
    """The title at the start is only a convention, but the byte order mark is always there."""
    has_header = content.startswith(MATLAB_MARK) or content[126:128] in (b"IM", b"MI")
    return name.lower().endswith(".mat") and has_header


def _unlabelled(file: File) -> bytes | None:
    try:
        content = file.read_bytes()
    except DataError as error:
        log.warning("%s is left out: %s", file.path, error.message)
        return None
    try:
        return _with_empty_labels(content) if _is_matlab(file.name, content) else content
    except MemoryError:
        raise
    except Exception as error:  # SciPy raises many types of error for a file that it cannot handle
        log.warning("%s is left out, as its labels cannot be removed (%s).", file.path, error)
        return None


def _with_empty_labels(content: bytes) -> bytes:
    """They are known to be in `Video.Labels`, but any variable or field of such a name goes."""
    found = loadmat(io.BytesIO(content))  # type: ignore[arg-type]
    variables = {name: value for name, value in found.items() if not name.startswith("__")}
    empty = np.empty((0, 0))
    for name, value in variables.items():
        if _is_for_labels(name):
            variables[name] = empty
        for field in filter(_is_for_labels, value.dtype.names or ()):
            for place in np.ndindex(value.shape):
                value[field][place] = empty
    written = io.BytesIO()
    savemat(written, variables, long_field_names=True, do_compression=True)  # type: ignore[arg-type]
    return MATLAB_TITLE + written.getvalue()[len(MATLAB_TITLE) :]
