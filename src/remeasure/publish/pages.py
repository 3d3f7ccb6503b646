"""Add to a chapter's notebook what comes from its record: the answer above, and the run's facts below."""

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
    page = copy.deepcopy(edition.notebook)
    title, *body = page.cells
    body = [cell for cell in body if "parameters" not in cell.metadata.get("tags", [])]
    for cell in body:
        # A local run's warnings from libraries would put the user's folders on the page.
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.get("name") != "stderr" and not notebooks.output_metadata(output).get("notice")
            ]
            for output in cell.outputs:
                _reword(output, edition)
    page.cells = [
        title,
        *_section("The answer", "answer.html", edition),
        *body,
        *_section("Run it yourself", "rerun.html", edition),
        *(_section("What it ran on", "ran-on.html", edition) if edition.record else []),
        *(_section("History", "history.html", edition) if edition.history.trails else []),
    ]
    for number, cell in enumerate(page.cells):
        cell.id = f"cell-{number}"
    page.metadata = {name: page.metadata[name] for name in ("kernelspec", "language_info") if name in page.metadata}
    return page


def overview(name: str, editions: Sequence[Edition]) -> str:
    """What is outdated, the scoreboard, the status, the changes or the controls, over all chapters."""
    template = _ENVIRONMENT.get_template(f"{name}.html")
    return template.render(editions=editions, releases=summaries.releases(editions), upstream=_upstream())


def _reword(output: NotebookNode, edition: Edition) -> None:
    """Give verdicts and advice in the claims' present words, which may change without a new run."""
    marks = notebooks.output_metadata(output)
    if marks.get("advice"):
        output.data["text/html"] = markup.render("advice", judging.advice(edition.published, edition.findings))
    for claim in edition.published.claims:
        if marks.get("claim") == claim.id:
            output.data["text/html"] = markup.render("findings", claim, edition.findings)


def _section(heading: str, template: str, edition: Edition) -> list[NotebookNode]:
    """As a hidden cell's output, which Markdown's parser never sees: users' text stays text."""
    html = _ENVIRONMENT.get_template(template).render(edition=edition, record=edition.record, upstream=_upstream())
    output = nbformat.v4.new_output("display_data", {"text/html": html})
    cell = nbformat.v4.new_code_cell("pass", metadata={"tags": ["remove-input"]}, outputs=[output])
    return [nbformat.v4.new_markdown_cell(f"## {heading}"), cell]


def _upstream() -> str:
    return str(catalogue.read()["upstream"])
