import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import neml2
from neml2 import SR2, AxisError, Scalar, Vec, chain, export, jacobian, solve
from tests.derivatives.values import assert_same, field, randn

SCHMID = SR2(torch.linspace(-1, 1, 18, dtype=torch.float64).reshape(3, 6), 1, dims="slip")


def update(stress, state):
    rate = (neml2.types.inner(SCHMID, stress) / state["strength"]) ** 3
    return {"rate": rate, "stress": stress - state["dt"] * (rate * SCHMID).sum("slip")}


def arguments(points, slips=3):
    strength = field(Scalar, point=points, slip=slips, sub=["slip"], labelled=True)
    return field(SR2, point=points), {"strength": 5 + abs(strength), "dt": Scalar(0.1)}


RUN_SAVED_PROGRAM = """
import pickle, sys, torch, neml2

def refuse(*args, **kwargs):
    raise AssertionError("the program was unpickled")

with open("arguments.pickle", "rb") as file:
    cases = pickle.load(file)
pickle.load = pickle.loads = torch.load = refuse
program = torch.export.load("update.pt2").module()
with open("results.pickle", "wb") as file:
    pickle.dump([program(*case) for case in cases], file)
"""


def test_a_saved_program_serves_every_batch_size_in_a_new_process(tmp_path):
    program = export(update, *arguments(1))
    assert program.example_inputs is None
    torch.export.save(program, tmp_path / "update.pt2")
    cases = [arguments(points) for points in (1, 2, 7, 1000)]
    (tmp_path / "arguments.pickle").write_bytes(pickle.dumps(cases))
    environment = os.environ | {"PYTHONPATH": str(Path(neml2.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", RUN_SAVED_PROGRAM], cwd=tmp_path, env=environment, check=True)
    results = pickle.loads((tmp_path / "results.pickle").read_bytes())
    for case, result in zip(cases, results, strict=True):
        for name, expected in update(*case).items():
            assert_same(result[name], expected)
            assert not result[name].coords


def test_a_program_refuses_other_sub_sizes_names_and_unequal_batches():
    program = export(update, *arguments(3)).module()
    stress, state = arguments(4)
    for wrong in [arguments(4, slips=2), (stress.rename(point="grain"), state)]:
        with pytest.raises(ValueError, match="tree spec"):
            program(*wrong)
    with pytest.raises((AssertionError, RuntimeError), match=r"size|shape"):
        program(arguments(5)[0], state)


@pytest.mark.parametrize("size", [0, 1, 3])
def test_axes_of_different_names_are_free_of_each_other(size):
    program = export(lambda a, b: a * b, field(Scalar, time=size), field(Vec, grain=size)).module()
    for times, grains in [(1, 1), (2, 5), (4, 1), (0, 3)]:
        a, b = field(Scalar, time=times), field(Vec, grain=grains)
        assert_same(program(a, b), a * b)


def test_unnamed_axes_share_a_size_by_position_from_the_right():
    program = export(lambda a, b: a * b, Scalar(randn(2, 3)), Vec(randn(1, 3))).module()
    a, b = Scalar(randn(4, 7)), Vec(randn(7, 3))
    assert_same(program(a, b), a * b)


def test_k_axes_are_static():
    program = export(lambda t: 2 * t, field(Vec, seed=3, point=3, k=["seed"])).module()
    tangent = field(Vec, seed=3, point=5, k=["seed"])
    assert_same(program(tangent), 2 * tangent)
    with pytest.raises((AssertionError, RuntimeError), match=r"size|shape"):
        program(field(Vec, seed=4, point=5, k=["seed"]))


def test_one_example_given_twice_is_two_inputs():
    a, b = field(Vec, point=3), field(Vec, point=3)
    assert_same(export(lambda a, b: a - 2 * b, a, a).module()(a, b), a - 2 * b)


def test_a_module_keeps_its_parameters():
    class Elasticity(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.modulus = torch.nn.Parameter(torch.tensor(3.0, dtype=torch.float64))

        def forward(self, strain):
            return chain(jacobian(lambda strain: Scalar(self.modulus) * strain, strain), strain)

    program, strain = export(Elasticity(), field(SR2, point=2)), field(SR2, point=5)
    assert list(program.state_dict) == ["modulus"]
    module = program.module()
    assert_same(module(strain), 3 * strain)
    module.load_state_dict({"modulus": torch.tensor(5.0)})
    assert_same(module(strain), 5 * strain)


def test_a_newton_step_exports_and_saves(tmp_path):
    def step(x):
        def residual(x):
            return x * x * x + x.sum("slip") - 1

        block, scale = jacobian(residual, x), x.component("x")
        return x - solve(block, residual(x)), block, jacobian(lambda y: scale * y * y, x, diagonal="slip")

    torch.export.save(export(step, field(Vec, point=1, slip=2, sub=["slip"])), tmp_path / "step.pt2")
    program = torch.export.load(tmp_path / "step.pt2").module()
    for points in 1, 6, 7:
        x = field(Vec, point=points, slip=2, sub=["slip"])
        for actual, expected in zip(program(x), step(x), strict=True):
            assert_same(actual, expected)


def test_the_derivative_of_a_solved_system_exports():
    def residual(x):
        return {"v": x["a"] * x["v"] - 1, "a": x["a"] * x["a"] + x["v"].component("y")}

    def tangent(x):
        return jacobian(lambda x: solve(jacobian(residual, x), residual(x))["v"], x)["a"]

    def unknowns(points):
        return {"v": field(Vec, point=points), "a": 5 + field(Scalar, point=points)}

    x = unknowns(5)
    assert_same(export(tangent, unknowns(2)).module()(x), tangent(x))


def test_derivatives_through_joining_and_picking_leave_the_batch_free():
    def f(x):
        return neml2.concat([x.isel(slip=[1, 0]) ** 2, x.shift(slip=1, fill_value=0)], "slip")

    program = export(lambda x: jacobian(f, x), field(Scalar, point=1, slip=2, sub=["slip"])).module()
    x = field(Scalar, point=5, slip=2, sub=["slip"])
    assert_same(program(x), jacobian(f, x))


def test_a_branch_on_the_numbers_is_refused():
    with pytest.raises(TypeError, match=r"branches or loops on the numbers.*where"):
        export(lambda x: x if x.max() > 0 else -x, field(Scalar, point=2))


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("typed", [True, False])
def test_a_closure_that_fixes_a_batch_size_is_refused(size, typed):
    weights = field(Scalar, grain=size)

    def f(x):
        return x * weights if typed else Scalar(x.data @ weights.data, dims="time")

    with pytest.raises(AxisError, match=r"^export: f fixes or limits the size of batch axis 'grain', so"):
        export(f, field(Scalar, time=3, grain=size))


def test_other_mistakes_keep_their_own_errors():
    with pytest.raises(AxisError, match="there is no axis 'slip'"):
        export(lambda x: x.sum("slip"), field(Scalar, grain=1))
    with pytest.raises(AxisError, match="'grain' has size 1 in one example and size 3 in another"):
        export(lambda a, b: a, field(Scalar, grain=1), field(Scalar, grain=3))


def test_a_derivative_may_close_over_other_arguments_and_what_is_made_of_them():
    def tangent(a, w):
        scale = w * w
        return neml2.jacobian(lambda a: a * w + a * scale, a)

    def inputs(size):
        return SR2.ones(size).named("point"), Scalar.arange(size).named("point")

    program = neml2.export(tangent, *inputs(3)).module()
    for size in (2, 7):
        w = torch.arange(size, dtype=torch.float64)[:, None, None]
        assert torch.equal(program(*inputs(size)).data, (w + w * w) * torch.eye(6))
