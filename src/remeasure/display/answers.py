"""Work out a chapter's one-line answer from its verdicts, by the `[[answer]]` tables of its claims file."""

from remeasure.display import words
from remeasure.findings.claims import AnswerPart, Published
from remeasure.findings.record import Finding, Record

CANNOT_ANSWER = "This run cannot answer the question in one line, so see its verdicts."


def short(published: Published, record: Record) -> str | None:
    """Return a run's one-line answer. That of the claims file comes first, since its wording may be newer."""
    return from_claims(published, record) or record.short_answer


def from_claims(published: Published, record: Record) -> str | None:
    """Return the parts whose conditions this run meets, or None if the file has none. The first part is required."""
    if not published.answer:
        return None
    sentences = [_sentence(part, record) for part in published.answer]
    return " ".join(filter(None, sentences)) if sentences[0] else CANNOT_ANSWER


def _sentence(part: AnswerPart, record: Record) -> str | None:
    finding = _quoted_finding(part, record)
    if finding is None or finding.verdict not in part.when or finding.evidence != part.evidence:
        return None
    values = {"server": words.server(finding.servers[0]), "observed": finding.observed or ""}
    if finding.ratio is not None:
        values["other"] = words.server(finding.servers[-1])
        values["ratio"] = words.difference(finding.ratio)
        values["inverse"] = words.difference(1 / finding.ratio)
    text = part.says
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", value)
    return text


def _quoted_finding(part: AnswerPart, record: Record) -> Finding | None:
    """Return the claim's first finding on today's servers of the series asked for. By default, MySQL is preferred."""

    def is_on(finding: Finding, series: str) -> bool:
        releases = (record.release_of(server) for server in finding.servers)
        return any(f"{flavour}:{'.'.join(map(str, version))}.".startswith(series) for flavour, version in releases)

    found = [f for f in record.findings if f.claim == part.claim and f.era == "now"]
    found.sort(key=lambda finding: not finding.ran)
    if part.on:
        return next((f for f in found if is_on(f, f"{part.on}." if ":" in part.on else f"{part.on}:")), None)
    return next((finding for finding in [*(f for f in found if is_on(f, "mysql:")), *found]), None)
