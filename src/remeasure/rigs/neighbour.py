"""A noisy neighbour of our own, and a watch on the real ones."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from remeasure.measure import cpu_affinity
from remeasure.measure.machine import Usage
from remeasure.measure.samples import Evidence, Schedule
from remeasure.programs import locks, processes
from remeasure.servers import server as servers
from remeasure.servers.server import Server
from remeasure.workloads.base import Sampler, Workload

_SPIN = "import time\nend = time.monotonic() + 3600\nprint(flush=True)\nwhile time.monotonic() < end: pass"


@dataclass(frozen=True)
class BesideNeighbour:
    """A workload that shares its CPU with a process that only spins. It models steal, and is marked so."""

    workload: Workload

    @property
    def evidence(self) -> Evidence:
        return "modelled"

    @property
    def schedule(self) -> Schedule:
        return self.workload.schedule

    @property
    def slice(self) -> float | None:
        return self.workload.slice

    def __str__(self) -> str:
        return f"{self.workload}, beside a spinning process"

    def fetch(self) -> None:
        self.workload.fetch()

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator[Sampler]:
        with (
            self.workload.attach(server) as attached,
            processes.spawn([sys.executable, "-Ic", _SPIN], stdout=subprocess.PIPE) as neighbour,
        ):
            try:
                assert neighbour.stdout is not None
                neighbour.stdout.readline()
                neighbour.send_signal(signal.SIGSTOP)
                cpu_affinity.pin_beside_caller(neighbour.pid)
                yield _Crowded(attached, neighbour)
            finally:
                processes.kill_group(neighbour)


class _Crowded:
    def __init__(self, attached: Sampler, neighbour: "subprocess.Popen[bytes]") -> None:
        self.plan, self.result = attached.plan, attached.result
        self._attached, self._neighbour = attached, neighbour

    def step(self) -> float:
        self._neighbour.send_signal(signal.SIGCONT)
        seconds = self._attached.step()
        self._neighbour.send_signal(signal.SIGSTOP)
        self.result = self._attached.result
        return seconds

    def counters(self) -> dict[str, float]:
        return self._attached.counters()


def watch(server: Server, workload: Workload, seconds: float) -> pd.DataFrame:
    """Run one workload alone. Gives each sample's `second`, `per second` rate, and the machine's `steal`."""
    workload.fetch()
    rows = []
    with locks.machine_lock(measuring=True):
        servers.start([server])
        with cpu_affinity.pinned([server.running().pid]), workload.attach(server) as attached:
            began = time.monotonic()
            while time.monotonic() - began < seconds:
                before = Usage.now()
                rate = 1 / attached.step()
                rows.append((time.monotonic() - began, rate, (Usage.now() - before).steal))
        server.stop()
    return pd.DataFrame(rows, columns=["second", "per second", "steal"])
