"""The Lab of `remeasure bisect`: the releases at which a statement's time, plan or result changed."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence

from remeasure.display import theme, words
from remeasure.findings.record import Finding
from remeasure.lab import ipython
from remeasure.lab.contest import Contest
from remeasure.measure.samples import Measurement
from remeasure.servers import names
from remeasure.upgrade import statement_findings

Span = tuple[int, int]  # Places in the list of releases.


class Bisection(Contest):
    def statements(self, setup: str, query: str) -> None:
        """Halve each range in which a step cannot be ruled out, then time its two neighbours afresh."""
        self._case = self._open_case(setup, query)
        self._releases = names.between(self._values["old_server"], self._values["new_server"])
        last, everything = len(self._releases) - 1, [one.name for one in self._case.chosen.statements]
        starts = itertools.pairwise(range(last + 1)) if self._values["every"] else [(0, last)]
        waiting = deque((span, everything) for span in starts)
        steps, doubts = list[Finding](), list[str]()
        while waiting:
            (low, high), claims = waiting.popleft()
            places = sorted({low, (low + high) // 2, high})
            found = list(self._compare(places, claims, "search"))
            for span in itertools.pairwise(places):
                suspects = [one for at, one in found if at == span and self._may_be_step(one)]
                if suspects and span[1] - span[0] > 1:
                    waiting.appendleft((span, [one.claim for one in suspects]))
                elif suspects:
                    for _, again in self._compare(span, [one.claim for one in suspects], "confirmation"):
                        if self._is_step(again):
                            steps.append(again)
                        elif self._may_be_step(again):
                            doubts.append(f"{again.claim} at {again.subject}")
        order = {self._subject((place, place + 1)): place for place in range(last)}
        self._record.findings = sorted(steps, key=lambda one: (everything.index(one.claim), order[one.subject]))
        self._record.notes += [*self._remarks(doubts), *self._case.remarks()]
        self._save()

    def report(self) -> None:
        super().report()
        theme.apply()
        from remeasure.upgrade import release_curve

        ipython.show(release_curve.curve(self._record), "The curve over releases.")

    def _compare(self, places: Sequence[int], claims: list[str], why: str) -> Iterator[tuple[Span, Finding]]:
        servers = self._all([self._releases[place] for place in places], self._case.prepare)
        queries = {name: query for name, query in self._case.queries.items() if name in claims}
        title = f", {why} in {self._subject((places[0], places[-1]))}"
        for measurement in self._time(servers, queries, title):
            yield from self._findings(measurement, places)

    def _findings(self, measurement: Measurement, places: Sequence[int]) -> Iterator[tuple[Span, Finding]]:
        statements = {one.name: one for one in self._case.chosen.statements}
        for index, group in enumerate(measurement.groups):
            statement = statements[str(group.at)]
            for base, span in enumerate(itertools.pairwise(places)):
                if group.arms[base].not_run and group.arms[base + 1].not_run:
                    continue
                finding = statement_findings.of_pair(measurement, index, base + 1, base, statement.where, 1)
                finding.subject = self._subject(span)
                self._case.weigh(finding)
                yield span, finding

    def _subject(self, span: Span) -> str:
        return "..".join(names.parse(self._releases[place]).label for place in span)

    def _is_step(self, finding: Finding) -> bool:
        if finding.ratio is None or False in (finding.same_plan, finding.same_result):
            return True
        return (
            finding.verdict in ("slower", "faster") and max(finding.ratio, 1 / finding.ratio) >= self._values["least"]
        )

    def _may_be_step(self, finding: Finding) -> bool:
        if finding.ratio is None or self._is_step(finding):
            return True
        furthest = max(finding.high or finding.ratio, 1 / (finding.low or finding.ratio))
        return furthest >= float(self._values["least"])

    def _overall(self) -> Iterator[str]:
        """Many small steps can add up to a large one."""
        whole = self._subject((0, len(self._releases) - 1))
        for group in (g for one in self._record.measurements if one.title.endswith(f" {whole}.") for g in one.groups):
            if len(group.arms) > 3 and not (group.arms[0].not_run or group.arms[2].not_run):
                yield f"Over all of {whole}, {group.at} takes {words.interval(group.ratio(2, 0))} times as long."

    def _remarks(self, doubts: list[str]) -> Iterator[str]:
        arms = [(group.at, arm) for one in self._record.measurements for group in one.groups for arm in group.arms]
        tried, count = len({arm.server for _, arm in arms}), len(self._releases)
        yield (
            f"{tried} of the catalogue's {count} releases in this range were run. "
            f"A step in time counts from {self._values['least']:g} times."
            + " A change that was undone between two of them is not seen: `-p every true` runs all."
            * (tried < count)
        )
        if len((chosen := self._case.chosen).statements) < chosen.total:
            yield f"Of {chosen.total:,} statements, {len(chosen.statements):,} were tried. --statements sets how many."
        yield from self._overall()
        if doubts:
            yield f"A step in time could be neither shown nor ruled out for {words.listing(doubts)}. Use more rounds."
        for name in dict.fromkeys(at for at, _ in arms):
            if all(arm.not_run for at, arm in arms if at == name):
                reason = next(str(arm.not_run) for at, arm in arms if at == name)
                yield f"{name} ran on no release. On {reason.partition(', in: ')[0]}."
