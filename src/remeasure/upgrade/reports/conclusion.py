"""Sum up a comparison: its problems by kind, how much of the workload it covered, and what a CI job makes of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from remeasure.display import words
from remeasure.findings.changes import PROVES_LITTLE, RESULT_CHANGES, LoadProblem
from remeasure.findings.record import Finding, Record, ServerFacts
from remeasure.upgrade import variants

_MAX_NAMED = 6
_MAX_ANNOUNCED = 30
_LOAD_HEADINGS = {
    "refused": "Setup statements that are refused",
    "schema": "Differences in the loaded schema",
    "contents": "Tables loaded with other rows",
    "account": "Authentication plugins that are missing",
    "collation": "Tables loaded with another collation",
}
_CHANGE_HEADINGS = {
    "error": "Statements whose errors changed",
    "rows": "Results with other rows",
    "written": "Writes that store something else",
    "order": "Results in another order",
    "columns": "Results with other column names",
    "types": "Results with other column types",
    "warnings": "Statements whose warnings changed",
}
_LOAD_FAILS_ON = {"refused": "error", "account": "error", "schema": "result", "contents": "result"}


@dataclass(frozen=True)
class Problem:
    """One row of the table of problems by kind."""

    heading: str
    server: str
    count: int
    names: str  # The first few statements or tables that have it.


def is_compared(finding: Finding) -> bool:
    return finding.changes is not None or finding.ratio is not None


def proves_little(finding: Finding) -> bool:
    return any(caveat.startswith(PROVES_LITTLE) for caveat in finding.caveats)


def now_fails(finding: Finding) -> bool:
    return finding.verdict == "failed" and "error" in (finding.changes or ())


def kinds_of(finding: Finding) -> set[str]:
    """Return the words of `--fail-on` that a finding matches."""
    changes = set(finding.changes or ())
    matches = {"result": bool(changes & RESULT_CHANGES), "slower": finding.verdict == "slower"}
    return (changes & {"error", "warnings"}) | {kind for kind, is_match in matches.items() if is_match}


def load_failures(server: ServerFacts, fail_on: Collection[str]) -> list[LoadProblem]:
    """Return the problems of a server's load that these words of `--fail-on` match."""
    return [problem for problem in server.load if _LOAD_FAILS_ON.get(problem.kind) in fail_on]


def fails(record: Record, fail_on: Collection[str]) -> bool:
    """Return whether the run found anything that these words of `--fail-on` name."""
    in_findings = any(not kinds_of(finding).isdisjoint(fail_on) for finding in record.findings)
    return in_findings or any(load_failures(server, fail_on) for server in record.servers)


def why_unusable(record: Record) -> str | None:
    """Return why the run must count as bad input, whatever it found: a refused setup, or nothing to compare."""
    lines = []
    for server, findings in by_server(record):
        if refused := [problem.text for problem in server.load if problem.kind == "refused"]:
            lines += [f"{server.name} refused a part of the setup:", *(f"  {text}" for text in refused)]
        if not any(map(is_compared, findings)):
            reason = next((finding.reason for finding in findings if finding.reason), "")
            lines.append(f"No statement could be compared on {server.name}. {reason}".rstrip())
    return "\n".join(lines) or None


def by_server(record: Record) -> list[tuple[ServerFacts, list[Finding]]]:
    """Return each server that findings are about, with them. With a change or a rewrite, that includes the first."""
    subjects = record.servers if variants.title(record.parameters) else record.servers[1:]
    return [(server, [each for each in record.findings if each.subject == server.name]) for server in subjects]


def headline(record: Record, server: ServerFacts, findings: Sequence[Finding]) -> tuple[str, str]:
    """Return the plain conclusion about one server, and the sentences that back it."""
    base, compared = record.servers[0].name, [finding for finding in findings if is_compared(finding)]
    load = [problem for problem in server.load if problem.kind != "collation"]
    kinds = {kind for finding in findings for kind in kinds_of(finding)}
    is_open = any(finding.same_result is None or proves_little(finding) for finding in findings)
    is_open = is_open or bool(record.coverage and len(compared) < record.coverage.statements)
    if any(problem.kind == "refused" for problem in load):
        short = f"{server.name} cannot load the setup as it is."
    elif load or kinds & {"error", "result"}:
        short = f"{server.name} does not behave as {base} does."
    elif not compared:
        short = f"Nothing could be compared on {server.name}."
    elif len(compared) <= len(findings) / 2:
        short = f"Too little could be compared on {server.name} to draw a conclusion."
    elif "slower" in kinds:
        short = f"No result changed on {server.name}, but it is slower than {base} at some of the work."
    elif "warnings" in kinds:
        short = f"No result changed on {server.name}, but its warnings differ from those of {base}."
    elif is_open:
        short = f"No problem was found on {server.name}, but the check has gaps."
    else:
        short = f"No problem was found on {server.name}."
    sentences = []
    if load:
        opening = "It refused" if load[0].kind == "refused" else "The setup did not load as on the base."
        more = f" Loading showed {words.count(len(load) - 1, 'more problem')}." if load[1:] else ""
        sentences.append(f"{opening} {load[0].text}{more}")
    return short, " ".join([*sentences, *_tally(record, findings)])


def coverage(record: Record, findings: Sequence[Finding]) -> str | None:
    """Return the sentence on how much of the workload was compared on one server."""
    if record.coverage is None:
        return None
    compared, whole = [finding for finding in findings if is_compared(finding)], record.coverage
    count = sum(finding.claim.startswith("query") for finding in compared)
    if whole.weighted_by is None:
        share = _percent(count / whole.statements)
        return f"The comparison covers {count:,} of {words.count(whole.statements, 'statement')} ({share})."
    checked = whole.supporting_weight + sum(finding.weight or 0 for finding in compared)
    timed = sum(finding.weight or 0 for finding in compared if finding.ratio)
    of_log = "the logged time" if whole.weighted_by == "time" else "the logged statements"
    fingerprints = f"{count:,} of {words.count(whole.statements, 'query fingerprint')}"
    sentence = f"The checks cover {_percent(checked)} of {of_log}, in {fingerprints}"
    return f"{sentence}, and the timing covers {_percent(timed)}." if timed else f"{sentence}."


def problems(record: Record) -> list[Problem]:
    """Return the table of problems by kind. It ends with the gaps in the check."""
    rows = []
    for server, findings in by_server(record):
        for kind, heading in _LOAD_HEADINGS.items():
            if found := [problem for problem in server.load if problem.kind == kind]:
                tables = list(dict.fromkeys(table for problem in found for table in problem.tables))
                rows.append(Problem(heading, server.name, len(found), _some(tables)))
        groups = {
            **{
                heading: [f for f in findings if kind in (f.changes or ())]
                for kind, heading in _CHANGE_HEADINGS.items()
            },
            "Statements that are slower": [f for f in findings if f.verdict == "slower"],
            "Checks that prove little": [f for f in findings if proves_little(f)],
            "Results compared only in part": [f for f in findings if f.changes == [] and f.same_result is None],
            "Statements that were not compared": [f for f in findings if not is_compared(f)],
        }
        for heading, group in groups.items():
            if group:
                rows.append(Problem(heading, server.name, len(group), _some([finding.claim for finding in group])))
    return rows


def early_findings(record: Record) -> Iterator[str]:
    """Yield a line for each problem that the checks have found, as far as a screen has room."""
    for server, findings in by_server(record):
        lines = [f"The setup: {problem.text}" for problem in server.load]
        lines += [f"{each.claim} ({found.where}): {found.text}" for each in findings for found in each.differences]
        compared = words.count(sum(map(is_compared, findings)), "statement")
        subject = variants.label(record.parameters, server.name)
        yield f"On {subject}, the checks of {compared} found {words.count(len(lines), 'difference')}."
        yield from (f"  {' '.join(line.split())}" for line in lines[:_MAX_ANNOUNCED])
        if lines[_MAX_ANNOUNCED:]:
            yield f"  The report will list the other {len(lines) - _MAX_ANNOUNCED:,}."


def _tally(record: Record, findings: Sequence[Finding]) -> Iterator[str]:
    compared = [finding for finding in findings if is_compared(finding)]
    if compared:
        counts = [f"{sum(map(now_fails, compared)):,} failed"]
        counts.append(f"{sum(finding.same_result is False for finding in compared):,} gave another result")
        slower = f"{sum(finding.verdict == 'slower' for finding in compared):,} proved slower"
        is_timed = any(finding.ratio for finding in compared)
        listed = f"{', '.join(counts)}, and {slower}" if is_timed else " and ".join(counts)
        yield f"Of {words.count(len(compared), 'statement')} compared, {listed}."
        if not is_timed:
            yield "Nothing was timed."
    if ceased := sum("error" in (finding.changes or ()) and not now_fails(finding) for finding in compared):
        yield f"{words.count(ceased, 'statement')} failed only on {record.servers[0].name}."
    if len(compared) < len(findings):
        yield f"{words.count(len(findings) - len(compared), 'statement')} could not be compared."
    yield from weighted_difference(findings)


def weighted_difference(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the sentence on the whole of a log, if the statements are from one and were timed."""
    if weighted := [(finding.weight, finding.ratio) for finding in findings if finding.weight and finding.ratio]:
        mean = sum(weight * ratio for weight, ratio in weighted) / sum(weight for weight, _ in weighted)
        yield f"Weighted as in the log, the timed statements are about {words.difference(mean)}."


def _percent(share: float) -> str:
    """Never round a part up to the whole."""
    return "100 %" if share > 1 - 1e-9 else f"{min(100 * share, 99.9):.1f} %"


def _some(names: Sequence[str]) -> str:
    return words.short_listing(names, _MAX_NAMED) if names else ""
