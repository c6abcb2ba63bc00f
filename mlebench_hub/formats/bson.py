"""Reading a file of BSON documents as a stream, and editing one without decoding its values.

The layout is that of bsonspec.org. Only the plain types of value are known.
"""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

_LENGTH = struct.Struct("<I")
_MIN_SIZE, _MAX_SIZE = 5, 16 << 20  # an empty document, and MongoDB's limit
_STRING, _DOCUMENT, _ARRAY, _BINARY, _INT32, _INT64 = 0x02, 0x03, 0x04, 0x05, 0x10, 0x12
_FIXED_SIZES = {0x01: 8, 0x07: 12, 0x08: 1, 0x09: 8, 0x0A: 0, _INT32: 4, _INT64: 8}
# The other values begin with a length, which leaves out this many of their bytes.
_UNCOUNTED_SIZES = {_STRING: 4, _DOCUMENT: 0, _ARRAY: 0, _BINARY: 5}


class _Element(NamedTuple):
    name: str
    kind: int
    start: int
    value_start: int
    end: int


def read_document(stream: IO[bytes]) -> bytes:
    """The document at the stream's position, or `b""` at the end of the file."""
    if not (header := stream.read(_LENGTH.size)):
        return b""
    length = int.from_bytes(header, "little")
    if not _MIN_SIZE <= length <= _MAX_SIZE:
        raise ValueError("a BSON document has a damaged length")
    document = header + stream.read(length - _LENGTH.size)
    if len(document) < length or document[-1]:
        raise ValueError("a BSON document is cut short")
    return document


def read_documents(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each document after its offset, to which a reader can seek for `read_document`."""
    offset = 0
    while document := read_document(stream):
        yield offset, document
        offset += len(document)


def integer_field(document: bytes, name: str) -> int:
    element = _find(document, name, kinds=(_INT32, _INT64))
    return int.from_bytes(document[element.value_start : element.end], "little", signed=True)


def pictures(product: bytes) -> list[bytes]:
    """The JPEG files of one of Cdiscount's products."""
    images = _elements(product, _find(product, "imgs", kinds=(_ARRAY,)).value_start)
    binaries = (_find(product, "picture", image.value_start, kinds=(_BINARY,)) for image in images)
    header_size = _UNCOUNTED_SIZES[_BINARY]
    return [product[binary.value_start + header_size : binary.end] for binary in binaries]


def without_field(document: bytes, name: str) -> bytes:
    element = _find(document, name)
    body = document[_LENGTH.size : element.start] + document[element.end :]
    return _LENGTH.pack(_LENGTH.size + len(body)) + body


def with_id_first(document: bytes) -> bytes:
    """Move `_id` to the front, as MongoDB's encoders do."""
    if document.startswith(b"_id\0", _LENGTH.size + 1):
        return document
    _, _, start, _, end = _find(document, "_id")
    before = document[_LENGTH.size : start]
    return document[: _LENGTH.size] + document[start:end] + before + document[end:]


def _find(content: bytes, name: str, start: int = 0, *, kinds: tuple[int, ...] = ()) -> _Element:
    for element in _elements(content, start):
        if element.name == name:
            if kinds and element.kind not in kinds:
                raise ValueError(f"the BSON field {name!r} has the wrong type")
            return element
    raise ValueError(f"a BSON document has no field {name!r}")


def _elements(content: bytes, start: int) -> Iterator[_Element]:
    """The elements of the document that begins at `start`."""
    last = min(start + _length_at(content, start), len(content)) - 1
    position = start + _LENGTH.size
    while position < last:
        kind, name_end = content[position], content.find(0, position + 1, last)
        end = name_end + 1 + _value_size(content, kind, name_end + 1)
        if name_end < 0 or end > last:
            raise ValueError("a BSON field runs past the end of its document")
        yield _Element(content[position + 1 : name_end].decode(), kind, position, name_end + 1, end)
        position = end


def _value_size(content: bytes, kind: int, start: int) -> int:
    if kind in _FIXED_SIZES:
        return _FIXED_SIZES[kind]
    if kind in _UNCOUNTED_SIZES:
        return _length_at(content, start) + _UNCOUNTED_SIZES[kind]
    raise ValueError(f"a BSON field has the unknown type {kind:#04x}")


def _length_at(content: bytes, start: int) -> int:
    return int.from_bytes(content[start : start + _LENGTH.size], "little")
