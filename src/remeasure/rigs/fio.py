"""InnoDB's pattern of reads and writes with no server, from real fio."""

import contextlib
import json
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from remeasure.errors import BadInput, Unavailable
from remeasure.measure import machine
from remeasure.measure.samples import Evidence, Schedule
from remeasure.programs import locks, processes, tools
from remeasure.servers import scratch
from remeasure.workloads import status_counters

_FILES, _FILE_SIZE = 4, "64m"


@dataclass(frozen=True)
class Fio:
    """What its findings are about."""

    name: str = "fio"


class Folder:
    """Room for 300 MB of fio's files, in a folder of the user's or in the cache. They last as long as this does."""

    def __init__(self, parent: str = "", *, must_be: str = "") -> None:
        place = Path(parent).resolve() if parent else scratch.current().folder
        self.file_system = machine.file_system(place)
        if must_be not in ("", self.file_system):
            raise BadInput(f"The folder for {must_be} is on {self.file_system}. Name one that is on {must_be}.")
        self.path = Path(tempfile.mkdtemp(prefix="remeasure-fio-", dir=place))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Pattern:
    """Threads that read random pages and wait, as many that write them asynchronously, and one that syncs a log.

    The pages go past the page cache. Its unit of work is one read.
    """

    folder: Folder
    threads: int
    seconds: float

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
        return f"fio on {self.folder.file_system}, {self.threads} readers and writers"

    def fetch(self) -> None:
        if not any(self.folder.path.iterdir()):
            with locks.machine_lock():
                _run(self, "--create_only=1")

    @contextlib.contextmanager
    def attach(self, subject: Fio) -> Iterator["_Running"]:
        yield _Running(self)


class _Running:
    plan: str | None = None
    result = ""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._rates: dict[str, float] = {}

    def step(self) -> float:
        said = _run(self._pattern)
        jobs = json.JSONDecoder().raw_decode(said, said.index("{"))[0]["jobs"]
        for name, way in (("reads", "read"), ("writes", "write"), ("syncs", "write")):
            self._rates[f"{name} a second"] = sum(job[way]["iops"] for job in jobs if job["jobname"] == name)
        return 1 / self._rates["reads a second"]

    def counters(self) -> dict[str, float]:
        return status_counters.rounded(self._rates)


def _options(threads: int) -> list[str]:
    pages = f"--filename={':'.join(f'pages{n}' for n in range(_FILES))} --filesize={_FILE_SIZE} --bs=16k --direct=1"
    jobs = (
        f"--name=reads {pages} --rw=randread --ioengine=psync --numjobs={threads}",
        f"--name=writes {pages} --rw=randwrite --ioengine=libaio --numjobs={threads}",
        "--name=syncs --filename=log --filesize=16m --bs=8k --rw=write --ioengine=psync --fsync=1 --overwrite=1",
    )
    return " ".join(jobs).split()


def _run(pattern: Pattern, *more: str) -> str:
    program = tools.from_package("fio", "fio").folder / "bin/fio"
    shared = ["--output-format=json", "--thread", "--time_based", f"--runtime={round(1000 * pattern.seconds)}ms"]
    status, said = processes.run([program, *shared, *more, *_options(pattern.threads)], cwd=pattern.folder.path, env={})
    if status != 0:
        cause = next((line for line in said.splitlines() if line.startswith("fio:")), f"exit status {status}")
        raise Unavailable(f"fio failed on {pattern.folder.file_system} ({cause}). It needs O_DIRECT and 300 MB.")
    return said
