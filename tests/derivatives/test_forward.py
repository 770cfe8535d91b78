from collections import namedtuple

import pytest
import torch
from torch.testing import assert_close

from neml2 import SR2, WR2, AxisError, Scalar, Tensor, Vec, jvp, seed
from tests.derivatives.values import assert_same, field, randn


def test_seed_runs_over_sub_and_base_entries_in_row_major_order():
    x = field(Vec, grain=4, slip=2, sub=["slip"], labelled=True)
    tangent = seed(x)
    assert type(tangent) is Vec
    assert tangent.dims == ("seed", "grain", "slip", "vec")
    assert tangent.roles == ("k", "batch", "sub", "base")
    assert tangent.coords["slip"].tolist() == [10, 20]
    assert_close(tangent.data, torch.eye(6).double().reshape(6, 1, 2, 3).expand(6, 4, 2, 3))


def test_seeds_of_several_values_share_one_axis():
    tangents = seed({"v": field(Vec, grain=2), "t": Scalar(300), "e": SR2.zeros(dtype=torch.float32)})
    unit = torch.eye(10).double()
    assert_close(tangents["v"].data[:, 1], unit[:, :3])
    assert_close(tangents["t"].data, unit[:, 3])
    assert_close(tangents["e"].data, unit[:, 4:].float())
    assert [tangent.data.tolist() for tangent in seed((Scalar(1), Scalar(2)))] == [[1, 0], [0, 1]]


def test_all_directions_take_one_call_on_labelled_values():
    x = field(Vec, grain=3, slip=3, sub=["slip"], labelled=True).assign_attrs(units="m")
    seen = []

    def f(x):
        seen.append((x.shape, x.coords["grain"].tolist(), dict(x.attrs)))
        return x.sel(slip=20) * x.sel(slip=30)

    y, dy = jvp(f, x, seed(x))
    assert seen == [((3, 3, 3), [10, 20, 30], {"units": "m"})]
    assert_same(y, f(x))
    assert dy.dims == ("seed", "grain", "vec")
    assert y.coords["grain"].tolist() == dy.coords["grain"].tolist() == [10, 20, 30]
    unit = torch.eye(9).double().reshape(9, 1, 3, 3)
    assert_close(dy.data, unit[:, :, 1] * x.data[:, 2] + x.data[:, 1] * unit[:, :, 2])


def test_tangents_line_up_by_name_and_keep_their_k_axes():
    x = field(Scalar, time=3, grain=3)
    tangent = field(Scalar, a=3, b=2, grain=3, time=3, k=["a", "b"], labelled=True)
    _, dy = jvp(lambda x: x**3, x, tangent)
    assert dy.dims == ("a", "b", "time", "grain")
    assert dy.coords["b"].tolist() == [10, 20]
    assert_close(dy.data, 3 * x.data**2 * tangent.data.mT)


def test_a_tangent_may_lack_axes_or_have_no_k_axis():
    x = field(Vec, grain=3)
    _, dy = jvp(lambda x: x * x, x, Vec.fill(1, 0, 2))
    assert dy.roles == ("batch", "base")
    assert_close(dy.data, 2 * x.data * torch.tensor([1, 0, 2]))


def test_containers_in_and_out():
    Result = namedtuple("Result", "product rest")
    a, b = field(Scalar, grain=2), field(Vec, grain=2)
    y, dy = jvp(lambda a, b: Result(a * b, {"one": Scalar(1), "big": a > 0}), (a, b), seed((a, b)))
    assert_close(dy.product.data[0], b.data)
    assert_close(dy.product.data[1:], a.data[:, None] * torch.eye(3)[:, None])
    assert dy.rest["one"].data.tolist() == [0, 0, 0, 0]
    assert y.rest["big"].dtype == torch.bool
    assert not dy.rest["big"].data.any()


def test_dict_tangents_are_matched_by_key():
    _, dy = jvp(lambda x: x["a"] - x["b"], {"a": Scalar(1), "b": Scalar(2)}, {"b": Scalar(5), "a": Scalar(7)})
    assert dy.item() == 2


def test_expanded_repeated_and_integer_primals():
    x = Vec(randn(3).expand(4, 3))
    _, dy = jvp(lambda a, b: 2 * a + 3 * b, (x, x), seed((x, x)))
    assert dy.data[:, 0, 0].tolist() == [2, 0, 0, 3, 0, 0]
    assert jvp(lambda n: n * n, Scalar(torch.tensor(3)), Scalar(0.5))[1].item() == 3


def test_nested_calls_give_second_derivatives():
    x = Scalar([1, 2], dims="time")

    def slope(x):
        return jvp(lambda x: x**3, x, seed(x).rename(seed="inner"))[1]

    _, curvature = jvp(slope, x, seed(x))
    assert curvature.dims == ("seed", "inner", "time")
    assert curvature.data.tolist() == [[[6, 12]]]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_derivatives_do_not_vanish_when_gradients_are_off(mode):
    with mode():
        x, factor = Scalar([1, 2]), Scalar([3, 4])
        assert jvp(lambda x: factor * x * x, x, seed(x))[1].data.tolist() == [[6, 16]]


GRAINS = Vec(torch.ones(2, 3), dims="grain", coords={"grain": [1, 2]})


@pytest.mark.parametrize(
    ("primals", "tangents", "error", "message"),
    [
        (GRAINS, WR2.zeros(), TypeError, "tangents is a WR2, but its primal is a Vec"),
        (GRAINS, torch.ones(2, 3), TypeError, "not torch.Tensor"),
        ((GRAINS, GRAINS), (GRAINS,), TypeError, "one tangent for each primal"),
        ({}, {}, TypeError, "empty dict"),
        ((GRAINS, Scalar(1)), (seed(GRAINS), seed(Scalar(1))), AxisError, "the same k axes"),
        (seed(GRAINS), seed(GRAINS), AxisError, "a tangent itself"),
        (GRAINS, Vec.zeros(2).named("time"), AxisError, "axis that its primal lacks"),
        (Vec.zeros(1), Vec.zeros(2), AxisError, "axis that its primal lacks"),
        (GRAINS, Vec.zeros(3).named("grain"), AxisError, "'grain' has size 2"),
        (GRAINS, GRAINS.assign_coords(grain=[2, 1]), AxisError, "labels of axis 'grain' differ"),
        (Tensor([1, 2]), Tensor([1]), AxisError, "base shape"),
        (Tensor.from_typed(Vec.zeros()), Tensor.from_typed(WR2.zeros()), AxisError, "different types"),
    ],
)
def test_tangents_that_do_not_fit_are_refused(primals, tangents, error, message):
    with pytest.raises(error, match=message):
        jvp(lambda *values: values[0], primals, tangents)


def test_errors_name_the_operation_at_fault():
    with pytest.raises(AxisError, match=r"^add: axis 'grain'"):
        jvp(lambda x: x + Vec.zeros(3).named("grain"), GRAINS, seed(GRAINS))
    with pytest.raises(TypeError, match="the result of f must be a typed value"):
        jvp(lambda x: x.data, GRAINS, seed(GRAINS))
    with pytest.raises(AxisError, match=r"^seed: the name 'seed' is on two axes"):
        seed(Scalar([1, 2], dims="seed"))
