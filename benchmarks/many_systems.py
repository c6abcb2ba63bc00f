"""Time `report` on made-up grading reports of many systems, each with 75 tasks and 10 seeds."""

import argparse
import random
import tempfile
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from measure import measure
from mlebench_hub import Grade, GradingReport, Task, list_tasks
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.graders.records import RunFacts, Snapshot, score_fields

SEEDS = 10


def made_up_grade(task: Task, system: int, seed: int, chance: random.Random) -> Grade:
    limits = task.thresholds
    assert limits
    skill = chance.gauss(0.3 + system / 30, 0.5)
    score = round(limits.median + skill * (limits.gold - limits.median), 5)
    facts = RunFacts(
        agent=f"agent-{system // 5}",
        model=f"openai/model-{system % 5}",
        status="finished",
        seconds=chance.uniform(3600, 86_400),
        input_tokens=chance.randrange(10**7),
        output_tokens=chance.randrange(10**6),
        cost_usd=chance.uniform(0, 1.3**system),
    )
    run_id = f"{task.id}_{system}-{seed}"
    return Grade(
        competition_id=task.id,
        submission_exists=True,
        is_lower_better=task.lower_is_better,
        created_at=datetime(2026, 1, 1),
        submission_path=f"/runs/{system}/{run_id}/submission/submission.csv",
        repaired_score=limits.median if task.quirks and seed % 2 else score,
        repair_status="applied",
        run_id=run_id,
        seed=seed,
        snapshots=[
            Snapshot(elapsed_seconds=chance.uniform(0, 86_400), score=score) for _ in range(3)
        ],
        facts=facts,
        **score_fields(score, limits, task.lower_is_better),
        **{f"{name}_threshold": limit for name, limit in asdict(limits).items()},
    )


def write_inputs(folder: Path, systems: int) -> None:
    chance, tasks = random.Random(0), list_tasks(subsets="split75", edition="v1")
    for system in range(systems):
        grades = [made_up_grade(task, system, n, chance) for n in range(SEEDS) for task in tasks]
        GradingReport(competition_reports=grades).save(folder / "runs" / str(system))
    for task in tasks:
        (file := TaskDir(folder / "data", task.id).prepared.leaderboard).parent.mkdir(parents=True)
        file.write_text("score\n" + "".join(f"{rank / 1000}\n" for rank in range(1000)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suffixes", nargs="*", default=["html", "json"], help="of the outputs")
    parser.add_argument("--systems", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch), args.systems)
        for output in (folder / f"report.{suffix}" for suffix in args.suffixes):
            command = ["mlebench-hub", "report", "runs", "--data-dir", "data", "--output"]
            usage = measure([*command, output], folder)
            print(
                f"{output.name}: {usage.wall_s:.1f} s, {usage.cpu_s:.1f} s of CPU, "
                f"{usage.rss_mb:.0f} MB of memory, {output.stat().st_size / 1e6:.1f} MB written"
            )


if __name__ == "__main__":
    main()
