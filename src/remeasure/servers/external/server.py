"""A running server of the user's. All work is fenced into a scratch schema, which is dropped afterwards."""

import contextlib
import functools
import os
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import pymysql

from remeasure import progress
from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.servers import flavours
from remeasure.servers.external import addresses, sql_guard
from remeasure.servers.external.addresses import Address
from remeasure.servers.external.schema_reaper import SchemaReaper
from remeasure.servers.flavours import Layout
from remeasure.servers.instance import Launch
from remeasure.servers.runtimes.base import Build
from remeasure.servers.server import Server

NEEDS_RESTART = "This needs servers that it can restart and set up, and a running one is neither. Name a release."
_SYSTEM = {"mysql", "sys", "performance_schema"}
_DENIED = (1044, 1045, 1698)


def examine(address: Address) -> Build:
    if not os.environ.get(addresses.CONSENT):
        raise BadInput(f"This would put heavy load on your server. To allow that, set {addresses.CONSENT}=1.")
    with _visiting(address) as cursor:
        cursor.execute("SELECT VERSION()")
        found = flavours.identify(f"Ver {cursor.fetchone()[0]}")
    if found is None:
        raise Unavailable("Your server reports no version that is MySQL's or MariaDB's.")
    return Build(*found, Layout())


class ExternalServer(Server):
    is_external = True
    _janitor: SchemaReaper | None = None
    _others: frozenset[str] = frozenset()  # The schemas that SQL may not name.

    @property
    def pid(self) -> None:
        """It is never pinned, paused or signalled."""

    def connect(self) -> "pymysql.Connection[Any]":
        self.make_data()
        connection = pymysql.connect(**self._address.login, database=self.schema, autocommit=True)
        connection.query("SET sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')")  # The fence reads strings.
        send, objection = connection.query, functools.lru_cache(2)(lambda sql: sql_guard.objection(sql, self._others))

        def fenced(sql: str | bytes, unbuffered: bool = False) -> Any:
            if why := objection(sql if isinstance(sql, str) else sql.decode(errors="replace")):
                raise Unavailable(f"A statement was not sent to {self.name}, as {why}.")
            return send(sql, unbuffered)

        connection.query = fenced  # type: ignore[method-assign]
        return connection

    def objection(self, sql: str) -> str | None:
        """Why a statement of the user's may not be sent, if it may not."""
        return sql_guard.objection(sql, self._others | {"information_schema"})

    def interrupt(self, session: int) -> None:
        with _visiting(self._address) as cursor:
            cursor.execute("KILL QUERY %s", (session,))

    def make_data(self) -> None:
        if self._janitor is not None:
            return
        self.schema = f"remeasure_{secrets.token_hex(8)}"
        progress.report(f"Making the scratch schema {self.schema} on {self.name}")
        self._janitor = SchemaReaper(self._address, self.schema)
        try:
            with _visiting(self._address) as cursor:
                cursor.execute("SHOW DATABASES")
                # The library reads information_schema itself, and nothing can be written there.
                self._others = frozenset({name.lower() for (name,) in cursor} - {"information_schema"} | _SYSTEM)
                cursor.execute(f"CREATE DATABASE {self.schema} CHARACTER SET utf8mb4")
            if self._prepare is not None:
                self._prepare(self)
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        janitor, self._janitor, self._engine = self._janitor, None, None
        if janitor is not None:
            janitor.finish()

    def failure(self, error: Exception) -> RunFailed:
        return RunFailed(self._address.hidden_in(str(super().failure(error))))

    def running(self) -> NoReturn:
        raise Unavailable(NEEDS_RESTART)

    def restart(self) -> NoReturn:
        raise Unavailable(NEEDS_RESTART)

    def twin(self, launch: Launch = Launch()) -> Server:
        """The control is another connection."""
        return self

    def with_options(self, parts: Sequence[str]) -> Server:
        return self.restart() if parts else self

    @property
    def _own_schemas(self) -> str:
        return "table_schema = DATABASE()"

    @property
    def _address(self) -> Address:
        assert self._name.address is not None
        return self._name.address


@contextlib.contextmanager
def _visiting(address: Address) -> Iterator[Any]:
    try:
        with pymysql.connect(**address.login, autocommit=True) as connection, connection.cursor() as cursor:
            yield cursor
    except (pymysql.Error, OSError) as error:
        said = f"Your server: {address.hidden_in(str(error.args[-1]))}."
        if error.args[0] in _DENIED:
            needs = rf"Its account needs ALL ON `remeasure\_%`.*, and its password goes in {address.variable}."
            raise BadInput(f"{said} {needs}") from None
        raise Unavailable(said) from None
