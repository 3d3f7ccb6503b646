"""What the owner talks to inside the guest. It starts programs, and joins streams to them and to sockets."""

import contextlib
import json
import os
import resource
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from remeasure.rigs.guest.channel import Channel, Request


class Agent:
    """Each public method but `accept` is a call that the owner can make."""

    def __init__(self) -> None:
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def accept(self, request: Request) -> socket.socket:
        if "socket" in request:
            end = socket.socket(socket.AF_UNIX)
            end.connect(request["socket"])
            return end
        end, inner = socket.socketpair()
        if "command" in request:
            with inner:
                self._spawn(request["name"], request["command"], inner.fileno(), inner.fileno())
        else:
            threading.Thread(target=self._answer, args=[inner], daemon=True).start()
        return end

    def allow_files(self, count: int) -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))

    def start(self, name: str, command: list[str], log: str) -> int:
        with Path(log).open("wb") as output:
            return self._spawn(name, command, subprocess.DEVNULL, output.fileno())

    def signal(self, name: str, number: int) -> float:
        """Returns when it was sent, by the guest's clock."""
        self._children[name].send_signal(number)
        return time.perf_counter()

    def exit_status(self, name: str) -> int | None:
        return self._children[name].poll()

    def exists(self, path: str) -> bool:
        return Path(path).exists()

    def read(self, path: str) -> str:
        return Path(path).read_text(errors="replace")[-(1 << 20) :]

    def write(self, path: str, offset: int, hexadecimal: str) -> None:
        with Path(path).open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(bytes.fromhex(hexadecimal))

    def flush(self) -> None:
        os.sync()

    def _spawn(self, name: str, command: list[str], source: int, sink: int) -> int:
        self._children[name] = subprocess.Popen(command, stdin=source, stdout=sink, stderr=sink, env={"PATH": "/bin"})
        return self._children[name].pid

    def _answer(self, stream: socket.socket) -> None:
        _hurry()
        with stream, stream.makefile("rb") as calls, contextlib.suppress(OSError):
            for line in calls:
                name, *arguments = json.loads(line)
                try:
                    reply = {"value": getattr(self, name)(*arguments)}
                except (OSError, ValueError, KeyError) as error:
                    reply = {"error": repr(error)}
                stream.sendall(json.dumps(reply).encode() + b"\n")


def _hurry() -> None:
    """This thread must not queue behind the load that it starts and stops. What it starts has no such right."""
    os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))


if __name__ == "__main__":
    port = os.open(sys.argv[1], os.O_RDWR)
    _hurry()
    os.write(port, b"\n")  # The sign of life.
    Channel(port).serve(Agent().accept)
