"""A running server's table files, as the operating system sees them."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from remeasure.errors import Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers.server import Server
from remeasure.workloads.base import Sampler, Workload

_EVERY = 0.01  # Seconds between two evictions.


def content(server: Server, schema: str, table: str) -> bytes:
    """The first 16 MB of a table's file."""
    with (server.running().data / schema / f"{table}.ibd").open("rb") as file:
        return file.read(16 << 20)


def is_direct(server: Server, table: str) -> bool:
    """Whether it has a table's file open with O_DIRECT, past the page cache."""
    with contextlib.suppress(OSError, psutil.Error):
        for link in Path(f"/proc/{server.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if link.readlink().name == f"{table}.ibd":
                    flags = re.findall(r"flags:\s*(\d+)", server.running().read_proc(f"fdinfo/{link.name}"))
                    return bool(int(flags[0], 8) & os.O_DIRECT)
    raise Unavailable(f"The open files of {server.name} cannot be seen from here. Use --runtime local on Linux.")


@dataclass(frozen=True)
class Uncached:
    """A workload during which its server's tables are put out of the page cache every 10 ms.

    It models a machine that has no memory to spare.
    """

    workload: Workload
    direct: bool
    """Whether its largest table must be open with O_DIRECT, or must not."""

    @property
    def evidence(self) -> Evidence:
        return "modelled"

    @property
    def schedule(self) -> Schedule:
        return "trials"

    @property
    def slice(self) -> float | None:
        return self.workload.slice

    def __str__(self) -> str:
        return f"{self.workload}, with no page cache"

    def fetch(self) -> None:
        self.workload.fetch()

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator[Sampler]:
        if server.pid is None:
            raise Unavailable(f"{server.name} has a page cache of its own. Use --runtime local on Linux.")
        with contextlib.ExitStack() as stack:
            attached = stack.enter_context(self.workload.attach(server))
            paths = sorted(server.running().data.glob("*/*.ibd"), key=lambda path: path.stat().st_size)
            largest = paths[-1]
            server.sql(f"SELECT 1 FROM `{largest.parent.name}`.`{largest.stem}` LIMIT 1")  # 5.7 opens it only now.
            if is_direct(server, largest.stem) != self.direct:
                raise Unavailable(f"{server.name} did not open its tables as asked. Try another file system.")
            files = [stack.enter_context(path.open("rb")).fileno() for path in paths]
            done = threading.Event()
            evictor = threading.Thread(target=_evict, args=(files, done))
            evictor.start()
            stack.callback(evictor.join)
            stack.callback(done.set)
            yield attached


def _evict(files: list[int], done: threading.Event) -> None:
    while not done.is_set():
        for file in files:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        done.wait(_EVERY)
