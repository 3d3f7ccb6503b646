"""How many connections this machine's limits allow. None of them is ever changed."""

import re
import resource
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from remeasure.errors import BadInput
from remeasure.rigs.guest import Guest
from remeasure.rigs.swarm.swarm import MOST, visible_pid
from remeasure.servers.server import Server

_FEWEST = 100  # A climb starts at a hundredth of its top.
_SPARE_FILES = 1_000  # For the server's tables and logs.
_SPARE_TASKS = 200  # For its own threads.
# Bytes for a connection, with both of its sockets: in a pool, and with a thread of its own.
_POOLED, _THREADED = 110 << 10, 450 << 10
_GUEST_ITSELF = 900 << 20


@dataclass(frozen=True, order=True)
class Ceiling:
    connections: int
    limit: str
    """The limit that sets it, as a phrase."""
    remedy: str

    def require(self, name: str, asked: int) -> None:
        if asked > self.connections:
            raise BadInput(
                f"{name} needs {asked:,} connections, and {self.limit} allows {max(0, self.connections):,}. "
                f"Ask for fewer, or {self.remedy}."
            )

    def grant(self, name: str, asked: int) -> int:
        """What the parameter of that name asked for, or for 0 the ceiling in round figures. More is refused."""
        if 0 < asked < _FEWEST:
            raise BadInput(f"{name} must be at least {_FEWEST}, or 0 for as many as the limits allow.")
        self.require(name, asked or _FEWEST)
        unit = 10 ** max(1, len(str(self.connections)) - 2)
        return asked or self.connections // unit * unit


def ceilings(servers: Iterable[Server], options: Sequence[str] = ()) -> tuple[Ceiling, Ceiling]:
    """The lowest that any of these servers meets when it has `options`: with a pool, and with a thread for each."""
    found, tasks = [Ceiling(MOST, "the most that a server takes", "use two servers")], [_memory(_THREADED)]
    found.append(_files("the client's", resource.getrlimit(resource.RLIMIT_NOFILE)[1], "raise `ulimit -Hn`"))
    for server in servers:
        started = server.with_options(options)
        try:
            visible_pid(started)
            limits, groups = (started.running().read_proc(name) for name in ("limits", "cgroup"))
        finally:
            started.stop()
        remedy = "raise `ulimit -Hn`, or for a container the engine's `default-ulimits`"
        found.append(_files("the server's", int(re.findall(r"Max open files\s+\d+\s+(\d+)", limits)[0]), remedy))
        tasks += _tasks(limits, groups)
    return min([*found, _memory(_POOLED)]), min([*found, *tasks])


def guest_for(connections: int, options: str = "", *, memory_mb: int = 0, files: int = 0) -> Guest:
    """A guest that can hold so many pooled connections. A size of 0 is chosen to fit, and one too small is refused."""
    memory_mb = memory_mb or ((_GUEST_ITSELF + connections * _POOLED) >> 20) + 1
    guest = Guest(options, memory_mb=memory_mb, cpus=2, files=files or connections + 2 * _SPARE_FILES)
    fitting = ((memory_mb << 20) - _GUEST_ITSELF) // _POOLED
    Ceiling(fitting, f"the guest's {memory_mb:,} MB", "give the guest more memory").require("The goal", connections)
    _files("the guest's", guest.files, "allow the guest more files").require("The goal", connections)
    guest.require_room()
    return guest


def _memory(each: int) -> Ceiling:
    free = psutil.virtual_memory().available
    fitting = int(0.8 * free - (2 << 30)) // each  # Other servers wait their turn.
    return Ceiling(fitting, f"the {free >> 20:,} MB of free memory", "close other programs")


def _files(whose: str, hard: int, remedy: str) -> Ceiling:
    return Ceiling(hard - _SPARE_FILES, f"{whose} hard limit of {hard:,} open files", remedy)


def _tasks(limits: str, groups: str) -> Iterator[Ceiling]:
    """The machine's other programs need ids too, so a third is the most that is taken."""
    shared = {name: int(_setting(f"kernel/{name}")) for name in ("pid_max", "threads-max")}
    for count in re.findall(r"Max processes\s+(\d+)", limits):
        shared["RLIMIT_NPROC"] = int(count)
    for controller, group in re.findall(r"^\d+:(pids|):/(.*)", groups, re.M):
        for folder in (Path(group), *Path(group).parents):
            file = Path("/sys/fs/cgroup", controller, folder, "pids.max")
            if file.exists() and (most := file.read_text().strip()).isdigit():
                shared["pids.max"] = min(int(most), shared.get("pids.max", int(most)))
    for name, count in shared.items():
        yield Ceiling(count // 3 - _SPARE_TASKS, f"a third of the {count:,} process ids (`{name}`)", f"raise `{name}`")
    maps = int(_setting("vm/max_map_count"))  # A thread's stack takes two.
    yield Ceiling(maps // 2 - 1_000, f"the {maps:,} memory maps (`max_map_count`)", "raise `vm.max_map_count`")


def _setting(name: str) -> str:
    return Path("/proc/sys", name).read_text()
