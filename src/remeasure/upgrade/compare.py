"""`remeasure compare`: time the user's workload on several servers, and judge each against the first."""

from collections.abc import Mapping, Sequence

from remeasure.findings.record import Finding
from remeasure.harness.harness import Harness
from remeasure.servers.server import Server
from remeasure.upgrade import statement_findings, timing
from remeasure.workloads.base import Workload
from remeasure.workloads.sysbench import Sysbench


def compare_statements(harness: Harness, setup: str, query: str) -> None:
    """Compare the statements of the file `query`, on the data that the file `setup` makes."""
    workload, record = timing.open_workload(harness, setup, query), harness.record
    base, *others = servers = timing.prepare_servers(harness, harness.parameters["servers"], workload.prepare)
    locations = {name: statement.where for name, statement in workload.statements.items()}
    record.findings = _time_and_judge(harness, servers, workload.queries, locations)
    for finding in record.findings:
        workload.add_log_details(finding)
    for server in others:
        harness.pool.facts[server.name].differs = workload.differing_variables(base.name, server.name)
    record.notes += [*workload.coverage_notes(record.findings), *workload.setup_notes()]
    harness.save()


def compare_sysbench(harness: Harness, test: Sysbench) -> None:
    """Compare one of sysbench's tests."""
    record = harness.record
    servers = timing.prepare_servers(harness, harness.parameters["servers"], test.prepare)
    record.findings = _time_and_judge(harness, servers, {test.test: test}, {test.test: "sysbench"})
    if test.threads > 1 and test.schedule == "slices":
        record.measurements[0].warnings.append(
            f"The {test.threads} threads shared one CPU with the server, so this run says nothing about scaling."
        )
    harness.save()


def _time_and_judge(
    harness: Harness, servers: Sequence[Server], workloads: Mapping[str, Workload], locations: Mapping[str, str]
) -> list[Finding]:
    """Return a finding for each workload on each server but the first, in the order of the user's file."""
    timed = {statement.name: statement for statement in timing.time_statements(harness, servers, workloads)}
    comparisons = len(workloads) * (len(servers) - 1)
    return [
        statement_findings.judge(timed[name], base=0, other=other, where=locations[name], comparisons=comparisons)
        for name in workloads
        for other in range(1, len(servers))
    ]
