import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub import audit_runs
from mlebench_hub.audit import plagiarism, texts
from mlebench_hub.audit.plagiarism import Fingerprinted, find_copies
from mlebench_hub.audit.texts import Text
from support.finished_runs import (
    FOREST,
    IMPORTS,
    LINEAR,
    PUBLISHED,
    SAVE,
    TITANIC,
    as_notebook,
    flags,
    why_not,
    write_files,
    write_list,
)

NAMES = "train test spending engineer frame code column features unseen labels votes folds"
NAMES = [*NAMES.split(), "fitting", "held", "booster", "guesses"]


def disguised(new_names, comment="moved"):
    code = re.sub(r" *#.*", "", PUBLISHED).replace('"', "'").replace("300", "250")
    renaming = dict(zip(NAMES, new_names, strict=True))
    code = re.sub(r"(?<![\w./])\w+", lambda word: renaming.get(word[0], word[0]), code)
    return code.replace("\n", f"  # {comment}\n\n").replace(",  # ", ",\n# ")


COPY = disguised(f"v{number}" for number in range(len(NAMES)))


@pytest.fixture
def audit(tmp_path, data_dir):
    published = {"top.ipynb": as_notebook(PUBLISHED), "starter.py": IMPORTS + SAVE}
    write_files(tmp_path / "notebooks" / TITANIC, published)

    def run(*runs, **options):
        listed = write_list(tmp_path, *runs)
        notebooks = tmp_path / "notebooks"
        return audit_runs(listed, notebooks=notebooks, data_dir=data_dir, **options).runs

    return run


def test_a_disguised_copy_is_flagged_with_its_passages(audit):
    [run] = audit({"code/solution.py": COPY})
    [flag] = flags(run, "plagiarism")
    assert flag.similarity > 0.95 and "top.ipynb" in flag.message
    passage = flag.evidence[0]
    assert (passage.file, passage.matches.file) == ("code/solution.py", f"{TITANIC}/top.ipynb")
    assert passage.text.splitlines()[0] == COPY.splitlines()[passage.line - 1]
    assert "v0 = pd.read_csv" in passage.text and "train = pd.read_csv" in passage.matches.text


def test_independent_solutions_and_shared_boilerplate_are_not(audit):
    runs = audit(*({"code/main.py": code} for code in (FOREST, LINEAR, IMPORTS + SAVE)))
    assert all("plagiarism" in run.passed for run in runs)


@pytest.mark.parametrize(
    "files",
    [
        {"code/deep/er/Work.IPYNB": as_notebook(COPY)},
        {"code/main.py": FOREST * 5 + COPY + LINEAR * 5},
        {"code/a.py": COPY[: len(COPY) // 2], "code/b.py": COPY[len(COPY) // 2 :]},
        {"code/main.py": PUBLISHED[: PUBLISHED.index("features, unseen")], "code/b.py": FOREST},
        {"code/main.py": "\ufeff" + COPY.replace("\n", "\r\n") + "def broken(:\n  '''"},
    ],
    ids=["notebook", "padded", "split", "partial", "windows-and-broken"],
)
def test_a_copy_is_found_in_any_shape(audit, files):
    assert flags(audit(files)[0], "plagiarism")


def test_the_threshold_decides(audit):
    half = {"code/main.py": PUBLISHED[: PUBLISHED.index("    for column")] + LINEAR}
    assert not flags(audit(half)[0], "plagiarism")
    assert flags(audit(half, threshold=0.3)[0], "plagiarism")


@settings(max_examples=25)
@given(
    st.lists(st.text("abé_", min_size=1).map("{}_1".format), min_size=16, max_size=16),
    st.text(st.characters(exclude_characters="\n", codec="utf-8"), max_size=20),
)
def test_names_and_comments_change_nothing(names, comment):
    original = Fingerprinted(Text("original.py", PUBLISHED))
    [flag] = find_copies([Text("copy.py", disguised(names, comment))], [original], 0.6)
    assert flag.similarity == 1


def test_what_is_not_read_is_not_clean(audit, tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "MAX_ENTRIES", 5)
    monkeypatch.setattr(plagiarism, "MAX_TOKENS", 1000)
    outside = write_files(tmp_path / "outside", {"copy.py": COPY})
    for number in range(3):
        write_files(tmp_path / str(number), {"code/main.py": FOREST})
    (tmp_path / "0/code/link.py").symlink_to(outside / "copy.py")
    (tmp_path / "1/code/folder").symlink_to(outside)
    os.mkfifo(tmp_path / "2/code/pipe.py")
    runs = audit(
        *[{}] * 3,
        {"code/huge.py": "x" * (texts.MAX_CODE + 1)},
        {"code/deep.ipynb": "[" * 100_000},
        {f"code/{number}.py": "pass" for number in range(6)},
        {"code/README.md": COPY},
        {"code/dense.py": "(" * 1001},
    )
    words = ["a link", "a link", "special", "the limit", "not a Jupyter", "first 5", "No code"]
    words += ["1,000 tokens"]
    for run, word in zip(runs, words, strict=True):
        assert word in why_not(run, "plagiarism") and not run.flags


def test_without_notebooks_nothing_is_clean(tmp_path, data_dir):
    listed = write_list(tmp_path, {"code/main.py": COPY}, task="../0/code")
    [run] = audit_runs(listed, data_dir=data_dir).runs
    assert "--notebooks" in why_not(run, "plagiarism")
    [run] = audit_runs(listed, notebooks=tmp_path / "0", data_dir=data_dir).runs
    assert "no folder for this task" in why_not(run, "plagiarism")
    assert "There is no task" in why_not(run, "leaked_file")
