"""What `compare` and `bisect` share."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from remeasure.cli import options, run_request, terminal
from remeasure.cli.run import conclude, remark

if TYPE_CHECKING:
    from remeasure.findings.record import Record
    from remeasure.upgrade.report import Section

_MOST_SETTINGS = 12
_OPTIONS = [
    click.option("--setup", metavar="FILE", help="A dump, or any SQL that makes the data. It may be gzipped."),
    click.option("--query", metavar="FILE", help="Statements to time, each by itself, or a slow query log."),
    click.option("--rounds", metavar="N", help="Fresh starts of every server."),
    click.option("--statements", metavar="N", help="The most to try: a file's first, or a log's heaviest."),
    click.option("--timeout", metavar="SECONDS", help="Stop one execution after so long.  [default for a log: 60]"),
    click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="See `remeasure list COMMAND`."),
    options.runtime,
    options.runs,
    options.as_json,
]


def shared(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        option(command)
    return command


def run(
    name: str,
    given: Mapping[str, object],
    *,
    pairs: tuple[tuple[str, str], ...],
    runtime: str | None,
    runs: Path,
    as_json: bool,
    yes: bool = False,
    **flags: str | None,
) -> None:
    from remeasure.chapters import chapter as chapters

    tool = chapters.load(name)
    values = tool.values("quick", {**dict(pairs), **{key: one for key, one in {**given, **flags}.items() if one}})

    from remeasure.runner.jobs import Job
    from remeasure.runner.run import execute
    from remeasure.upgrade import html_report, slow_log, statements

    if values["query"] and not slow_log.is_slow_log(Path(values["query"])):
        statements.read(Path(values["query"]))  # Its faults are named before any server starts.
    run_request.confirm_external_servers(tool.servers(values), yes)
    chosen = run_request.choose_runtime(runtime, tool.servers(values))
    with terminal.showing_progress(name):
        done = execute(Job(tool, "quick", values, chosen), runs)
    record = conclude(done, as_json)
    if not as_json:
        _print(record)
    remark(record, done)
    terminal.say(f"The report is {os.path.relpath(html_report.write(tool, done))}")


def _print(record: "Record") -> None:
    from remeasure.upgrade import report

    shown = report.build(record)
    click.secho("\n" + "\n".join(shown.headline), bold=True)
    for part in shown.harmful:
        _print_part(part)
    for server in record.servers:
        if server.differs:
            click.secho(f"\nSettings that differ on {server.name} ({len(server.differs)})", bold=True)
            if len(server.differs) <= _MOST_SETTINGS:
                terminal.table([(name, " → ".join(values)) for name, values in server.differs.items()], indent=2)
            else:
                click.echo("  The report lists them.")
    for part in shown.others:
        _print_part(part)
    click.echo("\n" + "\n".join(shown.notes) + "\n")


def _print_part(part: "Section") -> None:
    click.secho(f"\n{part.heading} ({len(part.entries)})", bold=True)
    if part.is_folded:
        click.echo("  The report lists them.")
        return
    for entry in part.entries:
        click.echo(f"\n  {entry.heading}\n  {entry.location}")
        terminal.table(entry.rows, indent=4)
