"""What can be asked of a server in SQL."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pymysql
import sqlalchemy

from remeasure.errors import RunFailed, Unavailable
from remeasure.servers import histograms
from remeasure.servers.histograms import Histogram
from remeasure.servers.plans import Plan
from remeasure.servers.runtimes.base import Build

Settings = Mapping[str, int | float | str]

SYNTAX_ERROR = 1064
_UNKNOWN_VARIABLE = 1193
_UNKNOWN_COLLATION = 1273
_UNKNOWN_EXPLAIN_FORMAT = 1791
_UNKNOWN_TABLE = 1109


class SqlClient(ABC):
    """The half of `Server` that speaks SQL."""

    build: Build
    schema: str

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def engine(self) -> sqlalchemy.Engine: ...

    @abstractmethod
    def note_set(self, variables: Iterable[str]) -> None: ...

    def sql(self, statement: str, settings: Settings | None = None, **values: object) -> pd.DataFrame:
        """Run a statement in a new session with these `settings`. `values` fill its `:name` placeholders."""
        with self.session(settings) as connection:
            return self._frame(connection, statement, values)

    def value(self, statement: str, settings: Settings | None = None, **values: object) -> Any:
        """The first column of a statement's first row."""
        return self.sql(statement, settings, **values).iloc[:, 0].tolist()[0]

    def count(self, statement: str, counters: Sequence[str], settings: Settings | None = None) -> dict[str, int]:
        """Run a statement, and give how far it moved each of these status counters. One that is unknown gives 0."""
        with self.session(settings) as connection:

            def read() -> Counter[str]:
                found = connection.exec_driver_sql("SHOW STATUS WHERE Variable_name IN %s", (tuple(counters),))
                return Counter({name.lower(): int(count) for name, count in found})

            idle, before = read(), read()
            connection.exec_driver_sql(statement)
            moved = (read() - before) - (before - idle)  # Reading them moves some.
        return {name: moved[name.lower()] for name in counters}

    def accepts(self, statement: str) -> bool:
        """Run a statement, and say whether the server knew its syntax and its collations."""
        try:
            self.sql(statement)
        except RunFailed as error:
            if error_code(error) not in (SYNTAX_ERROR, _UNKNOWN_COLLATION):
                raise
            return False
        return True

    def load(self, table: str, rows: pd.DataFrame, schema: str | None = None) -> None:
        """Insert a frame's rows into an existing table."""
        with self.session() as connection:
            target = _beside_values(schema or self.schema, table)
            columns = ", ".join(_beside_values(str(column)) for column in rows.columns)
            statement = f"INSERT INTO {target} ({columns}) VALUES ({', '.join(['%s'] * rows.shape[1])})"
            cells = rows.astype(object).where(rows.notna(), None)
            if len(rows):
                connection.exec_driver_sql(statement, list(cells.itertuples(index=False, name=None)))

    def plan(self, statement: str, settings: Settings | None = None, before: Sequence[str] = ()) -> Plan:
        """How the server would run a statement."""
        with self.session(settings, before) as connection:
            table = self._frame(connection, f"{self.build.flavour.explain} {statement}")
            try:
                tree = str(connection.exec_driver_sql(f"EXPLAIN FORMAT=TREE {statement}").scalar())
            except sqlalchemy.exc.DBAPIError as error:
                if error_code(error) != _UNKNOWN_EXPLAIN_FORMAT:
                    raise
                return Plan(table)
        return Plan(table, tree.rstrip() if tree.startswith("->") else None)

    def histogram(self, table: str, column: str) -> Histogram | None:
        """A column's histogram, if it has one. Raises `Unavailable` on a server that keeps none."""
        try:
            found = self.sql(histograms.QUERIES[self.build.flavour.name], table=table, column=column)
        except RunFailed as error:
            if error_code(error) == _UNKNOWN_TABLE:
                raise Unavailable(f"{self.name} has no histograms. They came with MySQL 8.0.") from error
            raise
        return histograms.parse(*found.iloc[0]) if len(found) else None

    @contextlib.contextmanager
    def session(self, settings: Settings | None = None, before: Sequence[str] = ()) -> Iterator[sqlalchemy.Connection]:
        """A connection with these session settings. One named `loose_…` is skipped where it is unknown.

        The statements in `before` have run in it.
        """
        try:
            with self.engine.connect().execution_options(no_parameters=True) as connection:
                for name, value in (settings or {}).items():
                    self._set(connection, name, value)
                for statement in before:
                    connection.exec_driver_sql(statement)
                yield connection
        except (sqlalchemy.exc.DBAPIError, pymysql.Error) as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> RunFailed:
        said = getattr(error, "orig", error).args
        statement = " ".join((getattr(error, "statement", None) or "").split())[:200]
        return RunFailed(f"{self.name}: {said[-1]} ({said[0]}){statement and ', in: '}{statement}")

    def analyze(self) -> None:
        # A table made with STATS_AUTO_RECALC=0 keeps the statistics that its chapter gave it.
        found = self.sql(f"{self._own_tables} AND LOWER(create_options) NOT LIKE '%stats_auto_recalc=0%'").to_numpy()
        if len(found):
            self.sql("ANALYZE TABLE " + ", ".join(quoted(*table) for table in found))

    def checksums(self) -> list[tuple[object, ...]]:
        """Of every table's rows. Unlike CHECKSUM TABLE's, they do not depend on how a release stores them."""
        columns = self.sql(
            f"""SELECT table_schema, table_name, column_name FROM information_schema.columns
            WHERE (table_schema, table_name) IN ({self._own_tables}) ORDER BY 1, 2, ordinal_position"""
        )
        tables: dict[str, list[str]] = {}
        for schema, table, column in columns.to_numpy():
            tables.setdefault(quoted(schema, table), []).append(f"IFNULL(CRC32({quoted(column)}), '-')")
        return [
            (table, *self.sql(f"SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',', {', '.join(cells)}))) FROM {table}").iloc[0])
            for table, cells in tables.items()
        ]

    def variables(self) -> dict[str, str]:
        """Every global variable, as the server reports it."""
        return {name: str(value) for name, value in self.sql("SHOW GLOBAL VARIABLES").itertuples(index=False)}

    @property
    def _own_schemas(self) -> str:
        return "table_schema NOT IN ('mysql', 'sys', 'performance_schema')"

    @property
    def _own_tables(self) -> str:
        listed = "SELECT table_schema, table_name FROM information_schema.tables"
        return f"{listed} WHERE table_type = 'BASE TABLE' AND {self._own_schemas}"

    def _frame(
        self, connection: sqlalchemy.Connection, statement: str, values: Mapping[str, object] | None = None
    ) -> pd.DataFrame:
        if values:
            result = connection.execute(sqlalchemy.text(statement), values)
        else:
            result = connection.exec_driver_sql(statement)
        if not result.returns_rows:
            return pd.DataFrame()
        frame = pd.DataFrame(result.fetchall(), columns=list(result.keys()))
        # ANALYZE TABLE and its kin report a failure as a row.
        if "Msg_type" in frame and (failed := frame[frame["Msg_type"].str.lower() == "error"]).size:
            raise RunFailed(f"{self.name}: {failed['Msg_text'].iloc[0]}, in: {statement}")
        return frame

    def _set(self, connection: sqlalchemy.Connection, name: str, value: int | float | str) -> None:
        variable = name.removeprefix("loose_")
        try:
            connection.exec_driver_sql(f"SET SESSION {_beside_values(variable)} = %s", (value,))
        except sqlalchemy.exc.DBAPIError as error:
            if not (name.startswith("loose_") and error_code(error) == _UNKNOWN_VARIABLE):
                raise
        else:
            self.note_set([variable])
            # A value out of range is cut to fit, with no more than a warning.
            now = connection.exec_driver_sql(f"SELECT @@SESSION.{quoted(variable)}").scalar()
            if isinstance(value, int) and isinstance(now, int) and now != value:
                raise Unavailable(f"{self.name} turned {variable} = {value} into {now}.")


def quoted(*parts: str) -> str:
    """A name, or a qualified one, as SQL."""
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def error_code(error: BaseException | None) -> object:
    """The server's number for an error, however it was wrapped."""
    if isinstance(error, RunFailed):
        error = error.__cause__
    return getattr(error, "orig", error).args[0] if error else None


def _beside_values(*parts: str) -> str:
    """A quoted name for a statement with `%s` placeholders."""
    return quoted(*parts).replace("%", "%%")
