"""Start child processes that die with their parent, even when the parent is killed."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

# Linux sends the parent-death signal when the *thread* that forked ends, so one long-lived thread forks every child.
_fork_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="remeasure-forker")


def die_with(parent: int, how: signal.Signals = signal.SIGKILL) -> None:
    """Have Linux send this process the signal `how` when `parent` ends. If it has already ended, send it at once."""
    if _prctl is not None:
        _prctl(_PR_SET_PDEATHSIG, int(how))
    if os.getppid() != parent:
        os.kill(os.getpid(), how)


def spawn(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a command that dies with this process. It gets its own session, so a terminal's Ctrl-C misses it."""
    parent = os.getpid()
    options.setdefault("stdin", subprocess.DEVNULL)
    return _fork_thread.submit(
        lambda: subprocess.Popen(
            command,
            start_new_session=True,
            preexec_fn=lambda: die_with(parent),
            **options,
        )
    ).result()


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process from `spawn` and the rest of its process group, unless the process has already ended."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(command: Sequence[str | Path], **options: Any) -> tuple[int, str]:
    """Run a command to completion, and return its exit status and its combined stdout and stderr."""
    with spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as process:
        try:
            output, _ = process.communicate()
        finally:
            kill_group(process)
    return process.returncode, output.decode(errors="replace")
