import io
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.formats import json_stream
from mlebench_hub.loaders import readers
from mlebench_hub.loaders.folder import Folder

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(',:]}"\\é ', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


def items_in(text):
    return list(json_stream.stream_lists(io.BytesIO(text.encode())))


@given(
    st.dictionaries(st.text(max_size=2), VALUES, max_size=3),
    st.sampled_from([None, 1]),
    st.integers(1, 9),
)
def test_the_items_are_the_same_wherever_a_block_ends(document, indent, block):
    lists = {key: value for key, value in document.items() if isinstance(value, list)}

    with patch.object(json_stream, "BLOCK_CHARACTERS", block):
        items = items_in(json.dumps(document, indent=indent, ensure_ascii=False))

    assert repr(items) == repr([(key, item) for key in lists for item in lists[key]])


@pytest.mark.parametrize("text", ["", "[]", '{"a": [1, 2', '{"a": [1,]}', '{"a": [1}', '{"a" 1}'])
def test_damaged_json_is_refused(text):
    with pytest.raises(ValueError, match="its JSON"):
        items_in(text)


def test_coco_metadata_is_never_whole_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(readers, "BATCH_ROWS", 50)
    images = [{"id": n, "file_name": f"{n:0200}.jpg"} for n in range(2000)]
    images[-1]["width"] = 7
    annotations = [{"image_id": n, "category_id": n % 7} for n in reversed(range(2000))]
    size = (tmp_path / "train.json").write_text(
        json.dumps({"annotations": annotations, "images": images})
    )
    readers.read_all(readers.Coco("train.json"), Folder(tmp_path))  # Arrow imports much at first

    tracemalloc.start()
    table = readers.read_all(readers.Coco("train.json"), Folder(tmp_path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert table["category_id"].to_pylist() == [n % 7 for n in range(2000)]
    assert table["width"].to_pylist()[-2:] == [None, 7]
    assert peak < size / 2
