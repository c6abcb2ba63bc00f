"""The recipe of a custom task: the one for a table, or else the function in the task's folder."""

import errno
import re
from collections.abc import Callable, Collection
from functools import partial

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.config import Config, DataSection
from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.stamps import DESCRIPTION
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.formats import user_tables
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.formats.text import as_text
from mlebench_hub.prepare.forks import ForkRecipe
from mlebench_hub.prepare.from_table.rows import loose_form
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.source import BadRawData, File, Source

Recipe = Callable[[Source, Output], None]


def custom_recipe(task: Task, custom: CustomTask) -> Recipe:
    if task.fork:
        return ForkRecipe(task.fork)
    if data := custom.config.data:
        return partial(_from_table, task, custom, data)
    return partial(_run_function, custom, custom.function(custom.config.recipe))


def _from_table(
    task: Task, custom: CustomTask, data: DataSection, raw: Source, out: Output
) -> None:
    from mlebench_hub.prepare.from_table.recipe import TableRecipe  # it imports Pillow

    own = custom.require_folder() / DESCRIPTION
    introduction = read_user_text(own) if own.is_file() else f"# {task.name}\n\n{task.summary}"
    TableRecipe(raw, out, custom.config, data).write(introduction, task.lower_is_better)


def _run_function(custom: CustomTask, recipe: Recipe, raw: Source, out: Output) -> None:
    """Whatever goes wrong, the message names the line of the task's own code."""
    source = UserSource(raw, custom.config, {})
    try:
        recipe(source, out)
    except MLEBenchHubError as error:
        if place := custom.place_of(error):
            error.message = f"{custom.require_folder() / place}: {error.message}"
        raise
    except (Exception, SystemExit) as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_full or isinstance(error, MemoryError):
            raise
        explained = custom.own_error(error, custom.config.recipe)
        explained.hint = source.hint_for(error) or explained.hint
        raise explained from error


class UserSource(Source):
    """The raw data of a custom task, whose tables may come from a spreadsheet.

    A table that is plain CSV is read as for any task, except that its ids keep leading zeros.
    """

    def __init__(self, raw: Source, config: Config, columns: dict[str, str]) -> None:
        vars(self).update(vars(raw))
        self._config = config
        self._columns = columns  # the table of each column that was read

    def archive(self, path: str) -> Source:
        return UserSource(super().archive(path), self._config, self._columns)

    def file(self, path: str) -> File:
        try:
            return super().file(path)
        except BadRawData as error:
            error.hint = "Add the file, or correct its path."
            wanted = loose_form(path)
            if alike := next(
                (one for one in self.storage.paths if loose_form(one) == wanted), None
            ):
                error.hint = (
                    f"There is {quote(alike)}, which differs in letter case or in leading zeros. "
                    'To keep zeros, name the column in `raw.read_csv(path, text=["COLUMN"])`.'
                )
            raise

    def read_csv(
        self, path: str, *, text: Collection[str] = (), sep: str = ",", legacy_floats: bool = False
    ) -> pd.DataFrame:
        keys = list(filter(None, [self._config.id_column, self._config.group]))
        content = user_tables.as_utf8(self.read_bytes(path), path, "utf-8", "Save it as UTF-8.")
        separators = user_tables.SEPARATORS if sep == "," else sep
        if len(sep) == 1:
            header = user_tables.find_header(content, [*keys, *self._config.targets], separators)
            if header.separator != sep or _is_untidy(content, header):
                # A recipe that names the separator also deals with decimal commas.
                tidy = user_tables.read_delimited(content, path, header, [*keys, *text], sep == ",")
                content, sep = b"".join(CsvStyle().encode(tidy.to_pandas())), ","
        try:
            ids = read_csv(content, text=keys, columns=keys, sep=sep)
            padded = [
                key for key in keys if key in ids and as_text(ids[key]).str.match(r"\s*0\d").any()
            ]
            table = read_csv(content, text=[*text, *padded], sep=sep, legacy_floats=legacy_floats)
        except ValueError as error:
            problem = f"is not CSV: {str(error).strip()}"
            raise user_tables.BadTable(path, problem, "Check its header and its quotes.") from None
        self._columns |= dict.fromkeys(map(str, table.columns), path)
        return table

    def hint_for(self, error: BaseException) -> str | None:
        """If the error names a column that a table spells a little differently."""
        for name in re.findall(r"'([^']+)'", str(error)):
            for column, table in self._columns.items():
                if column != name and user_tables.folded(column) == user_tables.folded(name):
                    return f"In {quote(table)}, that column is called {quote(column)}."
        return None


def _is_untidy(content: bytes, header: user_tables.Header) -> bool:
    """Whether it has a title, a last column without a name, or a row of separators alone."""
    separator = re.escape(header.separator).encode()
    empty_row = re.compile(rb"[\r\n] *+(?:%b *+)++(?![^\r\n])" % separator)
    has_title = bool(content[: header.start].strip())
    return has_title or header.cells[-1:] == [""] or bool(empty_row.search(content))
