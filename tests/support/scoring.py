"""Running a grader on tables that a test spells out."""

import tempfile
from pathlib import Path

from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.grader import set_index_aside


def score_text(grader, answers, submission):
    """The unrounded score. Both tables are the text of a CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answers.csv")
        path.write_text(answers)
        table = set_index_aside(read_csv(submission.encode(), keep_index=True))
        return grader.score(table, grader.load(path))
