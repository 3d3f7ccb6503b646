"""Print to the terminal. Results go to stdout, and messages and progress go to stderr."""

import contextlib
import json
import shutil
import textwrap
from collections.abc import Iterator, Sequence

import click

from remeasure import progress


def say(text: str) -> None:
    """Print a message to stderr."""
    click.echo(text, err=True)


def print_json(value: object) -> None:
    """Print a value to stdout as one line of JSON."""
    click.echo(json.dumps(value, ensure_ascii=False))


def table(rows: Sequence[Sequence[str]], indent: int = 0, *, wrap: bool = True) -> None:
    """Print rows in aligned columns. The last column wraps to the terminal's width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    for *cells, last in rows:
        start = " " * indent + "".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=True))
        room = max(40, shutil.get_terminal_size((200, 0)).columns - len(start))
        lines = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False) if wrap else [last]
        click.echo((start + ("\n" + " " * len(start)).join(lines)).rstrip())


@contextlib.contextmanager
def showing_progress(task: str) -> Iterator[None]:
    """Show the library's progress messages beside a spinner, or as one line per step if stderr is not a terminal."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # The spinner is redrawn only twice a second, because it shares the machine with the measurement.
    spinner = Progress(*columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False)
    line = spinner.add_task(task)
    last_step = ""

    def listen(text: str) -> None:
        nonlocal last_step
        if text.startswith(progress.NOTICE_PREFIX):
            console.print(
                text.removeprefix(progress.NOTICE_PREFIX), markup=False, highlight=False, emoji=False, soft_wrap=True
            )
            return
        spinner.update(line, description=f"{task}: {text}")
        step = text.partition(": ")[0]  # The text after a colon is a count within the step, as in "round 2 of 3".
        if not console.is_terminal and step != last_step:
            say(f"{task}: {step}")
        last_step = step

    progress.listen(listen)
    try:
        with spinner if console.is_terminal else contextlib.nullcontext():
            yield
    finally:
        progress.listen(None)
