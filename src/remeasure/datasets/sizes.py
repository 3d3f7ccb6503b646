"""Estimate how much disk an InnoDB table takes."""

from collections.abc import Sequence

_ROW_OVERHEAD_BYTES = 20  # A row has a header, a transaction id and a pointer to its undo record.
_INDEX_ENTRY_OVERHEAD_BYTES = 14  # An entry of a secondary index has a header and a copy of the primary key.
_WORST_PAGE_FILL = 0.5  # A page that has just been split is half full.
_EMPTY_TABLE_BYTES = 128 << 10


def table_bytes(rows: int, row_bytes: float, index_bytes: Sequence[float] = ()) -> int:
    """Return a generous estimate of a table's size, from the bytes in each row and in each secondary index's key."""
    per_row = row_bytes + _ROW_OVERHEAD_BYTES + sum(key + _INDEX_ENTRY_OVERHEAD_BYTES for key in index_bytes)
    return _EMPTY_TABLE_BYTES + round(rows * per_row / _WORST_PAGE_FILL)
