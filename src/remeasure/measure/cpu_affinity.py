"""Give every arm the same CPUs, and read a process's CPU time."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def pinned(servers: Sequence[int | None]) -> Iterator[list[int] | None]:
    """Hold this thread and these processes to one CPU. Yields it, or None where that cannot be done.

    Left free, a client and its server share a CPU in some starts and not in others, which alone can
    change a short statement's time twofold.
    """
    if not hasattr(os, "sched_setaffinity") or None in servers:
        yield None
        return
    before = os.sched_getaffinity(0)
    chosen = {max(before)}  # The first CPU takes more of the interrupts.
    try:
        try:
            for pid in (0, *servers):
                _hold(pid or 0, chosen)
        except OSError:
            _release(servers, before)
            yield None
        else:
            yield sorted(chosen)
    finally:
        _release(servers, before)


def allowed() -> list[int] | None:
    """The CPUs that this thread may use now."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def pin_beside_caller(pid: int) -> None:
    """Hold another process to this thread's CPUs."""
    if cpus := allowed():
        _hold(pid, set(cpus))


def pin_apart(client: int, server: int) -> None:
    """Give a client the first CPU, and its server the last. Among thousands of threads it would get no turn."""
    first, *others = sorted(os.sched_getaffinity(client))
    if others:
        _hold(client, {first})
        _hold(server, {others[-1]})


def cpu_seconds(pid: int) -> float:
    """The CPU time of all of a process's threads, to the nanosecond."""
    return time.clock_gettime((~pid << 3) | 2)  # What clock_getcpuclockid(3) returns on Linux.


def _hold(pid: int, cpus: set[int]) -> None:
    threads = [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()] if pid else [0]
    for thread in threads:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cpus)


def _release(servers: Sequence[int | None], cpus: set[int]) -> None:
    for pid in (0, *servers):
        with contextlib.suppress(OSError):
            _hold(pid or 0, cpus)
