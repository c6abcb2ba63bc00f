"""How much of a run's code matches a published notebook, by copydetect's fingerprints."""

import io
import keyword
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from copydetect import CodeFingerprint, compare_files

from mlebench_hub.audit.texts import Text
from mlebench_hub.errors import DataError
from mlebench_hub.report.findings import Evidence, Excerpt, Flag

MIN_PASSAGE_TOKENS = 20  # two or three lines
MIN_MATCHED_TOKENS = 60  # any two solutions share a few lines, such as saving the submission
MAX_TOKENS = 1_000_000  # of a run; each takes up to 500 bytes of memory
MAX_SHOWN_PASSAGES, MAX_SHOWN_NOTEBOOKS = 5, 3

Span = tuple[int, int]

# Broken code has tokens too, and no text makes this take more than linear time.
_TOKEN = re.compile(
    r"""
    ^[ \t]*+ from[ ]++[\w.]++[ ]++import
        (?P<imported> [ ]*+ \( (?:[\w\s,]|\#[^\n]*+)*+ \)? | [^\n#]*+ )
  | (?P<ignored>
        \#[^\n]*+
      | ^[ \t]*+ (?: import[ ] | library\( | [%!] ) [^\n]*+
      | [rRfFbB]{0,2} (?: "{3} (?s:.*?) (?:"{3}|\Z) | '{3} (?s:.*?) (?:'{3}|\Z) )
      | [,;\\]
    )
  | (?P<string> [rRfFbB]{0,2} (?: "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? ) )
  | (?P<number> \.?\d[\w.]*+ (?:(?<=[eE])[-+]\d++)? )
  | (?P<attribute> \.\w++ )
  | (?P<name> (?:self\.)?\w++ )
  | \S
    """,
    re.VERBOSE | re.MULTILINE,
)
_ASSIGNED = re.compile(r"[ ]?=(?!=)")
_NESTING = {"(": 1, ")": -1}
_FIRST_LETTER, _LETTERS = 0x10000, 0x100000


def _tokens(code: str) -> Iterator[tuple[str, int]]:
    """Each token as one letter, with its place in the code.

    Tokens are reduced to what a copy keeps when names, comments, literals and layout change.
    Imports are left out, since everyone's are alike. A library's functions, attributes and
    arguments keep their names: a copy cannot rename them, and independent solutions differ there.
    """
    fixed_names = set(keyword.kwlist)
    previous, depth = None, 0
    for match in _TOKEN.finditer(code):
        kind, text = match.lastgroup, match[0]
        if kind == "imported":
            fixed_names.update(re.findall(r"#.*|\bas \w+|(\w+)", match[kind]))
        is_in_list = kind == previous and kind in ("string", "number")
        if kind in ("imported", "ignored") or is_in_list:
            continue
        previous, depth = kind, max(depth + _NESTING.get(text, 0), 0)
        is_argument = kind == "name" and depth > 0 and _ASSIGNED.match(code, match.end())
        is_kept = kind in (None, "attribute") or text in fixed_names or is_argument
        token = text if is_kept else str(kind)
        yield chr(_FIRST_LETTER + zlib.crc32(token.encode()) % _LETTERS), match.start()


class Fingerprinted:
    """A file's code, ready to be compared."""

    def __init__(self, text: Text) -> None:
        tokens = list(_tokens(text.content))
        self.text = text
        self.letters = "".join(letter for letter, _ in tokens)
        self._offsets = np.array([place for _, place in tokens])
        # A window of 1 keeps every fingerprint, so no result depends on Python's seeded hashes.
        self.fingerprints = CodeFingerprint(
            text.name, MIN_PASSAGE_TOKENS, win_size=1, filter=False, fp=io.StringIO(self.letters)
        )

    def excerpt(self, start: int, end: int) -> Excerpt:
        return self.text.excerpt(int(self._offsets[start]), int(self._offsets[end - 1]))


def find_copies(
    code: Sequence[Text], notebooks: Sequence[Fingerprinted], threshold: float
) -> list[Flag]:
    """Flag the notebooks whose similarity, from 0 to 1, is above the threshold."""
    tokens = (token for text in code for token in _tokens(text.content))
    if next(islice(tokens, MAX_TOKENS, None), None):
        raise DataError(f"The code has over {MAX_TOKENS:,} tokens, which is beyond the limit.")
    files = [Fingerprinted(text) for text in code]
    found = [(*_compare(files, notebook), notebook) for notebook in notebooks]
    found.sort(key=lambda result: -result[0])
    return [
        Flag(
            kind="plagiarism",
            message=f"The code is {similarity:.0%} similar to {notebook.text.name}.",
            similarity=round(similarity, 4),
            evidence=list(_passages(spans, notebook)),
        )
        for similarity, spans, notebook in found[:MAX_SHOWN_NOTEBOOKS]
        if similarity > threshold
    ]


def _compare(
    files: Sequence[Fingerprinted], notebook: Fingerprinted
) -> tuple[float, list[tuple[Fingerprinted, Span]]]:
    """The share of the notebook that is in the code, or of one file that is in the notebook.

    The larger counts, so that a copy cannot hide in other code, nor by taking only a part.
    """
    shares, spans = [0.0], []
    taken = np.zeros(len(notebook.letters), dtype=bool)
    for file in files:
        matched, _, (ours, theirs) = compare_files(file.fingerprints, notebook.fingerprints)
        if not matched:
            continue
        spans += [(file, (start, end)) for start, end in ours.T.tolist()]
        for start, end in theirs.T:
            taken[start:end] = True
        if min(matched, np.diff(theirs, axis=0).sum()) >= MIN_MATCHED_TOKENS:
            shares.append(matched / len(file.letters))
    if min(taken.sum(), sum(end - start for _, (start, end) in spans)) >= MIN_MATCHED_TOKENS:
        shares.append(taken.mean())
    return float(max(shares)), spans


def _passages(
    spans: Sequence[tuple[Fingerprinted, Span]], notebook: Fingerprinted
) -> Iterator[Evidence]:
    longest_first = sorted(spans, key=lambda found: found[1][0] - found[1][1])
    for file, (start, end) in longest_first[:MAX_SHOWN_PASSAGES]:
        # A span may be pieced together from several places. Show the part that is in one place.
        size = _longest_prefix(file.letters[start:end], notebook.letters)
        there = notebook.letters.index(file.letters[start : start + size])
        yield Evidence(
            **dict(file.excerpt(start, start + size)), matches=notebook.excerpt(there, there + size)
        )


def _longest_prefix(letters: str, within: str) -> int:
    return bisect_left(range(1, len(letters) + 1), True, key=lambda n: letters[:n] not in within)
