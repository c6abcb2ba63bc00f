"""What `info` and a card say of a task's files, columns and submission."""

import gzip
import io
import json
import shutil
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.cards import on_disk
from mlebench_hub.cards.contents import describe_contents
from mlebench_hub.cards.file_tree import MAX_LINES, summarize_files
from mlebench_hub.cards.on_disk import describe_on_disk
from mlebench_hub.cards.table_heads import read_head
from support.cards import EXAMPLES, check_example_rows
from support.cases import CASES, TASK_IDS, unpack
from support.custom_tasks import RECIPE, make_task
from support.trees import TASK, make_tree


def info(cli, *arguments):
    return json.loads(cli("info", *arguments, "--json").stdout)


def run_code(code):
    names = {}
    exec(code, names)
    return names


def counts(files):
    groups = summarize_files(((path, 1) for path in sorted(files)), named={"train.csv"})
    return {group.path: group.files for group in groups}


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_no_cases_example_rows_hold_a_label(task_id, data_dir):
    task, root = mlebench_hub.get_task(task_id), data_dir / task_id
    names = (f"prepared/{task.sample_submission}", f"prepared/{task.answers}", "perfect.csv")
    unpack(CASES / task_id / "case.tar.zst", root, lambda name: name.endswith(names))
    sample = pd.read_csv(root / names[0], dtype=str)

    header, inputs = check_example_rows(task, data_dir)

    # What is copied from the sample is the same in a perfect submission, so it is no prediction.
    perfect = pd.read_csv(root / "submissions/perfect.csv", dtype=str)
    for name in set(inputs) & set(perfect.columns):
        assert set(perfect[name].dropna()) <= set(sample[name].dropna()), name
    declared = [name for name in EXAMPLES[task_id] if name != "..."]
    assert declared[: len(header)] == header[: len(declared)]
    assert len(declared) >= len(header) or "..." in EXAMPLES[task_id]


def test_info_shows_a_task_and_its_lines_load_it(cli, case, data_dir):
    public = case(TASK).put_prepared(data_dir) / "public"

    text, shown = cli("info", TASK).stdout, info(cli, TASK, "--data-dir", data_dir)

    train = pd.read_csv(public / "train.csv")
    assert shown["tables"][0]["columns"] == list(train.columns)
    assert [one["path"] for one in shown["tree"]] == sorted(path.name for path in public.iterdir())
    assert "train.csv: PassengerId, HomePlanet" in text and f'load("{TASK}")' in text
    for line in (public / "sample_submission.csv").read_text().splitlines()[:3]:
        assert f"\n  {line}\n" in text
    assert len(run_code(shown["load"])["splits"]["train"]) == len(train)


def test_a_task_that_is_not_on_disk_shows_what_is_known(cli, tmp_path):
    shown = info(cli, "siim-isic-melanoma-classification")
    assert (shown["tree"], shown["submission"]["columns"]) == ([], ["image_name", "target"])
    assert "once its data is on disk" in shown["contents_note"] and "pull" in shown["load"]
    assert "id,y\n  <id 1>,<y>" in cli("info", "my-task", "--task-dir", make_task(tmp_path)).stdout


def test_packed_data_is_described_as_plain_data_is(data_dir, tmp_path):
    make_tree(data_dir)
    task, repo, packed = mlebench_hub.get_task(TASK), tmp_path / "repo", tmp_path / "packed"
    mlebench_hub.push_tasks(TASK, repo=repo, data_dir=data_dir, layout="archive")
    mlebench_hub.pull_tasks(TASK, repo=repo, data_dir=packed, packed=True)
    plain = describe_on_disk(task, data_dir).contents

    assert describe_on_disk(task, packed).contents == plain

    [path] = packed.glob("*/prepared/public.packed/manifests/*.json")
    earlier = {
        key: value for key, value in json.loads(path.read_text()).items() if key != "contents"
    }
    path.write_text(json.dumps(earlier))
    contents, note, _ = describe_on_disk(task, packed)
    assert sum(group.files for group in contents.tree) == 14
    assert "not known" in note


def test_partial_data_is_said_to_be_so(data_dir, tmp_path):
    make_tree(data_dir)
    mlebench_hub.push_tasks(TASK, repo=tmp_path / "repo", data_dir=data_dir)
    mlebench_hub.pull_tasks(TASK, repo=tmp_path / "repo", data_dir=tmp_path, include="*.csv")

    contents, note, code = describe_on_disk(mlebench_hub.get_task(TASK), tmp_path)

    assert [group.path for group in contents.tree] == ["sample_submission.csv"]
    assert "were pulled" in note and "without --include" in code


@pytest.mark.parametrize(("prediction", "shown"), [("0", "0"), ('test["x"] + 0.5', "<y>")])
def test_a_custom_samples_value_is_shown_only_if_all_rows_have_it(prediction, shown, tmp_path):
    folder = make_task(tmp_path, {"recipe.py": RECIPE.replace("y=0", f"y={prediction}")})
    mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=tmp_path)

    contents, _, code = describe_on_disk(
        mlebench_hub.get_task("my-task", task_dirs=folder), tmp_path
    )

    assert [row[1] for row in contents.submission.example_rows] == [shown, shown]
    assert len(run_code(code)["splits"]["test"]) == 4


def test_a_task_that_load_cannot_read_gets_lines_that_list_its_files(tmp_path):
    folder = make_task(tmp_path, {"recipe.py": RECIPE.replace("train.csv", "known.csv")})
    data_dir = tmp_path / 'it\'s "here"'
    mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=data_dir)

    code = describe_on_disk(
        mlebench_hub.get_task("my-task", task_dirs=folder), data_dir
    ).loading_code

    assert "known.csv" in [path.name for path in run_code(code)["files"]]


def test_huge_tables_and_odd_names_give_a_short_and_plain_description(cli, data_dir):
    public = make_tree(data_dir) / "public"
    (public / "train.csv").write_text(",".join(f"gene_{n}" for n in range(400_000)))
    (public / "test.csv").write_text(f'"\x1b[2Ja\nb",{"x" * 100_000}\n')
    (public / "sample_submission.csv").write_text(f"PassengerId,Transported\n{'1' * 3_000_000},0\n")
    (public / "caf\udce9\x1b.txt").touch()

    text = cli("info", TASK).stdout

    assert len(text) < 3000 and "\x1b" not in text
    assert "gene_49, and more" in " ".join(text.split())
    assert r"\x1b[2Ja\nb" in text and "<PassengerId 1>" in text


def test_a_tree_without_a_listing_is_counted_up_to_a_limit(data_dir, monkeypatch):
    public = make_tree(data_dir) / "public"
    shutil.copytree(public / "images", public / "more")
    monkeypatch.setattr(on_disk, "MAX_WALKED_PER_FOLDER", 10)

    contents, note, _ = describe_on_disk(mlebench_hub.get_task(TASK), data_dir)

    assert {one.path: one.files for one in contents.tree}["more/*.jpg"] == 10
    assert "more files than were counted" in note


def test_many_files_become_patterns_and_test_files_are_never_named():
    scans = [f"train/{study}/1.2.{n}.dcm" for study in range(50) for n in range(3)]
    loose = [f"{n}.csv" for n in range(30)]
    files = [*scans, *loose, "train.csv", "masks/a.nii.gz", "test/sick/1_sick.png", "test/well.png"]
    assert counts(files) == {
        "*.csv": 30,
        "masks/a.nii.gz": 1,
        "test/*.png": 1,
        "test/*/*.png": 1,
        "train.csv": 1,
        "train/*/*.dcm": 150,
    }


NAMES = st.from_regex(r"[a-z]{1,2}(\.[a-z])?", fullmatch=True)


@given(st.sets(st.lists(NAMES, min_size=1, max_size=8).map("/".join), max_size=80))
def test_any_tree_is_short_and_counts_each_file_once(files):
    groups = summarize_files(((path, 2) for path in sorted(files)), named=())
    assert len(groups) <= MAX_LINES + 1
    assert sum(one.files for one in groups) * 2 == sum(one.size for one in groups) == len(files) * 2


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", b'\xef\xbb\xbf\r\n"a,1",b\r\n1,2\r\n', ["a,1", "b"]),
        ("a.TSV", b"a\tb\n", ["a", "b"]),
        ("a.csv.gz", gzip.compress(b"a,b\n"), ["a", "b"]),
        ("a.csv.zip", zipped(b"a,b\n"), ["a", "b"]),
        ("a.json", b' [\n {"a": 1, "b": [2]}, {', ["a", "b"]),
        ("a.json", b'{"a": 1, "b": 2}\n{"a": 3}', ["a", "b"]),
        ("a.parquet", pd.DataFrame({"a": [1], "b": [2]}).to_parquet(), ["a", "b"]),
        ("a.json", b'{"id1": "cat", "id2": "dog"}', None),
        ("a.json", b"[" * 100_000, None),
        ("a.csv", b"", None),
        ("a.csv.zip", b"PK", None),
        ("a.parquet", b"PAR1", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_columns_of_each_kind_of_table(name, content, columns):
    head = read_head(name, lambda _: io.BytesIO(content))
    assert (head and head.columns) == columns


def test_only_a_few_of_many_tables_are_opened():
    opened = []
    files = [(f"{n}/{m}.csv", 1) for n in range(15) for m in range(5)]
    describe_contents(
        mlebench_hub.get_task(TASK), files, lambda p: opened.append(p) or io.BytesIO()
    )
    assert len(opened) == 13
