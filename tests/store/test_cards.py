import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.custom_tasks import make_task
from support.trees import TASK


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
        [sys.executable, "-c", f"{stay_on_loopback}{example}print(tables.num_rows)"], tmp_path
    )

    rows = {
        name: len((recorded.prepared / f"public/{name}.csv").read_text().splitlines()) - 1
        for name in ("train", "test")
    }
    assert printed.strip() == str(rows)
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
