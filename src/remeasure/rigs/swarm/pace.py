"""A pool's throughput alone, in slices: a machine's drift would swamp the difference between two whole trials."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil

from remeasure.errors import RunFailed, Unavailable
from remeasure.measure import cpu_affinity
from remeasure.measure.samples import Evidence, Schedule
from remeasure.rigs.swarm.swarm import Selects, client_share, gather
from remeasure.servers.server import Server

_SLICE = 0.05
_LONGEST = 3600  # Seconds after which the client ends by itself.
_PATIENCE = 120


@dataclass(frozen=True)
class Pace:
    """Like `Crowd`, on a server of its own with these options. It gives no waits.

    Between its slices, the server and the client are both stopped, so the queue stays as it is.
    That suits a pool only, since a signal wakes each of a process's threads.
    """

    selects: Selects
    connections: int
    options: Sequence[str] = ()

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "slices"

    @property
    def slice(self) -> float:
        return _SLICE

    def __str__(self) -> str:
        return f"{self.selects.statement} on {self.connections:,} connections"

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Pacing"]:
        if not hasattr(psutil.Process, "io_counters"):
            raise Unavailable("This kernel does not count a process's writes. Use one with CONFIG_TASK_IO_ACCOUNTING.")
        with ThreadPoolExecutor(1) as thread, gather(server, self.selects, self.options) as swarm:
            swarm.fill(self.connections)
            pacing = Pacing(swarm.result, *swarm.pids)
            driving = thread.submit(swarm.drive, _LONGEST)
            pacing.warm_up(3 * self.connections)
            try:
                yield pacing
            finally:
                pacing.signal(signal.SIGCONT)
            os.kill(swarm.pids[0], signal.SIGUSR1)
            driving.result()  # It holds the client's counts against the server's.


class Pacing:
    plan: str | None = None

    def __init__(self, result: str, client: int, server: int) -> None:
        self.result = result
        self._client, self._server = psutil.Process(client), server
        self._before = self._sent()
        self._seconds = self._cpu = 0.0

    def warm_up(self, queries: int) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._sent() < self._before + max(queries, 3000):
            self._require_progress(deadline)
            time.sleep(_SLICE)
        self.signal(signal.SIGSTOP)

    def step(self) -> float:
        before, seconds, deadline = self._sent(), 0.0, time.monotonic() + _PATIENCE
        self._cpu -= cpu_affinity.cpu_seconds(self._client.pid)
        while not (queries := self._sent() - before):  # A stall makes the sample longer. It is never dropped.
            self._require_progress(deadline)
            began = time.perf_counter()
            self.signal(signal.SIGCONT)
            time.sleep(_SLICE)
            self.signal(signal.SIGSTOP)
            seconds += time.perf_counter() - began
        self._cpu += cpu_affinity.cpu_seconds(self._client.pid)
        self._seconds += seconds
        return seconds / queries

    def counters(self) -> dict[str, float]:
        return {"client busy": round(client_share(self._cpu, self._seconds), 3)}

    def signal(self, how: signal.Signals) -> None:
        for pid in (self._server, self._client.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)

    def _sent(self) -> int:
        """The client writes once for each answer. The server's own count would have to wait in the queue."""
        return self._client.io_counters().write_count

    def _require_progress(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise RunFailed(f"The swarm made no progress for {_PATIENCE} s.")
