"""Judge one of the user's statements on one server against the same statement on a base server."""

import re

from remeasure.findings import verdicts
from remeasure.findings.record import Finding, Samples, anonymous
from remeasure.harness.plan import PlannedArm
from remeasure.servers import sql_text
from remeasure.upgrade.timing import TimedStatement

_NONDETERMINISTIC_FUNCTION = re.compile(r"\b(RAND|UUID|UUID_SHORT|SYSDATE|CONNECTION_ID)\s*\(", re.I)


def judge(statement: TimedStatement, *, base: int, other: int, where: str, comparisons: int) -> Finding:
    """Compare the time, result and plan of two arms, given by their indexes.

    `where` locates the statement in the user's file. `comparisons` is the number of such findings in the run,
    which widens the interval that a difference must clear.
    """
    group = statement.group
    arms = group.arms[base], group.arms[other]
    finding = Finding(claim=statement.name, subject=arms[1].recorded.server, verdict="failed", observed=where)
    if not_timed := [arm for arm in arms if not arm.can_run]:
        if any(arm.error for arm in not_timed):
            reasons = " And on ".join(f"{reason}." for reason in dict.fromkeys(map(why_not_timed, not_timed)))
            finding.reason = anonymous(f"{where}, on {reasons}")
        else:
            finding.verdict, finding.reason = "not-run", anonymous(why_not_timed(not_timed[0]))
        return finding

    measured = group.recorded.ratio(other, base)
    finding.verdict = verdicts.outcome(measured, comparisons)
    finding.ratio, finding.low, finding.high = measured.value, measured.low, measured.high
    finding.samples = Samples(
        measurement=statement.measurement, group=statement.index, numerator=other, denominator=base
    )
    # The A/A control is a second witness of what the base server does.
    witnesses = [
        [copy for copy in group.arms if copy.can_run and copy.recorded.server == arm.recorded.server] for arm in arms
    ]
    finding.same_result = _have_same_result(*witnesses)

    base_plans, other_plans = ({plan for arm in side for plan in arm.plans} for side in witnesses)
    share_a_plan = not base_plans.isdisjoint(other_plans)
    if base_plans and other_plans:
        finding.stable_plan = len(base_plans) == len(other_plans) == 1
        finding.same_plan = None if share_a_plan and not finding.stable_plan else share_a_plan
    if share_a_plan and not finding.stable_plan:
        finding.verdict = "inconclusive"
        finding.reason = "The plan is unstable: it flips between starts of one server, so no release is to blame."
    elif finding.verdict == "inconclusive" and verdicts.outcome(measured) != "inconclusive":
        finding.reason = (
            f"Among {comparisons} comparisons, chance alone could give this ratio. "
            "Use more rounds, or time the statement by itself."
        )
    elif finding.verdict == "inconclusive":
        finding.reason = verdicts.why_undecided("direction", 1, measured)
    return finding


def why_not_timed(arm: PlannedArm) -> str:
    """Return the reason why an arm has no samples. A server's error comes without the statement that caused it."""
    return arm.error.summary if arm.error else str(arm.recorded.not_run)


def _have_same_result(base: list[PlannedArm], other: list[PlannedArm]) -> bool | None:
    """Return whether two servers gave the same result, or None if chance could explain the difference."""
    base_results, other_results = ({result for arm in side for result in arm.results} for side in (base, other))
    if len(base_results) > 1 or len(other_results) > 1:
        return None
    if base_results == other_results:
        return True
    if len({result.determined_part for result in base_results | other_results}) == 1:
        return None
    return None if _NONDETERMINISTIC_FUNCTION.search(sql_text.without_literals(base[0].recorded.workload)) else False
