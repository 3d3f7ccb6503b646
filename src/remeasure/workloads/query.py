"""One statement, timed an execution at a time."""

import contextlib
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pymysql

from remeasure.errors import RunFailed, Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers.plans import Plan
from remeasure.servers.server import Server
from remeasure.servers.sql_client import Settings
from remeasure.workloads import status_counters
from remeasure.workloads.base import VARIES, checksum


@dataclass(frozen=True)
class Query:
    """A statement to time."""

    sql: str
    _: KW_ONLY
    settings: Settings | None = None
    """Session settings. One named `loose_…` is skipped on a server that lacks it."""
    join: str | None = None
    """How it must be joined, as `Plan.join` says it. Where the server chooses otherwise, it is not timed."""
    writes: bool = False
    """If so, each execution gets a fresh server and the same data, and its result is the tables that it leaves."""
    before: Sequence[str] = ()
    """Statements to run first in its session, untimed."""

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def slice(self) -> None:
        """A sample lasts as long as the statement."""

    @property
    def schedule(self) -> Schedule:
        return "trials" if self.writes else "alternation"

    def __str__(self) -> str:
        return " ".join(self.sql.split())

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Execution"]:
        plan = self._plan(server)
        join = plan and plan.join
        if self.join is not None and join != self.join:
            raise Unavailable(
                f"{server.name} ran it by {join or 'no join'}, not by {self.join}. "
                "Name a release that has that join, and no setting that forbids it."
            )
        # With a query cache, every timed execution would be a hit.
        with server.session({"loose_query_cache_type": 0, **(self.settings or {})}, self.before) as connection:
            yield self._execution(plan, connection.connection.cursor(), server)

    def _execution(self, plan: Plan | None, cursor: Any, server: Server) -> "Execution":
        return Execution(self, plan, cursor, server)

    def _plan(self, server: Server) -> Plan | None:
        try:
            return server.plan(self.sql, self.settings, self.before)
        except RunFailed:  # It has no EXPLAIN, or it is wrong, which running it will show.
            return None


class Execution:
    """A statement on a session of its own. One that only reads first runs untimed, to warm up and count."""

    def __init__(self, query: Query, plan: Plan | None, cursor: Any, server: Server) -> None:
        self.plan, self.result = str(plan) if plan else None, ""
        self._query, self._cursor, self._server = query, cursor, server
        self._pid = server.pid
        self._cpu: list[float] = []
        self._client_cpu: list[float] = []
        if query.writes:
            server.checksums()  # Reads the tables into the buffer pool.
        self._meter = status_counters.ReadCounters(cursor, "SESSION")
        if not query.writes:
            with self._around():
                self.result = self._checksum(self._execute())
            self._counts = self._meter.counts()

    def step(self) -> float:
        with self._around():
            cpu, client_cpu = status_counters.cpu_seconds(self._pid), time.thread_time()
            began = time.perf_counter()
            rows = self._execute()
            seconds = time.perf_counter() - began
            self._client_cpu.append(time.thread_time() - client_cpu)
            self._cpu.append(status_counters.cpu_seconds(self._pid) - cpu)
        if self._query.writes:
            self._counts = self._meter.counts()
            self.result = checksum([*rows, *self._server.checksums()])
        elif self._checksum(rows) != self.result:
            self.result = VARIES
        return seconds

    def counters(self) -> dict[str, float]:
        spent = {"CPU seconds": self._cpu, "client CPU seconds": self._client_cpu} if self._pid else {}
        cpu = {name: round(statistics.fmean(each), 6) for name, each in spent.items()}
        return {**cpu, **self._counts}

    def _around(self) -> contextlib.AbstractContextManager[None]:
        """What each execution needs, untimed."""
        return contextlib.nullcontext()

    def _checksum(self, rows: list[tuple[object, ...]]) -> str:
        return checksum(rows)

    def _execute(self) -> list[tuple[object, ...]]:
        try:
            self._cursor.execute(self._query.sql)
            rows = list(self._cursor.fetchall())
            while self._cursor.nextset():  # A procedure may return several.
                rows += self._cursor.fetchall()
        except pymysql.Error as error:
            raise self._server.failure(error) from error
        return rows
