"""How a finding moved, in words."""

import math

from remeasure.display import words
from remeasure.findings.record import Finding
from remeasure.measure.intervals import Interval
from remeasure.regression import alarm_rules
from remeasure.regression.alarm_rules import FindingDiff
from remeasure.regression.check_results import CheckResult
from remeasure.regression.history import Point

HEADINGS: dict[alarm_rules.State, str] = {
    "changed": "changed",
    "lost": "no longer run",
    "suspect": "moved, and not confirmed",
    "unconfirmed": "moved, but not again",
    "noisy": "too noisy",
    "skipped": "not checked",
    "new": "not accepted yet",
    "steady": "steady",
}


def name(finding: Finding) -> str:
    return f"{finding.claim} on {finding.subject}" + f" ({finding.evidence})" * (finding.evidence != "measured")


def value(finding: Finding | Point | None) -> str:
    if finding is None:
        return "no finding"
    verdict = finding.verdict.replace("-", " ")
    if finding.ratio is None:
        return verdict
    return f"{words.interval(Interval(finding.ratio, finding.low, finding.high))}, {verdict}"


def sentence(held: FindingDiff) -> str:
    said = f"Accepted: {value(held.accepted)}. Found: {value(held.found)}."
    if held.accepted and held.found and held.found.ran and held.found.evidence != held.accepted.evidence:
        return f"{said} Its evidence is now {held.found.evidence}."
    if held.again:
        said += f" Again: {value(held.again)}."
    if held.state == "skipped":
        return "This run's parameters, or its machine, left it out."
    if held.state == "new":
        return f"Found: {value(held.found)}. {held.finding.reason if not held.finding.ran else ''}".rstrip()
    if held.accepted and held.found and held.margin is not None:
        if held.state != "noisy":
            return f"{said} The margin is {100 * held.margin:.0f} %."
        factor = alarm_rules.unseen(held.accepted, held.found, held.margin)
        unseen = (
            "Without an interval, no change can show"
            if math.isinf(factor)
            else f"It could move {factor:.1f}-fold unseen"
        )
        return f"{said} {unseen}: use more rounds."
    last = held.again or held.found
    return " ".join(filter(None, [said, (last.observed if last.ran else last.reason) if last else None]))


def tally(checked: CheckResult) -> str:
    if checked.error:
        return f"could not be checked. {checked.error}"
    counts = ((len(checked.having(state)), heading) for state, heading in HEADINGS.items())
    return words.listing(f"{count} {heading}" for count, heading in counts if count) + "."
