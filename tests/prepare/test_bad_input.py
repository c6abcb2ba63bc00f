"""Damaged and unsafe raw data, through the real engine."""

import gzip
import io
import random
import tarfile
import zipfile

import py7zr
import pytest

from support.preparing import contents_of, names_in, put, toy_members, zip_of

MEMBERS = toy_members()
GOOD = zip_of(MEMBERS)
NOISE = {name: random.Random(name).randbytes(3000) for name in "abc"}


def tar_of(members, kind=tarfile.REGTYPE):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(data), kind, "../outside"
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def seven_zip_of(members):
    content = io.BytesIO()
    with py7zr.SevenZipFile(
        content, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]
    ) as seven:
        for number, (name, data) in enumerate(members.items()):
            seven.writestr(data, str(number))
            seven.header.files_info.files[-1]["filename"] = name  # py7zr writes only safe names
    return content.getvalue()


def flipped(content, position):
    damaged = bytearray(content)
    damaged[position] ^= 0x55
    return bytes(damaged)


PACKERS = {
    "in.zip": zip_of,
    "in.tar": tar_of,
    "in.tar.gz": lambda members: gzip.compress(tar_of(members)),
    "in.7z": seven_zip_of,
}


@pytest.fixture
def refusal(toy, tmp_path):
    """Redo a finished task from a bad zip. Returns the message, having checked that all is kept."""

    def run(content):
        before = contents_of(tmp_path) | {"data/toy/toy.zip": content}
        toy.zip.write_bytes(content)
        outcome = toy.prepare(force=True)
        assert outcome.status == "failed"
        after = {path: data for path, data in contents_of(tmp_path).items() if ".pyc" not in path}
        assert after == {path: data for path, data in before.items() if ".pyc" not in path}
        assert names_in(toy.root) == ["prepared", "toy.zip"]
        return outcome.message

    toy.prepare()
    return run


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "cut short, or not a zip"),
        (b"<html>Not found</html>", "cut short, or not a zip"),
        (GOOD[:-1], "cut short"),
        (GOOD[: len(GOOD) // 2], "cut short"),
        (GOOD[10:], "cut short"),
        (zip_of({"other.csv": b"a\n1\n"}), "is missing 'train.csv'"),
        (zip_of({**MEMBERS, "train.csv": b"a,b\n1,2\n3,4\n"}), "line 8: KeyError: 'id'"),
        (zip_of({**MEMBERS, "train.csv": b"id,label\n"}), "cannot be split"),
        (zip_of({**MEMBERS, "train.csv": b"id,label\n\xff,1\n"}), "not in the encoding UTF-8"),
        (zip_of(dict(list(MEMBERS.items())[:-1])), "is missing 'train/7.bin'"),
        (GOOD.replace(b"picture 3", b"picture 9"), "'train/3.bin' fails its CRC"),
        (GOOD.replace(b"5,1", b"5,0"), "'train.csv' fails its CRC"),
        (zip_of(MEMBERS, zipfile.ZIP_BZIP2), "Unpack the zip into the task's raw/"),
        (zip_of({**MEMBERS, "../../outside": b"x"}), "unsafe"),
        (zip_of({**MEMBERS, "train/../../outside": b"x"}), "unsafe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_zip_is_refused_and_the_earlier_tree_kept(content, words, refusal):
    assert words in refusal(content)


@pytest.mark.parametrize("name", PACKERS)
@pytest.mark.parametrize("path", ["../../../outside", "a/../../outside", "{}/outside"])
def test_no_path_leaves_a_nested_archive(name, path, toy, refusal, tmp_path):
    toy.extend_recipe(f"out.public.copy(raw.archive({name!r}).tree())")
    nested = PACKERS[name]({"fine": b"1", path.format(tmp_path): b"2"})

    assert "unsafe" in refusal(zip_of({**MEMBERS, name: nested}))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_tar_may_hold_only_plain_files(kind, toy, refusal):
    toy.extend_recipe("raw.archive('in.tar')")

    assert "not a plain file" in refusal(zip_of({**MEMBERS, "in.tar": tar_of({"a": b""}, kind)}))


@pytest.mark.parametrize("name", PACKERS)
def test_a_nested_archive_is_read_whole_or_refused(name, toy, refusal):
    toy.extend_recipe(f"out.public.copy(raw.archive({name!r}).tree(), into='nested')")
    good = PACKERS[name](NOISE)
    toy.zip.write_bytes(zip_of({**MEMBERS, name: good}))
    toy.prepare(force=True)
    assert contents_of(toy.prepared / "public" / "nested") == NOISE

    in_second_header = 3600  # a plain tar has checksums of its headers only
    for bad in (good[:in_second_header], good[:5000], flipped(good, in_second_header), b"junk"):
        assert "is damaged" in refusal(zip_of({**MEMBERS, name: bad}))


def test_a_recipe_cannot_write_outside_its_side(toy, refusal):
    toy.extend_recipe("out.public.write_text('../private/leak', '')")

    assert "unsafe" in refusal(GOOD)


def test_the_users_raw_folder_is_preferred_and_kept(toy):
    for name, content in toy_members(4).items():
        put(toy.root / "raw" / name, content)

    assert toy.prepare().files == 4 + 4
    toy.extend_recipe("raise ValueError('no')")
    assert toy.prepare(force=True, keep_raw=True).status == "failed"
    assert contents_of(toy.root / "raw") == toy_members(4)


def test_no_label_is_open_to_other_users(toy):
    (toy.root / "raw" / "empty").mkdir(parents=True)
    toy.prepare(keep_raw=True)

    assert contents_of(toy.root / "raw") == MEMBERS
    private = [*toy.prepared.glob("private*"), *toy.prepared.glob("private/*"), toy.root / "raw"]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}
