"""Format numbers, dates and findings as plain text."""

import math
from collections.abc import Iterable
from datetime import date

from remeasure.findings.claims import Claim
from remeasure.findings.record import Finding, ServerFacts
from remeasure.measure.intervals import Interval


def number(value: float, digits: int = 3) -> str:
    """Format a number to this many significant digits, but keep every digit before the decimal point."""
    if value == 0:
        return "0"
    return f"{value:,.{_decimal_places(value, digits)}f}"


def _decimal_places(value: float, digits: int) -> int:
    """Return the number of decimal places that shows this many significant digits of a value other than zero."""
    rounded = float(f"{value:.{digits}g}")  # Rounding can add a digit, as when 9.996 becomes 10.0.
    return max(0, digits - 1 - math.floor(math.log10(abs(rounded))))


def ratio(value: float) -> str:
    """Format a ratio. Near 1, it gets enough decimal places to tell 1.004 from 0.996."""
    return f"{value:.3f}" if 0.95 < value < 1.05 else number(value)


def duration(seconds: float) -> str:
    """Format seconds in the unit that suits them, such as "12.3 ms"."""
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 0.9995:
            return f"{number(seconds * scale)} {unit}"
    return f"{number(seconds * 1e6)} µs"


def size(count: float) -> str:
    """Format a number of bytes in the binary unit that suits it, such as "1.5 GB"."""
    for unit, scale in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if count >= scale:
            scaled = float(count / scale)
            return f"{round(scaled, _decimal_places(scaled, 3)):,.12g} {unit}"
    return f"{count:g} B"


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def interval(measured: Interval) -> str:
    if measured.low is None or measured.high is None:
        return f"{ratio(measured.value)} (one round)"
    return f"{ratio(measured.value)} ({ratio(measured.low)} to {ratio(measured.high)})"


def listing(items: Iterable[object]) -> str:
    """Join items as a sentence lists them: "A, B and C"."""
    *others, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def verdict(finding: Finding) -> str:
    word = finding.verdict.replace("-", " ")
    return word if finding.evidence == "measured" else f"{word}, {finding.evidence}"


def sentence(claim: Claim | None, finding: Finding) -> str:
    """Describe a finding: its ratio and interval or what was observed, and then any reason why it is undecided."""
    text = finding.observed
    if finding.ratio is not None:
        template = (claim and claim.sentence(finding.evidence)) or "The ratio is {}"
        text = template.replace("{}", f"{ratio(finding.ratio)} times")
        if finding.low is not None and finding.high is not None:
            text += f" (95 % interval: {ratio(finding.low)} to {ratio(finding.high)})"
        text += f". {finding.observed or ''}".rstrip()
    return " ".join(part for part in (text, finding.reason) if part)


def adaptations(server: ServerFacts) -> list[tuple[str, list[str]]]:
    """Describe which of the user's options a server refused, changed or was not given.

    Each section is a sentence and the lines to list under it, if any. The refused options come first.
    """
    sections = [
        (server.refused, f"{server.name} would refuse to start with these lines:", server.refused),
        (server.changed, f"On {server.name}, these do not do what they say:", server.changed),
        (server.left_out, f"Left out of {server.name}, to keep it private: {', '.join(server.left_out)}.", []),
    ]
    return [(heading, lines) for affected, heading, lines in sections if affected]


def outline(sections: Iterable[tuple[str, list[str]]]) -> str:
    """Format sections as plain text, with each one's lines indented under its heading."""
    return "\n".join("\n  ".join([heading, *lines]) for heading, lines in sections)


def overrides(server: ServerFacts) -> str:
    """Return the sentence that says which of the user's options the chapter overrides on this server."""
    return f"The experiment sets {listing(server.overridden)} itself, and where it does, it wins over {server.name}."
