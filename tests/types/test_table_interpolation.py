import numpy as np
import pytest
import torch
from scipy.interpolate import RegularGridInterpolator, make_interp_spline

from neml2 import AxisError
from neml2 import types as T
from neml2.types import Scalar, Vec

KNOTS, VALUES = Scalar([0, 1, 2], 1), Scalar([0, 1, 4], 1)
X, Y = np.array([0.0, 0.5, 2.0, 3.0]), np.array([-1.0, 0.0, 4.0])


@pytest.mark.parametrize("order", [1, -1])
def test_linear_interpolation_extends_the_end_segments_as_a_linear_spline_does(order):
    values = np.random.default_rng(0).normal(size=(4, 3))
    at, spline = np.array([-1, 0, 0.2, 0.5, 2.0, 3, 5, np.nan]), make_interp_spline(X, values, k=1)
    operands = (
        Scalar(at, dims="time", coords={"time": at}),
        Scalar(X[::order], 1),
        Vec(values[::order], 1, attrs={"units": "m"}),
    )
    result = T.linear_interpolation(*operands)
    np.testing.assert_allclose(result.data, spline(at))
    assert (result.dims, list(result.coords), result.attrs) == (("time", "vec"), ["time"], {"units": "m"})
    tangent = T.jvp_linear_interpolation(*operands, Scalar([1, 2], k_ndim=1))
    np.testing.assert_allclose(tangent.data, np.multiply.outer([1, 2], spline(at, 1)))


def test_regions_of_tables_and_arguments_stay_apart():
    tables = Scalar([[0, 1, 2], [0, 2, 4]], 1), Scalar([[0, 1, 4], [0, 1, 4]], 1)
    assert T.linear_interpolation(Scalar([0.5, 1.5]), *tables).data.tolist() == [0.5, 0.75]
    result = T.linear_interpolation(Scalar([[0.5, 1.5]] * 2, 1), KNOTS, Scalar([[0, 1, 2], [0, 10, 20]], 1))
    assert (result.roles, result.data.tolist()) == (("batch", "sub"), [[0.5, 1.5], [5, 15]])


def test_a_named_axis_of_knots_is_found_in_the_ordinate():
    ordinate = Scalar([[0, 0, 0], [1, 2, 3], [4, 8, 12]], dims=("T", "phase"))
    result = T.linear_interpolation(1.5, Scalar([0, 1, 2], dims="T"), ordinate)
    assert (result.dims, result.data.tolist()) == (("phase",), [2.5, 5, 7.5])


@pytest.mark.parametrize(
    ("abscissa", "ordinate", "cause"),
    [
        (Scalar([0, 1], 1), VALUES, "2 knots and the ordinate has 3"),
        (Scalar([0], 1), Scalar([0], 1), "at least 2"),
        (Scalar([0, 1, 1], 1), VALUES, "repeated"),
        (Scalar([0, 2, 1], 1), VALUES, "unordered"),
        (Scalar([0, 1, np.inf], 1), VALUES, "not finite"),
        (Scalar(0), VALUES, "no axis of knots"),
        (KNOTS.named("T"), VALUES.named("slip"), "no axis of its own"),
        (
            Scalar([0, 1], dims="T", coords={"T": [0, 1]}),
            Scalar([0, 1], dims="T", coords={"T": [1, 0]}),
            "labels",
        ),
    ],
)
def test_bad_tables(abscissa, ordinate, cause):
    with pytest.raises(AxisError, match=cause):
        T.linear_interpolation(Scalar(0.5), abscissa, ordinate)


@pytest.mark.parametrize("named", [False, True])
def test_bilinear_interpolation_matches_scipy(named):
    rng = np.random.default_rng(1)
    values, x, y = rng.normal(size=(4, 3, 3)), rng.uniform(-1, 4, 5), rng.uniform(-2, 5, 5)
    reference = RegularGridInterpolator((X, Y), values, bounds_error=False, fill_value=None)
    table = Scalar(X, 1), Scalar(Y, 1), Vec(values, 2)
    if named:
        table = table[0].named("x"), table[1].named("y"), Vec(values.swapaxes(0, 1), 2, dims=("y", "x"))
    result = T.bilinear_interpolation(Scalar(x), Scalar(y, 1), *table)
    assert result.roles == ("batch", "sub", "base")
    x, y = np.meshgrid(x, y, indexing="ij")
    np.testing.assert_allclose(result.data, reference((x, y)))
    slopes = T.bilinear_interpolation_slopes(Scalar(x), Scalar(y), *table)
    for slope, (dx, dy) in zip(slopes, 1e-6 * np.eye(2), strict=True):
        np.testing.assert_allclose(
            slope.data, (reference((x + dx, y + dy)) - reference((x, y))) / 1e-6, atol=1e-7
        )


def test_gradients_reach_the_argument_and_the_table():
    def both(at, x, y, heights):
        plane = T.bilinear_interpolation(
            Scalar(at), Scalar(at), Scalar(x, 1), Scalar(y, 1), Scalar(heights, 2)
        )
        return plane.data, T.linear_interpolation(Scalar(at), Scalar(y, 1), Scalar(heights[:2], 1)).data

    inputs = [torch.tensor(a, requires_grad=True) for a in (np.array([0.2, 2.4]), X, Y, np.outer(X, Y) ** 2)]
    assert torch.autograd.gradcheck(both, inputs, check_forward_ad=True)


def test_interpolation_works_under_vmap_and_compile():
    def look_up(x):
        return T.linear_interpolation(x, KNOTS, VALUES)

    x = Scalar([-1, 0.5, 3])
    for transformed in (
        torch.vmap(look_up),
        torch.compile(look_up, backend="eager", fullgraph=True, dynamic=True),
    ):
        assert transformed(x).data.tolist() == [-1, 0.5, 7]


def test_a_complex_table_is_refused():
    with pytest.raises(TypeError, match="takes real numbers"):
        T.linear_interpolation(Scalar(0.5), Scalar([0, 1], 1), Scalar([0, 1j], 1))
