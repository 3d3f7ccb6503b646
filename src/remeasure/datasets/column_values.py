"""Values for any ordinary column, as SQL literals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from remeasure.datasets.keys import FIRST_MADE
from remeasure.errors import BadInput

_LARGEST = {"tinyint": 127, "smallint": 32_767, "mediumint": 10**6, "int": 10**6, "bigint": 10**6, "bit": 1}
_TEXTS = ("char", "binary", "text", "blob")
_LONGEST_TEXT = 200  # For a column whose length varies.


@dataclass(frozen=True)
class Column:
    """As `information_schema.columns` describes it."""

    name: str
    kind: str
    length: int  # In characters, or in digits before the point.
    generated: bool
    optional: bool


def rough_width(definitions: str) -> int:
    """About how many bytes of a table a row of these columns takes, with a 36-character key in random order."""
    lengths = re.findall(r"(?:char|binary)\s*\(\s*(\d+)|text\b|blob\b", definitions, re.I)
    texts = sum(min(int(length or _LONGEST_TEXT), 255) for length in lengths)
    return round(1.45 * (56 + 8 * definitions.count(",") + texts))


def values(columns: Sequence[Column], first: int, count: int, per_second: float) -> list[str]:
    """For each row from number `first` on, every column's value with a comma before it.

    Numbers and letters are random, and times follow the rows' clock.
    """
    random = np.random.default_rng(first)
    made = [_of(column, np.arange(first, first + count) / per_second, random) for column in columns]
    return [", " + ", ".join(row) for row in zip(*made, strict=True)] if made else [""] * count


def _of(column: Column, seconds: np.ndarray, random: np.random.Generator) -> list[str]:
    count, kind = len(seconds), column.kind
    if column.generated:
        return ["DEFAULT"] * count
    if kind in _LARGEST or kind in ("decimal", "float", "double"):
        largest = _LARGEST.get(kind) or 10 ** min(6, column.length) - 1
        return list(map(str, random.integers(0, largest + 1, count).tolist()))
    if kind in ("date", "datetime", "timestamp"):
        times = np.datetime64(FIRST_MADE.replace(tzinfo=None), "s") + seconds.astype("timedelta64[s]")
        return [f"'{time}'" for time in np.datetime_as_string(times, "D" if kind == "date" else "s").tolist()]
    if kind == "longtext":  # MariaDB's JSON is one, so the text is also a JSON string.
        return [f"'\"{text[2:-2]}\"'" for text in _of(replace(column, kind="text"), seconds, random)]
    if kind.endswith(_TEXTS):
        width = column.length if kind in _TEXTS[:2] else min(column.length, _LONGEST_TEXT)
        letters = random.integers(ord("a"), ord("z") + 1, count + width, dtype=np.uint8).tobytes().decode()
        return [f"'{letters[start : start + width]}'" for start in range(count)]
    if kind in ("enum", "set", "json"):
        return ["'{}'" if kind == "json" else "1"] * count
    if column.optional:
        return ["DEFAULT"] * count
    raise BadInput(f"No values can be made for the column {column.name}, of type {kind}. Give it a default.")
