"""One round of whole trials, for work that writes."""

import contextlib
import random
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from remeasure.harness import trial_order
from remeasure.harness.plan import Pairing, Rules, keep, note
from remeasure.measure.samples import Round
from remeasure.programs import cache, file_copies
from remeasure.servers import server as servers
from remeasure.servers.server import Server
from remeasure.workloads.configured import Configured

_LARGE_DATA = 512 << 20  # Copying it takes longer than a start, so more at once would only take more disk.


def take_round(pairings: Sequence[Pairing], rules: Rules, shuffler: random.Random) -> None:
    taken = [Round() for _ in pairings]
    counted: list[dict[int, dict[str, float]]] = [{} for _ in pairings]
    with contextlib.closing(_turns(pairings, shuffler)) as turns:
        for trial, subject in turns:
            pairing = pairings[trial.group]
            arm, (_, workload) = pairing.group.arms[trial.arm], pairing.cells[trial.arm]
            if arm.not_run is None:
                with rules.noting_faults(arm), workload.attach(subject) as attached:
                    taken[trial.group].add(trial.arm, attached.step())
                    counted[trial.group][trial.arm] = note(arm, attached)
                    arm.settings = arm.settings or workload.read_back(subject)
    for pairing, samples, counts in zip(pairings, taken, counted, strict=True):
        keep(pairing.group, samples, counts)


def _turns(
    pairings: Sequence[Pairing], shuffler: random.Random
) -> Generator[tuple[trial_order.Trial, Any], None, None]:
    """A few servers start together, which saves time. Each is idle outside its turn, or has been killed."""
    cells = [cell for pairing in pairings for cell in pairing.cells]
    for equipment in dict.fromkeys(workload.equipment for _, workload in cells if workload.equipment):
        equipment.renew()
    [repeats] = {workload.repeats for _, workload in cells}
    ours = [one for one, _ in cells if isinstance(one, Server) and not one.is_external]
    large = any(cache.size(one.prepared_data()) > _LARGE_DATA for one in ours)
    for batch in trial_order.arrange(_trials(pairings), 1 if large else trial_order.MOST_AT_ONCE, shuffler):
        subjects = [_fresh(*pairings[sitting[0].group].cells[sitting[0].arm]) for sitting in batch]
        running = {trial: subject for subject, sitting in zip(subjects, batch, strict=True) for trial in sitting}
        started = [subject for subject in subjects if isinstance(subject, Server)]
        try:
            servers.start(started)
            for server in started:
                server.analyze()
            for again in range(repeats):
                [order] = trial_order.arrange(running, len(batch), shuffler) if again else [batch]
                for sitting in order:
                    file_copies.sync_file_system(cache.folder())
                    yield from ((trial, running[trial]) for trial in sitting)
                    if repeats == 1 and running[sitting[0]] in started:
                        running[sitting[0]].stop()
        finally:
            servers.stop(started)


def _fresh(subject: Any, workload: Configured) -> Any:
    return subject.twin(workload.launch) if isinstance(subject, Server) else subject


def _trials(pairings: Sequence[Pairing]) -> Iterator[trial_order.Trial]:
    for group, pairing in enumerate(pairings):
        between = len({arm.server for arm in pairing.group.arms}) > 1
        for index, (arm, (server, workload)) in enumerate(zip(pairing.group.arms, pairing.cells, strict=True)):
            if arm.not_run is None and workload.shares_start:
                yield trial_order.Trial(group, index, arm.server, (server, workload.iops, arm.twin))
            elif arm.not_run is None:
                # The control of a comparison between servers must lie as far from its original as they do.
                apart = arm.twin and between and workload.repeats == 1
                yield trial_order.Trial(group, index, (group, arm.server, apart), index)
