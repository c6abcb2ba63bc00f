"""Archives inside the raw data, which are read in place."""

import io
import random
import tarfile
import zipfile

import pytest

from mlebench_hub.errors import DataError
from mlebench_hub.prepare import Source, nested
from support.preparing import contents_of, put, zip_of

AS_TEXT = bytes(ord("a") + byte % 8 for byte in range(256))
MEMBERS = {
    f"{n % 3}/{'long' * n}.jpg": random.Random(n)
    .randbytes(size)
    .translate(AS_TEXT if n % 2 else None)
    for n, size in enumerate([0, 1, 1_200_000, *range(1000, 100_000, 3000)])
}
INNER = ["stored.zip", "deflated.zip", "a.tar", "a.tar.gz"]
OUTER = {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}


def archive_of(name):
    if name.endswith(".zip"):
        return zip_of(MEMBERS, OUTER[name.removesuffix(".zip")])
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:" + name.partition(".tar")[2][1:]) as archive:
        for path, member in MEMBERS.items():
            header = tarfile.TarInfo(f"./{path}")
            header.size = len(member)
            archive.addfile(header, io.BytesIO(member))
    return content.getvalue()


def read_all(location, name, scratch):
    scratch.mkdir(exist_ok=True)
    files = list(Source(location, scratch).archive(name).tree().items())
    random.Random(0).shuffle(files)
    return {path: file.read_bytes() for path, file in files}


@pytest.fixture(autouse=True)
def small_archives_stream(monkeypatch):
    monkeypatch.setattr(nested, "MIN_STREAMED_SIZE", 1000)


@pytest.mark.parametrize("outer", [*OUTER, "folder"])
@pytest.mark.parametrize("name", INNER)
def test_members_are_read_in_any_order_without_scratch(name, outer, tmp_path):
    if outer == "folder":
        location = put(tmp_path / "raw" / name, archive_of(name)).parent
    else:
        members = {"before": b"x", name: archive_of(name), "later": b"y"}
        location = put(tmp_path / "raw.zip", zip_of(members, OUTER[outer]))

    assert read_all(location, name, tmp_path / "scratch") == MEMBERS
    assert contents_of(tmp_path / "scratch") == {}


@pytest.mark.parametrize(("name", "files"), [("stored.zip", 1), ("a.tar.gz", 1), ("a.tar.bz2", 36)])
def test_what_would_stream_slowly_or_not_at_all_goes_to_scratch(name, files, tmp_path, monkeypatch):
    monkeypatch.setattr(nested, "MIN_STREAMED_MEMBER_SIZE", 10**6)
    location = put(tmp_path / "raw.zip", zip_of({name: archive_of(name)}, zipfile.ZIP_DEFLATED))

    assert read_all(location, name, tmp_path / "scratch") == MEMBERS
    assert len(contents_of(tmp_path / "scratch")) == files


@pytest.mark.parametrize("outer", OUTER)
@pytest.mark.parametrize("name", INNER)
def test_damage_is_reported(name, outer, tmp_path, capfd):
    whole = zip_of({name: archive_of(name)}, OUTER[outer])
    for position in (31, len(whole) // 3, len(whole) // 2 + 77):
        damaged = whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :]

        with pytest.raises(DataError, match="is damaged"):
            read_all(put(tmp_path / "raw.zip", damaged), name, tmp_path / "scratch")
    assert capfd.readouterr().err == ""
