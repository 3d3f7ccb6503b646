"""A job packed for a machine with no folder in common: it takes its files along, and brings its run back."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remeasure.chapters import chapter as chapters
from remeasure.errors import BadInput, RunFailed
from remeasure.programs import locks, processes
from remeasure.runner import run as runner
from remeasure.runner.jobs import Job
from remeasure.servers import names, scratch
from remeasure.servers.config import option_files

Files = dict[str, bytes]


@dataclass(frozen=True)
class JobBundle:
    files: Files
    job: dict[str, Any]


def pack(job: Job) -> JobBundle:
    chapter = job.chapter
    own = [
        chapter.script,
        chapter.claims_file,
        *(chapter.book / "env").rglob("*"),
        *map(chapter.book.joinpath, chapter.reads),
    ]
    files = _read(chapter.book, own)
    values = dict(job.values)
    for name, value in job.values.items():
        parameter = chapter.parameters[name]
        if value and (parameter.is_file or parameter.is_address):
            raise BadInput(f"{name} names a file or an address of yours, which is not sent to a cluster. Run it here.")
        if parameter.names_servers:
            values[name] = parameter.redacted(value)
    for server in map(names.parse, chapter.servers(job.values)):
        if server.folder or server.address:
            raise BadInput(
                f"{server.source} is a build or an address of yours, which is not sent to a cluster. Run it here."
            )
        for label, read in server.option_files:
            if files.setdefault(label, content := option_files.as_file(read).encode()) != content:
                raise BadInput(f"Two different option files are called {label}. Rename one of them.")
    return JobBundle(files, {**vars(job), "chapter": chapter.name, "values": values})


def carry_out(errand: JobBundle, is_wanted: Callable[[], bool]) -> Files:
    """In a process of its own, since a run has a working folder. Returns what it left in its folder of runs."""
    folder = scratch.current().new_folders()[0]
    try:
        unpack(errand.files, folder)
        # One at a time, since Dask may move a chapter to a busy machine.
        with locks.locked(locks.machine_lock_file("errand"), ""), (folder / ".errand.log").open("wb") as log:
            command = [sys.executable, "-P", "-m", __name__, json.dumps(errand.job)]
            process = processes.spawn(command, cwd=folder, stdout=log, stderr=log)
            try:
                while process.poll() is None and is_wanted():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(1)
            finally:
                processes.kill_group(process)
        if not any(folder.glob(".runs/*/*/record.json")):
            said = (folder / ".errand.log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise RunFailed(f"The worker could not begin it: {said}")
        return _read(folder / ".runs", (folder / ".runs").rglob("*"))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"{name} lies outside the working folder, so it cannot be sent. Name it by its full path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _read(folder: Path, paths: Iterable[Path]) -> Files:
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    asked = json.loads(sys.argv[1])
    runner.execute(Job(**{**asked, "chapter": chapters.load(asked["chapter"])}), Path(".runs"))
