import pytest
import torch
from torch.testing import assert_close

from neml2 import R2, SR2, SSR4, WR2, AxisError, Scalar, Tensor, Vec, chain, jacobian, jvp, seed, solve
from tests.derivatives.test_jacobian import dense_map
from tests.derivatives.values import assert_same, field, randn


@pytest.mark.parametrize("middle", [Scalar, Vec, R2])
@pytest.mark.parametrize("sub", [{}, {"slip": 3}, {"slip": 3, "cell": 3}])
def test_chain_equals_the_block_of_the_composed_function(middle, sub):
    x = field(Vec, point=3, slip=3, sub=["slip"], labelled=True)
    _, g = dense_map(x, middle, sub)
    _, f = dense_map(g(x), R2, {"slip": 3})
    chained = chain(jacobian(f, g(x)), jacobian(g, x))
    assert_same(chained, jacobian(lambda x: f(g(x)), x))
    assert chained.coords["slip_in"].tolist() == [10, 20, 30]


def test_chain_matches_sub_axes_by_name_and_broadcasts_the_batch():
    outer = Tensor(randn(3, 3, 3, 3), 1, 2, dims=("time", "a_in", "b_in", "vec"))
    inner = Tensor(randn(3, 3, 3, 3), 1, 2, dims=("grain", "b", "a", "wr2_in"))
    chained = chain(outer, inner)
    assert chained.dims == ("time", "grain", "vec", "wr2_in")
    assert_close(chained.data, torch.einsum("tabi,gbaj->tgij", outer.data, inner.data))


def test_chain_applies_a_block_to_a_tangent():
    x = field(Vec, point=3, slip=3, sub=["slip"])
    tangent = field(Vec, direction=3, slip=3, k=["direction"], sub=["slip"])
    _, f = dense_map(x, SR2, {"cell": 3})
    assert_same(chain(jacobian(f, x), tangent), jvp(f, x, tangent)[1])


def test_solve_takes_sub_axes_into_the_system():
    x = field(Vec, point=4, slip=2, sub=["slip"], labelled=True)
    on_tensors, f = dense_map(x, SR2, {})
    step = solve(jacobian(f, x), f(x))
    assert (type(step), step.dims, step.roles) == (Vec, x.dims, x.roles)
    assert step.coords["slip"].tolist() == [10, 20]
    for point in range(4):
        matrix = torch.autograd.functional.jacobian(on_tensors, x.data[point : point + 1]).reshape(6, 6)
        assert_close(matrix @ step.data[point].flatten(), f(x).data[point])


def test_solve_matches_sub_axes_by_name():
    J = Tensor(randn(3, 3, 3, 3), 0, 4, dims=("a", "b", "a_in", "b_in"))
    r = field(Scalar, point=3, b=3, a=3, sub=["b", "a"])
    step = solve(J, r)
    assert (type(step), step.dims) == (Scalar, ("point", "a", "b"))
    assert_close(torch.einsum("abcd,pcd->pba", J.data, step.data), r.data)


def test_solve_for_tangents_and_blocks():
    x = field(Vec, point=3, slip=3, sub=["slip"])
    _, f = dense_map(x, R2, {})
    J = jacobian(f, x)
    assert_same(solve(J, jvp(f, x, seed(x))[1]), seed(x))
    assert_same(solve(J, J), jacobian(lambda x: x, x))


def test_solve_with_unnamed_base_axes():
    x = Tensor(randn(3, 2), 1)
    assert_same(solve(jacobian(lambda x: x * x, x), x * x), x / 2)


def test_dicts_of_blocks_are_one_system():
    x = {"stress": field(SR2, point=3), "slip": field(Scalar, point=3, slip=2, sub=["slip"])}
    stiffness, schmid = field(SSR4), field(SR2, slip=2, sub=["slip"])

    def linear(x):
        return {
            "flow": x["slip"] + x["stress"].component("xy"),
            "balance": stiffness @ x["stress"] + (x["slip"] * schmid).sum("slip"),
        }

    found = solve(jacobian(linear, x), dict(reversed(linear(x).items())))
    assert list(found) == ["stress", "slip"]
    for name in x:
        assert_same(found[name], x[name])


def test_singular_systems_raise():
    with pytest.raises(torch.linalg.LinAlgError):
        solve(jacobian(lambda x: 0 * x, Vec.ones()), Vec.ones())


SLIPS = Scalar([1, 2], 1, dims="slip", coords={"slip": [1, 2]})
BY_SLIP = Tensor(torch.eye(2), 0, 2, dims=("slip", "slip_in"), coords={"slip": [1, 2], "slip_in": [1, 2]})
BY_VEC = Tensor(torch.eye(3), dims=("vec", "vec_in"))


@pytest.mark.parametrize("function", [chain, solve])
@pytest.mark.parametrize(
    ("block", "other", "error", "message"),
    [
        (BY_VEC, WR2.ones(), AxisError, "different types"),
        (BY_VEC, Scalar(1), AxisError, "axes of one quantity"),
        (BY_SLIP, Scalar(1), AxisError, "axes of one quantity"),
        (BY_SLIP, SLIPS.rename(slip="cell"), AxisError, "axes of one quantity"),
        (BY_SLIP, Scalar([1, 2], 1), AxisError, "one is unnamed"),
        (BY_SLIP, Scalar([1], 1, dims="slip"), AxisError, "never stretch"),
        (BY_SLIP, SLIPS.assign_coords(slip=[2, 1]), AxisError, "labels of axis 'slip' differ"),
        (Tensor.from_typed(R2.ones()), Vec.ones(), AxisError, "end in '_in'"),
        (R2.ones(), Vec.ones(), TypeError, r"not \(R2, Vec\)"),
        (BY_VEC, torch.ones(3), TypeError, "torch.Tensor"),
    ],
)
def test_operands_that_do_not_fit_are_refused(function, block, other, error, message):
    with pytest.raises(error, match=message):
        function(block, other)


@pytest.mark.parametrize(
    ("J", "r", "message"),
    [
        (Tensor(torch.ones(3, 6), dims=("vec", "sr2_in")), Vec.ones(), "3 equations for 6 unknowns"),
        ({"a": {"x": BY_VEC}}, {"b": Vec.ones()}, "one residual for each"),
        ({"a": {"x": BY_VEC}, "b": {"y": BY_VEC}}, {"a": Vec.ones(), "b": Vec.ones()}, "every pair"),
        ({"a": {"x": BY_VEC}, "b": {"x": BY_SLIP}}, {"a": Vec.ones(), "b": SLIPS}, "input side of one block"),
    ],
)
def test_systems_that_do_not_fit_are_refused(J, r, message):
    with pytest.raises(AxisError, match=message):
        solve(J, r)
