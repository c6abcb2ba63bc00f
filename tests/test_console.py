"""A table in a pipe is padded without rich, and must look the same."""

import random

from mlebench_hub.cli import console


def test_a_padded_table_is_the_one_that_rich_draws():
    rng, taken = random.Random(0), 0
    cells = ["", "-", "a b", "0.12345", "[red]x", ":smile:"] * 4 + ["漢", " a", "a\nb", "x" * 990]
    for _ in range(100):
        header = rng.sample(["Task", "Score", "95% interval", "N", ""], rng.randint(1, 4))
        rows = [rng.choices(cells, k=len(header)) for _ in range(rng.randint(0, 3))]
        if padded := console._padded_lines(header, rows, ["Score", "N"]):
            drawn = console._rich_lines(header, rows, ["Score", "N"])
            assert list(map(str.rstrip, padded)) == list(map(str.rstrip, drawn))
            taken += 1
    assert taken > 40
