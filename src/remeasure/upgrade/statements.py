"""A user's own statements, from a file of SQL or a slow log, as things to time."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pymysql

from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.servers import sql_text
from remeasure.servers.external.server import ExternalServer
from remeasure.servers.plans import Plan
from remeasure.servers.server import Server
from remeasure.servers.sql_client import error_code, quoted
from remeasure.upgrade import dumps, result_digests, slow_log, sql_files, timeouts
from remeasure.workloads.query import Execution, Query

_FROM_A_LOG, _SECONDS_FOR_A_LOG = 200, 60
_WRITE_REFUSED = 1792
_EXPLAINED = ["table", "type", "key", "ref", "rows", "filtered", "Extra"]
_OUTLASTS_ONE_STATEMENT = re.compile(
    r"""(?:/\*M?!\d*\s*)?(?: BEGIN\b | START\s+TRANSACTION | COMMIT | ROLLBACK
    | SET\s(?:.*,)?\s*(?:@@|SESSION\s+|@@SESSION\.)?(?:GLOBAL|PERSIST|autocommit|NAMES\s+(?!'?utf8)) )""",
    re.I | re.S | re.X,
)


@dataclass(frozen=True)
class Numbered:
    name: str  # query-1, query-2, ...
    where: str
    sql: str
    before: tuple[str, ...] = ()
    shape: slow_log.Shape | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Chosen:
    statements: list[Numbered]
    total: int  # Statements in the file, or shapes in the log.
    log: slow_log.Log | None = None

    def weight(self, statement: Numbered) -> float | None:
        return statement.shape.seconds / self.log.seconds if statement.shape and self.log and self.log.seconds else None


def read(file: Path, most: int = 0) -> Chosen:
    """The first so many statements of a file, or the heaviest shapes of a log. 0 is all of a file, and 200 of a log."""
    if slow_log.is_one(file):
        log = slow_log.read(file)
        found = [
            Numbered(f"query-{number}", f"{file.name}, line {shape.sample.line}", shape.sample.sql, shape=shape)
            for number, shape in enumerate(log.shapes[: most or _FROM_A_LOG], start=1)
        ]
        chosen = Chosen(found, len(log.shapes), replace(log, shapes=[]))
    else:
        found = list(_read_script(file))
        chosen = Chosen(found[: most or None], len(found))
    if not found:
        raise BadInput(f"{file.name} has no statement to time.")
    return chosen


def _read_script(file: Path) -> Iterator[Numbered]:
    """USE and SET are not timed, but run before each statement below them."""
    before, number = list[str](), 0
    for statement in sql_files.statements(file):
        where = f"{file.name}, line {statement.line}"
        dumps.require_private(statement.text, where)
        if re.search(r"[\0\udc80-\udcff]", statement.text):
            raise BadInput(f"{where}: this is not UTF-8 text. Save the file as UTF-8.")
        if _OUTLASTS_ONE_STATEMENT.match(statement.text):
            raise BadInput(
                f"{where}: each statement is timed alone, in autocommit mode and UTF-8, so this one cannot be used. "
                "Leave it out, and put global settings in the server's name."
            )
        if re.match(r"(/\*!\d*\s*)?(USE|SET)\b(?!\s+STATEMENT\b)", statement.text, re.I):
            before.append(statement.text)
        else:
            number += 1
            yield Numbered(f"query-{number}", where, statement.text, tuple(before))


@dataclass(frozen=True, kw_only=True)
class OwnQuery(Query):
    limit: float  # Seconds for one execution.
    schema: str | None = None  # If not the one that the setup ends in.
    is_undone: bool = False  # Whether each execution is rolled back. Its result is then the rows that it changed.

    @classmethod
    def of(cls, statement: Numbered, now: int, limit: float) -> "OwnQuery":
        """As if it only read. A logged statement gets the clock of its day."""
        entry = statement.shape.sample if statement.shape else slow_log.Entry(0)
        before = [f"SET timestamp = {entry.timestamp or now}", *statement.before]
        limit = limit or (_SECONDS_FOR_A_LOG if statement.shape else math.inf)
        return cls(statement.sql, before=before, limit=limit, schema=entry.schema)

    @property
    def can_be_undone(self) -> bool:
        return sql_text.verb(self.sql) in ("INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "WITH", "DO")

    def as_writing(self, *, undone: bool) -> "OwnQuery":
        if undone and self.can_be_undone:
            return replace(self, is_undone=True)
        return replace(self, writes=True, before=[self.before[0], dumps.SAME_RANDOM_NUMBERS, *self.before[1:]])

    def writes_on(self, server: Server) -> bool:
        """Ask the server: even a SELECT may write, through a function.

        A procedure is taken to write, since its handlers could hide the refusal.
        """
        if not re.match(r"SELECT|WITH|TABLE|VALUES|SHOW|DO", sql_text.verb(self.sql)):
            return True
        try:
            with (
                server.session(before=[*self._placed(server).before, "SET SESSION TRANSACTION READ ONLY"]) as session,
                timeouts.limit(server, session.connection.thread_id(), min(1, self.limit)),
            ):
                session.exec_driver_sql(self.sql)
        except (RunFailed, Unavailable) as error:
            return error_code(error) == _WRITE_REFUSED
        return False

    def attach(self, server: Server) -> contextlib.AbstractContextManager[Execution]:  # type: ignore[override]
        return Query.attach(self._placed(server), server)

    def _placed(self, server: Server) -> "OwnQuery":
        if isinstance(server, ExternalServer) and (why := server.objection(self.sql)):
            raise Unavailable(f"It was not sent to {server.name}, as {why}.")
        if self.schema in (None, server.schema) or server.is_external:
            return self
        return replace(self, before=[*self.before, f"USE {quoted(str(self.schema))}"])

    def _execution(self, plan: Plan | None, cursor: Any, server: Server) -> Execution:
        return _OwnExecution(self, plan, cursor, server)


class _OwnExecution(Execution):
    def __init__(self, query: OwnQuery, plan: Plan | None, cursor: Any, server: Server) -> None:
        self.explain = plan and (plan.tree or plan.table.filter(_EXPLAINED).fillna("").to_string(index=False))
        self._own, self._ending = query, sql_text.order_and_limit(query.sql)
        super().__init__(query, plan, cursor, server)

    @contextlib.contextmanager
    def _around(self) -> Iterator[None]:
        connection = self._cursor.connection
        try:
            if self._own.is_undone:
                connection.begin()
            with timeouts.limit(self._server, connection.thread_id(), self._own.limit):
                yield
        except RunFailed:
            if connection.open:  # Its locks would hold up the control.
                connection.rollback()
            raise
        except pymysql.Error as error:
            raise self._server.failure(error) from error
        if self._own.is_undone:
            connection.rollback()

    def _checksum(self, rows: list[tuple[object, ...]]) -> str:
        if self._cursor.description is None:
            return f"{self._cursor.rowcount} changed"
        return result_digests.summed(rows, [column[0] for column in self._cursor.description], self._ending)
