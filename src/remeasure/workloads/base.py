"""What a comparison needs from the things that it times."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from remeasure.measure.samples import Evidence, Schedule

VARIES = "varies"  # In place of a checksum, when two executions disagreed.


class Subject(Protocol):
    """What a finding is about: a server, or a tool."""

    @property
    def name(self) -> str: ...


class Sampler(Protocol):
    """A workload on a running server, warmed up."""

    plan: str | None
    result: str

    def step(self) -> float:
        """Take one sample: the seconds for one unit of work."""

    def counters(self) -> dict[str, float]:
        """For one unit of work."""


class Workload(Protocol):
    """One that writes may also have `shares_start`, `repeats`, `equipment` or `needs_port`: see `Configured`."""

    @property
    def schedule(self) -> Schedule:
        """The finest one that leaves it intact."""

    @property
    def evidence(self) -> Evidence: ...

    @property
    def slice(self) -> float | None:
        """Seconds in one sample, if it decides that."""

    def fetch(self) -> None:
        """Get any tool that it needs, so that nothing downloads during a measurement."""

    def attach(self, subject: Any, /) -> AbstractContextManager[Sampler]:
        """Raises `Unavailable` if it cannot run there as intended."""


def checksum(rows: Iterable[Sequence[object]]) -> str:
    """Of the rows in any order, and as text, since servers give the same number different types."""
    lines = sorted(repr([value if value is None else str(value) for value in row]) for row in rows)
    return f"{len(lines)}:{hashlib.sha256(repr(lines).encode()).hexdigest()[:10]}"
