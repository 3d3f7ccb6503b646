"""The Lab of `remeasure compare`: a user's own workload in place of a post's claims."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from remeasure.display import contests
from remeasure.display.words import listing
from remeasure.errors import Unavailable
from remeasure.findings import outcomes
from remeasure.lab.comparison import Comparison
from remeasure.lab.lab import Lab
from remeasure.lab.pairings import Rules, Twins, pair
from remeasure.lab.stock import Prepare
from remeasure.servers.server import Server
from remeasure.workloads import own
from remeasure.workloads.sysbench import Sysbench
from remeasure.workloads.workload import Workload

_MOST_PASSES = 150  # A user's record need not be small, and their effect may be.


class Contest(Lab):
    def statements(self, setup: str, query: str) -> None:
        """Time each statement of one file, on the data that another makes."""
        found, now = own.read(Path(query)), int(self._record.started.timestamp())
        contents, writing = {}, set[str]()

        def prepare(server: Server) -> None:
            """All that must be asked before the rounds, so that it costs no further start."""
            if setup:
                own.load(server, Path(setup), now)
            server.analyze()
            contents[server.name] = server.checksums()
            writing.update(one.name for one in found if one.name not in writing and own.writes(one, server))

        servers = self._all(prepare)
        queries = {statement.name: own.as_query(statement, statement.name in writing, now) for statement in found}
        base, *others = (contents[server.name] for server in servers)
        self._time(servers, queries, {statement.name: statement.where for statement in found})
        if unlike := [server.name for server, data in zip(servers[1:], others, strict=True) if data != base]:
            self._warn(
                f"After the setup, the tables on {listing(unlike)} did not read the same as the base's. "
                "If it uses UUID() or SYSDATE(), the servers were timed on different rows."
            )

    def sysbench(self, test: Sysbench) -> None:
        """Time one of sysbench's tests."""
        self._time(self._all(test.prepare), {test.test: test}, {test.test: "sysbench"})
        if test.threads > 1 and test.schedule == "slices":
            self._warn(f"The {test.threads} threads shared one CPU with the server, so this says nothing of scaling.")

    def report(self) -> None:
        for section in contests.sections(self._record):
            self.show(pd.DataFrame(section.rows, columns=["server", "time", "verdict", ""]), section.heading)
        for measurement in self._record.measurements:
            self.show(Comparison(measurement))

    def _warn(self, text: str) -> None:
        self._record.measurements[0].warnings.append(text)

    def _all(self, prepare: Prepare) -> list[Server]:
        """The user named each for a reason, so none may be missing."""
        servers = self.server(list(self._values["servers"]), prepare)
        for facts in self._stock.facts.values():
            if facts.not_run:
                raise Unavailable(facts.not_run)
        return servers

    def _time(self, servers: list[Server], workloads: Mapping[str, Workload], places: Mapping[str, str]) -> None:
        values = self._values
        rules = Rules(values["rounds"], values["seconds"], False, _MOST_PASSES, survive_errors=True)
        twins = Twins(together=True)
        findings = []
        for kind in dict.fromkeys(workload.schedule for workload in workloads.values()):
            pairings = [
                pair(servers, {name: workload}, name, twins)
                for name, workload in workloads.items()
                if workload.schedule == kind
            ]
            measurement = self._measure("Writing." if kind == "trials" else "Reading.", pairings, rules, "workload")
            for index, group in enumerate(measurement.groups):
                findings += outcomes.of_group(measurement, index, places[str(group.at)])
        self._record.findings = sorted(findings, key=lambda finding: list(workloads).index(finding.claim))
        self._save()
