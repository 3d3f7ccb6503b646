"""Read a column's histogram back, in the same terms for every server."""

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
    """What `Server.histogram` returns."""

    kind: str
    """The server's own word: "singleton", "equi-height", "JSON_HB" or "DOUBLE_PREC_HB"."""

    buckets: pd.DataFrame
    """`low` and `high` as the server stores them, and the `share` of rows in the bucket."""

    sampling_rate: float | None
    """The share of the table that was read, where the server says."""


def parse(stored: Any, kind: str = "", least: bytes = b"", most: bytes = b"") -> Histogram:
    if kind.endswith("PREC_HB"):
        return _parse_binary(stored, kind, least, most)
    document: dict[str, Any] = json.loads(stored)
    if "histogram_hb" in document:
        listed = document["histogram_hb"]
        lows = [bucket["start"] for bucket in listed]
        columns = {"low": lows, "high": [*lows[1:], listed[-1]["end"]], "share": [b["size"] for b in listed]}
        return Histogram("JSON_HB", pd.DataFrame(columns), None)
    kind = document["histogram-type"]
    rows = [(b[0], b[0], b[1]) if kind == "singleton" else b[:3] for b in document["buckets"]]
    buckets = pd.DataFrame(rows, columns=["low", "high", "share"])
    buckets["share"] = buckets["share"].diff().fillna(buckets["share"])  # Stored as a running total.
    return Histogram(kind, buckets, document["sampling-rate"])


def _parse_binary(stored: bytes, kind: str, least: bytes, most: bytes) -> Histogram:
    """Before 11.0 MariaDB stores each boundary as a fraction of the way from the least value to the most."""
    width = 2 if kind.startswith("DOUBLE") else 1
    count = len(stored) // width  # An odd `histogram_size` leaves a byte over.
    boundaries = np.frombuffer(stored, f"<u{width}", count)
    low, high = pd.to_numeric([least.decode(errors="replace"), most.decode(errors="replace")], errors="coerce")
    edges = low + (high - low) * np.array([0, *boundaries / np.iinfo(boundaries.dtype).max, 1])
    return Histogram(kind, pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": 1 / len(edges[1:])}), None)
