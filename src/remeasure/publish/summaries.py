"""The sentences that sum up a run."""

import shlex
from collections import Counter
from collections.abc import Sequence

from remeasure.chapters.parameters import to_argument
from remeasure.display import words
from remeasure.findings import runs
from remeasure.findings.claims import Claim
from remeasure.findings.record import Finding, Release
from remeasure.publish.editions import Edition
from remeasure.regression.alarm_rules import Key
from remeasure.servers.flavours import FLAVOURS

_PHRASES = {
    "holds": ("holds", "hold"),
    "stronger": ("is stronger", "are stronger"),
    "weaker": ("is weaker", "are weaker"),
    "gone": ("is gone", "are gone"),
    "overturned": ("is overturned", "are overturned"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "not-run": ("could not be run", "could not be run"),
}
_HELD, _FAILED = ("holds", "stronger"), ("gone", "overturned")
_MANNERS = {"measured": "", "modelled": " in a model", "emulated": " under emulation"}


def tallies(edition: Edition) -> list[str]:
    """How the post's own claims fared, a sentence for the subjects that fared alike."""
    theirs = {claim.id for claim in edition.published.claims if not claim.ours}
    counted: dict[tuple[str, str], Counter[tuple[str, str]]] = {}
    about: dict[tuple[str, str], set[str]] = {}
    for finding in sorted(edition.findings, key=lambda finding: finding.era != "then"):
        if finding.claim in theirs:
            # A finding about two releases counts for the later one.
            subject = max(finding.servers, key=lambda server: _release(edition, server).version)
            counted.setdefault((str(finding.era), subject), Counter())[finding.verdict, finding.evidence] += 1
            about.setdefault((str(finding.era), subject), set()).add(finding.claim)
    alike: dict[tuple[str, str], list[str]] = {}
    for (era, subject), counts in counted.items():
        parts = [
            f"{count} {phrases[count > 1]}{manner}"
            for verdict, phrases in _PHRASES.items()
            for evidence, manner in _MANNERS.items()
            if (count := counts[verdict, evidence])
        ]
        claims = len(about[era, subject])  # One that pairs it with several servers has several findings.
        findings = f"{counts.total()} findings on " if counts.total() > claims else ""
        said = f"of {findings}{words.count(claims, 'claim')} from the post, {words.listing(parts)}"
        alike.setdefault((era, said), []).append(subject)
    return [f"{era.capitalize()}, on {words.listing(subjects)}: {said}." for (era, said), subjects in alike.items()]


def outdated(edition: Edition) -> list[tuple[Claim, Finding, list[str]]]:
    """The post's claims that held on its own servers and fail on the newest, with the servers where they still hold."""

    def release(finding: Finding) -> tuple[int, ...]:
        return max(_release(edition, server).version for server in finding.servers)

    def flavour(finding: Finding) -> set[str]:
        return {_release(edition, server).flavour for server in finding.servers}

    found = []
    for claim in (claim for claim in edition.published.claims if not claim.ours):
        own = [f for f in edition.findings if f.claim == claim.id and f.evidence == "measured" and f.ran]
        then = [f for f in own if f.era == "then"]
        # Where MariaDB only differs from MySQL, nothing has changed.
        now = [f for f in own if f.era == "now" and then and flavour(f) == flavour(then[0])]
        newest = [f for f in now if release(f) == max(map(release, now))]
        if any(f.verdict in _HELD for f in then) and newest and all(f.verdict in _FAILED for f in newest):
            found.append((claim, newest[0], [f.subject for f in now if f.verdict in _HELD]))
    return found


def controls(editions: Sequence[Edition]) -> tuple[int, int]:
    """How many controls in these runs have an interval that misses the true ratio, and how many have one at all."""
    groups = (g for edition in editions if edition.record for m in edition.record.measurements for g in m.groups)
    intervals = (control for group in groups if (control := group.control()))
    missed = [not one.low <= 1 <= one.high for one in intervals if one.low is not None and one.high is not None]
    return sum(missed), len(missed)


def label(edition: Edition) -> str:
    """Which run this is."""
    record = edition.record
    if record is None:
        return "Not run yet."
    whose = "The reference run" if edition.is_reference else "A local run"
    changed = words.listing(f"`{name}={to_argument(value)}`" for name, value in edition.overrides.items())
    day = f"{record.started.day} {record.started:%B %Y}"
    return f"{whose} of {day}, at the `{record.profile}` profile{f' with {changed}' if edition.overrides else ''}."


def cautions(edition: Edition) -> list[tuple[str, list[str]]]:
    """What sets this run apart from the book's own, to be read before its answer."""
    record = edition.record
    if record is None:
        return []
    own = runs.own_files(edition.chapter, record)
    said = [f"This page was made from a reader's own files, and is not the book's: {words.listing(own)}."] * bool(own)
    said += [*record.notes, *(words.overrides(server) for server in record.servers if server.overridden)]
    return [(text, []) for text in said[:1]] + [
        *(section for server in record.servers for section in words.adaptations(server)),
        *((text, []) for text in said[1:]),
    ]


def command(edition: Edition) -> str:
    """What to type for the same run."""
    parts = ["remeasure", "run", edition.chapter.name]
    if edition.record and edition.record.profile != "quick":
        parts += ["--profile", edition.record.profile]
    for name, value in edition.overrides.items():
        parameter = edition.chapter.parameters.get(name)
        parts += ["-p", name, parameter.recorded_to_argument(value) if parameter else to_argument(value)]
    return shlex.join(parts)


def last_checked(edition: Edition, claim: str) -> str:
    """Of a claim's findings, the one that was checked longest ago speaks for all."""
    history = edition.history
    days = [day for key, day in history.last_checked.items() if key[0] == claim and key in expected(edition)]
    if days:
        return f"Checked {words.day(min(days))}."
    return f"Not checked since its run, {words.day(edition.record.started)}." if edition.record else ""


def expected(edition: Edition) -> dict[Key, Finding]:
    accepted = edition.history.accepted
    return {finding.key: finding for finding in accepted.run.findings} if accepted else {}


def refusals(findings: Sequence[Finding]) -> dict[str, list[str]]:
    """Each reason for which a finding was not run, with those findings."""
    found: dict[str, list[str]] = {}
    for finding in findings:
        if not finding.ran:
            found.setdefault(finding.reason or "", []).append(f"`{finding.claim}` on {finding.subject}")
    return found


def releases(editions: Sequence[Edition]) -> list[str]:
    """Every release that these runs used."""
    used = {s.release for edition in editions if edition.record for s in edition.record.servers if s.version}
    return [f"{FLAVOURS[flavour].title} {'.'.join(map(str, version))}" for flavour, version in sorted(used, key=_order)]


def subjects(editions: Sequence[Edition]) -> list[str]:
    """Return every server and tool that these runs have a finding about: MySQL, then MariaDB, each oldest first."""
    named = {
        server: _release(edition, server)
        for edition in editions
        for finding in edition.findings
        for server in finding.servers
    }
    return sorted(named, key=lambda server: (_order(named[server]), server))


def _release(edition: Edition, server: str) -> Release:
    assert edition.record is not None  # Only an edition with a record has findings.
    return edition.record.release_of(server)


def _order(release: Release) -> tuple[int, tuple[int, ...]]:
    return ["mysql", "mariadb", ""].index(release.flavour), release.version
