"""Our zip reader against `zipfile`."""

import io
import random
import zipfile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.errors import DataError
from mlebench_hub.prepare.storage import ZipStorage
from support.preparing import zip_of

NAMES = st.lists(st.text("abé√漢 _", min_size=1, max_size=4), min_size=1, max_size=3).map("/".join)
CONTENTS = st.builds(bytes.__mul__, st.binary(max_size=40), st.sampled_from([1, 500]))


class Pipe(io.BytesIO):
    """Where `zipfile` cannot seek, it writes data descriptors."""

    def seek(self, *_):
        raise OSError


def build(members, method, zip64, descriptors, comment=b""):
    stream = Pipe() if descriptors else io.BytesIO()
    limit = -1 if zip64 else zipfile.ZIP64_LIMIT
    with patch.object(zipfile, "ZIP64_LIMIT", limit), zipfile.ZipFile(stream, "w") as archive:
        archive.comment = comment
        archive.writestr("folder/", b"")
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.comment, member.extra = comment, b"\xfe\xca\x02\x00hi"
            archive.writestr(member, content, method)
    return stream.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("zips") / "some.zip"

    def read(content):
        path.write_bytes(content)
        storage = ZipStorage(path, path.name)
        found = {name: b"".join(storage.blocks(n)) for n, name in enumerate(storage.paths)}
        assert list(found) == sorted(found)
        assert [storage.size(n) for n in range(len(found))] == list(map(len, found.values()))
        return found

    return read


def read_with_zipfile(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}


@given(
    members=st.dictionaries(NAMES, CONTENTS, max_size=6),
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    zip64=st.booleans(),
    descriptors=st.booleans(),
    comment=st.binary(max_size=30),
    prefix=st.binary(max_size=10),
)
def test_any_zip_reads_as_with_zipfile(read, members, method, zip64, descriptors, comment, prefix):
    content = prefix + build(members, method, zip64, descriptors, comment)

    assert read(content) == members


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("descriptors", [False, True])
def test_a_damaged_zip_gives_the_same_bytes_or_an_error(read, method, zip64, descriptors):
    members = {"a/one": b"some text " * 9, "empty": b"", "twö": random.Random(0).randbytes(30)}
    content = build(members, method, zip64, descriptors)
    cuts = [content[:end] for end in range(len(content))]
    changes = [
        content[:place] + bytes([byte]) + content[place + 1 :]
        for place, old in enumerate(content)
        for byte in (old ^ 1, old ^ 0x80, 0xFF)
    ]
    refused = 0
    for damaged in cuts + changes:
        try:
            found = read(damaged)
        except DataError:
            refused += 1
        else:
            assert found == members or found == read_with_zipfile(damaged)

    assert refused > len(cuts)


def test_old_names_are_code_page_437(read):
    content = zip_of({"caf#": b"1"}).replace(b"caf#", b"caf\x82")

    assert read(content) == read_with_zipfile(content) == {"café": b"1"}


def test_of_two_members_with_one_name_the_later_wins(read):
    content = zip_of({"name1": b"first", "name2": b"second"}).replace(b"name2", b"name1")

    assert read(content) == read_with_zipfile(content) == {"name1": b"second"}


def test_a_large_member_comes_in_small_blocks(tmp_path):
    content = random.Random(0).randbytes(3 << 20) + bytes(30 << 20)
    (tmp_path / "big.zip").write_bytes(zip_of({"big": content}, zipfile.ZIP_DEFLATED))

    blocks = list(ZipStorage(tmp_path / "big.zip", "big.zip").blocks(0))

    assert b"".join(blocks) == content
    assert max(map(len, blocks)) <= 4 << 20
