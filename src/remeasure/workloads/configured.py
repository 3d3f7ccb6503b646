"""A workload whose server starts in a way of its own."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol

from remeasure.errors import BadInput, Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers import names
from remeasure.servers.external.server import NEEDS_RESTART
from remeasure.servers.instance import Launch
from remeasure.servers.runtimes.base import Limits, Runtime
from remeasure.servers.server import Server
from remeasure.workloads.base import Sampler, Subject, Workload


class ExperimentRuntime(Runtime, Protocol):
    """A runtime that is part of an experiment."""

    @property
    def evidence(self) -> Evidence: ...

    def state(self, server: Server) -> dict[str, str]:
        """What makes it differ, read back from a running server. Raises `Unavailable` if that is not as intended."""


@dataclass(frozen=True)
class Configured:
    """An arm whose server starts in a way of its own. Its findings keep the server's name."""

    workload: Workload
    options: Sequence[str] = ()
    """Files in `env/options/` and `name=value` settings, which win over the server's own. For whole trials."""
    _: KW_ONLY
    on: Collection[Subject] | None = None
    """The servers, or tools, that have this arm. By default all."""
    iops: int | None = None
    """The most reads a second that the server's disk takes, and the most writes. See `remeasure.rigs.disk`."""
    within: ExperimentRuntime | None = None
    """Where the server runs: a `Guest`, or under a `Toll`."""

    def __post_init__(self) -> None:
        if (self.options or self.iops) and self.schedule != "trials":
            raise BadInput("Only an arm that writes has a start of its own. Put these options in a server's name.")

    @classmethod
    def of(cls, workload: Workload) -> "Configured":
        return workload if isinstance(workload, cls) else cls(workload)

    @property
    def evidence(self) -> Evidence:
        own = self.workload.evidence
        return self.within.evidence if self.within and own == "measured" else own

    @property
    def schedule(self) -> Schedule:
        return self.workload.schedule

    @property
    def slice(self) -> float | None:
        return self.workload.slice

    @property
    def shares_start(self) -> bool:
        """Whether its trial leaves nothing behind, so that another arm's may follow without a restart."""
        return getattr(self.workload, "shares_start", False)

    @property
    def repeats(self) -> int:
        """Trials in each start, for one that undoes its own writes. They take turns with the other arms'."""
        return getattr(self.workload, "repeats", 1)

    @property
    def equipment(self) -> Any:
        """Whatever it needs to `renew()` for each round, in place of a fresh server."""
        return getattr(self.workload, "equipment", None)

    @property
    def launch(self) -> Launch:
        """For a whole trial."""
        port = 0 if getattr(self.workload, "needs_port", False) else None
        return Launch(port, without_holes=port is None, limits=Limits(iops=self.iops))

    def __str__(self) -> str:
        return ", ".join(map(str, filter(None, [self.workload, self.iops and f"at {self.iops} IOPS", self.within])))

    def fetch(self) -> None:
        self.workload.fetch()

    def attach(self, subject: Subject) -> AbstractContextManager[Sampler]:
        return self.workload.attach(subject)

    def runs_on(self, subject: Subject) -> bool:
        return self.on is None or subject in self.on

    def settle_on(self, server: Server) -> Server:
        """The server that runs it. Raises `Unavailable` if there can be none."""
        if server.is_external and (self.schedule != "alternation" or self.within):
            raise Unavailable(NEEDS_RESTART)
        optioned = server.with_options(self.options)
        return optioned.within(self.within) if self.within else optioned

    def read_back(self, server: Server) -> dict[str, str] | None:
        """What its site and its options came to. An option that the server does not know is left out."""
        state = self.within.state(server) if self.within else {}
        if self.options:
            variables = server.variables()
            asked = (option.name for option in server.build.reads(names.options_of(self.options)))
            state.update({name: variables[name] for name in asked if name in variables})
        return state or None
