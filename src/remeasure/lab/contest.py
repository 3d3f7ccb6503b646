"""The Lab of `remeasure compare`: a user's own workload in place of a post's claims."""

from collections.abc import Iterator, Mapping, Sequence

from remeasure.display import markup
from remeasure.errors import Unavailable
from remeasure.harness.plan import Rules, Twins, pair
from remeasure.harness.server_pool import Prepare
from remeasure.lab import ipython
from remeasure.lab.lab import Lab
from remeasure.measure.samples import Measurement
from remeasure.servers.server import Server
from remeasure.upgrade import report, statement_findings
from remeasure.upgrade.user_workload import UserWorkload
from remeasure.workloads.base import Workload
from remeasure.workloads.sysbench import Sysbench

# A user's record need not be small, and their effect may be. Among many statements, no small one can be shown anyway.
_MOST_PASSES, _MOST_AMONG_MANY, _MANY = 150, 25, 20


class Contest(Lab):
    def statements(self, setup: str, query: str) -> None:
        """Time each statement of one file, on the data that another makes."""
        case = self._open_case(setup, query)
        base, *others = servers = self._all(self._values["servers"], case.prepare)
        self._judge(servers, case.queries, {one.name: one.where for one in case.chosen.statements})
        for finding in self._record.findings:
            case.weigh(finding)
        for server in others:
            self._stock.facts[server.name].differs = case.differences(base.name, server.name)
        self._record.notes += [*case.coverage(self._record.findings), *case.remarks()]
        self._save()

    def sysbench(self, test: Sysbench) -> None:
        """Time one of sysbench's tests."""
        self._judge(self._all(self._values["servers"], test.prepare), {test.test: test}, {test.test: "sysbench"})
        if test.threads > 1 and test.schedule == "slices":
            said = f"The {test.threads} threads shared one CPU with the server, so this says nothing of scaling."
            self._record.measurements[0].warnings.append(said)

    def report(self) -> None:
        shown = report.report(self._record)
        ipython.show(
            str(markup.environment("remeasure.upgrade").get_template("report.html").module.report(shown, self._record)),
            "\n".join(shown.headline),
        )

    def _open_case(self, setup: str, query: str) -> UserWorkload:
        now = int(self._record.started.timestamp())
        return UserWorkload(setup, query, now, self._values["statements"], self._values["timeout"])

    def _all(self, names: Sequence[str], prepare: Prepare) -> list[Server]:
        """The user named each for a reason, so none may be missing."""
        servers = self.server(list(names), prepare)
        for facts in self._stock.facts.values():
            if facts.not_run:
                raise Unavailable(facts.not_run)
        return servers

    def _judge(self, servers: list[Server], workloads: Mapping[str, Workload], places: Mapping[str, str]) -> None:
        among = len(workloads) * (len(servers) - 1)
        findings = [
            statement_findings.of_pair(measurement, index, later, 0, places[str(group.at)], among)
            for measurement in self._time(servers, workloads)
            for index, group in enumerate(measurement.groups)
            for later in range(1, len(servers))
        ]
        self._record.findings = sorted(findings, key=lambda finding: list(workloads).index(finding.claim))
        self._save()

    def _time(self, servers: list[Server], workloads: Mapping[str, Workload], title: str = "") -> Iterator[Measurement]:
        passes = _MOST_PASSES if len(workloads) < _MANY else _MOST_AMONG_MANY
        rules = Rules(self._values["rounds"], self._values["seconds"], False, passes, survive_errors=True)
        twins = Twins(together=True)
        for kind in dict.fromkeys(workload.schedule for workload in workloads.values()):
            pairings = [
                pair(servers, {name: workload}, name, twins)
                for name, workload in workloads.items()
                if workload.schedule == kind
            ]
            doing = "Writing" if kind == "trials" else "Reading"
            measurement = self._measure(f"{doing}{title}.", pairings, rules, "workload")
            measurement.warnings = _one_of_each_kind(measurement.warnings)
            yield measurement


def _one_of_each_kind(warnings: list[str]) -> list[str]:
    """A warning ends in its remedy."""
    kinds: dict[str, list[str]] = {}
    for warning in warnings:
        kinds.setdefault(warning.rpartition(". ")[2], []).append(warning)
    return [first + f" And {len(more)} more like it." * bool(more) for first, *more in kinds.values()]
