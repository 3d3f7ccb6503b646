"""The search behind `bisect`, on made-up curves: it is a pure function of the comparisons that it is given."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from remeasure.findings.record import Finding
from remeasure.upgrade.step_search import find_steps


def search(curves, *, width=1.01, fluke=None, every=False):
    """Search curves of each statement's time by release. Return the steps, and every comparison that was asked for."""
    asked = []

    def finding(name, span, phase):
        ratio = 2 if (span, phase) == fluke else curves[name][span[1]] / curves[name][span[0]]
        verdict = "slower" if ratio / width > 1 else "faster" if ratio * width < 1 else "inconclusive"
        return Finding(
            claim=name, subject=str(span), verdict=verdict, ratio=ratio, low=ratio / width, high=ratio * width
        )

    def compare(positions, names, phase):
        asked.append((tuple(positions), list(names), phase))
        return {span: [finding(name, span, phase) for name in names] for span in itertools.pairwise(positions)}

    [count] = {len(curve) for curve in curves.values()}
    return find_steps(count, list(curves), compare, least=1.25, every=every), asked


def located(findings):
    return [(finding.claim, finding.subject) for finding in findings]


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_every_slowdown_is_found_between_neighbours_and_confirmed(doubles):
    curve = [2 ** sum(doubles[:release]) for release in range(len(doubles) + 1)]
    steps, asked = search({"q": curve})
    spans = [(release, release + 1) for release, doubled in enumerate(doubles) if doubled]
    assert located(steps.confirmed) == [("q", str(span)) for span in spans]
    assert sorted(positions for positions, _, phase in asked if phase == "confirmation") == spans


def test_a_statement_without_a_step_is_dropped_after_the_first_comparison():
    steps, asked = search({"flat": [1] * 17, "stepped": [1] * 11 + [3] * 6})
    assert located(steps.confirmed) == [("stepped", "(10, 11)")]
    assert [names for _, names, _ in asked] == [["flat", "stepped"]] + 4 * [["stepped"]]


def test_a_step_that_does_not_repeat_is_not_reported():
    steps, asked = search({"q": [1, 1]}, fluke=((0, 1), "search"))
    assert (steps.confirmed, steps.undecided, asked[-1][2]) == ([], [], "confirmation")


def test_a_wide_interval_leaves_a_step_undecided():
    steps, _ = search({"q": [1, 1.1]}, width=1.5)
    assert (steps.confirmed, located(steps.undecided)) == ([], [("q", "(0, 1)")])


def test_a_change_that_was_undone_is_found_only_by_running_every_release():
    curves = {"q": [1, 2, 1, 1, 1]}
    assert search(curves)[0].confirmed == []
    assert located(search(curves, every=True)[0].confirmed) == [("q", "(0, 1)"), ("q", "(1, 2)")]
