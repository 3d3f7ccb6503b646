"""The order of a round's whole trials, and which of their servers start together."""

import random
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

MOST_AT_ONCE = 8


@dataclass(frozen=True)
class Trial:
    """One arm of one group."""

    group: int
    arm: int
    neighbours: Hashable = field(compare=False)  # Trials with the same value run one after another.
    start: Hashable = field(compare=False)  # Among those, trials with the same value share one start of a server.


Sitting = list[Trial]  # The trials of one start.


def shuffled(items: Iterable[T], shuffler: random.Random) -> list[T]:
    listed = list(items)
    return shuffler.sample(listed, len(listed))


def arrange(trials: Iterable[Trial], at_once: int, shuffler: random.Random) -> Iterator[list[Sitting]]:
    """Batches of at most `at_once` sittings. All is shuffled, but neighbours stay together, to be paired closely."""
    blocks: dict[Hashable, dict[Hashable, Sitting]] = {}
    for trial in shuffled(trials, shuffler):
        blocks.setdefault(trial.neighbours, {}).setdefault(trial.start, []).append(trial)
    batch: list[Sitting] = []
    for block in shuffled(blocks.values(), shuffler):
        for done, sitting in enumerate(shuffled(block.values(), shuffler)):
            if batch and len(batch) + (1 if done else len(block)) > at_once:
                yield batch
                batch = []
            batch.append(sitting)
    if batch:
        yield batch
