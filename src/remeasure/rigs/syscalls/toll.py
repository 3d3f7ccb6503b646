"""A model of a kernel patch: a known cost on each of a server's system calls, and on nothing else."""

import contextlib
import functools
import os
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from remeasure.errors import RunFailed, Unavailable
from remeasure.measure import cpu_affinity
from remeasure.measure.samples import Evidence
from remeasure.programs import conda, locks
from remeasure.rigs.syscalls import empty_calls
from remeasure.servers.client_processes import LocalClientProcess
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import UNLIMITED, Build, Limits
from remeasure.servers.runtimes.local import Local, LocalProcess
from remeasure.servers.server import Server

_PROBE = 1000  # Multiplications in the filter that gives the rate.
_MOST = 30_000  # In all of a process's filters, which the kernel limits.
_PAIRS, _SLICE = 40, 0.005


@dataclass(frozen=True)
class Toll(Local):
    """About so many microseconds on each call, by a seccomp filter. Its server runs outside any container.

    The members without a docstring belong to the library, and may change.
    """

    microseconds: float

    def __str__(self) -> str:
        return f"with {self.microseconds:g} µs added to each system call"

    @property
    def price(self) -> float:
        """The microseconds that it really adds to an empty call."""
        return 1e6 * _added(self._multiplications) if self.microseconds else 0

    @property
    def evidence(self) -> Evidence:
        return "modelled" if self.microseconds else "measured"

    def state(self, server: Server) -> dict[str, str]:
        filtered = re.search(r"^Seccomp:\s*2", server.running().read_proc("status"), re.M)
        if self.microseconds and not filtered:
            raise Unavailable("The server's seccomp filter is not in force. Use a kernel that has seccomp.")
        return {"multiplications": str(self._multiplications), "µs added": f"{self.price:.3g}"}

    def build(self, name: ServerName) -> Build:
        conda.require_platform()
        if not (name.release or name.folder):
            raise Unavailable(f"A cost cannot be added to an image, such as {name.source}. Name a release.")
        if self._multiplications > _MOST:
            most = self.microseconds * _MOST / self._multiplications
            raise Unavailable(f"On this machine, a seccomp filter can add about {most:.0f} µs at most. Ask for less.")
        self.price  # noqa: B018  (Measured now, and not between two samples.)
        return super().build(name)

    def start(
        self,
        build: Build,
        command: Sequence[str],
        work: Path,
        sockets: Path,
        port: int | None,
        limits: Limits = UNLIMITED,
    ) -> LocalProcess:
        return super().start(build, [*_behind(self._multiplications), *command], work, sockets, port, limits)

    @property
    def _multiplications(self) -> int:
        return max(1, round(self.microseconds * 1e-6 / _added(_PROBE) * _PROBE)) if self.microseconds else 0


def _behind(multiplications: int) -> list[str]:
    return [
        sys.executable,
        "-IS",
        str(Path(__file__).with_name("seccomp_exec.py")),
        str(multiplications),
        str(os.getpid()),
    ]


@functools.cache
def _added(multiplications: int) -> float:
    """Seconds: the median difference between two processes that take turns, of which one has the filter."""
    with locks.machine_lock(measuring=True), cpu_affinity.pinned([]), contextlib.ExitStack() as stack:
        commands = ([*_behind(count), sys.executable, "-IS", str(empty_calls.SCRIPT)] for count in (multiplications, 0))
        try:
            tolled, free = (
                empty_calls.Calling(stack.enter_context(LocalClientProcess(c, {})), _SLICE) for c in commands
            )
        except RunFailed as error:
            raise Unavailable(f"{error}. Use a Linux kernel that allows seccomp filters.") from error
        return statistics.median(tolled.step() - free.step() for _ in range(_PAIRS))
