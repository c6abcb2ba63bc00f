"""Reading and writing `tf.train.Example` records in a TFRecord file, without TensorFlow."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import google_crc32c

_HEADER = struct.Struct("<Q4x")  # the payload's length, and a checksum of that
_CHECKSUM_SIZE = 4
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


def read_records(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield each record's payload. The zip's CRC covers the bytes, so their own is skipped."""
    while header := stream.read(_HEADER.size):
        length = _HEADER.unpack(header)[0] if len(header) == _HEADER.size else None
        if length is None or length >= 2**31:  # no protocol buffer is that long
            raise ValueError("a TFRecord has a damaged header")
        payload = stream.read(length)
        if len(stream.read(_CHECKSUM_SIZE)) < _CHECKSUM_SIZE:
            raise ValueError("a TFRecord is cut short")
        yield payload


def write_records(stream: IO[bytes], payloads: Iterable[bytes]) -> None:
    for payload in payloads:
        length = struct.pack("<Q", len(payload))
        stream.writelines([length, _checksum(length), payload, _checksum(payload)])


def with_features(example: bytes, is_kept: Callable[[str, memoryview | None], bool]) -> bytes:
    """Only some features, chosen by their name and, if they hold bytes, their first value."""
    kept = (entry for name, value, entry in _features(example) if is_kept(name, value))
    return _field(1, b"".join(_field(1, bytes(entry)) for entry in kept))


def text_feature(example: bytes, name: str) -> str | None:
    """The first value of an example's feature of bytes, as UTF-8."""
    for found, value, _ in _features(example):
        if found == name and value is not None:
            return str(value, "utf-8")
    return None


def _features(example: bytes) -> Iterator[tuple[str, memoryview | None, memoryview]]:
    """Each feature's name, its first value if it holds bytes, and its whole entry."""
    for features in _fields(memoryview(example), 1):
        for entry in _fields(features, 1):
            values = (
                value
                for feature in _fields(entry, 2)
                for bytes_list in _fields(feature, 1)
                for value in _fields(bytes_list, 1)
            )
            yield b"".join(_fields(entry, 1)).decode(), next(values, None), entry


def _checksum(content: bytes) -> bytes:
    """TensorFlow's "masked" CRC-32C."""
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _field(number: int, value: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    head, rest = bytearray([number * 8 + _LENGTH_DELIMITED]), len(value)
    while rest >= 0x80:
        head.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*head, rest]) + value


def _fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """The length-delimited values of one field of a protocol buffer."""
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        field, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, position = _varint(message, position)
        elif wire_type == _LENGTH_DELIMITED:
            length, start = _varint(message, position)
            position = start + length
            if field == number:
                yield message[start:position]
        else:
            position += _FIXED_SIZES[wire_type]


def _varint(message: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a TFRecord holds a damaged number")
