"""Single-row INSERTs into a table that is already large, timed once the buffer pool has reached a steady state."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pymysql

from remeasure.errors import RunFailed, Unavailable
from remeasure.rigs.keyed.tables import KeyedTable
from remeasure.servers.server import Server
from remeasure.workloads import status_counters
from remeasure.workloads.base import Sampler, Workload

_READ, _CREATED, _WRITTEN = "Innodb_pages_read", "Innodb_pages_created", "Innodb_pages_written"
_POLL_SECONDS = 0.25  # The interval at which the warm-up reads the page counters.
_MAX_ROWS_PER_SECOND, _MAX_ROWS = 15_000, 500_000  # These decide how many rows are generated before a trial.
_ROWS_PER_COMMIT = 100  # With a commit after every row, a small buffer pool would hold little but undo pages.


@dataclass(frozen=True)
class Inserts(Workload):
    """Single-row INSERTs into a filled table for `seconds`. The table is then dropped. The unit of work is one row.

    If the server's disk has no limit on IOPS, the counter "modelled seconds" stands in for one. It is the time that a
    row's page reads or writes would take at `iops`, or the measured time if that is longer.
    """

    table: KeyedTable
    _: KW_ONLY
    seconds: float = 3
    iops: int = 500
    writers: int = 1
    """The number of connections that insert at once."""

    shares_start = True  # Dropping the table discards its dirty pages.

    @property
    def slice(self) -> float:
        return self.seconds

    def __str__(self) -> str:
        description = f"INSERT into {self.table.name}"
        return f"{description} by {self.writers} writers" if self.writers > 1 else description

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["InsertsSampler"]:
        with contextlib.ExitStack() as stack:
            sessions = [stack.enter_context(server.session({"autocommit": 0})) for _ in range(self.writers)]
            try:
                yield InsertsSampler(self, server, [session.connection.cursor() for session in sessions])
            except pymysql.Error as error:
                raise server.failure(error) from error
        server.sql(f"DROP TABLE {', '.join(self.table.names)}")


class InsertsSampler(Sampler):
    """Warms up the buffer pool with inserts, and then times more of them.

    It has no result to compare, because each arm adds as many rows as it can. Every INSERT must report one row instead.
    """

    def __init__(self, inserts: Inserts, server: Server, cursors: list[Any]) -> None:
        super().__init__()
        self._inserts, self._server, self._cursors = inserts, server, cursors
        self._pool_size, page_size = map(
            int, server.sql("SELECT @@innodb_buffer_pool_size, @@innodb_page_size").iloc[0]
        )
        self._pool_pages = self._pool_size // page_size
        self._max_warm_up_seconds = max(1, 3 * self._pool_pages / inserts.iops)
        # Keys and statements are generated before the clock starts. The warm-up may use up to half of them.
        seconds_of_rows = inserts.seconds / 3 + min(1.2, 4 * inserts.seconds)
        row_count = min(_MAX_ROWS, round(_MAX_ROWS_PER_SECOND * seconds_of_rows))
        self._max_warm_up_rows = row_count // 2
        self._unsent = iter(list(inserts.table.statements(server, row_count)))
        self._rows: Iterator[list[str]] = itertools.islice(self._unsent, self._max_warm_up_rows)
        self._rows_sent = 0
        self._counts: dict[str, float] = {}

    def step(self) -> float:
        inserts = self._inserts
        # Flushing comes in bursts, so disk-bound work needs the longer window.
        window = inserts.seconds if self._warm_up() else inserts.seconds / 3
        self._rows, sent_before, pages_before = self._unsent, self._rows_sent, self._page_counters()
        seconds = self._insert_for(window)
        rows = self._rows_sent - sent_before
        pages = {name: count - pages_before[name] for name, count in self._page_counters().items()}
        self._require_iops_limit_held(pages[_READ], seconds)

        filled = inserts.table.filled[self._server.name]
        mean_table_size = filled.bytes * (1 + (sent_before + rows / 2) / filled.rows)
        totals: dict[str, float] = {"pages read": pages[_READ], "pages written": pages[_WRITTEN]}
        if self._server.launch.limits.iops is None:
            # Created pages count too, because each must be written eventually, even if it has not been yet.
            totals["modelled seconds"] = max(seconds, max(pages.values()) / inserts.iops)
        per_row = {name: total / rows for name, total in totals.items()}
        self._counts = {"table ÷ pool": mean_table_size / self._pool_size, **per_row}
        return seconds / rows

    def counters(self) -> dict[str, float]:
        return status_counters.rounded(self._counts)

    def _warm_up(self) -> bool:
        """Insert until the buffer pool has turned over or the disk is hardly used. Return whether it is disk-bound."""
        began, iops = time.monotonic(), self._inserts.iops
        first = last = self._page_counters()
        while time.monotonic() - began < self._max_warm_up_seconds and self._rows_sent < self._max_warm_up_rows:
            sent_before = self._rows_sent
            seconds = self._insert_for(_POLL_SECONDS)
            now = self._page_counters()
            if now[_READ] + now[_CREATED] - first[_READ] - first[_CREATED] > self._pool_pages:
                break
            read, created = (now[name] - last[name] for name in (_READ, _CREATED))
            stalled = self._rows_sent - sent_before < seconds * iops
            if not stalled and read < seconds * iops / 10 and created < seconds * iops / 2:
                return False
            last = now
        return True

    def _insert_for(self, seconds: float) -> float:
        """Insert on every connection for about `seconds`, or until no row is left. Return how long that took."""
        began = time.perf_counter()
        if len(self._cursors) == 1:
            self._rows_sent += self._insert_until(self._cursors[0], began + seconds)
        else:
            with ThreadPoolExecutor(len(self._cursors)) as threads:
                counts = threads.map(lambda cursor: self._insert_until(cursor, began + seconds), self._cursors)
                self._rows_sent += sum(counts)
        return time.perf_counter() - began

    def _insert_until(self, cursor: Any, deadline: float) -> int:
        rows = 0
        for statements in self._rows:
            for statement in statements:
                changed = cursor.execute(statement)
            if changed != 1:
                raise RunFailed(f"{self._server.name} added {changed} rows instead of one, in: {statements[-1][:200]}")
            rows += 1
            if time.perf_counter() >= deadline:
                break
            if rows % _ROWS_PER_COMMIT == 0:
                cursor.execute("COMMIT")
        cursor.execute("COMMIT")
        return rows

    def _page_counters(self) -> dict[str, int]:
        return status_counters.status(self._cursors[0], [_READ, _CREATED, _WRITTEN])

    def _require_iops_limit_held(self, pages_read: int, seconds: float) -> None:
        limit = self._server.launch.limits.iops
        if limit and pages_read > 1.25 * limit * (seconds + _POLL_SECONDS):
            raise Unavailable(
                f"{self._server.name} read {pages_read / seconds:,.0f} pages a second, so its disk's limit of "
                f"{limit:,} IOPS was not enforced. Use --runtime local, which models the limit."
            )
