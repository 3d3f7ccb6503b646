"""A real `mariadb-backup`, run beside its server in that server's runtime, and the restoring of its stream."""

import contextlib
import hashlib
import os
import secrets
import select
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from remeasure import progress
from remeasure.errors import BadInput, RunFailed
from remeasure.programs import locks
from remeasure.servers import scratch
from remeasure.servers.runtimes.base import Process, await_exit
from remeasure.servers.server import Server

_CHUNK = 1 << 20
_PATIENCE = 600  # Seconds without any output.


class Recording:
    """A stream kept in a file of `size` bytes, so that every upload can be given the same."""

    def __init__(self, stream: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        self._path = scratch.keep_file(self, "stream", stream, digest.update)
        self.size, self.sha256 = self._path.stat().st_size, digest.hexdigest()

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb", buffering=0) as file:
            while chunk := file.read(_CHUNK):
                yield chunk


def require_mariadb(server: Server) -> None:
    if server.flavour != "mariadb":
        raise BadInput(f"mariadb-backup cannot back up {server.name}. Name a MariaDB, such as mariadb:11.8.")


def stream(server: Server) -> Iterator[bytes]:
    """The output of `mariadb-backup --backup --stream=xbstream`, as it comes."""
    require_mariadb(server)
    running = server.running()
    work, name = running.data.parent, f"backup-{secrets.token_hex(4)}"
    place = server.runtime.place(work, running.socket.parent)
    (work / f"{name}.cnf").write_text(f"[client]\nskip-ssl\nuser=root\npassword={running.password}\n")
    os.mkfifo(work / name)
    script = f"""exec {server.build.layout.program("mariadb-backup")} --defaults-file={place.work}/{name}.cnf \
        --backup --stream=xbstream --socket={place.sockets}/mysqld.sock --datadir={place.work}/data \
        --target-dir={place.work}/tmp --tmpdir={place.work}/tmp > {place.work}/{name}"""
    pipe = os.open(work / name, os.O_RDONLY | os.O_NONBLOCK)
    try:
        with _running(server, script, work, running.socket.parent) as process:
            last = time.monotonic()
            while time.monotonic() - last < _PATIENCE:
                if select.select([pipe], [], [], 1)[0]:
                    if not (chunk := os.read(pipe, _CHUNK)):
                        break
                    yield chunk
                    last = time.monotonic()
                elif process.exit_status() is not None:
                    break
            _require_success(process, "back up", running.password)
    finally:
        os.close(pipe)


@contextlib.contextmanager
def restored(original: Server, backup: Iterable[bytes]) -> Iterator[Server]:
    """A second server of the same build, started on the unpacked and prepared backup."""
    progress.report("Restoring the backup")
    work, sockets = scratch.current().new_folders()
    place, program = original.runtime.place(work, sockets), original.build.layout.program
    script = f"""{program("mbstream")} -x -C {place.work}/data < {place.work}/stream \
        && exec {program("mariadb-backup")} --no-defaults --prepare --target-dir={place.work}/data"""
    copy = original.on_data(work / "data")
    try:
        with locks.machine_lock():
            (work / "data").mkdir()
            with (work / "stream").open("wb") as file:
                file.writelines(backup)
            with _running(original, script, work, sockets) as process:
                _require_success(process, "restore")
        yield copy
    finally:
        copy.stop()
        shutil.rmtree(work, ignore_errors=True)


@contextlib.contextmanager
def _running(server: Server, script: str, work: Path, sockets: Path) -> Iterator[Process]:
    """The paths in a script are the runtime's own, which need no quotes."""
    process = server.runtime.start(server.build, ["sh", "-c", script], work, sockets, None)
    try:
        yield process
    finally:
        process.remove()


def _require_success(process: Process, task: str, password: str = "(password)") -> None:
    if await_exit(process, _PATIENCE) != 0:
        said = process.log().replace(password, "(password)").strip().splitlines()[-2:]
        raise RunFailed(f"mariadb-backup could not {task}: {' '.join(said)}")
