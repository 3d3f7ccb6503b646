"""The swarm's client: one thread, bare sockets, and as much of MySQL's protocol as a point select needs.

Drivers cost several times the CPU and the memory: see `benchmarks/swarm.py`. This is one file that needs only Python,
so that it also runs in a guest. Each line of its input calls a method of `Swarm`, and it only ever dials 127.0.0.1.
"""

import contextlib
import hashlib
import json
import os
import resource
import select
import signal
import socket
import struct
import sys
import time
from array import array
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any

_BIND_ADDRESS_NO_PORT, _LOCAL_PORT_RANGE = 24, 51
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # Leaves no socket in TIME_WAIT.
_CAPABILITIES = 0x1 | 0x200 | 0x2000 | 0x8000 | 0x80000  # Protocol 4.1, with transactions and named login methods.
_OK, _MORE, _END, _ERROR = 0x00, 0x01, 0xFE, 0xFF
_BATCH = 256
_BITE = 448  # Bytes in one read. Python allocates so few more quickly.
# Waking for each answer would double the client's CPU time. So it lets them gather, for so many seconds for each
# connection: about a hundredth of the time that each waits anyway.
_NAP, _LONGEST_NAP = 0.5e-6, 0.002


class Fault(Exception):
    """Why a connection was lost. The text is its kind."""


def frame(number: int, payload: bytes) -> bytes:
    return struct.pack("<I", len(payload) | number << 24) + payload


def split(data: bytes) -> tuple[list[tuple[int, bytes]], bytes]:
    """The whole packets in `data` with their numbers, and what is left. An error among them is raised."""
    packets = []
    while len(data) >= (end := 4 + int.from_bytes(data[:3], "little")):
        payload = data[4:end]
        if payload and payload[0] == _ERROR:
            message = payload[9:] if payload[3:4] == b"#" else payload[3:]
            raise Fault(f"server error {int.from_bytes(payload[1:3], 'little')}: {message.decode(errors='replace')}")
        packets.append((data[3], payload))
        data = data[end:]
    return packets, data


def scramble(method: bytes, password: bytes, salt: bytes) -> bytes:
    if method == b"mysql_native_password":
        once = hashlib.sha1(password).digest()
        mask = hashlib.sha1(salt + hashlib.sha1(once).digest()).digest()
    elif method == b"caching_sha2_password":
        once = hashlib.sha256(password).digest()
        mask = hashlib.sha256(hashlib.sha256(once).digest() + salt).digest()
    else:
        raise Fault(f"the login method {method.decode(errors='replace')} is not supported")
    return (int.from_bytes(once) ^ int.from_bytes(mask)).to_bytes(len(once))


def login(user: bytes, password: bytes) -> Generator[bytes, bytes, None]:
    """Is sent each of the server's packets, and yields the answer to it. Ends once it is let in."""
    greeting = yield b""
    rest = greeting[greeting.index(0) + 5 :]
    salt, method = rest[:8] + rest[27:39], rest[40:].rstrip(b"\0")
    proof = scramble(method, password, salt)
    hello = struct.pack("<IIB23x", _CAPABILITIES, 1 << 24, 45)
    packet = yield b"".join([hello, user, b"\0", bytes([len(proof)]), proof, method, b"\0"])
    while packet[0] != _OK:
        if packet[0] == _END:
            method, _, salt = packet[1:].partition(b"\0")
            packet = yield scramble(method, password, salt[:20])
        elif packet == bytes([_MORE, 3]):
            packet = yield b""
        else:
            raise Fault("the server has not cached this password")


class Swarm:
    def __init__(self) -> None:
        self._poll = select.epoll()
        self._open: set[int] = set()
        self._unfinished: dict[int, bytes] = {}
        self._errors: Counter[str] = Counter()
        self._last_words = time.monotonic()
        self.hurried = False  # Set by a signal, to end `drive` early.

    def prepare(self, port: int, user: str, password: str, questions: list[tuple[str, str]]) -> None:
        """`questions` are statements, each with the one value that it must return, of under 251 bytes."""
        self._port, self._account = port, (user.encode(), password.encode())
        self._requests = [frame(0, b"\x03" + statement.encode()) for statement, _ in questions]
        self._rows = [bytes([len(value.encode())]) + value.encode() for _, value in questions]
        self._replies = [b"unknown"] * len(questions)

    def allow_files(self, count: int | None) -> None:
        """Set the soft limit, as `ulimit -Sn` does. None is the hard limit."""
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count or hard, hard), hard))

    def grow(
        self, count: int, at_once: int, per_address: int, ports: tuple[int, int] | None, patience: float
    ) -> dict[str, Any]:
        """Connect until there are `count`, or one has failed. It gives up after `patience` seconds without news."""
        began, waits = time.perf_counter(), array("d")
        pending: dict[int, tuple[Generator[bytes, bytes, None], float]] = {}
        while pending or (len(self._open) < count and not self._errors):
            while len(pending) < at_once and len(self._open) < count and not self._errors:
                with self._noting(None):
                    talk = login(*self._account)
                    next(talk)
                    pending[self._dial(per_address, ports)] = talk, time.perf_counter()
            for fd in self._ready(patience, pending):
                with self._noting(fd):
                    if fd not in pending:
                        raise Fault("closed by the server")
                    talk, since = pending.pop(fd)
                    if self._logs_in(fd, talk):
                        waits.append(time.perf_counter() - since)
                    else:
                        pending[fd] = talk, since
            self._say("Connecting", len(self._open), count)
        return self._report(seconds=time.perf_counter() - began, waits=_ranked(waits))

    def drive(self, seconds: float, patience: float) -> dict[str, Any]:
        """Keep a query in flight on every connection, and time `seconds` of that after a warm-up.

        The load then stays on, for at most as long again, until all that were sent in that time are back.
        So the slowest are never left out. With no seconds, each connection asks once.
        """
        read, write, clock, poll = os.read, os.write, time.perf_counter, self._poll.poll
        requests, replies, unfinished = self._requests, self._replies, self._unfinished
        size = max(self._open, default=0) + 1
        asked, sent, served = [0] * size, array("d", bytes(8 * size)), [0] * size
        waits, earlier, key, keys, answers = array("d"), array("d"), 0, len(requests), 0
        for done, fd in enumerate(list(self._open)):
            self._say("Sending", done, len(self._open))
            with self._noting(fd):
                asked[fd] = key = (key + 1) % keys
                sent[fd] = clock()
                write(fd, requests[key])

        busy, owed = set(self._open), set[int]()
        nap = min(_LONGEST_NAP, len(busy) * _NAP)
        phase, until, cpu = "warm-up" if seconds else "drain", clock() + seconds / 4, 0.0
        opened = closed = float("inf")
        while busy:
            events = poll(patience, _BATCH)
            for fd, _ in events:
                try:
                    data = read(fd, _BITE)
                    if (data != replies[asked[fd]] or fd in unfinished) and not self._completes(fd, data, asked[fd]):
                        continue
                    now, then = clock(), sent[fd]
                    answers += 1
                    if now > opened and then < closed:
                        served[fd] += now < closed
                        (waits if then > opened else earlier).append(now - then)
                    if owed:
                        owed.discard(fd)
                    if phase == "drain":
                        busy.discard(fd)
                    else:
                        asked[fd] = key = (key + 1) % keys
                        sent[fd] = now
                        write(fd, requests[key])
                except BlockingIOError:  # An earlier read took these bytes.
                    continue
                except (OSError, Fault) as error:
                    self._lose(fd, error)
                    busy.discard(fd)
                    owed.discard(fd)
            if len(events) < _BATCH // 8 and nap > 50 * _NAP:
                time.sleep(nap)
            now = clock()
            if not events:
                for fd in busy:
                    self._lose(fd, Fault("timed out"))
                break
            if self.hurried:
                phase = "drain"
            elif phase == "warm-up" and now > until and answers > len(busy):
                phase, opened, until, cpu = "timed", now, now + seconds, -time.process_time()
            elif phase == "timed" and now > until:
                phase, closed, until, owed, cpu = "tail", now, now + seconds, set(busy), cpu + time.process_time()
            elif phase == "tail" and (not owed or now > until):
                phase = "drain"
            elif not seconds:
                self._say("Asking every connection", answers, len(self._open))
        counts = [served[fd] for fd in self._open] or [0]
        longest = max(max(waits, default=0), max(earlier, default=0))
        timed = {"seconds": closed - opened, "cpu": cpu, "longest": longest} if closed < float("inf") else {}
        return self._report(
            answers=answers, served=sum(counts), unserved=counts.count(0), waits=_ranked(waits), **timed
        )

    def drop(self) -> None:
        while self._open:
            os.close(self._open.pop())

    def _dial(self, per_address: int, ports: tuple[int, int] | None) -> int:
        number = 2 + len(self._open) // per_address
        with socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as line:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            line.setsockopt(socket.IPPROTO_IP, _BIND_ADDRESS_NO_PORT, 1)
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")  # The cheapest, and always there.
            if ports:
                line.setsockopt(socket.IPPROTO_IP, _LOCAL_PORT_RANGE, struct.pack("I", ports[0] | ports[1] << 16))
            line.bind((f"127.0.{number >> 8}.{number & 255}", 0))
            with contextlib.suppress(BlockingIOError):
                line.connect(("127.0.0.1", self._port))
            fd = line.detach()
        self._open.add(fd)
        self._poll.register(fd, select.EPOLLIN | select.EPOLLET)
        return fd

    def _ready(self, patience: float, pending: dict[int, Any]) -> list[int]:
        events = self._poll.poll(patience, _BATCH) if pending else []
        while pending and not events:
            self._lose(pending.popitem()[0], Fault("timed out"))
        return [fd for fd, _ in events]

    def _logs_in(self, fd: int, talk: Generator[bytes, bytes, None]) -> bool:
        try:
            packets, rest = split(self._with_earlier(fd, os.read(fd, _BITE)))
        except BlockingIOError:
            return False
        if rest:
            self._unfinished[fd] = rest
        try:
            for number, payload in packets:
                if answer := talk.send(payload):
                    os.write(fd, frame(number + 1, answer))
        except StopIteration:
            return True
        return False

    def _completes(self, fd: int, data: bytes, key: int) -> bool:
        """The slow way, for a reply that is not byte for byte the expected one: it may be partial, or the first."""
        data = self._with_earlier(fd, data)
        packets, rest = split(data)
        ends = sum(payload[:1] == bytes([_END]) and len(payload) < 9 for _, payload in packets)
        if ends < 2 and (not packets or packets[0][1][:1] != bytes([_OK])):
            self._unfinished[fd] = data
            return False
        if not ends:
            raise Fault("an OK in place of a result")
        if rest or [payload for _, payload in packets[3:-1]] != [self._rows[key]]:
            raise Fault("wrong answer")
        if self._replies[key] == b"unknown":
            head, tail = b"".join(frame(*packet) for packet in packets[:3]), frame(*packets[-1])
            self._replies[:] = [head + frame(packets[3][0], row) + tail for row in self._rows]
        return True

    def _with_earlier(self, fd: int, data: bytes) -> bytes:
        if not data:
            raise Fault("closed by the server")
        with contextlib.suppress(BlockingIOError):  # No event would tell of what a full read left behind.
            while len(data) >= _BITE and (more := os.read(fd, 1 << 16)):
                data += more
        return self._unfinished.pop(fd, b"") + data

    @contextlib.contextmanager
    def _noting(self, fd: int | None) -> Iterator[None]:
        try:
            yield
        except (OSError, Fault) as error:
            self._lose(fd, error)

    def _lose(self, fd: int | None, error: Exception) -> None:
        self._errors[f"client error {error.errno}: {error.strerror}" if isinstance(error, OSError) else str(error)] += 1
        if fd is not None:
            self._open.remove(fd)
            self._unfinished.pop(fd, None)
            os.close(fd)

    def _say(self, doing: str, done: int, count: int) -> None:
        if time.monotonic() - self._last_words > 5:
            self._last_words = time.monotonic()
            print(json.dumps(f"{doing}: {done:,} of {count:,}"), flush=True)

    def _report(self, **facts: Any) -> dict[str, Any]:
        errors, self._errors = self._errors, Counter()
        return {"connected": len(self._open), "errors": errors, **facts}


def _ranked(waits: "array[float]") -> list[float]:
    """Their mean, and then every thousandth of the way from the least to the most."""
    ordered = sorted(waits)
    return (
        [sum(ordered) / len(ordered), *(ordered[(len(ordered) - 1) * n // 1000] for n in range(1001))] if waits else []
    )


if __name__ == "__main__":
    swarm = Swarm()
    signal.signal(signal.SIGUSR1, lambda *_: setattr(swarm, "hurried", True))
    for request in sys.stdin:
        name, *arguments = json.loads(request)
        print(json.dumps(getattr(swarm, name)(*arguments)), flush=True)
