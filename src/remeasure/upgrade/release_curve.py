"""A bisection's curve: each statement's time from release to release."""

import math

import pandas as pd
from matplotlib.figure import Figure

from remeasure.display import svg, theme
from remeasure.findings.record import Record
from remeasure.servers import catalogue

_MOST_LINES = 6


def chained(record: Record) -> pd.DataFrame:
    """Times over the first release's. Only releases that ran side by side are divided, so the ratios are chained."""
    levels: dict[str, dict[str, float]] = {}
    for group in (group for measurement in record.measurements for group in measurement.groups):
        timed = [index for index, arm in enumerate(group.arms) if not (arm.twin or arm.not_run)]
        known = levels.setdefault(str(group.at), {})
        if timed and not known:
            known[group.arms[timed[0]].server] = 1
        for base in [index for index in timed if group.arms[index].server in known][:1]:
            for index in timed:
                level = known[group.arms[base].server] * group.ratio(index, base).value
                known.setdefault(group.arms[index].server, level)
    rows = [
        (name, server.partition("+")[0], level) for name, known in levels.items() for server, level in known.items()
    ]
    rows.sort(key=lambda row: catalogue.numbers(row[1]))
    return pd.DataFrame(rows, columns=["statement", "release", "ratio"])


def curve(record: Record) -> str:
    data = chained(record)
    if data.empty:
        return ""
    releases = list(data["release"].unique())
    stepping = [finding.claim for finding in record.findings]
    drawn = [name for name in dict.fromkeys([*stepping, *data["statement"]]) if name in set(data["statement"])]
    colours = theme.colours(dict.fromkeys(drawn[:_MOST_LINES], ""))
    figure = Figure(figsize=(theme.WIDTH, 3.8))
    axes = figure.subplots()
    for (name, colour), marker in zip(colours.items(), theme.MARKERS, strict=False):
        line = data[data["statement"] == name]
        axes.plot(line["release"].map(releases.index), line["ratio"], color=colour, marker=marker, label=name)
    for later in {finding.subject.rpartition("..")[2].partition("+")[0] for finding in record.findings} & {*releases}:
        axes.axvline(releases.index(later) - 0.5, color=theme.INK, linestyle="--", linewidth=1)
    margin = math.exp(max(0.2, 0.1 * math.log(data["ratio"].max() / data["ratio"].min())))
    axes.set(yscale="log", ylim=(data["ratio"].min() / margin, data["ratio"].max() * margin))
    axes.set_ylabel("time ÷ time on the first release")
    axes.set_xticks(
        range(len(releases)), [one.partition(":")[2] for one in releases], rotation=45 * (len(releases) > 6)
    )
    figure.legend(loc="outside upper center", ncols=3)
    alt = "; ".join(f"{one.statement} on {one.release}: {one.ratio:.2f}" for one in data.itertuples())
    note = "A dashed line is a confirmed step. Ratios are chained between the releases that ran, so errors add up."
    return svg.render(figure, "How does the time change from release to release?", alt, data, note)
