"""The price of a system call that does nothing."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from remeasure.measure import cpu_affinity
from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers.client_processes import ClientProcess
from remeasure.servers.server import Server

SCRIPT = Path(__file__).with_name("getppid_loop.py")
PATIENCE = 60


@dataclass(frozen=True)
class EmptyCalls:
    """`getppid` in a loop of Python's, on the server's kernel. The unit of work is one call."""

    seconds: float = 0.02
    """The length of a slice."""

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "slices"

    @property
    def slice(self) -> float:
        return self.seconds

    def __str__(self) -> str:
        return "getppid()"

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Calling"]:
        with server.running().run_script(SCRIPT) as client:
            yield Calling(client, self.seconds)


class Calling:
    plan: str | None = None
    result = ""

    def __init__(self, client: ClientProcess, seconds: float) -> None:
        self._client, self._seconds = client, seconds
        if client.pid:
            cpu_affinity.pin_beside_caller(client.pid)
        self.step()

    def step(self) -> float:
        return float(self._client.ask(self._seconds, PATIENCE))

    def counters(self) -> dict[str, float]:
        return {}
