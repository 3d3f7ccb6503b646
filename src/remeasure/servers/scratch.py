"""What a process owns while it runs servers, and the sweep that removes it when that process is gone.

An owner holds a lock on its folder. Its warden, a detached process, waits for that lock, so it
wakes however the owner ends. Should the warden die too, the next run finds the lock free.
"""

import atexit
import contextlib
import fcntl
import functools
import itertools
import os
import secrets
import shutil
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from remeasure.errors import Unavailable
from remeasure.programs import cache, locks
from remeasure.servers.runtimes import docker_engine

_numbers = itertools.count(1)


@dataclass(frozen=True)
class ScratchSpace:
    folder: Path  # In the cache: data directories belong on a real disk.

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def socket_folder(self) -> Path:
        """A private folder with a short, plain path: a socket's may have 107 bytes at most."""
        return Path(f"/tmp/remeasure-{self.id}")

    def new_folders(self) -> tuple[Path, Path]:
        """An empty folder on disk, and one with a short path."""
        number = str(next(_numbers))
        (self.folder / number).mkdir()
        (self.socket_folder / number).mkdir()
        return self.folder / number, self.socket_folder / number

    def container_labels(self) -> dict[str, str]:
        (self.folder / "has-containers").touch()
        return {docker_engine.OWNER_LABEL: self.id}

    def remove_containers(self) -> None:
        if (self.folder / "has-containers").exists():
            docker_engine.remove_containers(self.id)

    def remove(self) -> None:
        with contextlib.suppress(Unavailable):  # The folder stays until an engine answers, as the reminder.
            self.remove_containers()
            shutil.rmtree(self.socket_folder, ignore_errors=True)
            shutil.rmtree(self.folder, ignore_errors=True)


@functools.cache
def current() -> ScratchSpace:
    """This process as an owner."""
    sweep()
    mine = ScratchSpace(cache.folder("scratch") / secrets.token_hex(6))
    with cache.lock("scratch"):
        mine.folder.mkdir(mode=0o700)
        fcntl.flock(os.open(mine.folder, os.O_RDONLY), fcntl.LOCK_EX)
    mine.socket_folder.mkdir(mode=0o700)
    subprocess.run(
        [sys.executable, "-P", "-m", __name__, mine.folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
    atexit.register(mine.remove)
    return mine


def keep_file(holder: object, name: str, chunks: Iterable[bytes], observe: Callable[[bytes], object]) -> Path:
    """Write a file that lasts as long as `holder`, and sync it, so that none of it is written during a measurement."""
    folder, _ = current().new_folders()
    weakref.finalize(holder, shutil.rmtree, folder, ignore_errors=True)
    with locks.machine_lock(), (folder / name).open("wb") as file:
        for chunk in chunks:
            observe(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return folder / name


def sweep() -> int:
    """Remove what dead owners left. Returns the number of owners that are alive."""
    alive = 0
    with cache.lock("scratch"):
        for folder in cache.entries("scratch"):
            with contextlib.suppress(FileNotFoundError):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    if locks.try_lock(descriptor, fcntl.LOCK_SH):
                        ScratchSpace(folder).remove()
                    else:
                        alive += 1
                finally:
                    os.close(descriptor)
    return alive


def _ward(ward: ScratchSpace) -> None:
    descriptor = os.open(ward.folder, os.O_RDONLY)
    if os.fork():  # Leave the owner's family, so that killing all of it spares the warden.
        return
    os.chdir("/")
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    if ward.folder.exists():
        with contextlib.suppress(Unavailable):
            ward.remove_containers()
        time.sleep(1.5)  # The engine may still be making a container that the owner asked for as it died.
        ward.remove()


if __name__ == "__main__":
    _ward(ScratchSpace(Path(sys.argv[1])))
