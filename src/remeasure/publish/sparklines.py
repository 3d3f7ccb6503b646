"""A finding's history as a small figure. A book has hundreds, so they are drawn without matplotlib."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from remeasure.display import words
from remeasure.findings.record import Finding
from remeasure.regression import wording
from remeasure.regression.history import Point

LEFT, RIGHT = 74, 352
_TOP, _BOTTOM = 10, 80
_MARGIN = 1.06
_FACTS = {"holds": 14, "overturned": 36}


@dataclass(frozen=True)
class Drawing:
    bottom: int
    bars: str  # Each of these three is a path.
    dots: str
    marks: str
    thickness: float
    ticks: list[tuple[float, str]]
    accepted: tuple[float, float] | None  # The top and the height of the accepted interval.
    events: list[str]
    alt: str


def draw(points: Sequence[Point], accepted: Finding | None) -> Drawing:
    span = (points[-1].started - points[0].started).total_seconds()
    shares = ((point.started - points[0].started).total_seconds() / span if span else 0.5 for point in points)
    xs = [f"{LEFT + 8 + share * (RIGHT - LEFT - 16):.1f}" for share in shares]
    ratios = [point.ratio for point in points if point.ratio]
    band, bars = None, ""
    if len(ratios) == len(points):
        # One night's wide interval would flatten all the others, so the axis takes in the typical one.
        widths = sorted(point.high / point.low for point in points if point.low and point.high) or [1]
        room = _MARGIN * min(2, math.sqrt(widths[len(widths) // 2]))
        least, most, bottom = min(ratios) / room, max(ratios) * room, _BOTTOM

        def y(ratio: float) -> float:
            share = math.log(most / ratio) / math.log(most / least)
            return round(_TOP + (_BOTTOM - _TOP) * min(1, max(0, share)), 1)

        ys = [y(ratio) for ratio in ratios]
        bars = "".join(f"M{x} {y(p.low)}V{y(p.high)}" for x, p in zip(xs, points, strict=True) if p.low and p.high)
        ticks = [(y(tick), f"{words.ratio(tick)}×") for tick in (least, math.sqrt(least * most), most)]
        if accepted and accepted.low and accepted.high:
            band = y(accepted.high), round(y(accepted.low) - y(accepted.high), 1)
    else:
        ys, bottom = [_FACTS.get(point.verdict, 25) for point in points], 46
        ticks = [(place, verdict) for verdict, place in _FACTS.items()]
    marks, events = [], []
    for x, (earlier, point) in zip(xs[1:], itertools.pairwise(points), strict=True):
        said = [new for old, new in ((earlier.release, point.release), (earlier.machine, point.machine)) if old != new]
        if said:
            marks.append(f"M{x} 2V{bottom}")
            events.append(f"{words.day(point.started)}: {'; '.join(said)}")
    dots = "".join(f"M{x} {place}h0" for x, place in zip(xs, ys, strict=True))
    ends = [f"{words.day(point.started)}: {wording.value(point)}" for point in dict.fromkeys([points[0], points[-1]])]
    alt = f"{words.count(len(points), 'run')}. {'. '.join(ends)}."
    return Drawing(bottom, bars, dots, "".join(marks), max(0.6, min(2, 60 / len(points))), ticks, band, events, alt)
