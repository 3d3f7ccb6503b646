"""Run a program at the end of a pipe, and watch what it uses."""

import array
import contextlib
import fcntl
import os
import re
import subprocess
import termios
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from remeasure.programs import processes

_FIRST_BITE = 4096


@dataclass(frozen=True)
class Piped:
    failure: str | None  # How it ended, unless it took the whole stream and exited with 0.
    seconds: float  # From its first read to its exit.
    starting: float  # Seconds before that first read.
    cpu: float  # Seconds, from its first read on.
    peak: int  # Bytes of memory.


def feed(
    stream: Iterable[bytes], command: Sequence[str], environment: Mapping[str, str], home: Path, patience: float
) -> Piped:
    """It is killed once it has taken nothing for `patience` seconds."""
    log = home / "output.log"
    launched = time.perf_counter()
    with log.open("wb") as output:
        process = processes.spawn(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment, cwd=home, bufsize=0
        )
    feeder, peak = _Feeder(process), 0
    with process, ThreadPoolExecutor(1) as thread:
        try:
            feeding = thread.submit(feeder.run, stream)
            # It is not reaped yet, so that its CPU time can still be read.
            while not (ended := os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
                peak = max(peak, _peak(process.pid))
                if time.perf_counter() - feeder.progressed > patience:
                    break
                time.sleep(0.01)
            finished, cpu = time.perf_counter(), _cpu(process.pid)
        finally:
            feeder.stopped = True
            processes.kill_group(process)
        whole = feeding.result()
    failure = None
    if not ended:
        failure = f"made no progress for {patience:.0f} s"
    elif process.returncode != 0 or not whole:
        said = log.read_text(errors="replace").strip().splitlines()[-1:] or ["it did not read the whole stream"]
        failure = f"ended with status {process.returncode}: {said[0].strip()}"
    return Piped(failure, finished - feeder.began, feeder.began - launched, cpu - feeder.cpu_before, peak)


class _Feeder:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.began = self.progressed = time.perf_counter()
        self.cpu_before, self.stopped = 0.0, False
        self._process = process

    def run(self, stream: Iterable[bytes]) -> bool:
        """Returns whether the whole stream was taken."""
        pipe = self._process.stdin
        assert pipe is not None
        with pipe, contextlib.suppress(BrokenPipeError):
            for number, chunk in enumerate(stream):
                rest = memoryview(chunk)
                if number == 0:
                    rest = rest[pipe.write(rest[:_FIRST_BITE]) :]
                    self._await_first_read(pipe.fileno())
                while rest:
                    rest = rest[pipe.write(rest) :]
                self.progressed = time.perf_counter()
            return True
        return False

    def _await_first_read(self, pipe: int) -> None:
        waiting = array.array("i", [0])
        fcntl.ioctl(pipe, termios.FIONREAD, waiting)
        written = waiting[0]
        while written and waiting[0] == written and not self.stopped:
            time.sleep(0.002)
            fcntl.ioctl(pipe, termios.FIONREAD, waiting)
        self.began, self.cpu_before = time.perf_counter(), _cpu(self._process.pid)


def _peak(pid: int) -> int:
    """The kernel's own high-water mark. getrusage's would include this process's memory from before the exec."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(errors="replace"))
    return int(found[1]) << 10 if found else 0


def _cpu(pid: int) -> float:
    try:
        return float(sum(psutil.Process(pid).cpu_times()[:4]))
    except psutil.Error:
        return 0
