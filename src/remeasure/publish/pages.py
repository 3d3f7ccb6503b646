"""Render the site's pages from records: the sections around a chapter's notebook, and the overviews of all chapters."""

import copy
from collections.abc import Sequence

import nbformat
from nbformat import NotebookNode

from remeasure.chapters import notebooks
from remeasure.chapters.parameters import to_argument
from remeasure.display import markup
from remeasure.findings import judging
from remeasure.publish import sparklines, summaries
from remeasure.publish.editions import Edition
from remeasure.regression import wording
from remeasure.servers import catalogue

_ENVIRONMENT = markup.environment("remeasure.publish")
_ENVIRONMENT.globals.update(summaries=summaries, to_argument=to_argument, wording=wording, sparklines=sparklines)


def chapter_page(edition: Edition) -> NotebookNode:
    """Return a chapter's notebook with the answer added at the top, and the details of its run at the end."""
    page = copy.deepcopy(edition.notebook)
    title, *body = page.cells
    body = [cell for cell in body if "parameters" not in cell.metadata.get("tags", [])]
    for cell in body:
        # Drop stderr, because libraries' warnings in a local run would put the user's folders on the page.
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.get("name") != "stderr" and not notebooks.output_metadata(output).get("notice")
            ]
            for output in cell.outputs:
                _refresh_wording(output, edition)
    page.cells = [
        title,
        *_section("The answer", "answer.html", edition),
        *body,
        *_section("Run it yourself", "rerun.html", edition),
        *(_section("What it ran on", "ran-on.html", edition) if edition.record else []),
        *(_section("History", "history.html", edition) if edition.history.timelines else []),
    ]
    for number, cell in enumerate(page.cells):
        cell.id = f"cell-{number}"
    page.metadata = {name: page.metadata[name] for name in ("kernelspec", "language_info") if name in page.metadata}
    return page


def overview(name: str, editions: Sequence[Edition]) -> str:
    """Render an overview of all chapters. `name` is "outdated", "scoreboard", "status", "changes" or "controls"."""
    template = _ENVIRONMENT.get_template(f"{name}.html")
    return template.render(editions=editions, releases=summaries.releases(editions), upstream=_upstream_note())


def _refresh_wording(output: NotebookNode, edition: Edition) -> None:
    """Render an output's verdicts or advice again from the claims file, whose wording may change without a new run."""
    metadata = notebooks.output_metadata(output)
    if metadata.get("advice"):
        output.data["text/html"] = markup.render("advice", judging.advice(edition.published, edition.findings))
    for claim in edition.published.claims:
        if metadata.get("claim") == claim.id:
            output.data["text/html"] = markup.render("findings", claim, edition.findings)


def _section(heading: str, template: str, edition: Edition) -> list[NotebookNode]:
    """Return a heading cell, and a hidden code cell whose output is the rendered template.

    The Markdown parser never sees a cell's output, so it cannot take a user's text for markup.
    """
    html = _ENVIRONMENT.get_template(template).render(edition=edition, record=edition.record, upstream=_upstream_note())
    output = nbformat.v4.new_output("display_data", {"text/html": html})
    cell = nbformat.v4.new_code_cell("pass", metadata={"tags": ["remove-input"]}, outputs=[output])
    return [nbformat.v4.new_markdown_cell(f"## {heading}"), cell]


def _upstream_note() -> str:
    """Return the note from `env/servers.toml` on the vendors' own releases."""
    return str(catalogue.read()["upstream"])
