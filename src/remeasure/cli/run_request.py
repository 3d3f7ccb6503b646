"""What `run` and `check` share: which chapters run, with what values, and where."""

import contextlib
import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from remeasure.cli import options, terminal
from remeasure.errors import BadInput, unknown

if TYPE_CHECKING:
    from remeasure.chapters.chapter import Chapter
    from remeasure.findings.runs import Run
    from remeasure.runner.jobs import Dispatch, Job

LATEST = "mysql:latest"

_OPTIONS = [
    click.argument("names", metavar="[CHAPTER]...", nargs=-1),
    click.option("--all", "everything", is_flag=True, help="Every chapter, not only the main ones."),
    click.option("--profile", metavar="smoke|quick|standard|full", help="How much to measure."),
    click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter."),
    click.option("-f", "file", type=click.Path(path_type=Path), metavar="FILE", help="Parameters, as YAML or JSON."),
    click.option("--latest", is_flag=True, help=f"Add {LATEST} to each list of servers that has a MySQL."),
    click.option("--vendor-images", is_flag=True, help="Take a :latest from the vendor's image, pulled afresh."),
    click.option(
        "--time-limit",
        "minutes",
        type=click.FloatRange(0, 10**6, min_open=True),
        metavar="MINUTES",
        help="End a chapter that takes longer, and go on.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Spread the chapters over this Dask cluster."),
    options.yes,
    options.runtime,
    options.runs,
]


@dataclass(frozen=True)
class RunRequest:
    names: tuple[str, ...]
    everything: bool
    profile: str | None
    pairs: tuple[tuple[str, str], ...]
    file: Path | None
    latest: bool
    vendor_images: bool
    minutes: float | None
    scheduler: str | None
    yes: bool
    runtime: str | None
    runs: Path

    @functools.cached_property
    def overrides(self) -> dict[str, object]:
        from remeasure.chapters import parameters

        return {**(parameters.read_file(self.file) if self.file else {}), **dict(self.pairs)}

    def chapters(self, on_fault: Callable[[str, BadInput], None] | None = None) -> list["Chapter"]:
        """With `on_fault`, all of them by default, and one that cannot be read is left out."""
        from remeasure.chapters import chapter as chapters

        if self.names and self.everything:
            raise BadInput("Name chapters or give --all, not both.")
        chosen = []
        for name in dict.fromkeys(self.names or chapters.names()):
            try:
                chosen.append(chapters.load(name))
            except BadInput as error:
                if on_fault is None or name not in chapters.names():
                    raise
                on_fault(name, error)
        chosen = [chapter for chapter in chosen if self.names or self.everything or on_fault or chapter.main]
        known = dict.fromkeys(name for chapter in chosen for name in chapter.parameters)
        for name in self.overrides:
            if name not in known:
                raise unknown("parameter", name, known)
        return chosen

    def values(self, chapter: "Chapter", profile: str, earlier: Mapping[str, object] | None = None) -> dict[str, Any]:
        """Checked. What was typed wins over the `earlier` values, and those over the profile's."""
        own = {
            name: value for name, value in {**(earlier or {}), **self.overrides}.items() if name in chapter.parameters
        }
        try:
            values = chapter.values(profile, own)
        except BadInput as error:
            raise BadInput(f"{chapter.name}: {error}") from error
        servers = values.get("servers")
        if self.latest and isinstance(servers, list) and LATEST not in servers:
            servers += [LATEST] * any(name.lower().startswith("mysql:") for name in servers)
        return values

    def jobs(self, planned: Sequence[tuple["Chapter", str, dict[str, Any]]]) -> list["Job"]:
        from remeasure.runner.jobs import Job
        from remeasure.servers import runtimes

        if self.scheduler and self.runtime not in (None, *runtimes.NAMES):
            raise unknown("runtime", str(self.runtime), runtimes.NAMES)
        named = [typed for chapter, _, values in planned for typed in chapter.servers(values)]
        if not self.scheduler:
            confirm_external_servers(
                [typed for one, _, values in planned if one.on_running_servers for typed in one.servers(values)],
                self.yes,
            )
        runtime = self.runtime if self.scheduler else choose_runtime(self.runtime, named)
        if runtime == "container" and (plain := [chapter.name for chapter, _, _ in planned if chapter.local_only]):
            terminal.say(f"Those of {', '.join(plain)} must be plain processes, and run in the local one.")
        return [Job(*one, runtime, self.minutes, self.vendor_images) for one in planned]

    @property
    def dispatch(self) -> "Dispatch":
        return self._on_the_cluster if self.scheduler else self._here

    def _here(self, waiting: deque["Job"]) -> Iterator[tuple["Job", "Run"]]:
        from remeasure.runner.run import execute

        while waiting:
            job = waiting.popleft()
            with terminal.showing_progress(job.chapter.name):
                run = execute(job, self.runs)
            yield job, run

    def _on_the_cluster(self, waiting: deque["Job"]) -> Iterator[tuple["Job", "Run"]]:
        from remeasure.display import words
        from remeasure.runner import dask_cluster

        with contextlib.closing(dask_cluster.dispatch(str(self.scheduler), self.runs, terminal.say, waiting)) as done:
            for job, run in done:
                for server in run.summary().servers:  # A worker's notices are not relayed.
                    if said := words.outline(words.adaptations(server)):
                        terminal.say(said)
                yield job, run


def shared(command: Callable[..., int]) -> Callable[..., int]:
    """Give a command these options, as one `RunRequest` before its own."""

    @functools.wraps(command)
    def gathered(**given: Any) -> int:
        return command(RunRequest(**{name: given.pop(name) for name in RunRequest.__dataclass_fields__}), **given)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered


def confirm_external_servers(servers: Sequence[str], yes: bool) -> None:
    """For running servers of the user's: their consent and passwords, which reach a notebook in its environment."""
    from remeasure.servers import names
    from remeasure.servers.external import addresses

    asked = {}
    for address in dict.fromkeys(filter(None, (names.parse(typed).address for typed in servers))):
        place = f"{address.user}@{address.socket or f'{address.host}:{address.port}'}"
        warning = f"This puts heavy load on {place}, and writes a scratch schema there, which its replicas get too."
        if not (yes or os.environ.get(addresses.CONSENT_VARIABLE)):
            if not sys.stdin.isatty():
                raise BadInput(f"{warning} Add --yes to allow it.")
            click.confirm(f"{warning} Go on?", abort=True, err=True)
        if address.password is None and sys.stdin.isatty():
            asked[address.variable] = click.prompt(f"Password for {place}", "", True, show_default=False, err=True)
        asked[addresses.CONSENT_VARIABLE] = "1"
    os.environ.update(asked)


def choose_runtime(asked: str | None, servers: Sequence[str]) -> str:
    from remeasure.servers import names, runtimes

    chosen = runtimes.choose(asked, [names.parse(typed) for typed in servers]).name
    terminal.say(f"Servers run in the {chosen} runtime.")
    return chosen
