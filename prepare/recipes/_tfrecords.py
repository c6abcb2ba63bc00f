"""Steps of the tasks that are split along Kaggle's TFRecord shards."""

from collections.abc import Collection, Iterable, Iterator

from mlebench_hub.formats.tfrecord import read_records, text_feature, with_features, write_records
from mlebench_hub.prepare import File, Output

JPEG_MARK = b"\xff\xd8\xff"


def records_in(shard: File) -> Iterator[bytes]:
    with shard.open() as stream:
        yield from read_records(stream)


def image_name(record: bytes) -> str | None:
    return text_feature(record, "image_name")


def image_names(shards: Iterable[File]) -> set[str]:
    """The images in the shards that define a split. Every record must have a name."""
    names = {image_name(record) for shard in shards for record in records_in(shard)}
    if None in names:
        raise ValueError("a TFRecord has no feature 'image_name'")
    return {name for name in names if name is not None}


def renumbered(shards: Iterable[File], prefix: str) -> dict[str, File]:
    """Each name keeps its end, which is the shard's count of records."""
    return {
        f"{prefix}{number:02}-{shard.name.rpartition('-')[2]}": shard
        for number, shard in enumerate(shards)
    }


def unlabelled(records: Iterable[bytes], inputs: Collection[str] = ()) -> Iterator[bytes]:
    """Keep only pictures, names and known inputs, so that a label is removed under any name."""

    def is_input(name: str, value: memoryview | None) -> bool:
        is_picture = value is not None and value[: len(JPEG_MARK)] == JPEG_MARK
        return is_picture or name in ("image", "image_name", *inputs)

    return (with_features(record, is_input) for record in records)


def write_shard(out: Output, path: str, records: Iterable[bytes]) -> None:
    with out.public.open(path) as stream:
        write_records(stream, records)
