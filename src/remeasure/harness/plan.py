"""The arms of a comparison, with what runs each, and how what they show enters the record."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.findings.record import anonymous
from remeasure.measure import schedules
from remeasure.measure.samples import Arm, Group, Round
from remeasure.servers.server import Server
from remeasure.servers.sql_client import error_code
from remeasure.workloads.base import VARIES, Sampler, Subject, Workload
from remeasure.workloads.configured import Configured


@dataclass(frozen=True)
class Pairing:
    """A group, with what it takes to run each of its arms."""

    group: Group
    cells: list[tuple[Any, Configured]]  # Servers, or tools.


@dataclass(frozen=True)
class Rules:
    rounds: int
    seconds: float  # For each group in each round.
    same_results: bool = True
    most_passes: int = schedules.MOST_PASSES
    survive_errors: bool = False  # Whether a statement that fails is noted, and the others go on.

    @contextlib.contextmanager
    def noting_faults(self, arm: Arm) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            arm.not_run = str(error)
        except RunFailed as error:
            # Codes from 2000 to 2999 are the client's: the server is gone, and the other arms with it.
            code = error_code(error)
            if not (self.survive_errors and isinstance(code, int)):
                raise
            if code // 1000 == 2:
                raise RunFailed(f"{error}. It went away in {arm.label}: {arm.workload[:200]}") from error
            arm.not_run, arm.failed = str(error), True


def pair(on: Sequence[Subject], arms: Mapping[str, Workload], at: float | str | None, twins: "Twins") -> Pairing:
    """Every arm on each of these servers, and the first arm again as the control."""
    wanted = [(server, label) for server in on for label in arms if Configured.of(arms[label]).runs_on(server)]
    if not any(server is on[0] for server, _ in wanted):
        raise BadInput(f"No arm runs on {on[0].name}.")
    cells, described = [], []
    for server, label in wanted:
        configured = Configured.of(arms[label])
        arm = Arm(label=label, server=server.name, workload=str(configured))
        try:
            server = configured.settle_on(server) if isinstance(server, Server) else server
            arm.evidence = configured.evidence
        except Unavailable as error:
            arm.not_run = anonymous(str(error))
        described.append(arm)
        cells.append((server, configured))
    control = twins.of(*cells[0])
    return Pairing(Group(at=at, arms=[*described, described[0].model_copy(update={"twin": True})]), [*cells, control])


@dataclass
class Twins:
    """The servers of a comparison's controls. Between servers the control is a server too, as two starts differ."""

    together: bool
    made: dict[Server, Server] = field(default_factory=dict)

    def of(self, subject: Subject, workload: Configured) -> tuple[Subject, Configured]:
        # Every whole trial has a server of its own anyway.
        if isinstance(subject, Server) and workload.schedule != "trials" and (self.together or workload.within):
            if subject not in self.made:
                self.made[subject] = subject.twin()
            return self.made[subject], workload
        return subject, workload


def note(arm: Arm, attached: Sampler) -> dict[str, float]:
    """Add what this round showed to the arm. Returns its counters."""
    arm.result = attached.result if arm.result in (None, attached.result) else VARIES
    plans = dict.fromkeys(filter(None, [*(arm.plan or "").split(" | "), attached.plan]))
    arm.plan = " | ".join(plans) or None
    arm.explain = getattr(attached, "explain", None)
    return attached.counters()


def keep(group: Group, taken: Round, counted: Mapping[int, Mapping[str, float]]) -> None:
    for name in sorted({name for counts in counted.values() for name in counts}):
        taken.counters[name] = [counted.get(index, {}).get(name) for index in range(len(group.arms))]
    group.rounds.append(taken)
