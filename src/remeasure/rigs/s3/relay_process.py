"""The relay's own process. It imports nothing of ours, so that it starts at once.

Its argument is JSON: the target's `port`, `round_trip`, `window` and `cut_after`.
It prints its own port, and when its input closes, what it did.
"""

import asyncio
import contextlib
import json
import socket
import struct
import sys
import time
from dataclasses import dataclass

_CHUNK = 1 << 18


@dataclass
class Relay:
    port: int
    round_trip: float
    window: int
    cut_after: int | None
    sent: int = 0  # Bytes towards the target.
    cuts: int = 0
    connections: int = 0

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            print(listener.getsockname()[1], flush=True)
            began = time.process_time()
            accepting = asyncio.create_task(self._accept(listener))
            await loop.run_in_executor(None, sys.stdin.read)
            accepting.cancel()
        cpu = time.process_time() - began
        print(json.dumps({"sent": self.sent, "cuts": self.cuts, "connections": self.connections, "cpu": cpu}))

    async def _accept(self, listener: socket.socket) -> None:
        async with asyncio.TaskGroup() as joined:
            while True:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                self.connections += 1
                joined.create_task(self._join(client))

    async def _join(self, client: socket.socket) -> None:
        with client, socket.socket() as target:
            for end in (client, target):
                end.setblocking(False)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                await asyncio.sleep(self.round_trip)  # TCP's handshake.
                await asyncio.get_running_loop().sock_connect(target, ("127.0.0.1", self.port))
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._carry(client, target, outward=True))
                    tasks.create_task(self._carry(target, client, outward=False))
            except* OSError:
                for end in (client, target):  # A broken link resets both ends.
                    with contextlib.suppress(OSError):
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def _carry(self, source: socket.socket, sink: socket.socket, *, outward: bool) -> None:
        """Bytes arrive half a round trip late, and their acknowledgement reopens the window after the other half."""
        loop = asyncio.get_running_loop()
        travelling: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
        acknowledged: asyncio.Queue[int] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                due, data = await travelling.get()
                if due > loop.time():
                    await asyncio.sleep(due - loop.time())
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                await loop.sock_sendall(sink, data)
                loop.call_later(self.round_trip / 2, acknowledged.put_nowait, len(data))

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(deliver())
            room, data = self.window, b"-"
            while data:
                while room == 0 or not acknowledged.empty():
                    room += await acknowledged.get()
                data = await loop.sock_recv(source, min(room, _CHUNK))
                room -= len(data)
                self.sent += len(data) * outward
                if outward and self.cut_after is not None and self.sent > self.cut_after and not self.cuts:
                    self.cuts += 1
                    raise ConnectionResetError
                travelling.put_nowait((loop.time() + self.round_trip / 2, data))


if __name__ == "__main__":
    asyncio.run(Relay(**json.loads(sys.argv[1])).serve())
