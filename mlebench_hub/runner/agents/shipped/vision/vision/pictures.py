"""From a row's files to a few small RGB squares, decoded on all cores."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from PIL import Image

from mlebench_hub.errors import DataError
from mlebench_hub.formats.suffixes import DICOM, NIFTI, PICTURES, suffix_of
from mlebench_hub.loaders import dicom
from mlebench_hub.loaders.decoding import read_nifti

from . import OutOfTime, UnsupportedTask
from .task import PublicTask

MAX_NAMED_FAILURES = 10

Files = str | list[str] | None


class Decoded(NamedTuple):
    row: int
    pixels: NDArray[np.uint8]  # (slices, side, side, 3)
    size: tuple[int, int]  # the original width and height
    seconds: float


def picture_column(task: PublicTask) -> str:
    """The first column of pictures or scans that both splits have, and that is no target."""
    loader = task.loader
    for name in loader.media:
        firsts = [_first_file(paths_in(split, name)) for split in (task.train, task.test)]
        is_input = name not in (*loader.labels, *loader.targets) and all(firsts)
        if is_input and suffix_of(firsts[0]) in (*PICTURES, *DICOM, *NIFTI):
            return name
    raise UnsupportedTask("its rows have no files of pictures or scans")


def paths_in(split: Any, name: str) -> pa.ChunkedArray:
    cells = split.data.column(name)
    return pc.struct_field(cells, "path") if pa.types.is_struct(cells.type) else cells


def _first_file(paths: pa.ChunkedArray) -> str:
    paths = pc.list_flatten(paths) if pa.types.is_list(paths.type) else paths
    return (pc.first(paths).as_py() or "") if pa.types.is_string(paths.type) else ""


@dataclass
class Decoder:
    side: int
    slices: int
    workers: int
    rows_per_job: int = 1
    failures: set[str] = field(default_factory=set)

    def stream(
        self, paths: pa.ChunkedArray, rows: Sequence[int], deadline: float
    ) -> Generator[Decoded, None, None]:
        """The rows that can be read by the deadline."""
        step = self.rows_per_job
        jobs = deque(rows[start : start + step] for start in range(0, len(rows), step))
        while jobs and time.monotonic() < deadline:
            suspects = yield from self._run(paths, jobs, deadline, self.workers)
            for row in suspects:  # one of them crashed a decoder, so each now runs alone
                if (yield from self._run(paths, deque([[row]]), deadline, 1)):
                    self._report(f"The decoder crashed on {paths[row]}.")

    def _run(
        self, paths: pa.ChunkedArray, jobs: deque[Sequence[int]], deadline: float, workers: int
    ) -> Generator[Decoded, None, list[int]]:
        """Yields rows, and returns those that were under way if a worker dies."""
        running: deque[tuple[Sequence[int], Future[list[Decoded | str]]]] = deque()
        pool = ProcessPoolExecutor(workers, get_context("fork"))
        try:
            while (jobs or running) and (seconds := deadline - time.monotonic()) > 0:
                while jobs and len(running) < 4 * workers:
                    files = {row: paths[row].as_py() for row in jobs[0]}
                    future = pool.submit(_decode_all, files, self.side, self.slices)
                    running.append((jobs.popleft(), future))
                for result in running[0][1].result(seconds):
                    if isinstance(result, str):
                        self._report(result)
                    else:
                        yield result
                running.popleft()
        except BrokenProcessPool:
            return [row for job, _ in running for row in job]
        except TimeoutError:
            pass
        finally:
            pool.shutdown(cancel_futures=True)
        return []

    def _report(self, reason: str) -> None:
        if reason not in self.failures and len(self.failures) < MAX_NAMED_FAILURES:
            print(f"Skipped a row. {reason}")
        self.failures.add(reason)


def unread(split: str, deadline: float) -> Exception:
    """Why a stream gave too few rows."""
    if time.monotonic() >= deadline:
        return OutOfTime()
    return DataError(f"Too few pictures of the {split} set can be read.", hint="Check the files.")


def _decode_all(files: dict[int, Files], side: int, slices: int) -> list[Decoded | str]:
    results: list[Decoded | str] = []
    for row, paths in files.items():
        start = time.monotonic()
        try:
            if not paths:
                raise DataError(f"Row {row} has no file.")
            squares, size = decode(paths, side, slices)
            results.append(Decoded(row, squares, size, time.monotonic() - start))
        except DataError as error:
            results.append(error.message)
    return results


def decode(paths: str | list[str], side: int, slices: int) -> tuple[Any, tuple[int, int]]:
    """At most `slices` squares, spread evenly over a study. Its damaged slices are left out."""
    paths = [paths] if isinstance(paths, str) else paths
    if suffix_of(paths[0]) in DICOM:
        with suppress(DataError):  # the files then keep the order of their names
            paths = dicom.sort_slices(paths)
    chosen, parts, errors = spread(paths, min(slices, len(paths))), [], []
    for path in chosen:
        try:
            parts.append(_decode_file(path, side, slices // len(chosen)))
        except DataError as error:
            errors.append(error)
    if not parts:
        raise errors[0]
    return np.concatenate([squares for squares, _ in parts]), parts[0][1]


def spread(items: Sequence[Any] | NDArray[Any], count: int) -> list[Any]:
    """The middle of each of `count` equal parts. Items repeat if there are fewer."""
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def _decode_file(path: str, side: int, slices: int) -> tuple[Any, tuple[int, int]]:
    if suffix_of(path) in (*DICOM, *NIFTI):
        volume = dicom.read_volume([path]) if suffix_of(path) in DICOM else _read_voxels(path)
        frames = spread(volume, min(slices, len(volume)))
        pictures = [Image.fromarray((frame * 255).astype(np.uint8)) for frame in frames]
        return np.stack([_square(picture, side) for picture in pictures]), pictures[0].size
    with dicom.decoding(path), Image.open(path) as picture:
        size = picture.size
        picture.draft(None, (side, side))  # a large JPEG decodes many times faster this way
        if picture.mode.startswith(("I", "F")):  # converting these would cut them off at 255
            levels = Image.fromarray((_stretched(np.asarray(picture)) * 255).astype(np.uint8))
            return _square(levels, side)[None], size
        return _square(picture, side)[None], size


def _read_voxels(path: str) -> NDArray[np.float32]:
    voxels = read_nifti(Path(path))
    return _stretched(voxels.reshape(*voxels.shape[:3], -1)[..., 0])


def _stretched(values: NDArray[Any]) -> NDArray[np.float32]:
    values = np.nan_to_num(values.astype(np.float32))
    stretched: NDArray[np.float32] = (values - values.min()) / (np.ptp(values) or 1)
    return stretched


def _square(picture: Image.Image, side: int) -> NDArray[np.uint8]:
    plain = picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
    small = plain.resize((side, side), Image.Resampling.BILINEAR, reducing_gap=3)
    return np.asarray(small.convert("RGB"))
