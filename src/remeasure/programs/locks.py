"""File locks between processes. The kernel releases a lock when its holder dies, so no lock goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remeasure import progress

# The runner watches for this progress message, and pauses a chapter's timeout while it is the latest one.
WAITING_MESSAGE = "Waiting for another run on this machine"

_holding_machine_lock = False


def machine_lock_file(name: str) -> Path:
    """Return the path of a lock file that all users and runs on the machine share.

    The file is in /tmp, and not in TMPDIR, which can differ between users. Only the tests move it.
    """
    return Path(os.environ.get("REMEASURE_TEST_LOCKS", "/tmp"), f"remeasure-{name}.lock")


def _open_lock_file(path: Path) -> int:
    try:
        # Linux refuses O_CREAT on another user's file in /tmp, even when it exists.
        return os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT)
        if os.fstat(descriptor).st_uid == os.geteuid():
            os.fchmod(descriptor, 0o644)
        return descriptor


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    """Take the lock if that is possible without waiting, and return whether it was taken."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, waiting: str, *, shared: bool = False) -> Iterator[None]:
    """Hold the lock on `path`. If another process has it, report `waiting` as the progress message and block."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = _open_lock_file(path)
    try:
        if not try_lock(descriptor, mode):
            progress.report(waiting)
            fcntl.flock(descriptor, mode)
            progress.report("Finished waiting")  # Any new message makes the runner resume the chapter's timeout.
        yield
    finally:
        os.close(descriptor)


@contextmanager
def machine_lock(*, measuring: bool = False) -> Iterator[None]:
    """Hold the machine-wide lock: exclusively for a measurement, or else shared with other downloads and builds.

    If this process already holds the lock, in either mode, a nested call does nothing.
    """
    global _holding_machine_lock
    if _holding_machine_lock:
        yield
        return
    with locked(machine_lock_file("measuring"), WAITING_MESSAGE, shared=not measuring):
        _holding_machine_lock = True
        try:
            yield
        finally:
            _holding_machine_lock = False
