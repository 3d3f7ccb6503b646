"""LOAD DATA from a file on the server's own disk."""

import contextlib
import itertools
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from remeasure.errors import RunFailed, Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers import scratch
from remeasure.servers.server import Server
from remeasure.servers.sql_client import SYNTAX_ERROR, error_code, quoted
from remeasure.workloads import status_counters

_PAGES = {"Innodb_pages_written": "pages written", "Innodb_dblwr_pages_written": "pages doublewritten"}
_BATCH = 20_000
_REDO = "Innodb_os_log_written"
_ESCAPED = {b"t": b"\t", b"n": b"\n", b"r": b"\r", b"0": b"\0"}

_numbers = itertools.count(1)  # A server may be offered several at once.


class RowFile:
    """Batches of tab-separated lines, written to a file that lasts as long as this object. It has `rows` and `size`.

    Each value must be written as the server prints it, since a loaded table is checked against the lines.
    Text is UTF-8. A backslash escapes as in `LOAD DATA`, also for NULL.
    """

    def __init__(self, batches: Iterable[bytes]) -> None:
        self.rows = self.checksum = 0
        self._is_plain = True
        self.proven: set[tuple[str, int]] = set()  # Servers' own checksums of tables that equalled the file.
        self.path = scratch.keep_file(self, f"rows-{next(_numbers)}.tsv", batches, self._count)
        self.size = self.path.stat().st_size

    def _count(self, batch: bytes) -> None:
        lines = batch.splitlines()
        self.rows += len(lines)
        self.checksum += sum(map(zlib.crc32, map(_as_joined, lines) if b"\\" in batch else lines))
        self._is_plain = self._is_plain and batch.isascii() and b"\\" not in batch

    def load(self, server: Server, table: str) -> None:
        """Load it, untimed."""
        server.sql(self.statement(server, table), {"time_zone": "+00:00"})

    def split(self, parts: int) -> list["RowFile"]:
        """So many files of consecutive lines, which together hold this one's."""
        each = -(-self.rows // parts)
        with self.path.open("rb") as lines:
            sizes = [min(_BATCH, each - done) for done in range(0, each, _BATCH)]
            return [RowFile(b"".join(itertools.islice(lines, size)) for size in sizes) for _ in range(parts)]

    def statement(self, server: Server, table: str) -> str:
        """The LOAD DATA that reads it on a running server."""
        # The defaults of both follow the server's options.
        form = "" if self._is_plain else " CHARACTER SET utf8mb4 FIELDS ESCAPED BY x'5c'"
        return f"LOAD DATA INFILE '{server.running().offer(self.path)}' INTO TABLE {quoted(table)}{form}"


def _as_joined(line: bytes) -> bytes:
    """As CONCAT_WS gives the row, without its NULLs."""
    present = b"\t".join(value for value in line.split(b"\t") if value != b"\\N")
    return re.sub(rb"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[1]), present)


@dataclass(frozen=True)
class Load:
    """One LOAD DATA into an empty table, timed up to its commit. The table must then equal the file."""

    file: RowFile
    table: str
    before: Sequence[str] = ()
    """Statements to run first in its session, untimed. If the server does not know one, the arm is not run."""
    repeats: int = 1
    """Loads in each start. The table is emptied after each, which leaves its server nothing to flush."""

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "trials"

    @property
    def slice(self) -> None:
        """A sample lasts as long as the load."""

    def __str__(self) -> str:
        return "; ".join([*self.before, f"LOAD DATA, {self.file.rows:,} rows into {self.table}"])

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Loading"]:
        with contextlib.ExitStack() as stack:
            try:
                session = stack.enter_context(server.session({"time_zone": "+00:00"}, self.before))
            except RunFailed as error:
                if error_code(error) != SYNTAX_ERROR:
                    raise
                raise Unavailable(f"{server.name} does not know {'; '.join(self.before)}.") from error
            yield Loading(self, server, session)


class Loading:
    plan: str | None = None

    def __init__(self, load: Load, server: Server, session: Any) -> None:
        self.result = ""
        self._load, self._server, self._session = load, server, session
        self._table = quoted(load.table)
        self._counts: dict[str, float] = {}

    def step(self) -> float:
        statement = self._load.file.statement(self._server, self._load.table)
        before = self._totals()
        seconds, _ = self._timed(statement)
        moved = {name: total - before[name] for name, total in self._totals().items()}
        if "CPU seconds" in moved:
            moved["CPUs busy"] = moved["CPU seconds"] / seconds
        _, [rows] = self._timed(f"SELECT COUNT(*) FROM {self._table}")
        self._counts = status_counters.rounded(moved)
        self._require_equal_to_file(rows)
        if self._load.repeats > 1:
            self._session.exec_driver_sql(f"TRUNCATE TABLE {self._table}")
        return seconds

    def counters(self) -> dict[str, float]:
        return self._counts

    def _totals(self) -> dict[str, float]:
        pid = self._server.running().pid
        cpu = {"CPU seconds": status_counters.cpu_seconds(pid)} if pid else {}
        status = status_counters.status(self._session.connection.cursor(), [*_PAGES, _REDO])
        logs = self._session.exec_driver_sql("SHOW BINARY LOGS") if self._timed("SELECT @@log_bin")[1][0] else []
        written = {"MB of redo": status[_REDO] / 2**20, "MB of binary log": sum(log[1] for log in logs) / 2**20}
        return {**cpu, **written, **{title: status[name] for name, title in _PAGES.items()}}

    def _timed(self, statement: str) -> tuple[float, Any]:
        began = time.perf_counter()
        result = self._session.exec_driver_sql(statement)
        row = result.fetchone() if result.returns_rows else None
        return time.perf_counter() - began, row

    def _require_equal_to_file(self, rows: int) -> None:
        """CHECKSUM TABLE is quick, but differs between releases. So each new value of it is proven line by line."""
        file, server = self._load.file, self._server
        quick = (server.name, self._timed(f"CHECKSUM TABLE {self._table}")[1][1])
        if quick not in file.proven:
            columns = ", ".join(quoted(name) for name in server.sql(f"SELECT * FROM {self._table} LIMIT 0").columns)
            _, [checksum] = self._timed(f"SELECT SUM(CRC32(CONCAT_WS('\t', {columns}))) FROM {self._table}")
            if checksum == file.checksum:
                file.proven.add(quick)
        if rows != file.rows or quick not in file.proven:
            raise RunFailed(
                f"After LOAD DATA, the {rows:,} rows of {self._load.table} on {server.name} "
                f"do not equal the file's {file.rows:,} lines."
            )
        self.result = f"{file.rows}:{file.checksum:x}"
