"""The grader of freesound-audio-tagging-2019, whose header must be the answers' to the letter."""

import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.table import TableGrader


class FreesoundGrader(TableGrader):
    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, list(answers.columns), only=True)
        pairs = zip(submission.columns, answers.columns, strict=True)
        for number, (found, wanted) in enumerate(pairs, start=1):
            if found != wanted:
                raise InvalidSubmission(
                    f"Column {number} is {quote(found)}, and must be {quote(wanted)}.",
                    hint="Keep the columns in the order of the sample submission.",
                )
        if all(dtype.kind == "b" for dtype in submission.dtypes.iloc[1:]):
            raise InvalidSubmission(
                "Every tag's column holds True and False.", hint="Write the scores as numbers."
            )
        return super().score(submission, answers)
