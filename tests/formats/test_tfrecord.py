import io

from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.formats.tfrecord import read_records, text_feature, with_features, write_records


def test_rewriting_a_shard_gives_its_own_bytes_checksums_included(case):
    shard = min((case("cassava-leaf-disease-classification").raw / "train_tfrecords").iterdir())
    records, written = read_records(io.BytesIO(shard.read_bytes())), io.BytesIO()

    write_records(written, (with_features(record, lambda *_: True) for record in records))

    assert written.getvalue() == shard.read_bytes()


def field(number, value):
    digits = [len(value) >> shift & 127 for shift in range(0, len(value).bit_length() or 1, 7)]
    return bytes([number * 8 + 2, *(digit + 128 for digit in digits[:-1]), digits[-1]]) + value


def example(features):
    entries = (
        field(1, field(1, name.encode()) + field(2, field(1, field(1, text.encode()))))
        for name, text in features.items()
    )
    return field(1, b"".join(entries))


@given(size=st.sampled_from([0, 127, 128, 2**14, 2**15]), less=st.integers(0, 60))
def test_a_feature_is_removed_from_an_example_of_any_size(size, less):
    kept = {"image": "x" * (size - less), "image_name": "a"}

    stripped = with_features(example({"target": "1"} | kept), lambda name, _: name in kept)

    assert stripped == example(kept)
    assert text_feature(stripped, "image_name") == "a"
