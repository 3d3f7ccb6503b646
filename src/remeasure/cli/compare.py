"""The `remeasure compare` command."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from remeasure import output_files
from remeasure.cli import options, terminal, upgrade_shared
from remeasure.errors import BadInput, unknown

_FAILURE_KINDS = ("error", "result", "slower", "warnings")
_REPORT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command("compare")
@click.argument("servers", metavar="SERVER...", nargs=-1)
@click.option("--change", metavar="FILE", multiple=True, help="On each server, compare before and after this SQL.")
@click.option("--rewrite", metavar="FILE", multiple=True, help="Compare each statement with the one at its place here.")
@click.option("--diagnose", is_flag=True, help="Search for what undoes each slowdown, and profile both sides.")
@click.option("--sysbench", metavar="TEST", help="Time a sysbench test, such as oltp_read_only, in place of --query.")
@click.option("--checks-only", is_flag=True, help="Compare errors and results, and time nothing.")
@click.option("--fail-on", metavar="KINDS", multiple=True, help=f"Exit with 1 on any of: {','.join(_FAILURE_KINDS)}.")
@click.option("--junit", metavar="FILE", type=_REPORT_FILE, help="Also write the report as JUnit XML.")
@click.option("--markdown", metavar="FILE", type=_REPORT_FILE, help="Also write the report in Markdown.")
@options.yes
@upgrade_shared.with_options
def command(
    servers: tuple[str, ...],
    sysbench: str | None,
    fail_on: tuple[str, ...],
    junit: Path | None,
    markdown: Path | None,
    **flags: Any,
) -> int:
    """Check that your own SQL behaves on other servers as on the first, and then time it on each.

    With --change or --rewrite, each server is compared with itself, so one is enough.
    The options that name files may be repeated, and the files may be compressed.
    """
    from remeasure.programs.sysbench import READ_TESTS, WRITE_TESTS
    from remeasure.upgrade import variants

    if len(servers) < (1 if flags["change"] or flags["rewrite"] else 2):
        raise BadInput(
            "Name at least two servers, as in: remeasure compare mysql:8.0 mysql:8.4 --query slow.sql. "
            "With --change or --rewrite, one is enough."
        )
    if bool(flags["query"]) == bool(sysbench) or (sysbench and flags["setup"]):
        raise BadInput("Give --query FILE, with --setup FILE if it needs data; or else --sysbench TEST.")
    if sysbench and sysbench not in (*READ_TESTS, *WRITE_TESTS):
        raise unknown("sysbench test", sysbench, (*READ_TESTS, *WRITE_TESTS))
    numbered = _number_duplicates(servers)
    has_external = any(name.lower().startswith(("mysql://", "mariadb://")) for name in numbered)
    variants.require_usable({**flags, "sysbench": sysbench}, has_external=has_external)
    if sysbench and has_external:
        raise BadInput("--sysbench counts all of a server's statements, so it needs one to itself. Name a release.")
    if sysbench and flags["checks_only"]:
        raise BadInput("A sysbench test can only be timed. Leave out --checks-only, or give --query FILE.")
    kinds = _failure_kinds(fail_on, checks_only=flags["checks_only"])
    inputs = [file for name in ("setup", "query", "change", "rewrite") for file in flags[name]]
    _clear_reports([path for path in (junit, markdown) if path], inputs=inputs)
    record = upgrade_shared.run("compare", {"servers": numbered, "sysbench": sysbench}, **flags)

    from remeasure.upgrade.reports import conclusion, junit_xml, markdown_text

    if junit:
        with output_files.writing_in(junit.parent, "--junit"):
            junit.write_text(junit_xml.render(record, kinds), encoding="utf-8")
    if markdown:
        with output_files.writing_in(markdown.parent, "--markdown"):
            markdown.write_text(markdown_text.render(record), encoding="utf-8")
    if reason := conclusion.why_unusable(record):
        raise BadInput(reason)
    return int(conclusion.fails(record, kinds))


def _failure_kinds(typed: tuple[str, ...], *, checks_only: bool) -> set[str]:
    """Return the words of every --fail-on."""
    kinds = {kind.strip().lower() for text in typed for kind in text.split(",")}
    for kind in sorted(kinds.difference(_FAILURE_KINDS)):
        raise unknown("kind of problem", kind, _FAILURE_KINDS)
    if checks_only and "slower" in kinds:
        terminal.say("Warning: --fail-on slower has no effect with --checks-only, which times nothing.")
    return kinds


def _clear_reports(paths: list[Path], inputs: list[str]) -> None:
    """Empty earlier reports, which a CI job would take for this run's if it failed, and make their folders."""
    if len({path.resolve() for path in paths} - {Path(name).resolve() for name in inputs}) < len(paths):
        raise BadInput("--junit and --markdown each need a file of their own, which is none of the inputs.")
    for path in paths:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file():
                path.write_text("")
        except OSError as error:
            raise BadInput(f"Cannot write the report {path}: {error.strerror}.") from error


def _number_duplicates(servers: tuple[str, ...]) -> list[str]:
    """Add #2, #3 and so on to each server name whose label repeats an earlier one."""
    from remeasure.servers import names

    seen: Counter[str] = Counter()
    numbered = []
    for name in servers:
        label = names.parse(name).label
        seen[label] += 1
        numbered.append(name if seen[label] == 1 else f"{name}#{seen[label]}")
    return numbered
