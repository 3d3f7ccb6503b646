"""Distance, modelled: a relay on loopback with a round-trip time, and a window for each connection.

It has no slow start, no loss and no limit on its connections together.
"""

import contextlib
import json
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from remeasure.errors import RunFailed
from remeasure.programs import locks, processes

_BLOCK = bytes(1 << 20)


@dataclass(frozen=True)
class Link:
    round_trip: float
    """In seconds."""
    window: int
    """The bytes that one connection may have under way."""

    @property
    def rate(self) -> float:
        """The most bytes a second that one connection can carry."""
        return self.window / self.round_trip


@dataclass
class Relayed:
    """All but `port` is known once the relay has ended."""

    port: int
    sent: int = 0
    cuts: int = 0
    connections: int = 0
    cpu: float = 0


@dataclass(frozen=True)
class Calibration:
    """In seconds, and bytes a second."""

    round_trip: float
    rate: float
    capacity: float
    """What the relay can carry with no delay at all."""


@contextlib.contextmanager
def relay(port: int, link: Link, cut_after: int | None = None) -> Iterator[Relayed]:
    """Reach a port on loopback over the link. With `cut_after`, the connection that carries that byte is reset."""
    told = json.dumps({"port": port, "round_trip": link.round_trip, "window": link.window, "cut_after": cut_after})
    command: list[str | Path] = [sys.executable, "-IS", Path(__file__).with_name("relay_process.py"), told]
    with processes.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            relayed = Relayed(int(process.stdout.readline() or 0))
            yield relayed
            report, _ = process.communicate(timeout=30)
            if process.returncode != 0:
                raise RunFailed(f"The relay ended with status {process.returncode}.")
            vars(relayed).update(json.loads(report))
        finally:
            processes.kill_group(process)


def calibrate(link: Link) -> Calibration:
    """Measure the relay against a sink of our own."""
    with locks.machine_lock(measuring=True):
        with _sink(link) as send:
            round_trip = statistics.median(send(0) for _ in range(7))
            size = round(link.rate * max(0.3, 8 * link.round_trip) / link.window) * link.window
            rate = size / statistics.median(send(size) for _ in range(3))
        with _sink(Link(0, 16 << 20)) as send:
            capacity = (64 << 20) / statistics.median(send(64 << 20) for _ in range(3))
    return Calibration(round_trip, rate, capacity)


@contextlib.contextmanager
def _sink(link: Link) -> Iterator["_Sender"]:
    def swallow(listener: socket.socket) -> None:
        with contextlib.suppress(OSError), listener.accept()[0] as peer, peer.makefile("rb") as received:
            while left := int.from_bytes(received.read(8)):
                left -= 8
                while left and (block := received.read(min(left, len(_BLOCK)))):
                    left -= len(block)
                peer.sendall(b".")

    with socket.create_server(("127.0.0.1", 0)) as listener, relay(listener.getsockname()[1], link) as relayed:
        threading.Thread(target=swallow, args=[listener], daemon=True).start()
        with socket.create_connection(("127.0.0.1", relayed.port), timeout=120) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield _Sender(client)


@dataclass(frozen=True)
class _Sender:
    client: socket.socket

    def __call__(self, size: int) -> float:
        """The seconds until the sink has confirmed a message of this size, which begins with its length."""
        size = max(size, 8)
        began = time.perf_counter()
        self.client.sendall(size.to_bytes(8))
        for sent in range(8, size, len(_BLOCK)):
            self.client.sendall(memoryview(_BLOCK)[: size - sent])
        if not self.client.recv(1):
            raise RunFailed("The relay closed a connection while it was being calibrated.")
        return time.perf_counter() - began
