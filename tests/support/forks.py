"""A small task in the form that the reference's forks use."""

CONFIG = """
id: {id}
name: Tumour size
awards_medals: false
prizes: null
description: {path}/description.md
dataset:
  answers: {id}/prepared/private/answers.csv
  sample_submission: {id}/prepared/public/sample_submission.csv
grader:
  name: {metric}
  grade_fn: {package}.grade:grade
preparer: {package}.prepare:prepare
"""
PREPARE = """from mlebench.utils import read_csv
from .columns import TARGET

def prepare(raw, public, private):
    rows = read_csv(raw / "all.csv")
    train, test = rows[:12], rows[12:]
    print("Splitting")
    train.to_csv(public / "train.csv", index=False)
    test.drop(columns=TARGET).to_csv(public / "test.csv", index=False)
    test[["case"]].assign(size=0.0).to_csv(public / "sample_submission.csv", index=False)
    test.to_csv(private / "answers.csv", index=False)
"""
GRADE = """from mlebench.grade_helpers import InvalidSubmissionError
from .columns import TARGET

def grade(submission, answers):
    print(answers)
    if TARGET not in submission or sorted(submission["case"]) != sorted(answers["case"]):
        raise InvalidSubmissionError(f"Wanted rows like {answers.to_dict('records')}")
    truth = answers.set_index("case").pop(TARGET)
    answers.drop(columns=TARGET, inplace=True)
    return (submission.set_index("case")[TARGET] - truth).abs().mean()
"""
LABEL = "7.125"  # the first test row's


def leaderboard(*scores):
    return "teamName,score\n" + "".join(f"team{n},{score}\n" for n, score in enumerate(scores))


def make_fork_task(parent, files=(), id="tumours", package="mlebench.competitions", metric="own"):
    """A file whose text is None is left out."""
    name = id.rpartition("/")[2]
    package = f"{package}.{name}"
    rows = "".join(f"c{n},{n},{n / 2 + 1.125}\n" for n in range(16))
    texts = {
        "config.yaml": CONFIG.format(
            id=id, package=package, metric=metric, path=package.replace(".", "/")
        ),
        "prepare.py": PREPARE,
        "grade.py": GRADE,
        "columns.py": 'TARGET = "size"\n',
        "description.md": "Predict each tumour's size.\n",
        "leaderboard.csv": leaderboard(*range(1, 11)),
        "raw/all.csv": f"case,age,size\n{rows}",
    }
    for path, text in (texts | dict(files)).items():
        if text is not None:
            (parent / name / path).parent.mkdir(parents=True, exist_ok=True)
            (parent / name / path).write_text(text)
    return parent / name
