"""A user's file of rows, as a table."""

import contextlib
import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from remeasure import progress
from remeasure.datasets.csv_import import dialects, headers
from remeasure.datasets.csv_import.column_types import Column
from remeasure.datasets.csv_import.dialects import Form, Oddities, Row, remedy
from remeasure.errors import BadInput, unknown
from remeasure.programs import cache
from remeasure.servers.server import Server
from remeasure.servers.sql_client import quoted

_MOST_COLUMNS = 150  # So many of any type fit in an InnoDB row.
_HEAD = 200  # Rows that decide where the table begins.
_BATCH = 1 << 20
_ROW_BYTES = 7_000
_TOTALS = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.I)


class DataFile:
    """A CSV or TSV file, perhaps gzipped, which is checked whole but never held in memory.

    `form` settles what the file leaves open, as in `"header=no decimal=comma"`.
    With `only`, the table has just the column of that name, or for `""` the file's only one.
    Its columns are `row_id`, which counts the rows, and `c1`, `c2` and so on, so no text of the file's enters SQL.
    """

    rows: int
    """How many it has."""
    width: int
    """About how many bytes each takes."""
    summary: str
    """Sentences on how it was read, and on all that was skipped or changed."""

    def __init__(self, path: str | Path, form: str = "", *, only: str | None = None) -> None:
        self._path, asked = Path(path), Form.parse(form)
        self._form = dialects.settle(self._path, asked)
        with contextlib.closing(dialects.rows(self._path, self._form, Oddities())) as rows:
            head = list(itertools.islice(rows, _HEAD))
        if not head:
            raise BadInput(f"{self._path.name} has no rows.")
        if (fields := max(len(cells) for _, cells in head)) > _MOST_COLUMNS:
            raise BadInput(f"{self._path.name} has {fields:,} columns, and the limit is {_MOST_COLUMNS}.")
        self._top = headers.find(self._path.name, head, self._form, only)
        self._header = [cell.strip() for cell in self._top.header[1]] if self._top.header else []
        self._columns = {
            place: Column.called(name, asked.decimal, asked.dates) for place, name in self._choose(only).items()
        }
        self._trimmed = self._repeats = 0
        self._survey()
        self._settle_readings()
        self.summary = " ".join(self._remarks([line for line, _ in head[: self._top.titles]], asked))

    @property
    def names(self) -> list[str]:
        """What the file calls `c1`, `c2` and so on."""
        return [column.name for column in self._columns.values()]

    @property
    def definition(self) -> str:
        """What follows the table's name in `CREATE TABLE`."""
        columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(self._types(), start=1))
        return f"(row_id BIGINT PRIMARY KEY, {columns}) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"

    def lines(self, count: int | None = None) -> Iterator[bytes]:
        """The first `count` rows, or all, in batches for a `RowFile`."""
        batch = bytearray()
        for number, (_, cells) in enumerate(itertools.islice(self._data(), count), start=1):
            printed = [column.printed(cells[place].strip()) for place, column in self._columns.items()]
            batch += ("\t".join([str(number), *printed]) + "\n").encode()
            if len(batch) > _BATCH:
                yield bytes(batch)
                batch.clear()
        yield bytes(batch)

    def profile(self, server: Server, table: str) -> pd.DataFrame:
        """Each column as a server has it: its type, NULLs, least and greatest value, and for numbers their sum."""
        rows = []
        for number, (name, kind) in enumerate(zip(self.names, self._types(), strict=True), start=1):
            total = "CAST(SUM(v) AS CHAR)" if re.match("INT|BIGINT|DECIMAL", kind) else "NULL"
            asked = f"COUNT(*) - COUNT(v), LEFT(MIN(v), 40) AS least, LEFT(MAX(v), 40) AS greatest_, {total}"
            found = server.sql(f"SELECT {asked} FROM (SELECT c{number} AS v FROM {quoted(table)}) AS t")
            rows.append((name, kind, *found.iloc[0]))
        return pd.DataFrame(rows, columns=["column", "type", "NULLs", "least", "greatest", "sum"])

    def head(self, server: Server, table: str) -> pd.DataFrame:
        """The first ten rows as a server has them, with long values cut."""
        cells = ", ".join(f"LEFT(c{number}, 60)" for number in range(1, len(self._columns) + 1))
        return server.sql(f"SELECT {cells} FROM {quoted(table)} ORDER BY row_id LIMIT 10").set_axis(self.names, axis=1)

    def _choose(self, only: str | None) -> dict[int, str]:
        given = [" ".join(re.sub(r"[\x00-\x1f\x7f`]", " ", name).split())[:64] for name in self._header]
        given = (given + [""] * self._top.fields)[: self._top.fields]
        names = {place: name or f"column {place + 1}" for place, name in enumerate(given)}
        if only is None or (not only and len(names) == 1):
            return names
        if not only:
            raise BadInput(f"Choose a column of {self._path.name} with -p column: {', '.join(names.values())}.")
        wanted = " ".join(only.casefold().split())
        places = [place for place, name in names.items() if name.casefold() == wanted]
        places = places or [place for place in names if str(place + 1) == wanted]
        if not places:
            raise unknown("column", only, names.values())
        if places[1:]:
            raise BadInput(f"{self._path.name} has {only!r} twice. Give its number, such as {places[0] + 1}.")
        return {places[0]: names[places[0]]}

    def _data(self) -> Iterator[Row]:
        self._repeats, header, fields = 0, self._header, self._top.fields
        self._odd = Oddities()
        for line, cells in itertools.islice(dialects.rows(self._path, self._form, self._odd), self._top.rows, None):
            if header and cells[0].strip() == header[0] and [cell.strip() for cell in cells] == header:
                self._repeats += 1
            elif len(cells) != fields or (header and "".join(cells[len(header) :]).strip()):
                raise self._ragged(line, cells)
            else:
                yield line, cells

    def _ragged(self, line: int, cells: list[str]) -> BadInput:
        fields = min(self._top.fields, len(self._header)) if len(cells) == self._top.fields else self._top.fields
        said = f"{self._path.name}, line {line:,} has {len(cells)} fields, and the table has {fields}."
        if len(cells) < fields:
            return BadInput(f"{said} Give it empty fields for what it lacks, or remove it.")
        extra = cells[fields].strip()[:40]
        return BadInput(f"{said} The first extra one is {extra!r}. Quote any value with a {self._form.separator_name}.")

    def _survey(self) -> None:
        self.rows = size = 0
        room = shutil.disk_usage(cache.folder()).free
        for line, cells in self._data():
            self.rows += 1
            self._last = line, cells
            for place, column in self._columns.items():
                column.sees(line, cell := cells[place].strip())
                size += len(cell) + 1
                self._trimmed += column.reading is None and cell != cells[place]
            if self.rows % 100_000 == 0:
                progress.report(f"Reading {self._path.name}: {self.rows:,} rows")
            if size > room:
                raise BadInput(f"By line {line:,}, {self._path.name} holds more than the free disk. Use part of it.")
        if not self.rows:
            raise BadInput(f"{self._path.name} has a header, but no rows.")
        self.width = 8 + size // self.rows
        # Spreadsheets end every line with separators for the empty columns that they once held.
        for place, column in reversed(list(self._columns.items())[1:]):
            if column.longest or "".join(self._header[place : place + 1]):
                break
            del self._columns[place]

    def _settle_readings(self) -> None:
        """1,234 and 1/2/2026 can each be read two ways. They follow the file's other columns, if those agree."""
        certain = {column.candidates[0] for column in self._columns.values() if len(column.candidates) == 1}
        for column in self._columns.values():
            if column.first_doubt and len(column.candidates) > 1:
                (line, cell), fitting = column.first_doubt, certain.intersection(column.candidates)
                is_number = "." in column.candidates
                if not fitting and is_number and self._form.separator == "," and "." in cell:
                    fitting = {"."}
                if len(fitting) != 1:
                    choices = ("decimal=point", "decimal=comma") if is_number else ("dates=dmy", "dates=mdy")
                    said = f"{self._path.name}, line {line:,}: {cell} in {column.name} can be read in two ways."
                    raise BadInput(f"{said} Add {remedy(*choices)}.")
                column.readings = {reading: column.readings[reading] for reading in fitting}

    def _types(self) -> list[str]:
        texts = [column.longest for column in self._columns.values() if column.reading is None]
        fits = sum(4 * min(64, longest) for longest in texts) + 30 * (len(self._columns) - len(texts)) < _ROW_BYTES
        return [column.sql_type(255 if fits else 10) for column in self._columns.values()]

    def _remarks(self, titles: list[int], asked: Form) -> Iterator[str]:
        form, header, columns = self._form, self._top.header, self._columns.values()
        top = f"Line {header[0]} is its header." if header else "It has no header."
        yield f"`{self._path.name}` has {self.rows:,} rows, separated by {form.separator_name}s. {top}"
        if titles:
            lines = f"Lines {titles[0]} to {titles[-1]} are" if titles[1:] else f"Line {titles[0]} is"
            yield f"{lines} skipped, as a title."
        if _TOTALS.fullmatch(next(cell for cell in self._last[1] if cell.strip()).strip()):
            yield f"Line {self._last[0]:,} looks like totals, but counts as a row: remove it if it is not one."
        if self._repeats:
            yield f"Repeats of the header are skipped: {self._repeats:,}."
        if self._odd.empty:
            yield f"Empty rows are skipped: {self._odd.empty:,}." + " For a NULL, write \\N." * (self._top.fields == 1)
        if line := self._odd.first_long:
            yield f"A value on line {line:,} goes on in the next: if it should not, add {remedy('quote=none')}."
        if line := self._odd.first_escape:
            yield f"Backslashes are kept, as on line {line:,}: if they are escapes, add {remedy('escape=backslash')}."
        if form.escape or form.quote == "'":
            yield "A backslash is read as an escape." if form.escape else "Its values are in single quotes."
        if not (asked.encoding or str(form.encoding).startswith("utf")):
            yield f"Its encoding seems to be {form.encoding}: if letters look wrong, add {remedy('encoding=NAME')}."
        if any(column.candidates == [","] for column in columns):
            yield "Its decimal mark is a comma."
        if self._trimmed:
            yield f"Values with spaces taken off their ends: {self._trimmed:,}."
        for column in columns:
            if column.is_mixed:
                yield f"`{column.name}` is kept as text, because of its value on line {column.first_misfit:,}."
            if column.reading and column.null_words:
                yield f"Values of `{column.name}` such as N/A that count as NULL: {column.null_words:,}."
