"""End a statement that runs too long. A server's own limits cover only some statements, and would add to each."""

import contextlib
import functools
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pymysql

from remeasure.errors import RemeasureError
from remeasure.servers.server import Server

_INTERRUPTED = 1317


@dataclass(eq=False)
class _Watch:
    server: Server
    session: int
    deadline: float
    has_fired: bool = False


_watched: set[_Watch] = set()
_deciding = threading.Lock()  # So that no KILL can hit a session's next statement.


@contextlib.contextmanager
def limit(server: Server, session: int, seconds: float) -> Iterator[None]:
    _start()
    watch = _Watch(server, session, time.monotonic() + seconds)
    with _deciding:
        _watched.add(watch)
    try:
        yield
    finally:
        with _deciding:
            _watched.discard(watch)
        if watch.has_fired:  # Also if it ended well: SLEEP does, when it is interrupted.
            error = pymysql.OperationalError(_INTERRUPTED, f"It was stopped at the limit of {seconds:g} s")
            raise server.failure(error) from error


@functools.cache
def _start() -> None:
    threading.Thread(target=_patrol, name="remeasure-watchdog", daemon=True).start()


def _patrol() -> None:
    while True:
        time.sleep(0.5)
        with _deciding:
            for watch in _watched:
                if time.monotonic() > watch.deadline:
                    watch.has_fired = True
                    with contextlib.suppress(pymysql.Error, RemeasureError):
                        watch.server.interrupt(watch.session)
