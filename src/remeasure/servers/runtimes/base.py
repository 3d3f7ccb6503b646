"""Where to run it: what both runtimes offer."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from remeasure.programs.tools import Tool
from remeasure.servers.client_processes import ClientProcess
from remeasure.servers.config.option_files import Option
from remeasure.servers.flavours import Flavour, Layout
from remeasure.servers.names import ServerName


@dataclass(frozen=True)
class Build:
    """A server's binaries, ready to run."""

    flavour: Flavour
    version: str
    layout: Layout
    folder: Path | None = None  # Its package in the cache.
    sha256: str | None = None
    image: str | None = None  # The image's id.

    def reads(self, options: Iterable[Option]) -> list[Option]:
        """Those in the groups of an option file that are meant for this server."""
        groups = self.flavour.groups(".".join(self.version.split(".")[:2]))
        return [option for option in options if option.group in groups]


@dataclass(frozen=True)
class ProcessPaths:
    """One process's two folders, as it sees them."""

    work: str  # For its data.
    sockets: str


@dataclass(frozen=True)
class Limits:
    """On one process. A runtime that cannot set one raises `Unavailable`."""

    iops: int | None = None  # The most reads a second that it may send its disk, and the most writes.
    tasks: int | None = None  # The most threads.


UNLIMITED = Limits()


class Process(Protocol):
    @property
    def pid(self) -> int | None:
        """Its id on this machine, if it shares our kernel."""

    def exit_status(self) -> int | None: ...

    def log(self) -> str: ...

    def terminate(self) -> None:
        """Ask it to shut down."""

    def remove(self) -> None:
        """Kill it if need be, and leave nothing of it."""


@runtime_checkable
class GuestProcess(Protocol):
    """A process that holds a kernel of its own, where its server's clients must run too."""

    server_pid: int
    server_socket: str

    def spawn(self, command: Sequence[str]) -> ClientProcess: ...

    def read(self, path: str) -> str: ...

    def receive(self, file: Path, path: str) -> None:
        """Copy in a file of this machine's."""


def await_exit(process: Process, patience: float) -> int | None:
    """Its exit status, or None if it still runs after so many seconds."""
    deadline = time.monotonic() + patience
    while (status := process.exit_status()) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return status


class Runtime(Protocol):
    name: str
    shares_kernel: bool  # If not, a Unix socket cannot reach it.

    def build(self, name: ServerName) -> Build:
        """Fetch what this server needs, or raise `Unavailable`."""

    def place(self, work: Path, sockets: Path) -> ProcessPaths: ...

    def start(
        self,
        build: Build,
        command: Sequence[str],
        work: Path,
        sockets: Path,
        port: int | None,
        limits: Limits = UNLIMITED,
    ) -> Process:
        """Run a command. With a `port`, its clients' loopback reaches the same port of the process."""

    def start_tool(self, tool: Tool, command: Sequence[str], work: Path, environment: Mapping[str, str]) -> Process:
        """Run a static program from a tool's `bin`, on this machine's loopback, with `work` as its folder and home."""
