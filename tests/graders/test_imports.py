"""Start-up is most of the time of grading a small file, so it must load no library in vain."""

import json
import subprocess
import sys

import pytest

from mlebench_hub.catalog import Catalog
from support.cases import CASES, unpack

MELANOMA = "siim-isic-melanoma-classification"

# Of our upper layers, only these may load, and the few modules that other commands' options need.
OURS = ("api.grading", "groups.submissions", "groups.saving")
LAYERS = ("api", "groups", "report", "runner", "store", "loaders", "prepare", "cards", "audit")
ONLY_FOR_HELP = ("audit.options", "report.views", "runner.sandboxes")
SLOW = {
    *("PIL", "datasets", "docker", "fsspec", "httpx2", "huggingface_hub", "jinja2", "kaggle"),
    *("matplotlib", "pandas", "rapidfuzz", "requests", "scipy", "shapely", "sklearn", "torch"),
    *("rich", "yaml", "zstandard"),
}


def modules_after(code, *arguments):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    command = [sys.executable, "-c", f"{report}\n{code}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return set(done.stdout.splitlines()[-1].split())


def libraries(modules):
    return {name.partition(".")[0] for name in modules}


@pytest.mark.parametrize("command", ["grade-sample", "grade"])
def test_grading_a_plain_file_imports_little(command, data_dir, tmp_path):
    (answers := data_dir / MELANOMA / "prepared/private/test.csv").parent.mkdir(parents=True)
    answers.write_text("image_name,sex,target\na,,0\nb,male,1\nc,male,0\n")
    (file := tmp_path / "submission.csv").write_text("image_name,target\nb,0.9\na,0.1\nc,0.2\n")
    entry = {"competition_id": MELANOMA, "submission_path": str(file)}
    (listing := tmp_path / "list.jsonl").write_text(json.dumps(entry))
    given = [listing, "--output-dir", tmp_path] if command == "grade" else [file, MELANOMA]

    main = "from mlebench_hub.cli import main; main()"
    modules = modules_after(main, command, *given, "--data-dir", data_dir)

    assert not libraries(modules) & SLOW
    assert command == "grade" or not libraries(modules) & {"filelock", "psutil"}
    ours = {name.removeprefix("mlebench_hub.") for name in modules if "mlebench_hub." in name}
    in_layers = {name for name in ours if name.partition(".")[0] in LAYERS and "." in name}
    assert {name for name in in_layers if not name.startswith(ONLY_FOR_HELP)} <= set(OURS)
    assert not ours & {"graders.resampling", "graders.tasks", "graders.blind"}


def test_help_loads_neither_the_catalog_nor_pydantic():
    modules = modules_after("from mlebench_hub.cli import main; main()", "--help")
    assert not modules & {*SLOW, "mlebench_hub.catalog", "numpy", "pydantic"}


def test_bio8_and_lite_need_neither_scikit_learn_nor_scipy(data_dir, tmp_path):
    tasks = Catalog().select(subsets=["bio8", "lite"])
    with (listing := tmp_path / "list.jsonl").open("w") as lines:
        for task in tasks:
            wanted = f"prepared/{task.answers}", "submissions/good.csv"
            unpack(CASES / task.id / "case.tar.zst", data_dir / task.id, wanted.__contains__)
            entry = {
                "competition_id": task.id,
                "submission_path": str(data_dir / task.id / wanted[1]),
            }
            print(json.dumps(entry), file=lines)
    # In v1 both graders run, and resampling takes even a plain file to them.
    code = f"""
from mlebench_hub import grade_submissions
report = grade_submissions(sys.argv[1], data_dir=sys.argv[2], edition="v1", resamples=2)
assert sum(grade.valid_submission for grade in report.competition_reports) == {len(tasks)}, report
"""

    assert not libraries(modules_after(code, listing, data_dir)) & {"scipy", "sklearn"}
