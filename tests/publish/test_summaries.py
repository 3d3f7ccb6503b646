from support import ROOT

from remeasure.chapters import chapter as chapters
from remeasure.publish import editions, summaries


def tallies(name):
    return summaries.tallies(editions.choose(chapters.load(name), None, print))


def test_a_tally_counts_each_claim_once_and_marks_what_is_modelled(monkeypatch):
    monkeypatch.chdir(ROOT)
    [paired] = [said for said in tallies("load-data-versions") if said.startswith("Now, on mariadb:11.8")]
    assert "of 5 findings on 3 claims" in paired
    assert " in a model" in tallies("noisy-neighbours")[0]


def test_a_claim_is_outdated_only_if_it_held_then_and_fails_on_that_flavour_now(monkeypatch):
    monkeypatch.chdir(ROOT)

    def outdated(name):
        found = summaries.outdated(editions.choose(chapters.load(name), None, print))
        return {claim.id: (finding.subject, still) for claim, finding, still in found}

    assert outdated("hash-joins") == dict.fromkeys(
        ["explain-hides-hash-join", "no-outer-hash-join", "equi-join-only"], ("mysql:9.6", [])
    )
    assert outdated("histograms") == {}  # Only MariaDB differs.
    assert outdated("old-bugs")["child-update-locks-parent"] == ("mysql:9.6", ["mysql:8.4"])


def test_a_control_misses_only_if_its_interval_leaves_out_one(monkeypatch):
    monkeypatch.chdir(ROOT)
    edition = editions.choose(chapters.load("row-counts"), None, print)
    [measurement] = edition.record.measurements
    for group, slower in zip(measurement.groups, [1, 2, 0.5, 1], strict=True):
        for taken in group.rounds:
            taken.microseconds = [int(1000 * slower) if group.arms[arm].twin else 1000 for arm in taken.order]
    del measurement.groups[-1].rounds[1:]  # One round has no interval.
    assert summaries.controls([edition]) == (2, 3)
