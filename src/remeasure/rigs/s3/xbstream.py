"""A checksum of an xbstream that ignores the order of its chunks, for tools that store each chunk as its own object."""

import hashlib

# A chunk starts with a magic string (8 bytes), flags (1), a type (1) and the length of a path (4). The path follows.
_HEADER_BYTES = 14
# Next come the payload's length (8), offset (8) and CRC (4), and the payload. An end-of-file chunk has none of these.
_PAYLOAD_HEADER_BYTES = 20


class UnorderedChecksum:
    """Sums the SHA-256 hashes of an xbstream's chunks. It has `update` and `hexdigest`, as `hashlib`'s objects do."""

    def __init__(self) -> None:
        self._pending, self._total = bytearray(), 0

    def update(self, data: bytes) -> None:
        self._pending += data
        while (length := self._next_chunk_length()) and length <= len(self._pending):
            self._total += int.from_bytes(hashlib.sha256(self._pending[:length]).digest())
            del self._pending[:length]

    def hexdigest(self) -> str:
        return hashlib.sha256(f"{self._total}".encode() + self._pending).hexdigest()

    def _next_chunk_length(self) -> int | None:
        """Return the length of the next chunk, or None if its headers have not all arrived yet."""
        pending = self._pending
        if len(pending) < _HEADER_BYTES:
            return None
        path_end = _HEADER_BYTES + int.from_bytes(pending[10:_HEADER_BYTES], "little")
        if pending[9] == ord("E"):
            return path_end
        if len(pending) < path_end + _PAYLOAD_HEADER_BYTES:
            return None
        return path_end + _PAYLOAD_HEADER_BYTES + int.from_bytes(pending[path_end : path_end + 8], "little")
