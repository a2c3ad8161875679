import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mglab import Experiment, InputError
from mglab.protocols.campaign.plan import Plan


def plan(sweep, **tables):
    return Plan(Experiment.parse({"sweep": sweep, **tables}))


def values(sweep, key):
    return [condition.labels[key] for condition in plan(sweep).conditions]


def test_a_grid_holds_every_combination_in_si_units():
    conditions = plan({"input": {"nodes": [8, 16]}, "input.theta": ["25 ms", 0.05]}).conditions
    found = [(each.settings.input.nodes, each.labels["input.theta"]) for each in conditions]
    assert found == list(itertools.product([8, 16], [0.025, 0.05]))


@given(st.floats(0.001, 1), st.floats(1.5, 100), st.integers(2, 9), st.booleans())
def test_ranges_agree_with_numpy(first, last, points, log):
    swept = values({"input.scale": {"from": first, "to": last, "points": points, "log": log}}, "input.scale")
    assert swept == pytest.approx((np.geomspace if log else np.linspace)(first, last, points), rel=1e-10)


def test_a_stepped_range_includes_its_end_and_takes_units():
    assert values({"input.bias": {"from": "-300 mV", "to": 0.3, "step": 0.1}}, "input.bias") == [
        *(-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3)
    ]
    assert values({"input.theta": {"from": "10 ms", "to": "25 ms", "step": "10 ms"}}, "input.theta") == [
        0.01,
        0.02,
    ]


def test_cases_link_settings_and_may_sweep_further():
    cases = [{"name": "A", "input": {"nodes": 8}, "sweep": {"readout.lines": [1, 8]}}, {"input.nodes": 4}]
    assert [each.labels for each in plan({"line": cases}).conditions] == [
        {"line": "A", "input.nodes": 8, "readout.lines": 1},
        {"line": "A", "input.nodes": 8, "readout.lines": 8},
        {"line": "2", "input.nodes": 4},
    ]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"input.nodes": [8, 0]}, "With input.nodes = 0: input.nodes"),
        ({"input.scale": {"from": 1, "to": 2}}, "one of step or points"),
        ({"input.scale": {"from": 0, "to": 2, "points": 3, "log": True}}, "can't include zero"),
        ({"input.scale": {"from": 0, "to": 2, "step": 1e-12}}, "200,000"),
        ({"input.nodes": [8], "line": [{"input.nodes": 4}]}, "input.nodes twice"),
        ({"bench": ["model"]}, "not a setting that can vary"),
    ],
)
def test_a_wrong_sweep_is_named(sweep, message):
    with pytest.raises(InputError, match=message):
        plan(sweep)


@pytest.mark.parametrize(
    ("design", "masks", "inputs"), [("different", 5, 5), ("same_input", 5, 1), ("same_mask", 1, 5)]
)
def test_seed_designs(design, masks, inputs):
    seeds = [plan({}, seeds=design).conditions[0].seeds(repeat) for repeat in range(5)]
    assert [len(set(stream)) for stream in zip(*seeds, strict=True)] == [masks, inputs, 5]


@pytest.mark.parametrize("paired", [True, False])
def test_conditions_share_seeds_only_if_paired(paired):
    first, second = plan({"input.scale": [0.1, 0.2]}, paired=paired).conditions
    assert (first.seeds(3) == second.seeds(3)) == paired
