"""What `Lab.compare` returns."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from remeasure.display import tables
from remeasure.errors import BadInput, unknown
from remeasure.findings import judging
from remeasure.findings.record import Samples
from remeasure.measure.intervals import Interval
from remeasure.measure.samples import Arm, Evidence, Measurement
from remeasure.workloads.base import Subject

At = float | str | None


@dataclass(frozen=True)
class Ratio:
    measurement: Measurement
    samples: Samples
    under: "Ratio | None" = None  # What it is divided by.
    axis: str | None = None  # If not that of the set that holds it.

    @property
    def at(self) -> At:
        return self.measurement.groups[self.samples.group].at

    @property
    def arms(self) -> tuple[Arm, Arm]:
        arms = self.measurement.groups[self.samples.group].arms
        return arms[self.samples.numerator], arms[self.samples.denominator]

    @property
    def servers(self) -> list[str]:
        return list(dict.fromkeys(arm.server for arm in self.arms))

    @property
    def subject(self) -> str:
        return " / ".join(self.servers)

    @property
    def not_run(self) -> str | None:
        return self.arms[0].not_run or self.arms[1].not_run or (self.under.not_run if self.under else None)

    @property
    def evidence(self) -> Evidence:
        if (self.samples.counter or "").startswith("modelled"):
            return "modelled"
        each = [*(arm.evidence for arm in self.arms), *([self.under.evidence] if self.under else [])]
        return next((evidence for evidence in each if evidence != "measured"), "measured")

    @property
    def measured(self) -> Interval | None:
        measurements = [self.measurement, *([self.under.measurement] if self.under else [])]
        return None if self.not_run else judging.interval(measurements, self.samples)

    def changed(self, **changes: object) -> "Ratio":
        return dataclasses.replace(self, samples=self.samples.model_copy(update=changes))

    def over(self, other: "Ratio") -> "Ratio":
        rounds = {len(one.measurement.groups[one.samples.group].rounds) for one in (self, other)}
        if len(rounds) > 1 or self.under or other.under:
            raise BadInput("Ratios can be divided once, and only by ratios of as many rounds.")
        return dataclasses.replace(self.changed(over=other.samples), under=other)


@dataclass(frozen=True)
class Ratios:
    """One time over another, for each server or pair of them. Pass it to `Lab.judge` or `Lab.show`."""

    _each: tuple[Ratio, ...]
    _axis: str
    _swept: str | None

    @property
    def frame(self) -> pd.DataFrame:
        """`subject`, the swept value `at`, `ratio` between `low` and `high`, and each of the `rounds`."""
        rows = [(r.subject, r.at, m.value, m.low, m.high, m.rounds) for r in self._each if (m := r.measured)]
        frame = pd.DataFrame(rows, columns=["subject", "at", "ratio", "low", "high", "rounds"])
        return frame.astype({"ratio": float, "low": float, "high": float})

    def __add__(self, other: "Ratios") -> "Ratios":
        """Both sets, to judge or show as one."""
        added = (dataclasses.replace(ratio, axis=ratio.axis or other._axis) for ratio in other._each)
        return dataclasses.replace(self, _each=(*self._each, *added))

    def __truediv__(self, truth: "float | Ratios") -> "Ratios":
        """Measured over true, where the true ratio is known. Or each over another comparison's, of the same subject."""
        if isinstance(truth, Ratios):
            pairs = [(one, other) for one in self._each for other in truth._each if one.subject == other.subject]
            return Ratios(
                tuple(one.over(other) for one, other in pairs), "the first slowdown ÷ the second", self._swept
            )
        each = tuple(ratio.changed(truth=ratio.samples.truth * truth) for ratio in self._each)
        return dataclasses.replace(self, _each=each, _axis="measured ratio ÷ true ratio")


@dataclass(frozen=True)
class Comparison:
    """What `Lab.compare` returns."""

    _measurement: Measurement

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each timed arm: `server`, the swept value, `arm`, `seconds`, `low`, `high`, counters, `plan`."""
        return tables.times(self._measurement)

    @property
    def settings(self) -> pd.DataFrame:
        """What the options of each `Configured` arm came to: `server`, `arm`, `setting` and `value`."""
        rows = [
            (arm.server, arm.label, *setting)
            for group in self._measurement.groups
            for arm in group.arms
            for setting in ({} if arm.twin else arm.settings or {}).items()
        ]
        return pd.DataFrame(rows, columns=["server", "arm", "setting", "value"]).drop_duplicates()

    def ratio(
        self,
        numerator: str,
        denominator: str,
        *,
        at: At = None,
        on: Iterable[Subject] | None = None,
        of: str | None = None,
    ) -> Ratios:
        """The first arm's time over the second's, `on` some servers or all, `at` one swept value or all.

        `of` names a counter to divide in place of the times.
        """
        servers = self._servers() if on is None else [server.name for server in on]
        pairs = [((numerator, server), (denominator, server)) for server in servers]
        return self._ratios(pairs, at, f"{of or 'time'} of {numerator} ÷ {of or 'time'} of {denominator}", of)

    def between(
        self,
        numerators: Iterable[Subject],
        denominators: Iterable[Subject],
        arm: str,
        against: str | None = None,
        *,
        at: At = None,
        of: str | None = None,
    ) -> Ratios:
        """An arm's time on each of the first servers over each of the second, if they were compared `together`.

        `against` names another arm for the second servers, and `of` a counter to divide.
        """
        below = list(denominators)
        pairs = [((arm, one.name), (against or arm, other.name)) for one in numerators for other in below]
        return self._ratios(pairs, at, f"{of or 'time'} on the first ÷ {of or 'time'} on the second", of)

    def control(self, *, at: At = None) -> Ratios:
        """The twin's time over its original's, where the truth is 1."""
        found = [
            self._ratio(index, *twins)
            for index, group in enumerate(self._measurement.groups)
            if at in (None, group.at) and (twins := group.twins())
        ]
        return Ratios(tuple(found), "time of one twin ÷ time of the other", self._swept(at))

    def errors(self, at: At, over: At) -> Ratios:
        """How far the control is from 1 at one swept value, over how far it is at another."""
        pairs = zip(self.control(at=at)._each, self.control(at=over)._each, strict=True)
        found = tuple(one.changed(error_over=other.samples) for one, other in pairs)
        return Ratios(found, f"error of {at} ÷ error of {over}", None)

    def _ratios(
        self, pairs: list[tuple[tuple[str, str], tuple[str, str]]], at: At, axis: str, counter: str | None
    ) -> Ratios:
        groups = self._measurement.groups
        labels = dict.fromkeys(arm.label for group in groups for arm in group.arms)
        if missing := [label for pair in pairs for label, _ in pair if label not in labels]:
            raise unknown("arm", missing[0], labels)
        counters = dict.fromkeys(name for group in groups for one in group.rounds for name in one.counters)
        if counter is not None and counters and counter not in counters:
            raise unknown("counter", counter, counters)
        found = []
        for index, group in enumerate(groups):
            for above, below in ((group.find(*one), group.find(*other)) for one, other in pairs):
                if above is not None and below is not None and at in (None, group.at):
                    found.append(self._ratio(index, above, below).changed(counter=counter))
        if pairs and not found:
            raise BadInput(f"Those arms were not paired{f' at {at}' if at is not None else ''}, so they have no ratio.")
        return Ratios(tuple(found), axis, self._swept(at))

    def _ratio(self, group: int, above: int, below: int) -> Ratio:
        title = self._measurement.title
        return Ratio(self._measurement, Samples(measurement=title, group=group, numerator=above, denominator=below))

    def _servers(self) -> list[str]:
        return list(dict.fromkeys(arm.server for group in self._measurement.groups for arm in group.arms))

    def _swept(self, at: At) -> str | None:
        return self._measurement.swept if at is None else None
