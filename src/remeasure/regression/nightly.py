"""Run chapters, hold their findings against the accepted ones, and confirm what has moved by a fresh run."""

import dataclasses
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from remeasure.errors import BadInput
from remeasure.findings import fingerprints, record, runs
from remeasure.findings.record import Record, Summary
from remeasure.findings.runs import Run
from remeasure.programs import cache
from remeasure.regression import alarm_rules, check_results, run_differences
from remeasure.regression.check_results import CheckResult
from remeasure.runner.jobs import Dispatch, Job

_RESUMABLE = timedelta(hours=12)  # Later than that, it is another night.

Remark = Callable[[str], None]


def check(
    jobs: Sequence[Job],
    baselines: Mapping[str, Summary],
    folder: Path,
    dispatch: Dispatch,
    resume: bool,
    remark: Remark,
) -> Iterator[CheckResult]:
    plan = [(j.chapter.name, j.profile, j.values, j.vendor_images, fingerprints.of(j.chapter)) for j in jobs]
    under_way = folder / f".check-{cache.digest(plan, [baseline.id for baseline in baselines.values()])}"
    name = (resume and _interrupted(under_way)) or runs.new_stamp(datetime.now(UTC))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        record.write_atomically(under_way, name)
    except OSError as error:
        raise BadInput(f"Cannot write runs in {folder}: {error.strerror}. Name another folder with --runs.") from error

    waiting: deque[Job] = deque()
    for job in jobs:
        done = next(check_results.newest_first(folder, job.chapter.name, remark), None) if resume else None
        if done and done.check == name and not done.error:
            remark(f"{done.chapter} was checked before the interruption.")
            yield done
        else:
            waiting.append(dataclasses.replace(job, check=name))

    unsettled: dict[str, tuple[Run, CheckResult]] = {}
    for job, run in dispatch(waiting):
        checked = _hold(run.read(), baselines[job.chapter.name], folder, remark)
        if job.confirms:
            run, first = unsettled.pop(job.confirms)
            checked = _confirmed(first, checked)
        elif suspects := checked.having("suspect"):
            remark(f"{job.chapter.name}: {len(suspects)} of its findings moved. A fresh run will say if they repeat.")
            unsettled[str(checked.run)] = run, checked
            waiting.appendleft(dataclasses.replace(job, confirms=checked.run))
            continue
        record.write(checked, run.check_file, brief=True)
        yield checked
    under_way.unlink(missing_ok=True)


def prune(folder: Path, chapter: str, days: int, remark: Remark) -> None:
    """Remove the logs and notebooks of checks' old runs. The newest that finished keeps them, for the book."""
    oldest, spared = datetime.now(UTC) - timedelta(days=days), False
    for run in runs.newest_first(folder, chapter):
        if run.notebook.exists() or run.logs.exists():
            try:
                kept = run.summary()
            except BadInput as error:
                remark(f"Skipped a run: {error}")
                continue
            if kept.check and kept.status == "finished" and not spared:
                spared = True
            elif kept.check and kept.started < oldest:
                run.notebook.unlink(missing_ok=True)
                shutil.rmtree(run.logs, ignore_errors=True)


def _interrupted(under_way: Path) -> str | None:
    try:
        name = under_way.read_text()
        began = datetime.strptime(name.partition("-")[0], runs.STAMP_TIME).replace(tzinfo=UTC)
    except (OSError, ValueError):
        return None
    return name if datetime.now(UTC) - began < _RESUMABLE else None


def _hold(kept: Record, baseline: Summary, folder: Path, remark: Remark) -> CheckResult:
    same = kept.model_dump(include={"chapter", "check", "started", "seconds", "profile", "parameters"})
    checked = CheckResult(**same, run=kept.id, baseline=baseline.id)
    if kept.status != "finished":
        checked.error = kept.error
        return checked
    run = Summary.of(kept)
    for finding in run.findings:
        finding.samples = None
    checked.differences = run_differences.between(baseline, run)
    checked.findings = alarm_rules.diff_findings(baseline, run, check_results.earlier_nights(folder, run, remark))
    if len(checked.having("skipped", "new")) == len(checked.findings):
        checked.error = "No finding of this run has an accepted one. Use the accepted parameters, or accept this run."
        checked.bad_input = True
    return checked


def _confirmed(first: CheckResult, second: CheckResult) -> CheckResult:
    first.confirmation, first.seconds = second.run, first.seconds + second.seconds
    if second.error:
        first.error = f"Some findings moved, and the run that was to confirm that failed: {second.error}"
    else:
        first.findings = alarm_rules.confirm(first.findings, second.findings)
    return first
