"""The rule that each operation declares, against what it does to attrs."""

import pytest
import torch

from neml2._core._metadata import Rule
from neml2.axes import AxisError, _labels
from neml2.types import SR2, Scalar, Vec, linear_interpolation, where

STRESS = SR2(
    torch.rand(3, 6), dims="time", coords={"time": [0, 1, 3]}, attrs={"units": "MPa", "long_name": "stress"}
)
TIME = STRESS["time"]
EVERYTHING, UNIT, NOTHING = ["units", "long_name"], ["units"], []


@pytest.mark.parametrize(
    ("compute", "units", "kept"),
    [
        (lambda x: x.isel(time=0), "same", EVERYTHING),
        (lambda x: x.dynamic_batch[1:], "same", EVERYTHING),
        (lambda x: x.transpose("time"), "same", EVERYTHING),
        (lambda x: x.where(TIME > 0), "same", EVERYTHING),
        (lambda x: x.mean("time"), "same", UNIT),
        (lambda x: x.interp(time=0.5, fill_value="extrapolate"), "same", UNIT),
        (lambda x: linear_interpolation(Scalar(0.5), TIME, x), "same", UNIT),
        (lambda x: -x, "same", UNIT),
        (lambda x: x + x, "same", UNIT),
        (lambda x: where(TIME > 0, x, x), "same", UNIT),
        (lambda x: 2 * x, "product", UNIT),
        (lambda x: x.integrate("time"), "product", NOTHING),
        (lambda x: x.sum("time", weights=TIME), "product", UNIT),
        (lambda x: x / TIME, "quotient", UNIT),
        (lambda x: x.differentiate("time"), "quotient", NOTHING),
        (lambda x: x.count("time"), "power", NOTHING),
    ],
)
def test_every_kind_of_result_is_built_by_its_rule(compute, units, kept, monkeypatch):
    built, result = [], Rule.result

    def spy(rule, *args, **kwargs):
        built.append((rule, result(rule, *args, **kwargs)))
        return built[-1][1]

    monkeypatch.setattr(Rule, "result", spy)
    found = compute(STRESS)
    assert [rule.units.kind for rule, value in built if value is found] == [units]
    assert list(found.attrs) == kept


def test_labels_that_were_given_separately_are_compared_in_full_once(monkeypatch):
    calls, compare = [], _labels.first_difference
    monkeypatch.setattr(_labels, "first_difference", lambda a, b: calls.append(len(a)) or compare(a, b))
    a = Scalar([1, 2], dims="time", coords={"time": [0, 1]})
    b = Vec.ones(2).named("time").assign_coords(time=([0.0, 1.0], {"units": "s"}))
    for product in (a * b, b * a, a * b * a * b):
        assert product["time"].attrs == {"units": "s"}
    assert calls == [2]


def test_labels_that_equal_a_third_still_differ_in_their_units():
    plain, seconds, hours = [
        Scalar([1], dims="time", coords={"time": ([0], attrs)})
        for attrs in ({}, {"units": "s"}, {"units": "h"})
    ]
    with pytest.raises(AxisError, match="are in 's' in operand 1 and in 'h' in operand 2"):
        (plain + seconds) + (plain + hours)
