"""Read a column's histogram from the server, in the same terms for MySQL and MariaDB."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

QUERIES = {
    "mysql": """SELECT histogram FROM information_schema.column_statistics
        WHERE schema_name = DATABASE() AND table_name = :table AND column_name = :column""",
    "mariadb": """SELECT histogram, hist_type, min_value, max_value FROM mysql.column_stats
        WHERE db_name = DATABASE() AND table_name = :table AND column_name = :column AND histogram IS NOT NULL""",
}


@dataclass(frozen=True, eq=False)
class Histogram:
    """The optimizer's histogram of one column, as returned by `Server.histogram`."""

    kind: str
    """The histogram's type, as the server names it: "singleton", "equi-height", "JSON_HB" or "DOUBLE_PREC_HB"."""

    buckets: pd.DataFrame
    """One row for each bucket: its bounds `low` and `high` as the server stores them, and its `share` of the rows."""

    sampling_rate: float | None
    """The fraction of the table that was sampled to build the histogram, or None if the server does not report it."""


def parse(stored: Any, kind: str = "", min_value: bytes = b"", max_value: bytes = b"") -> Histogram:
    """Build a `Histogram` from the columns of the row that one of the `QUERIES` returned."""
    if kind.endswith("PREC_HB"):
        return _parse_binary(stored, kind, min_value, max_value)
    document: dict[str, Any] = json.loads(stored)
    if "histogram_hb" in document:
        entries = document["histogram_hb"]
        lows = [bucket["start"] for bucket in entries]
        columns = {
            "low": lows,
            "high": [*lows[1:], entries[-1]["end"]],
            "share": [bucket["size"] for bucket in entries],
        }
        return Histogram("JSON_HB", pd.DataFrame(columns), None)
    kind = document["histogram-type"]
    rows = [(bucket[0], bucket[0], bucket[1]) if kind == "singleton" else bucket[:3] for bucket in document["buckets"]]
    buckets = pd.DataFrame(rows, columns=["low", "high", "share"])
    buckets["share"] = buckets["share"].diff().fillna(buckets["share"])  # MySQL stores cumulative shares.
    return Histogram(kind, buckets, document["sampling-rate"])


def _parse_binary(stored: bytes, kind: str, min_value: bytes, max_value: bytes) -> Histogram:
    """Parse MariaDB's binary format, which is its default before 11.0.

    Each bucket boundary is stored as a fraction of the way from the column's minimum value to its maximum.
    """
    width = 2 if kind.startswith("DOUBLE") else 1
    count = len(stored) // width  # An odd `histogram_size` leaves a byte over.
    boundaries = np.frombuffer(stored, f"<u{width}", count)
    low, high = pd.to_numeric([min_value.decode(errors="replace"), max_value.decode(errors="replace")], errors="coerce")
    edges = low + (high - low) * np.array([0, *boundaries / np.iinfo(boundaries.dtype).max, 1])
    return Histogram(kind, pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": 1 / len(edges[1:])}), None)
