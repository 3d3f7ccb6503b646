"""The `Lab`, through which a chapter gets servers, times work on them and judges its claims."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, overload

import pandas as pd

from remeasure.chapters import chapter as chapters
from remeasure.display import theme
from remeasure.errors import BadInput, NeedsRestart, RunFailed, Unavailable
from remeasure.findings import claims, judging
from remeasure.findings.claims import Claim, Era
from remeasure.findings.judging import Fact
from remeasure.findings.record import EXTERNAL_RUNTIME, Finding
from remeasure.harness.harness import Harness
from remeasure.harness.plan import Planner
from remeasure.harness.server_pool import Prepare, Recipe
from remeasure.harness.settings import TimingSettings
from remeasure.lab import outputs
from remeasure.lab.comparison import Comparison, Ratios
from remeasure.lab.notebook_run import NotebookRun
from remeasure.servers.instance import Kit
from remeasure.servers.server import Server
from remeasure.workloads.base import Workload
from remeasure.workloads.server_setup import Subject

Arms = Mapping[str, Workload]

_DEFAULT_ROUNDS = 8  # For a chapter that has no `rounds` parameter.


class Lab:
    """One run of a chapter, begun with `lab = Lab("hash-joins", globals())`.

    It checks the notebook's parameters, however they arrived, and writes them back with their right types.
    It then fetches the servers that they name. A server that is unavailable is taken out of its list,
    and its findings are `not-run`.
    """

    def __init__(self, chapter: str, namespace: dict[str, Any]) -> None:
        loaded = chapters.load(chapter)
        self._published = claims.load(loaded)
        self._judged: set[str] = set()
        self._compared: list[str] = []  # The names of all that has been timed, which may include tools.
        self._notebook = NotebookRun(loaded, namespace, self._finish_if_restart_was_needed)
        self._harness = self._notebook.harness
        if not loaded.is_command:
            theme.apply()

    @property
    def colours(self) -> dict[str, str]:
        """Each server's colour by its name, to give seaborn as a `palette`."""
        releases = {name: ":".join(release) for name, release in self._harness.pool.releases.items()}
        return theme.colours({**releases, **{name: "" for name in self._compared if name not in releases}})

    def require(self, *, disk: float = 0, memory: float = 0) -> None:
        """Fail unless so many bytes of disk and memory are free, beyond what the servers need without any data."""
        self._harness.pool.require_resources(disk, memory)

    @overload
    def server(
        self, name: str, prepare: Prepare = None, *, options: Sequence[str] = (), kit: Kit | None = None
    ) -> Server: ...
    @overload
    def server(
        self, name: list[str], prepare: Prepare = None, *, options: Sequence[str] = (), kit: Kit | None = None
    ) -> list[Server]: ...
    def server(
        self, name: str | list[str], prepare: Prepare = None, *, options: Sequence[str] = (), kit: Kit | None = None
    ) -> Server | list[Server]:
        """Return a server whose data `prepare(server)` has made, or a list of servers for a list of names.

        Asking again with the same arguments returns the same server.
        `options` are files in `env/options/` and settings, as `name=value` or `[mariadb] name=value`.
        They win over the options in the server's name. A `kit` from `remeasure.rigs.kits` adds a port or keys.
        If `prepare` raises `Unavailable`, that server is left out and all its findings are `not-run`.
        """
        self._notebook.require_same_parameters()
        recipe = Recipe(prepare, tuple(options), kit)
        if isinstance(name, str):
            return self._harness.servers([name], recipe)[0]
        return self._harness.servers(name, recipe)

    def compare(
        self,
        title: str,
        servers: Iterable[Subject],
        arms: Arms | Callable[[Any], Arms],
        *,
        over: Mapping[str, Sequence[float] | Sequence[str]] | None = None,
        rounds: int | None = None,
        seconds: float = 0.5,
        together: bool = False,
        same_results: bool = True,
    ) -> Comparison:
        """Time the arms against each other on each server. With `together`, time the servers against each other too.

        Every round restarts the servers from their prepared data, and alternates the arms for about `seconds`.
        `rounds` defaults to the chapter's parameter of that name.
        For a sweep, give `over={"rows": [10, 100]}`, and make `arms` a function that returns the arms for each value.
        Unless `same_results` is false, all the arms at one value must return the same rows.
        """
        self._notebook.require_same_parameters()
        if callable(arms) != (over is not None) or (over is not None and len(over) != 1):
            raise BadInput("A sweep needs both `over`, with one name in it, and a function that gives the arms.")
        swept, values = next(iter(over.items())) if over else (None, [None])
        servers = list(servers)
        self._compared += [server.name for server in servers]
        planner = Planner(between_servers=together)
        groups = [
            planner.group(paired, arms(value) if callable(arms) else arms, value)
            for paired in ([servers] if together and servers else [[server] for server in servers])
            for value in dict.fromkeys(values)
        ]
        rounds = rounds or self._harness.parameters.get("rounds", _DEFAULT_ROUNDS)
        # A cell that runs again replaces its samples, so the claims that rested on them must be judged again.
        outdated = self._harness.record.claims_resting_on(title)
        measurement = self._harness.measure(title, groups, TimingSettings(rounds, seconds, same_results), swept)
        self._judged -= outdated
        return Comparison(measurement)

    def judge(
        self,
        claim: str,
        evidence: Ratios | Callable[[Any], Fact | None],
        servers: Iterable[Subject] = (),
        *,
        note: str = "",
    ) -> None:
        """Give a claim its verdicts, record them and show them.

        For a claim about a ratio, `evidence` is the `Ratios` of a comparison, and `note` is a sentence to put after
        each ratio, such as the size at which it was measured.
        For a fact, `evidence` is a function that is called with each of `servers` and returns a `Fact`.
        That function returns None where the claim does not apply, and raises `Unavailable` where it cannot be tried.
        """
        self._notebook.require_same_parameters()
        declared = self._published.claim(claim)
        if isinstance(evidence, Ratios) == (declared.kind == "fact"):
            raise BadInput(
                f"{claim} is a {declared.kind} claim. Judge a fact with a function, and any other claim with ratios."
            )
        if isinstance(evidence, Ratios):
            findings = self._judge_ratios(declared, evidence, note)
        else:
            findings = [found for server in servers if (found := self._judge_fact(declared, evidence, server))]
        findings += [
            judging.not_run(declared, self._era([name]), name, facts.not_run)
            for name, facts in self._harness.pool.facts.items()
            if facts.not_run
        ]
        if declared.needs and not findings:
            needs = declared.needs
            findings = [judging.not_run(declared, needs.era, needs.subject, needs.remedy)]
        record = self._harness.record
        record.findings = [finding for finding in record.findings if finding.claim != claim] + findings
        self._judged.add(claim)
        self._harness.save()
        outputs.show_findings(declared, findings)

    def show(
        self, result: object, title: str = "", *, alt: str = "", data: pd.DataFrame | None = None, folded: bool = False
    ) -> None:
        """Show a sentence, a frame, a plan, a comparison, ratios or a seaborn figure on the page.

        A figure needs `alt` text and the `data` that it draws. A `folded` table shows only its title until opened.
        """
        outputs.show(result, title, alt, data, self.colours, folded)

    def note(self, text: str) -> None:
        """Tell the reader something that bears on all the verdicts. The record keeps it, and the page opens with it."""
        self._harness.note(text)

    def finish(self) -> None:
        """Stop the servers, complete the record, and show the advice that follows from the verdicts."""
        self._notebook.require_same_parameters()
        order = {claim.id: position for position, claim in enumerate(self._published.claims)}
        if missing := [claim for claim in order if claim not in self._judged]:
            raise RunFailed(f"The chapter has not judged {', '.join(missing)}. Run every cell before this one.")
        findings = self._harness.record.findings
        findings.sort(key=lambda finding: order.get(finding.claim, 0))
        self._harness.finish()
        outputs.show_advice(self._published, findings)

    def _judge_ratios(self, claim: Claim, ratios: Ratios, note: str) -> list[Finding]:
        """Return a finding for each ratio, and draw the ratios that got a verdict."""
        if ratios.swept:
            raise BadInput(f"Judge {claim.id} at one value of the sweep: ratio(..., at=...).")
        unmet_premise = claim.premise and claim.premise.unmet(self._harness.parameters)
        findings, drawn = [], []
        for ratio in ratios.each:
            era, measured = self._era(ratio.servers), ratio.measured
            for_release = claim.on(*self._release(ratio.servers[0]))
            if measured is None or unmet_premise:
                finding = judging.not_run(for_release, era, ratio.subject, ratio.not_run or unmet_premise or "")
            else:
                finding = judging.of_ratio(for_release, era, ratio.subject, measured, ratio.samples, ratio.evidence)
            findings.append(finding)
            if finding.ran:
                finding.observed = note or None
                drawn.append(ratio)
        title = claim.question or claim.says
        outputs.show_ratios(dataclasses.replace(ratios, each=tuple(drawn)), title, self.colours, findings)
        return findings

    def _judge_fact(self, claim: Claim, test: Callable[[Any], Fact | None], server: Subject) -> Finding | None:
        era = self._era([server.name])
        try:
            fact = test(server)
        except Unavailable as error:
            return judging.not_run(claim, era, server.name, str(error))
        return judging.of_fact(claim, era, server.name, fact) if fact else None

    def _release(self, label: str) -> tuple[str, str]:
        return self._harness.pool.releases.get(label, ("", ""))

    def _era(self, labels: Sequence[str]) -> Era:
        eras = {self._published.era(*self._release(label)) for label in labels}
        return "now" if "now" in eras else "then"

    def _finish_if_restart_was_needed(self, harness: Harness, error: BaseException) -> None:
        """A chapter that cannot run on an external server has not failed: its remaining claims are `not-run`."""
        if isinstance(error, NeedsRestart) and self._published.claims:
            external = [name for name, facts in harness.pool.facts.items() if facts.runtime == EXTERNAL_RUNTIME]
            harness.record.findings += [
                judging.not_run(claim, "now", name, str(error))
                for claim in self._published.claims
                if claim.id not in self._judged
                for name in external
            ]
            harness.finish()
