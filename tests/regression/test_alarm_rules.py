"""The rule that decides when a finding has changed. It is arithmetic, so these runs are made up."""

import json
import math
from collections import deque

import numpy as np
import pytest
import support
from scipy.special import stdtrit

from remeasure.findings import record
from remeasure.findings.record import Finding, Summary
from remeasure.regression import alarm_rules, baselines, run_differences

STORED = record.read_as(Summary, support.INPUTS / "record-format-1.json")


def ratio(low, high, claim="c", subject="s", **more):
    middle = math.sqrt(low * high)
    return Finding(claim=claim, subject=subject, verdict="holds", ratio=middle, low=low, high=high, **more)


def fact(verdict, subject="s", **more):
    return Finding(claim="c", subject=subject, verdict=verdict, **more)


def run(*findings, cpu=None, **more):
    machine = STORED.machine.model_copy(update={"cpu": cpu}) if cpu else STORED.machine
    return STORED.model_copy(update={"findings": list(findings), "machine": machine, **more})


def states(before, after, nights=None):
    return [held.state for held in alarm_rules.diff_findings(before, after, nights)]


@pytest.mark.parametrize(
    ("found", "cpu", "state"),
    [
        (ratio(3.88, 4.0), None, "steady"),
        (ratio(3.89, 4.0), None, "suspect"),
        (ratio(3.2, 3.33), None, "suspect"),
        (ratio(3.2, 3.34), None, "steady"),
        (ratio(4.43, 4.5), "another", "steady"),
        (ratio(4.45, 4.5), "another", "suspect"),
        (ratio(9, 11), None, "suspect"),  # Both hold, and it is still a change.
        (ratio(2, 6), None, "noisy"),
        (ratio(10, 40), None, "suspect"),
        (Finding(claim="c", subject="s", verdict="inconclusive", ratio=50), None, "noisy"),
    ],
)
def test_a_ratio_has_moved_when_the_intervals_are_a_margin_apart(found, cpu, state):
    assert states(run(ratio(3.5, 3.7)), run(found, cpu=cpu)) == [state]


def test_another_runtime_widens_the_margin_too():
    elsewhere = [server.model_copy(update={"runtime": "other"}) for server in STORED.servers]
    assert states(run(ratio(3.5, 3.7)), run(ratio(4.2, 4.3), servers=elsewhere)) == ["steady"]


@pytest.mark.parametrize(
    ("again", "state"),
    [
        (ratio(5, 5.1), "changed"),
        (ratio(2, 2.1), "unconfirmed"),
        (ratio(3.5, 3.7), "unconfirmed"),
        (fact("not-run"), "lost"),
    ],
)
def test_it_must_repeat_on_the_same_side(again, state):
    base = run(ratio(3.5, 3.7))
    [held] = alarm_rules.confirm(
        alarm_rules.diff_findings(base, run(ratio(6, 6.1))), alarm_rules.diff_findings(base, run(again))
    )
    assert (held.state, held.again) == (state, again)


def test_a_fact_has_moved_when_it_differs_but_not_when_only_its_words_do():
    assert states(run(fact("holds")), run(fact("overturned"))) == ["suspect"]
    assert states(run(fact("holds", observed="a")), run(fact("holds", observed="b"))) == ["steady"]


def test_a_finding_cannot_vanish_unnoticed():
    base = run(ratio(1, 1.1, evidence="modelled"))
    assert states(base, run(fact("not-run"))) == states(base, run()) == ["lost"]
    fewer, more = {"servers": []}, {"servers": [*STORED.parameters["servers"], "mysql:latest"], "added": 1}
    assert states(base, run(fact("not-run"), parameters=fewer)) == states(base, run(parameters=more)) == ["lost"]
    assert states(base, run(parameters=fewer)) == ["skipped"]
    assert states(base, run(ratio(1, 1.1))) == ["lost", "new"]
    assert states(base, run(ratio(1, 1.1), cpu="another")) == ["skipped", "new"]
    assert states(run(fact("not-run")), run(fact("not-run"))) == []

    gone = STORED.servers[0].model_copy(update={"name": "a", "not_run": "No package."})
    held, _ = alarm_rules.diff_findings(
        run(ratio(1, 1.1, subject="a / b")), run(fact("not-run", "a"), servers=[gone], parameters=fewer)
    )
    assert (held.state, held.found.subject) == ("lost", "a")


def test_twenty_nights_set_the_margin_and_an_accepted_step_does_not():
    def margin(*periods):
        return alarm_rules.diff_findings(run(ratio(1, 1.01)), run(ratio(1, 1.01)), {("c", "s", "measured"): periods})[
            0
        ].margin

    wandering = [math.exp(0.03), math.exp(-0.03)] * 10
    assert margin(wandering[:19]) == 0.05
    assert margin(wandering) == pytest.approx(math.expm1(6 * 0.03 * math.sqrt(20 / 19)), abs=1e-4)
    assert margin([1.0] * 10, [3.0] * 10) == 0.05


@pytest.mark.parametrize(("wander", "cpu", "past"), [(0.01, None, 0), (0.03, "another", 0), (0.05, None, 20)])
def test_150_unchanged_findings_raise_under_one_alarm_in_100_nights(wander, cpu, past):
    """A true ratio wanders from night to night, so a fresh run on the same night shares its error."""
    random, count, nights, rounds = np.random.default_rng(1), 150, 300, 4
    noise = random.choice([0.005, 0.02, 0.05, 0.15], count)

    def measure(truth, which=range(count)):
        logs = truth[:, None] + noise[:, None] * random.standard_normal((count, rounds))
        centre, half = logs.mean(1), stdtrit(rounds - 1, 0.975) * logs.std(1, ddof=1) / math.sqrt(rounds)
        return [ratio(math.exp(centre[n] - half[n]), math.exp(centre[n] + half[n]), str(n)) for n in which]

    def tonight():
        return wander * random.standard_normal(count)

    alarms = 0
    for night in range(nights):
        if night % 30 == 0:  # One lucky baseline must not decide it.
            base = run(*measure(tonight()))
            earlier = {one.key: [deque(maxlen=60 if past else 0)] for one in base.findings}
            for one in (one for _ in range(past) for one in measure(tonight())):
                earlier[one.key][0].append(one.ratio)
        truth = tonight()
        held = alarm_rules.diff_findings(base, run(*measure(truth), cpu=cpu), earlier)
        if any(one.state == "suspect" for one in held):
            held = alarm_rules.confirm(held, alarm_rules.diff_findings(base, run(*measure(truth), cpu=cpu), earlier))
        alarms += any(one.state == "changed" for one in held)
        for one in held:
            earlier[one.found.key][0].extend([(one.again or one.found).ratio] * (one.state != "changed"))
    print(f"{alarms} nights of {nights} had a false alarm")
    assert alarms < nights / 100


def test_differences_name_the_one_flag_of_optimizer_switch_and_a_mitigation():
    def having(switch, flaws):
        server = STORED.servers[0].model_copy(update={"settings": {"optimizer_switch": switch}})
        return run(servers=[server], machine=STORED.machine.model_copy(update={"mitigations": flaws}))

    found = run_differences.between(having("a=on,b=on", {}), having("a=on,b=off", {"meltdown": "Mitigation: PTI"}))
    assert list(map(str, found)) == [
        f"{STORED.servers[0].name} optimizer_switch b: on → off",
        "machine mitigation of meltdown: none needed → Mitigation: PTI",
    ]


def test_accepting_keeps_every_earlier_change_with_its_reason(tmp_path):
    for value, why in ((1, "First"), (2, "Second"), (2.01, "Third"), (4, "Fourth")):
        baselines.accept(run(ratio(value, value * 1.01)), why, tmp_path)
    kept = baselines.read(tmp_path, STORED.chapter)
    assert [(step.why, step.before.low, step.after.low) for step in kept.steps] == [
        ("Second", 1, 2),
        ("Fourth", 2.01, 4),
    ]


def test_stored_accepted_findings_of_format_1_open_whole():
    path = support.INPUTS / "accepted-format-1.json"
    opened = record.read_as(baselines.Baseline, path)
    assert opened.model_dump(mode="json", exclude_unset=True) == json.loads(path.read_text())
