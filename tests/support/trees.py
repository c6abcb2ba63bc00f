"""Small made-up trees to push and pull, and repos made by hand."""

import hashlib
import io
import random
import re
import tarfile

import zstandard

TASK = "spaceship-titanic"
OTHER_TASK = "aerial-cactus-identification"
SECRET = "LABEL-OF-THE-TEST-SET"


def make_tree(data_dir, task=TASK, images=12, first_id=0, image_size=3000):
    """A tree as the reference leaves it, with no stamps."""
    prepared = data_dir / task / "prepared"
    ids = range(first_id, first_id + 5)
    files = {
        "public/sample_submission.csv": "PassengerId,Transported\n"
        + "".join(f"{n}_01,False\n" for n in ids),
        "public/description.md": "Made up.\n",
        "private/test.csv": "PassengerId,Transported,Name\n"
        + "".join(f"{n}_01,True,{SECRET}\n" for n in ids),
    }
    files = {path: text.encode() for path, text in files.items()}
    files |= {
        f"public/images/{n:03}.jpg": random.Random(n).randbytes(image_size) for n in range(images)
    }
    for path, content in files.items():
        (prepared / path).parent.mkdir(parents=True, exist_ok=True)
        (prepared / path).write_bytes(content)
    return prepared


def contents(data_dir, task=TASK, sides=("public", "private")):
    """Every file's digest and every folder, by path under `prepared/`."""
    prepared = data_dir / task / "prepared"
    return {
        path.relative_to(prepared).as_posix(): path.is_dir()
        or hashlib.sha256(path.read_bytes()).digest()
        for side in sides
        for path in (prepared / side).rglob("*")
    }


def downloads(outcome):
    """How many of the repo's files a pull fetched."""
    return int(re.search(r"with (\d+) download", outcome.message)[1])


def tar_zst(members):
    """`members` maps names to bytes, or to a `TarInfo` for a link or the like."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            is_file = isinstance(content, bytes)
            member = tarfile.TarInfo(name) if is_file else content
            member.name, member.size = name, len(content) if is_file else 0
            archive.addfile(member, io.BytesIO(content) if is_file else None)
    return zstandard.compress(packed.getvalue())


def files_by_hand(prepared, side, archive, sums, task=TASK):
    """What someone would upload of one side without our tool."""
    files = {
        f"{task}/{path.relative_to(prepared)}": path.read_bytes()
        for path in (prepared / side).rglob("*")
        if path.is_file()
    }
    if archive:
        files = {f"{task}.tar.zst": tar_zst(files)}
    if sums:
        lines = (
            f"{hashlib.sha256(content).hexdigest()}  ./{path}\r\n"
            for path, content in files.items()
        )
        files["SHA256SUMS"] = "".join(lines).encode()
    return files
