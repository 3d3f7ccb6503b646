"""Read a server's counters and CPU time around some work."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from remeasure.measure import cpu_affinity

_WANTED = "Variable_name LIKE 'Handler\\_read%' OR Variable_name = 'Created_tmp_files'"


class ReadCounters:
    def __init__(self, cursor: Any, scope: Literal["SESSION", "GLOBAL"]) -> None:
        self._cursor, self._statement = cursor, f"SHOW {scope} STATUS WHERE {_WANTED}"
        idle, before = self._read(), self._read()
        # Reading the counters moves some of them, by the same amount each time.
        self._unmoved = {name: 2 * count - idle[name] for name, count in before.items()}

    def counts(self) -> dict[str, float]:
        """Since the meter was made. Ask once, with nothing but the work sent in between."""
        moved = {name: count - self._unmoved[name] for name, count in self._read().items()}
        read = sum(count for name, count in moved.items() if name.startswith("Handler_read"))
        return {"rows read": read, "temporary files": moved["Created_tmp_files"]}

    def _read(self) -> dict[str, int]:
        self._cursor.execute(self._statement)
        return {name: int(count) for name, count in self._cursor.fetchall()}


def cpu_seconds(pid: int | None) -> float:
    """Zero for a process that is not on this kernel."""
    return cpu_affinity.cpu_seconds(pid) if pid else 0


def rounded(counters: Mapping[str, float]) -> dict[str, float]:
    """To four digits, which keeps a record small."""
    return {name: float(f"{count:.4g}") for name, count in counters.items()}


def status(cursor: Any, names: Iterable[str]) -> dict[str, int]:
    """Some of the server's global counters."""
    cursor.execute("SHOW GLOBAL STATUS WHERE Variable_name IN %s", (list(names),))
    return {name: int(count) for name, count in cursor.fetchall()}
