"""Child processes that die with their parent, even when it is killed."""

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

# Linux sends the parent-death signal when the *thread* that forked ends, so one lasting thread forks all.
_forker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="remeasure-forker")


def die_with(parent: int, how: signal.Signals = signal.SIGKILL) -> None:
    """Have this process signalled when `parent` ends."""
    if _prctl is not None:
        _prctl(_PR_SET_PDEATHSIG, int(how))
    if os.getppid() != parent:
        os.kill(os.getpid(), how)


def spawn(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a command in a session of its own, where a terminal's Ctrl-C does not reach it."""
    parent = os.getpid()
    options.setdefault("stdin", subprocess.DEVNULL)
    return _forker.submit(
        lambda: subprocess.Popen(
            command,
            start_new_session=True,
            preexec_fn=lambda: die_with(parent),
            **options,
        )
    ).result()


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """Kill a spawned process and its own children."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(command: Sequence[str | Path], **options: Any) -> tuple[int, str]:
    """Run a command to its end. Returns its exit status and all that it printed."""
    with spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as process:
        try:
            output, _ = process.communicate()
        finally:
            kill_group(process)
    return process.returncode, output.decode(errors="replace")
