"""The page of each run, and the links to it."""

import os
import re
import shutil
from html import unescape
from urllib.parse import unquote

import pytest

import mlebench_hub
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.groups.folder import open_group
from mlebench_hub.groups.logs import NetworkLog
from mlebench_hub.groups.model_log import ModelCall, ModelLog
from mlebench_hub.groups.records import now
from mlebench_hub.report.pages import update_page
from mlebench_hub.report.run_pages import update_run_pages
from mlebench_hub.runner.attempts.history import begin_next_attempt
from mlebench_hub.runner.sandboxes.result_search import results_in

MARKUP = "<script>alert(1)</script>"
SECRET = "correct-horse-battery"


@pytest.fixture
def run(lab, no_page):
    earlier = os.umask(0o022)
    lab.run('echo "print(7)" > "$CODE_DIR/main.py"; echo hello; submit 3; exit 4')
    yield lab.runs[0]
    os.umask(earlier)


def page_of(run):
    update_run_pages(open_group(run.folder.parent))
    return (run.folder / "run.html").read_text()


def linked_from(page):
    hrefs = re.findall(r'href="([^"#][^"]*)"', page.read_text())
    return {(page.parent / unquote(unescape(href))).resolve(strict=True) for href in hrefs}


def test_a_report_links_to_the_page_of_each_run_from_anywhere(lab, cli):
    lab.run("submit 3", n_seeds=2)
    graded, lost = lab.runs
    assert linked_from(lab.group / "report.html") == {run.folder / "run.html" for run in lab.runs}
    assert linked_from(graded.folder / "run.html") == {lab.group / "report.html"}
    lost.write_record(lost.read_record().model_copy(update={"status": "disk_fault"}))
    moved = shutil.move(lab.root / "runs", lab.root / "a #1 ü%20")
    assert cli("report", moved, "-o", report := lab.root / "out/all.html").returncode == 0
    assert linked_from(report) == set(moved.glob("*/*/run.html"))
    page = next(moved.glob(f"*/{lost.id}/run.html")).read_text()
    assert "Lost: disk fault" in page
    assert "with a score of" not in page


def test_a_page_shows_the_run_and_keeps_what_the_agent_wrote_as_text(lab, run, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", SECRET)
    text = f"{MARKUP}\x1b[31mred\x1b[0m \x1b]0;title\x07{SECRET[:5]}\x1b[1m{SECRET[5:]}"
    (run.folder / "console.log").write_text(f"1%\r50%\rdone\r\n{text}")
    (run.folder / "code" / os.fsdecode(b"<img src=x>\xff\n.py")).write_text(text)
    NetworkLog(run.folder / "network.jsonl").add("<i>.example", 443, allowed=False, reached=False)
    call = ModelCall(time=now(), model="<b>m", route="/", status=200, seconds=1, reply=text)
    (run.folder / "model.jsonl").write_text("damaged\n")
    ModelLog(run.folder, Blanker([])).add(call)
    page = page_of(run)
    assert unescape(page).count(f"{MARKUP}red [secret]") == 3
    assert not re.search("<script|<img|<i>|<b>|\x1b|50%\\s*done", page)
    score = f"with a score of {lab.grades[0]['score']:.10g}"
    for part in ("crashed", "<dd>4</dd>", score, "print(7)", "&lt;i&gt;.example", "<circle"):
        assert part in page
    assert results_in(shutil.copyfile(run.folder / "run.html", lab.root / "notes.txt"))


def test_links_special_files_and_closed_files_stay_off_the_page(lab, run):
    code = run.folder / "code"
    (code / "closed").mkdir(mode=0o700)
    for path in (lab.root / "outside", code / "key.py", code / ".env", code / "closed/private.py"):
        path.write_text("private")
    (code / "key.py").chmod(0o640)
    (code / "link.py").symlink_to(lab.root / "outside")
    (run.folder / "logs").rmdir()
    (run.folder / "logs").symlink_to(lab.root)
    os.mkfifo(code / "pipe.py")
    page = page_of(run)
    assert all(name in page for name in ("key.py", "link.py", "pipe.py", "print(7)"))
    assert not re.search("private|outside", page)
    (code / "main.py").chmod(0o600)
    assert "print(7)" not in page_of(run)
    (run.folder / "run.json").chmod(0o600)  # as with a umask of 077
    assert "print(7)" in page_of(run)
    assert (run.folder / "run.html").stat().st_mode & 0o077 == 0


def test_a_huge_run_has_a_small_page_without_half_of_a_secret(run, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", SECRET)
    with (run.folder / "console.log").open("w") as log:
        log.write("first words" + SECRET * 3000)
        log.seek(1 << 30)
        log.write(SECRET * 9000 + "last words")
    for number in range(2100):
        (run.folder / f"code/{number}.txt").write_text("<" * 4000)
    call = ModelCall(time=now(), model="m", route="/", status=200, seconds=1, prompt="p" * 9000)
    calls = (call.model_copy(update={"reply": f"reply {n}."}) for n in range(600))
    (run.folder / "model.jsonl").write_text("".join(f"{one.model_dump_json()}\n" for one in calls))
    page = page_of(run)
    assert len(page) < 700_000
    for part in ("first words", "last words", "1.1 GB", "reply 0.", "reply 599.", "not complete"):
        assert part in page
    assert not re.search("correct|horse|battery", page)


def test_a_page_is_written_again_only_if_it_would_change(lab, run, monkeypatch):
    (run.folder / "console.log").write_text(SECRET)
    page_of(run)
    written = (run.folder / "run.html").stat().st_ino
    mlebench_hub.grade_submissions(lab.group).save(lab.group)
    page_of(run)
    assert (run.folder / "run.html").stat().st_ino == written
    monkeypatch.setenv("MY_API_KEY", SECRET)
    assert SECRET not in page_of(run)
    (run.folder / "submission/submission.csv").unlink()
    mlebench_hub.grade_submissions(lab.group).save(lab.group)
    assert "No submission" in page_of(run)


def test_an_earlier_attempt_never_passes_for_the_current_one(lab, run):
    assert "hello" in page_of(run)
    record = begin_next_attempt(run, run.read_record())
    assert update_run_pages(open_group(lab.group)) == []
    assert not list(lab.group.rglob("run.html"))
    run.write_record(record.model_copy(update={"status": "engine_fault", "detail": "No daemon."}))
    update_page(open_group(lab.group))
    current, earlier = run.folder / "run.html", run.folder / "attempts/1/run.html"
    assert "No daemon." in current.read_text()
    assert not re.search("hello|with a score of", current.read_text())
    assert re.search("(?s)This attempt was replaced.*hello", earlier.read_text())
    assert (linked_from(current), linked_from(earlier)) == ({earlier}, {current})
