"""All that differs between two runs, other than their findings."""

from collections.abc import Iterator, Mapping

from remeasure.chapters.parameters import to_argument
from remeasure.findings.record import Finding, Record, ServerFacts, Summary
from remeasure.measure.samples import StoredModel

_UNRECORDED = "(not recorded)"


class Difference(StoredModel):
    about: str
    """The name of a server or a tool, or "parameter", "experiment" or "machine"."""
    name: str
    before: str
    after: str
    of_server: bool = False

    def concerns(self, finding: Finding) -> bool:
        return not self.of_server or self.about in finding.servers

    def __str__(self) -> str:
        return f"{self.about} {self.name}: {self.before} → {self.after}"


def between(before: Summary, after: Summary) -> list[Difference]:
    """The likeliest causes first."""
    found: list[Difference] = []
    earlier = {server.name: server for server in before.servers if server.version}
    for server in after.servers:
        if server.version and server.name in earlier:
            found += _compare(server.name, _server(earlier[server.name]), _server(server))
    for difference in found:
        difference.of_server = True
    versions = {tool.name: tool.version for tool in before.tools}
    for tool in after.tools:
        found += _compare(tool.name, {"release": versions.get(tool.name, tool.version)}, {"release": tool.version})
    found += _compare("parameter", _parameters(before), _parameters(after))
    found += _compare("experiment", *({"profile": r.profile, "fingerprint": r.fingerprint} for r in (before, after)))
    found += _compare("machine", _machine(before), _machine(after))
    flaws = sorted({*before.machine.mitigations, *after.machine.mitigations})
    states = (
        {f"mitigation of {f}": r.machine.mitigations.get(f, "none needed") for f in flaws} for r in (before, after)
    )
    return found + list(_compare("machine", *states))


def times(before: Record, after: Record) -> list[tuple[str, float, float]]:
    """The seconds of each arm that both runs gave the same work."""
    earlier = dict(_times(before))
    return [(key[0], earlier[key], seconds) for key, seconds in _times(after) if key in earlier]


def _times(run: Record) -> Iterator[tuple[tuple[str, str], float]]:
    for measurement in run.measurements:
        for group in measurement.groups:
            for index, arm in enumerate(group.arms):
                if group.rounds and not (arm.twin or arm.not_run):
                    mark = f" ({arm.evidence})" * (arm.evidence != "measured")
                    name = f"{measurement.title} {arm.label} on {arm.server}{measurement.where(group)}{mark}"
                    yield (name, arm.workload), group.time(index).value


def _compare(about: str, before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[Difference]:
    for name in {**before, **after}:
        one, other = (str(side.get(name, _UNRECORDED)) for side in (before, after))
        if one != other:
            yield Difference(about=about, name=name, before=one, after=other)


def _parameters(run: Summary) -> dict[str, object]:
    return {name: to_argument(value) for name, value in run.parameters.items() if value != ""}


def _server(server: ServerFacts) -> dict[str, object]:
    settings = dict(server.settings)
    flags = (flag.partition("=") for flag in settings.pop("optimizer_switch", "").split(",") if flag)
    return {
        "release": server.version,
        **settings,
        **{f"optimizer_switch {name}": value for name, _, value in flags},
        **{f"option file {name}": digest[:10] for name, digest in server.files.items()},
        "build": (server.package or server.image or "").removeprefix("sha256:")[:10],
    }


def _machine(run: Summary) -> dict[str, object]:
    machine = run.machine
    return {
        "kernel": machine.kernel,
        "CPU": machine.cpu,
        "cores": machine.cores,
        "memory": f"{machine.memory / 2**30:.0f} GB",
        "file system": machine.file_system,
        "runtime": ", ".join(run.runtimes),
    }
