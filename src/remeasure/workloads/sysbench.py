"""Real sysbench, as one long-lived client for each arm. The work done is read from the server's own count."""

import contextlib
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from remeasure.datasets import generated
from remeasure.errors import RunFailed, Unavailable, unknown
from remeasure.measure import cpu_affinity
from remeasure.measure.samples import Evidence, Schedule
from remeasure.programs import processes
from remeasure.programs import sysbench as program
from remeasure.servers.client_processes import ClientProcess, LocalClientProcess
from remeasure.servers.server import Server
from remeasure.servers.session import Transport
from remeasure.servers.sql_client import quoted
from remeasure.workloads import status_counters
from remeasure.workloads.base import checksum

_WARM_UP = 0.15  # Seconds, after the tables have been read into the buffer pool.
_WARM_UP_IN_A_GUEST = 1.5  # An emulated CPU first translates the code.
# Threads set out in step, and a transaction begins with its look-ups. A mean of fewer statements from each is too low.
_FAIR_SAMPLE = 64
_LONGEST = 3600  # Seconds after which a client ends by itself.
_PATIENCE = 30  # Seconds for the server to answer at all.


@dataclass(frozen=True)
class Sysbench:
    """One of sysbench's database tests. Its unit of work is one statement, and `prepare` makes its table."""

    test: str = "oltp_read_only"
    _: KW_ONLY
    rows: int = 10_000
    threads: int = 1
    schema: str = "sbtest"
    options: Mapping[str, int | str] = field(default_factory=dict)
    """Further options of the test, such as `{"point_selects": 0}`."""
    seconds: float | None = None
    """The length of a sample. By default a 20 ms slice, or for a test that writes, a whole trial of 3 s."""
    counters: Mapping[str, str] = field(default_factory=dict)
    """A title for each of the server's global status counters that is to be kept, for one statement."""
    over: Transport = "socket"
    """As for `Server.login`."""

    def __post_init__(self) -> None:
        if self.test not in (*program.READING, *program.WRITING):
            raise unknown("sysbench test", self.test, (*program.READING, *program.WRITING))

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "slices" if self.test in program.READING else "trials"

    @property
    def slice(self) -> float:
        return self.seconds or (0.02 if self.schedule == "slices" else 3)

    def __str__(self) -> str:
        return " ".join(["sysbench", self.test, *self._arguments(), *[f"over {self.over}"] * (self.over != "socket")])

    def fetch(self) -> None:
        program.find()

    def prepare(self, server: Server) -> None:
        """Make the table. To choose its collation, create the schema first."""
        server.sql(f"CREATE DATABASE IF NOT EXISTS {quoted(self.schema)}")
        command = [*self._command(server, "prepare"), "--table-size=0"]
        status, output = processes.run(command, env=program.find().environment)
        if status != 0:
            raise _failure(server, output)
        # sysbench's own rows differ each time, whatever its seed, and every arm must read the same.
        for batch in generated.sysbench_rows(self.rows):
            server.load("sbtest1", batch, self.schema)

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Running"]:
        # Reading the table through both of its indexes warms the buffer pool, and proves the arms' data equal.
        table = quoted(self.schema, "sbtest1")
        content = server.sql(f"SELECT COUNT(*), SUM(CRC32(c)), (SELECT SUM(k) FROM {table}) FROM {table}")
        command = [*self._command(server, "run"), f"--threads={self.threads}", f"--time={_LONGEST}"]
        command += ["--mysql-ssl=on"] * (self.over == "tls")  # It looks for the certificates in its working folder.
        guest, handshakes = server.running().guest, 0 if self.over == "socket" else _handshakes(server)
        with (
            server.session() as connection,
            guest.spawn(list(map(str, command)))
            if guest
            else LocalClientProcess(command, program.find().environment, server.running().data) as client,
        ):
            running = Running(self, client, connection.connection.cursor(), server, checksum(content.to_numpy()))
            if self.over != "socket" and (_handshakes(server) > handshakes) != (self.over == "tls"):
                raise Unavailable(f"This sysbench did not connect to {server.name} over {self.over}. Use Debian's.")
            yield running

    def _arguments(self) -> list[str]:
        options = {"mysql_db": self.schema, "table_size": self.rows, **self.options}
        return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]

    def _command(self, server: Server, verb: str) -> list[str | Path]:
        running = server.running()
        guest = running.guest
        way_in = (
            f"mysql-socket={guest.server_socket if guest else running.socket}"
            if running.runtime.shares_kernel and self.over == "socket"
            else f"mysql-host=127.0.0.1\nmysql-port={running.port}"
        )
        login = running.data.with_name("sysbench.conf")  # Keeps the password off the list of processes.
        login.write_text(f"{way_in}\nmysql-user=root\nmysql-password={running.password}\n")
        fixed = [
            "--db-driver=mysql",
            "--rand-type=uniform",
            f"--config-file={running.offer(login) if guest else login}",
        ]
        return ["sysbench" if guest else program.find().path, self.test, *fixed, *self._arguments(), verb]


class Running:
    """Between its slices, a reading client is stopped by a signal. A writing one is never paused."""

    plan: str | None = None

    def __init__(self, test: Sysbench, client: ClientProcess, cursor: Any, server: Server, result: str) -> None:
        self.result = result
        self._client, self._cursor, self._server = client, cursor, server
        self._seconds, self._pauses = test.slice, test.schedule == "slices"
        self._pid = server.running().pid if client.pid else None
        self._totals = {"statements": 0.0, "CPU seconds": 0.0, "client CPU seconds": 0.0}
        deadline = time.monotonic() + _PATIENCE
        while "Threads started" not in client.output():
            self._require_alive(deadline)
            time.sleep(0.005)
        if client.pid:
            cpu_affinity.pin_beside_caller(client.pid)
        self._signal(signal.SIGSTOP)
        before, counting = self._statements(), status_counters.ReadCounters(cursor, "GLOBAL")
        self._wake_for(_WARM_UP if client.pid else _WARM_UP_IN_A_GUEST)
        read, sent = max(0, counting.counts()["rows read"]), self._statements() - before - 4
        self._rows_read = {"rows read": round(read / sent, 1)} if sent >= _FAIR_SAMPLE * test.threads else {}
        self._wanted, self._moved = test.counters, Counter[str]()

    def step(self) -> float:
        seconds, statements = self.run_for(self._seconds)
        return seconds / statements

    def run_for(self, length: float) -> tuple[float, int]:
        """The seconds that it really ran, and the statements that the server counted."""
        deadline = time.monotonic() + length + _PATIENCE
        seconds, statements = 0.0, 0
        while statements <= 0:  # A stall makes the sample longer. It is never dropped.
            self._require_alive(deadline)
            self._moved.subtract(self._status())
            before = self._statements()
            server, client = status_counters.cpu_seconds(self._pid), status_counters.cpu_seconds(self._client.pid)
            seconds += self._wake_for(length)
            self._totals["CPU seconds"] += status_counters.cpu_seconds(self._pid) - server
            self._totals["client CPU seconds"] += status_counters.cpu_seconds(self._client.pid) - client
            statements = self._statements() - before - 1
            self._moved.update(self._status())
        self._totals["statements"] += statements
        return seconds, statements

    def counters(self) -> dict[str, float]:
        self._require_alive(time.monotonic() + 1)
        names = ["CPU seconds", "client CPU seconds"] if self._pid else []
        cpu = {name: float(f"{self._totals[name] / self._totals['statements']:.4g}") for name in names}
        moved = {title: self._moved[name] / self._totals["statements"] for title, name in self._wanted.items()}
        return {**cpu, **self._rows_read, **status_counters.rounded(moved)}

    def _status(self) -> dict[str, int]:
        return status_counters.status(self._cursor, self._wanted.values()) if self._wanted else {}

    def _wake_for(self, seconds: float) -> float:
        began = self._signal(signal.SIGCONT)
        time.sleep(seconds)
        return self._signal(signal.SIGSTOP) - began

    def _signal(self, how: signal.Signals) -> float:
        return self._client.send_signal(how) if self._pauses else time.perf_counter()

    def _statements(self) -> int:
        """All that the server has been sent, with this one."""
        self._cursor.execute("SHOW GLOBAL STATUS LIKE 'Questions'")
        return int(self._cursor.fetchone()[1])

    def _require_alive(self, deadline: float) -> None:
        output = self._client.output()
        if self._client.has_ended or time.monotonic() > deadline:
            raise _failure(self._server, output)


def _handshakes(server: Server) -> int:
    return int(server.sql("SHOW GLOBAL STATUS LIKE 'Ssl_finished_accepts'")["Value"].iloc[0])


def _failure(server: Server, output: str) -> RunFailed:
    causes = re.findall(r"^(?:FATAL|invalid option).*", output, re.M) or ["it stopped making progress"]
    return RunFailed(f"sysbench failed on {server.name}: {' '.join(causes[:2])}")
