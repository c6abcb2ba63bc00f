"""The peak memory of `prepare` on the two tasks with the most files, at their real counts.

The tables and the JSON have their real sizes, and each picture is a few made-up bytes. At full
scale, a task needs about 13 GB and 2.5 million inodes in TMPDIR.
"""

import argparse
import json
import multiprocessing
import random
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import command_line
from measure import measure
from workloads import Command

Members = Iterator[tuple[str, Iterable[str]]]


def molecules(rng: random.Random, scale: float) -> Members:
    train, test = (
        [rng.randbytes(6).hex() for _ in range(round(count * scale))]
        for count in (2_424_186, 1_616_107)
    )
    yield "extra_approved_InChIs.csv", ["InChI\nInChI=1S/H2O/h1H2\n"]
    for folder, ids in (("test", test), ("train", train)):
        for id_ in sorted(ids):
            yield f"{folder}/{id_[0]}/{id_[1]}/{id_[2]}/{id_}.png", [id_]
    rows = (f'{id_},"InChI=1S/C{rng.randbytes(rng.randint(30, 86)).hex()},1H3"\n' for id_ in train)
    yield "train_labels.csv", ["image_id,InChI\n", *rows]


def herbarium(rng: random.Random, scale: float) -> Members:
    classes = round(64_500 * scale)
    species = [int(classes * rng.random() ** 2) for _ in range(round(2_257_759 * scale))]
    names = [f"images/{one // 100:03}/{one % 100:02}/{n}.jpg" for n, one in enumerate(species)]
    for number in range(round(243_020 * scale)):
        yield f"test/images/{number // 1000:03}/{number}.jpg", [str(number)]
    for name in sorted(names):
        yield f"train/{name}", [name]
    metadata = {
        "annotations": [
            {"category_id": one, "id": n, "image_id": n, "institution_id": n % 5}
            for n, one in enumerate(species)
        ],
        "categories": [
            {"family": f"Family {n % 451}", "id": n, "name": f"Species {n} L.", "order": "Poales"}
            for n in range(classes)
        ],
        "images": [
            {"file_name": name, "height": 1000, "id": n, "license": 0, "width": 680}
            for n, name in enumerate(names)
        ],
        "info": {"year": 2021},
        "licenses": [{"id": 0, "name": "Made up"}],
    }
    yield "train/metadata.json", json.JSONEncoder(indent=4).iterencode(metadata)


TASKS = {"bms-molecular-translation": molecules, "herbarium-2021-fgvc8": herbarium}


def write_zip(task: str, scale: float, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, pieces in TASKS[task](random.Random(0), scale):
            archive.writestr(zipfile.ZipInfo(name), "".join(pieces))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=" or ".join(TASKS))
    parser.add_argument("--cli", type=command_line, default="mlebench-hub")
    parser.add_argument("--against", type=command_line, help="another release, to compare with")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the count of files")
    parser.add_argument("--edition", default="fixed")
    args = parser.parse_args()

    for task in args.tasks:
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "raw.zip")
            # In another process, because a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=write_zip, args=(task, args.scale, archive))
            writer.start()
            writer.join()
            results = [
                prepare(cli, task, args.edition, archive) for cli in (args.cli, args.against) if cli
            ]
        if args.against:
            (ours, our_files), (theirs, their_files) = results
            print(f"{ours / theirs:.2f} of the other's memory")
            if our_files != their_files:
                raise SystemExit("The prepared files differ.")


def prepare(cli: Command, task: str, edition: str, archive: Path) -> tuple[float, list[str]]:
    """Returns the peak memory, and the digest of each side's files."""
    with tempfile.TemporaryDirectory() as data_dir:
        (folder := Path(data_dir, task)).mkdir()
        (folder / f"{task}.zip").hardlink_to(archive)
        options = ["--task", task, "--edition", edition, "--data-dir", data_dir]
        usage = measure([*cli, "prepare", *options, "--skip-verification"], Path(data_dir))
        stamps = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*/*.stamp.json"))]
        print(
            f"{task}: {sum(stamp['files'] for stamp in stamps):,} files, {usage.rss_mb:.0f} MB of "
            f"memory, {usage.cpu_s:.0f} s of CPU, by {cli[0]}",
            flush=True,
        )
    return usage.rss_mb, [stamp["content"] for stamp in stamps]


if __name__ == "__main__":
    main()
