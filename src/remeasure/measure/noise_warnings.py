"""Reasons to distrust a measurement. Each gives a number, then a remedy."""

import math
from collections.abc import Iterator

from remeasure.measure.intervals import Interval
from remeasure.measure.machine import Usage
from remeasure.measure.samples import Group, Measurement, Schedule

_MOST_STEAL = 0.02
_SHORTEST = {"alternation": 200e-6, "slices": 0, "trials": 200e-6}
_MOST_CLIENT = 0.5


def find(measurement: Measurement, usage: Usage) -> list[str]:
    found = list(_about_machine(usage))
    if measurement.pinned_to is None:
        found.append(
            "The servers could not be held to the client's CPU, which can change a short statement's time "
            "twofold between starts. Name releases, and use --runtime local on Linux."
        )
    for group in measurement.groups:
        found += _about_group(group, measurement.where(group), measurement.schedule)
    return found


def _about_machine(usage: Usage) -> Iterator[str]:
    if usage.steal > _MOST_STEAL:
        yield (
            f"The hypervisor gave {usage.steal:.0%} of the CPU time to others. "
            "Run at a quieter hour, or on a machine with cores of its own."
        )
    if usage.swapped_bytes > 1 << 20:
        yield f"The machine swapped {usage.swapped_bytes >> 20:,} MB. Free some memory, or name fewer servers."


def _about_group(group: Group, where: str, schedule: Schedule) -> Iterator[str]:
    timed = [index for index, arm in enumerate(group.arms) if not (arm.not_run or arm.twin)]
    if not timed:
        return
    first = group.arms[timed[0]]
    if (control := group.control()) and _clearly_off(control, 1, by=1.02):
        yield (
            f"On {first.server}{where}, two identical arms differed by {abs(control.value - 1):.1%}. "
            "Distrust differences of that size, and run again on a quieter machine."
        )
    for index in timed:
        arm = group.arms[index]
        counted = group.counters(index)
        is_statement = schedule == "alternation" or "temporary files" in counted  # Not a mean over many.
        if is_statement and (seconds := group.time(index).value) < _SHORTEST[schedule]:
            yield (
                f"On {arm.server}{where}, {arm.label!r} took {seconds * 1e6:.0f} µs, much of it the round trip, "
                "so its ratios are too near 1. Use more rows."
            )
        client, server = counted.get("client CPU seconds"), counted.get("CPU seconds")
        if client and server and (share := client / (client + server)) > _MOST_CLIENT:
            yield (
                f"On {arm.server}{where}, the client of {arm.label!r} used {share:.0%} of the CPU, which hides "
                "differences in the server. Compare the server's CPU time, or use heavier statements."
            )
        paired, totals = group.ratio(index, timed[0]), group.ratio_of_totals(index, timed[0])
        if _clearly_off(totals, paired.value, by=1.1):
            base = repr(first.label) + f" on {first.server}" * (first.server != arm.server)
            yield (
                f"On {arm.server}{where}, {arm.label!r} over {base} is {paired.value:.2f} by the median "
                f"but {totals.value:.2f} by total time, so one of them stalls now and then. See the record's samples."
            )


def _clearly_off(interval: Interval, expected: float, by: float) -> bool:
    """Whether the whole interval lies more than a factor `by` from what is expected."""
    if interval.low is None or interval.high is None:
        return False
    return max(math.log(interval.low / expected), math.log(expected / interval.high)) > math.log(by)
