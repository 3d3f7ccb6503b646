"""Turn what was seen on a server into a finding."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from remeasure.findings import verdicts
from remeasure.findings.claims import Claim, Era, Published
from remeasure.findings.record import Finding, Samples, anonymous
from remeasure.measure.intervals import Interval, over_rounds
from remeasure.measure.samples import Evidence, Measurement


@dataclass(frozen=True)
class Fact:
    """Whether a claim was true on one server, and what the server did, as a sentence."""

    holds: bool
    observed: str
    _: KW_ONLY
    evidence: Evidence = "measured"
    counts: Mapping[str, int] | None = None
    """The numbers behind it, for the record."""


def of_fact(claim: Claim, era: Era, subject: str, fact: Fact) -> Finding:
    if era == "then" and claim.stand_in_lacks and not fact.holds:
        finding = not_run(claim, era, subject, claim.stand_in_lacks)
    else:
        finding = _finding(claim, era, subject, verdict="holds" if fact.holds else "overturned", evidence=fact.evidence)
    finding.observed, finding.counts = fact.observed, dict(fact.counts) if fact.counts else None
    return finding


def interval(measurements: Sequence[Measurement], samples: Samples) -> Interval:
    """A ratio, from nothing but what the record holds."""
    group = next(m for m in measurements if m.title == samples.measurement).groups[samples.group]
    ratios = [
        one.ratio(samples.numerator, samples.denominator, samples.counter) / samples.truth for one in group.rounds
    ]
    if samples.over is not None:
        ratios = [one / other for one, other in zip(ratios, interval(measurements, samples.over).rounds, strict=True)]
    if samples.error_over is None:
        return over_rounds(ratios)
    others = interval(measurements, samples.error_over).rounds
    return over_rounds([_error(ratio) / _error(other) for ratio, other in zip(ratios, others, strict=True)])


def _error(ratio: float) -> float:
    return max(abs(math.log(ratio)), 1e-4)  # Samples are stored to four digits, so less cannot be seen.


def of_ratio(claim: Claim, era: Era, subject: str, measured: Interval, samples: Samples, evidence: Evidence) -> Finding:
    assert claim.threshold is not None
    if evidence != "measured" and claim.kind != "direction":
        remedy = f" {claim.needs.remedy}" if claim.needs else ""
        why = f"Its evidence here would be {evidence}, which can only give a direction.{remedy}"
        return not_run(claim, era, subject, why)
    verdict = verdicts.decide(claim.kind, claim.threshold, measured)
    reason = verdicts.why_undecided(claim.kind, claim.threshold, measured) if verdict == "inconclusive" else None
    bounds = {"ratio": measured.value, "low": measured.low, "high": measured.high}
    return _finding(claim, era, subject, verdict=verdict, reason=reason, samples=samples, evidence=evidence, **bounds)


def not_run(claim: Claim, era: Era, subject: str, reason: str) -> Finding:
    return _finding(claim, era, subject, verdict="not-run", reason=anonymous(reason))


def advice(published: Published, findings: Sequence[Finding]) -> dict[str, list[str]]:
    """Each claim's advice for the verdicts that today's servers gave it, with those servers."""
    found: dict[str, list[str]] = {}
    for claim in published.claims:
        advised: dict[str, str] = {str(verdict): text for verdict, text in claim.advice.items()}
        for finding in findings:
            stronger = advised.get("holds") if finding.verdict == "stronger" else None
            text = advised.get(finding.verdict, stronger)
            if text and finding.claim == claim.id and finding.era == "now":
                mark = "" if finding.evidence == "measured" else f" ({finding.evidence})"
                found.setdefault(text, []).append(finding.subject + mark)
    return found


def _finding(claim: Claim, era: Era, subject: str, **rest: object) -> Finding:
    known = {
        "claim": claim.id,
        "kind": claim.kind,
        "published": claim.published,
        "threshold": claim.threshold,
    }
    return Finding.model_validate({**known, "era": era, "subject": subject, **rest})
