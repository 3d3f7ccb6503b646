"""Programs that run beside a server, on its kernel. One socket is their input and their output."""

import json
import os
import select
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from remeasure import progress
from remeasure.errors import RunFailed
from remeasure.programs import processes


class ClientProcess(ABC):
    def __init__(self, stream: socket.socket, pid: int | None) -> None:
        self.pid = pid  # On this machine, if it runs there.
        self.has_ended = False
        self._stream, self._heard = stream, b""

    @abstractmethod
    def send_signal(self, number: int) -> float:
        """Returns when it was sent, by a clock of the client's kernel."""

    @abstractmethod
    def _kill(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        self._stream.close()

    def output(self) -> str:
        """All that it has printed so far."""
        while self._listen(0):
            continue
        return self._heard.decode(errors="replace")

    def wait_for(self, sign: str, patience: float) -> bool:
        """Whether it has printed this, before it ended or fell silent for so long."""
        while sign not in self.output():
            if not self._listen(patience):
                return False
        return True

    def ask(self, request: object, patience: float) -> Any:
        """Send a line of JSON, and return the next. Lines that hold only text are progress, and renew the patience."""
        try:
            self._stream.sendall(json.dumps(request).encode() + b"\n")
        except OSError:
            self.output()
        while True:
            while b"\n" not in self._heard:
                if not self._listen(patience):
                    raise RunFailed(f"A client {'ended' if self.has_ended else f'said nothing for {patience:.0f} s'}.")
            line, _, self._heard = self._heard.partition(b"\n")
            try:
                reply = json.loads(line)
            except ValueError as error:
                while self._listen(5):
                    continue
                said = (line + b"\n" + self._heard).decode(errors="replace").strip().splitlines()
                raise RunFailed(f"A client failed: {said[-1]}") from error
            if not isinstance(reply, str):
                return reply
            progress.report(reply)

    def _listen(self, patience: float) -> bool:
        waiting = select.poll()
        waiting.register(self._stream, select.POLLIN)
        if self.has_ended or not waiting.poll(1000 * patience):
            return False
        try:
            data = self._stream.recv(1 << 16)
        except ConnectionError:
            data = b""
        self._heard, self.has_ended = self._heard + data, not data
        return bool(data)


class LocalClientProcess(ClientProcess):
    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str], cwd: Path | None = None) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = processes.spawn(
                command, cwd=cwd, env=environment, stdin=theirs, stdout=theirs, stderr=theirs
            )
        super().__init__(ours, self._process.pid)

    def send_signal(self, number: int) -> float:
        sent = time.perf_counter()  # Afterwards, the client may have taken the CPU.
        os.kill(self._process.pid, number)
        return sent

    def _kill(self) -> None:
        processes.kill_group(self._process)
