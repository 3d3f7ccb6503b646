import math
import random

import pytest

from remeasure.harness.plan import PlannedArm, PlannedGroup
from remeasure.measure.samples import Arm, Group, Round
from remeasure.servers import sql_text
from remeasure.upgrade import result_digests, statement_findings
from remeasure.upgrade.timing import TimedStatement
from remeasure.workloads.digests import ResultDigest
from remeasure.workloads.query import Query

ONE_ROW = ResultDigest(1)


def judge(ratios=(1, 1), *, among=1, sql="SELECT 1", plans=(["a"], ["a"]), digests=(ONE_ROW, ONE_ROW)):
    """Judge a statement whose rounds gave these ratios, plans and results. The rules are arithmetic, so none ran."""
    arms = [
        PlannedArm(Arm(label="q", server=server, workload=sql), None, Query(sql), {digest}, seen)
        for server, seen, digest in zip(("old", "new"), plans, digests, strict=True)
    ]
    rounds = [Round(order=[0, 1], microseconds=[100_000, round(100_000 * ratio)]) for ratio in ratios]
    group = PlannedGroup(Group(at="query-1", arms=[arm.recorded for arm in arms], rounds=rounds), arms)
    timed = TimedStatement("query-1", group, "t", 0)
    return statement_findings.judge(timed, base=0, other=1, where="", comparisons=among)


def test_200_unchanged_statements_seldom_show_a_slowdown():
    chance = random.Random(1)
    runs = [[[math.exp(chance.gauss(0, 0.03)) for _ in range(6)] for _ in range(200)] for _ in range(20)]
    assert all(any(judge(one).verdict == "slower" for one in run) for run in runs[:5])
    assert not any(judge(one, among=200).verdict == "slower" for run in runs for one in run)
    assert judge([1.5 * ratio for ratio in runs[0][0]], among=200).verdict == "slower"


def test_a_plan_that_flips_on_one_server_is_unstable_and_no_regression():
    finding = judge([5, 5.1, 4.9], plans=(["a", "b"], ["b"]))
    assert (finding.verdict, finding.stable_plan, finding.same_plan) == ("inconclusive", False, None)
    finding = judge([5, 5.1, 4.9], plans=(["a"], ["b"]))
    assert (finding.verdict, finding.stable_plan, finding.same_plan) == ("slower", True, False)
    finding = judge([5, 5.1, 4.9], plans=(["a"], ["b", "c"]))
    assert (finding.verdict, finding.stable_plan, finding.same_plan) == ("slower", False, False)


def test_a_bar_in_a_table_alias_does_not_make_a_plan_look_unstable():
    finding = judge([5, 5.1, 4.9], plans=(["a | b (ALL)"], ["a | b (ALL)"]))
    assert (finding.verdict, finding.stable_plan, finding.same_plan) == ("slower", True, True)


@pytest.mark.parametrize(
    ("sql", "old", "new", "same"),
    [
        ("SELECT a, b FROM t", [(1, 1), (2, 2)], [(2, 2), (1, 1)], True),
        ("SELECT a, b FROM t", [(1, 1)], [(1, 1), (1, 1)], False),
        ("SELECT a, b FROM t ORDER BY a", [(1, 1), (2, 2)], [(2, 2), (1, 1)], False),
        ("SELECT a, b FROM t ORDER BY t.a DESC", [(1, 1), (1, 2)], [(1, 2), (1, 1)], True),
        ("SELECT t.a, t.b FROM t JOIN u ORDER BY u.a", [(1, 1), (2, 2)], [(2, 2), (1, 1)], True),
        ("SELECT t.a, t.b FROM t JOIN u ORDER BY t.a", [(1, 1), (2, 2)], [(2, 2), (1, 1)], False),
        ("SELECT a, b FROM t ORDER BY 1", [("e", 1), ("É", 2)], [("É", 2), ("e", 1)], True),
        ("SELECT a, b FROM (SELECT * FROM t ORDER BY a) x", [(1, 1), (2, 2)], [(2, 2), (1, 1)], True),
        ("SELECT a, b FROM t LIMIT 2", [(1, 1), (2, 2)], [(3, 3), (4, 4)], None),
        ("SELECT a, b FROM t LIMIT 5", [(1, 1), (2, 2)], [(3, 3), (4, 4)], False),
        ("SELECT a, b FROM t ORDER BY a LIMIT 2", [(1, 1), (2, 2)], [(1, 1), (2, 3)], None),
        ("SELECT a, b FROM t ORDER BY a LIMIT 2", [(1, 1), (2, 2)], [(1, 9), (2, 2)], False),
        ("SELECT COUNT(*) a, SUM(b) b FROM t LIMIT 1", [(1, 1)], [(1, 2)], False),
        ("SELECT a, GROUP_CONCAT(b) b FROM t GROUP BY a", [(1, "x,y")], [(1, "y,x")], None),
        ("SELECT a, GROUP_CONCAT(b ORDER BY b) b FROM t GROUP BY a", [(1, "x,y")], [(1, "y,x")], False),
        ("SELECT a, SUM(b) b FROM t GROUP BY a", [(1, 0.1 + 0.2)], [(1, 0.3)], True),
        ("SELECT a, RAND() b FROM t", [(1, 0.1)], [(1, 0.3)], None),
        ("SELECT a, 'RAND()' b FROM t", [(1, "x")], [(2, "x")], False),
    ],
)
def test_only_what_a_statement_decides_is_called_changed(sql, old, new, same):
    digests = [result_digests.digest(rows, ["a", "b"], sql_text.order_and_limit(sql)) for rows in (old, new)]
    assert judge(sql=sql, digests=digests).same_result is same
