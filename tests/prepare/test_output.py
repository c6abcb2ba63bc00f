import hashlib
import shutil
import tarfile
import zipfile

import py7zr
import pytest

from mlebench_hub.datadir.layout import Tree
from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.output import SideFolder
from support.preparing import contents_of, put, zip_of

MEMBERS = {"in/b": b"bee", "in/a": b"ay", "in/empty": b""}


@pytest.fixture
def raw(tmp_path):
    return Source(put(tmp_path / "raw.zip", zip_of(MEMBERS)), tmp_path)


def new_output(root):
    root.mkdir()
    return Output(*(SideFolder(Tree(root), side, root) for side in ("public", "private")))


def extract(archive, folder):
    if archive.suffix == ".7z":
        py7zr.unpack_7zarchive(archive, folder)
    elif archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        with tarfile.open(archive, "r:") as tar:
            tar.extractall(folder)
    return contents_of(folder)


def test_every_file_is_recorded_in_sorted_order(raw, tmp_path):
    side = new_output(tmp_path / "tree").public
    side.copy(raw.glob("in/*"), into="x")
    side.copy({"x.renamed": raw.file("in/b")})
    side.write_text("x/b", "written over the copy")
    side.write_json("a.json", {"é": 1})
    side.mkdir("hollow")
    with side.archive("y.zip") as archive:
        archive.copy(raw.file("in/a"))

    records = list(side.finish(lambda _: None))

    found = contents_of(tmp_path / "tree" / "public")
    assert records == [
        (path, len(content), hashlib.sha256(content).hexdigest())
        for path, content in sorted(found.items())
    ]
    assert sorted(found) == ["a.json", "x.renamed", "x/a", "x/b", "x/empty", "y.zip"]
    assert found["x/b"] == b"written over the copy"
    assert found["a.json"] == b'{"\\u00e9": 1}'
    assert (tmp_path / "tree" / "public" / "hollow").is_dir()


@pytest.mark.parametrize("name", ["out.zip", "out.tar.gz", "out.7z"])
def test_an_archive_opens_with_its_library_and_ignores_the_order_of_copies(name, raw, tmp_path):
    for run, files in enumerate([raw.glob("in/*"), raw.glob("in/*")[::-1]]):
        with new_output(tmp_path / str(run)).private.archive(name) as archive:
            archive.mkdir("hollow")
            archive.write_text("note.txt", "hello")
            archive.copy(files, into="in")
    first, second = (tmp_path / run / "private" / name for run in "01")

    assert extract(first, tmp_path / "opened") == {**MEMBERS, "note.txt": b"hello"}
    assert (tmp_path / "opened" / "hollow").is_dir()
    assert first.read_bytes() == second.read_bytes()
    assert first.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("compress", [False, True])
def test_a_zip_is_compressed_on_request(compress, raw, tmp_path):
    with new_output(tmp_path / "tree").public.archive("out.zip", compress=compress) as archive:
        archive.copy(raw.file("in/a"))

    with zipfile.ZipFile(tmp_path / "tree" / "public" / "out.zip") as written:
        assert (written.getinfo("a").compress_type == zipfile.ZIP_DEFLATED) == compress


def test_a_zip_spends_no_time_on_shrinking_jpegs(tmp_path):
    (tmp_path / "pictures").mkdir()
    for name in ("a.jpg", "b.txt"):
        (tmp_path / "pictures" / name).write_bytes(bytes(1000))
    with new_output(tmp_path / "tree").public.archive("out.zip") as archive:
        archive.copy(Source(tmp_path / "pictures", tmp_path).tree())

    with zipfile.ZipFile(tmp_path / "tree" / "public" / "out.zip") as written:
        jpeg, text = written.infolist()
        assert written.read(jpeg) == written.read(text)
    assert jpeg.compress_type == zipfile.ZIP_DEFLATED
    assert text.compress_size < 1000 < jpeg.compress_size
