"""Time `prepare --push --clean` against a release's `prepare` and then `push`, in one run.

Both start from one zip, and fill a new pair of repos. The peaks of disk space and of the number of
files are those of the data dir, the temporary folder and the Hub client's cache, without the repos.
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from pathlib import Path

from bench import command_line, scratch_beside
from measure import MB, measure
from sharing import AS_DIGITS, TASK
from workloads import Command

FILES = 200_000


@dataclass
class Peak:
    files: int = 0
    size: int = 0


def write_zip(path: Path, files: int, size: int) -> None:
    """Every other file is random bytes, and the rest random digits."""
    rng = random.Random(0)
    ids = sorted(rng.randbytes(20).hex() for _ in range(files))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, name in enumerate(ids):
            content = rng.randbytes(size).translate(AS_DIGITS if number % 2 else None)
            archive.writestr(f"train/{name}.tif", content)
        rng.shuffle(ids)
        rows = "".join(f"{name},{rng.randrange(2)}\n" for name in ids)
        archive.writestr("train_labels.csv", f"id,label\n{rows}")
        for number in range(files // 10):  # only their number counts
            archive.writestr(f"test/{number}.tif", b"")


@contextmanager
def stand_in_hub(root: Path) -> Iterator[list[str]]:
    """Yields the start of a command that talks to the tests' Hub on loopback."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    hub = import_module("support.hub").Hub()
    hub.start(root)
    settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "hf_write", "HF_HUB_DISABLE_XET": 1}
    settings |= {"HF_HUB_DISABLE_UPDATE_CHECK": 1, "HF_HUB_DISABLE_TELEMETRY": 1}
    settings |= {"MLEBENCH_HUB_REFERENCE_URL": hub.url}
    try:
        yield ["env", "-u", "MLEBENCH_HUB_OFFLINE", *(f"{k}={v}" for k, v in settings.items())]
    finally:
        hub.shutdown()


@contextmanager
def watching(folder: Path) -> Iterator[Peak]:
    peak, ended = Peak(), threading.Event()

    def look() -> None:
        files = size = 0
        for parent, folders, names in os.walk(folder):
            for name in folders + names:
                with suppress(OSError):
                    files, size = files + 1, size + 512 * os.lstat(f"{parent}/{name}").st_blocks
        peak.files, peak.size = max(peak.files, files), max(peak.size, size)

    def watch() -> None:
        while not ended.wait(0.05):
            look()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        ended.set()
        watcher.join()
        look()


def run(steps: list[Command], source: Path, on_hub: bool, is_watched: bool) -> dict[str, float]:
    with scratch_beside(source) as scratch, ExitStack() as stack:
        work, repo = scratch / "work", "lab/bench" if on_hub else str(scratch / "bench")
        (work / "data" / TASK).mkdir(parents=True)
        os.link(source, work / "data" / TASK / f"{TASK}.zip")
        start = stack.enter_context(stand_in_hub(scratch / "hub")) if on_hub else ["env"]
        start.append(f"HF_HOME={work / 'hf'}")
        # A walk of a whole tree would slow down the command that writes it.
        with watching(work) if is_watched else nullcontext() as peak:
            usages = [
                measure([*start, *(repo if word == "REPO" else word for word in step)], work)
                for step in steps
            ]
        if not peak:
            with watching(work) as peak:
                pass
    return {
        "wall": sum(usage.wall_s for usage in usages),
        "cpu": sum(usage.cpu_s for usage in usages),
        "rss": max(usage.rss_mb for usage in usages),
        "disk": (peak.size - source.stat().st_size) / MB,
        "files": peak.files,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cli", type=command_line, default="mlebench-hub")
    add("--old", type=command_line, default="mlebench-hub", help="the command to compare with")
    add("--hub", action="store_true", help="push to a stand-in Hub, and not to a folder")
    add("--files", type=int, default=FILES)
    add("--size", type=int, default=3000, help="of each file, in bytes")
    add("--repeat", type=int, default=3, help="take the fastest of this many")
    args = parser.parse_args()

    where: Command = ["--task", TASK, "--data-dir", "data"]
    prepare: Command = ["prepare", *where, "--skip-verification"]
    ways: dict[str, list[Command]] = {
        "old prepare, push": [[*args.old, *prepare], [*args.old, "push", *where, "--repo", "REPO"]],
        "--push --clean": [[*args.cli, *prepare, "--push", "REPO", "--clean"]],
        "--packed --push": [[*args.cli, *prepare, "--packed", "--push", "REPO"]],
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.zip")
        # In a process of its own, since a command's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_zip, args=[source, args.files, args.size])
        writer.start()
        writer.join()
        print(f"{args.files:,} files, in a zip of {source.stat().st_size / MB:,.0f} MB")
        for _, (name, steps) in product(range(args.repeat), ways.items()):
            runs[name].append(run(steps, source, args.hub, is_watched=len(steps) == 1))

    fastest = {name: min(runs[name], key=lambda one: one["wall"]) for name in ways}
    old = fastest["old prepare, push"]
    print(f"{'':<18} wall s  speed-up   CPU s  speed-up  RSS MB  MB beyond the zip    files")
    for name, one in fastest.items():
        disk, files = (max(each[key] for each in runs[name]) for key in ("disk", "files"))
        print(
            f"{name:<18}{one['wall']:>7.1f}{old['wall'] / one['wall']:>10.2f}{one['cpu']:>8.1f}"
            f"{old['cpu'] / one['cpu']:>10.2f}{one['rss']:>8.0f}{disk:>19,.0f}{files:>9,.0f}"
        )


if __name__ == "__main__":
    main()
