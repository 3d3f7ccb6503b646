"""The content of the report of `compare` and `bisect`, built from a record. What would do harm comes first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from remeasure.display import words
from remeasure.findings.record import Finding, Record
from remeasure.measure.intervals import Interval
from remeasure.measure.samples import Group
from remeasure.workloads import digests

_NOT_COVERED = (
    "Each statement ran alone, on data that was loaded afresh. "
    "This says nothing of concurrency, replication, authentication or the upgrade in place."
)
_MAX_STATEMENTS_UNFOLDED = 10
_MUCH_SLOWER = 1.25
_MAX_HEADING_LENGTH = 150
_RESULT_SENTENCES = {
    True: "Same result.",
    False: "The results differ.",
    None: "The results may differ by chance, in rows that the SQL leaves open, or because it asks about the server.",
}


class Category(Enum):
    """The sections of a comparison's report, in order, with their headings. A statement goes in the first that fits."""

    FAILS = "Statements that now fail"
    RESULT_CHANGED = "Results that changed"
    SLOWER = "Slowdowns, by the time that they add"
    PERHAPS_SLOWER = "Perhaps much slower, but not shown to be"
    UNSTABLE_PLAN = "Unstable plans"
    PLAN_CHANGED = "Another plan, and no slowdown shown"
    FASTER = "Faster"
    UNCHANGED = "No difference shown"
    NOT_COMPARED = "Not compared"


_HARMFUL = (Category.FAILS, Category.RESULT_CHANGED, Category.SLOWER)
_FOLDED_WHEN_MANY = (Category.FASTER, Category.UNCHANGED, Category.NOT_COMPARED)


@dataclass(frozen=True)
class ServerDetail:
    """A statement's counters and EXPLAIN output on one server."""

    server: str
    counters: dict[str, float]
    explain: str


@dataclass(frozen=True)
class Entry:
    """All that the report says about one statement."""

    name: str
    location: str  # Its line in the user's file, with its share of a log's time.
    statement: str
    rows: list[tuple[str, str, str, str]]  # For each server: its name, the time, the verdict and any remarks.
    details: list[ServerDetail]

    @property
    def heading(self) -> str:
        ellipsis = "…" if len(self.statement) > _MAX_HEADING_LENGTH else ""
        return f"{self.name}: {self.statement[:_MAX_HEADING_LENGTH]}{ellipsis}"


@dataclass(frozen=True)
class Section:
    """The entries under one heading. A folded section is left out on the terminal, and collapsed on the page."""

    heading: str
    entries: list[Entry]
    is_folded: bool


@dataclass(frozen=True)
class Report:
    """The report in reading order. The settings that differ are shown between its two lists of sections."""

    headline: list[str]
    harmful: list[Section]
    others: list[Section]
    notes: list[str]


def build(record: Record) -> Report:
    """Return the report on a finished run of `compare` or `bisect`."""
    return _bisect_report(record) if record.chapter == "bisect" else _compare_report(record)


def step_subject(releases: Iterable[str]) -> str:
    """Return the `subject` under which a record stores a step between releases."""
    return "..".join(releases)


def group_of(record: Record, finding: Finding) -> Group:
    """Return the last group that timed a finding's statement. For a step, it is one of just those two releases."""
    groups = [group for each in record.measurements for group in each.groups if group.at == finding.claim]
    of_step = [group for group in groups if step_subject(arm.server for arm in group.arms[:-1]) == finding.subject]
    return (of_step or groups)[-1]


def _bisect_report(record: Record) -> Report:
    if not record.findings:
        return Report(["No step was found in time, plan or result.", *record.notes], [], [], [_NOT_COVERED])
    steps = Section("Steps", [_entry(record, [finding]) for finding in record.findings], is_folded=False)
    return Report([*map(_describe_step, record.findings), *record.notes], [steps], [], [_NOT_COVERED])


def _compare_report(record: Record) -> Report:
    by_statement: dict[str, list[Finding]] = {finding.claim: [] for finding in record.findings}
    for finding in sorted(record.findings, key=lambda finding: -_added_time(record, finding)):
        by_statement[finding.claim].append(finding)
    by_category: dict[Category, list[list[Finding]]] = {category: [] for category in Category}
    for findings in by_statement.values():
        worst = min((_category(record, finding) for finding in findings), key=list(Category).index)
        by_category[worst].append(findings)
    by_category[Category.SLOWER].sort(key=lambda findings: -_added_time(record, findings[0]))

    harmful, others = list[Section](), list[Section]()
    for category, statements in by_category.items():
        if statements:
            is_folded = len(by_statement) > _MAX_STATEMENTS_UNFOLDED and category in _FOLDED_WHEN_MANY
            section = Section(category.value, [_entry(record, findings) for findings in statements], is_folded)
            (harmful if category in _HARMFUL else others).append(section)
    return Report(list(_headline(record)), harmful, others, [*record.notes, _NOT_COVERED])


def _category(record: Record, finding: Finding) -> Category:
    if finding.ratio is None:
        ran_on_base = not group_of(record, finding).arms[0].not_run
        return Category.FAILS if finding.verdict == "failed" and ran_on_base else Category.NOT_COMPARED
    if finding.same_result is False:
        return Category.RESULT_CHANGED
    if finding.verdict == "slower":
        return Category.SLOWER
    if finding.stable_plan is False:
        return Category.UNSTABLE_PLAN
    if (finding.low or 0) > _MUCH_SLOWER:
        return Category.PERHAPS_SLOWER
    if finding.same_plan is False:
        return Category.PLAN_CHANGED
    return Category.FASTER if finding.verdict == "faster" else Category.UNCHANGED


def _headline(record: Record) -> Iterator[str]:
    for subject in dict.fromkeys(finding.subject for finding in record.findings):
        findings = [finding for finding in record.findings if finding.subject == subject]
        categories = [_category(record, finding) for finding in findings]
        not_compared = categories.count(Category.NOT_COMPARED)
        slower = sum(finding.verdict == "slower" for finding in findings)
        sentences = [
            f"On {subject}, of {words.count(len(findings) - not_compared, 'statement')} that "
            f"{record.servers[0].name} ran: {categories.count(Category.FAILS)} failed, "
            f"{categories.count(Category.RESULT_CHANGED)} gave another result, and {slower} proved slower."
        ]
        if perhaps_slower := categories.count(Category.PERHAPS_SLOWER):
            sentences.append(f"Another {perhaps_slower} may be much slower, which more rounds would decide.")
        if not_compared:
            sentences.append(f"Another {not_compared} could not be compared.")
        yield " ".join(sentences)
        if weighted := [(finding.weight, finding.ratio) for finding in findings if finding.weight and finding.ratio]:
            mean = sum(weight * ratio for weight, ratio in weighted) / sum(weight for weight, _ in weighted)
            yield f"Weighted as in the log, the timed statements take about {mean:.2f} times as long on {subject}."


def _describe_step(finding: Finding) -> str:
    changes = []
    if finding.ratio is None:
        changes.append("it began or ceased to fail")
    if finding.same_result is False:
        changes.append("its result changed")
    if finding.same_plan is False:
        changes.append("its plan changed")
    if finding.ratio and finding.verdict in ("slower", "faster"):
        changes.append(f"it takes {words.interval(Interval(finding.ratio, finding.low, finding.high))} times as long")
    return f"{finding.claim}, at {finding.subject}: {words.listing(changes)}."


def _added_time(record: Record, finding: Finding) -> float:
    """Return what a slowdown adds: a share of the log's time or, without a log, the seconds of one execution."""
    if finding.ratio is None:
        return 0
    return (finding.ratio - 1) * (finding.weight or group_of(record, finding).time(0).value)


def _entry(record: Record, findings: list[Finding]) -> Entry:
    first, group = findings[0], group_of(record, findings[0])
    *arms, _ = group.arms  # The last arm is the A/A control.
    rows = [(arms[0].server, _time(group, 0), "", "the base")]
    for index, arm in enumerate(arms[1:], start=1):
        finding = next((finding for finding in findings if finding.subject == arm.server), first)
        rows.append((arm.server, _time(group, index), words.verdict(finding), _remarks(record, finding, group, index)))
    if control := group.control():
        remark = f"{words.interval(control)}: the base against a second copy of itself"
        rows.append(("control", _time(group, len(arms)), "", remark))
    details = [ServerDetail(arm.server, group.counters(index), arm.explain or "") for index, arm in enumerate(arms)]
    weight = f", {words.number(100 * first.weight, 2)} % of the logged time" if first.weight else ""
    return Entry(first.claim, f"{first.observed or ''}{weight}", arms[0].workload, rows, details)


def _time(group: Group, index: int) -> str:
    return "" if group.arms[index].not_run else words.duration(group.time(index).value)


def _remarks(record: Record, finding: Finding, group: Group, index: int) -> str:
    """Return the sentences on how one server's time, result and plan stand to the base's."""
    if finding.ratio is None:
        return finding.reason or ""
    base, arm = group.arms[0], group.arms[index]
    remarks = [f"{words.interval(Interval(finding.ratio, finding.low, finding.high))} times the base's time."]
    if record.parameters.get("sysbench"):
        if finding.same_result is False:
            remarks.append("The tables held different rows.")
    else:
        remarks.append(_RESULT_SENTENCES[finding.same_result])
        base_rows, rows = digests.stored_count(base.result), digests.stored_count(arm.result)
        if finding.same_result is False and None not in (base_rows, rows):
            remarks.append(f"Rows: {base_rows} against {rows}.")
    if base.plan and arm.plan:
        remarks.append("Same plan." if finding.same_plan else f"The plans: {base.plan}; against {arm.plan}.")
    base_read, read = (group.counters(side).get("rows read") for side in (0, index))
    if base_read is not None and read is not None and finding.verdict in ("slower", "faster"):
        remarks.append(f"Rows read: {base_read:,.0f} against {read:,.0f}.")
    if finding.reason:
        remarks.append(finding.reason)
    return " ".join(remarks)
