"""Time an MLE-bench command line on made-up data of real size, and check what it produced.

Each workload also runs a fixed yardstick. `reference.json` holds the reference's time as a multiple
of that yardstick, so the speed-up over the reference can be estimated on a machine without it.
"""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from measure import CommandError, Usage, measure
from workloads import WORKLOADS, Command, Outcome, Workload, outcome_of, stage, yardstick

HERE = Path(__file__).resolve().parent
REFERENCE = HERE / "reference.json"
DATA_SOURCES = ("build.py", "grading_data.py", "made_up.py", "preparing_data.py", "workloads.py")


@dataclass(frozen=True)
class Result:
    wall_s: float
    cpu_s: float
    rss_mb: int
    disk_mb: int | None
    yardsticks: float
    load: float
    outcome: Outcome


def built(name: str, cache: Path, scale: float) -> Path:
    """The workload's folder, made on first use and again when its recipe changes."""
    recipe = b"".join((HERE / source).read_bytes() for source in DATA_SOURCES)
    folder = cache / f"{name}-x{scale:g}" / hashlib.sha256(recipe).hexdigest()[:12]
    if not folder.exists():
        print(f"building {name}", file=sys.stderr)
        shutil.rmtree(folder.parent, ignore_errors=True)
        partial = folder.with_name("partial")
        command: Command = [sys.executable, HERE / "build.py", name, partial, str(scale)]
        subprocess.run(command, check=True)
        partial.rename(folder)
    return folder


@contextmanager
def scratch_beside(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        os.sync()  # or this run pays for the last one's writes
        yield Path(scratch)


def too_few(runs: list[Usage], repeat: int) -> bool:
    """Short runs are noisy, so they are repeated beyond `repeat`: five times, or for 4 seconds."""
    return len(runs) < repeat or (len(runs) < 5 and sum(usage.wall_s for usage in runs) < 4)


def run(cli: Command, workload: Workload, folder: Path, repeat: int) -> Result:
    """The command's fastest run, set against the yardstick's. The two take turns."""
    disk_mb = None
    if workload.action == "prepare":  # a run of its own, not timed
        with scratch_beside(folder) as scratch:
            command = cli + stage(workload, folder, scratch)
            disk_mb = round(measure(command, scratch, watch_disk=True).disk_mb)
    runs: list[Usage] = []
    yardsticks: list[Usage] = []
    outcomes: list[Outcome] = []
    while too_few(runs, repeat) or too_few(yardsticks, repeat):
        if too_few(yardsticks, repeat):
            with scratch_beside(folder) as scratch:
                yardsticks.append(measure(yardstick(workload, folder), scratch))
        if too_few(runs, repeat):
            with scratch_beside(folder) as scratch:
                runs.append(measure(cli + stage(workload, folder, scratch), scratch))
                outcomes.append(outcome_of(workload, scratch, runs[-1].output))
    if any(outcome != outcomes[0] for outcome in outcomes):
        raise CommandError(f"the same input gave different results: {outcomes}")
    best = min(runs, key=lambda usage: usage.wall_s)
    return Result(
        wall_s=round(best.wall_s, 3),
        cpu_s=round(best.cpu_s, 3),
        rss_mb=round(best.rss_mb),
        disk_mb=disk_mb,
        yardsticks=round(best.wall_s / min(usage.wall_s for usage in yardsticks), 3),
        load=round(os.getloadavg()[0], 1),
        outcome=outcomes[0],
    )


def show(label: str, result: Result, remark: str) -> None:
    print(
        f"{label:<21}{result.wall_s:>8.2f}{result.cpu_s:>8.2f}{result.rss_mb:>8}"
        f"{result.disk_mb or '-':>9}{result.yardsticks:>12.2f}{result.load:>6}  {remark}",
        flush=True,
    )


def compare(result: Result, other: Result, speed_up: float) -> str:
    if result.outcome != other.outcome:
        return f"none, WRONG RESULT: got {result.outcome}, wanted {other.outcome}"
    ratios = f"{speed_up:.1f}x; memory {result.rss_mb / other.rss_mb:.2f}x"
    if result.disk_mb and other.disk_mb:
        ratios += f"; disk {result.disk_mb / other.disk_mb:.2f}x"
    return f"{ratios}; same result"


def command_line(text: str) -> Command:
    """Split a command, with its program made absolute because it runs in another folder."""
    program, *arguments = shlex.split(text)
    if not (path := shutil.which(program)):
        raise argparse.ArgumentTypeError(f"no such program: {program}")
    return [Path(path).absolute(), *arguments]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Workloads: " + " ".join(WORKLOADS)
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="any part of a name (default: all)")
    add("--cli", type=command_line, default="mlebench-hub", help="the command to time")
    add("--against", type=command_line, metavar="CMD", help="a second command to compare with")
    add("--scale", type=float, default=1.0, help="multiplies rows and files (default: 1)")
    add("--repeat", type=int, default=1, help="take the fastest of this many runs (default: 1)")
    cache = Path(tempfile.gettempdir(), "mlebench-hub-bench")
    add("--cache", type=Path, default=cache, help="keeps the built data (default: %(default)s)")
    add("--record", action="store_true", help="--cli is the reference: update reference.json")
    args = parser.parse_args()
    for part in args.names:
        if not any(part in name for name in WORKLOADS):
            parser.error(f"no workload matches {part!r}; there are: {', '.join(WORKLOADS)}")
    args.names = [name for name in WORKLOADS if any(part in name for part in args.names or [""])]
    return args


def main() -> int:
    args = parse_arguments()
    reference = json.loads(REFERENCE.read_text()) if REFERENCE.exists() else {"scales": {}}
    recorded = reference["scales"].setdefault(f"{args.scale:g}", {})
    pandas = version("pandas")
    if reference.get("yardstick_pandas", pandas) != pandas and not args.record:
        print(f"note: the yardstick was recorded with pandas {reference['yardstick_pandas']}")
    folders = {name: built(name, args.cache.resolve(), args.scale) for name in args.names}

    print(f"{'workload':<21}  wall s   CPU s  RSS MB  disk MB  yardsticks  load  speed-up")
    failed = False
    for name, folder in folders.items():
        try:
            result = run(args.cli, WORKLOADS[name], folder, args.repeat)
            other = args.against and run(args.against, WORKLOADS[name], folder, args.repeat)
        except CommandError as error:
            print(f"{name:<21}FAILED: {error}", flush=True)
            failed = True
            continue
        if args.record:
            recorded[name] = asdict(result)
            reference["yardstick_pandas"] = pandas
            REFERENCE.write_text(json.dumps(reference, indent=1) + "\n")
            show(name, result, "recorded")
        elif name in recorded:
            known = Result(**recorded[name])
            ratios = compare(result, known, known.yardsticks / result.yardsticks)
            show(name, result, f"estimated speed-up over the reference: {ratios}")
            failed |= result.outcome != known.outcome
        else:
            show(name, result, "NOT CHECKED: nothing is recorded at this scale")
        if other:
            ratios = compare(result, other, other.wall_s / result.wall_s)
            cpu = f"CPU time {result.cpu_s / other.cpu_s:.2f}x"
            show("  --against", other, f"measured speed-up over this: {ratios}; {cpu}")
            failed |= result.outcome != other.outcome
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
