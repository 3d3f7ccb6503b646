"""A checksum of a backup's stream that ignores the order of its chunks, for tools that store each by itself."""

import hashlib

_HEAD = 14  # Magic (8), flags, type, and the length of the path (4). The path follows.
_BEFORE_PAYLOAD = 20  # Its length (8), its offset (8) and a CRC (4). A chunk that ends a file has none of these.


class AnyOrder:
    def __init__(self) -> None:
        self._pending, self._total = bytearray(), 0

    def update(self, data: bytes) -> None:
        self._pending += data
        while (length := self._next_length()) and length <= len(self._pending):
            self._total += int.from_bytes(hashlib.sha256(self._pending[:length]).digest())
            del self._pending[:length]

    def hexdigest(self) -> str:
        return hashlib.sha256(f"{self._total}".encode() + self._pending).hexdigest()

    def _next_length(self) -> int | None:
        pending = self._pending
        if len(pending) < _HEAD:
            return None
        named = _HEAD + int.from_bytes(pending[10:_HEAD], "little")
        if pending[9] == ord("E"):
            return named
        if len(pending) < named + _BEFORE_PAYLOAD:
            return None
        return named + _BEFORE_PAYLOAD + int.from_bytes(pending[named : named + 8], "little")
