"""Sample a server's stacks with perf while it runs one statement, and draw them."""

import itertools
import signal
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from remeasure.display import theme
from remeasure.errors import Unavailable
from remeasure.programs import locks, processes, tools
from remeasure.servers import scratch
from remeasure.servers.client_processes import LocalClientProcess
from remeasure.servers.server import Server

Stack = tuple[str, ...]

_RATE, _PATIENCE = 997, 60  # Samples a second: a prime, to keep out of step with the server's timers.
_ROOT = "dispatch_command"  # Every statement runs under it.
_FEWEST, _NARROWEST, _DEEPEST = 50, 0.015, 24
_LETTERS = 88  # In the figure's whole width.


@dataclass(frozen=True)
class Profile:
    """The samples of the statement's own thread, each from `dispatch_command` down."""

    stacks: Counter[Stack]
    broken: int
    """Further samples of that thread, whose callers could not be followed."""
    elsewhere: int
    """Samples of the server's other threads."""

    @property
    def samples(self) -> int:
        return self.stacks.total()

    def under(self, function: str) -> int:
        """The samples in which a function whose name holds this text is running, or has called what is."""
        return sum(count for stack, count in self.stacks.items() if any(function in name for name in stack))

    @property
    def own(self) -> pd.Series:
        """Milliseconds in each function itself, the most first."""
        counted = Counter[str]()
        for stack, count in self.stacks.items():
            counted[stack[-1]] += count
        return pd.Series(dict(counted.most_common())) * 1000 / _RATE

    @property
    def boxes(self) -> pd.DataFrame:
        """Those of the flame graph: `function`, `depth`, and `start` and `share` as parts of the whole."""
        return pd.DataFrame(self._boxes(sorted(self.stacks), 0, 0), columns=["function", "depth", "start", "share"])

    def draw(self, marked: str) -> Figure:
        """The flame graph, in which the `marked` function and all that it calls have another colour."""
        boxes = self.boxes
        figure = Figure(figsize=(theme.WIDTH, 0.7 + 0.165 * (boxes["depth"].max() + 1)))
        axes = figure.subplots()
        spans = boxes[boxes["function"].str.contains(marked, regex=False)].to_numpy()
        for number, (name, depth, start, share) in enumerate(boxes.to_numpy()):
            is_marked = any(depth >= low and left <= start + share / 2 <= left + width for _, low, left, width in spans)
            box = Rectangle((100 * start, depth), 100 * share - 0.2, 0.9, linewidth=0)
            box.set(color="#F0B64D" if is_marked else "#9CCBEA", gid=f"box{number}", label=f"{name}: {share:.1%}")
            axes.add_patch(box)
            if (room := int(share * _LETTERS) - 1) >= 4:
                text = name if len(name) <= room else f"{name[: room - 1]}…"
                axes.text(100 * start + 0.4, depth + 0.42, text, va="center", size=7, color="black")
        axes.set(xlim=(0, 100), ylim=(0, boxes["depth"].max() + 1), xlabel="% of the samples", yticks=[])
        axes.grid(visible=False)
        axes.spines["left"].set_visible(False)
        return figure

    def _boxes(self, stacks: list[Stack], depth: int, start: float) -> Iterator[tuple[str, int, float, float]]:
        for name, group in itertools.groupby((one for one in stacks if len(one) > depth), key=lambda one: one[depth]):
            above = list(group)
            share = sum(self.stacks[one] for one in above) / self.samples
            if share >= _NARROWEST and depth < _DEEPEST:
                yield name, depth, round(start, 4), round(share, 4)
                yield from self._boxes(above, depth + 1, start)
            start += share


def profile(server: Server, statement: str) -> Profile:
    """On a fresh start of a server that is a plain process. Raises `Unavailable` if perf may not watch it."""
    perf = tools.from_package("perf", "linux-perf").folder / "bin/perf"
    folder, _ = scratch.current().new_folders()
    environment = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
    record = ["record", "-e", "cpu-clock", "-F", str(_RATE), "-g", "--no-buildid", "--no-buildid-cache"]
    with locks.machine_lock(measuring=True):
        server.restart()
        command = [perf, *record, "-p", str(server.pid), "--", "sh", "-c", "echo watching; exec cat"]
        with server.login() as session, LocalClientProcess([*map(str, command)], environment, folder) as watcher:
            if not watcher.wait_for("watching", _PATIENCE):
                raise Unavailable("perf may not watch the server. It needs kernel.perf_event_paranoid at 2 or less.")
            session(statement)
            watcher.send_signal(signal.SIGINT)
            watcher.wait_for("Captured and wrote", _PATIENCE)
        _, listed = processes.run([perf, "script", "-F", "tid,ip,sym", "--no-inline"], cwd=folder, env=environment)
        server.stop()
    found = read(listed)
    if found.samples + found.broken < _FEWEST:
        raise Unavailable(f"perf took too few samples of the statement on {server.name}. Use more rows.")
    if found.broken > found.samples / 2:
        raise Unavailable(f"Most stacks of {server.name} break off. Name a build with -fno-omit-frame-pointer.")
    return found


def read(listed: str) -> Profile:
    """From `perf script`: for each sample its thread, and then a line for each frame, the innermost first."""
    threads: dict[str, Counter[Stack]] = {}
    for sample in listed.strip().split("\n\n"):
        thread, *frames = sample.strip().splitlines() or [""]
        stack = tuple(frame.strip().partition(" ")[2] for frame in reversed(frames))
        threads.setdefault(thread.strip(), Counter())[stack] += 1
    ours = max(threads.values(), key=lambda one: (sum(n for stack, n in one.items() if _ROOT in stack), one.total()))
    whole = Counter[Stack]()
    for stack, count in ours.items():
        if _ROOT in stack:
            whole[stack[stack.index(_ROOT) :]] += count
    return Profile(whole, ours.total() - whole.total(), sum(one.total() for one in threads.values()) - ours.total())
