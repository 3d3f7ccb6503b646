"""The search behind `bisect`: find the neighbouring releases between which a statement changed. It starts no server."""

import itertools
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from remeasure.findings.record import Finding

Span = tuple[int, int]  # The positions of an older and a newer release in the list of releases.
Phase = Literal["search", "confirmation"]
# Times the named statements on the releases at these positions, side by side.
# For each position and the next, it returns a finding for each statement that ran on either.
Compare = Callable[[Sequence[int], Sequence[str], Phase], Mapping[Span, Sequence[Finding]]]


@dataclass
class Steps:
    """The findings from fresh comparisons of neighbouring releases, by statement and then by release."""

    confirmed: list[Finding] = field(default_factory=list)
    undecided: list[Finding] = field(default_factory=list)  # A step in time was neither shown nor ruled out.


def find_steps(releases: int, statements: Sequence[str], compare: Compare, *, least: float, every: bool) -> Steps:
    """Halve each range in which a step cannot be ruled out, and confirm each step by a fresh comparison.

    A change in time is a step from a factor of `least`. With `every`, all neighbours are compared, which also finds
    a change that a later release undid.
    """
    ranges = itertools.pairwise(range(releases)) if every else [(0, releases - 1)]
    queue = deque((span, statements) for span in ranges)
    confirmations: list[tuple[Span, Finding]] = []
    while queue:
        (oldest, newest), names = queue.popleft()
        positions = sorted({oldest, (oldest + newest) // 2, newest})
        for span, findings in compare(positions, names, "search").items():
            suspects = [finding.claim for finding in findings if _may_be_step(finding, least)]
            if suspects and span[1] - span[0] > 1:
                queue.appendleft((span, suspects))
            elif suspects:
                confirmations += [(span, finding) for finding in compare(span, suspects, "confirmation")[span]]

    steps = Steps()
    for _, finding in sorted(confirmations, key=lambda pair: (statements.index(pair[1].claim), pair[0])):
        if _is_step(finding, least):
            steps.confirmed.append(finding)
        elif _may_be_step(finding, least):
            steps.undecided.append(finding)
    return steps


def _is_step(finding: Finding, least: float) -> bool:
    """A statement that fails on one side only has no ratio, and that is a step too."""
    if finding.ratio is None or False in (finding.same_plan, finding.same_result):
        return True
    return finding.verdict in ("slower", "faster") and max(finding.ratio, 1 / finding.ratio) >= least


def _may_be_step(finding: Finding, least: float) -> bool:
    if finding.ratio is None or _is_step(finding, least):
        return True
    return max(finding.high or finding.ratio, 1 / (finding.low or finding.ratio)) >= least
