"""A column of run-length masks. One cell can be most of a file, so no cell is ever copied."""

from collections.abc import Iterator

import pandas as pd
import pyarrow.compute as pc

from mlebench_hub.formats.run_lengths import Runs, parse_in_pieces
from mlebench_hub.formats.text import to_arrow
from mlebench_hub.graders.cells import bad_cell

_WANTED = "runs of pixels as `start length start length`, from 1, ascending and apart"


class MaskColumn:
    """No cell of `texts` is missing, and `""` is no pixel. A mask is cut to its image."""

    def __init__(self, texts: pd.Series) -> None:
        self._texts, self._cells = texts, to_arrow(texts)

    def pieces(self, position: int, pixel_count: int) -> Iterator[Runs]:
        """A mask's runs, a few at a time. Refuses the submission if the cell is no mask."""
        cell = self._cells[position]
        try:
            yield from parse_in_pieces(memoryview(cell.as_buffer()), pixel_count)
        except ValueError as error:
            row, start = self._texts.index[position], pc.utf8_slice_codeunits(cell, 0, 1000)
            raise bad_cell(self._texts, row, start.as_py(), f": {error}", _WANTED) from None

    def mask(self, position: int, pixel_count: int) -> Runs:
        return Runs.joined(self.pieces(position, pixel_count))
