"""Raw samples as the record stores them, and the ratios that follow from them."""

import math
import statistics
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from remeasure.measure.intervals import Interval, over_rounds

Schedule = Literal["alternation", "slices", "trials"]
Evidence = Literal["measured", "modelled", "emulated"]


class StoredModel(BaseModel):
    """Part of a record. Keys that this release does not know are kept."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Arm(StoredModel):
    """One of the things compared."""

    label: str
    server: str
    twin: bool = False
    """Whether it is the control: a second copy of the arm with the same label and server.

    Where servers are compared with each other, it runs on a server of its own.
    """
    workload: str = ""
    settings: dict[str, str] | None = None
    """What the arm's own options set, as read back from the server."""
    evidence: Evidence = "measured"
    plan: str | None = None
    explain: str | None = None
    """For a user's own statement, the server's last EXPLAIN in full."""
    result: str | None = None
    """A checksum of what it returned or left behind, or "varies"."""
    not_run: str | None = None
    """Why it could not be timed."""
    failed: bool = False
    """Whether that was the server's error."""

    @model_serializer(mode="wrap")
    def _without_defaults(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A record has many arms, and most of their keys would say nothing."""
        fields = type(self).model_fields
        return {key: value for key, value in dump(self).items() if key not in fields or value != fields[key].default}


class Round(StoredModel):
    """What one fresh start gave. Samples come in passes, and a pass holds each timed arm once."""

    order: list[int] = Field(default_factory=list)
    """The arm of each sample, in the order taken."""
    microseconds: list[int | float] = Field(default_factory=list)
    """For one unit of work: an execution, or the mean statement of a slice."""
    counters: dict[str, list[float | None]] = Field(default_factory=dict)
    """For each counter, each arm's count for one unit of work."""

    def add(self, arm: int, seconds: float) -> None:
        microseconds = seconds * 1e6
        self.order.append(arm)
        self.microseconds.append(round(microseconds) if microseconds >= 1000 else float(f"{microseconds:.4g}"))

    def seconds(self, arm: int) -> list[float]:
        """An arm's samples, one for each pass."""
        return [time / 1e6 for index, time in zip(self.order, self.microseconds, strict=True) if index == arm]

    def ratio(self, numerator: int, denominator: int, counter: str | None = None) -> float:
        """The median of the paired ratios, which one stalled sample cannot move. Or the ratio of a counter."""
        if counter is not None:
            counts = self.counters[counter]
            return (counts[numerator] or math.nan) / (counts[denominator] or math.nan)
        pairs = zip(self.seconds(numerator), self.seconds(denominator), strict=True)
        return math.exp(statistics.median(math.log(above / below) for above, below in pairs))


class Group(StoredModel):
    """Arms that were paired with each other."""

    at: int | float | str | None = None
    """The swept value, or the name of a case."""
    arms: list[Arm]
    rounds: list[Round] = Field(default_factory=list)

    def ratio(self, numerator: int, denominator: int) -> Interval:
        return over_rounds([one.ratio(numerator, denominator) for one in self.rounds])

    def ratio_of_totals(self, numerator: int, denominator: int) -> Interval:
        return over_rounds([sum(r.seconds(numerator)) / sum(r.seconds(denominator)) for r in self.rounds])

    def time(self, arm: int) -> Interval:
        return over_rounds([statistics.median(one.seconds(arm)) for one in self.rounds])

    def counters(self, arm: int) -> dict[str, float]:
        """The median of each counter over the rounds."""
        counted: dict[str, list[float]] = {}
        for one in self.rounds:
            for name, counts in one.counters.items():
                if (count := counts[arm]) is not None:
                    counted.setdefault(name, []).append(count)
        return {name: statistics.median(counts) for name, counts in counted.items()}

    def find(self, label: str, server: str) -> int | None:
        keys = [(arm.label, arm.server, arm.twin) for arm in self.arms]
        return keys.index((label, server, False)) if (label, server, False) in keys else None

    def twins(self) -> tuple[int, int] | None:
        """The control and its original, if both were timed."""
        for index, arm in enumerate(self.arms):
            original = self.find(arm.label, arm.server)
            if arm.twin and original is not None and not (arm.not_run or self.arms[original].not_run):
                return index, original
        return None

    def control(self) -> Interval | None:
        """The twin's time over its original's. The truth is 1, so this is the run's noise."""
        return self.ratio(*twins) if (twins := self.twins()) else None


class Measurement(StoredModel):
    title: str
    schedule: Schedule
    seed: int
    swept: str | None = None
    """What differs between the groups of one server."""
    pinned_to: list[int] | None = None
    """The CPUs that the client and every server were held to."""
    groups: list[Group]
    warnings: list[str] = Field(default_factory=list)

    @property
    def is_curve(self) -> bool:
        """Whether its groups lie along a scale, rather than being named cases."""
        return self.swept is not None and not any(isinstance(group.at, str) for group in self.groups)

    def where(self, group: Group) -> str:
        """The words that place a group in a sentence."""
        if self.swept is None:
            return ""
        return f" at {self.swept} = {group.at:,}" if self.is_curve else f" for {group.at}"
