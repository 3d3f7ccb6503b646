"""Several statements from a client, timed as one."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field

from remeasure.measure.samples import Evidence, Schedule
from remeasure.servers.server import Server
from remeasure.servers.session import Rows, Session, Transport
from remeasure.workloads import status_counters
from remeasure.workloads.base import VARIES, checksum

Work = Callable[[Session], Rows | None]


@dataclass(frozen=True)
class Script:
    """A function that is given a `Session`, to time. The rows that it returns are its result.

    A list of functions runs at once, each in a session of its own.
    """

    title: str
    work: Work | Sequence[Work]
    _: KW_ONLY
    writes: bool = False
    """If so, it is timed in whole trials, each on a fresh server. If not, it first runs untimed."""
    before: Sequence[str] = ()
    """Statements to run before each execution, untimed."""
    check: str = ""
    """A query to run after each, untimed. Its rows are then the result."""
    undo: Sequence[str] = ()
    """Statements that take back what it wrote, so that another trial can follow without a restart."""
    repeats: int = 1
    """Trials in each start, for one that has `undo`."""
    counters: Mapping[str, str] = field(default_factory=dict)
    """A title for each of the server's global status counters that is to be kept."""
    over: Transport = "socket"
    """As for `Server.login`."""

    @property
    def evidence(self) -> Evidence:
        return "measured"

    @property
    def schedule(self) -> Schedule:
        return "trials" if self.writes else "alternation"

    @property
    def slice(self) -> None:
        """A sample lasts as long as the work."""

    @property
    def shares_start(self) -> bool:
        return bool(self.undo)

    def __str__(self) -> str:
        return self.title

    def fetch(self) -> None:
        """It needs no tool."""

    @contextlib.contextmanager
    def attach(self, server: Server) -> Iterator["Performance"]:
        works = [self.work] if callable(self.work) else self.work
        with contextlib.ExitStack() as stack:
            lanes = [(work, stack.enter_context(server.login(over=self.over))) for work in works]
            yield Performance(self, lanes, stack.enter_context(server.login()))


class Performance:
    plan: str | None = None

    def __init__(self, script: Script, lanes: list[tuple[Work, Session]], keeper: Session) -> None:
        self.result = ""
        self._script, self._lanes, self._keeper, self._pid = script, lanes, keeper, keeper.server.pid
        self._counted: list[dict[str, float]] = []
        if not script.writes:
            self.step()
            self._counted.clear()

    def step(self) -> float:
        script = self._script
        for statement in script.before:
            self._keeper(statement)
        before = self._totals()
        began = time.perf_counter()
        rows = self._work()
        seconds = time.perf_counter() - began
        moved = {name: total - before[name] for name, total in self._totals().items()}
        self._counted.append({**moved, **{name: n for _, lane in self._lanes for name, n in lane.noted.items()}})
        result = checksum(self._keeper(script.check) if script.check else rows)
        self.result = result if self.result in ("", result) else VARIES
        for statement in script.undo:
            self._keeper(statement)
        return seconds

    def counters(self) -> dict[str, float]:
        return status_counters.rounded(
            {name: statistics.median(one[name] for one in self._counted) for name in self._counted[0]}
        )

    def _work(self) -> Rows:
        if len(self._lanes) == 1:
            [(work, session)] = self._lanes
            return work(session) or []
        with ThreadPoolExecutor(len(self._lanes)) as threads:
            return [row for rows in threads.map(lambda lane: lane[0](lane[1]), self._lanes) for row in rows or []]

    def _totals(self) -> dict[str, float]:
        totals: dict[str, float] = {"statements": sum(session.sent for _, session in self._lanes)}
        if wanted := self._script.counters:
            status = status_counters.status(self._keeper.cursor, wanted.values())
            totals.update({title: status[name] for title, name in wanted.items() if name in status})
        return {**totals, "CPU seconds": status_counters.cpu_seconds(self._pid)} if self._pid else totals
