"""A chapter's past: each finding from run to run, and what its checks have found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from remeasure.errors import BadInput
from remeasure.findings import runs
from remeasure.findings.record import Summary
from remeasure.regression import baselines, check_results
from remeasure.regression.alarm_rules import FindingDiff, Key
from remeasure.regression.baselines import Baseline
from remeasure.regression.check_results import CheckResult
from remeasure.regression.run_differences import Difference

_RECENT = 10

Remark = Callable[[str], None]


class Point(NamedTuple):
    run: str
    started: datetime
    verdict: str
    ratio: float | None
    low: float | None
    high: float | None
    release: str
    machine: str


@dataclass
class Alarm:
    """The nights on which one finding had changed from one baseline."""

    held: FindingDiff
    causes: list[Difference]
    first: datetime
    last: datetime
    nights: int = 0
    is_open: bool = False


@dataclass
class History:
    accepted: Baseline | None = None
    profile: str | None = None  # Of the runs in the trails.
    trails: dict[Key, list[Point]] = field(default_factory=dict)  # Oldest first.
    recent: list[Summary] = field(default_factory=list)  # Newest first, however they ended.
    last_check: CheckResult | None = None
    last_checked: dict[Key, datetime] = field(default_factory=dict)
    alarms: list[Alarm] = field(default_factory=list)


def read(chapter: str, shown: Summary | None, folder: Path | None, baseline: Path, remark: Remark) -> History:
    """The trails hold the runs that are of a size with the accepted one, or without that, with the one `shown`."""
    history = History()
    try:
        history.accepted = baselines.read(baseline, chapter)
    except BadInput as error:
        remark(f"Skipped the accepted findings: {error}")
    base = history.accepted.run if history.accepted else shown
    seen = set()
    for run in _runs(folder, chapter, remark):
        history.recent += [run] * (len(history.recent) < _RECENT)
        if base and run.status == "finished" and _size(run) == _size(base):
            _extend(history, run)
            seen.add(run.id)
    if base:
        history.profile = base.profile
        if base.id not in seen:
            _extend(history, base)
    for trail in history.trails.values():
        trail.sort(key=lambda point: point.started)
    if folder:
        _read_checks(history, check_results.newest_first(folder, chapter, remark))
    return history


def _runs(folder: Path | None, chapter: str, remark: Remark) -> Iterator[Summary]:
    for run in runs.newest_first(folder, chapter) if folder else []:
        try:
            yield run.summary()
        except BadInput as error:
            remark(f"Skipped a run: {error}")


def _size(run: Summary) -> object:
    """A finding names its own servers, so the others do not matter. Nor does a later parameter that is left empty."""
    return run.profile, {name: value for name, value in run.parameters.items() if name != "servers" and value != ""}


def _extend(history: History, run: Summary) -> None:
    versions = {one.name: one.version for one in run.servers} | {one.name: one.version for one in run.tools}
    machine = ", ".join([run.machine.cpu, run.machine.kernel, *run.runtimes])
    for one in run.findings:
        if one.ran:
            release = " / ".join(filter(None, map(versions.get, one.servers)))
            point = Point(run.id, run.started, one.verdict, one.ratio, one.low, one.high, release, machine)
            history.trails.setdefault(one.key, []).append(point)


def _read_checks(history: History, newest_first: Iterator[CheckResult]) -> None:
    steps = {(step.baseline, step.before.key) for step in (history.accepted.steps if history.accepted else [])}
    in_force = history.accepted and history.accepted.run.id
    alarms: dict[tuple[Key, str | None], Alarm] = {}
    for checked in newest_first:
        if history.accepted and checked.baseline != in_force and checked.started > history.accepted.accepted:
            continue  # It was held against another folder's baseline.
        history.last_check = history.last_check or checked
        for held in checked.having("steady", "noisy", "changed", "unconfirmed"):
            key = held.finding.key
            is_newest = key not in history.last_checked
            history.last_checked.setdefault(key, checked.started)
            if held.state == "changed" and (checked.baseline, key) not in steps:
                is_open = is_newest and checked.baseline == in_force
                alarm = Alarm(held, [], checked.started, checked.started, is_open=is_open)
                alarm = alarms.setdefault((key, checked.baseline), alarm)
                alarm.first, alarm.nights = checked.started, alarm.nights + 1
                alarm.causes = [one for one in checked.differences if one.concerns(held.finding)]
    history.alarms = list(alarms.values())
