"""`remeasure bisect`: find the releases at which a statement's time, plan or result changed."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from remeasure.display import words
from remeasure.findings.record import Finding
from remeasure.harness.harness import Harness
from remeasure.servers import names
from remeasure.upgrade import report, statement_findings, step_search, timing
from remeasure.upgrade.step_search import Phase, Span, Steps
from remeasure.upgrade.timing import TimedStatement
from remeasure.upgrade.user_workload import UserWorkload


def bisect_releases(harness: Harness, setup: str, query: str) -> None:
    """Search the catalogue's releases from `old_server` to `new_server`, and record each confirmed step."""
    parameters, workload = harness.parameters, timing.open_workload(harness, setup, query)
    releases = _Releases(harness, workload, names.between(parameters["old_server"], parameters["new_server"]))
    steps = step_search.find_steps(
        len(releases.names),
        list(workload.statements),
        releases.compare,
        least=parameters["least"],
        every=parameters["every"],
    )
    harness.record.findings = steps.confirmed
    harness.record.notes += [*releases.notes(steps), *workload.setup_notes()]
    harness.save()


class _Releases:
    """Times the user's statements on the releases that the search asks for, and remembers what ran."""

    def __init__(self, harness: Harness, workload: UserWorkload, release_names: list[str]) -> None:
        self.names = release_names
        self._harness, self._workload = harness, workload
        self._timed: list[tuple[Sequence[int], TimedStatement]] = []  # Each with the positions of its releases.

    def compare(self, positions: Sequence[int], statements: Sequence[str], phase: Phase) -> dict[Span, list[Finding]]:
        workload = self._workload
        servers = timing.prepare_servers(self._harness, [self.names[index] for index in positions], workload.prepare)
        queries = {name: query for name, query in workload.queries.items() if name in statements}
        suffix = f", {phase} in {self._subject((positions[0], positions[-1]))}"
        findings: dict[Span, list[Finding]] = {span: [] for span in itertools.pairwise(positions)}
        for timed in timing.time_statements(self._harness, servers, queries, suffix):
            self._timed.append((positions, timed))
            for base, span in enumerate(findings):
                if any(arm.can_run for arm in timed.group.arms[base : base + 2]):
                    where = workload.statements[timed.name].where
                    finding = statement_findings.judge(timed, base=base, other=base + 1, where=where, comparisons=1)
                    finding.subject = self._subject(span)
                    workload.add_log_details(finding)
                    findings[span].append(finding)
        return findings

    def notes(self, steps: Steps) -> Iterator[str]:
        """Yield the sentences that say what the search covered, and what it could not decide."""
        tried = len({position for positions, _ in self._timed for position in positions})
        coverage = (
            f"{tried} of the catalogue's {len(self.names)} releases in this range were run. "
            f"A change in time counts as a step from a factor of {self._harness.parameters['least']:g}."
        )
        if tried < len(self.names):
            coverage += " A change that was undone between two of them is not seen. `-p every true` runs them all."
        yield coverage
        selection = self._workload.selection
        if len(selection.statements) < selection.total:
            yield (
                f"Of {selection.total:,} statements, {len(selection.statements):,} were tried. "
                "--statements sets how many."
            )
        yield from self._changes_from_first_to_last()
        if steps.undecided:
            undecided = words.listing(f"{finding.claim} at {finding.subject}" for finding in steps.undecided)
            yield f"A step in time could be neither shown nor ruled out for {undecided}. Use more rounds."
        for name in self._workload.statements:
            arms = [arm for _, timed in self._timed if timed.name == name for arm in timed.group.arms]
            if not any(arm.can_run for arm in arms):
                yield f"{name} ran on no release. On {statement_findings.why_not_timed(arms[0])}."

    def _changes_from_first_to_last(self) -> Iterator[str]:
        """Report each statement's whole change, because many steps that are too small to count can add up."""
        whole = (0, len(self.names) - 1)
        for positions, timed in self._timed:
            first, last = timed.group.arms[0], timed.group.arms[len(positions) - 1]
            if len(positions) > 2 and (positions[0], positions[-1]) == whole and first.can_run and last.can_run:
                ratio = words.interval(timed.group.recorded.ratio(len(positions) - 1, 0))
                yield f"Over all of {self._subject(whole)}, {timed.name} takes {ratio} times as long."

    def _subject(self, span: Iterable[int]) -> str:
        return report.step_subject(names.parse(self.names[position]).label for position in span)
