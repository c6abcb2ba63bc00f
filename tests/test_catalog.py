import json
import runpy
from dataclasses import asdict
from typing import get_args, get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub import get_task, list_tasks
from mlebench_hub.catalog import Catalog, Quirk, Thresholds
from mlebench_hub.catalog.leaderboard import read_leaderboard
from mlebench_hub.errors import UsageError
from support.cases import ROOT, SHARED, TASK_IDS, needs_shared

CORRECTED_METRICS = {
    "multi-modal-gesture-recognition": "levenshtein-distance",
    "stanford-covid-vaccine": "mean-column-wise-rmse",
    "ventilator-pressure-prediction": "mean-absolute-error",
}


def members(*subsets):
    return {task.id for task in list_tasks(subsets=subsets)}


def test_the_pages_of_tasks_and_editions_are_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_tasks_page.py"))

    page = script["PAGE"].read_text(encoding="utf-8")
    editions_page = script["EDITIONS_PAGE"].read_text(encoding="utf-8")

    assert page == script["render"](), "Run `python docs/make_tasks_page.py`."
    assert editions_page == script["render_editions"](), "Run `python docs/make_tasks_page.py`."


def test_every_task_has_a_recorded_case_and_code_of_its_own():
    tasks = list_tasks()

    assert sorted(task.id for task in tasks) == TASK_IDS
    assert len({task.code for task in tasks}) == 82


def test_summaries_are_one_short_line():
    for task in list_tasks():
        assert 0 < len(task.summary) < 100 and "\n" not in task.summary, task.id


def test_quirks_are_sentences_of_a_known_kind_and_faults_have_evidence():
    kinds = get_args(get_type_hints(Quirk)["kind"])
    for task in list_tasks():
        for quirk in task.quirks:
            assert quirk.kind in kinds, task.id
            assert quirk.text.endswith("."), task.id
            assert quirk.kind == "note" or quirk.evidence in ("seen", "inferred"), task.id


def test_a_quirks_full_text_says_what_it_rests_on():
    assert Quirk("leak", "It leaks.", "seen").full_text == "It leaks."
    assert Quirk("leak", "It leaks.", "inferred", 7).full_text == (
        "It leaks. (inferred; openai/mle-bench#7)"
    )


def test_only_published_checksums_are_excused():
    excused = [task.published for task in list_tasks() if task.published.unreproducible]

    assert excused
    for published in excused:
        assert published.unreproducible.keys() <= published.md5s.keys()


@pytest.mark.parametrize(
    ("subset", "count"),
    [
        ("all", 82),
        ("split75", 75),
        ("lite", 22),
        ("low", 22),
        ("medium", 38),
        ("high", 15),
        ("systemcard", 30),
        ("dev", 7),
        ("bio8", 8),
        ("biomedical", 12),
    ],
)
def test_subset_counts(subset, count):
    assert len(members(subset)) == count


def test_tiers_and_categories_each_cover_the_benchmark():
    benchmark = members("split75")
    categories = {task.category for task in list_tasks(subsets="split75")}

    assert members("lite") == members("low")
    assert members("low", "medium", "high") == benchmark
    assert members(*categories) == benchmark
    assert sum(len(members(category)) for category in categories) == 75
    assert members("systemcard") < benchmark
    assert members("dev") == members("all") - benchmark


def test_biomedical_members():
    assert members("bio8") == {
        "bms-molecular-translation",
        "ranzcr-clip-catheter-line-classification",
        "rsna-2022-cervical-spine-fracture-detection",
        "rsna-breast-cancer-detection",
        "siim-covid19-detection",
        "siim-isic-melanoma-classification",
        "stanford-covid-vaccine",
        "vinbigdata-chest-xray-abnormalities-detection",
    }
    assert members("biomedical") - members("bio8") == {
        "histopathologic-cancer-detection",
        "osic-pulmonary-fibrosis-progression",
        "rsna-miccai-brain-tumor-radiogenomic-classification",
        "uw-madison-gi-tract-image-segmentation",
    }


@pytest.mark.parametrize("name", ["AI4Code", "ai4code", "AI4CODE", " Ai4code\r\n"])
def test_a_task_is_found_in_any_letter_case(name):
    assert get_task(name).id == "AI4Code"


@pytest.mark.parametrize(
    ("name", "subset"),
    [("Bio8", "bio8"), ("LITE", "lite"), ("Image (Other)", "image-other")],
)
def test_a_subset_is_found_in_any_spelling(name, subset):
    assert members(name) == members(subset)


def test_a_selection_keeps_its_order_and_has_each_task_once():
    chosen = list_tasks(["stanford-covid-vaccine", "AI4Code", "ai4code"], subsets="bio8")

    assert [task.id for task in chosen[:2]] == ["stanford-covid-vaccine", "AI4Code"]
    assert len(chosen) == 9


@pytest.mark.parametrize(
    ("typed", "hinted"),
    [
        ("spaceship-titanc", "spaceship-titanic"),
        ("Melanoma", "siim-isic-melanoma-classification"),
        ("Bio8", "--subset bio8"),
        ("zzzzzz", "mlebench-hub tasks"),
    ],
)
def test_an_unknown_task_gets_a_suggestion(typed, hinted):
    with pytest.raises(UsageError, match=typed) as refusal:
        get_task(typed)

    assert hinted in refusal.value.hint


@pytest.mark.parametrize(("typed", "hinted"), [("meduim", "mean medium"), ("zzzzzz", "split75")])
def test_an_unknown_subset_gets_a_suggestion(typed, hinted):
    with pytest.raises(UsageError, match=typed) as refusal:
        Catalog().subset(typed)

    assert hinted in refusal.value.hint


@pytest.mark.parametrize(
    ("teams", "gold", "silver", "bronze", "median"),
    [
        (1, 1, 1, 1, 1),
        (4, 1, 1, 1, 2.5),
        (9, 1, 1, 3, 5),
        (20, 2, 4, 8, 10.5),
        (99, 9, 19, 39, 50),
        (100, 10, 20, 40, 50.5),
        (249, 10, 49, 99, 125),
        (250, 10, 50, 100, 125.5),
        (499, 10, 50, 100, 250),
        (500, 11, 50, 100, 250.5),
        (999, 11, 50, 100, 500),
        (1000, 12, 50, 100, 500.5),
        (1019, 12, 50, 101, 510),
        (1020, 12, 51, 102, 510.5),
        (5000, 20, 250, 500, 2500.5),
    ],
)
def test_medal_ranks(teams, gold, silver, bronze, median):
    ranks = range(1, teams + 1)  # each team's score is its rank

    assert Thresholds.from_leaderboard(ranks) == Thresholds(gold, silver, bronze, median)


@pytest.mark.parametrize(
    ("score", "medal"),
    [
        (1, "gold"),
        (0.9, "gold"),
        (0.89999, "silver"),
        (0.8, "silver"),
        (0.7, "bronze"),
        (0.69999, None),
    ],
)
def test_equalling_a_threshold_earns_its_medal_in_either_direction(score, medal):
    assert Thresholds(0.9, 0.8, 0.7, 0.5).medal(score, lower_is_better=False) == medal
    assert Thresholds(-0.9, -0.8, -0.7, -0.5).medal(-score, lower_is_better=True) == medal


@given(st.integers(1, 20_000))
def test_a_better_medal_never_takes_a_worse_rank(teams):
    ranks = Thresholds.from_leaderboard(range(1, teams + 1))

    assert 1 <= ranks.gold <= ranks.silver <= ranks.bronze <= ranks.median


@needs_shared
@pytest.mark.parametrize("task_id", TASK_IDS)
def test_the_leaderboard_gives_the_catalog_figures(task_id):
    task = get_task(task_id)

    scores = read_leaderboard(SHARED / "facts" / "leaderboards" / f"{task_id}.csv")

    assert Thresholds.from_leaderboard(scores) == task.thresholds
    assert (len(scores), scores[0]) == (task.teams, task.top_score)
    assert (scores[0] < scores[-1]) == task.lower_is_better


@needs_shared
def test_the_catalog_agrees_with_the_published_facts():
    published = json.loads((SHARED / "facts" / "tasks.json").read_bytes())["tasks"]

    assert members("all") == published.keys()
    for subset in {name for facts in published.values() for name in facts["subsets"]}:
        assert members(subset) == {key for key in published if subset in published[key]["subsets"]}
    for task in list_tasks(edition="v1"):
        facts = published[task.id]
        checksums = facts["checksums"]
        for field in ("name", "category", "size_gb", "lower_is_better", "teams"):
            assert getattr(task, field) == facts[field], task.id
        assert (task.tier, task.top_score) == (facts["complexity"], facts["top1"])
        assert (task.answers, task.sample_submission) == (
            facts["answers"],
            facts["sample_submission"],
        )
        assert task.metric == CORRECTED_METRICS.get(task.id, facts["metric"])
        assert asdict(task.thresholds) == facts["thresholds"]
        assert task.published.zip_md5 == checksums["zip"]
        assert task.published.md5s == {
            f"{side}/{name}": md5
            for side in ("public", "private")
            for name, md5 in checksums[side].items()
        }
        assert task.published.text_sha256s == {
            name: file["sha256"] for name, file in facts["files"].items()
        }
