from bisect import bisect_left

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub.prepare import path_index

PATHS = st.text("ab/.é\n", max_size=3)


@settings(max_examples=60)
@given(st.lists(st.lists(st.tuples(PATHS, st.integers(0, 2**64 - 1)), max_size=20), max_size=3))
def test_the_index_is_a_sorted_dict(updates):
    index, expected = path_index.PathIndex(), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(path_index, "RUN_PATHS", 5)
        patch.setattr(path_index, "BLOCK_PATHS", 3)
        for entries in updates:
            index.update(entries)
            expected.update(entries)
            paths, numbers = index.in_order()

            in_order = sorted(expected)
            assert list(zip(paths, numbers, strict=True)) == sorted(expected.items())
            assert [paths[position] for position in range(len(paths))] == in_order
            for path in ("", "a", "a/", "b.", "z", *expected):
                assert paths.find(path) == (bisect_left(in_order, path), path in expected)
