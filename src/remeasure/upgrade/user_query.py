"""One of the user's statements as a workload to time: with a timeout, a fixed clock, and a rollback where it writes."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pymysql

from remeasure.errors import RunFailed
from remeasure.servers.plans import Plan
from remeasure.servers.server import Server
from remeasure.servers.session import Rows
from remeasure.servers.sql_client import SqlError
from remeasure.upgrade import passwords, timeouts
from remeasure.upgrade.checks import runner
from remeasure.upgrade.statements import Execution
from remeasure.workloads.digests import ResultDigest
from remeasure.workloads.query import Query, QuerySampler

_EXPLAIN_COLUMNS = ["table", "type", "key", "ref", "rows", "filtered", "Extra"]


@dataclass(frozen=True, kw_only=True)
class UserQuery(Query):
    """A `Query` for SQL that remeasure did not write, and which may therefore hang, fail or change data."""

    execution: Execution
    timeout: float  # The seconds that one execution may take.
    is_rolled_back: bool = False  # If so, a write's result is the number of rows that it changed.
    order_matters: bool = False  # Whether the same rows in another order are another result.

    def __str__(self) -> str:
        return passwords.mask(self.sql)

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator[QuerySampler]:
        try:
            with Query.attach(self._in_its_schema(server), server) as sampler:
                yield sampler
        except SqlError as error:
            raise _without_passwords(error, self) from None

    def plan_on(self, server: Server) -> Plan | None:
        """Return the plan that EXPLAIN gives, or None if the statement has none or the server refuses it."""
        return self._in_its_schema(server)._explain(server)

    def _in_its_schema(self, server: Server) -> "UserQuery":
        return replace(self, before=[*runner.use_of(self.execution, server), *self.before])

    def _make_sampler(self, plan: Plan | None, cursor: Any, server: Server) -> QuerySampler:
        return _UserQuerySampler(self, plan, cursor, server)


def _without_passwords(error: SqlError, query: UserQuery) -> SqlError:
    summary = passwords.mask_echoes(error.summary, ";".join([*query.before, query.sql]))
    return SqlError(summary, error.code, passwords.mask(error.statement))


class _UserQuerySampler(QuerySampler):
    def __init__(self, query: UserQuery, plan: Plan | None, cursor: Any, server: Server) -> None:
        self._user_query = query
        super().__init__(query, plan, cursor, server)
        if plan:
            explain = plan.tree or plan.table.filter(_EXPLAIN_COLUMNS).fillna("").to_string(index=False)
            self.explain = passwords.mask_echoes(explain, query.sql)

    def step(self) -> float:
        try:
            return super().step()
        except SqlError as error:
            raise _without_passwords(error, self._user_query) from None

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
        if self._user_query.order_matters:
            return ResultDigest.of_rows((position, *row) for position, row in enumerate(rows))
        return ResultDigest.of_rows(rows)
