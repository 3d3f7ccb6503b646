"""One connection that stays open, for work in several steps or as another account."""

import functools
import ssl
from typing import TYPE_CHECKING, Any, Literal, Self

import pymysql

from remeasure.errors import RunFailed, Unavailable
from remeasure.servers.sql_client import error_code

if TYPE_CHECKING:
    from remeasure.servers.server import Server

Transport = Literal["socket", "tcp", "tls"]
Rows = list[tuple[Any, ...]]


class Session:
    """What `Server.login` returns. Call it with a statement, and any values for its `%s`, to get the rows.

    In a `with` statement, it is closed at the end.
    """

    def __init__(self, server: "Server", user: str | None, over: Transport) -> None:
        self.server, self.sent = server, 0
        self.noted: dict[str, float] = {}
        try:
            self._connection = _connect(server, user, over)
        except pymysql.Error as error:
            raise server.failure(error) from error
        self.cursor = self._connection.cursor()

    def __call__(self, statement: str, *values: object) -> Rows:
        self.sent += 1
        try:
            self.cursor.execute(statement, values or None)
        except pymysql.Error as error:
            raise RunFailed(f"{self.server.failure(error)}, in: {' '.join(statement[:200].split())}") from error
        return list(self.cursor.fetchall())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End it. An open transaction is rolled back."""
        if self._connection.open:
            self._connection.close()

    def error(self, statement: str, *values: object) -> int | None:
        """Run a statement, and give the number of the error with which the server refused it, if it did."""
        try:
            self(statement, *values)
        except RunFailed as error:
            return refusal(error)
        return None

    def status(self, *names: str) -> dict[str, str]:
        """Some of `SHOW STATUS`, without the names that this server lacks."""
        found = {name.lower(): value for name, value in self("SHOW STATUS WHERE Variable_name IN %s", names)}
        return {name: found[name.lower()] for name in names if name.lower() in found}

    def note(self, name: str, count: float) -> None:
        """In a `Script`, keep a number as one of the arm's counters."""
        self.noted[name] = count


def refusal(error: RunFailed) -> int:
    """A lost connection is no refusal, and is raised again."""
    code = error_code(error)
    if not isinstance(code, int) or code // 1000 == 2:
        raise error
    return code


def _connect(server: "Server", user: str | None, over: Transport) -> "pymysql.Connection[Any]":
    if user is None and over == "socket":
        return server.connect()
    running = server.running()
    options: dict[str, Any] = {"user": user, "password": "", "database": None} if user else {"database": server.schema}
    if over != "socket":
        if running.port is None:
            raise Unavailable(f"{server.name} listens on no port. Ask for it with a kit, such as Port().")
        options.update(unix_socket=None, host="127.0.0.1", port=running.port)
    if over == "tls":
        options.update(ssl=_trusting(), ssl_disabled=False)
    try:
        return running.connect(**options)
    except pymysql.OperationalError as error:
        if over == "tls" and "SSL" in str(error):
            raise Unavailable(
                f"{server.name} offers no TLS that today's clients accept. Name a newer build."
            ) from error
        raise


@functools.cache
def _trusting() -> ssl.SSLContext:
    """The server is our own, on loopback."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
