"""`remeasure check`"""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from remeasure.cli import book, options, run_request, terminal
from remeasure.errors import BadInput, RunFailed

if TYPE_CHECKING:
    from remeasure.chapters.chapter import Chapter
    from remeasure.findings.record import Summary

_MINUTES = {"smoke": 15, "quick": 30, "standard": 240}  # With room for a first night's downloads.

_report_file = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
@run_request.shared
@options.baseline
@click.option("--junit", type=_report_file, metavar="FILE", help="Also write the report there, as JUnit.")
@click.option("--markdown", type=_report_file, metavar="FILE", help="Also write the report there, as Markdown.")
@click.option("--resume", is_flag=True, help="Go on with the same check, if it was interrupted in the last 12 hours.")
@click.option(
    "--keep-days",
    type=click.IntRange(0, 100_000),
    default=14,
    show_default=True,
    metavar="N",
    help="How long checks' logs and notebooks are kept. Records always are.",
)
@click.option("--book/--no-book", "refresh", default=False, help="Build the book afterwards.")
@options.as_json
def command(
    asked: run_request.RunRequest,
    baseline: Path | None,
    junit: Path | None,
    markdown: Path | None,
    resume: bool,
    keep_days: int,
    refresh: bool,
    as_json: bool,
) -> int:
    """Run chapters, by default all, as their accepted runs were run, and say which findings have changed.

    Exit status: 0 none, 1 a finding changed, 2 a baseline is missing, 3 a chapter or a finding no longer runs.
    """
    from remeasure.findings import fingerprints
    from remeasure.regression import baselines, nightly, reports
    from remeasure.regression.check_results import CheckResult

    done: dict[str, CheckResult] = {}
    flags = ["--baseline", str(baseline)] * bool(baseline) + ["--runs", str(asked.runs)] * (asked.runs != Path("runs"))

    def report(checked: CheckResult) -> None:
        done[checked.chapter] = checked
        if as_json:
            terminal.emit({**checked.model_dump(mode="json"), "exit_status": checked.exit_status})
        else:
            click.echo(f"\n{reports.text(checked, flags)}\n")

    def broken(name: str, error: BadInput) -> None:
        report(CheckResult.failed(name, str(error)))

    folder, chapters = baseline or baselines.default_folder(), asked.chapters(on_fault=broken)
    if not (chapters or done):
        raise BadInput("This book has no chapter to check.")

    def write_reports() -> None:
        """Whole at every moment, so that neither last night's report nor half of one passes for tonight's."""
        unfinished = {
            one.name: CheckResult.failed(one.name, "The check ended before this chapter did.") for one in chapters
        }
        checks = list({**unfinished, **done}.values())
        if junit:
            _write(junit, reports.junit(checks))
        if markdown:
            _write(markdown, reports.markdown(checks, flags))

    write_reports()
    for chapter in chapters if asked.overrides else []:
        asked.values(chapter, asked.profile or "quick")  # A fault in what was typed ends the command.
    expected_runs, planned = {}, []
    for chapter in chapters:
        try:
            fingerprints.of(chapter)
        except BadInput as error:
            broken(chapter.name, error)
            continue
        try:
            expected = _read(folder, chapter, asked.profile)
            planned.append((chapter, expected.profile, _values(asked, chapter, expected)))
            expected_runs[chapter.name] = expected
        except BadInput as error:
            report(CheckResult.failed(chapter.name, str(error), bad_input=True))
    write_reports()
    if planned:
        jobs = [
            dataclasses.replace(job, minutes=job.minutes or _MINUTES.get(job.profile)) for job in asked.jobs(planned)
        ]
        for checked in nightly.check(jobs, expected_runs, asked.runs, asked.dispatch, resume, terminal.say):
            report(checked)
            write_reports()
            nightly.prune(asked.runs, checked.chapter, keep_days, terminal.say)
    (terminal.say if as_json else click.echo)(reports.headline(list(done.values())))
    if refresh:
        try:
            terminal.say(f"The book is refreshed: {book.build(book.DEFAULT_OUT, asked.runs, baseline=folder)}")
        except BadInput as error:
            raise RunFailed(str(error)) from error
    return max(checked.exit_status for checked in done.values())


def _read(folder: Path, chapter: "Chapter", profile: str | None) -> "Summary":
    from remeasure.regression import baselines

    expected = baselines.read(folder, chapter.name)
    if expected is None or profile not in (None, expected.run.profile):
        at, option = (f" at {profile}", f" --profile {profile}") if profile else ("", "")
        raise BadInput(
            f"It has no accepted findings{at} in {os.path.relpath(folder)}. "
            f"Run `remeasure run {chapter.name} --latest{option}`, and `remeasure accept` that run."
        )
    return expected.run


def _values(asked: run_request.RunRequest, chapter: "Chapter", expected: "Summary") -> dict[str, Any]:
    try:
        values = asked.values(chapter, expected.profile, expected.parameters)
    except BadInput as error:
        raise BadInput(
            f"{error} The accepted run had that value, without its folder or address. Give it with -p."
        ) from error
    usual = dataclasses.replace(asked, latest=run_request.LATEST in values.get("servers", [])).values(
        chapter, expected.profile
    )
    if kept := [name for name in values if values[name] != usual[name]]:
        terminal.say(f"{chapter.name} takes {', '.join(kept)} from its accepted run, and not from its profile.")
    return values


def _write(file: Path, text: str) -> None:
    from remeasure.findings import record

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        record.write_atomically(file, text)
    except OSError as error:
        raise BadInput(f"Cannot write the report {file}: {error.strerror}.") from error
