"""A lab's task without a recipe: a table of 40 patients with 3 pictures each."""

import io
import random

import pandas as pd
from PIL import Image

import mlebench_hub

CONFIG = """targets = ["malignant"]
metric = "roc_auc"
id_column = "image_id"
[data]
table = "labels.csv"
files = "images/{image_id}.png"   # optional
group = "patient_id"              # optional: no patient on both sides
test_size = 0.2
"""


def lesions(patients=40):
    """Every cell is text. `size` tells much about the label, and the ids tell nothing."""
    rng, rows = random.Random(0), []
    for patient in range(patients):
        is_ill = rng.random() < 0.4
        for _ in range(3):
            label = int(is_ill and rng.random() < 0.8)
            size = f"{rng.gauss(5 + 3 * label, 1):.1f}".replace(".0", ".5")
            site = rng.choice(["head", "épaule", "leg"])
            rows.append([f"{len(rows) + 1:04}", f"P{patient:02}", size, site, str(label)])
    return pd.DataFrame(rows, columns=["image_id", "patient_id", "size", "site", "malignant"])


def png(pixels=None, shade=0):
    stream = io.BytesIO()
    image = Image.new("L", (6, 4), shade) if pixels is None else Image.fromarray(pixels)
    image.save(stream, "PNG")
    return stream.getvalue()


def pictures(table, template="images/{image_id}.png"):
    """Each picture's shade is its row's number."""
    return {template.format(**row): png(shade=n) for n, row in table.to_dict("index").items()}


class TableTask:
    def __init__(self, parent, table=None, config=CONFIG, files=None):
        table = lesions() if table is None else table
        if files is None:
            files = pictures(lesions()) if "images/{image_id}" in config else {}
        if isinstance(table, pd.DataFrame):
            table = table.to_csv(index=False).encode()
        self.folder, self.data_dir = parent / "skin", parent / "data"
        self.prepared = self.data_dir / "skin" / "prepared"
        self.places = {"task_dirs": self.folder, "data_dir": self.data_dir}
        for name, content in {"labels.csv": table, **files}.items():
            (self.folder / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "raw" / name).write_bytes(content)
        self.configure(config)

    def configure(self, config):
        (self.folder / "task.toml").write_text(config, encoding="utf-8")

    def try_to_prepare(self, **options):
        [outcome] = mlebench_hub.prepare_tasks(**self.places, **options)
        return outcome

    def prepare(self, **options):
        outcome = self.try_to_prepare(**options)
        assert outcome.ok, outcome.message
        self.warnings = " ".join(outcome.warnings)
        return self

    def table(self, name):
        return pd.read_csv(self.prepared / f"{name}.csv", dtype=str, keep_default_na=False)

    def files(self):
        paths = (path for path in self.prepared.glob("p*/**/*") if path.is_file())
        return {str(path.relative_to(self.prepared)): path.read_bytes() for path in paths}

    def grade(self, submission, **options):
        submission.to_csv(path := self.folder.parent / "submission.csv", index=False)
        return mlebench_hub.grade_submission(path, "skin", **self.places | options)
