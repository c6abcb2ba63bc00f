import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import mlebench_hub
from mlebench_hub.cards.render import Pair, render_card
from mlebench_hub.cards.sections import sections_of
from mlebench_hub.datadir.contents import Contents, Table
from mlebench_hub.datadir.manifest import Manifest
from support.custom_tasks import RECIPE, make_task
from support.trees import SECRET, TASK, make_tree


def code_blocks(card, language):
    return re.findall(rf"```{language}\n(.*?)```", card.decode(), re.DOTALL)


def run(command, folder):
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": programs, "MLEBENCH_HUB_DATA_DIR": str(folder / "data")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs the zstd program")
@pytest.mark.parametrize(
    "options", [{"layout": "loose"}, {"layout": "archive", "shard_size": "8kB"}]
)
def test_the_cards_own_commands_work(lab, case, tmp_path, options):
    recorded = case(TASK)
    recorded.put_prepared(lab.source)
    lab.push(**options)
    reader = tmp_path / "reader"
    reader.mkdir()
    shutil.copy(recorded.submission("good"), reader / "submission.csv")

    for side in ("public", "private"):
        pull_and_grade, by_hand = code_blocks(lab.files(side.title())["README.md"], "bash")
        run(["bash", "-ec", by_hand], reader)
        run(["diff", "-r", f"{side}-files/{TASK}/{side}", recorded.prepared / side], reader)

    assert "0.90000" in run(["bash", "-ec", pull_and_grade], reader)


def test_plain_load_dataset_gives_the_main_tables(lab, case, tmp_path):
    recorded = case(TASK)
    recorded.put_prepared(lab.source)
    lab.push(layout="archive")
    card = lab.files()["README.md"]
    [example] = code_blocks(card, "python")
    stay_on_loopback = "import datasets.config; datasets.config.USE_PARQUET_EXPORT = False\n"

    printed = run(
        [
            sys.executable,
            "-c",
            f"{stay_on_loopback}{example}print(tables.num_rows, splits.num_rows)",
        ],
        tmp_path,
    )

    rows = {
        name: len((recorded.prepared / f"public/{name}.csv").read_text().splitlines()) - 1
        for name in ("train", "test")
    }
    assert printed.strip() == f"{rows} {rows}"
    assert f"train {rows['train']}, test {rows['test']}".encode() in card


def test_a_card_has_valid_metadata_and_the_tasks_facts(in_folder, case):
    task = "siim-isic-melanoma-classification"
    case(task).put_prepared(in_folder.source)
    in_folder.push(task, edition="v1")

    _, header, body = in_folder.files()["README.md"].decode().split("---\n", 2)

    assert [config["config_name"] for config in yaml.safe_load(header)["configs"]] == [task]
    assert f"| `{task}` | auc-roc | higher | low | 0.949 | v1 |" in body
    assert "TFRecord" in body
    assert f"https://www.kaggle.com/competitions/{task}/rules" in body


def test_a_custom_tasks_words_stay_text(in_folder, tmp_path, cli):
    folder = make_task(tmp_path, summary="<script>x</script> | [a](b) {{ 7*7 }}\n# Title")
    cli("prepare", "--task-dir", folder, "--data-dir", in_folder.source)
    in_folder.push(folder.name, task_dirs=folder)

    card = in_folder.files()["README.md"].decode()

    assert r"| \<script\>x\</script\> \| \[a\](b) {{ 7\*7 }} \# Title |" in card


def push_own(lab, folder, **options):
    mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=lab.source)
    assert lab.push(folder.name, task_dirs=folder, **options).status == "done"


def metadata_of(card):
    return yaml.safe_load(card.decode().split("\n---\n")[0])


def test_a_card_shows_what_info_shows_and_nothing_private(in_folder, cli):
    public = make_tree(in_folder.source) / "public"
    (public / "sample_submission.csv").write_text(f"PassengerId,Transported\n7,{SECRET}\n8,True\n")
    (public / "train.csv").write_text("PassengerId,Transported\n1,True\n")
    in_folder.push(layout="archive")

    files, shown = in_folder.files(), cli("info", TASK, "--data-dir", in_folder.source).stdout

    blocks = code_blocks(files["README.md"], "(?:text|csv)")
    assert len(blocks) == 3 and all(f"  {line}\n" in shown for line in "".join(blocks).splitlines())
    assert re.search(r"images/\*\.jpg +12 files", blocks[0]) and "7,False\n8,False" in blocks[2]
    for name in ("README.md", f"manifests/{TASK}.json"):
        assert SECRET.encode() not in files[name] and b"Name" not in files[name]


def test_a_task_of_an_earlier_release_gets_what_its_manifest_tells(in_folder):
    make_tree(in_folder.source)
    in_folder.push(layout="loose")
    manifest = json.loads(in_folder.files()[f"manifests/{TASK}.json"])
    del manifest["contents"]

    card = render_card([Manifest.model_validate(manifest)], "public", Pair("a-Public", "a-Private"))

    assert re.search(r"images/\*\.jpg +12 files", card) and "<PassengerId 1>,False" in card
    assert f"mlebench-hub info {TASK}" in card


def test_no_column_name_is_split_between_lines():
    names = [f"Tube {number} - Incompletely Imaged" for number in range(9)]
    [columns, _] = sections_of(Contents(tables=[Table(path="train.csv", columns=names)]), "")
    assert all(name in columns.text for name in names) and "\n" in columns.text


@pytest.mark.parametrize("table", ["train.csv", "known.csv"])
def test_a_custom_tasks_lines_run_from_repos_of_any_name(table, in_folder, tmp_path, monkeypatch):
    folder = make_task(tmp_path / "tasks", {"recipe.py": RECIPE.replace("train.csv", table)})
    push_own(in_folder, folder, repo=None, public_repo=tmp_path / "a", private_repo=tmp_path / "b")
    [code] = code_blocks((tmp_path / "a/README.md").read_bytes(), "python")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(in_folder.target))

    exec(code, names := {})

    assert len(names["splits"]["train"]) == 16 if table == "train.csv" else len(names["files"]) == 4


@pytest.mark.parametrize(
    ("license", "fields"),
    [
        ("CC BY 4.0", {"license": "cc-by-4.0"}),
        ("Ours: <internal>", {"license": "other", "license_name": "ours-internal"}),
        (None, {"license": "unknown"}),
    ],
)
def test_a_custom_task_has_its_own_title_and_licence(license, fields, on_hub, tmp_path):
    push_own(on_hub, make_task(tmp_path, name="Skin: lesions\n---", license=license))

    for side, title in {"Public": "", "Private": " (labels)"}.items():
        card = on_hub.files(side)["README.md"]
        metadata = metadata_of(card)
        assert metadata["pretty_name"] == f"Skin: lesions ---{title}"
        assert {key: metadata[key] for key in metadata if "license" in key} == fields
        assert not re.search("(?i)kaggle|mle-bench|competition", card.decode())


def test_a_repo_of_both_kinds_of_task_names_each_licence(in_folder, tmp_path):
    make_tree(in_folder.source)
    in_folder.push()
    push_own(in_folder, make_task(tmp_path, name="Lesions", license="MIT"))

    card = in_folder.files()["README.md"]

    metadata = metadata_of(card)
    assert (metadata["pretty_name"], metadata["license"]) == ("MLE-bench and Lesions", "other")
    assert b"- `my-task`: MIT" in card and f"{TASK}/rules".encode() in card


def test_names_of_files_and_columns_stay_text(in_folder, tmp_path):
    odd = r"""    out.public.write_text("```", "")
    out.public.write_text("more.csv", '"\n````\n# <b>Title</b>",![a](b)\n')"""
    push_own(in_folder, make_task(tmp_path, {"recipe.py": RECIPE + odd}, license="<b>x</b>"))

    page = MarkdownIt().render(in_folder.files()["README.md"].decode())

    assert "&lt;b&gt;Title" in page and "<b>" not in page and "<img" not in page
    assert "<h2>Extract by hand</h2>" in page


def test_the_lines_for_leaking_data_load_it_without_the_leak(in_folder, case, monkeypatch):
    task = "random-acts-of-pizza"
    case(task).put_prepared(in_folder.source)
    in_folder.push(task, edition="v1")
    [code] = code_blocks(in_folder.files()["README.md"], "python")
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(in_folder.target))

    exec(code, names := {})

    assert "giver_username_if_known" not in names["splits"]["test"].column_names
