"""One start of a server: its folders, its process, and the way in."""

import functools
import os
import re
import secrets
import shutil
import signal
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pymysql

from remeasure import progress
from remeasure.errors import RunFailed
from remeasure.programs import cache, file_copies
from remeasure.servers import scratch
from remeasure.servers.client_processes import ClientProcess, LocalClientProcess
from remeasure.servers.config.option_files import Option
from remeasure.servers.runtimes.base import UNLIMITED, Build, GuestProcess, Limits, Process, Runtime, await_exit

SCHEMA = "lab"

_PATIENCE = 300  # Seconds to initialise, start or shut down.

# A data directory made without these cannot be opened with them.
_FIXED_AT_INITIALISATION = {"innodb_page_size", "innodb_undo_tablespaces", "lower_case_table_names"}


@dataclass(frozen=True)
class Launch:
    """What differs between the starts of one server."""

    port: int | None = None  # 0 is any free one; None is no TCP at all.
    without_holes: bool = False  # Whether its data is copied without holes, for work that writes.
    limits: Limits = UNLIMITED


class Kit(Protocol):
    """What a rig adds to every start of a server, such as keys."""

    @property
    def needs_port(self) -> bool: ...

    def outfit(self, command: list[str], build: Build, work: Path, seen_as: str) -> list[str]:
        """Put files in its `work` folder, which holds its `data`, and give the command to run."""


class Instance:
    """A throwaway server. `remove` leaves nothing of it but its log."""

    def __init__(self, title: str, runtime: Runtime, build: Build, log: Path | None) -> None:
        self.title, self.runtime, self.build, self._log = title, runtime, build, log
        self.password = secrets.token_hex(12)
        self.port: int | None = None
        self.process: Process | None = None
        self._work, self._sockets = scratch.current().new_folders()
        self._place = runtime.place(self._work, self._sockets)
        self.data = self._work / "data"
        self.socket = self._sockets / "mysqld.sock"

    @functools.cached_property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    @property
    def guest(self) -> GuestProcess | None:
        """The guest that it runs in, if any."""
        return self.process if isinstance(self.process, GuestProcess) else None

    def initialise(self, options: Sequence[Option]) -> None:
        self.data.mkdir()
        command = self.build.flavour.initialise(self.build.layout, f"{self._place.work}/data")
        self._run([*command, *(option.argument for option in options)])
        self._wait_for_exit("could not be initialised")

    def describe(self, arguments: Sequence[str]) -> tuple[int | None, str]:
        """The exit status and output of the server's help. It reads these options first, but opens no data or port."""
        self.data.mkdir()
        command = [*self.build.flavour.start(self.build.layout), *arguments, f"--datadir={self._place.work}/data"]
        self._run([*command, "--verbose", "--help"])
        assert self.process is not None
        return await_exit(self.process, _PATIENCE), self.process.log()

    def start(self, data: Path, options: Sequence[Option], launch: Launch = Launch(), kit: Kit | None = None) -> None:
        """Launch on a copy of `data`, without waiting."""
        file_copies.copy_folder(data, self.data, without_holes=launch.without_holes)
        (self._work / "tmp").mkdir()
        (self._work / "init.sql").write_text(_accounts(self.password))
        if launch.port is not None or (kit and kit.needs_port) or not self.runtime.shares_kernel:
            self.port = launch.port or free_port()
        work = self._place.work
        ours = [
            f"--datadir={work}/data",
            f"--tmpdir={work}/tmp",
            f"--secure-file-priv={work}/tmp",
            f"--init-file={work}/init.sql",
            "--loose-skip-slave-start",  # Loaded data may name a source to replicate from.
            "--loose-skip-replica-start",
            f"--pid-file={work}/mysqld.pid",
            f"--socket={self._place.sockets if self.runtime.shares_kernel else '/tmp'}/mysqld.sock",
        ]
        if self.port is None:
            ours.append("--skip-networking")
        else:
            # Behind a published port, only the engine's own end is on loopback.
            address = "127.0.0.1" if self.runtime.shares_kernel else "0.0.0.0"
            ours += [f"--port={self.port}", f"--bind-address={address}"]
        command = [*self.build.flavour.start(self.build.layout), *(o.argument for o in options), *ours]
        self._run(kit.outfit(command, self.build, self._work, work) if kit else command, launch.limits)

    def wait_until_ready(self, patience: float = _PATIENCE, *, may_refuse: bool = False) -> None:
        """A cluster's node `may_refuse` statements for a while, and is sent none that it would replicate."""
        assert self.process is not None
        deadline = time.monotonic() + patience
        attempts = 0
        while True:
            try:
                if self.runtime.shares_kernel and not self.socket.exists():  # Far cheaper than a failed connection.
                    raise pymysql.OperationalError(2002, "it made no socket")
                with self.connect(database=None, connect_timeout=5) as connection:
                    # Not in the start-up script, which runs with the build's default character set.
                    connection.query("DO 1" if may_refuse else f"CREATE DATABASE IF NOT EXISTS {SCHEMA}")
                return
            except pymysql.OperationalError as error:
                # Codes from 2000 are the client's own: nothing is listening yet.
                if (error.args[0] < 2000 and not may_refuse) or time.monotonic() > deadline:
                    raise self._failure(f"did not let us in ({error.args[-1]})") from error
            attempts += 1
            if attempts % 25 == 0 and self.process.exit_status() is not None:
                raise self._failure("would not start")
            time.sleep(0.02)

    def connect(self, database: str | None = SCHEMA, user: str = "root", **options: Any) -> "pymysql.Connection[Any]":
        place: dict[str, Any] = {"host": "127.0.0.1", "port": self.port}
        if self.runtime.shares_kernel:
            place = {"unix_socket": str(self.socket)}
        usual = {"password": self.password, "charset": "utf8mb4", "autocommit": True, "ssl_disabled": True}
        return pymysql.connect(**{"user": user, "database": database, **place, **usual, **options})

    def offer(self, file: Path) -> str:
        """Let the server read a file of this owner's. Returns the path by which it knows the file."""
        link, path = self._work / "tmp" / file.name, f"{self._place.work}/tmp/{file.name}"
        if not (link.exists() and link.samefile(file)):
            link.unlink(missing_ok=True)
            link.hardlink_to(file)
            if self.guest:
                self.guest.receive(file, path)
        return path

    def run_script(self, script: Path) -> ClientProcess:
        """Start a Python script that needs no package, beside the server."""
        if self.guest is None:
            return LocalClientProcess([sys.executable, "-IS", script], {})
        self.guest.receive(script, f"/tmp/{script.name}")
        return self.guest.spawn(["python3", "-IS", f"/tmp/{script.name}"])

    def read_proc(self, name: str) -> str:
        """One of the files that its kernel keeps on the server's process."""
        if self.guest:
            return self.guest.read(f"/proc/{self.guest.server_pid}/{name}")
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def freeze(self) -> None:
        assert self.pid is not None
        os.kill(self.pid, signal.SIGSTOP)

    def shut_down(self) -> None:
        """Stop cleanly, so that the data directory can be kept."""
        assert self.process is not None
        self.process.terminate()
        self._wait_for_exit("did not shut down cleanly")

    def remove(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            try:
                self._keep_log(process.log())
            finally:
                process.remove()
        for folder in (self._sockets, self._work):
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, command: Sequence[str], limits: Limits = UNLIMITED) -> None:
        self.process = self.runtime.start(self.build, command, self._work, self._sockets, self.port, limits)

    def _wait_for_exit(self, otherwise: str) -> None:
        assert self.process is not None
        if await_exit(self.process, _PATIENCE) != 0:
            raise self._failure(otherwise)

    def _keep_log(self, text: str) -> None:
        if self._log is not None:
            self._log.parent.mkdir(parents=True, exist_ok=True)
            with self._log.open("a", encoding="utf-8") as file:
                file.write(text.replace(self.password, "(password)"))

    def _failure(self, what: str) -> RunFailed:
        assert self.process is not None
        return RunFailed(f"{self.title} {what}: {cause(self.process.log().replace(self.password, '(password)'))}")


def template(title: str, runtime: Runtime, build: Build, options: Sequence[Option], log: Path | None) -> Path:
    """An initialised data directory for this build, made once and kept in the cache."""
    fixed = [option for option in options if option.name in _FIXED_AT_INITIALISATION]

    def make(draft: Path) -> None:
        progress.report(f"Initialising {title}")
        instance = Instance(title, runtime, build, log)
        try:
            instance.initialise(fixed)
            instance.data.rename(draft / "data")
        finally:
            instance.remove()

    made_from = cache.digest(build.sha256 or build.image, [option.argument for option in fixed])
    return cache.entry("templates", f"{build.flavour.name}-{build.version}-{made_from}", make) / "data"


def cause(log: str) -> str:
    """The line of a server's log that says why it stopped."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\[ERROR\]|^FATAL ERROR|^\S*(mysqld|mariadbd): ", line)]
    # A refused option is fatal, whatever the server grumbled about before it.
    refusals = [line for line in errors if re.search(r"unknown (variable|option)|while setting value", line)]
    chosen = refusals[:1] or errors[:1] or lines[-1:] or ["its log is empty"]
    # The value of an option that we know nothing about may be a secret.
    return re.sub(r"(unknown variable '[^=']*)=.*", r"\1'", re.sub(r"^.*?(?=\[ERROR\])", "", chosen[0]))


def _accounts(password: str) -> str:
    return f"""SET SESSION sql_log_bin = 0;
ALTER USER 'root'@'localhost' IDENTIFIED BY '{password}';
DROP USER IF EXISTS 'root'@'%';
CREATE USER 'root'@'%' IDENTIFIED BY '{password}';
GRANT ALL ON *.* TO 'root'@'%' WITH GRANT OPTION;
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
