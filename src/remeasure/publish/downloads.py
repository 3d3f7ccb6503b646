"""Findings, samples and histories as CSV files."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from remeasure.display import markup
from remeasure.findings import record
from remeasure.findings.record import Record
from remeasure.publish.editions import Edition
from remeasure.regression.history import Point

_FINDING = (
    "claim",
    "subject",
    "evidence",
    "kind",
    "era",
    "verdict",
    "published",
    "ratio",
    "low",
    "high",
    "observed",
    "reason",
)
_SAMPLE = ("measurement", "at", "round", "turn", "server", "arm", "twin", "evidence", "microseconds")

Row = Sequence[object]


def write(editions: Sequence[Edition], folder: Path) -> None:
    folder.mkdir(parents=True)
    records = [edition.record for edition in editions if edition.record]
    findings = (
        (run.chapter, run.id, run.profile, *(getattr(finding, name) for name in _FINDING))
        for run in records
        for finding in run.findings
    )
    _write(folder / "findings.csv", ("chapter", "run", "profile", *_FINDING), findings)
    for run in records:
        record.write(run, folder / f"{run.chapter}.json")
        _write(folder / f"{run.chapter}-samples.csv", _SAMPLE, _samples(run))
    for edition in editions:
        points = ((*key, *point) for key, trail in edition.history.trails.items() for point in trail)
        _write(folder / f"{edition.chapter.name}-history.csv", (*_FINDING[:3], *Point._fields), points)


def _samples(run: Record) -> Iterator[Row]:
    for measurement in run.measurements:
        for group in measurement.groups:
            for number, taken in enumerate(group.rounds, start=1):
                for turn, (index, time) in enumerate(zip(taken.order, taken.microseconds, strict=True), start=1):
                    arm = group.arms[index]
                    yield measurement.title, group.at, number, turn, arm.server, arm.label, arm.twin, arm.evidence, time


def _write(path: Path, heading: Row, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(heading)
        writer.writerows(map(markup.csv_cell, row) for row in rows)
