"""Set CPU affinity so that every arm runs on the same CPUs, and read a process's CPU time."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def pinned(servers: Sequence[int | None]) -> Iterator[list[int] | None]:
    """Pin this thread and the servers with these process ids to one CPU, and unpin them on exit.

    Yields a list of that one CPU, or None if pinning is impossible, as it is when a process id is None.
    Without pinning, a client and its server share a CPU in some starts and not in others, which alone can
    change a short statement's time twofold.
    """
    if not hasattr(os, "sched_setaffinity") or None in servers:
        yield None
        return
    original_cpus = os.sched_getaffinity(0)
    chosen = {max(original_cpus)}  # Use the last CPU, because the first handles more of the interrupts.
    try:
        try:
            for pid in (0, *servers):
                _set_affinity(pid or 0, chosen)
        except OSError:
            _restore_affinity(servers, original_cpus)
            yield None
        else:
            yield sorted(chosen)
    finally:
        _restore_affinity(servers, original_cpus)


def allowed_cpus() -> list[int] | None:
    """Return the CPUs that this thread may run on, or None if the platform has no CPU affinity."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def pin_beside_caller(pid: int) -> None:
    """Give another process the same CPU affinity as this thread."""
    if cpus := allowed_cpus():
        _set_affinity(pid, set(cpus))


def pin_apart(client: int, server: int) -> None:
    """Pin a client process to its first allowed CPU and the server to the last, if there are at least two.

    On a CPU shared with thousands of server threads, the client would hardly ever be scheduled.
    """
    first, *others = sorted(os.sched_getaffinity(client))
    if others:
        _set_affinity(client, {first})
        _set_affinity(server, {others[-1]})


def cpu_seconds(pid: int) -> float:
    """Return the CPU time that all of a process's threads have used, with nanosecond resolution."""
    return time.clock_gettime((~pid << 3) | 2)  # This is the clock id that clock_getcpuclockid(3) gives on Linux.


def _set_affinity(pid: int, cpus: set[int]) -> None:
    """Set the CPU affinity of every thread of a process, or of the calling thread alone if `pid` is 0."""
    threads = [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()] if pid else [0]
    for thread in threads:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cpus)


def _restore_affinity(servers: Sequence[int | None], cpus: set[int]) -> None:
    for pid in (0, *servers):
        with contextlib.suppress(OSError):
            _set_affinity(pid or 0, cpus)
