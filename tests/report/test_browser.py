"""The report's page in a real Chromium, which all of these tests share."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from mlebench_hub import compare_runs, report_systems
from support.gradings import AWKWARD, BIO8, entry, graded, write, write_audit, write_example

CHROMIUM = shutil.which("chromium")
pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(
        not CHROMIUM and not os.environ.get("MLEBENCH_HUB_REQUIRE_SHARED"),
        reason="needs chromium on PATH",
    ),
]
PAGES = ("one", "many", "comparison")

# For each visible text: its size, its right edge, and its contrast with what lies behind it.
MEASURE = """() => {
    const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const luminance = colours => {
        for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
            .map(x => x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const layers = one =>
        one ? [...layers(one.parentElement), getComputedStyle(one).backgroundColor] : [];
    const hasText = one => [...one.childNodes].some(n => n.nodeType === 3 && n.data.trim());
    const shown = [...document.body.querySelectorAll(":not(title)")]
        .filter(one => hasText(one) && one.checkVisibility());
    return shown.map(one => {
        const style = getComputedStyle(one), isDrawn = one instanceof SVGElement;
        const disc = one.closest(".point")?.querySelector("circle");
        const back = luminance(disc ? [getComputedStyle(disc).fill] : layers(one));
        const front = luminance([isDrawn ? style.fill : style.color]);
        return {
            text: one.textContent, isDrawn, back,
            size: parseFloat(style.fontSize) * (isDrawn ? one.getScreenCTM().a : 1),
            right: one.getBoundingClientRect().right,
            contrast: Math.max(back / front, front / back),
        };
    });
}"""
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(one => one.scrollWidth > one.clientWidth).map(one => one.closest("section, html").id)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    ours = write_example(folder / "ours")
    write(ours / "awkward.json", [graded(text, 0.85, note=text, seed=1) for text in AWKWARD])
    write(ours / "bio8.json", [entry(task, "gold", seed=1) for task in BIO8[:4]])
    write_audit(
        ours / "audit.json", competition_id=BIO8[0], submission_path="submission.csv", seed=1
    )
    sides = {"ours": ours}
    for cost, name in enumerate(AWKWARD[:2]):
        facts = {"agent": name, "status": "finished", "cost_usd": 99**cost}
        sides[name] = write(folder / f"{cost}.json", [entry(BIO8[cost], "gold", facts=facts)])
    many = report_systems(sides, subsets=["lite", "bio8", "custom"], data_dir=folder)
    results = [many.systems[0], many, compare_runs(ours, sides[AWKWARD[0]], subsets="bio8")]
    for name, result in zip(PAGES, results, strict=True):
        (folder / f"{name}.html").write_text(result.render("html"), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=options)
        page = browser.new_page(offline=True)
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture
def visit(tab, folder):
    """Open a page. It may ask for nothing but itself, and may cause no message or dialog."""
    events, opened = [], []

    def record(event):
        events.append(getattr(event, "url", event))

    def open_page(name, width=1280, scheme="light", media="screen"):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme, media=media)
        opened.append((folder / f"{name}.html").as_uri())
        tab.goto(opened[-1])
        return tab

    kinds = ("request", "console", "pageerror", "dialog")
    for kind in kinds:
        tab.on(kind, record)
    yield open_page
    for kind in kinds:
        tab.remove_listener(kind, record)
    assert events == opened


def first_column(page, section):
    return page.locator(f"#{section} tbody tr:visible > th").all_inner_texts()


def test_the_first_screen_answers_three_questions_and_text_stays_text(visit):
    page = visit("one")
    questions = page.locator(".answers h2").all_inner_texts()
    assert questions == ["How good?", "Compared with whom?", "How sure?"]
    assert page.evaluate("document.querySelector('.answers').getBoundingClientRect().bottom") < 500
    assert page.evaluate(OVERFLOWING) == []
    assert set(AWKWARD[:7]) <= set(first_column(page, "scores"))
    assert page.title() == "Medal report" and page.locator("img, script").count() == 1


def test_tasks_are_searched_and_sorted_under_a_header_that_stays(visit):
    page = visit("one")
    page.fill("#scores input", "MADE-UP  counts")
    assert first_column(page, "scores") == ["made-up-cell-counts"]
    assert page.inner_text("#scores output") == "1 of 20 rows"
    page.fill("#scores input", "made-up")
    for is_descending in (True, False):
        page.click("#scores thead >> text=Seed 2")
        *cells, last = page.locator("#scores tbody tr:visible > :nth-child(4)").all_inner_texts()
        scores = [float(cell.split()[0]) for cell in cells]
        assert scores == sorted(scores, reverse=is_descending) and last == "invalid"
    page.fill("#scores input", "")
    page.set_viewport_size({"width": 1280, "height": 400})
    offset = """box => {
        box.scrollTop = 100;
        const top = one => one.getBoundingClientRect().top;
        return [box.scrollTop, Math.round(top(box.querySelector("thead")) - top(box))];
    }"""
    assert page.eval_on_selector("#scores .scroll", offset) == [100, 0]


@pytest.mark.parametrize("name", PAGES)
def test_a_phone_in_dark_mode_shows_everything_legibly(visit, name):
    page = visit(name, width=390, scheme="dark")
    assert page.evaluate(OVERFLOWING) == []
    texts = page.evaluate(MEASURE)
    assert texts[0]["back"] < 0.1 and any(text["isDrawn"] for text in texts)
    assert [text for text in texts if text["size"] < 11 or text["right"] > 390] == []
    assert [text for text in texts if text["contrast"] < 4.5] == []


@pytest.mark.parametrize("name", PAGES[:2])
def test_print_is_light_and_whole_and_has_the_evidence(visit, name):
    page = visit(name, width=700, scheme="dark", media="print")
    page.evaluate("for (const one of document.querySelectorAll('details')) one.open = false")
    assert page.evaluate(OVERFLOWING) == []
    texts = page.evaluate(MEASURE)
    assert texts[0]["back"] > 1 and "a = 1" in [text["text"] for text in texts]
    assert [text for text in texts if text["contrast"] < 4.5] == []


def test_the_page_is_whole_without_its_script(tab, folder):
    page = tab.context.browser.new_page(java_script_enabled=False, offline=True)
    page.goto((folder / "one.html").as_uri(), timeout=120_000)
    assert len(first_column(page, "scores")) == 20 and not page.locator("input, button").count()
    page.close()
