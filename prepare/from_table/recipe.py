"""From a table and its files to a train set, a test set and the answers."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from mlebench_hub.catalog.config import PATIENT_COLUMN, SHAPE_COLUMN, Config, DataSection
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.datadir.stamps import DESCRIPTION
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.formats.suffixes import NIFTI, suffix_of
from mlebench_hub.formats.text import TEXT
from mlebench_hub.formats.user_tables import UNNAMED
from mlebench_hub.prepare.from_table import files, masks, targets
from mlebench_hub.prepare.from_table.description import ORIGINAL_IDS, describe
from mlebench_hub.prepare.from_table.leaks import LeakFinder
from mlebench_hub.prepare.from_table.rows import Codes, Rows, codes_of, natural_order
from mlebench_hub.prepare.from_table.split import Flags, Shuffler, choose_test_rows
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.source import File, Source

_COLUMN_NOTES = {
    "unnamed": "Left out {}, as each has no name. `keep` under [data] keeps a column.",
    "copy": "Left out {}, as each gives a target away. `keep` under [data] keeps a column.",
    "suspect": (
        "Kept {}, though each tells a target in every row. "
        "Name it under [data]: in `drop` if it is a form of the label, and else in `keep`."
    ),
}


class TableRecipe:
    """Only what a row names reaches `public/`, and no raw path or raw order of rows does."""

    def __init__(self, raw: Source, out: Output, config: Config, data: DataSection) -> None:
        self._out, self._config, self._data = out, config, data
        self._rows = rows = Rows(raw, config, data)
        self._kinds = targets.kinds_of(rows)
        # The paths come first, since they spell the labels as the raw table does.
        self._masks = self._find_masks(raw)
        self._files = self._find_files(raw, data.files) if data.files else []
        self._classes = self._read_targets()
        self._groups = codes_of(rows.table[config.group or config.id_column])
        self._shuffler = Shuffler(data.seed, rows.ids, self._classes)
        cells = (rows.table[name] for name in config.targets)
        named = (name for name, kind in self._kinds.items() if kind == "class")
        labels = (cell for name in named for cell in set(rows[name]))
        names = [*config.targets, str(data.positive_class or ""), *labels]
        self._leaks = LeakFinder(zip(cells, self._classes, strict=True), self._groups, names)

    def write(self, introduction: str, lower_is_better: bool) -> None:
        config, rows, public = self._config, self._rows, self._out.public
        is_test = self._split()
        inputs = self._choose_inputs()
        replaced = self._hide_names()
        file_column = self._copy_files(inputs) if self._data.files else None
        self._write_training_masks(is_test)
        order = natural_order(rows.ids)
        table = _as_pandas(rows.table.select([*inputs, *config.targets]).take(order))
        train, test = table[~is_test[order]], table[is_test[order]]
        self._check_ids_read_back(test[[config.id_column]])
        sample, answers = self._sample_and_answers(train, test)
        tables = {"train": train, "test": test[inputs], "sample_submission": sample}
        for name, content in tables.items():
            public.write_csv(f"{name}.csv", content)
        text = describe(config, self._kinds, lower_is_better, tables, file_column, replaced)
        public.write_text(DESCRIPTION, f"{introduction.rstrip()}\n\n{text}")
        self._out.private.write_csv("test.csv", answers)

    def _sample_and_answers(
        self, train: pd.DataFrame, test: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        config, kinds = self._config, self._kinds
        if classes := targets.class_columns(self._rows, kinds):
            guesses: dict[str, object] = dict.fromkeys(classes, str(1 / len(classes)))
            truth = {name: (test[config.targets[0]] == name).astype(int) for name in classes}
        else:
            guesses = {
                name: targets.sample_cells(config.metric, kinds, train[target].tolist(), len(test))
                for name, target in zip(config.predicted, config.targets, strict=False)
            }
            truth = {name: test[name] for name in config.targets}
        ids = {config.id_column: test[config.id_column]}
        groups = {config.group: test[config.group]} if config.group else {}
        return pd.DataFrame(ids | guesses), pd.DataFrame(ids | truth | groups)

    def _find_masks(self, raw: Source) -> list[File]:
        """Without `masks`, the target column holds either paths or run lengths."""
        rows, name, template = self._rows, self._config.targets[0], self._data.masks
        if self._config.kind != "mask":
            return []
        if not template and all(re.fullmatch(r"(\d+ +\d+( +|$))*", cell) for cell in rows[name]):
            return []
        found = files.FileFinder(raw, rows, template or f"{{{name}}}", ()).find_all()
        if several := next((own for own in found if len(own) > 1), None):
            problem = f"has a row with several masks: {quoted(one.path for one in several)}"
            raise rows.error(problem, "Have `masks` in task.toml name one file for each row.")
        return [own[0] for own in found]

    def _find_files(self, raw: Source, template: str) -> list[list[File]]:
        never = {self._rows.table_path, *(mask.path for mask in self._masks)}
        finder = files.FileFinder(raw, self._rows, template, never)
        found = finder.find_all()
        if finder.left_out:
            self._out.warnings.append(
                f"Left out the other files beside the rows' images: {quoted(finder.left_out)}. "
                "To keep them, end `files` with /*."
            )
        return found

    def _read_targets(self) -> list[Codes]:
        rows, name = self._rows, self._config.targets[0]
        if self._config.kind != "mask":
            classes = [targets.read_target(rows, *target) for target in self._kinds.items()]
            targets.check_targets(rows)
            if lone := targets.lone_classes(rows, self._kinds):
                note = f"Some classes have only one row: {quoted(lone)}. Check their spelling."
                self._out.warnings.append(note)
            return classes
        if self._masks:
            runs, shapes, have_labels = zip(*thread_map(_encoded, self._masks), strict=True)
            rows[name], rows[SHAPE_COLUMN] = runs, shapes
            if any(have_labels):
                note = "Some masks have several labels. All but 0 count as one foreground."
                self._out.warnings.append(note)
        return [codes_of([bool(cell) for cell in rows[name]])]

    def _split(self) -> Flags:
        rows, size, group = self._rows, self._data.test_size, self._config.group
        if size >= len(rows):
            raise rows.error(f"has only {len(rows):,} rows", "Lower `test_size` in task.toml.")
        is_test = choose_test_rows(self._groups, self._classes, size, self._shuffler)
        if not is_test.any():
            raise rows.error(f"has one value in {quote(group)}", "Correct `group` in task.toml.")
        for name, classes in zip(self._kinds, self._classes, strict=True):
            needs_both = self._config.metric in ("roc_auc", "average_precision")
            if needs_both and any(np.ptp(classes[side]) == 0 for side in (is_test, ~is_test)):
                unit = f"values of {quote(group)}" if group else "rows"
                raise rows.error(
                    f"has too few {unit} with each class of {quote(name)} to put both classes in "
                    "train and in test",
                    "Add rows, or try another `test_size` or `seed` under [data].",
                )
        share = size if size < 1 else size / len(rows)
        if not share / 2 <= is_test.mean() <= share * 2:
            note = f"The test set has {is_test.mean():.0%} of the rows, not {share:.0%}"
            self._out.warnings.append(f"{note}: there are few rows, or few groups.")
        names = () if group else filter(PATIENT_COLUMN.fullmatch, rows.table.column_names)
        if patient := next((name for name in names if len(set(rows[name])) < len(rows)), None):
            self._out.warnings.append(
                f"Rows with the same {quote(patient)} may be in both train and test. "
                f'To keep them together, add group = "{patient}" under [data].'
            )
        return is_test

    def _choose_inputs(self) -> list[str]:
        """The columns that an agent gets for the test rows."""
        config, data, table = self._config, self._data, self._rows.table
        kept = {config.id_column, config.group, *data.keep}
        kept |= {SHAPE_COLUMN} if self._masks else set()
        unwanted = {*config.targets, *data.drop, *set(self._rows.in_paths) - kept}
        names = [name for name in table.column_names if name not in unwanted]
        count = len(names) - 1 + bool(data.files)
        found = {
            name: "unnamed"
            if name.startswith(UNNAMED)
            else self._leaks.in_column(name, table[name], count)
            for name in names
            if name not in kept
        }
        for finding, note in _COLUMN_NOTES.items():
            if columns := [name for name in found if found[name] == finding]:
                self._out.warnings.append(note.format(quoted(columns, 10)))
        names.remove(config.id_column)
        inputs = [name for name in names if found.get(name) in (None, "suspect")]
        if not (inputs or data.files):
            note = "An agent has only the ids to predict from. `files` under [data] adds files."
            self._out.warnings.append(note)
        return [config.id_column, *inputs]

    def _hide_names(self) -> list[str]:
        """Replace the ids and the groups' names that give a target away. Returns those columns."""
        config, rows = self._config, self._rows
        prefixes = {config.group: "group", config.id_column: "row"}
        names = [name for name in prefixes if name and name not in self._data.keep]
        if not (names := [name for name in names if self._leaks.is_in_names(rows[name])]):
            return []
        originals: dict[str, list[str]] = {config.id_column: rows.ids}
        for name in names:
            codes = codes_of(rows.table[name])
            numbers = self._shuffler.places(int(codes.max()) + 1, name)[codes] + 1
            new = [f"{prefixes[name]}_{number:0{len(str(len(codes)))}}" for number in numbers]
            originals |= {name: new, f"original_{name}": rows[name]}
            rows[name] = new
        self._out.private.write_csv(ORIGINAL_IDS, pd.DataFrame(originals))
        self._out.warnings.append(
            f"The values of {quoted(names)} were replaced, as their text or their order gives a "
            f"target away. private/{ORIGINAL_IDS} pairs them with the original ones. "
            "`keep` under [data] keeps a column as it is."
        )
        return names

    def _copy_files(self, inputs: list[str]) -> str:
        """Add the column of their paths, as the last of the inputs."""
        rows, template = self._rows, str(self._data.files)
        name = files.column_for(self._files, [*inputs, *self._config.targets])
        rows[name], copies = files.new_paths(
            template, rows.ids, self._files, self._leaks.is_in_names
        )
        if len(copies) < len({file.path for own in self._files for file in own}):
            raise rows.error("has ids that would give two files one name", "Use other ids.")
        self._out.public.copy(copies)
        inputs.append(name)
        return name

    def _write_training_masks(self, is_test: Flags) -> None:
        """A training row names its mask's file. A test row keeps the run lengths, as its answer."""
        rows, name, public = self._rows, self._config.targets[0], self._out.public
        cells, ids = rows[name], rows.ids
        for row in np.flatnonzero(~is_test).tolist() if self._masks else ():
            mask = self._masks[row]
            place = partial(files.path_for, "masks", ids[row])
            if suffix_of(mask.name) in NIFTI:
                cells[row] = place(suffix_of(mask.name))
                public.copy({cells[row]: mask})
            else:
                cells[row] = place(".png")
                pixels = masks.read_mask(mask.path, mask.read_bytes())
                public.write_bytes(cells[row], masks.as_png(pixels))
        rows[name] = cells

    def _check_ids_read_back(self, ids: pd.DataFrame) -> None:
        """A submission is read as pandas reads it, where 7 and 007 are one id, and NA is none."""
        parsed = read_csv(b"".join(CsvStyle().encode(ids))).iloc[:, 0]
        if len(bad := ids[(parsed.isna() | parsed.duplicated(keep=False)).to_numpy()]):
            problem = f"has ids that read as missing, or as one number: {quoted(bad.iloc[:, 0])}"
            raise self._rows.error(problem, "Put a letter before each id.")


def _encoded(file: File) -> tuple[str, str, bool]:
    """The run lengths, the shape, and whether the foreground has several values."""
    mask = masks.read_mask(file.path, file.read_bytes())
    runs, labels = Runs.from_pixels((mask != 0).ravel()), mask[mask != 0]
    return str(runs), "x".join(map(str, mask.shape)), bool((labels != labels[:1]).any())


def _as_pandas(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(types_mapper=lambda _: TEXT)
    return frame
