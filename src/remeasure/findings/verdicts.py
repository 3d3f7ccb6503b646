"""How an interval becomes a verdict. In each table, the first row that fits decides."""

import math

from remeasure.findings.claims import Kind, Verdict
from remeasure.findings.record import Outcome
from remeasure.measure.intervals import Interval, over_rounds

_NEGLIGIBLE = 0.02
_MOST_ROUNDS = 200

Table = list[tuple[bool, Verdict]]


def decide(kind: Kind, threshold: float, measured: Interval) -> Verdict:
    """`threshold` is the published ratio of a `size`, the least of a `direction`, or the tolerance of a `same`."""
    ratio, low, high = measured.value, measured.low, measured.high
    if low is None or high is None:
        return "inconclusive"
    table = {"size": _size, "direction": _direction, "same": _same}[kind](threshold, ratio, low, high)
    return next((verdict for fits, verdict in table if fits), "inconclusive")


def outcome(measured: Interval, among: int = 1) -> Outcome:
    """For a user's own comparison, where the ratio is a later server's time over the first's.

    `among` several, a difference must be more than negligible in an interval that allows for their number.
    """
    verdict = decide("direction", 1, measured)
    if among > 1 and verdict in ("holds", "overturned"):
        wide = over_rounds(measured.rounds, comparisons=among)
        if decide("same", 1 + _NEGLIGIBLE, wide) != "overturned":
            return "inconclusive"
    outcomes: dict[Verdict, Outcome] = {"holds": "slower", "overturned": "faster", "gone": "same"}
    return outcomes.get(verdict, "inconclusive")


def why_undecided(kind: Kind, threshold: float, measured: Interval) -> str:
    """About how many rounds would decide it, were the mean and the spread to stay as they are."""
    taken = len(measured.rounds)
    if taken < 2:
        return "One round gives no interval. Use at least 4."
    for rounds in range(taken + 1, _MOST_ROUNDS + 1):
        if decide(kind, threshold, over_rounds(measured.rounds, projected_rounds=rounds)) != "inconclusive":
            return f"About {rounds} rounds would decide it; this run had {taken}."
    return f"It lies so near the line between two verdicts that {_MOST_ROUNDS} rounds would not decide it."


def _size(published: float, ratio: float, low: float, high: float) -> Table:
    half = math.sqrt(published)  # Half the effect on a log scale, as its square is twice the effect.
    negligible = min(_NEGLIGIBLE, half - 1)
    return [
        (low >= 1 - negligible and high <= 1 + negligible, "gone"),
        (high < 1, "overturned"),
        (low > published**2, "stronger"),
        (low > 1 and ratio >= half, "holds"),
        (low > 1 and high < published, "weaker"),
        (0.8 < low <= 1 and high < min(half, 1.25), "gone"),
    ]


def _direction(least: float, ratio: float, low: float, high: float) -> Table:
    return [
        (low >= 1 - _NEGLIGIBLE and high <= 1 + _NEGLIGIBLE, "gone"),
        (high < 1, "overturned"),
        (low > least, "holds"),
        (low > 1 and high < least, "weaker"),
        (0.8 < low <= 1 and high < min(least, 1.25), "gone"),
    ]


def _same(tolerance: float, ratio: float, low: float, high: float) -> Table:
    return [
        (low >= 1 / tolerance and high <= tolerance, "holds"),
        (high < 1 / tolerance or low > tolerance, "overturned"),
    ]
