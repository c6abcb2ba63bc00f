"""Looking at packed data with GNU tar, and a recipe that writes in every way."""

import shutil

from support.cases import unpack

EVERY_KIND = """
import random
noise = random.Random(0).randbytes
out.public.mkdir("hollow/inner"), out.public.mkdir("hollow"), out.public.mkdir("train")
out.public.write_bytes("train/0.bin", b"written over a copy")
out.public.write_bytes("twice", b"first"), out.public.write_bytes("twice", b"second")
out.public.write_bytes("empty", b"")
out.public.write_bytes("é" * 60 + "/a long name", noise(100))
with out.public.open("one.bin") as one, out.public.open("two.bin") as two:
    for _ in range(3):
        one.write(noise(600_000)), two.write(noise(500_000))
for name in ("a.zip", "a.7z", "a.tar", "a.tar.gz"):
    with out.public.archive(name, gzipped=name.endswith(".gz")) as archive:
        archive.mkdir("hollow")
        archive.write_bytes("noise", noise(20_000))
        archive.copy(raw.glob("train/*"))
"""


def unpacked(prepared, into):
    """The public side of a packed tree, as someone would get it without our tool."""
    packed, task = prepared / "public.packed", prepared.parent.name
    if (packed / task).is_dir():
        shutil.copytree(packed / task, into / task)
    for shard in packed.glob("*.tar.zst"):
        unpack(shard, into)
    return into / task / "public"


def entries_of(folder):
    """Each file's content, and True for each folder."""
    return {
        str(path.relative_to(folder)): path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }
