"""The raw data is a small database: JSON tables whose records name each other by token."""

from collections.abc import Iterable
from typing import Any

from mlebench_hub.common.wording import quote
from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.source import BadRawData

Record = dict[str, Any]
Tables = dict[str, list[Record]]

SPLIT_TABLES = ("log", "scene", "sample", "sample_data", "ego_pose", "calibrated_sensor")
UNCHANGED_TABLES = ("attribute", "category", "sensor", "visibility")
MEDIA_FOLDERS = {"jpeg": "images", "bin": "lidar"}
TOKENS_PER_BOX = 8


def prepare(raw: Source, out: Output) -> None:
    tables = {name: _read_table(raw, name) for name in SPLIT_TABLES}
    train_logs, test_logs = holdout(_values(tables["log"], "token"), test_size=0.2)
    train, test = _tables_of(train_logs, tables), _tables_of(test_logs, tables)
    train_samples, test_samples = (_values(part["sample"], "token") for part in (train, test))
    if len(train["sample_data"]) + len(test["sample_data"]) < len(tables["sample_data"]):
        raise BadRawData("train_data/sample_data.json has records that belong to no log.")
    train |= _annotations_of(train_samples, raw)
    # The published benchmark lists the test logs in the training set's map too.
    maps = [record | {"log_tokens": test_logs} for record in _read_table(raw, "map")]
    _write_part("train", train | {"map": maps}, raw, out)
    _write_part("test", test | {"map": maps}, raw, out)

    labels = raw.read_csv("train.csv")
    test_labels = labels[labels["Id"].isin(test_samples)]
    answers = [_with_full_confidence(boxes) for boxes in test_labels["PredictionString"]]
    out.public.write_csv("train.csv", labels[labels["Id"].isin(train_samples)])
    out.public.write_csv("sample_submission.csv", test_labels.assign(PredictionString=""))
    out.private.write_csv("test.csv", test_labels.assign(PredictionString=answers))


def _tables_of(logs: list[str], tables: Tables) -> Tables:
    samples = _having(tables["sample"], "scene_token", logs)  # a scene has its log's token
    readings = _having(tables["sample_data"], "sample_token", _values(samples, "token"))
    calibrations = dict.fromkeys(_values(readings, "calibrated_sensor_token"))
    return {
        "log": _having(tables["log"], "token", logs),
        "scene": _having(tables["scene"], "log_token", logs),
        "sample": samples,
        "sample_data": readings,
        "ego_pose": _look_up(tables, "ego_pose", _values(readings, "ego_pose_token")),
        "calibrated_sensor": _look_up(tables, "calibrated_sensor", calibrations),
    }


def _annotations_of(samples: list[str], raw: Source) -> Tables:
    annotations = _having(_read_table(raw, "sample_annotation"), "sample_token", samples)
    annotated = _values(annotations, "instance_token")
    instances = _having(_read_table(raw, "instance"), "token", annotated)
    return {"sample_annotation": annotations, "instance": instances}


def _write_part(part: str, tables: Tables, raw: Source, out: Output) -> None:
    for name, records in tables.items():
        out.public.write_json(f"{part}_data/{name}.json", records)
    out.public.copy(raw.files("train_data/{}.json", UNCHANGED_TABLES), into=f"{part}_data")
    out.public.copy(raw.file("train_maps/map_raster_palo_alto.png"), into=f"{part}_maps")
    for file_format, folder in MEDIA_FOLDERS.items():
        paths = _values(_having(tables["sample_data"], "fileformat", [file_format]), "filename")
        files = [raw.file(f"train_{folder}/{path.rpartition('/')[2]}") for path in paths]
        out.public.copy(files, into=f"{part}_{folder}")


def _with_full_confidence(boxes: str) -> str:
    tokens = boxes.split()
    starts = range(0, len(tokens), TOKENS_PER_BOX)
    return " ".join(" ".join(["1.0", *tokens[start : start + TOKENS_PER_BOX]]) for start in starts)


def _read_table(raw: Source, name: str) -> list[Record]:
    return list(raw.read_json(f"train_data/{name}.json"))


def _values(records: list[Record], field: str) -> list[str]:
    return [record[field] for record in records]


def _having(records: list[Record], field: str, values: Iterable[str]) -> list[Record]:
    wanted = set(values)
    return [record for record in records if record[field] in wanted]


def _look_up(tables: Tables, name: str, tokens: Iterable[str]) -> list[Record]:
    by_token = {record["token"]: record for record in tables[name]}
    try:
        return [by_token[token] for token in tokens]
    except KeyError as error:
        raise BadRawData(f"train_data/{name}.json has no token {quote(error.args[0])}.") from None
