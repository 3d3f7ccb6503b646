"""File locks. The kernel drops them when their holder dies, so none goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remeasure import progress

WAITING = "Waiting for another run on this machine"

_turn_taken = False


def machine_lock_file(name: str) -> Path:
    """The file at which every user and every run on the machine meet, so not in TMPDIR. Only the tests move it."""
    return Path(os.environ.get("REMEASURE_TEST_LOCKS", "/tmp"), f"remeasure-{name}.lock")


def _open(path: Path) -> int:
    try:
        # Linux refuses O_CREAT on another user's file in /tmp, even when it exists.
        return os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT)
        if os.fstat(descriptor).st_uid == os.geteuid():
            os.fchmod(descriptor, 0o644)
        return descriptor


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, waiting: str, *, shared: bool = False) -> Iterator[None]:
    """Hold the lock on `path`, and report `waiting` if another process has it."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = _open(path)
    try:
        if not try_lock(descriptor, mode):
            progress.report(waiting)
            fcntl.flock(descriptor, mode)
            progress.report("Going on")  # A time limit runs again from here.
        yield
    finally:
        os.close(descriptor)


@contextmanager
def machine_lock(*, measuring: bool = False) -> Iterator[None]:
    """Take a turn on the machine: alone for a measurement, else beside other downloads and builds."""
    global _turn_taken
    if _turn_taken:
        yield
        return
    with locked(machine_lock_file("measuring"), WAITING, shared=not measuring):
        _turn_taken = True
        try:
            yield
        finally:
            _turn_taken = False
