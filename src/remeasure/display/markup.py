"""HTML for notebooks and pages. Templates escape all that they are given."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from remeasure.display import words
from remeasure.findings.claims import Claim
from remeasure.findings.record import Finding


def prose(text: str) -> Markup:
    """Text, in which backticks mark code and nothing else is special."""
    unbroken = re.sub(r"(?<=\d) (?=%|(s|ms|µs|KB|MB|GB)\b)", "\N{NO-BREAK SPACE}", text)
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(unbroken))))


def alike(claim: Claim, findings: Sequence[Finding]) -> list[tuple[Finding, list[str]]]:
    """Findings that read the same, as one with all of their subjects. `then` comes first."""
    merged: dict[tuple[str, ...], tuple[Finding, list[str]]] = {}
    for finding in sorted(findings, key=lambda finding: finding.era != "then"):
        if finding.claim == claim.id:
            key = (str(finding.era), words.verdict(finding), words.sentence(claim, finding))
            merged.setdefault(key, (finding, []))[1].append(finding.subject)
    return list(merged.values())


def csv_cell(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def csv_address(data: pd.DataFrame) -> str:
    """A frame as a link's target."""
    text = data.map(csv_cell).rename(columns=csv_cell).to_csv(index=False, float_format="%.6g")
    return "data:text/csv;base64," + base64.b64encode(text.encode()).decode()


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]


def environment(*packages: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "remeasure.display")]
    found = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(prose=prose, slug=slug, csv_address=csv_address)
    found.globals.update(words=words, alike=alike)
    return found


_ENVIRONMENT = environment()


def render(macro: str, *arguments: Any) -> str:
    return str(getattr(_ENVIRONMENT.get_template("parts.html").module, macro)(*arguments))
