"""Digest the result of a user's statement twice: the part that its SQL determines, and all of it.

SQL leaves some things open: the order of rows without ORDER BY, which of several tied rows a LIMIT keeps, and the order
within a GROUP_CONCAT. The last digits of a float are ignored in both checksums.
"""

import unicodedata
from collections.abc import Sequence

from remeasure.servers.sql_text import OrderAndLimit
from remeasure.workloads.digests import ResultDigest

Row = Sequence[object]


def digest(rows: Sequence[Row], columns: Sequence[str], clauses: OrderAndLimit) -> ResultDigest:
    """Return a digest whose `checksum` two correct servers must agree on, and whose `full_checksum` they need not."""
    rows = [[f"{value:.11g}" if isinstance(value, float) else value for value in row] for row in rows]
    sort_columns = _sort_columns(clauses, columns)
    keys = [[_collation_key(row[index]) for index in sort_columns] for row in rows]
    order = ResultDigest.of_rows((position, *key) for position, key in enumerate(keys)).checksum if sort_columns else ""

    determined: Sequence[Row] = rows
    if clauses.concatenates:
        determined = [[sorted(str(value)) for value in row] for row in rows]
    if rows and not clauses.is_one_row:
        # Where a LIMIT or OFFSET cuts through ties, any of the tied rows may be returned, so they are blanked out.
        # Rows count as tied when they are equal in all the sort keys that the result shows.
        keys_at_cuts = []
        if clauses.limit == len(rows):
            keys_at_cuts.append(keys[-1])
        if clauses.has_offset:
            keys_at_cuts.append(keys[0])
        determined = [[] if key in keys_at_cuts else row for row, key in zip(determined, keys, strict=True)]
    checksum = ResultDigest.of_rows(determined).checksum + order
    return ResultDigest(len(rows), checksum, full_checksum=ResultDigest.of_rows(rows).checksum)


def _sort_columns(clauses: OrderAndLimit, columns: Sequence[str]) -> list[int]:
    """Return the result's column for each ORDER BY key, up to the first key that the result does not show."""
    indexes = []
    for key in clauses.keys:
        if key and key.isdecimal():
            matches = [int(key) - 1] if 0 < int(key) <= len(columns) else []
        else:
            matches = [index for index, name in enumerate(columns) if key and name.casefold() == key.casefold()]
        if len(matches) != 1:
            break
        indexes += matches
    return indexes


def _collation_key(value: object) -> object:
    """Return a value as the usual collations sort it: ignoring case, accents and trailing spaces."""
    if not isinstance(value, str):
        return value
    return "".join(c for c in unicodedata.normalize("NFD", value.casefold().rstrip()) if not unicodedata.combining(c))
