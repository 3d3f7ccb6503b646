"""A checksum of a user's result, in two parts: what the statement decides, and all of it.

Unordered rows, ties at a LIMIT, the order within a GROUP_CONCAT and a float's last digits may fall either way.
"""

import unicodedata
from collections.abc import Sequence

from remeasure.servers.sql_text import OrderAndLimit
from remeasure.workloads.base import checksum

Row = Sequence[object]


def summed(rows: Sequence[Row], columns: Sequence[str], ending: OrderAndLimit) -> str:
    rows = [[f"{value:.11g}" if isinstance(value, float) else value for value in row] for row in rows]
    places = [_place(key, columns) for key in ending.keys]
    known = [place for place in places[: (*places, None).index(None)] if place is not None]
    keys = [[_sorted_as(row[place]) for place in known] for row in rows]
    order = checksum((number, *key) for number, key in enumerate(keys)).partition(":")[2] if known else ""
    fixed: Sequence[Row] = [[sorted(str(value)) for value in row] for row in rows] if ending.concatenates else rows
    # Where a LIMIT cuts through ties, any of them may be in. As far as their keys cannot be seen, rows may tie.
    if rows and (ending.limit == len(rows) or ending.has_offset) and not ending.is_one_row:
        edges = [keys[-1]] * (ending.limit == len(rows)) + [keys[0]] * ending.has_offset
        fixed = [[] if key in edges else row for row, key in zip(fixed, keys, strict=True)]
    return f"{checksum(fixed)}{order}/{checksum(rows).partition(':')[2]}"


def _place(key: str | None, columns: Sequence[str]) -> int | None:
    if key and key.isdecimal():
        return int(key) - 1 if 0 < int(key) <= len(columns) else None
    found = [place for place, name in enumerate(columns) if key and name.casefold() == key.casefold()]
    return found[0] if len(found) == 1 else None


def _sorted_as(value: object) -> object:
    """The usual collations ignore case and accents."""
    if not isinstance(value, str):
        return value
    return "".join(c for c in unicodedata.normalize("NFD", value.casefold().rstrip()) if not unicodedata.combining(c))
