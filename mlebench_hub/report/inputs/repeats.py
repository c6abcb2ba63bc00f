"""Submissions that were graded more than once, and have no seed that would show it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os.path import normpath

from mlebench_hub.report.inputs.runs import GradedRun


def without_repeats(runs: Sequence[GradedRun]) -> list[GradedRun]:
    """Where one grading report repeats another, the later grade of each submission counts."""
    seen = Counter[object]()
    runs_by_key: defaultdict[object, list[int]] = defaultdict(list)
    # For each pair of files, the pairs of runs that may be the same submission.
    shared: defaultdict[tuple[str, str], set[tuple[int, int]]] = defaultdict(set)
    for later in sorted(range(len(runs)), key=lambda index: runs[index].created_at or ""):
        file = runs[later].file
        for key in _keys(runs[later]):
            seen[file, key] += 1  # a list may name one path on several lines
            others = runs_by_key[key, seen[file, key]]
            for earlier in others:
                shared[runs[earlier].file, file].add((earlier, later))
            others.append(later)
    # Of each such pair, the earlier run without a seed is dropped. Seeds are matched later.
    repeats = {
        next((index for index in pair if runs[index].seed is None), None)
        for pairs in shared.values()
        if _is_regrading([(runs[earlier], runs[later]) for earlier, later in pairs])
        for pair in pairs
    }
    return [run for index, run in enumerate(runs) if index not in repeats]


def _keys(run: GradedRun) -> Iterator[tuple[str, ...]]:
    task = (run.competition_id.lower(), run.edition, run.data_edition or run.edition)
    if run.seed is None or run.has_path:
        yield *task, normpath(run.submission_path or "")
    if run.identity:
        yield *task, "identity", run.identity


def _is_regrading(pairs: Sequence[tuple[GradedRun, GradedRun]]) -> bool:
    """Equal paths are no proof, because several runs may have written to the same path."""
    if known := [(a, b) for a, b in pairs if a.identity and b.identity]:
        return any(a.identity == b.identity for a, b in known)
    return any(a.has_path for a, _ in pairs) and all(
        a.score == b.score or len({a.labels_sha256, b.labels_sha256} - {None}) == 2
        for a, b in pairs
    )
