"""What every notebook holds."""

import copy
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, overload

import pandas as pd

from remeasure import progress
from remeasure.book_paths import editable_book
from remeasure.chapters import chapter as chapters
from remeasure.display import theme
from remeasure.errors import BadInput, RemeasureError, RunFailed, Unavailable
from remeasure.findings import claims, judging, runs
from remeasure.findings.claims import Claim, Era
from remeasure.findings.judging import Fact
from remeasure.findings.record import EXTERNAL_RUNTIME, Finding, ToolFacts
from remeasure.harness import rounds as schedule
from remeasure.harness.plan import Pairing, Rules, Twins, pair
from remeasure.harness.server_pool import Prepare, ServerPool
from remeasure.lab import ipython, outputs
from remeasure.lab.comparison import Comparison, Ratios
from remeasure.measure.machine import Usage
from remeasure.measure.samples import Measurement
from remeasure.programs import tools
from remeasure.servers.external.server import NEEDS_RESTART
from remeasure.servers.instance import Kit
from remeasure.servers.server import Server
from remeasure.workloads.base import Subject, Workload

Arms = Mapping[str, Workload]


class Lab:
    """One run of a chapter: `Lab("hash-joins", globals())`.

    It checks the parameters, however they arrived, and puts them back with their right types.
    It then fetches their servers. One that cannot be had is taken out of its list,
    and its findings are `not-run`.
    """

    _open: ClassVar["Lab | None"] = None

    def __init__(self, chapter: str, namespace: dict[str, Any]) -> None:
        self._chapter = chapters.load(chapter)
        self._published = claims.load(self._chapter)
        self._namespace = namespace
        given = [name for name in (*self._chapter.parameters, *ipython.injected_names(namespace)) if name in namespace]
        self._given = copy.deepcopy({name: namespace[name] for name in given})
        self._values = self._chapter.values("quick", self._given)

        if Lab._open is not None:
            Lab._open._close()
        self._status = ipython.StatusLine()
        self._run = self._join_run()
        self._record = self._run.read()
        self._usage = Usage.now()
        self._judged: set[str] = set()
        self._compared: list[str] = []
        tools.used.clear()
        self._stock = ServerPool(self._run.logs, self._chapter.servers(self._values), self._chapter)
        self._unhook = ipython.after_every_cell(self._after_cell)
        Lab._open = self
        if not self._chapter.is_command:
            theme.apply()
        self._fetch_servers()
        namespace.update(copy.deepcopy(self._values))

    @property
    def colours(self) -> dict[str, str]:
        """Each server's colour, to give seaborn as a `palette`."""
        releases = {name: ":".join(release) for name, release in self._stock.releases.items()}
        return theme.colours({**releases, **{name: "" for name in self._compared if name not in releases}})

    def require(self, *, disk: float = 0, memory: float = 0) -> None:
        """Refuse the run unless so many bytes are free, beyond what its servers need without data."""
        self._stock.require_room(disk, memory)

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
        """A server whose data `prepare(server)` has made, or a list for a list. Asking again gives the same.

        `options` are files in `env/options/` and settings, as `name=value` or `[mariadb] name=value`.
        They win over those in the name. A `kit` from `remeasure.rigs.kits` adds a port or keys.
        If `prepare` raises `Unavailable`, that server is left out and all its findings are `not-run`.
        """
        self._require_same_parameters()
        labels = self._usable([self._stock.fetch(typed) for typed in ([name] if isinstance(name, str) else name)])
        self._stock.prepare(labels, prepare, tuple(options), kit)
        self._save()
        servers = [self._stock.server(label, prepare, tuple(options), kit) for label in self._usable(labels)]
        return servers[0] if isinstance(name, str) else servers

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
        """Time the arms against each other on each server, or with `together`, the servers against each other too.

        Every round restarts the servers from their prepared data, and alternates the arms for about
        `seconds`. `rounds` defaults to the chapter's parameter. With `over={"rows": [10, 100]}`,
        `arms` is a function that gives the arms for each value. Unless `same_results` is false, all
        arms at one value must return the same rows.
        """
        self._require_same_parameters()
        if callable(arms) != (over is not None) or (over is not None and len(over) != 1):
            raise BadInput("A sweep needs both `over`, with one name in it, and a function that gives the arms.")
        swept, values = next(iter(over.items())) if over else (None, [None])
        servers = list(servers)
        sets = [servers] if together and servers else [[server] for server in servers]
        twins = Twins(together)
        self._compared += [server.name for server in servers]
        pairings = [
            pair(these, arms(value) if callable(arms) else arms, value, twins)
            for these in sets
            for value in dict.fromkeys(values)
        ]
        rules = Rules(rounds or self._values.get("rounds", 8), seconds, same_results)
        return Comparison(self._measure(title, pairings, rules, swept))

    def judge(
        self,
        claim: str,
        evidence: Ratios | Callable[[Any], Fact | None],
        servers: Iterable[Subject] = (),
        *,
        note: str = "",
    ) -> None:
        """Give a claim its verdicts, and show them.

        The evidence is a comparison's ratios or, for a fact, a function to ask each of `servers`.
        It returns None where the claim does not apply, and raises `Unavailable` where it cannot be tried.
        A `note` is a sentence that follows each ratio, such as the size that it was measured at.
        """
        self._require_same_parameters()
        declared = self._published.claim(claim)
        if isinstance(evidence, Ratios) == (declared.kind == "fact"):
            raise BadInput(f"{claim} is a {declared.kind} claim. A fact takes a function, and any other ratios.")
        if isinstance(evidence, Ratios):
            findings = self._weigh(declared, evidence)
            for finding in findings:
                finding.observed = note if note and finding.ratio else None
            judged = [one for one, found in zip(evidence._each, findings, strict=True) if found.verdict != "not-run"]
            shown = dataclasses.replace(evidence, _each=tuple(judged))
            outputs.show_ratios(shown, declared.question or declared.says, self.colours, findings)
        else:
            findings = [found for server in servers if (found := self._ask(declared, evidence, server))]
        findings += [
            judging.not_run(declared, self._era([name]), name, facts.not_run)
            for name, facts in self._stock.facts.items()
            if facts.not_run
        ]
        if declared.needs and not findings:
            needs = declared.needs
            findings = [judging.not_run(declared, needs.era, needs.subject, needs.remedy)]
        self._record.findings = [f for f in self._record.findings if f.claim != claim] + findings
        self._judged.add(claim)
        self._save()
        outputs.show_findings(declared, findings)

    def show(
        self, result: object, title: str = "", *, alt: str = "", data: pd.DataFrame | None = None, folded: bool = False
    ) -> None:
        """Show a sentence, frame, plan, comparison, ratios or seaborn figure.

        A figure needs `alt` and `data`. A `folded` table shows only its title until it is opened.
        """
        outputs.show(result, title, alt, data, self.colours, folded)

    def note(self, text: str) -> None:
        """Say what a reader must know before the verdicts. It is kept in the record, and heads the chapter's answer."""
        self._record.notes = list(dict.fromkeys([*self._record.notes, text]))
        self._save()
        outputs.show_notice([(text, [])])

    def finish(self) -> None:
        """Stop the servers, complete the record, and show the advice that follows from the verdicts."""
        self._require_same_parameters()
        self._stock.discard()
        order = {claim.id: place for place, claim in enumerate(self._published.claims)}
        if missing := [claim for claim in order if claim not in self._judged]:
            raise RunFailed(f"The chapter has not judged {', '.join(missing)}. Run every cell before this one.")
        self._record.findings.sort(key=lambda finding: order.get(finding.claim, 0))
        self._record.end("finished")
        self._save()
        outputs.show_advice(self._published, self._record.findings)

    def _join_run(self) -> runs.Run:
        """The run that `remeasure run` began for this notebook, else a new one."""
        if folder := os.environ.pop(runs.ENVIRONMENT, None):
            run = runs.Run(Path(folder))

            def append(text: str) -> None:
                with run.progress_file.open("a", encoding="utf-8") as file:
                    file.write(text + "\n")

            progress.listen(append)
            return run
        progress.listen(self._status.update)
        return runs.begin((editable_book() or Path.cwd()) / "runs", self._chapter, "quick", self._values)

    def _fetch_servers(self) -> None:
        for name, value in self._values.items():
            if self._chapter.parameters[name].names_servers:
                labels = {self._stock.fetch(typed): typed for typed in (value if isinstance(value, list) else [value])}
                usable = [labels[label] for label in self._usable(list(labels))]
                self._values[name] = usable if isinstance(value, list) else usable[0]
        self._stock.require_room()
        runtimes = {facts.runtime for facts in self._stock.facts.values() if not facts.not_run}
        if EXTERNAL_RUNTIME in runtimes:
            self.note(
                "Your running server is never restarted or pinned to a CPU, and may have other work and a network "
                "in between. Its intervals leave that out."
            )
        if len(runtimes - {EXTERNAL_RUNTIME}) > 1:
            self.note("Your build runs outside a container and the other servers in one, which can shift a ratio.")

    def _usable(self, labels: list[str]) -> list[str]:
        reasons = {label: self._stock.facts[label].not_run for label in labels}
        if all(reasons.values()):
            raise Unavailable(" ".join(dict.fromkeys(map(str, reasons.values()))) or "No server was named.")
        return [label for label, reason in reasons.items() if not reason]

    def _measure(self, title: str, pairings: Sequence[Pairing], rules: Rules, swept: str | None) -> Measurement:
        self._stock.stop()
        measurement = schedule.measure(title, pairings, rules, swept)

        # A cell that runs again replaces its samples, and so the findings that rested on them.
        record = self._record
        record.measurements = [m for m in record.measurements if m.title != title] + [measurement]
        outdated = {f.claim for f in record.findings if f.samples and f.samples.rests_on(title)}
        record.findings = [f for f in record.findings if f.claim not in outdated]
        self._judged -= outdated
        self._save()
        return measurement

    def _weigh(self, claim: Claim, ratios: Ratios) -> list[Finding]:
        if ratios._swept:
            raise BadInput(f"Judge {claim.id} at one value of the sweep: ratio(..., at=...).")
        findings, unmet = [], claim.premise and claim.premise.unmet(self._values)
        for ratio in ratios._each:
            era, measured = self._era(ratio.servers), ratio.measured
            here = claim.on(*self._stock.releases.get(ratio.servers[0], ("", "")))
            if measured is None or unmet:
                findings.append(judging.not_run(here, era, ratio.subject, ratio.not_run or unmet or ""))
            else:
                findings.append(judging.of_ratio(here, era, ratio.subject, measured, ratio.samples, ratio.evidence))
        return findings

    def _ask(self, claim: Claim, question: Callable[[Any], Fact | None], server: Subject) -> Finding | None:
        era = self._era([server.name])
        try:
            fact = question(server)
        except Unavailable as error:
            return judging.not_run(claim, era, server.name, str(error))
        return judging.of_fact(claim, era, server.name, fact) if fact else None

    def _era(self, labels: Sequence[str]) -> Era:
        eras = {self._published.era(*self._stock.releases.get(label, ("", ""))) for label in labels}
        return "now" if "now" in eras else "then"

    def _require_same_parameters(self) -> None:
        for name, value in self._values.items():
            if self._namespace.get(name) not in (value, self._given.get(name)):
                raise BadInput(f"{name} has changed since this run began. Run the cell with Lab(...) again.")

    def _save(self) -> None:
        record = self._record
        record.servers = self._stock.described()
        record.tools = [ToolFacts(name=t.name, version=t.version, package=t.sha256) for t in tools.used.values()]
        record.seconds = round((datetime.now(UTC) - record.started).total_seconds(), 1)
        record.machine.steal = round((Usage.now() - self._usage).steal, 4)
        self._run.write(record)

    def _after_cell(self, error: BaseException | None) -> None:
        self._status.clear()
        if error is None or self._record.status == "finished":
            return
        self._stock.stop()  # This also saves their logs. They start again when next used.
        self._stock.give_back()
        if isinstance(error, KeyboardInterrupt):
            self._record.end("interrupted", "The run was interrupted.")
        elif isinstance(error, Unavailable) and str(error) == NEEDS_RESTART and self._published.claims:
            unjudged = [claim for claim in self._published.claims if claim.id not in self._judged]
            yours = [name for name, facts in self._stock.facts.items() if facts.runtime == EXTERNAL_RUNTIME]
            self._record.findings += [
                judging.not_run(c, "now", name, NEEDS_RESTART) for c in unjudged for name in yours
            ]
            self._record.end("finished")
        else:
            self._record.end("failed", str(error) if isinstance(error, RemeasureError) else repr(error))
            self._record.bad_input = isinstance(error, BadInput)
        self._save()

    def _close(self) -> None:
        Lab._open = None
        self._unhook()
        self._stock.discard()
