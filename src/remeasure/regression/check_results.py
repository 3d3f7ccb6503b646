"""What a check found for one chapter. It is kept beside the run's record."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from remeasure.errors import BadInput, RunFailed
from remeasure.findings import record, runs
from remeasure.findings.record import Summary
from remeasure.measure.samples import StoredModel
from remeasure.regression.alarm_rules import FindingDiff, Key, Nights, State
from remeasure.regression.run_differences import Difference

CHANGED = 1  # An exit status.
_MOST_NIGHTS = 60


class CheckResult(StoredModel):
    format: Literal[1] = 1
    chapter: str
    check: str
    started: AwareDatetime
    seconds: float = 0
    profile: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    run: str | None = None
    confirmation: str | None = None
    baseline: str | None = None
    """The id of the accepted run."""
    error: str | None = None
    """Why the chapter could not be checked."""
    bad_input: bool = False
    differences: list[Difference] = Field(default_factory=list)
    findings: list[FindingDiff] = Field(default_factory=list)

    @classmethod
    def failed(cls, chapter: str, error: str, *, bad_input: bool = False) -> "CheckResult":
        """For a chapter that has no run."""
        return cls(chapter=chapter, check="", started=datetime.now(UTC), error=error, bad_input=bad_input)

    def having(self, *states: State) -> list[FindingDiff]:
        return [held for held in self.findings if held.state in states]

    @property
    def exit_status(self) -> int:
        """A change comes before a lost finding, which it has often caused."""
        if self.error:
            return BadInput.exit_status if self.bad_input else RunFailed.exit_status
        return CHANGED if self.having("changed") else RunFailed.exit_status if self.having("lost") else 0


def newest_first(folder: Path, chapter: str, remark: Callable[[str], None]) -> Iterator[CheckResult]:
    for run in runs.newest_first(folder, chapter):
        if run.check_file.exists():
            try:
                yield record.read_as(CheckResult, run.check_file)
            except BadInput as error:
                remark(f"Skipped a check: {error}")


def earlier_nights(folder: Path, run: Summary, remark: Callable[[str], None]) -> Nights:
    """Without those on which a finding had changed: they would widen the margin until the alarm fell silent."""
    ratios: dict[Key, dict[str | None, list[float]]] = {}
    nights = 0
    for night in newest_first(folder, run.chapter, remark):
        if (night.profile, night.parameters) == (run.profile, run.parameters) and not night.error:
            for held in night.having("steady", "noisy", "unconfirmed"):
                if (last := held.again or held.found) and last.ratio:  # A fluke would widen it too.
                    ratios.setdefault(last.key, {}).setdefault(night.baseline, []).append(last.ratio)
            if (nights := nights + 1) == _MOST_NIGHTS:
                break
    return {key: list(periods.values()) for key, periods in ratios.items()}
