"""The pages of the manual, and the commands that they show."""

import re
import shlex

from support.cases import ROOT

PAGES = {path.name: path for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]}
WALK_THROUGHS = ("share-bio8.md", "run-on-a-workstation.md", "run-on-slurm.md")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def shell_lines(page):
    return "".join(blocks(page, "sh", "bash")).replace("\\\n", " ").splitlines()


def commands(page):
    """The arguments of each call of `mlebench-hub`."""
    split = (shlex.split(line, comments=True) for line in shell_lines(page))
    return [words[1:] for words in split if words[:1] == ["mlebench-hub"]]
