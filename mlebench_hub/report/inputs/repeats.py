"""Submissions that were graded more than once, and have no seed that would show it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os.path import normpath

from mlebench_hub.report.inputs.runs import GradedRun


def without_repeats(runs: Sequence[GradedRun]) -> list[GradedRun]:
    """Where one grading report repeats another, the later grade of each submission counts."""
    seen = Counter[object]()
    named_by: defaultdict[object, list[int]] = defaultdict(list)
    shared: defaultdict[tuple[str, str], set[tuple[int, int]]] = defaultdict(set)
    for later in sorted(range(len(runs)), key=lambda at: runs[at].created_at or ""):
        file = runs[later].file
        for name in _names(runs[later]):
            seen[file, name] += 1  # a list may name one path on several lines
            others = named_by[name, seen[file, name]]
            for earlier in others:
                shared[runs[earlier].file, file].add((earlier, later))
            others.append(later)
    repeats = {
        next((at for at in pair if runs[at].seed is None), None)
        for pairs in shared.values()
        if _is_regrading([(runs[earlier], runs[later]) for earlier, later in pairs])
        for pair in pairs
    }
    return [run for at, run in enumerate(runs) if at not in repeats]


def _names(run: GradedRun) -> Iterator[tuple[str, ...]]:
    task = (run.competition_id.lower(), run.edition, run.data_edition or run.edition)
    if run.seed is None or run.has_path:
        yield *task, normpath(run.submission_path or "")
    if run.identity:
        yield *task, "identity", run.identity


def _is_regrading(pairs: Sequence[tuple[GradedRun, GradedRun]]) -> bool:
    """A path alone does not tell: several runs of an agent may have written to the same one."""
    if known := [(a, b) for a, b in pairs if a.identity and b.identity]:
        return any(a.identity == b.identity for a, b in known)
    return any(a.has_path for a, _ in pairs) and all(
        a.score == b.score or len({a.labels_sha256, b.labels_sha256} - {None}) == 2
        for a, b in pairs
    )
