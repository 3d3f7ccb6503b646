"""When a finding has changed. Verdicts do not decide that: they flip on noise, and miss 3.6 becoming 10."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from remeasure.findings.record import Finding, Summary
from remeasure.measure.samples import StoredModel

MARGIN, MARGIN_ELSEWHERE = 0.05, 0.20
LEAST_NIGHTS = 20
_DEVIATIONS = 6
_NOISY = 1.5  # A finding that could move by this factor unseen is too noisy to be said to be steady.

Key = tuple[str, str, str]
Nights = Mapping[Key, Iterable[Sequence[float]]]  # Earlier ratios, in a list for each baseline that was then in force.

State = Literal["steady", "noisy", "suspect", "changed", "unconfirmed", "lost", "skipped", "new"]


class FindingDiff(StoredModel):
    """A finding, held against the accepted one."""

    state: State
    accepted: Finding | None = None
    found: Finding | None = None
    again: Finding | None = None
    """From the fresh run that was made to confirm a change."""
    margin: float | None = None

    @property
    def finding(self) -> Finding:
        either = self.accepted or self.found
        assert either is not None
        return either


def diff_findings(accepted: Summary, run: Summary, nights: Nights | None = None) -> list[FindingDiff]:
    """Every finding that ran in either. One that has moved is only `suspect` until `confirm` has seen it."""
    alike = accepted.machine.cpu == run.machine.cpu and accepted.runtimes == run.runtimes
    found = {finding.key: finding for finding in run.findings if finding.ran}
    held = []
    for before in (finding for finding in accepted.findings if finding.ran):
        now = found.pop(before.key, None)
        if now is None:
            held.append(_missing(before, run, covers(run, accepted), alike))
        elif before.ratio is None or now.ratio is None:
            held.append(
                FindingDiff(state="steady" if before.verdict == now.verdict else "suspect", accepted=before, found=now)
            )
        else:
            margin = max(MARGIN if alike else MARGIN_ELSEWHERE, _from_history((nights or {}).get(before.key, [])))
            state: State = "noisy" if unseen(before, now, margin) > _NOISY else "steady"
            state = "suspect" if _side(before, now, margin) else state
            held.append(FindingDiff(state=state, accepted=before, found=now, margin=round(margin, 4)))
    unhad = {server.name for server in run.servers if server.not_run} - {server.name for server in accepted.servers}
    unknown = [*found.values(), *(finding for finding in run.findings if finding.subject in unhad)]
    return held + [FindingDiff(state="new", found=finding) for finding in unknown]


def covers(run: Summary, accepted: Summary) -> bool:
    """Whether it asked for all that the accepted run did. It may have further servers, or further parameters."""

    def has(name: str, value: object) -> bool:
        given = run.parameters.get(name, value)
        if name.endswith("servers") and isinstance(value, list) and isinstance(given, list):
            return set(value) <= set(given)
        return bool(given == value)

    return run.profile == accepted.profile and all(has(*parameter) for parameter in accepted.parameters.items())


def confirm(first: Sequence[FindingDiff], second: Sequence[FindingDiff]) -> list[FindingDiff]:
    """A suspect has changed if the fresh run put it on the same side."""
    repeats = {one.finding.key: one for one in second}
    settled = []
    for one in first:
        if one.state == "suspect":
            again = repeats[one.finding.key]
            state = "changed" if again.state == "suspect" and _lean(again) == _lean(one) else "unconfirmed"
            state = "lost" if again.state == "lost" else state
            one = one.model_copy(update={"state": state, "again": again.found})
        settled.append(one)
    return settled


def unseen(accepted: Finding, found: Finding, margin: float) -> float:
    """The factor by which the ratio could move before intervals of these widths would be far enough apart."""
    if not (accepted.low and accepted.high and found.low and found.high):
        return math.inf
    return (1 + margin) * math.sqrt(accepted.high / accepted.low * found.high / found.low)


def _side(accepted: Finding, found: Finding, margin: float) -> int:
    if not (accepted.low and accepted.high and found.low and found.high):
        return 0
    return (found.low > accepted.high * (1 + margin)) - (accepted.low > found.high * (1 + margin))


def _lean(held: FindingDiff) -> object:
    assert held.accepted is not None and held.found is not None
    return held.found.verdict if held.margin is None else _side(held.accepted, held.found, held.margin)


def _missing(before: Finding, run: Summary, covered: bool, same_machine: bool) -> FindingDiff:
    """It is lost, unless other parameters left it out or another machine gave it another kind of evidence."""
    related = [one for one in run.findings if one.claim == before.claim]
    alike = [one for one in related if one.subject == before.subject]
    if refused := [one for one in alike if not one.ran]:
        return FindingDiff(state="lost", accepted=before, found=refused[0])
    # A server that could not be had has one finding in place of those of all its pairs.
    absent = {server.name for server in run.servers if server.not_run} & set(before.servers)
    if absent or (covered and (same_machine or not alike)):
        causes = [one for one in related if not one.ran and (one.subject in absent or not absent)]
        return FindingDiff(state="lost", accepted=before, found=next(iter(alike + causes), None))
    return FindingDiff(state="skipped", accepted=before)


def _from_history(periods: Iterable[Sequence[float]]) -> float:
    """Nights are measured from their own period's mean, so that an accepted step does not widen the margin."""
    logs = [[math.log(ratio) for ratio in period] for period in periods if len(period) > 1]
    count = sum(map(len, logs))
    if count < LEAST_NIGHTS:
        return 0
    means = map(statistics.fmean, logs)
    squares = sum((night - mean) ** 2 for period, mean in zip(logs, means, strict=True) for night in period)
    return math.expm1(_DEVIATIONS * math.sqrt(squares / (count - len(logs))))
