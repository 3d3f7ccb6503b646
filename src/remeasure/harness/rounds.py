"""Carry out a comparison: fresh servers for every round, and paired samples within it."""

import contextlib
import functools
import random
import secrets
import statistics
from collections.abc import Sequence

from remeasure import progress
from remeasure.errors import BadInput, RunFailed
from remeasure.harness import trials
from remeasure.harness.plan import Pairing, Rules, keep, note
from remeasure.harness.trial_order import shuffled
from remeasure.measure import cpu_affinity, noise_warnings, schedules
from remeasure.measure.machine import Usage
from remeasure.measure.samples import Arm, Measurement, Round
from remeasure.programs import locks
from remeasure.servers import server as servers
from remeasure.servers.server import Server
from remeasure.workloads.base import VARIES, Sampler


def measure(title: str, pairings: Sequence[Pairing], rules: Rules, swept: str | None = None) -> Measurement:
    kinds = {(workload.schedule, workload.repeats) for pairing in pairings for _, workload in pairing.cells}
    if len(kinds) != 1:
        raise BadInput("A comparison needs servers, and arms that all read or all write, and are all of one kind.")
    groups = [pairing.group for pairing in pairings]
    measurement = Measurement(
        title=title, schedule=kinds.pop()[0], seed=secrets.randbits(32), swept=swept, groups=groups
    )
    taker = _Taker(measurement, pairings, rules)
    for pairing in pairings:
        for arm, (_, workload) in zip(pairing.group.arms, pairing.cells, strict=True):
            with rules.noting_faults(arm):
                workload.fetch()
    for error in servers.prepare(taker.servers).values():
        raise error
    with locks.machine_lock(measuring=True):
        before = Usage.now()
        try:
            for number in range(1, rules.rounds + 1):
                progress.report(f"{title} Round {number} of {rules.rounds}")
                taker.take_round()
                if rules.same_results:
                    _require_equal_results(measurement)
        finally:
            servers.stop(taker.servers)
        measurement.warnings = noise_warnings.find(measurement, Usage.now() - before)
    return measurement


class _Taker:
    def __init__(self, measurement: Measurement, pairings: Sequence[Pairing], rules: Rules) -> None:
        self._measurement, self._pairings, self._rules = measurement, pairings, rules
        self._shuffler = random.Random(measurement.seed)
        cells = [c for one in pairings for c, arm in zip(one.cells, one.group.arms, strict=True) if not arm.not_run]
        self.servers = list(dict.fromkeys(subject for subject, _ in cells if isinstance(subject, Server)))

    def take_round(self) -> None:
        pairings = shuffled(self._pairings, self._shuffler)
        if self._measurement.schedule == "trials":
            # A writing server needs its background threads, so each in turn has all the CPUs.
            self._measurement.pinned_to = cpu_affinity.allowed()
            trials.take_round(pairings, self._rules, self._shuffler)
            return
        # Which server starts first must not follow it from round to round.
        servers.start(shuffled(self.servers, self._shuffler))
        for server in self.servers:
            server.analyze()
        with cpu_affinity.pinned([server.pid for server in self.servers]) as cpus:
            self._measurement.pinned_to = cpus
            for pairing in pairings:
                self._side_by_side(pairing)

    def _side_by_side(self, pairing: Pairing) -> None:
        one_pass = sum(workload.slice or 0 for _, workload in pairing.cells)
        plan = schedules.sessions(max(1, round(self._rules.seconds / one_pass))) if one_pass else [None]
        taken, counted = zip(*(self._session(pairing, passes) for passes in plan), strict=True)
        joined = Round(
            order=[arm for one in taken for arm in one.order],
            microseconds=[time for one in taken for time in one.microseconds],
        )
        means = {
            index: {name: _mean([each[index][name] for each in counted]) for name in counts}
            for index, counts in counted[-1].items()
        }
        keep(pairing.group, joined, means)

    def _session(self, pairing: Pairing, passes: int | None) -> tuple[Round, dict[int, dict[str, float]]]:
        """Connect every arm, and take so many passes of slices, or alternate single executions."""
        arms = pairing.group.arms
        running: dict[int, Sampler] = {}
        with contextlib.ExitStack() as sessions:
            for index in shuffled(range(len(arms)), self._shuffler):
                server, workload = pairing.cells[index]
                if arms[index].not_run is None:
                    with self._rules.noting_faults(arms[index]):
                        arms[index].settings = arms[index].settings or workload.read_back(server)
                        running[index] = sessions.enter_context(workload.attach(server))
            steps = {index: functools.partial(self._step, arms[index], running[index]) for index in sorted(running)}
            if passes:
                taken = schedules.interleave(steps, passes, self._shuffler)
            else:
                taken = schedules.alternate(steps, self._rules.seconds, self._shuffler, most=self._rules.most_passes)
            return taken, {index: note(arms[index], running[index]) for index in running if not arms[index].not_run}

    def _step(self, arm: Arm, attached: Sampler) -> float | None:
        if arm.not_run is None:
            with self._rules.noting_faults(arm):
                return attached.step()
        return None


def _mean(counts: Sequence[float]) -> float:
    return counts[0] if len(counts) == 1 else float(f"{statistics.fmean(counts):.4g}")


def _require_equal_results(measurement: Measurement) -> None:
    first: dict[object, Arm] = {}
    for group in measurement.groups:
        for arm in group.arms:
            if arm.result == VARIES:
                raise RunFailed(f"{arm.server} gave two different results for: {arm.workload}")
            if arm.result is not None and (other := first.setdefault(group.at, arm)).result != arm.result:
                raise RunFailed(
                    f"{arm.label!r} on {arm.server} and {other.label!r} on {other.server} gave different results "
                    f"(rows:checksum {arm.result} and {other.result}), so their times cannot be compared."
                )
