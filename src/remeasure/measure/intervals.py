"""Compute a 95 % confidence interval from one value for each round."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """The geometric mean of the values in `rounds`, with its confidence bounds. A single round gives no bounds."""

    value: float
    low: float | None
    high: float | None
    rounds: tuple[float, ...] = ()


def over_rounds(values: Sequence[float], *, projected_rounds: int | None = None, comparisons: int = 1) -> Interval:
    """Return the geometric mean of the values, with a 95 % Student's t interval computed on their logarithms.

    `projected_rounds` projects the interval to that number of rounds with the same spread.
    `comparisons` applies the Bonferroni correction, so that this number of intervals all hold together 19 times in 20.
    """
    logs = [math.log(value) for value in values]
    centre = statistics.fmean(logs)
    if len(logs) < 2:
        return Interval(math.exp(centre), None, None, tuple(values))
    from scipy.special import stdtrit  # SciPy is slow to import, and the command line seldom needs it.

    count = projected_rounds or len(logs)
    margin = float(stdtrit(count - 1, 1 - 0.025 / comparisons)) * statistics.stdev(logs) / math.sqrt(count)
    margin = min(margin, 600)  # A larger margin could overflow math.exp.
    return Interval(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin), tuple(values))
