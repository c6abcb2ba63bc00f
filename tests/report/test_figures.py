"""Seeds, subsets and standings, on reports small enough to work out by hand."""

import pytest

from mlebench_hub import MLEBenchHubError, build_report, compare_runs, get_task, list_tasks
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun
from support.gradings import BIO8, entry, graded, write

GOLD, NONE = 0.95, 0.1
LEAF = "leaf-classification"  # lower is better


@pytest.fixture
def report_of(tmp_path, data_dir):
    """Report on files that hold the given lists of entries."""

    def build(*files, **options):
        paths = [write(tmp_path / f"{n}.json", entries) for n, entries in enumerate(files)]
        return build_report(paths, data_dir=data_dir, **options)

    return build


def medals(report):
    return report.subsets[0].figures.rates["any_medal"].per_seed


def kinds(report):
    return {warning.kind for warning in report.warnings}


def names(report):
    return [subset.name for subset in report.subsets]


def test_seeds_go_by_position_in_the_plain_order_of_the_paths(tmp_path):
    write(tmp_path / "group2.json", [graded("t", NONE), graded("u", GOLD)])
    write(tmp_path / "group10.json", [graded("t", GOLD)])
    padded = build_report([tmp_path / "group2.json", tmp_path / "group10.json"])
    assert medals(padded) == [100, 0]  # u's only run moves up to the first seed
    assert padded.subsets[0].figures.padded_runs == 1
    assert {"padded", "few_seeds"} <= kinds(padded)

    trimmed = build_report(tmp_path, pad_missing=False)
    assert medals(trimmed) == [100]
    assert "surplus" in kinds(trimmed)


def test_recorded_seeds_keep_their_place(report_of):
    runs = [graded("t", NONE, seed=7), graded("t", GOLD, seed=0), graded("u", GOLD, seed=7)]
    assert medals(report_of(runs)) == [50, 50]
    assert report_of(runs, pad_missing=False).subsets[0].figures.seeds == [7]
    assert report_of(runs, max_seeds=1).subsets[0].figures.seeds == [0]
    refused = report_of(runs[1:], pad_missing=False).subsets[0]
    assert refused.refusal.reason == "no_common_seed"


@pytest.mark.parametrize("later", [{"attempt": 2}, {"created_at": "2026-02-01T00:00:00"}])
def test_a_rerun_replaces_its_own_seed_even_if_it_is_worse(report_of, later):
    first = [graded("t", GOLD, seed=1, attempt=1), graded("t", GOLD, seed=2)]
    report = report_of([graded("t", NONE, seed=1, attempt=1) | later], first)
    assert medals(report) == [0, 100]
    assert "replaced" in kinds(report)


def test_runs_without_a_seed_take_the_free_ones(report_of):
    seeded = [graded("t", GOLD, seed=0), graded("t", GOLD, seed=5), graded("u", NONE, seed=0)]
    report = report_of(seeded, [graded("u", GOLD), graded("u", NONE)])
    assert report.subsets[0].figures.seeds == [0, 5, 6]
    assert medals(report) == [50, 100, 0]
    assert "mixed_seeding" in kinds(report)


def test_a_task_without_a_run_stays_in_the_denominator(report_of):
    runs = [entry(BIO8[0], "gold")]
    assert medals(report_of(runs, subsets="BIO8")) == [12.5]
    refused = report_of(runs, subsets="bio8", pad_missing=False).subsets[0]
    assert (refused.figures, refused.refusal.reason) == (None, "missing_tasks")
    assert refused.missing_tasks == BIO8[1:]


def test_stored_medals_are_trusted_and_other_thresholds_are_named(report_of):
    odd = entry(LEAF, 9.0) | {"bronze_threshold": 10.0, "bronze_medal": True, "any_medal": False}
    report = report_of([odd], tasks=LEAF)
    assert medals(report) == [100]
    assert "other_thresholds" in kinds(report)


def test_three_clean_seeds_get_no_warning(report_of):
    assert report_of([entry(LEAF, score) for score in (0.1, 0.2, 0.3)], tasks=LEAF).warnings == []


def test_the_default_subsets_suit_the_runs(report_of):
    standard = ["lite", "medium", "high", "split75"]
    melanoma = report_of([entry("siim-isic-melanoma-classification", "gold")])
    assert names(melanoma) == [*standard, "bio8", "biomedical", "image-classification"]
    assert melanoma.subsets[1].refusal.reason == "no_reports"
    other = report_of([entry("spaceship-titanic", "gold"), graded("mine", GOLD)])
    assert (names(other), other.published) == (["dev", "custom"], None)
    assert "unknown_task" in kinds(other)


def test_names_go_in_any_letter_case_and_all_means_the_75(report_of):
    runs = [entry(LEAF, "gold") | {"competition_id": LEAF.upper()}]
    report = report_of(runs, subsets=["ALL", "Low", "lite"], tasks=LEAF.title())
    assert [subset.figures.task_count for subset in report.subsets] == [75, 22, 1]
    with pytest.raises(MLEBenchHubError, match="Did you mean bio8"):
        report_of(runs, subsets="bio-8")


def test_each_figure_is_also_given_without_the_faulty_tasks(report_of):
    faulty = [
        task
        for task in BIO8
        if {"leak", "grader"} & {one.kind for one in get_task(task, edition="v1").quirks}
    ]
    assert 0 < len(faulty) < 8
    [subset] = report_of([entry(task, "gold") for task in faulty], subsets="bio8").subsets
    assert subset.faulty_tasks == faulty
    assert subset.figures.rates["any_medal"].mean == 12.5 * len(faulty)
    sound = subset.without_faulty_tasks
    assert (sound.task_count, sound.rates["any_medal"].mean) == (8 - len(faulty), 0)


def test_a_run_stands_against_thresholds_and_humans(report_of, data_dir):
    leaderboard = TaskDir(data_dir, LEAF).prepared.leaderboard
    leaderboard.parent.mkdir(parents=True)
    leaderboard.write_text("score\n0\n0.2\n0.5\n0.9\n")
    report = report_of([entry(LEAF, 0.5), entry(LEAF, 0.7)], tasks=LEAF)
    best = report.tasks[0].best
    assert (best.score, best.next_medal, best.to_top, best.percentile) == (0.5, "bronze", 0.5, 50)
    assert best.to_next_medal == pytest.approx(0.5 - get_task(LEAF).thresholds.bronze)
    assert "human teams" in report.render("markdown")

    leaderboard.write_text("points\n1\n")
    assert "unreadable_leaderboard" in kinds(report_of([entry(LEAF, 0.5)], tasks=LEAF))


def test_custom_tasks_bring_their_subsets_and_a_leaderboard_not_of_humans(report_of, tmp_path):
    for name in ("ranked", "unranked", "untried"):
        (folder := tmp_path / "tasks" / name).mkdir(parents=True)
        (folder / "task.toml").write_text('targets = "y"\nmetric = "accuracy"\nsubsets = "Lab"')
    (tmp_path / "tasks" / "ranked" / "leaderboard.csv").write_text("score\n0.5\n0.99\n")
    thresholds = get_task("ranked", task_dirs=tmp_path / "tasks").thresholds
    runs = [graded("ranked", 0.6, thresholds), graded("unranked", 0.6, thresholds=None)]
    report = report_of(runs, task_dirs=tmp_path / "tasks")
    assert names(report) == ["custom", "lab"]
    assert report.subsets[0].missing_tasks == ["untried"]
    assert report.tasks[0].best.percentile == 50
    assert kinds(report) == {"few_seeds", "no_medals", "padded"}
    page = report.render("html")
    assert "no medals defined" in page and "human" not in page


def test_medals_over_time_keep_the_whole_denominator(report_of):
    snapshots = [{"elapsed_seconds": 60, "score": None}, {"elapsed_seconds": 600, "score": GOLD}]
    runs = [graded("t", GOLD, snapshots=snapshots), graded("u", GOLD)]
    figures = report_of(runs).subsets[0].figures
    assert [(one.elapsed_seconds, one.any_medal) for one in figures.over_time] == [
        (60, 0),
        (600, 50),
    ]
    assert figures.runs_with_snapshots == 1


def test_the_published_rows_carry_their_caveats(report_of):
    text = report_of([entry(LEAF, "gold")], subsets=["lite", "all"]).render("markdown")
    assert "| These runs | - | 4.55 ± 0.00 | 1.33 ± 0.00 | - | - | padded |" in text
    assert "| 2026-02-09 | known data leakage; padded |" in text
    assert "| 2025-10-06 | padded in All; no public code |" in text


def test_a_comparison_is_paired_by_task(tmp_path):
    def runs(medalled, seeds):
        return [graded(f"t{n:02}", GOLD if n in medalled else NONE) for n in range(40)] * seeds

    a = write(tmp_path / "a.json", runs(range(26), seeds=3))
    b = write(tmp_path / "b.json", runs([*range(18), 39], seeds=2))
    figures = compare_runs(a, b).subsets[0].figures
    rate = figures.rates["any_medal"]
    assert (rate.a, rate.b, rate.difference) == (65, 47.5, 17.5)
    assert 0 < rate.interval[0] < 17.5 < rate.interval[1] < 35  # unpaired, it would hold zero
    assert (len(figures.won), figures.lost, len(figures.tied)) == (8, ["t39"], 31)

    mirrored = compare_runs(b, a).subsets[0].figures.rates["any_medal"]
    assert mirrored.interval == (-rate.interval[1], -rate.interval[0])
    same = compare_runs(a, a).subsets[0].figures.rates["any_medal"]
    assert same.difference == 0 and -5 < same.interval[0] == -same.interval[1] < 0


@pytest.mark.parametrize(
    ("subsets", "tasks", "leading"),
    [
        (["bio8"], [], ["Bio8"]),
        (["bio8", "lite"], [], ["Lite", "Bio8"]),
        (["bio8"], ["spaceship-titanic"], ["Chosen tasks", "Bio8"]),
    ],
)
def test_a_groups_page_is_about_the_subsets_that_its_tasks_fill(subsets, tasks, leading):
    ids = [task.id for task in list_tasks(tasks, subsets=subsets)]
    scope = Scope(LoadedRuns([GradedRun.model_validate(entry(task, None)) for task in ids]))
    chosen = scope.subsets_within(ids)
    assert [subset.title for subset in chosen][: len(leading)] == leading
    assert all(set(subset.ids) <= set(ids) for subset in chosen)
