"""A check's report as text, Markdown and JUnit."""

import re
import shlex
from collections.abc import Sequence
from xml.etree import ElementTree

from remeasure.regression import wording
from remeasure.regression.alarm_rules import FindingDiff
from remeasure.regression.check_results import CheckResult

_NOTHING_DIFFERS = "Nothing else that the records hold differs between the runs."
_JUNIT = {"changed": "failure", "lost": "error", "noisy": "skipped", "skipped": "skipped", "new": "skipped"}


def headline(checks: Sequence[CheckResult]) -> str:
    def count(*states: str) -> int:
        return sum(held.state in states for checked in checks for held in checked.findings)

    said = f"{count('changed')} of {count('changed', 'steady', 'noisy', 'unconfirmed')} findings changed"
    broken = sum(bool(checked.error) for checked in checks)
    for state in ("lost", "noisy", "skipped", "new"):
        said += f"; {count(state)} {wording.HEADINGS[state]}" * bool(count(state))
    return f"{said}." + f" {broken} of {len(checks)} chapters could not be checked." * bool(broken)


def text(checked: CheckResult, flags: Sequence[str] = ()) -> str:
    """`flags` are those that `accept` needs to find the same runs and baseline."""
    lines = [f"{checked.chapter}: {wording.tally(checked)}"]
    for heading, items in _sections(checked):
        lines += [f"  {heading}", *(f"    {item}" for item in items)]
    return "\n".join([*lines, *(f"  {line}" for line in _next_step(checked, flags))])


def markdown(checks: Sequence[CheckResult], flags: Sequence[str] = ()) -> str:
    lines = ["# Does it still hold?", "", headline(checks)]
    for checked in sorted(checks, key=lambda checked: not checked.exit_status):
        lines += ["", f"## {_literal(checked.chapter)}", "", _literal(_capital(wording.tally(checked)))]
        for heading, items in _sections(checked):
            lines += ["", f"**{heading}**", "", *(f"- {_literal(item)}" for item in items)]
        lines += [part for line in _next_step(checked, flags) for part in ("", _literal(line))]
    return "\n".join(lines) + "\n"


def junit(checks: Sequence[CheckResult]) -> str:
    root = ElementTree.Element("testsuites", name="remeasure check")
    for checked in checks:
        began = checked.started.strftime("%Y-%m-%dT%H:%M:%S")
        suite = ElementTree.SubElement(
            root, "testsuite", name=checked.chapter, timestamp=began, time=str(checked.seconds)
        )
        cases = [("the chapter runs", "error" if checked.error else None, checked.error or "", "")]
        for held in checked.findings:
            cases.append(
                (wording.name(held.finding), _JUNIT.get(held.state), wording.sentence(held), _causes(checked, held))
            )
        for name, kind, message, detail in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=checked.chapter, name=name)
            if kind:
                ElementTree.SubElement(case, kind, message=message).text = detail
        suite.set("tests", str(len(cases)))
        for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(sum(case[1] == kind for case in cases)))
    ElementTree.indent(root)
    written = ElementTree.tostring(root, "unicode", xml_declaration=True)
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", written) + "\n"  # XML has no way to write these.


def _sections(checked: CheckResult) -> list[tuple[str, list[str]]]:
    sections = [
        (
            _capital(heading),
            [f"{wording.name(held.finding)}. {wording.sentence(held)}" for held in checked.having(state)],
        )
        for state, heading in wording.HEADINGS.items()
        if state != "steady" and checked.having(state)
    ]
    alarms = checked.having("changed", "lost")
    if alarms or checked.differences:
        nearest = sorted(checked.differences, key=lambda one: not any(one.concerns(held.finding) for held in alarms))
        place = len({held.state for held in alarms})
        sections.insert(place, ("What else differs from the accepted run", [*map(str, nearest)] or [_NOTHING_DIFFERS]))
    return sections


def _causes(checked: CheckResult, held: FindingDiff) -> str:
    return "\n".join(str(one) for one in checked.differences if one.concerns(held.finding)) or _NOTHING_DIFFERS


def _next_step(checked: CheckResult, flags: Sequence[str]) -> list[str]:
    if checked.error or not checked.having("changed", "lost", "new"):
        return []
    command = ["remeasure", "accept", str(checked.confirmation or checked.run), *flags, "--why", "REASON"]
    return [f"If that is as it should be: {shlex.join(command)}"]


def _capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def _literal(said: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#$@!])", r"\\\1", " ".join(said.split()))
