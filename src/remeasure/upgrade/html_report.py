"""A comparison's report as one page that needs nothing else, with its notebook and record inside."""

import base64
from pathlib import Path

import nbformat

from remeasure.chapters import notebooks
from remeasure.chapters.chapter import Chapter
from remeasure.chapters.parameters import typed
from remeasure.display import markup
from remeasure.findings import record
from remeasure.findings.runs import Run


def write(tool: Chapter, run: Run) -> Path:
    kept = run.read()
    # The executed notebook has the user's folders and addresses in its parameters.
    notebook = notebooks.with_outputs(tool, notebooks.read(run.notebook))
    shown = []
    for cell in notebooks.code_cells(notebook):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "parameters" in cell.metadata.get("tags", []):
            values = {
                n: tool.parameters[n].retyped(v) if tool.parameters[n].is_file else v
                for n, v in kept.parameters.items()
            }
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in values.items())
        results = [output for output in cell.outputs if not notebooks.marks(output).get("notice")]
        shown += [output.get("data", {}).get("text/html", "") for output in results]
    files = {f"{tool.name}.ipynb": nbformat.writes(notebook).encode(), "record.json": run.record_file.read_bytes()}
    links = {name: f"data:application/json;base64,{base64.b64encode(data).decode()}" for name, data in files.items()}
    template = markup.environment("remeasure.upgrade").get_template("standalone_page.html")
    path = run.folder / "report.html"
    record.write_atomically(path, template.render(title=tool.title, shown=shown, record=kept, links=links, typed=typed))
    return path
