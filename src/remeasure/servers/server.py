"""A server as a notebook holds it: its data, and its starts and stops."""

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pymysql
import sqlalchemy

from remeasure import progress
from remeasure.errors import RunFailed, Unavailable
from remeasure.programs import cache, file_copies, locks
from remeasure.servers import catalogue, instance, names, scratch
from remeasure.servers.config import compatibility
from remeasure.servers.instance import Instance, Kit, Launch
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import Build, Runtime
from remeasure.servers.session import Session, Transport, refusal
from remeasure.servers.sql_client import SqlClient

_PREPARED_AT_ONCE = 4
_MOSTLY_ZEROS = 300 << 20  # A data directory up to this size is mostly unused logs.
_RESHAPES_FILES = {"innodb_log_file_size", "innodb_redo_log_capacity"}


class Server(SqlClient):
    """A real server on a private copy of its data. It starts when it is first used.

    The members without a docstring belong to the library, and may change.
    """

    is_external = False

    def __init__(
        self,
        name: ServerName,
        runtime: Runtime,
        build: Build | None = None,
        prepare: Callable[["Server"], object] | None = None,
        logs: Path | None = None,
    ) -> None:
        self._name, self.runtime, self._prepare = name, runtime, prepare
        self.build = build or runtime.build(name)
        self._log = logs / (re.sub(r"[^\w.=+-]+", "-", name.label)[:100] + ".log") if logs else None
        self.adapted_options = compatibility.adapt_options(name, runtime, self.build)
        self.overridden: set[str] = set()  # The name's own options that a chapter has set too. Its copies share it.
        added = self.build.reads(name.added)
        beaten = {option.name for option in added}
        # Left in, the collation would not suit the chapter's character set.
        dropped = {"collation_server"} if "character_set_server" in beaten else set()
        self.note_set(beaten | dropped)
        own = [option for option in self.adapted_options.options if option.name not in dropped]
        self.options = [one for one in (*self.build.reads(names.base_options()), *own, *added) if not one.is_reserved]
        self.schema = instance.SCHEMA
        self.launch = Launch()
        self.kit: Kit | None = None
        self._origin: Path | None = None  # What its data is made from, if not an empty data directory.
        self._data: Path | None = None
        self._instance: Instance | None = None
        self._engine: sqlalchemy.Engine | None = None
        self._variants: dict[tuple[str, ...] | Runtime | int, Server] = {}

    @property
    def name(self) -> str:
        """The name that it was asked for by."""
        return self._name.label

    @property
    def flavour(self) -> str:
        """Either "mysql" or "mariadb"."""
        return self.build.flavour.name

    @property
    def version(self) -> str:
        """Its release, such as "8.4.2"."""
        return self.build.version

    @property
    def engine(self) -> sqlalchemy.Engine:
        """A SQLAlchemy engine over PyMySQL, in autocommit mode, in an empty schema of its own."""
        if self._engine is None:
            self._engine = sqlalchemy.create_engine(
                "mysql+pymysql://",
                creator=self.connect,
                isolation_level="AUTOCOMMIT",
                poolclass=sqlalchemy.NullPool,  # No session's settings leak into the next.
            )
        return self._engine

    def login(self, user: str | None = None, *, over: Transport = "socket") -> Session:
        """A session of its own: as root, or as an account that has no password. `over` may be "tcp" or "tls"."""
        return Session(self, user, over)

    def error(self, statement: str, user: str | None = None, *, over: Transport = "socket") -> int | None:
        """The number of the error with which a new session, or its statement, is refused. None if neither is."""
        try:
            with self.login(user, over=over) as session:
                return session.error(statement)
        except RunFailed as error:
            return refusal(error)

    def __repr__(self) -> str:
        return f"<Server {self.name}>"

    @property
    def pid(self) -> int | None:
        return self.running().pid

    def connect(self) -> "pymysql.Connection[Any]":
        return self.running().connect(self.schema)

    def interrupt(self, session: int) -> None:
        with self.connect() as connection:
            connection.query(f"KILL QUERY {session}")

    def make_data(self) -> None:
        self.prepared_data()

    def running(self) -> Instance:
        if self._instance is None:
            start([self])
        assert self._instance is not None
        return self._instance

    def note_set(self, variables: Iterable[str]) -> None:
        self.overridden |= {option.name for option in self.adapted_options.options}.intersection(variables)

    def settings_in_force(self) -> dict[str, str]:
        wanted = {*catalogue.read()["recorded_settings"], *(option.name for option in self.options)}
        return {name: value for name, value in self.variables().items() if name in wanted}

    def prepared_data(self) -> Path:
        """The data directory that every start copies: the cached template, with `prepare` run on it once."""
        for error in prepare([self]).values():
            raise error
        assert self._data is not None
        return self._data

    def twin(self, launch: Launch = Launch()) -> "Server":
        """Another server on the same prepared data, which stays this one's to discard."""
        twin = self._alike(self._name)
        twin.launch = launch
        return twin

    def on_data(self, data: Path) -> "Server":
        """Another server of this kind, on a data directory that stays the caller's."""
        other = self._alike(self._name)
        other._data = data
        return other

    def with_options(self, parts: Sequence[str]) -> "Server":
        """A server of the same name and data, which starts with these files and settings after its own."""
        key = tuple(parts)
        if key and key not in self._variants:
            added = names.options_of(parts)
            variant = self._variants[key] = self._alike(names.extended(self._name, added))
            if any(option.name in _RESHAPES_FILES for option in added):  # Once, and not at every start.
                variant._origin, variant._data, variant._prepare = variant._data, None, lambda server: None
        return self._variants[key] if key else self

    def within(self, runtime: Runtime) -> "Server":
        """A server of the same name and data, which runs there. Raises `Unavailable` if it cannot."""
        if runtime not in self._variants:
            self._variants[runtime] = self._alike(self._name, runtime)
        return self._variants[runtime]

    def fellow(self, number: int) -> "Server":
        """One of several twins, which ends when this one is discarded."""
        return self._variants.setdefault(number, self.twin())

    def restart(self) -> None:
        """Start afresh from the prepared data, with an empty buffer pool."""
        start([self])

    def relaunch(self, password: str, data: Path | None = None) -> Instance:
        """Start on a copy of `data`, or else of what its last start left, without waiting."""
        last, self._instance = self._instance, Instance(self.name, self.runtime, self.build, self._log)
        self._instance.password = password
        try:
            source = data or (last.data if last else self.prepared_data())
            self._instance.start(source, self.options, self.launch, self.kit)
        finally:
            if last is not None:
                last.remove()
        return self._instance

    def stop(self) -> None:
        stopping, self._instance, self._engine = self._instance, None, None
        if stopping is not None:
            stopping.remove()

    def discard(self) -> None:
        self.stop()
        while self._variants:
            self._variants.popitem()[1].discard()
        if self._prepare is not None and self._data is not None:
            shutil.rmtree(self._data.parent, ignore_errors=True)
        self._data = None

    def _alike(self, name: ServerName, runtime: Runtime | None = None) -> "Server":
        other = Server(name, runtime or self.runtime, None if runtime else self.build)
        other._data, other._log, other.schema = self.prepared_data(), self._log, self.schema
        other.kit = self.kit
        self.overridden |= other.overridden
        other.overridden = self.overridden
        return other

    def _template(self) -> Path:
        return self._origin or instance.template(self.name, self.runtime, self.build, self.options, self._log)

    def _launch(self, data: Path) -> None:
        self.stop()
        self._instance = Instance(self.name, self.runtime, self.build, self._log)
        self._instance.start(data, self.options, self.launch, self.kit)
        self._instance.wait_until_ready()

    def _keep_data(self) -> None:
        running = self.running()
        self.analyze()
        self.sql("SET GLOBAL innodb_fast_shutdown = 0")  # Leave no purge to run during a measurement.
        running.shut_down()
        kept = scratch.current().new_folders()[0] / "data"
        if cache.size(running.data) > _MOSTLY_ZEROS:
            running.data.rename(kept)
        else:
            file_copies.copy_folder(running.data, kept)  # Its zeros become holes, which no later copy need read.
        self._data = kept


def prepare(servers: Iterable[Server]) -> dict[Server, Unavailable]:
    """Make the data of those that have none yet. Returns why any of them cannot serve."""
    refused: dict[Server, Unavailable] = {}
    waiting = [server for server in dict.fromkeys(servers) if server._data is None]
    for server in [one for one in waiting if one.is_external]:
        waiting.remove(server)
        try:
            server.make_data()
        except Unavailable as error:
            refused[server] = error
    if waiting:
        with locks.machine_lock():
            for first in range(0, len(waiting), _PREPARED_AT_ONCE):
                _prepare_some(waiting[first : first + _PREPARED_AT_ONCE], refused)
    return refused


def start(servers: Sequence[Server]) -> None:
    """Start each afresh from its prepared data, side by side. A user's running server is left as it is."""
    servers = [server for server in servers if not server.is_external]
    with locks.machine_lock():
        data = {server: server.prepared_data() for server in servers}
        try:
            _side_by_side(lambda server: server._launch(data[server]), servers)
        except BaseException:
            stop(servers)
            raise


def stop(servers: Iterable[Server]) -> None:
    _side_by_side(Server.stop, [server for server in servers if server._instance is not None])


def _prepare_some(servers: Sequence[Server], refused: dict[Server, Unavailable]) -> None:
    """Starts and shutdowns are mostly waiting, so they overlap. The chapter's own code runs in order."""

    def noting(step: Callable[[Server], object]) -> Callable[[Server], None]:
        def attempt(server: Server) -> None:
            try:
                if server not in refused:
                    step(server)
            except Unavailable as error:
                refused[server] = error

        return attempt

    def fill(server: Server) -> None:
        assert server._prepare is not None
        progress.report(f"Loading data into {server.name}")
        server._prepare(server)

    templates: dict[Server, Path] = {}
    for server in servers:
        noting(lambda one: templates.update({one: one._template()}))(server)
        if server._prepare is None:
            server._data = templates.pop(server, None)
    try:
        _side_by_side(noting(lambda server: server._launch(templates[server])), list(templates))
        for server in templates:
            noting(fill)(server)
        _side_by_side(noting(Server._keep_data), list(templates))
    finally:
        stop(templates)


def _side_by_side(step: Callable[[Server], None], servers: Sequence[Server]) -> None:
    if len(servers) == 1:
        step(servers[0])
    elif servers:
        scratch.current()  # Made once, before the threads ask for it.
        with ThreadPoolExecutor(len(servers)) as threads:
            list(threads.map(step, servers))
