"""A chapter's script as a notebook, with or without a run's outputs."""

import hashlib
import json
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from remeasure.chapters.chapter import Chapter
from remeasure.errors import BadInput


def from_script(chapter: Chapter) -> NotebookNode:
    notebook: NotebookNode = jupytext.reads(chapter.script.read_text(encoding="utf-8-sig"), fmt="py:percent")
    notebook.metadata["language_info"] = {"name": "python", "pygments_lexer": "ipython3"}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ids would change every line of a diff.
    return notebook


def read(path: Path) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.read(path, as_version=4)
    except (OSError, ValueError, nbformat.ValidationError) as error:
        raise BadInput(f"{path} cannot be read as a notebook: {error}") from error
    return notebook


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Those of the script: without the one that papermill adds."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in cells if "injected-parameters" not in cell.metadata.get("tags", [])]


def marks(output: NotebookNode) -> dict[str, object]:
    """What the Lab said of an output, such as the claim that it judges."""
    return dict(output.get("metadata", {}).get("remeasure", {}))


def with_outputs(chapter: Chapter, executed: NotebookNode) -> NotebookNode:
    """Today's prose around the outputs of a run of the same code."""
    notebook = from_script(chapter)
    for number, (cell, ran) in enumerate(zip(code_cells(notebook), code_cells(executed), strict=True), start=1):
        cell.outputs, cell.execution_count = ran.outputs, number
    return notebook


def digest(notebook: NotebookNode) -> str:
    """Of its outputs. The record keeps it, so that a page never mixes two runs or shows an edited output."""
    shown = [[o.get("data", o.get("text")) for o in cell.outputs] for cell in code_cells(notebook) if cell.outputs]
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16]
