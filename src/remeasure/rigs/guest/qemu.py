"""One boot of a guest. It has no network device, and dies with its owner."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import socket
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from remeasure import progress
from remeasure.errors import RunFailed, Unavailable
from remeasure.programs import locks, processes
from remeasure.rigs.guest.boot_files import Parts
from remeasure.rigs.guest.channel import Channel, Request
from remeasure.servers import scratch
from remeasure.servers.client_processes import ClientProcess

_PATIENCE = 300  # Seconds to boot, or to answer a call.
_PATIENCE_WITH_KVM = 15  # Where it works, a boot takes about one.


class Machine:
    def __init__(
        self,
        parts: Parts,
        *,
        kvm: bool,
        options: str = "",
        memory_mb: int = 256,
        cpus: int = 1,
        disks: Sequence[Path] = (),
        patience: float = _PATIENCE,
    ) -> None:
        """`disks` are a server's package, which is only read, and its work."""
        self._folder = scratch.current().new_folders()[0]
        self._line, theirs = socket.socketpair()
        self._serving: threading.Thread | None = None
        self._calling = threading.Lock()
        command = [*parts.qemu, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"]
        command += ["-machine", "q35,sata=off,smbus=off", "-m", str(memory_mb), "-smp", str(cpus)]
        command += ["-accel", "kvm", "-cpu", "host"] if kvm else ["-accel", "tcg", "-cpu", parts.emulated_cpu]
        command += ["-kernel", parts.system / "vmlinuz", "-initrd", parts.initramfs, "-serial", "stdio"]
        command += ["-append", f"console=ttyS0 quiet panic=-1 cryptomgr.notests {options}".strip()]
        command += ["-chardev", f"socket,id=owner,fd={theirs.fileno()}"]
        command += ["-device", "virtio-serial,max_ports=2", "-device", "virtserialport,chardev=owner"]
        for number, disk in enumerate([parts.system / "disk", *disks]):
            file = str(disk).replace(",", ",,")
            command += ["-drive", f"file={file},format=raw,if=virtio,readonly={'on' if number < 2 else 'off'}"]
        with theirs, (self._folder / "console.log").open("wb") as console:
            self._qemu = processes.spawn(command, pass_fds=[theirs.fileno()], stdout=console, stderr=subprocess.STDOUT)
        try:
            self._await_agent(patience)
        except BaseException:
            self.remove()
            raise

    @property
    def pid(self) -> int:
        return self._qemu.pid

    @property
    def is_running(self) -> bool:
        return self._qemu.poll() is None

    def console(self) -> str:
        return (self._folder / "console.log").read_text(errors="replace")

    def call(self, name: str, *arguments: object) -> Any:
        """Call a method of the agent's."""
        with self._calling:
            try:
                self._calls.sendall(json.dumps([name, *arguments]).encode() + b"\n")
                reply = json.loads(self._replies.readline())
            except (OSError, ValueError) as error:
                raise self._failure("stopped answering") from error
        if "error" in reply:
            raise RunFailed(f"In the guest, {name} failed: {reply['error']}")
        return reply["value"]

    def join(self, request: Request, end: socket.socket) -> None:
        try:
            self._channel.open(request, end)
        except OSError as error:
            end.close()
            raise self._failure("stopped answering") from error

    def spawn(self, command: Sequence[str]) -> ClientProcess:
        name = secrets.token_hex(4)
        return _InnerClient(self, name, self._stream({"command": list(command), "name": name}))

    def remove(self) -> None:
        processes.kill_group(self._qemu)
        if self._serving is not None:
            self._serving.join(5)
        self._line.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _await_agent(self, patience: float) -> None:
        self._line.settimeout(patience)
        try:
            if not self._line.recv(1):
                raise self._failure("did not boot")
        except OSError as error:
            raise self._failure(f"did not boot in {patience:.0f} s") from error
        self._line.settimeout(None)
        self._channel = Channel(self._line.fileno())
        self._serving = threading.Thread(target=self._channel.serve, daemon=True)
        self._serving.start()
        self._calls = self._stream({})
        self._calls.settimeout(_PATIENCE)
        self._replies = self._calls.makefile("rb")

    def _stream(self, request: Request) -> socket.socket:
        ours, end = socket.socketpair()
        self.join(request, end)
        return ours

    def _failure(self, what: str) -> RunFailed:
        lines = [line.strip() for line in self.console().splitlines() if line.strip()]
        causes = [line for line in lines if "Out of memory" in line or "Kernel panic" in line] or lines[-1:]
        return RunFailed(f"The guest {what}. " + (f"Its console says: {causes[0]}" if causes else "It said nothing."))


class _InnerClient(ClientProcess):
    def __init__(self, machine: Machine, name: str, stream: socket.socket) -> None:
        super().__init__(stream, None)
        self._machine, self._name = machine, name

    def send_signal(self, number: int) -> float:
        return float(self._machine.call("signal", self._name, number))

    def _kill(self) -> None:
        with contextlib.suppress(RunFailed):
            self.send_signal(9)


@functools.cache
def why_emulated(parts: Parts) -> str | None:
    """None if a guest boots with KVM. Raises `Unavailable` if it does not boot without, either."""
    with locks.machine_lock():
        if os.environ.get("REMEASURE_GUEST") == "emulated":
            why = "REMEASURE_GUEST asks for it"
        elif not os.access("/dev/kvm", os.R_OK | os.W_OK):
            why = "this user cannot open /dev/kvm"
        else:
            progress.report("Trying a guest with KVM")
            try:
                Machine(parts, kvm=True, patience=_PATIENCE_WITH_KVM).remove()
                return None
            except RunFailed:  # Inside some virtual machines, /dev/kvm opens and a guest then hangs.
                why = f"none booted with KVM in {_PATIENCE_WITH_KVM} s"
        progress.report("Trying an emulated guest")
        try:
            Machine(parts, kvm=False).remove()
        except RunFailed as error:
            raise Unavailable(f"{error} Run `remeasure clean --all` to build it again.") from error
    return why
