"""So many connections, each with a query always in flight, as something to time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from remeasure.errors import Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.rigs.swarm.swarm import Selects, Swarm, client_share, join
from remeasure.servers.server import Server
from remeasure.workloads import status_counters

QUANTILES = {f"p{share:g} seconds": share for share in (1, 10, 25, 50, 75, 90, 95, 99, 99.9)}
"""The counters that give the waits for an answer, with the percentage of queries that waited no longer."""


@dataclass(frozen=True)
class Crowd:
    """The unit of work is one query. Its counters give the waits, and the server's memory and threads."""

    selects: Selects
    connections: int
    seconds: float = 3

    needs_port = True

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "trials"

    @property
    def slice(self) -> float:
        return self.seconds

    def __str__(self) -> str:
        return f"{self.selects.statement} on {self.connections:,} connections"

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Crowding"]:
        with join(server, self.selects) as swarm:
            yield Crowding(self, swarm)


class Crowding:
    plan: str | None = None

    def __init__(self, crowd: Crowd, swarm: Swarm) -> None:
        self.result = swarm.result
        self._crowd, self._swarm, self._empty = crowd, swarm, swarm.footprint()
        self._counts: dict[str, float] = {}
        swarm.fill(crowd.connections)

    def step(self) -> float:
        said, full = self._swarm.drive(self._crowd.seconds), self._swarm.footprint()
        if not said["waits"]:
            raise Unavailable(f"No query came back in {self._crowd.seconds:g} s. Allow more seconds.")
        mean, *waits = said["waits"]
        self._counts = {
            **{name: waits[round(10 * share)] for name, share in QUANTILES.items()},
            "mean seconds": mean,
            "longest seconds": said["longest"],
            "% unserved": 100 * said["unserved"] / said["connected"],
            "threads": full["threads"],
            "KB a connection": (full["memory"] - self._empty["memory"]) / 1024 / said["connected"],
            "client busy": client_share(said["cpu"], said["seconds"]),
        }
        return float(said["seconds"] / said["served"])

    def counters(self) -> dict[str, float]:
        return {**status_counters.rounded(self._counts), "threads": self._counts["threads"]}
