"""Made-up grading reports. `python -m support.gradings DIR`, run in tests/, writes an example."""

import json
import random
import sys
from dataclasses import asdict
from pathlib import Path
from statistics import NormalDist

from mlebench_hub import get_task, list_tasks
from mlebench_hub.catalog import Thresholds
from mlebench_hub.catalog.medals import MEDALS, is_better

BIO8 = [task.id for task in list_tasks(subsets="bio8")]
OWN_THRESHOLDS = Thresholds(gold=0.9, silver=0.8, bronze=0.7, median=0.5)
AWKWARD = [
    '<script>document.title="ran"</script>',
    '"><img src=x onerror=alert(1)></svg>',
    r"$\frac{$ and $x^2$",
    r"\input{other} 100% #1 & a_b ~^ }",
    "[link](other.html) | **b** `c` &amp;",
    "=1+1",
    "naïve þ 数据 🙂",
    "two\nlines \x1b[31m\x00",
]


def graded(task_id, score, thresholds=OWN_THRESHOLDS, lower_is_better=False, **more):
    """An entry in the reference's format, for a task of any name."""
    scored = score is not None and thresholds is not None
    medal = thresholds.medal(score, lower_is_better) if scored else None
    limits = asdict(thresholds) if thresholds else dict.fromkeys([*MEDALS, "median"])
    return {
        "competition_id": task_id,
        "score": score,
        **{f"{name}_threshold": limit for name, limit in limits.items()},
        "any_medal": medal is not None,
        **{f"{name}_medal": medal == name for name in MEDALS},
        "above_median": scored and is_better(score, thresholds.median, lower_is_better),
        "submission_exists": True,
        "valid_submission": score is not None,
        "is_lower_better": lower_is_better,
        "created_at": "2026-01-01T00:00:00",
        "submission_path": "submission.csv",
        **more,
    }


def entry(task_id, result, **more):
    """An entry for a task of the benchmark: a score, None, or the name of a threshold."""
    task = get_task(task_id)
    score = getattr(task.thresholds, result) if isinstance(result, str) else result
    return graded(task.id, score, task.thresholds, task.lower_is_better, **more)


def write(path, entries, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"competition_reports": entries, **more}, indent=2))
    return path


def write_audit(path, **run):
    flag = {"kind": "plagiarism", "message": "=Copied <b>", "evidence": [{"text": "a = 1"}]}
    blank = dict.fromkeys(["run_id", "submission_path", "seed", "attempt"])
    findings = {"flags": [flag], "not_checked": [{"kind": "network", "reason": ""}], "passed": []}
    runs = [{"competition_id": "t", **blank, **findings, **run}]
    path.write_text(json.dumps({"kind": "audit", "runs": runs, "errors": []}))


def write_example(folder, seed=0):
    """Three seeds of eight tasks that do not exist, with snapshots and one invalid run."""
    names = ["bird-calls", "cell-counts", "crop-yields", "essay-grades"]
    names += ["house-prices", "river-levels", "road-signs", "star-spectra"]
    chance = random.Random(seed)
    skills = {name: chance.uniform(0.42, 0.95) for name in names}
    for run in (1, 2, 3):
        entries = []
        for name, skill in skills.items():
            score = round(min(chance.gauss(skill, 0.06), 0.99), 5)
            hours = sorted(chance.uniform(0.5, 24) for _ in range(3))
            snapshots = [
                {"elapsed_seconds": 3600 * hour, "score": score - 0.08 * (2 - step)}
                for step, hour in enumerate(hours)
            ]
            more = {"snapshots": snapshots, "medal_share": NormalDist(0.7, 0.07).cdf(score)}
            entries.append(graded(f"made-up-{name}", score, seed=run, **more))
        if run == 2:
            entries[3] = graded("made-up-essay-grades", None, seed=run, error="It lacks 12 ids.")
        write(folder / f"seed-{run}.json", entries)
    return folder


if __name__ == "__main__":
    write_example(Path(sys.argv[1]))
