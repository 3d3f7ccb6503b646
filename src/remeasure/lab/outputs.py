"""Choose how each kind of result appears on the page. The figures' libraries load on first use."""

from collections.abc import Mapping, Sequence

import pandas as pd

from remeasure import progress
from remeasure.display import markup, tables, words
from remeasure.errors import BadInput
from remeasure.findings import judging
from remeasure.findings.claims import Claim, Published
from remeasure.findings.record import Finding
from remeasure.lab import ipython
from remeasure.lab.comparison import Comparison, Ratios
from remeasure.measure.samples import Measurement
from remeasure.servers.plans import Plan

_PLAN_COLUMNS = ["table", "type", "key", "rows", "filtered", "Extra"]


def show(
    result: object, title: str, alt: str, data: pd.DataFrame | None, colours: Mapping[str, str], folded: bool
) -> None:
    if isinstance(result, str):
        if result:
            ipython.show(markup.render("paragraphs", result), result)
    elif isinstance(result, pd.DataFrame):
        ipython.show(tables.of_frame(result, title, folded=folded), result.to_string(max_rows=20))
    elif isinstance(result, Plan):
        tree = markup.render("listing", "The same, with `FORMAT=TREE`:", result.tree) if result.tree else ""
        ipython.show(tables.of_frame(result.table[_PLAN_COLUMNS], title) + tree, str(result))
    elif isinstance(result, Comparison):
        _show_measurement(result._measurement, colours, folded)
    elif isinstance(result, Ratios):
        show_ratios(result, title or result._axis, colours)
    elif hasattr(result, "figure"):  # A figure, its axes, or a seaborn grid.
        if not (title and alt and data is not None):
            raise BadInput("A figure needs a title, an alt text, and the data that it draws.")
        from remeasure.display import figures, svg

        figure = figures.fit(result)
        hovers = {str(artist.get_gid()): str(artist.get_label()) for artist in figure.findobj() if artist.get_gid()}
        ipython.show(svg.render(figure, title, alt, data, hovers=hovers), f"{title} {alt}")
    else:
        raise BadInput(f"show() takes text, a frame, a plan, a comparison, ratios or a figure, not {type(result)}.")


def show_ratios(ratios: Ratios, title: str, colours: Mapping[str, str], findings: Sequence[Finding] = ()) -> None:
    """A figure for each kind of evidence, so that a model never shares an axis with a measurement."""
    for evidence in dict.fromkeys(ratio.evidence for ratio in ratios._each):
        each = tuple(ratio for ratio in ratios._each if ratio.evidence == evidence)
        alike = Ratios(each, each[0].axis or ratios._axis, ratios._swept)
        _show_alike(alike, title if evidence == "measured" else f"{title} ({evidence})", colours, findings)


def _show_alike(ratios: Ratios, title: str, colours: Mapping[str, str], findings: Sequence[Finding]) -> None:
    from remeasure.display import figures

    published = {finding.subject: finding.published for finding in findings}
    # Of a pair, the server that differs from row to row gives the colour.
    side = -1 if len({ratio.servers[0] for ratio in ratios._each}) == 1 else 0
    alone = len({ratio.subject for ratio in ratios._each}) == 1
    points = []
    for ratio in ratios._each:
        if measured := ratio.measured:
            at, label = ratio.at, ratio.subject
            if isinstance(at, str):  # A named case gets a row of its own.
                label = label if not ratios._swept else at if alone else f"{at}, {label}"
            along = None if isinstance(at, str) else at
            points.append(figures.Point(label, colours[ratio.servers[side]], measured, along, published.get(label)))
    if points and ratios._swept and points[0].at is not None:
        ipython.show(figures.ratio_curves(points, title, ratios._axis, ratios._swept), title)
    elif points:
        ipython.show(figures.ratios(points, title, ratios._axis), title)


def show_findings(claim: Claim, findings: list[Finding]) -> None:
    lines = [f"{claim.id} on {f.subject}: {words.verdict(f)}. {words.sentence(claim, f)}" for f in findings]
    ipython.show(markup.render("findings", claim, findings), "\n".join(lines), claim=claim.id)


def show_notice(sections: list[tuple[str, list[str]]]) -> None:
    """In the notebook and on the terminal. The book's page has it from the record."""
    if sections:
        progress.notice(words.outline(sections))
        ipython.show(markup.render("outline", sections), words.outline(sections), notice=True)


def show_advice(published: Published, findings: list[Finding]) -> None:
    advice = judging.advice(published, findings)
    ipython.show(markup.render("advice", advice), "\n".join(advice), advice=True)


def _show_measurement(measurement: Measurement, colours: Mapping[str, str], folded: bool) -> None:
    html = ""
    if len(tables.times(measurement)):
        if measurement.is_curve:
            from remeasure.display import figures

            html = figures.time_curves(measurement, colours)
        html += tables.of_measurement(
            measurement, folded=folded or measurement.is_curve or len(tables.times(measurement)) > 16
        )
    reasons: dict[str, dict[str, None]] = {}
    for arm in (arm for group in measurement.groups for arm in group.arms):
        if arm.not_run:
            reasons.setdefault(arm.not_run, {})[arm.label] = None
    skipped = [f"Not timed: {'; '.join(labels)}. {reason}" for reason, labels in reasons.items()]
    notes = "\n\n".join([_noise(measurement), *skipped])
    html += markup.render("paragraphs", notes) + markup.render("warnings", measurement.warnings)
    ipython.show(html, "\n".join([measurement.title, notes, *measurement.warnings]))


def _noise(measurement: Measurement) -> str:
    controls = [(control, group) for group in measurement.groups if (control := group.control())]
    if not controls:
        return ""
    worst, group = max(controls, key=lambda pair: abs(pair[0].value - 1))
    twin = next(arm for arm in group.arms if arm.twin)
    where = measurement.where(group)
    furthest = (
        f"Of {len(controls)} such controls the furthest from 1, on {twin.server}{where}," if controls[1:] else "It"
    )
    rounds = f"each of {len(group.rounds):,} rounds" if group.rounds[1:] else "the one round"
    return (
        f"Control: in {rounds}, one arm was also timed against itself, "
        f"where the true ratio is 1. {furthest} came to {words.interval(worst)}."
    )
