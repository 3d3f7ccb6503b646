"""`remeasure bisect`: find the releases at which a statement's time, plan or result changed."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from remeasure.display import words
from remeasure.errors import BadInput
from remeasure.findings.changes import OTHER_COMPILER
from remeasure.findings.record import Finding, Record
from remeasure.harness.harness import Harness
from remeasure.servers import names
from remeasure.upgrade import step_search
from remeasure.upgrade.checks.results import CheckedStatement
from remeasure.upgrade.reports import entries
from remeasure.upgrade.statements import Files
from remeasure.upgrade.step_search import Phase, Span, Steps
from remeasure.upgrade.user_workload import UserWorkload

_ROUNDS: dict[Phase, int] = {"search": 3, "confirmation": 8}  # These apply unless the user gives a number.


def bisect_releases(harness: Harness, setup: Files, query: Files) -> None:
    """Search the catalogue's releases from `old_server` to `new_server`, and record each confirmed step."""
    parameters, workload = harness.parameters, UserWorkload(harness, setup, query)
    releases = _Releases(harness, workload, names.between(parameters["old_server"], parameters["new_server"]))
    steps = step_search.find_steps(
        len(releases.names),
        [statement.name for statement in workload.selection.statements],
        releases.compare,
        least=parameters["least"],
        every=parameters["every"],
    )
    for step in steps.confirmed:
        step.caveats += _compiler_change(harness.record, step)
    harness.record.findings, harness.record.overall = steps.confirmed, steps.overall
    harness.record.notes += [*releases.notes(steps), *workload.notes()]
    harness.save()
    if not releases.has_compared:
        raise BadInput(" ".join(["No statement could be compared.", *releases.failures()]))


def _compiler_change(record: Record, step: Finding) -> list[str]:
    """Return a warning if a step in time lies between two builds that were compiled differently."""
    facts = {server.name: server for server in record.servers}
    old, new = (words.build(facts[name]) for name in entries.servers_of(record, step))
    if old == new or step.verdict not in ("slower", "faster") or step.same_plan is False:
        return []
    return [f"{OTHER_COMPILER}, from {old} to {new}, so the step may belong to this build and not to the release."]


class _Releases:
    """Checks and times the user's statements on the releases that the search asks for, and remembers what ran."""

    def __init__(self, harness: Harness, workload: UserWorkload, release_names: list[str]) -> None:
        self.names = release_names
        self._harness, self._workload = harness, workload
        self._confirmations = itertools.count(1)
        self._tried: set[int] = set()
        self._ran: set[str] = set()
        self._first_checks: dict[str, CheckedStatement] = {}

    @property
    def has_compared(self) -> bool:
        return any(not self._first_checks[name].statement.is_incidental for name in self._ran)

    def compare(self, positions: Sequence[int], statements: Sequence[str], phase: Phase) -> dict[Span, list[Finding]]:
        workload = self._workload
        servers = workload.prepare_servers([self.names[index] for index in positions])
        pairs = [*itertools.pairwise(range(len(positions))), (0, len(positions) - 1)]
        spans = {(old, new): (positions[old], positions[new]) for old, new in pairs}
        chosen = [statement for statement in workload.selection.statements if statement.name in statements]
        # Someone who bisects a file wants to know when its answer changed, even if that is about the server.
        checked = workload.check(servers, list(spans), chosen, exempts_files=False)
        findings = {
            (name, pair): result.finding(pair, self._subject(span))
            for name, result in checked.items()
            for pair, span in spans.items()
            if result.pairs[pair].compared or not result.failures.keys() >= {*pair}
        }
        suffix = f", {phase} in {self._subject((positions[0], positions[-1]))}"
        if phase == "confirmation":
            suffix = f", confirmation {next(self._confirmations)}"
        # A step must show in the search and again in the confirmation, so neither needs a correction for many tests.
        workload.time(servers, checked, findings, comparisons=1, title_suffix=suffix, default_rounds=_ROUNDS[phase])
        self._tried.update(positions)
        self._ran.update(name for name, _ in findings)
        self._first_checks = checked | self._first_checks
        return {
            span: [
                finding
                for (_, of_pair), finding in findings.items()
                if of_pair == pair
                and (finding.ratio or finding.same_result is False or "error" in (finding.changes or ()))
            ]
            for pair, span in spans.items()
        }

    def failures(self) -> Iterator[str]:
        """Yield a sentence for each statement that ran on no release."""
        for name, checked in self._first_checks.items():
            if name not in self._ran and 0 in checked.failures and not checked.statement.is_incidental:
                yield f"{name} ran on no release. On {checked.why_not_on(0)}."

    def notes(self, steps: Steps) -> Iterator[str]:
        """Yield the sentences that say what the search covered, and what it could not decide."""
        tried = len(self._tried)
        coverage = (
            f"{tried} of the catalogue's {len(self.names)} releases in this range were run. "
            f"A change in time counts as a step from a factor of {self._harness.parameters['least']:g}."
        )
        if tried < len(self.names):
            coverage += " A change that was undone between two of them is not seen. `-p every true` runs them all."
        yield coverage
        selection = self._workload.selection
        if selection.tried < selection.total:
            yield f"Of {selection.total:,} statements, {selection.tried:,} were tried. --statements sets how many."
        for finding, on_curve in steps.contradicted:
            yield (
                f"At {finding.subject}, {finding.claim} was {words.difference(finding.ratio or 1)} in the end, but "
                f"by the search's curve it is {words.difference(on_curve)} there. That is not counted as a step."
            )
        if steps.undecided:
            undecided = words.listing(f"{finding.claim} at {finding.subject}" for finding in steps.undecided)
            yield f"A step in time could be neither shown nor ruled out for {undecided}. Use more rounds."
        yield from self.failures()

    def _subject(self, span: Iterable[int]) -> str:
        return entries.step_subject(names.parse(self.names[position]).label for position in span)
