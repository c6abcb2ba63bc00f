"""`vision`, on made-up pictures that show their labels, and on a real competition."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import time
import tomllib
import zlib
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import find_agent
from support.cases import ROOT, SHARED, needs_shared
from support.engines import require, require_engine
from support.scans import write_dicom

AGENT = find_agent("vision")
CACTUS = "aerial-cactus-identification"
MELANOMA = "siim-isic-melanoma-classification"
# timm has this model for tests. It learns stripes from random weights in a second.
TINY = {"model": "test_resnet.r160_in1k", "weights": "none", "learning_rate": 0.01}


@pytest.fixture(autouse=True)
def timm(monkeypatch):
    require(find_spec("timm") and find_spec("pydicom"), "the extra `vision`")
    monkeypatch.syspath_prepend(AGENT.folder)


@pytest.fixture
def solve(tmp_path, data_dir, monkeypatch, capsys):
    """Run the agent in this process. Returns its grade, its submission and its words."""

    def run(task, time_limit=600, **settings):
        (tmp_path / "instructions.txt").write_text("- CPUs: 1.\n")
        variables = {
            "COMPETITION_ID": task,
            "DATA_DIR": data_dir / task / "prepared/public",
            "HF_DATASETS_CACHE": "",  # the agent sets it
            "INSTRUCTIONS_FILE": tmp_path / "instructions.txt",
            "SUBMISSION_DIR": tmp_path,
            "TIME_LIMIT_SECS": time_limit,
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        chosen = {
            key: str(value)
            for key, value in (TINY | {"epochs": 12, "image_size": 32} | settings).items()
        }
        monkeypatch.setattr(sys, "argv", ["vision", *AGENT.configured(chosen, []).arguments()])
        runpy.run_module("vision", run_name="__main__")
        path = tmp_path / "submission.csv"
        grade = mlebench_hub.grade_submission(path, task, data_dir=data_dir)
        assert grade.valid_submission, grade.error
        return grade, pd.read_csv(path, index_col=0), capsys.readouterr().out

    return run


def picture(has_stripes, seed=0):
    noise = np.random.default_rng(seed).integers(0, 60, (32, 32))
    return (noise + 160 * has_stripes * (np.arange(32) // 3 % 2)).astype(np.uint8)


def write(path, pixels, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.startswith(".d"):
        write_dicom(path, pixels, WindowCenter=128, WindowWidth=256, **attributes)
    else:
        Image.fromarray(pixels).save(path)


def coin(key):
    return zlib.crc32(str(key).encode()) % 2


def paint(task, data_dir, column, key, is_positive):
    """Stripes mark the positive rows of train, and the test rows that `coin` chooses."""
    for name, split in mlebench_hub.load(task, data_dir=data_dir).items():
        for number, row in enumerate(split.data.to_pylist()):
            files = row[column]["path"] if isinstance(row[column], dict) else row[column]
            has_stripes = is_positive(row) if name == "train" else coin(row[key])
            for path in [files] if isinstance(files, str) else files:
                write(Path(path), picture(has_stripes, number))


def confidence(label):
    def find(table, key):
        words = table["PredictionString"][key].split()
        return float(words[6 * words[::6].index(label) + 1])

    return find


# For each task: its column of files, the id, the label to paint, and where that is predicted.
BIO8 = {
    "ranzcr-clip-catheter-line-classification": (
        *("image", "StudyInstanceUID", lambda row: row["CVC - Abnormal"]),
        lambda table, key: table["CVC - Abnormal"][key],
    ),
    "rsna-2022-cervical-spine-fracture-detection": (
        *("slices", "StudyInstanceUID", lambda row: row["patient_overall"]),
        lambda table, key: table["fractured"][f"{key}_patient_overall"],
    ),
    "rsna-breast-cancer-detection": (
        *("dicom", "prediction_id", lambda row: row["cancer"]),
        lambda table, key: table["cancer"][key],
    ),
    "siim-covid19-detection": (
        *("dicom", "study_id", lambda row: row["Typical Appearance"]),
        confidence("typical"),
    ),
    MELANOMA: (
        *("image", "image_name", lambda row: row["target"]),
        lambda table, key: table["target"][key],
    ),
    "vinbigdata-chest-xray-abnormalities-detection": (
        *("dicom", "image_id", lambda row: 14 in row["class_id"]),
        confidence("14"),
    ),
}


@pytest.mark.parametrize("task", BIO8, ids=lambda task: task[:14])
def test_it_learns_six_tasks_of_bio8_from_their_pictures(solve, case, data_dir, task):
    column, key, is_positive, predicted = BIO8[task]
    case(task).put_prepared(data_dir)
    paint(task, data_dir, column, key, is_positive)

    _, table, _ = solve(task, epochs=60 if "spine" in task else 12)

    keys = list(mlebench_hub.load(task, data_dir=data_dir)["test"][key])
    plain, striped = ([predicted(table, k) for k in keys if coin(k) == side] for side in (0, 1))
    assert max(plain) < min(striped)


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("bms-molecular-translation", "are not classes, numbers or boxes"),
        ("stanford-covid-vaccine", "have no pictures"),
        ("statoil-iceberg-classifier-challenge", "have no pictures"),  # its sample is in a .7z
    ],
)
def test_it_submits_the_sample_of_a_task_that_is_beyond_it(solve, case, data_dir, task, said):
    case(task).put_prepared(data_dir)

    assert re.search(f"beyond vision: .*{said}.*Nothing was learned", solve(task)[2])


def own_task(root, data_dir, metric, labels, files="images/{id}.png", draw=None):
    """A lab's task, whose rows have stripes in turn. `labels` has each target's values."""
    folder, count = root / "own", 120
    table = pd.DataFrame({"id": [f"s{coin(n)}{n * 37 % count}" for n in range(count)]})
    table["patient"] = [f"p{number // 3}" for number in range(count)]
    for name, values in labels.items():
        table[name] = list(values) * (count // len(values))
    for number, name in enumerate(table["id"]):
        (draw or write)(folder / "raw" / files.format(id=name), picture(number % 2, number))
    table.to_csv(folder / "raw/labels.csv", index=False)
    (folder / "task.toml").write_text(
        f'targets = {list(labels)}\nmetric = "{metric}"\n'
        f'[data]\ntable = "labels.csv"\nfiles = "{files}"\ngroup = "patient"\n'
    )
    [outcome] = mlebench_hub.prepare_tasks("own", data_dir=data_dir, task_dirs=folder)
    assert outcome.ok, outcome.message
    return "own"


def write_study(folder, pixels):
    """Only the slices in the middle show anything."""
    for number in range(8):
        shown = pixels if 2 <= number < 6 else picture(False)
        write(folder / f"{number * 3 % 8}.dcm", shown, InstanceNumber=number)


def write_deep(path, pixels):
    write(path, pixels.astype(np.uint16) * 200)


@pytest.mark.parametrize(
    ("metric", "labels", "options", "best"),
    [
        ("macro_f1", {"kind": ("benign", "malignant")}, {}, 1),
        ("roc_auc", {"left": (0, 1), "right": (1, 0)}, {"draw": write_deep}, 1),
        ("log_loss", {"cat": (0, 1), "dog": (1, 0)}, {}, 0),
        ("log_loss", {"kind": ("nevus", "bcc", "nevus", "mel")}, {}, np.log(2) / 2),
        ("rmse", {"size": (1000.5, 1001.5)}, {"files": "scans/{id}", "draw": write_study}, 0),
    ],
    ids=["class", "multi-label-16-bit", "one-hot", "classes", "number-from-studies"],
)
def test_it_learns_a_labs_own_task(solve, tmp_path, data_dir, metric, labels, options, best):
    grade, _, said = solve(own_task(tmp_path, data_dir, metric, labels, **options), slices=2)

    assert grade.score == pytest.approx(best, abs=0.2)
    assert f"On the validation rows, {metric} is" in said


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_it_trains_in_mixed_precision(solve, tmp_path, data_dir, precision):
    task = own_task(tmp_path, data_dir, "roc_auc", {"ill": (0, 1)})

    # Most CPUs are slow at both, so it takes few steps.
    _, table, said = solve(task, precision=precision, flip=True, epochs=0.2, image_size=16)

    assert table["ill"].nunique() > 1 and f"in {precision}" in said


def test_damaged_files_and_a_crashing_decoder_cost_only_their_rows(
    solve, tmp_path, data_dir, monkeypatch
):
    from vision import pictures

    task = own_task(tmp_path, data_dir, "roc_auc", {"ill": (0, 1)})
    public = data_dir / task / "prepared/public"
    train, test = (pd.read_csv(public / f"{name}.csv")["image"] for name in ("train", "test"))
    for path in (train[0], test[0]):
        (public / path).write_bytes(b"not a picture")
    decode = pictures.decode

    def crashing(path, *more):
        return os._exit(1) if path.endswith((train[1], test[1])) else decode(path, *more)

    monkeypatch.setattr(pictures, "decode", crashing)

    grade, _, said = solve(task)

    assert grade.score > 0.95 and "The averages stand for 2 rows" in said
    assert all(path in said for path in (*train[:2], *test[:2]))


def test_it_ends_in_time_when_decoding_is_too_slow_for_all_of_train(
    solve, tmp_path, data_dir, monkeypatch
):
    """The clock is the agent's own, so that a busy machine changes nothing."""
    from vision import pictures

    task, now = own_task(tmp_path, data_dir, "roc_auc", {"ill": (0, 1)}), [0.0]
    stream = pictures.Decoder.stream

    def tick():
        now[0] += 5
        return now[0]

    def slow_stream(*arguments):
        for one in stream(*arguments):
            now[0] += 100
            yield one._replace(seconds=100)

    clock = type("Clock", (), {"monotonic": staticmethod(tick)})
    for name in ("pictures", "resources", "solving", "training"):
        monkeypatch.setattr(f"vision.{name}.time", clock)
    monkeypatch.setattr(pictures.Decoder, "stream", slow_stream)

    _, _, said = solve(task, time_limit=7000, epochs=1e6)

    assert 5000 < now[0] < 7000
    assert int(re.search(r"Training on (\d+)", said)[1]) < 20
    assert int(re.search(r"after (\d+) steps", said)[1]) > 20 and "averages stand" not in said


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"weights": "auto"}, "not mounted, and the Hub did not give them"),
        ({"weights": "/nowhere"}, "has no weights of"),
        ({"weights": __file__}, "does not hold weights of"),
        ({"model": "resnet19"}, "timm has no pretrained model"),
    ],
)
def test_without_weights_it_fails_and_leaves_the_sample(
    solve, case, data_dir, tmp_path, hub, settings, said
):
    public = case(MELANOMA).put_prepared(data_dir) / "public"

    with pytest.raises(SystemExit, match=f"{said}.*Nothing was learned"):
        solve(MELANOMA, **settings)

    sample = (public / "sample_submission.csv").read_bytes()
    assert (tmp_path / "submission.csv").read_bytes() == sample


@pytest.mark.parametrize(
    ("seconds", "disk", "side", "rows"),
    [(1e6, 1e12, 320, 1000), (500, 1e12, 128, 1000), (10, 1e12, 64, 600), (1e6, 5e6, 64, 203)],
    ids=["all-pixels", "short", "too-short", "small-disk"],
)
def test_the_plan_fits_the_time_and_the_disk(monkeypatch, seconds, disk, side, rows):
    from vision import pictures, planning

    one = pictures.Decoded(0, np.zeros((1, 1)), size=(350, 200), seconds=1e-4)
    monkeypatch.setattr(pictures.Decoder, "stream", lambda *_: (row for row in [one]))
    monkeypatch.setattr(planning, "seconds_per_row", lambda _, side, *more: (side / 500) ** 2)
    network = SimpleNamespace(device=SimpleNamespace(type="cpu"), fixed_side=None)
    settings = SimpleNamespace(slices=16, epochs=20, image_size=None)
    resources = SimpleNamespace(deadline=0, seconds_left=seconds, cpus=1, disk=disk)

    plan = planning.make_plan(network, None, list(range(1000)), 2000, settings, resources)

    assert plan.side == side and plan.rows == pytest.approx(rows, rel=0.05)


def test_the_batch_is_halved_until_it_fits_in_the_gpu(monkeypatch):
    import torch
    from vision import planning

    def seconds_per_row(network, side, batch, slices):
        if batch * slices > 20:
            raise torch.OutOfMemoryError
        return 0.1

    monkeypatch.setattr(planning, "seconds_per_row", seconds_per_row)

    assert planning._largest_batch(None, 512, 64, slices=1) == (16, 0.1)
    assert planning._largest_batch(None, 512, 6, slices=10) == (2, 0.1)
    with pytest.raises(UsageError, match="too little free memory"):
        planning._largest_batch(None, 512, 4, slices=16)


def test_every_tensor_of_a_step_is_on_the_networks_device(monkeypatch):
    """Like a GPU, the device `meta` refuses to compute with a tensor that stayed on the CPU."""
    import torch
    from vision import heads, network

    meta = {"device": lambda _: torch.device("meta"), "autocast": lambda *_, **__: nullcontext()}
    monkeypatch.setattr(network, "torch", SimpleNamespace(**vars(torch) | meta))
    model = network.Network(SimpleNamespace(**TINY, precision="auto", flip="true"))
    model.side, pixels = 16, torch.zeros(2, 3, 8, 8, 3, dtype=torch.uint8)
    each = heads.Heads.__new__(heads.Heads)
    each.by_name = {
        "class": heads.Choice([0, 1], 2, is_alone=False),
        "tags": heads.Tags([[0], [1]], 2),
        "number": heads.Number([1.0, 2.0]),
        "boxes": heads.Boxes([[[0, 1, 1, 2, 2]], []], torch.full((2, 2), 4.0), None),
    }
    each._widths = [len(head.prior) for head in each.by_name.values()]
    model.add_head(torch.zeros(sum(each._widths)))

    each.loss(model.train()(pixels), torch.arange(2)).backward()

    assert all(weights.grad.is_meta for weights in model.parameters())
    assert model.eval()(pixels).is_meta


def test_with_no_time_to_learn_it_says_so_and_does_not_fail(solve, tmp_path, data_dir, monkeypatch):
    from vision.resources import Resources

    task = own_task(tmp_path, data_dir, "roc_auc", {"ill": (0, 1)})
    late = Resources(deadline=0, last_moment=time.monotonic() + 3600, cpus=1, disk=1 << 30)
    monkeypatch.setattr(Resources, "of_this_run", lambda: late)

    assert "too short. Nothing was learned" in solve(task)[2]


def test_it_exits_before_the_time_limit_even_if_a_decoder_hangs():
    script = """if True:
        import concurrent.futures, time
        from vision.resources import Resources
        with Resources(0, time.monotonic() + 0.3, 1, 0).exiting_in_time("Too late."):
            concurrent.futures.ProcessPoolExecutor(1).submit(time.sleep, 100).result()
    """
    command = [sys.executable, "-B", "-c", script]

    assert subprocess.check_output(command, cwd=AGENT.folder, timeout=60) == b"Too late.\n"


def test_its_image_has_the_decoders():
    lines = (AGENT.folder / "libraries.txt").read_text().splitlines()
    listed = {re.split("[=>]", line)[0] for line in lines if line[:1].isalpha()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    decoders = {re.split("[=>]", one)[0] for one in project["optional-dependencies"]["decode"]}

    assert decoders - listed == {"soundfile"}


def test_boxes_come_back_in_each_pictures_own_pixels():
    import torch
    from vision.heads import Boxes

    labels = [[[1, 10, 40, 30, 80], [1, 60, 20, 90, 60]], [[2, None, None, None, None]]]
    sizes = torch.tensor([[100.0, 200.0], [50.0, 50.0]])
    head = Boxes(labels, sizes, count=3)
    outputs = head.truth.nan_to_num()
    outputs[..., 0] = 40 * outputs[..., 0] - 20

    found = head.predict(outputs.flatten(1), sizes)

    assert head.loss(outputs.flatten(1), head.truth) < 1e-6
    assert np.allclose(found[0][:2], [[1, 1, 10, 40, 30, 80], [1, 1, 60, 20, 90, 60]], atol=1e-4)
    assert [box[0] for box in found[1] if box[1] > 0.5] == [2]


def test_a_study_is_sampled_in_anatomical_order_and_survives_a_bad_slice(tmp_path):
    from vision.pictures import decode

    paths = [str(tmp_path / f"{number}.dcm") for number in range(6)]
    for path, depth in zip(paths, [5, 0, 4, 1, 3, 2], strict=True):
        write(Path(path), np.full((4, 6), 40 * depth), ImagePositionPatient=[0, 0, depth])

    squares, size = decode(paths, side=2, slices=3)
    Path(paths[1]).write_bytes(b"")

    assert squares[:, 0, 0, 0] == pytest.approx([40, 120, 200], abs=1) and size == (6, 4)
    assert len(decode(paths, side=2, slices=6)[0]) == 5


@needs_shared
def test_it_reads_the_competitions_own_scans():
    from vision.pictures import Decoder

    files = sorted((SHARED / "real-images/dicom").glob("*/**/*.d*m"))
    chosen = {path.relative_to(SHARED).parts[2]: str(path) for path in files}
    paths = pa.chunked_array([list(chosen.values())])

    found = list(Decoder(64, 1, 1).stream(paths, range(len(paths)), time.monotonic() + 600))

    assert len(found) == 5 and all(one.pixels.std() > 5 for one in found)


@needs_shared
def test_it_learns_the_real_cacti_in_a_sandbox_without_a_network(data_dir, tmp_path):
    weights = os.environ.get("MLEBENCH_HUB_TEST_WEIGHTS")
    require(weights, "MLEBENCH_HUB_TEST_WEIGHTS, a Hub cache with timm/resnet18.a1_in1k")
    require_engine("bubblewrap")
    (data_dir / CACTUS).mkdir(parents=True)
    shutil.copy(SHARED / "real-images" / f"{CACTUS}.zip", data_dir / CACTUS)
    mlebench_hub.prepare_tasks(CACTUS, data_dir=data_dir, skip_verification=True)

    # The epochs end this run, and not the clock, so a busy machine gives the same score.
    status = mlebench_hub.run_agent(
        "vision",
        CACTUS,
        mounts=f"{weights}:/weights",
        settings={"epochs": 0.2, "image_size": 64},
        cpus=1,
        time_limit="1h",
        data_dir=data_dir,
        run_dir=tmp_path / "runs",
    )

    (run,) = tmp_path.glob(f"runs/*/{CACTUS}_*")
    assert status.counts == {"finished": 1}, (run / "console.log").read_text()
    path = run / "submission/submission.csv"
    assert mlebench_hub.grade_submission(path, CACTUS, data_dir=data_dir).score > 0.99
    assert "Fine-tuning resnet18.a1_in1k" in (run / "logs/vision.log").read_text()
    assert not list(run.parent.rglob("recipes"))
