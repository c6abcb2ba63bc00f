import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.formats import run_lengths
from mlebench_hub.formats.run_lengths import Runs

PIXELS = 24

masks = st.lists(st.booleans(), min_size=PIXELS, max_size=PIXELS).map(np.array)
run_lists = st.lists(st.tuples(st.integers(1, PIXELS + 6), st.integers(1, 8)), max_size=5)


def paint(runs):
    """How many of the (start, length) runs cover each pixel."""
    cover = np.zeros(PIXELS, dtype=int)
    for start, length in runs:
        cover[start - 1 : start - 1 + length] += 1
    return cover


def pairs(runs):
    numbers = [int(token) for token in str(runs).split()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


@given(masks)
def test_a_mask_survives_being_written_and_read(mask):
    written = Runs.from_pixels(mask)

    read = Runs.parse(str(written), PIXELS)

    assert paint(pairs(read)).tolist() == mask.tolist()
    assert (written.starts[1:] > written.stops[:-1]).all(), "runs that touch are not maximal"


@given(masks, masks)
def test_area_and_overlap_count_pixels(first, second):
    runs, other = Runs.from_pixels(first), Runs.from_pixels(second)

    assert runs.area == first.sum()
    assert runs.overlap(other) == other.overlap(runs) == (first & second).sum()


@given(run_lists.map(sorted), masks)
def test_reading_runs_is_painting_them(runs, mask):
    text = " ".join(f"{start} {length}" for start, length in runs)
    cover = paint(runs)

    if cover.max() > 1:
        with pytest.raises(ValueError, match="overlap"):
            Runs.parse(text, PIXELS)
    else:
        read, other = Runs.parse(text, PIXELS), Runs.from_pixels(mask)
        assert read.area == cover.sum()
        assert read.overlap(other) == other.overlap(read) == cover[mask].sum()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" \t", []),
        ("7", []),
        ("1 2 9", [(1, 2), (9, 2)]),
        (" +1\t2\n3  4 ", [(1, 2), (3, 4)]),
        ("20 1000000000000", [(20, 5)]),
        ("25 4 26 4", []),
    ],
)
def test_what_the_reference_tolerates(text, expected):
    assert pairs(Runs.parse(text, PIXELS)) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1 3.0", "whole numbers"),
        ("-", "whole numbers"),
        ("0 3", "below 1"),
        ("3 0", "below 1"),
        ("-7", "below 1"),
        ("1 1 3 1 5", "no length"),
        ("9 1 3 1", "ascending"),
        ("40 1 30 1", "ascending"),
        ("1 3 3 1", "overlap"),
        (f"1 {10**30}", "too large"),
    ],
)
def test_what_it_refuses(text, reason):
    with pytest.raises(ValueError, match=reason):
        Runs.parse(text, PIXELS)


def runs_or_none(text):
    try:
        runs = Runs.parse(text, PIXELS)
    except ValueError:
        return None
    other = Runs.from_pixels(np.arange(PIXELS) % 3 > 0)
    return pairs(runs), runs.overlap(other), other.overlap(runs)


def test_neither_the_size_of_the_pieces_nor_numpys_parser_changes_a_mask(monkeypatch):
    odd = ["0", "-1", "+2", "02", "1_0", "٣", "1.0", "", "\t", "\xa0", "9" * 19, "0" * 5000 + "1"]
    rng, texts = random.Random(0), []
    for _ in range(600):
        starts = sorted(rng.sample(range(1, PIXELS + 6), rng.randint(0, 6)))
        words = [str(number) for start in starts for number in (start, rng.randint(1, 2))]
        texts.append(" ".join(rng.choice(odd) if rng.random() < 0.1 else word for word in words))
    with monkeypatch.context() as patch:
        patch.setattr(run_lengths, "_PLAIN_BYTES", b"")
        by_python = list(map(runs_or_none, texts))
    assert 100 < by_python.count(None) < 400

    for size in (1, 2, 5, 10_000):
        monkeypatch.setattr(run_lengths, "PIECE_SIZE", size)
        assert list(map(runs_or_none, texts)) == by_python


def test_pixels_are_counted_past_32_bits():
    whole, tail = Runs.parse(f"1 {10**12}", 2**33), Runs.parse(f"{2**32 + 1} {10**12}", 2**33)

    assert (whole.area, whole.overlap(tail)) == (2**33, 2**32)
