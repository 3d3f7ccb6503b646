"""Single-row INSERTs into a table that is already large, timed once the buffer pool has settled."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pymysql

from remeasure.errors import RunFailed, Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.rigs.keyed.tables import KeyedTable
from remeasure.servers.server import Server
from remeasure.workloads import status_counters

_READ, _CREATED, _WRITTEN = "Innodb_pages_read", "Innodb_pages_created", "Innodb_pages_written"
_GLANCE = 0.25  # Seconds between looks at the counters while warming up.
_FASTEST, _MOST_ROWS = 15_000, 500_000  # Rows a second to make ready, and in all.
_ROWS_A_COMMIT = 100  # With one, a small pool would hold little but undo pages.


@dataclass(frozen=True)
class Inserts:
    """Add rows to a filled table for `seconds`, and then drop it. The unit of work is one row.

    On a disk with no cap, the counter "modelled seconds" is the time that its pages would need at `iops`, if longer.
    """

    table: KeyedTable
    _: KW_ONLY
    seconds: float = 3
    iops: int = 500
    writers: int = 1

    shares_start = True  # Dropping the table discards its dirty pages.

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "trials"

    @property
    def slice(self) -> float:
        return self.seconds

    def __str__(self) -> str:
        return f"INSERT into {self.table.name}" + f" by {self.writers} writers" * (self.writers > 1)

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Inserting"]:
        with contextlib.ExitStack() as stack:
            sessions = [stack.enter_context(server.session({"autocommit": 0})) for _ in range(self.writers)]
            try:
                yield Inserting(self, server, [session.connection.cursor() for session in sessions])
            except pymysql.Error as error:
                raise server.failure(error) from error
        server.sql(f"DROP TABLE {', '.join(self.table.names)}")


class Inserting:
    plan: str | None = None
    result = ""  # Each arm adds as many rows as it can. Every INSERT must report its one row.

    def __init__(self, inserts: Inserts, server: Server, cursors: list[Any]) -> None:
        self._inserts, self._server, self._cursors = inserts, server, cursors
        self._pool, page = map(int, server.sql("SELECT @@innodb_buffer_pool_size, @@innodb_page_size").iloc[0])
        self._pages = self._pool // page
        self._longest_warm_up = max(1, 3 * self._pages / inserts.iops)
        # Keys and statements are made before the clock starts.
        self._ready = min(_MOST_ROWS, round(_FASTEST * (inserts.seconds / 3 + min(1.2, 4 * inserts.seconds))))
        self._unsent = iter(list(inserts.table.statements(server, self._ready)))
        self._rows: Iterator[list[str]] = itertools.islice(self._unsent, self._ready // 2)  # For the warm-up.
        self._sent = 0
        self._counts: dict[str, float] = {}

    def step(self) -> float:
        inserts = self._inserts
        # Flushing comes in bursts, so work that waits for the disk needs the longer window.
        window = inserts.seconds if self._warm_up() else inserts.seconds / 3
        self._rows, earlier, before = self._unsent, self._sent, self._status()
        seconds = self._insert_for(window)
        rows = self._sent - earlier
        moved = {name: count - before[name] for name, count in self._status().items()}
        self._require_cap(moved[_READ], seconds)

        filled = inserts.table.filled[self._server.name]
        size = filled.bytes * (1 + (earlier + rows / 2) / filled.rows)
        each: dict[str, float] = {"pages read": moved[_READ], "pages written": moved[_WRITTEN]}
        if self._server.launch.limits.iops is None:
            # A page that was made must be written, even if that had not happened yet.
            each["modelled seconds"] = max(seconds, max(moved.values()) / inserts.iops)
        self._counts = {"table ÷ pool": size / self._pool, **{name: total / rows for name, total in each.items()}}
        return seconds / rows

    def counters(self) -> dict[str, float]:
        return status_counters.rounded(self._counts)

    def _warm_up(self) -> bool:
        """Insert until the pool has turned over, or the disk is no longer needed. Returns whether it still is."""
        began, iops = time.monotonic(), self._inserts.iops
        first = last = self._status()
        while time.monotonic() - began < self._longest_warm_up and self._sent < self._ready // 2:
            earlier = self._sent
            seconds = self._insert_for(_GLANCE)
            now = self._status()
            if now[_READ] + now[_CREATED] - first[_READ] - first[_CREATED] > self._pages:
                break
            read, created = (now[name] - last[name] for name in (_READ, _CREATED))
            stalled = self._sent - earlier < seconds * iops
            if not stalled and read < seconds * iops / 10 and created < seconds * iops / 2:
                return False
            last = now
        return True

    def _insert_for(self, seconds: float) -> float:
        began = time.perf_counter()
        if len(self._cursors) == 1:
            self._sent += self._write(self._cursors[0], began + seconds)
        else:
            with ThreadPoolExecutor(len(self._cursors)) as threads:
                self._sent += sum(threads.map(lambda cursor: self._write(cursor, began + seconds), self._cursors))
        return time.perf_counter() - began

    def _write(self, cursor: Any, deadline: float) -> int:
        rows = 0
        for statements in self._rows:
            for statement in statements:
                changed = cursor.execute(statement)
            if changed != 1:
                raise RunFailed(f"{self._server.name} added {changed} rows, and not one, for: {statements[-1][:200]}")
            rows += 1
            if time.perf_counter() >= deadline:
                break
            if rows % _ROWS_A_COMMIT == 0:
                cursor.execute("COMMIT")
        cursor.execute("COMMIT")
        return rows

    def _status(self) -> dict[str, int]:
        return status_counters.status(self._cursors[0], [_READ, _CREATED, _WRITTEN])

    def _require_cap(self, read: int, seconds: float) -> None:
        cap = self._server.launch.limits.iops
        if cap and read > 1.25 * cap * (seconds + _GLANCE):
            raise Unavailable(
                f"{self._server.name} read {read / seconds:,.0f} pages a second, so the cap of {cap:,} did not hold. "
                "Use --runtime local, which models the cap."
            )
