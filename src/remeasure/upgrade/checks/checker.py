"""Screen every statement on one start of each server, and have each difference confirmed on a second start."""

import time
from collections.abc import Hashable, Mapping, Sequence

from remeasure import progress
from remeasure.findings.changes import LoadProblem
from remeasure.upgrade.checks import aspects, exemptions
from remeasure.upgrade.checks.confirmation import Confirmation, Suspect
from remeasure.upgrade.checks.outcomes import Outcome
from remeasure.upgrade.checks.passes import Lockstep
from remeasure.upgrade.checks.results import CheckedStatement, Pair
from remeasure.upgrade.checks.runner import Request
from remeasure.upgrade.statements import UserStatement

_SECONDS_PER_FINGERPRINT = 60
_SECONDS_WATCHING_WRITES = 10  # Reading a large table after each of a fingerprint's writes would take hours.
_SUSPECTS_OF_A_KIND = 3


class Checker:
    """Compares pairs of servers. `load_problems` has an entry for each pair, even if its load went well."""

    def __init__(
        self, servers: Lockstep, load_problems: Mapping[Pair, Sequence[LoadProblem]], *, exempts_files: bool = True
    ) -> None:
        self._servers, self._load_problems, self._exempts_files = servers, load_problems, exempts_files
        self._alone: dict[Request, Suspect] = {}
        self._in_script: dict[str, Suspect] = {}
        self._piled_up: list[Request] = []  # A log's writes that could not be rolled back, in the order that they ran.

    def check(self, chosen: Sequence[UserStatement], script: Sequence[UserStatement]) -> dict[str, CheckedStatement]:
        """Check the chosen statements. `script` is the whole file, which also runs in order if that can matter."""
        checked = {statement.name: CheckedStatement(statement, list(self._load_problems)) for statement in chosen}
        try:
            self._servers.start_afresh()
            alone = sorted((statement for statement in chosen if not statement.needs_script), key=self._turn)
            for number, statement in enumerate(alone, start=1):
                progress.report(f"Checking the statements: {number:,} of {len(alone):,}")
                self._screen(checked[statement.name])
            if self._has_dependencies(script):
                self._screen_script(script, checked)
            if self._alone or self._in_script:
                progress.report("Confirming the differences on a second start")
                self._servers.start_afresh()
                confirmation = Confirmation(self._servers, self._load_problems)
                confirmation.confirm_alone(self._alone, self._piled_up)
                if self._in_script:
                    confirmation.confirm_script(self._in_script, script)
        finally:
            self._servers.close()
        return checked

    def _turn(self, statement: UserStatement) -> tuple[bool, bool]:
        """What can be rolled back goes first, because it leaves the data as it was loaded."""
        is_lasting = not self._servers.reach.of_execution(statement.executions[0]).can_roll_back
        return is_lasting, is_lasting and statement.is_logged

    def _has_dependencies(self, script: Sequence[UserStatement]) -> bool:
        effects = (self._servers.reach.of_execution(statement.executions[0]) for statement in script)
        leaves_traces = (each.writes or each.changes_session or each.reads_last_statement for each in effects)
        return len(script) > 1 and any(leaves_traces)

    def _screen(self, checked: CheckedStatement) -> None:
        statement, began = checked.statement, time.monotonic()
        by_kind: dict[Hashable, list[Suspect]] = {}
        for number, execution in enumerate(statement.executions):
            spent = time.monotonic() - began
            if spent > _SECONDS_PER_FINGERPRINT:
                break
            effects = self._servers.reach.of_execution(execution)
            request = Request(execution, effects, watch_writes=spent < _SECONDS_WATCHING_WRITES)
            piles_up = statement.is_logged and not effects.can_roll_back
            if piles_up and not self._piled_up:
                self._servers.restore_data()
            outcomes = self._servers.run_alone(request, needs_loaded_data=not piles_up)
            if piles_up:
                self._piled_up.append(request)
            checked.add(request, outcomes, is_alone=True, is_first=number == 0)
            if suspect := self._suspect(checked, request, outcomes, is_alone=True):
                alike = by_kind.setdefault(frozenset(suspect.differing.items()), [])
                if len(alike) < _SUSPECTS_OF_A_KIND:
                    alike.append(self._alone.setdefault(request, suspect))
                else:
                    alike[0].alike += 1
            if any(outcome.timed_out for outcome in outcomes):
                break

    def _screen_script(self, script: Sequence[UserStatement], wanted: Mapping[str, CheckedStatement]) -> None:
        for statement, request, outcomes in self._servers.run_script(script, seed=1, keep_rows=False):
            if (checked := wanted.get(statement.name)) is None:
                continue
            if checked.failed_alone_everywhere and outcomes[0].succeeded:  # It needs the statements above it.
                self._alone = {key: suspect for key, suspect in self._alone.items() if suspect.checked is not checked}
            checked.add(request, outcomes, is_alone=False, is_first=False)
            if suspect := self._suspect(checked, request, outcomes, is_alone=False):
                self._in_script[statement.name] = suspect

    def _suspect(
        self, checked: CheckedStatement, request: Request, outcomes: list[Outcome], *, is_alone: bool
    ) -> Suspect | None:
        observed, is_logged = [aspects.of(outcome) for outcome in outcomes], checked.statement.is_logged
        differing = {}
        for pair, result in checked.pairs.items():
            base = outcomes[pair[0]]
            found = frozenset() if base.timed_out else aspects.differing(observed[pair[0]], observed[pair[1]])
            if found and (is_logged or self._exempts_files):
                columns = base.results[0].names if base.results else []
                exempt = exemptions.exempt(found, request.execution, columns, is_logged=is_logged, is_alone=is_alone)
                result.asks_about_server |= bool(exempt)
                found -= exempt
            if not is_alone and request.effects.is_random and self._servers.has_external and not checked.failures:
                # RAND() cannot be seeded there, and a script runs too seldom to tell its values from a change.
                found = frozenset(aspect for aspect in found if aspect.kind not in ("rows", "order", "written"))
            if found:
                differing[pair] = found
        return Suspect(checked, is_alone, [observed], differing) if differing else None
