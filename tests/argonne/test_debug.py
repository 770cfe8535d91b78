from pathlib import Path

import neml2_named as ours
import pytest
import torch
from neml2_named.debug import check_axes, explain, find_nonfinite

import neml2

theirs = neml2.types
STRESS = ours.SR2(torch.linspace(1, 2, 96).double().reshape(4, 4, 6), dims=("time", "grain"))
RATE = ours.Scalar.ones(4, 4).named("grain", "slip").retag(slip="sub")
PER_GRAIN, PER_STEP = ours.Scalar.ones(4).named("grain"), ours.Scalar.ones(4).named("time")


def weighted_norm(stress, weight):
    deviator = theirs.dev(stress)
    return theirs.norm(deviator * weight)


def test_a_batch_axis_that_faces_another():
    assert check_axes(weighted_norm, STRESS, PER_GRAIN, argonne=True, expect="time grain")
    (problem,) = check_axes(weighted_norm, STRESS, PER_STEP, argonne=True).problems
    assert problem.code == "return theirs.norm(deviator * weight)"
    assert problem.message.endswith("pairs grain with time")


def test_a_sub_axis_that_is_taken_for_a_batch_axis():
    def total(rate, stress):
        return theirs.sum((rate * stress).sub_batch, 0)

    assert check_axes(total, RATE, STRESS, argonne=True, expect="time grain sr2")

    def rewrapped(rate, stress):
        return theirs.Scalar(rate.data) * stress

    (problem,) = check_axes(rewrapped, RATE, STRESS, argonne=True).problems
    assert problem.message == "mul([time grain sr2], [grain slip 1]) pairs grain with slip"


def test_a_mean_over_the_wrong_axis():
    report = check_axes(lambda x: theirs.mean(x.dynamic_batch, 0), STRESS, argonne=True, expect="time sr2")
    assert [p.message for p in report.problems] == ["the result is [grain sr2], but [time sr2] was expected"]


def test_one_of_their_models():
    model = neml2.load_model(Path(__file__).with_name("models.i"), "difference")
    field = ours.Scalar.ones(4, 4).named("time", "grain")
    assert check_axes(model, field, PER_GRAIN, argonne=True)
    (problem,) = check_axes(model, field, PER_STEP, argonne=True).problems
    assert (problem.filename, problem.message[-21:]) == (__file__, "pairs grain with time")


def test_their_values_are_no_examples_since_they_have_no_names():
    with pytest.raises(ours.AxisError, match="from_neml2.*argonne=True"):
        check_axes(theirs.dev, STRESS.to_neml2())


def test_explain():
    found = explain(STRESS.to_neml2(), RATE.to_neml2(), 2)
    assert found.shape == (STRESS.to_neml2() * RATE.to_neml2()).data.shape
    assert "matched only because both have size 4" in found.warnings[0]
    assert explain(STRESS.to_neml2(), theirs.Scalar(torch.ones(3))).clashes


def test_find_nonfinite():
    data = torch.zeros(2, 3, 6)
    data[1, 2, 5] = torch.inf
    found = find_nonfinite(theirs.SR2(data, 1))
    assert found.to_dict("records") == [{"batch_0": 1, "sub_0": 2, "component": "xy", "value": torch.inf}]
    assert find_nonfinite({"stress": theirs.SR2(data)}).field.tolist() == ["stress"]
