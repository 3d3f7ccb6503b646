"""The guest as a runtime: a server inside it looks like any other, through a socket on this machine."""

import contextlib
import re
import shutil
import signal
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.measure.samples import Evidence
from remeasure.programs import conda
from remeasure.programs.tools import Tool
from remeasure.rigs.guest import boot_files, qemu
from remeasure.rigs.guest.qemu import Machine
from remeasure.servers import packages, scratch
from remeasure.servers.client_processes import ClientProcess
from remeasure.servers.flavours import FLAVOURS, Layout
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import UNLIMITED, Build, Limits, ProcessPaths
from remeasure.servers.server import Server

_PLACE = ProcessPaths("/work", "/tmp")
_SOCKET, _LOG = f"{_PLACE.sockets}/mysqld.sock", "/tmp/server.log"
_SPARE_DISK = 32 << 30
_CHUNK = 1 << 18
_PATIENCE = 300  # Seconds for the server to listen.


@dataclass(frozen=True)
class Guest:
    """Debian's kernel under QEMU: with KVM where that boots, and else emulated.

    The members without a docstring belong to the library, and may change.
    """

    options: str = ""
    """For the kernel's command line, such as "pti=on"."""
    _: KW_ONLY
    memory_mb: int = 1024
    cpus: int = 1
    files: int = 65_536
    """How many files each of its processes may open."""

    name = "guest"
    shares_kernel = True  # As good as: its server has a Unix socket on this machine.

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[ -~]{0,1000}", self.options):
            raise BadInput("The guest's kernel options must be one line of at most 1,000 plain characters.")

    def __str__(self) -> str:
        return f"in a guest with {self.options}" if self.options else "in a guest"

    @property
    def why_emulated(self) -> str | None:
        """None under KVM. The first use builds and boots a guest, or raises `Unavailable`."""
        return qemu.why_emulated(boot_files.fetch())

    @property
    def evidence(self) -> Evidence:
        return "emulated" if self.why_emulated else "measured"

    def require_room(self, count: int = 1) -> None:
        """Refuse the run unless this machine has the memory for so many such guests."""
        needed, free = count * (self.memory_mb + 300), psutil.virtual_memory().available >> 20
        if needed > free:
            raise BadInput(
                f"The guests need {needed:,} MB of memory, and {free:,} MB is free. "
                "Close other programs, give a guest less, or run without guests, as the quick profile does."
            )

    def state(self, server: Server) -> dict[str, str]:
        booted = server.running().guest
        assert booted is not None
        flags = re.findall(r"^flags\s*:(.*)", booted.read("/proc/cpuinfo"), re.M)[0].split()
        state = {
            "kernel": booted.read("/proc/sys/kernel/osrelease").strip(),
            "command line": booted.read("/proc/cmdline").strip(),
            "CPU": "emulated" if self.why_emulated else "KVM",
            "isolation": "on" if "pti" in flags else "off",
            "PCID": "on" if "pcid" in flags else "off",
            "Meltdown": booted.read("/sys/devices/system/cpu/vulnerabilities/meltdown").strip(),
        }
        for asked in re.findall(r"\bpti=(on|off)\b", self.options)[-1:]:
            if state["isolation"] != asked:
                raise Unavailable(f"With `{self.options}`, isolation was {state['isolation']}. Drop the other options.")
        return state

    def build(self, name: ServerName) -> Build:
        if name.release is None:
            raise Unavailable(f"A guest runs only the catalogue's servers, and not {name.source}. Name a release.")
        emulated = self.why_emulated
        if "nopcid" in self.options.split() and (emulated or " pcid " not in Path("/proc/cpuinfo").read_text()):
            raise Unavailable("This guest's CPU has no PCID to turn off. Use a machine with KVM and PCID.")
        package = packages.fetch(name)
        boot_files.fetch().disk_of(package.folder)
        layout = Layout.of(package.folder, conda.PREFIX)
        return Build(FLAVOURS[package.flavour], package.version, layout, package.folder, package.sha256)

    def place(self, work: Path, sockets: Path) -> ProcessPaths:
        return _PLACE

    def start(
        self,
        build: Build,
        command: Sequence[str],
        work: Path,
        sockets: Path,
        port: int | None,
        limits: Limits = UNLIMITED,
    ) -> "Booted":
        if limits != UNLIMITED:
            raise Unavailable("A guest's disk and tasks cannot be capped.")
        return Booted(self, build, command, work, sockets)

    def start_tool(self, tool: Tool, command: Sequence[str], work: Path, environment: Mapping[str, str]) -> NoReturn:
        raise Unavailable(f"{tool.name} needs this machine's loopback, which a guest does not share.")


class Booted:
    """A guest with a server in it. Its `pid` is QEMU's."""

    server_socket = _SOCKET

    def __init__(self, guest: Guest, build: Build, command: Sequence[str], work: Path, sockets: Path) -> None:
        assert build.folder is not None
        made = boot_files.fetch()
        with contextlib.ExitStack() as held:
            folder = scratch.current().new_folders()[0]
            held.callback(shutil.rmtree, folder, ignore_errors=True)
            boot_files.make_disk(made.machine, work, folder / "disk", _SPARE_DISK)
            self._machine = Machine(
                made,
                kvm=qemu.why_emulated(made) is None,
                options=guest.options,
                memory_mb=guest.memory_mb,
                cpus=guest.cpus,
                disks=[made.disk_of(build.folder), folder / "disk"],
            )
            held.callback(self._machine.remove)
            self._machine.call("allow_files", guest.files)
            self.server_pid = int(self._machine.call("start", "server", list(command), _LOG))
            deadline = time.monotonic() + _PATIENCE
            while not self._machine.call("exists", _SOCKET) and self.exit_status() is None:
                if time.monotonic() > deadline:
                    raise RunFailed(f"The server in the guest made no socket in {_PATIENCE} s.")
                time.sleep(0.25)
            listener = held.enter_context(socket.create_server(str(sockets / "mysqld.sock"), family=socket.AF_UNIX))
            held.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=self._let_in, args=[listener], daemon=True).start()
            self._held = held.pop_all()

    @property
    def pid(self) -> int:
        return self._machine.pid

    def exit_status(self) -> int | None:
        status: int | None = self._machine.call("exit_status", "server") if self._machine.is_running else 1
        return status

    def log(self) -> str:
        with contextlib.suppress(RunFailed):
            return self._machine.console() + self.read(_LOG)
        return self._machine.console()

    def terminate(self) -> None:
        self._machine.call("signal", "server", signal.SIGTERM)

    def remove(self) -> None:
        self._held.close()

    def spawn(self, command: Sequence[str]) -> ClientProcess:
        return self._machine.spawn(command)

    def read(self, path: str) -> str:
        return str(self._machine.call("read", path))

    def receive(self, file: Path, path: str) -> None:
        with file.open("rb") as source:
            for offset in range(0, file.stat().st_size or 1, _CHUNK):
                self._machine.call("write", path, offset, source.read(_CHUNK).hex())
        self._machine.call("flush")  # Or it would be written during a measurement.

    def _let_in(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError, RunFailed):
            while True:
                self._machine.join({"socket": _SOCKET}, listener.accept()[0])
