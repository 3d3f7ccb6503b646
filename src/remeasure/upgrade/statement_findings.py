"""Findings about a user's own workload: one server against another."""

import re

from remeasure.findings import verdicts
from remeasure.findings.record import Finding, Samples, anonymous
from remeasure.measure.samples import Arm, Group, Measurement
from remeasure.servers import sql_text
from remeasure.workloads.base import VARIES

_BY_CHANCE = re.compile(r"\b(RAND|UUID|UUID_SHORT|SYSDATE|CONNECTION_ID)\s*\(", re.I)


def of_pair(measurement: Measurement, index: int, later: int, base: int, where: str, among: int) -> Finding:
    """Of two arms of one group. `where` places the statement in the user's file, and `among` counts the pairs."""
    group = measurement.groups[index]
    first, arm = group.arms[base], group.arms[later]
    finding = Finding(claim=str(group.at), subject=arm.server, verdict="failed", observed=where)
    if reasons := [one.not_run for one in (first, arm) if one.not_run]:
        finding.verdict = "failed" if first.failed or arm.failed else "not-run"
        said = " And on ".join(reason.partition(", in: ")[0] + "." for reason in dict.fromkeys(reasons))
        finding.reason = anonymous(f"{where}, on {said}" if finding.verdict == "failed" else reasons[0])
        return finding
    measured = group.ratio(later, base)
    finding.verdict = verdicts.outcome(measured, among)
    finding.ratio, finding.low, finding.high = measured.value, measured.low, measured.high
    finding.samples = Samples(measurement=measurement.title, group=index, numerator=later, denominator=base)
    finding.same_result = _same_result(group, first, arm)
    plans = [_plans(group, one) for one in (first, arm)]
    if all(plans):
        finding.stable_plan = all(len(each) == 1 for each in plans)
        finding.same_plan = plans[0] == plans[1] if finding.stable_plan or not plans[0] & plans[1] else None
    if finding.stable_plan is False and plans[0] & plans[1]:
        finding.verdict = "inconclusive"
        finding.reason = "Its plan is unstable: it flips between starts of one server, so no release is to blame."
    elif finding.verdict == "inconclusive" and verdicts.outcome(measured) != "inconclusive":
        finding.reason = f"Among {among} comparisons, chance could give that. Use more rounds, or time it alone."
    elif finding.verdict == "inconclusive":
        finding.reason = verdicts.why_undecided("direction", 1, measured)
    return finding


def _copies(group: Group, arm: Arm) -> list[Arm]:
    """With its twin, if it has one."""
    return [one for one in group.arms if one.server == arm.server and not one.not_run]


def _same_result(group: Group, one: Arm, other: Arm) -> bool | None:
    results = [{copy.result for copy in _copies(group, arm)} for arm in (one, other)]
    if any(VARIES in each or len(each) > 1 for each in results):
        return None
    if one.result == other.result:
        return True
    decided = {str(arm.result).partition("/")[0] for arm in (one, other)}
    return None if len(decided) == 1 or _BY_CHANCE.search(sql_text.without_literals(one.workload)) else False


def _plans(group: Group, arm: Arm) -> set[str]:
    return {plan for copy in _copies(group, arm) if copy.plan for plan in copy.plan.split(" | ")}
