"""Where a file's table begins: below any title, and below its header if it has one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from remeasure.datasets.csv_import import column_types
from remeasure.datasets.csv_import.dialects import Form, Row, remedy
from remeasure.errors import BadInput

_LONGEST_TITLE = 20  # Rows.
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Top:
    titles: int  # Rows above the table.
    header: Row | None
    fields: int  # In every row of data.

    @property
    def rows(self) -> int:
        return self.titles + bool(self.header)


def find(name: str, head: Sequence[Row], form: Form, column: str | None) -> Top:
    """From a file's first rows. `column` is one that the user expects, by its name or its number."""
    header, separator = form.header, str(form.separator)
    wanted = column.casefold() if column and not column.isdigit() else None
    usual = _commonest([_extent(cells) for _, cells in head])
    width = _commonest([len(cells) for _, cells in head])
    reach = range(min(_LONGEST_TITLE, len(head) - 1))
    # With no header below them, only rows that cannot be data are passed over.
    first_full = next((place for place in reach if len(head[place][1]) > 1 or width == 1), 0)
    if header == "no":
        return Top(first_full, None, width)
    if first_full == 1 and all(re.fullmatch(r"-?[\d.]+(,\d+)?", separator.join(cells)) for _, cells in head[1:]):
        raise BadInput(
            f"{name}, line {head[1][0]} could be two numbers, or one with a decimal comma. "
            f"Add {remedy('header=no')} for two, or {remedy('separator=semicolon')} for one."
        )

    def is_header(place: int) -> bool:
        cells = head[place][1]
        named = wanted in [cell.strip().casefold() for cell in cells]
        return named or _stands_out(cells, [below for _, below in head[place + 1 :] if len(below) == width])

    def is_title(place: int) -> bool:
        (line, cells), (next_line, below) = head[place : place + 2]
        is_apart = cells[0].startswith("#") or next_line > line + 1
        return _extent(cells) < usual or (is_apart and _extent(below) >= usual and is_header(place + 1))

    first = next((place for place in reach if not is_title(place)), 0)
    if header != "yes" and (not is_header(first) or any(_is_data(cells, width) for _, cells in head[:first])):
        first = first_full
        if not is_header(first):
            if len(head) > first + 2 and is_header(first + 1):
                raise BadInput(
                    f"{name}, line {head[first + 1][0]} looks like a header, but a row stands above it. "
                    f"Remove that row, or add {remedy('header=no')}."
                )
            _require_data(name, head[first], [cells for _, cells in head[first + 1 :]])
            return Top(first, None, width)
    names, below = head[first][1], [cells for _, cells in head[first + 1 :]]
    width = _commonest([len(names), *map(len, below)])
    fits = width >= _extent(names) and all(_extent(cells) <= len(names) for cells in below if len(cells) == width)
    return Top(first, head[first], width if fits else len(names))


def _stands_out(cells: list[str], below: list[list[str]]) -> bool:
    """Whether it has words above most of the columns that hold numbers, dates, codes or addresses."""
    columns = [
        (cell.strip(), [value for value in map(str.strip, under) if value not in column_types.NULLS])
        for cell, *under in zip(cells, *below, strict=False)
    ]
    for has_form, share in ((column_types.is_typed, 0.5), (re.compile(r"[\d@]").search, 0.99)):
        tops = [cell for cell, under in columns if sum(bool(has_form(one)) for one in under) > share * len(under)]
        if tops := [cell for cell in tops if cell not in column_types.NULLS]:
            return 2 * sum(not has_form(cell) for cell in tops) > len(tops)
    return False


def _is_data(cells: list[str], width: int) -> bool:
    return len(cells) == width and column_types.is_typed(cells[0].strip())


def _require_data(name: str, row: Row, below: list[list[str]]) -> None:
    """It must share a value or a type with the rows below. Years may head columns of other numbers."""
    line, cells = row
    columns = [(cell.strip(), under) for cell, *under in zip(cells, *below, strict=False)]
    typed = [(cell, under) for cell, under in columns if column_types.is_typed(cell)]
    years = [cell for cell, under in typed if _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, under))]
    recurs = cells not in below and any(cell and cell in under for cell, under in columns)
    if not (recurs or len(typed) > len(years)):
        raise BadInput(f"{name}, line {line} could be a header or a row. Add {remedy('header=yes', 'header=no')}.")


def _extent(cells: list[str]) -> int:
    return max(place for place, cell in enumerate(["-", *cells]) if cell.strip())


def _commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda counted: (counted[1], counted[0]))[0]
