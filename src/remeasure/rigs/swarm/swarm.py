"""A swarm on one server, with the server's own counts beside the client's."""

import contextlib
import errno
import random
import re
import resource
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pymysql

from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.measure import cpu_affinity
from remeasure.programs import locks
from remeasure.rigs.guest import Guest
from remeasure.servers.client_processes import ClientProcess
from remeasure.servers.instance import Launch
from remeasure.servers.runtimes.base import Limits
from remeasure.servers.server import Server
from remeasure.workloads.base import checksum

MOST = 100_000  # No server takes more.

_USER = "swarm"
_PER_ADDRESS = 5_000  # Finding a free port gets slow long before none is left.
_AT_ONCE = 16  # Logins under way. Each may hold one of a pool's threads.
_PATIENCE = 120
_TOO_MANY = 1040
_BUSIEST = 0.9


@dataclass(frozen=True)
class Selects:
    """What the connections ask."""

    statement: str
    """With `{}` for a key. It returns one short value."""
    answers: str
    """A statement that lists each key with that value."""


@dataclass(frozen=True)
class Growth:
    connected: int
    errors: dict[str, int]
    """How many connections failed in each way."""
    seconds: float
    median_wait: float | None
    """Seconds from dialling to being let in."""
    longest_wait: float | None


@dataclass(frozen=True)
class RollCall:
    """One query on every connection."""

    held: int
    """The connections beforehand, by the server's own count."""
    executed: int
    """The SELECTs by the server's own count."""
    answered: int
    """The connections that got the right answer."""
    errors: dict[str, int]
    """How many failed in each way. The client closes those."""

    def proves(self, count: int) -> bool:
        return not self.errors and self.held == self.executed == self.answered == count


class Swarm:
    """The members without a docstring belong to the library, and may change."""

    capped_by: str | None = None
    """What limits the server's threads, if `gather` was given `tasks`."""

    def __init__(self, server: Server, selects: Selects, client: ClientProcess) -> None:
        self._server, self._client = server, client
        running = server.running()
        for statement in ("CREATE USER {} IDENTIFIED BY '{}'", "GRANT SELECT ON *.* TO {}"):
            server.sql(statement.format(f"'{_USER}'@'%'", running.password))
        running.connect(None, _USER).close()  # MySQL now has the password cached, and asks no key exchange.
        server.sql(f"SET GLOBAL max_connections = {MOST}")
        self._learn(selects)
        self.allow_files(None)

    def allow_files(self, count: int | None) -> None:
        """Set the client's soft limit on open files. None is its hard limit."""
        self._call("allow_files", count)

    def grow(
        self, count: int, *, ports: int | None = None, addresses: int | None = None, at_once: int = _AT_ONCE
    ) -> Growth:
        """Connect until there are `count`, or the first error.

        The client spreads them over so many `addresses`, and may use only so many `ports` of each.
        """
        if not 0 < count <= MOST:
            raise BadInput(f"A swarm has from 1 to {MOST:,} connections, and not {count:,}.")
        per_address = -(-count // addresses) if addresses else _PER_ADDRESS
        allowed = self._port_range(ports) if ports else None
        patience = _PATIENCE if at_once <= _AT_ONCE else 10
        said = self._call("grow", count, at_once, per_address, allowed, patience)
        if any(kind.startswith(f"client error {errno.ENOPROTOOPT}:") for kind in said["errors"]):
            raise Unavailable("This kernel cannot narrow one socket's range of ports. Use Linux 6.3 or later.")
        waits = said["waits"][1:]
        return Growth(said["connected"], said["errors"], said["seconds"], *(waits[500::500] or [None, None]))

    def roll_call(self, selects: Selects | None = None) -> RollCall:
        """Have every connection ask once, now. Other `selects` stay in force afterwards."""
        if selects is not None:
            self._learn(selects)
        time.sleep(0.1)  # For our own last connection to be counted out.
        before = self._status()
        said = self._call("drive", 0, _PATIENCE)
        executed = self._status()["Com_select"] - before["Com_select"]
        return RollCall(before["Threads_connected"], executed, said["answers"], said["errors"])

    def drop(self) -> None:
        """Reset every connection, and wait until the server has noticed."""
        self._call("drop")
        deadline = time.monotonic() + _PATIENCE
        while self._status()["Threads_connected"] and time.monotonic() < deadline:
            time.sleep(0.05)

    def footprint(self) -> dict[str, int]:
        """The server's `threads`, and its resident `memory` in bytes."""
        status = dict(re.findall(r"^(\w+):\s*(\d+)", self._server.running().read_proc("status"), re.M))
        return {"threads": int(status["Threads"]), "memory": int(status["VmRSS"]) << 10}

    @property
    def pids(self) -> tuple[int, int]:
        """The client's and the server's, where both are on this machine."""
        client, server = self._client.pid, self._server.running().pid
        assert client is not None and server is not None
        return client, server

    def fill(self, count: int) -> None:
        """Connect until there are `count`, or raise `Unavailable`."""
        if (grown := self.grow(count)).errors:
            said = ", ".join(grown.errors)
            raise Unavailable(f"{self._server.name} took only {grown.connected:,} connections: {said}. Ask for fewer.")

    def drive(self, seconds: float) -> dict[str, Any]:
        before = self._status()
        said: dict[str, Any] = self._call("drive", seconds, _PATIENCE)
        after = self._status()
        counts = (after["Threads_connected"], after["Com_select"] - before["Com_select"])
        if said["errors"] or counts != (said["connected"], said["answers"]):
            raise RunFailed(
                f"The swarm had {said['answers']:,} answers on {said['connected']:,} connections, and "
                f"{self._server.name} counted {counts[1]:,} on {counts[0]:,}. Errors: {said['errors'] or 'none'}."
            )
        return said

    def _learn(self, selects: Selects) -> None:
        answers = [tuple(map(str, row)) for row in self._ask_server(selects.answers)]
        if not answers or any(len(row) != 2 or len(row[1].encode()) > 250 for row in answers):
            raise BadInput("The swarm needs at least one key, each with one value of at most 250 bytes.")
        self.result = checksum(answers)
        random.Random(1).shuffle(answers)
        questions = [(selects.statement.format(key), value) for key, value in answers]
        running = self._server.running()
        self._call("prepare", running.port, _USER, running.password, questions)

    def _status(self) -> dict[str, int]:
        """Without the connection that asks."""
        rows = self._ask_server("SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_connected', 'Com_select')")
        return {name: int(count) - (name == "Threads_connected") for name, count in rows}

    def _ask_server(self, statement: str) -> list[tuple[Any, ...]]:
        """On a bare connection, since the engine's would send SELECTs of its own."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                with self._server.running().connect() as connection, connection.cursor() as cursor:
                    cursor.execute(statement)
                    return list(cursor.fetchall())
            except pymysql.Error as error:
                # A full server has room for just one more, which the last such connection may still hold.
                if error.args[0] != _TOO_MANY or time.monotonic() > deadline:
                    raise self._server.failure(error) from error
                time.sleep(0.1)

    def _port_range(self, ports: int) -> tuple[int, int]:
        """Inside the kernel's own range, as it ignores any other."""
        first, last = map(int, self._server.running().read_proc("../sys/net/ipv4/ip_local_port_range").split())
        return max(first, last - ports + 1), last

    def _call(self, *request: object) -> Any:
        return self._client.ask(request, 4 * _PATIENCE)


def client_share(cpu: float, seconds: float) -> float:
    """Of its CPU. Raises `Unavailable` if the client was what was timed."""
    if cpu > _BUSIEST * seconds:
        raise Unavailable("The client's CPU was full, so it set the pace. Give the server a heavier statement.")
    return cpu / seconds


def visible_pid(server: Server) -> int:
    if (pid := server.running().pid) is None:
        raise Unavailable("The swarm must share the server's kernel. Use --runtime local, on Linux.")
    return pid


@contextlib.contextmanager
def join(server: Server, selects: Selects) -> Iterator[Swarm]:
    """On a server that has a port. The client gets a CPU to itself, as it would have had a machine."""
    running, pid = server.running(), visible_pid(server)
    if running.guest is None:
        hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (hard, hard))
    with running.run_script(Path(__file__).with_name("client.py")) as client:
        if client.pid:
            cpu_affinity.pin_apart(client.pid, pid)
        yield Swarm(server, selects, client)


@contextlib.contextmanager
def gather(
    server: Server,
    selects: Selects,
    options: Sequence[str] = (),
    *,
    within: Guest | None = None,
    tasks: int | None = None,
) -> Iterator[Swarm]:
    """A swarm with no connections yet, on a fresh start with these `options`, here or `within` a guest.

    With `tasks`, the server may have only about that many threads: see `Swarm.capped_by`.
    """
    optioned = server.with_options(options)
    fresh = (optioned.within(within) if within else optioned).twin(Launch(port=0, limits=Limits(tasks=tasks)))
    with locks.machine_lock(measuring=True), contextlib.ExitStack() as stack:
        stack.callback(fresh.stop)
        try:
            fresh.restart()
            capped_by = "its container's limit on tasks" if tasks else None
        except Unavailable:
            if tasks is None or within:
                raise
            # With ordinary stacks, a malloc would fail first, and end the server.
            fresh = server.with_options([*options, "thread_stack=256M"]).twin(Launch(port=0))
            stack.callback(fresh.stop)
            capped_by = "its limit on address space, with stacks made large to fill it"
        swarm = stack.enter_context(join(fresh, selects))
        if tasks and not fresh.launch.limits.tasks:
            _cap_address_space(fresh, tasks)
        swarm.capped_by = capped_by
        yield swarm


def _cap_address_space(server: Server, threads: int) -> None:
    """Root is exempt from the limit on processes, and for anyone else it counts all their other programs."""
    running = server.running()
    assert running.pid is not None
    used = int(re.findall(r"VmSize:\s*(\d+)", running.read_proc("status"))[0]) << 10
    stack = int(server.value("SELECT @@thread_stack"))
    resource.prlimit(running.pid, resource.RLIMIT_AS, (used + threads * stack,) * 2)
