"""Make a finished `standard` run the reference edition."""

import nbformat

from remeasure.chapters import notebooks
from remeasure.chapters.chapter import Chapter, load
from remeasure.errors import RunFailed
from remeasure.findings import fingerprints, record, runs
from remeasure.findings.runs import Run


def adopt(chapter: Chapter, run: Run) -> None:
    """Store the run's notebook and record in the book, unless it is incomplete or would reveal the user's files."""
    run_record = run.read()
    if run_record.fingerprint != fingerprints.of(load(chapter.name)):
        raise RunFailed(f"{chapter.name} was edited while it ran, so the reference edition is unchanged.")
    if missing := [server.not_run for server in run_record.servers if server.not_run]:
        raise RunFailed(f"The reference edition of {chapter.name} is unchanged, as a server was missing. {missing[0]}")
    if own := runs.own_files(chapter, run_record):
        raise RunFailed(
            f"The reference edition of {chapter.name} is unchanged, as this run used a file of yours: {own[0]}."
        )
    notebook = notebooks.with_outputs(chapter, notebooks.read(run.notebook))
    for cell in notebooks.code_cells(notebook):
        # A library's warning names the file that raised it, and so the user's folders.
        if printed := [output.text for output in cell.outputs if output.get("name") == "stderr"]:
            raise RunFailed(f"The reference edition of {chapter.name} is unchanged, as a cell warned: {printed[0]}")
    chapter.reference_file.parent.mkdir(exist_ok=True)
    record.write_atomically(chapter.notebook, nbformat.writes(notebook) + "\n")
    record.write(run_record, chapter.reference_file)
