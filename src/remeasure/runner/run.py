"""Run one chapter, and leave a true record however it ends."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import nbformat
import psutil

from remeasure import progress
from remeasure.chapters import notebooks
from remeasure.findings import runs
from remeasure.findings.runs import Run
from remeasure.programs import locks, processes
from remeasure.runner.jobs import Job
from remeasure.servers import scratch

_GRACE = 3  # Seconds for an interrupted notebook to save its logs.
_LONGEST_WAIT = 4 * 3600  # Seconds after which waiting for the machine counts against a time limit.


def execute(job: Job, folder: Path) -> Run:
    notebook = notebooks.from_script(job.chapter)
    run = runs.begin(folder, job.chapter, job.profile, job.values, check=job.check, confirms=job.confirms)
    nbformat.write(notebook, run.notebook)
    run.progress_file.touch()
    log = run.logs / "papermill.log"
    _, sockets = scratch.current().new_folders()
    command = [sys.executable, "-P", "-m", "remeasure.runner.papermill_process"]
    command += [run.notebook.name, str(Path.cwd()), str(sockets), json.dumps(job.values)]
    environment = {**os.environ, runs.ENVIRONMENT: str(run.folder)}
    if job.runtime:
        environment["REMEASURE_RUNTIME"] = job.runtime
    if job.vendor_images:
        environment["REMEASURE_LATEST"] = "image"
    environment["IPYTHONDIR"] = str(sockets / "ipython")  # The user's start-up files and history stay out of it.
    with log.open("wb") as output:
        process = processes.spawn(command, cwd=run.folder, env=environment, stdout=output, stderr=output)
    try:
        if not _follow(process, run.progress_file, 60 * (job.minutes or math.inf)):
            _interrupt(process)
            processes.kill_group(process)
            _mark(run, "failed", f"It was ended at its time limit of {job.minutes:g} min. --time-limit sets another.")
            return run
    except KeyboardInterrupt:
        try:
            _interrupt(process)
        finally:
            processes.kill_group(process)
            _mark(run, "interrupted", "The run was interrupted.")
        raise
    finally:
        processes.kill_group(process)
    _conclude(run, process.returncode, log)
    return run


def _conclude(run: Run, exit_status: int, log: Path) -> None:
    record = run.read()
    if record.status == "finished" and exit_status == 0:
        record.outputs = notebooks.digest(notebooks.read(run.notebook))
        run.write(record)
    elif record.status == "finished" and not any(finding.ran for finding in record.findings):
        return  # No server could take it, which its findings say. It has no page.
    elif exit_status == 0:
        _mark(run, "failed", "The notebook ended without calling lab.finish().")
    elif record.status != "failed":  # The Lab saw no error: the kernel died, or the fault lay outside its cells.
        said = log.read_text(errors="replace").strip().splitlines()
        _mark(run, "failed", said[-1] if said else f"papermill ended with status {exit_status}.")


def _follow(process: "subprocess.Popen[bytes]", file: Path, seconds: float) -> bool:
    """Returns whether it ended within its time."""
    last_words, waited = "", 0.0
    with file.open(encoding="utf-8", errors="replace") as reported:
        while process.poll() is None:
            began = time.monotonic()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
            spent = time.monotonic() - began
            waited += spent * (last_words == locks.WAITING_MESSAGE)
            seconds -= 0 if last_words == locks.WAITING_MESSAGE and waited < _LONGEST_WAIT else spent
            if seconds < 0 and process.poll() is None:
                return False
            for line in reported:
                progress.report(last_words := line.rstrip())
    return True


def _interrupt(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
        for kernel in psutil.Process(process.pid).children():
            kernel.send_signal(signal.SIGINT)
        process.wait(_GRACE)


def _mark(run: Run, status: Literal["failed", "interrupted"], error: str) -> None:
    record = run.read()
    record.end(status, error)
    record.seconds = round((datetime.now(UTC) - record.started).total_seconds(), 1)
    run.write(record)
