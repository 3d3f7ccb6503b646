"""Many streams over the one channel between a guest and its owner. Both ends run this, so it needs only Python."""

import contextlib
import json
import os
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

_HEADER = struct.Struct("<BII")  # What the frame does, its stream, and its length.
_OPEN, _DATA, _CLOSE = range(3)
_LARGEST = 1 << 15

Request = dict[str, Any]


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._ends: dict[int, socket.socket] = {}
        self._opened = 0
        self._sending = threading.RLock()

    def open(self, request: Request, end: socket.socket) -> None:
        """Join a socket, which is now the channel's, to whatever the other side opens for `request`."""
        with self._sending:
            self._opened += 1
            self._ends[self._opened] = end
            self._send(_OPEN, self._opened, json.dumps(request).encode())
            self._forward(self._opened, end)

    def serve(self, accept: Callable[[Request], socket.socket] | None = None) -> None:
        """Deliver what arrives, until the other side is gone."""
        with contextlib.suppress(OSError, EOFError):
            while True:
                kind, number, length = _HEADER.unpack(self._receive(_HEADER.size))
                body = self._receive(length)
                if kind == _OPEN and accept is not None:
                    self._accept(number, accept, json.loads(body))
                elif kind == _CLOSE:
                    self._hang_up(number)
                elif end := self._ends.get(number):
                    with contextlib.suppress(OSError):
                        end.sendall(body)
        with self._sending:
            self._descriptor = -1  # Its number may soon be another file's.
        for number in list(self._ends):
            self._hang_up(number)

    def _accept(self, number: int, accept: Callable[[Request], socket.socket], request: Request) -> None:
        try:
            self._ends[number] = accept(request)
        except OSError:
            self._send(_CLOSE, number)
        else:
            self._forward(number, self._ends[number])

    def _forward(self, number: int, end: socket.socket) -> None:
        def pump() -> None:
            with end, contextlib.suppress(OSError):
                try:
                    while data := end.recv(_LARGEST):
                        self._send(_DATA, number, data)
                finally:
                    self._ends.pop(number, None)
                    self._send(_CLOSE, number)

        threading.Thread(target=pump, daemon=True).start()

    def _hang_up(self, number: int) -> None:
        if end := self._ends.pop(number, None):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _send(self, kind: int, number: int, body: bytes = b"") -> None:
        frame = memoryview(_HEADER.pack(kind, number, len(body)) + body)
        with self._sending:
            while frame:
                frame = frame[os.write(self._descriptor, frame) :]

    def _receive(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            if not (more := os.read(self._descriptor, length - len(data))):
                raise EOFError
            data += more
        return data
