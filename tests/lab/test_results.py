"""What an experiment returns comes back from the record's JSON as it was."""

import datetime
import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remeasure.errors import BadInput, Unavailable
from remeasure.lab import Fact, results
from remeasure.servers.plans import Plan

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(max_size=5),
    st.sampled_from(["$tuple", Decimal("1.10"), b"\xff\x00", datetime.timedelta(hours=30, microseconds=1)]),
    st.dates(),
    st.datetimes(),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner, max_size=3),
    max_leaves=6,
)


def through_json(value):
    return results.decode(json.loads(json.dumps(results.encode(value), allow_nan=False)), [])


@given(VALUES)
def test_plain_values_come_back_equal(value):
    assert through_json(value) == value


def test_numpy_values_come_back_as_python_ones():
    *numbers, missing = through_json([np.int64(3), np.bool_(True), np.arange(2), np.float64("nan")])
    assert numbers == [3, True, [0, 1]] and math.isnan(missing)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"n": [1, 2], "x": [0.5, None], "text": ["é", None]}),
        pd.DataFrame({"a": ["p", "q"], "b": [1, 2], "n": [3.0, 4.0]}).set_index(["a", "b"]),
        pd.DataFrame({"n": [1, 2]}, index=pd.Index(["p", "q"], name="server")),
    ],
)
def test_a_frame_keeps_its_values_and_its_index(frame):
    pd.testing.assert_frame_equal(through_json(frame), frame)
    pd.testing.assert_series_equal(through_json(frame["n"]), frame["n"])


def test_plans_facts_and_observations_come_back():
    plan = Plan(pd.DataFrame({"table": ["t"], "type": ["ALL"], "key": [None], "Extra": [None]}), "-> Table scan")
    seen = through_json(results.Observations({"a": (plan, Fact(True, "It did.", counts={"n": 1}))}, {"b": "No tool."}))
    assert (str(seen["a"][0]), seen["a"][0].tree) == ("t (ALL)", "-> Table scan")
    assert seen["a"][1] == Fact(True, "It did.", counts={"n": 1})
    with pytest.raises(Unavailable, match="No tool"):
        seen.require("b")


def test_a_value_that_is_not_data_is_refused_by_its_type():
    with pytest.raises(BadInput, match="cannot hold a function"):
        results.encode({"f": through_json})
