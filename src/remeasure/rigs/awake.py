"""Keep a virtual machine's idle CPUs from halting, as booting with `idle=poll` would.

A CPU that halts is given back to the host, and waking it can take longer than a short statement.
That wait follows the host's load. It falls on work that passes between threads, or waits for the disk.
"""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from remeasure.lab import Lab
from remeasure.programs import locks, processes
from remeasure.servers.server import Server
from remeasure.workloads import status_counters

# A loop on each CPU, which gives way to all else. Its session is a group to the scheduler, so that must give way too.
_POLL = """
import contextlib, os, time
with contextlib.suppress(OSError), open("/proc/self/autogroup", "w") as group:
    group.write("19")
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
leader, end = os.getpid(), time.monotonic() + 24 * 3600
for cpu in os.sched_getaffinity(0):
    if not os.fork():
        os.sched_setaffinity(0, {cpu})
        while os.getppid() == leader and time.monotonic() < end:
            os.sched_yield()
        os._exit(0)
print(flush=True)
os.wait()
"""
_LEAST_SHARE = 0.9  # Of a CPU. Loops in another control group than the server's may be treated as its equals.
_PROBE = "DO BENCHMARK(200000, CRC32(RAND()))"

KEPT = (
    "Idle CPUs were kept from halting, by loops that give way to all other work. "
    "Without that, this virtual machine's host can add to every hand-over between threads, and every wait for the disk."
)
REFUSED = "Idle CPUs were left to halt, since loops to keep them awake took time from the server. Expect more noise."


@contextlib.contextmanager
def awake(lab: Lab, server: Server, wanted: bool = True) -> Iterator[None]:
    """In a virtual machine, keep the CPUs awake within the block, if `server` shows that it loses no time by that."""
    with contextlib.ExitStack() as stack:
        if wanted and server.pid and is_virtual():
            stack.enter_context(locks.machine_lock(measuring=True))
            stack.enter_context(_polling())
            gives_way = any(_share(server) >= _LEAST_SHARE for _ in range(5))
            if not gives_way:
                stack.close()
            lab.show(KEPT if gives_way else REFUSED)
        yield


def is_virtual() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "hypervisor" in info.read_text().split()


@contextlib.contextmanager
def _polling() -> Iterator[None]:
    with processes.spawn([sys.executable, "-Ic", _POLL], stdout=subprocess.PIPE) as loops:
        try:
            assert loops.stdout is not None
            loops.stdout.readline()
            yield
        finally:
            processes.kill_group(loops)


def _share(server: Server) -> float:
    """How much of one CPU the server gets when it wants all of it."""
    pid = server.running().pid
    with server.login() as session:
        used, began = status_counters.cpu_seconds(pid), time.perf_counter()
        while time.perf_counter() < began + 0.3:
            session(_PROBE)
        return (status_counters.cpu_seconds(pid) - used) / (time.perf_counter() - began)
