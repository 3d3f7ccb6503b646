"""The report of `remeasure compare` and `remeasure bisect`. What would hurt comes first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from remeasure.display import words
from remeasure.findings.record import Finding, Record
from remeasure.measure.intervals import Interval
from remeasure.measure.samples import Group

FAILS, CHANGED, SLOWER = "Statements that now fail", "Results that changed", "Slowdowns, by the time that they add"
UNSTABLE, FASTER, REPLANNED = "Unstable plans", "Faster", "Another plan, and no slowdown shown"
UNCHANGED, UNCOMPARED, STEPS = "No difference shown", "Not compared", "Steps"
SUSPECT = "Perhaps much slower, but not shown to be"
HARMS = (FAILS, CHANGED, SLOWER)
NOT_COVERED = (
    "Each statement ran alone, on data that was loaded afresh. "
    "This says nothing of concurrency, replication, authentication or the upgrade in place."
)
_FEW, _MUCH = 10, 1.25
_RESULTS = {
    True: "Same result.",
    False: "The results differ.",
    None: "The results may differ by chance, in rows that it leaves open, or as it asks about the server.",
}


@dataclass(frozen=True)
class Side:
    server: str
    counters: dict[str, float]
    explain: str


@dataclass(frozen=True)
class Entry:
    name: str
    place: str  # In the user's file, with its weight.
    statement: str
    rows: list[tuple[str, str, str, str]]  # Server, time, verdict, and what else to know.
    sides: list[Side]

    @property
    def heading(self) -> str:
        return f"{self.name}: {self.statement[:150]}{'…' * (len(self.statement) > 150)}"


@dataclass(frozen=True)
class Part:
    heading: str
    entries: list[Entry]
    is_folded: bool  # Whether it is too long and too dull to print.


@dataclass(frozen=True)
class Report:
    headline: list[str]
    harms: list[Part]
    rest: list[Part]
    notes: list[str]


def report(record: Record) -> Report:
    if record.chapter == "bisect":
        steps = [_entry(record, [finding]) for finding in record.findings]
        said = [_step(finding) for finding in record.findings] or ["No step was found in time, plan or result."]
        return Report([*said, *record.notes], [Part(STEPS, steps, False)] * bool(steps), [], [NOT_COVERED])
    order = (*HARMS, SUSPECT, UNSTABLE, REPLANNED, FASTER, UNCHANGED, UNCOMPARED)
    claims: dict[str, list[Finding]] = {}
    for finding in sorted(record.findings, key=lambda one: -_harm(record, one)):
        claims.setdefault(finding.claim, []).append(finding)
    kinds = {name: min((kind(record, one) for one in found), key=order.index) for name, found in claims.items()}
    parts = []
    for heading in order:
        names = [name for name in claims if kinds[name] == heading]
        if heading != SLOWER:
            names.sort(key=[finding.claim for finding in record.findings].index)
        if names:
            is_folded = len(claims) > _FEW and heading in (FASTER, UNCHANGED, UNCOMPARED)
            parts.append(Part(heading, [_entry(record, claims[name]) for name in names], is_folded))
    harms = [part for part in parts if part.heading in HARMS]
    return Report(list(_headline(record)), harms, parts[len(harms) :], [*record.notes, NOT_COVERED])


def kind(record: Record, finding: Finding) -> str:
    if finding.ratio is None:
        return FAILS if finding.verdict == "failed" and not _group(record, finding).arms[0].not_run else UNCOMPARED
    for fits, heading in (
        (finding.same_result is False, CHANGED),
        (finding.verdict == "slower", SLOWER),
        (finding.stable_plan is False, UNSTABLE),
        ((finding.low or 0) > _MUCH, SUSPECT),
        (finding.same_plan is False, REPLANNED),
        (finding.verdict == "faster", FASTER),
    ):
        if fits:
            return heading
    return UNCHANGED


def _headline(record: Record) -> Iterator[str]:
    for subject in dict.fromkeys(finding.subject for finding in record.findings):
        found = [finding for finding in record.findings if finding.subject == subject]
        kinds = [kind(record, finding) for finding in found]
        fail, changed, slower = kinds.count(FAILS), kinds.count(CHANGED), sum(f.verdict == "slower" for f in found)
        compared = words.count(len(found) - kinds.count(UNCOMPARED), "statement")
        yield (
            f"On {subject}, of {compared} that {record.servers[0].name} ran: {fail} failed, "
            f"{changed} gave another result, and {slower} proved slower."
            + f" Another {kinds.count(SUSPECT)} may be much slower, which more rounds would decide."
            * (SUSPECT in kinds)
            + f" Another {kinds.count(UNCOMPARED)} could not be compared." * (UNCOMPARED in kinds)
        )
        if weighed := [(one.weight, one.ratio) for one in found if one.weight and one.ratio]:
            total = sum(weight * ratio for weight, ratio in weighed) / sum(weight for weight, _ in weighed)
            yield f"Weighted as in the log, those that were timed take about {total:.2f} times as long there."


def _step(finding: Finding) -> str:
    said = ["it began or ceased to fail"] * (finding.ratio is None)
    said += ["its result changed"] * (finding.same_result is False)
    said += ["its plan changed"] * (finding.same_plan is False)
    if finding.ratio and finding.verdict in ("slower", "faster"):
        said.append(f"it takes {words.interval(Interval(finding.ratio, finding.low, finding.high))} times as long")
    return f"{finding.claim}, at {finding.subject}: {words.listing(said)}."


def _harm(record: Record, finding: Finding) -> float:
    if finding.ratio is None:
        return 0
    return (finding.ratio - 1) * (finding.weight or _group(record, finding).time(0).value)


def _group(record: Record, finding: Finding) -> Group:
    """The last that has its statement, and for a step, just its two releases."""
    groups = [group for one in record.measurements for group in one.groups if group.at == finding.claim]
    neighbours = [group for group in groups if "..".join(arm.server for arm in group.arms[:-1]) == finding.subject]
    return (neighbours or groups)[-1]


def _entry(record: Record, findings: list[Finding]) -> Entry:
    first, group = findings[0], _group(record, findings[0])
    rows = [(group.arms[0].server, _time(group, 0), "", "the base")]
    for index, arm in enumerate(group.arms[1:-1], start=1):
        finding = next((one for one in findings if one.subject == arm.server), first)
        rows.append((arm.server, _time(group, index), words.verdict(finding), _remarks(finding, group, index)))
    if control := group.control():
        noise = f"{words.interval(control)}: the base against a second copy of itself"
        rows.append(("control", _time(group, len(group.arms) - 1), "", noise))
    sides = [Side(arm.server, group.counters(index), arm.explain or "") for index, arm in enumerate(group.arms[:-1])]
    weight = f", {words.number(100 * first.weight, 2)} % of the logged time" if first.weight else ""
    return Entry(first.claim, f"{first.observed or ''}{weight}", group.arms[0].workload, rows, sides)


def _time(group: Group, index: int) -> str:
    return "" if group.arms[index].not_run else words.duration(group.time(index).value)


def _remarks(finding: Finding, group: Group, index: int) -> str:
    if finding.ratio is None:
        return finding.reason or ""
    base, arm = group.arms[0], group.arms[index]
    said = [f"{words.interval(Interval(finding.ratio, finding.low, finding.high))} times the base's time."]
    if base.workload.startswith("sysbench "):
        said += ["The tables held different rows."] * (finding.same_result is False)
    else:
        said.append(_RESULTS[finding.same_result])
        rows = [re.match(r"\d*", str(one.result))[0] for one in (base, arm)]  # type: ignore[index]
        said += [f"Rows: {rows[0]} against {rows[1]}."] * (finding.same_result is False and all(rows))
    if base.plan and arm.plan:
        said.append("Same plan." if finding.same_plan else f"The plans: {base.plan}; against {arm.plan}.")
    read = [group.counters(one).get("rows read") for one in (0, index)]
    if read[0] is not None and read[1] is not None and finding.verdict in ("slower", "faster"):
        said.append(f"Rows read: {read[0]:,.0f} against {read[1]:,.0f}.")
    return " ".join([*said, *filter(None, [finding.reason])])
