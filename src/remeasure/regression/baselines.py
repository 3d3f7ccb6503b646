"""The findings that a check expects: one file for each chapter, small enough to review."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field

from remeasure.book_paths import find_book
from remeasure.errors import BadInput
from remeasure.findings import record
from remeasure.findings.record import Finding, Summary
from remeasure.measure.samples import StoredModel
from remeasure.regression import alarm_rules


class Step(StoredModel):
    """A change that was accepted."""

    day: date
    why: str
    baseline: str
    """The id of the run that was replaced."""
    before: Finding
    after: Finding


class Baseline(StoredModel):
    format: Literal[1] = 1
    why: str
    accepted: AwareDatetime
    run: Summary
    steps: list[Step] = Field(default_factory=list)
    """The findings that this and earlier acceptances changed, oldest first."""


def default_folder() -> Path:
    return find_book() / "data/accepted"


def read(folder: Path, chapter: str) -> Baseline | None:
    path = folder / f"{chapter}.json"
    if not path.exists():
        return None
    accepted = record.read_as(Baseline, path)
    if accepted.run.chapter != chapter:
        raise BadInput(f"{path} holds the findings of {accepted.run.chapter}.")
    return accepted


def accept(run: Summary, why: str, folder: Path) -> list[alarm_rules.FindingDiff]:
    """Returns how the run's findings stand to those that they replace."""
    run = run.model_copy(update={"findings": [_brief(finding) for finding in run.findings], "check": None})
    earlier, now = read(folder, run.chapter), datetime.now(UTC).replace(microsecond=0)
    held = alarm_rules.diff_findings(earlier.run, run) if earlier else []
    steps = list(earlier.steps) if earlier else []
    if earlier and alarm_rules.covers(run, earlier.run):  # At another size, a ratio is another ratio.
        moved = [(one.accepted, one.found) for one in held if one.state == "suspect"]
        steps += [
            Step(day=now.date(), why=why, baseline=earlier.run.id, before=before, after=after)
            for before, after in moved
            if before and after
        ]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        record.write(Baseline(why=why, accepted=now, run=run, steps=steps), folder / f"{run.chapter}.json", brief=True)
    except OSError as error:
        raise BadInput(f"Cannot write in {folder}: {error.strerror}. Name another folder with --baseline.") from error
    return held


def _brief(finding: Finding) -> Finding:
    numbers = {name: getattr(finding, name) for name in ("ratio", "low", "high")}
    rounded = {name: number and float(f"{number:.4g}") for name, number in numbers.items()}
    reason = None if finding.ran else finding.reason
    return finding.model_copy(
        update={**rounded, "samples": None, "reason": reason, "published": None, "threshold": None}
    )
