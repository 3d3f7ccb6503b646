"""`remeasure run`"""

import contextlib
import os
from collections import deque
from typing import TYPE_CHECKING

import click

from remeasure.book_paths import editable_book
from remeasure.cli import book, options, run_request, terminal
from remeasure.errors import BadInput, RemeasureError, RunFailed

if TYPE_CHECKING:
    from remeasure.chapters.chapter import Chapter
    from remeasure.findings.record import Record
    from remeasure.findings.runs import Run


@click.command("run")
@run_request.shared
@click.option("--reference", is_flag=True, help="Run at standard, and make that the reference edition.")
@click.option("--book", "refresh", is_flag=True, help="Build the book again after each chapter.")
@options.as_json
def command(asked: run_request.RunRequest, reference: bool, refresh: bool, as_json: bool) -> int:
    """Run chapters on real servers, and print their verdicts. By default the main chapters, at quick."""
    if reference and (asked.overrides or asked.latest or asked.profile not in (None, "standard")):
        raise BadInput(
            "The reference edition is the standard profile as it stands. Drop --profile, -p, -f and --latest."
        )
    if reference and editable_book() is None:
        raise BadInput(
            "--reference writes into the book's folders. Run it inside a checkout, or in a book from `remeasure init`."
        )
    profile = "standard" if reference else asked.profile or "quick"
    jobs = asked.jobs([(chapter, profile, asked.values(chapter, profile)) for chapter in asked.chapters()])

    from remeasure.runner import reference as edition

    status = 0
    with contextlib.ExitStack() as stack:
        shop = None
        if refresh:
            from remeasure.publish import site  # Slow to import, and most runs need none of it.

            shop = stack.enter_context(site.workshop())
        for job, run in asked.dispatch(deque(jobs)):
            try:
                _report(job.chapter, run, as_json)
                if reference:
                    edition.adopt(job.chapter, run)
                    terminal.say(f"This is now the reference edition of {job.chapter.name}.")
                if refresh:
                    terminal.say(f"The book is refreshed: {book.build(book.DEFAULT_OUT, asked.runs, shop=shop)}")
            except RemeasureError as error:
                terminal.say(f"Error: {error}")
                status = max(status, error.exit_status)
    return status


def conclude(run: "Run", as_json: bool) -> "Record":
    """A finished run's record, printed if asked for. Any other raises its error."""
    record = run.read()
    if as_json:
        terminal.emit(record.model_dump(mode="json"))
    if record.status != "finished":
        kept = f"Its notebook, logs and record are in {os.path.relpath(run.folder)}"
        raise (BadInput if record.bad_input else RunFailed)(f"{record.chapter} failed: {record.error}\n{kept}")
    return record


def _report(chapter: "Chapter", run: "Run", as_json: bool) -> None:
    from remeasure.display import words
    from remeasure.findings import claims

    record = conclude(run, as_json)
    if not as_json:
        click.secho(f"\n{chapter.title}", bold=True)
        for claim in claims.load(chapter).claims:
            found = [finding for finding in record.findings if finding.claim == claim.id]
            if found:
                click.echo(f"\n{claim.id}: {claim.says}")
                terminal.table([(str(f.era), f.subject, words.verdict(f), words.sentence(claim, f)) for f in found], 2)
        click.echo()
    remark(record, run)


def remark(record: "Record", run: "Run") -> None:
    """What to know beside the results, and where they are kept."""
    from remeasure.display import words

    for server in record.servers:
        if server.overridden:
            terminal.say(words.overrides(server))
    for warning in (warning for measurement in record.measurements for warning in measurement.warnings):
        terminal.say(f"Warning: {warning}")
    took, folder = words.duration(record.seconds), os.path.relpath(run.folder)
    terminal.say(f"{record.chapter} took {took}. Its notebook and record are in {folder}")
