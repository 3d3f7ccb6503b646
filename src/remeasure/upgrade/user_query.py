"""One of the user's statements as a workload: with a timeout, a fixed clock, and a rollback where it writes."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pymysql

from remeasure.errors import RunFailed, Unavailable
from remeasure.servers import sql_text
from remeasure.servers.external.server import ExternalServer
from remeasure.servers.plans import Plan
from remeasure.servers.server import Server
from remeasure.servers.session import Rows
from remeasure.servers.sql_client import SqlError, quoted
from remeasure.upgrade import dumps, result_digests, slow_log, timeouts
from remeasure.upgrade.statements import UserStatement
from remeasure.workloads.digests import ResultDigest
from remeasure.workloads.query import Query, QuerySampler

_DEFAULT_TIMEOUT_FOR_LOG = 60
_WRITE_IN_READ_ONLY_TRANSACTION = 1792
_EXPLAIN_COLUMNS = ["table", "type", "key", "ref", "rows", "filtered", "Extra"]
_TRANSACTIONAL_VERBS = ("INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "WITH", "DO")


@dataclass(frozen=True, kw_only=True)
class UserQuery(Query):
    """A `Query` for SQL that remeasure did not write, and which may therefore hang, fail or change data."""

    timeout: float  # The seconds that one execution may take.
    schema: str | None = None  # The schema to run in, if not the one in which the setup file ends.
    is_rolled_back: bool = False  # If so, a write's result is the number of rows that it changed.

    @classmethod
    def of(cls, statement: UserStatement, now: int, timeout: float) -> "UserQuery":
        """Return the statement as a read. One from a slow log runs with the clock set to when it was logged."""
        entry = statement.logged.sample if statement.logged else slow_log.Entry(0)
        before = [f"SET timestamp = {entry.timestamp or now}", *statement.before]
        timeout = timeout or (_DEFAULT_TIMEOUT_FOR_LOG if statement.logged else math.inf)
        return cls(statement.sql, before=before, timeout=timeout, schema=entry.schema)

    def as_write(self, *, roll_back: bool) -> "UserQuery":
        """Return the statement as a write. Unless it is rolled back, each execution needs a fresh server."""
        if roll_back and sql_text.verb(self.sql) in _TRANSACTIONAL_VERBS:
            return replace(self, is_rolled_back=True)
        return replace(self, writes=True, before=[self.before[0], dumps.SEED_RAND, *self.before[1:]])

    def writes_on(self, server: Server) -> bool:
        """Find out whether the statement writes. Even a SELECT can, through a function, so it is tried read-only.

        A call of a procedure always counts as a write, because the procedure's handlers could hide the refusal.
        """
        if not re.match(r"SELECT|WITH|TABLE|VALUES|SHOW|DO", sql_text.verb(self.sql)):
            return True
        try:
            with (
                server.session(
                    before=[*self._for_server(server).before, "SET SESSION TRANSACTION READ ONLY"]
                ) as session,
                timeouts.limit(server, session.connection.thread_id(), min(1, self.timeout)),
            ):
                session.exec_driver_sql(self.sql)
        except SqlError as error:
            return error.code == _WRITE_IN_READ_ONLY_TRANSACTION
        except Unavailable:
            return False
        return False

    def attach(self, server: Server) -> contextlib.AbstractContextManager[QuerySampler]:  # type: ignore[override]
        return Query.attach(self._for_server(server), server)

    def _for_server(self, server: Server) -> "UserQuery":
        """Return the query with any USE that it needs there. Raise `Unavailable` if the SQL guard refuses it."""
        if isinstance(server, ExternalServer) and (reason := server.refusal_reason(self.sql)):
            raise Unavailable(f"The statement was not sent to {server.name}, as {reason}.")
        if self.schema in (None, server.schema) or server.is_external:
            return self
        return replace(self, before=[*self.before, f"USE {quoted(str(self.schema))}"])

    def _make_sampler(self, plan: Plan | None, cursor: Any, server: Server) -> QuerySampler:
        return _UserQuerySampler(self, plan, cursor, server)


class _UserQuerySampler(QuerySampler):
    def __init__(self, query: UserQuery, plan: Plan | None, cursor: Any, server: Server) -> None:
        self._user_query, self._clauses = query, sql_text.order_and_limit(query.sql)
        super().__init__(query, plan, cursor, server)
        if plan:
            self.explain = plan.tree or plan.table.filter(_EXPLAIN_COLUMNS).fillna("").to_string(index=False)

    @contextlib.contextmanager
    def _around_execution(self) -> Iterator[None]:
        query, connection = self._user_query, self._cursor.connection
        try:
            if query.is_rolled_back:
                connection.begin()
            with timeouts.limit(self._server, connection.thread_id(), query.timeout):
                yield
        except RunFailed:
            if connection.open:  # The failed statement's locks would block the A/A control.
                connection.rollback()
            raise
        except pymysql.Error as error:
            raise self._server.failure(error) from error
        if query.is_rolled_back:
            connection.rollback()

    def _digest(self, rows: Rows) -> ResultDigest:
        if self._cursor.description is None:
            return ResultDigest(self._cursor.rowcount, unit="changed")
        return result_digests.digest(rows, [column[0] for column in self._cursor.description], self._clauses)
