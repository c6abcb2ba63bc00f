"""The CSV reader and writer against pandas, and the fast reader against the plain one."""

import csv
import io
import random
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub.formats import csv_arrow, csv_quoting
from mlebench_hub.formats.content import read_content
from mlebench_hub.formats.csv_reader import (
    parse_legacy_float,
    read_csv,
    read_plain_csv,
    read_with_pandas,
)
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.formats.text import TEXT, is_text

HAS_OLD_PARSER = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)

INTEGERS = ["0", "1", "-7", "007", "9223372036854775807"]
FLOATS = ["1.5", "-0.0", "1e3", "2.", ".5", "0.1234567890123456789", "1E-400", "+1.5"]
WORDS = ["a", "é", "1_0", "0x1F", "x y", '"a,b"', '"a""b"', '"a\nb"', '"a\r\nb"', 'a"b', '"a"b']
ODD = [
    *("", "NA", '""', '"null"', "nan", "NAN", " ", "True", "false", "inf", "-Infinity", "12e345"),
    *("-0", "+5", " 1", "1 ", "1e", "1e 5", "-", ".", "--1", "9223372036854775808", '"1"', "1\v"),
    *("-9223372036854775808", "99999999999999999999", '"', '"NA', "\r", "\n", ",", "\0", "\ufeff1"),
    *("0X1f", "\t2.5", "2.5\t", " -0", '"1', '"1.5', "nan(1)", " nan", "+-1", "1d5", "1_0", "- 1"),
]


def random_csv(rng):
    kinds = rng.choices(
        [INTEGERS, FLOATS + INTEGERS, WORDS + INTEGERS, ["True", "False"]], k=rng.randint(1, 3)
    )
    header = rng.choice(["a,b,c", "a,b,c", '"a",b,c', ",b,c", "a,a,c", "\ufeffa,b,c"]).split(",")
    rows = [
        [rng.choice(ODD if rng.random() < 0.1 else kind) for kind in kinds]
        for _ in range(rng.randint(0, 4))
    ]
    ending = rng.choice(["\n", "\r\n", "\n\n"])
    lines = [",".join(row) for row in (header[: len(kinds)], *rows)]
    return (ending.join(lines) + rng.choice([ending, ""])).encode()


def assert_same(fast, plain, content):
    assert list(fast.dtypes.items()) == list(plain.dtypes.items()), content
    assert repr(fast.to_numpy(object).tolist()) == repr(plain.to_numpy(object).tolist()), content


@pytest.mark.parametrize("sample_size", [0, 1000], ids=["types guessed", "all as strings"])
def test_the_fast_path_gives_the_plain_paths_table_or_none(sample_size, monkeypatch):
    monkeypatch.setattr(csv_arrow, "SAMPLE_SIZE", sample_size)
    rng, taken = random.Random(sample_size), 0
    for _ in range(3000):
        content = random_csv(rng)
        if (fast := read_plain_csv(content)) is not None:
            assert_same(fast, read_with_pandas(content), content)
            taken += 1
    assert taken > 600


def test_a_file_in_huge_pages_reads_as_its_bytes_do(tmp_path, monkeypatch):
    monkeypatch.setattr("mlebench_hub.formats.content.MIN_BYTES_FOR_HUGE_PAGES", 1)
    monkeypatch.setattr(csv_arrow, "SAMPLE_SIZE", 0)
    rng = random.Random(1)
    for _ in range(400):
        (file := tmp_path / "table.csv").write_bytes(content := random_csv(rng))
        expected, found = read_plain_csv(content), read_plain_csv(read_content(file))
        assert (found is None) == (expected is None), content
        if found is not None:
            assert_same(found, expected, content)


def test_long_rows_give_the_plain_paths_table_or_none(monkeypatch):
    monkeypatch.setattr(csv_arrow, "BLOCK_SIZE", 1)
    monkeypatch.setattr(csv_arrow, "thread_map", map)
    monkeypatch.setattr(csv_arrow._Body, "read", Mock(side_effect=csv_arrow.NeedsPandas))
    rng, taken = random.Random(0), 0
    for _ in range(3000):
        content = random_csv(rng)
        if (fast := read_plain_csv(content)) is not None:
            assert_same(fast, read_with_pandas(content), content)
            taken += 1
    assert taken > 400
    assert read_plain_csv(b"a,b\n1,\xe9\n") is None


def test_a_line_break_in_quotes_survives_the_edge_of_a_block(monkeypatch):
    content = b"a,b\r\n" + b'1,"x\r\ny"\r\n' * 50
    for size in range(20, 40):
        monkeypatch.setattr(csv_arrow, "BLOCK_SIZE", size)
        assert set(read_plain_csv(content)["b"]) == {"x\r\ny"}


@pytest.mark.parametrize("rows_after", [0, 9])
def test_a_quoted_cell_that_looks_like_rows_is_one_cell_at_any_block_size(rows_after, monkeypatch):
    for cell in ('"x\n2,y"', '"x\r\n2,y"', '"x\n2,"', '"\n2,""y"""', '"x"\n'):
        content = ("a,b\n" + "1,z\n" * 9 + f"1,{cell}\n" + "1,z\n" * rows_after).encode()
        for size in range(16, 60):
            monkeypatch.setattr(csv_arrow, "BLOCK_SIZE", size)
            assert_same(read_plain_csv(content), read_with_pandas(content), content)


@pytest.mark.parametrize(("numbers", "is_mixed"), [(2**18 - 1, False), (2**18, True)])
def test_types_are_inferred_block_by_block_as_in_pandas(numbers, is_mixed):
    content = b"a,b\n" + b"1,1\n" * numbers + b"x,1\n" * 2
    column = read_csv(content)["a"]
    assert column[0] == (1 if is_mixed else "1")
    assert column.dtype == read_with_pandas(content)["a"].dtype


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12e345", "1.5"], ["12e345", "1.5"]),
        (["99999999999999999999", "1"], ["99999999999999999999", "1"]),
        (["-inf", "1.5"], [-np.inf, 1.5]),
        (["1\0a", "2"], [1, 2]),
        (['"a\0,b"', "c"], ["a", "c"]),
    ],
)
def test_what_changed_after_pandas_2_2_reads_as_it_did(cells, values):
    content = ("a,b\n" + "".join(f"{cell},1\n" for cell in cells)).encode()
    assert read_csv(content)["a"].tolist() == values


def test_columns_can_be_kept_as_text_or_left_out():
    for content in (b"a,b,c\n007,1,x\n", b"a,b,c\r007,1,x\r"):
        table = read_csv(content, text=["a"], columns=["a", "b"])
        assert table.to_dict("list") == {"a": ["007"], "b": [1]}
        assert is_text(table["a"])


def test_legacy_floats_drop_what_is_past_the_17th_digit():
    content = b"a,b\n0.00000000000000012345,1\n0.25,2\n,3\n"
    assert read_csv(content)["a"][0] == 1.2345e-16
    assert read_csv(content, legacy_floats=True)["a"].fillna(9).tolist() == [1e-16, 0.25, 9]


@pytest.mark.skipif(not HAS_OLD_PARSER, reason="needs a pandas before 3.1 to compare with")
def test_legacy_floats_are_those_of_the_old_pandas():
    rng = random.Random(0)
    spellings = [repr(rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30)) for _ in range(5000)]
    wanted = pd.read_csv(io.StringIO("\n".join(["a", *spellings])))["a"].tolist()
    assert list(map(parse_legacy_float, spellings)) == wanted


def written(table, **style):
    return b"".join(CsvStyle(**style).encode(table)).decode()


# A lone CR is left out, as Python's own quoting of it has changed.
texts = st.none() | st.text(alphabet='a1 ,"\n\té', max_size=4)
rows = st.tuples(
    st.integers(-(2**63), 2**63 - 1), st.floats() | st.floats(-1e17, 1e17), st.booleans(), texts
)


@given(st.lists(rows, max_size=6), st.sampled_from(["i", "f", "t", "ifbt"]), st.sampled_from(",\t"))
@settings(max_examples=300)
def test_the_writer_gives_pandas_bytes(cells, names, sep):
    types = {"i": "int64", "f": "float64", "b": bool, "t": TEXT}
    table = pd.DataFrame(cells, columns=list(types)).astype(types)[list(names)]

    def by_pandas(**options):
        return table.to_csv(index=False, sep=sep, lineterminator="\n", **options)

    assert written(table, sep=sep) == by_pandas()
    assert written(table, sep=sep, float_format="%.10g") == by_pandas(float_format="%.10g")
    assert written(table, sep=sep, quote_text=True) == by_pandas(quoting=csv.QUOTE_NONNUMERIC)


def test_floats_of_every_size_are_spelt_as_python_spells_them():
    rng = np.random.default_rng(0)
    values = np.append(
        rng.normal(size=20_000) * 10.0 ** rng.integers(-20, 20, 20_000), 10.0 ** np.arange(-20, 20)
    )
    assert written(pd.DataFrame({"a": values})).split()[1:] == list(map(repr, values.tolist()))


def test_what_changed_since_the_reference_is_written_as_it_was():
    table = pd.DataFrame({"a": np.float32([1e7, 0.1, 3.1e-5]), "b": ["x\ry", None, True]})
    assert written(table) == 'a,b\n10000000.0,"x\ry"\n0.1,\n3.1e-05,True\n'


@given(st.lists(st.tuples(*[st.text('a,"\r\n', max_size=3)] * 2), max_size=5), st.integers(1, 30))
def test_both_ways_to_quote_a_carriage_return_convert_into_each_other(rows, block_size):
    def cell(text, special):
        return '"{}"'.format(text.replace('"', '""')) if set(text) & set(special) else text

    rows = [("a", "b"), *rows, *[("c", "d")] * len(rows)]
    bare, quoted = (
        "".join(f"{cell(a, special)},{cell(b, special)}\n" for a, b in rows).encode()
        for special in (',"\n', ',"\n\r')
    )
    assert written(pd.DataFrame(rows[1:], columns=rows[0], dtype=TEXT)).encode() == quoted
    for content in (bare, quoted):
        blocks = csv_quoting.row_blocks(io.BytesIO(content), block_size)
        assert b"".join(map(csv_quoting.with_bare_returns, blocks)) == bare
        assert csv_quoting.with_quoted_returns(content) == quoted


def test_the_ends_of_lines_are_not_taken_for_cells():
    assert csv_quoting.with_quoted_returns(b"1,x\r\n2,y\r\n") == b"1,x\r\n2,y\r\n"


def test_a_process_that_ends_right_after_a_read_does_not_abort():
    """On a busy machine, about one in thirty did, when Arrow's threads released the content."""
    program = """
import os, sys
from mlebench_hub.formats.csv_arrow import read_plain_columns
for _ in range(12):
    for _ in range(8):
        if not os.fork():
            sys.exit(not read_plain_columns(b"a,b\\n1,2\\n"))
    assert not any([os.wait()[1] for _ in range(8)])
"""
    subprocess.run([sys.executable, "-c", program], check=True)
