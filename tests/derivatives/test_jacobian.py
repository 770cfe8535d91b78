import math
import random

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

import neml2
from neml2 import R2, SR2, SSR4, AxisError, Scalar, Tensor, Vec, chain, jacobian
from tests.derivatives.values import TYPES, assert_same, field, randn


def dense_map(x, gives, sub):
    """A nonlinear map in which every sub and base entry of a point reaches every entry of its result."""
    shape = (*sub.values(), *gives.BASE_SHAPE)
    weights = randn(x.data[0].numel(), math.prod(shape)) / 4

    def on_tensors(data):
        return (data.reshape(len(data), -1) @ weights).sin().reshape(len(data), *shape)

    return on_tensors, lambda x: gives(on_tensors(x.data), len(sub), dims=("point", *sub))


def assert_matches_references(x, gives, sub):
    on_tensors, f = dense_map(x, gives, sub)
    block = jacobian(f, x)
    inputs = [f"{name}_in" for name in x.dims[1:]]
    ins = x.sub_batch_ndim
    assert block.dims == ("point", *sub, *inputs[:ins], *gives.BASE_DIMS, *inputs[ins:])
    assert (block.k_ndim, block.batch_ndim, block.sub_batch_ndim) == (0, 1, len(sub) + ins)

    names = ["point", *sub, *gives.BASE_DIMS, *inputs]
    actual = block.data.permute([block.dims.index(name) for name in names])
    by_autograd = torch.autograd.functional.jacobian(lambda x: on_tensors(x).sum(0), x.data, vectorize=True)
    assert_close(actual, by_autograd.movedim(len(sub) + gives.BASE_NDIM, 0))
    steps = 1e-6 * torch.eye(x.data[0].numel()).double().reshape(-1, *x.shape[1:])
    differences = [(on_tensors(x.data + step) - on_tensors(x.data - step)) / 2e-6 for step in steps]
    assert_close(actual, torch.stack(differences, -1).reshape(actual.shape), rtol=0, atol=1e-8)


@pytest.mark.parametrize("takes", TYPES)
@pytest.mark.parametrize("sub_in", [{}, {"slip": 2}])
@pytest.mark.parametrize("sub_out", [{}, {"slip": 2}])
def test_every_pair_of_types(takes, sub_in, sub_out):
    for gives in TYPES:
        assert_matches_references(field(takes, point=4, **sub_in, sub=sub_in), gives, sub_out)


@pytest.mark.parametrize(
    ("takes", "size", "sub_in"),
    [(Scalar, 3, ["slip"]), (Vec, 3, []), (SR2, 6, []), (R2, 3, ["slip", "cell"])],
)
def test_equal_k_batch_and_sub_sizes(takes, size, sub_in):
    x = field(takes, point=size, **dict.fromkeys(sub_in, size), sub=sub_in)
    for gives in TYPES:
        assert_matches_references(x, gives, {"cell": size, "slip": size})


def test_stress_against_strain_is_the_stiffness():
    stiffness, strain = field(SSR4, grain=6), field(SR2, time=6, grain=6, labelled=True)
    block = jacobian(lambda strain: stiffness @ strain, strain)
    assert block.dims == ("time", "grain", "sr2", "sr2_in")
    assert block.coords["time"].tolist() == strain.coords["time"].tolist()
    assert_close(block.as_typed(SSR4).data, stiffness.data.expand(6, 6, 6, 6))


def test_the_block_has_the_batch_axes_of_the_output():
    strain = field(SR2, time=3, grain=3)
    assert_close(jacobian(lambda modulus: modulus * strain, Scalar(200)).data, strain.data)
    block = jacobian(lambda modulus: (modulus * strain).transpose("grain", "time"), field(Scalar, time=3))
    assert block.dims == ("grain", "time", "sr2")
    assert_close(block.data, strain.data.transpose(0, 1))


def test_unnamed_batch_axes_align_from_the_right():
    factor = Scalar(randn(3, 3))
    for x in Scalar(randn(3)), Scalar(randn(3, 1)):
        assert_close(jacobian(lambda x: factor * x * x, x).data, 2 * factor.data * x.data)


def test_empty_batch():
    assert jacobian(lambda x: 2 * x, field(Vec, point=0)).shape == (0, 3, 3)


def test_dicts_and_tuples_give_blocks_by_output_and_input():
    a, v = field(Scalar, grain=3), field(Vec, grain=3)
    J = jacobian(lambda x: {"av": x["a"] * x["v"], "aa": x["a"] ** 2}, {"a": a, "v": v})
    assert_close(J["av"]["a"].data, v.data)
    assert_close(J["av"]["v"].data, a.data[:, None, None] * torch.eye(3))
    assert_close(J["aa"]["a"].data, 2 * a.data)
    assert J["aa"]["v"].dims == ("grain", "vec_in")
    assert not J["aa"]["v"].data.any()
    by_a, by_v = jacobian(lambda a, v: a * v, (a, v))
    assert_same(by_a, J["av"]["a"])
    assert_same(by_v, J["av"]["v"])


def test_a_tensor_may_be_the_input():
    x = Tensor(randn(4, 2, 6), 1, dims=("point", "mode", "sr2"), coords={"mode": ["I", "II"]})
    block = jacobian(lambda x: 3 * x, x)
    assert block.dims == ("point", "mode", "sr2", "mode_in", "sr2_in")
    assert block.coords["mode_in"].tolist() == ["I", "II"]
    assert_close(block.data[2].reshape(12, 12), 3 * torch.eye(12).double())


@pytest.mark.parametrize("diagonal", ["slip", ("cell",), ("slip", "cell")])
def test_diagonal_gives_the_same_block(diagonal):
    x = field(Vec, grain=3, cell=3, slip=3, sub=["cell", "slip"], labelled=True)
    factor = field(R2, slip=3, cell=3, sub=["slip", "cell"])

    def f(x):
        return factor @ (x * x)

    block = jacobian(f, x, diagonal=diagonal)
    assert block.dims == ("grain", "slip", "cell", "cell_in", "slip_in", "vec", "vec_in")
    assert block.coords["slip_in"].tolist() == block.coords["slip"].tolist() == [10, 20, 30]
    assert_same(block, jacobian(f, x))


def test_diagonal_saves_passes(monkeypatch):
    counts, vmap = [], torch.vmap

    def counting_vmap(function, **options):
        return lambda directions: counts.append(len(directions)) or vmap(function, **options)(directions)

    monkeypatch.setattr(torch, "vmap", counting_vmap)
    x = field(Vec, grain=50, slip=12, sub=["slip"])
    jacobian(abs, x, check=False)
    jacobian(abs, x, check=False, diagonal="slip")
    assert counts == [36, 3]


def test_an_infinite_slope_stays_on_the_diagonal():
    block = jacobian(lambda x: x**0.5, Scalar([0, 4], 1, dims="slip"), diagonal="slip")
    assert block.data.tolist() == [[math.inf, 0], [0, 0.25]]


def one_reaches_another(x):
    nudge = torch.zeros_like(x.data)
    nudge[:, 311] = 1e-5 * x.data[:, 17]
    return Vec(x.data + nudge, dims=x.dims)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x - x.mean("grain"),
        lambda x: x + 1e-3 * x.mean("grain"),
        lambda x: x.isel(grain=list(range(499, -1, -1))),
        lambda x: Vec(x.data.cumsum(1), dims=x.dims),
        one_reaches_another,
    ],
)
def test_coupled_batch_entries_are_refused(f):
    x = field(Vec, time=2, grain=500)
    with pytest.raises(AxisError, match=r"(?s)^jacobian: f couples .* batch axis 'grain'.*retag"):
        jacobian(f, x)
    assert jacobian(f, x, check=False).shape == (2, 500, 3, 3)


def from_a_single_entry(source, target, strength):
    def f(data):
        return data + strength * data[source] * (torch.arange(len(data)) == target)

    return f


@pytest.mark.parametrize(("dtype", "weak"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
@pytest.mark.parametrize(
    "coupling",
    [
        lambda weak: lambda x: x - x.mean(),
        lambda weak: lambda x: x - weak * x.mean(),
        lambda weak: lambda x: x + weak * x.max(),
        lambda weak: lambda x: x + weak * x.roll(1),
        lambda weak: lambda x: x.cumsum(0),
        lambda weak: lambda x: x.sqrt() - weak * x.mean(),  # NaN at half of the entries
        lambda weak: from_a_single_entry(5, 99_997, 1000 * weak),
        lambda weak: from_a_single_entry(99_997, 5, 1000 * weak),
    ],
)
def test_weak_couplings_among_many_entries_are_refused(coupling, dtype, weak):
    with pytest.raises(AxisError, match="f couples"):
        jacobian(
            lambda x: Scalar(coupling(weak)(x.data), dims="grain"), field(Scalar, grain=100_000).to(dtype)
        )


def test_an_exchange_of_two_batch_axes_is_refused():
    with pytest.raises(AxisError, match="f couples"):
        jacobian(lambda x: Scalar(x.data.T, dims=x.dims), field(Scalar, time=2, grain=2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_slopes_that_are_not_finite_or_overflow_in_the_probe_are_no_coupling(dtype):
    x = Scalar([-1, 0, 4, 9], dims="grain").to(dtype)
    assert_close(jacobian(lambda x: x**0.5, x).data, 0.5 / x.data.sqrt(), equal_nan=True)
    for factor in torch.finfo(dtype).max / 10, torch.finfo(dtype).tiny:
        assert_close(jacobian(lambda x, factor=factor: factor * x, x).data / factor, torch.ones_like(x.data))


def test_leaving_torch_inside_the_function_is_refused():
    with pytest.raises(TypeError, match="cannot carry the derivative"):
        jacobian(lambda x: x * math.exp(x), Scalar(1))
    with pytest.raises(TypeError, match="converts a value to numpy"):
        jacobian(lambda x: Scalar(np.exp(x.to_numpy())), Scalar(1))
    constant = Scalar(2)
    assert jacobian(lambda x: x * math.sqrt(2 * constant) * x.item(), Scalar(3)).item() == 6


def test_diagonal_takes_names():
    with pytest.raises(TypeError, match="names of sub axes"):
        jacobian(abs, Scalar(1), diagonal=True)


def test_the_remedy_gives_the_coupled_derivatives():
    x = field(Scalar, grain=4).retag(grain="sub")
    assert_close(jacobian(lambda x: x - x.mean("grain"), x).data, torch.eye(4).double() - 0.25)
    with pytest.raises(AxisError, match=r"sub axis 'grain'.*leave 'grain' out of diagonal"):
        jacobian(lambda x: x - x.mean("grain"), x, diagonal=["grain"])


def test_a_large_derivative_does_not_hide_the_coupling_of_another_input():
    x = {"a": field(Scalar, grain=5), "b": field(Scalar, grain=5)}
    with pytest.raises(AxisError, match=r"f\(x\)\['y'\] depends on other entries of x\['b'\]"):
        jacobian(lambda x: {"a": x["a"], "y": 1e12 * x["a"] + x["b"].mean("grain")}, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_derivative_that_is_only_rounding_is_no_coupling(dtype):
    def length_of_unit_vector(x):
        return Scalar((x.data / x.data.norm(dim=-1, keepdim=True)).norm(dim=-1), dims="grain")

    block = jacobian(length_of_unit_vector, field(Vec, grain=50).to(dtype))
    assert block.dtype == dtype
    assert 0 < block.data.abs().max() < 100 * torch.finfo(dtype).eps


def test_the_check_takes_no_second_call_and_no_global_randomness():
    x, calls = field(SR2, grain=5), []
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    jacobian(lambda x: calls.append(1) or x * x, x)
    assert len(calls) == 1
    assert torch.equal(torch.get_rng_state(), states[0])
    assert np.array_equal(np.random.get_state()[1], states[1])
    assert random.getstate() == states[2]


SLIPS = Scalar(torch.ones(2, 3), 1, dims=("grain", "slip"))


@pytest.mark.parametrize(
    ("f", "x", "diagonal", "message"),
    [
        (abs, Scalar([1, 2], 1), (), "x has an unnamed sub axis"),
        (lambda x: x * Scalar([1, 2], 1), Scalar(1), (), r"f\(x\) has an unnamed sub axis"),
        (abs, Scalar([1, 2], k_ndim=1), (), "x has k axes"),
        (lambda x: x.sum("grain"), SLIPS, (), r"batch axis 'grain' of size 2, which f\(x\).* lacks.*retag"),
        (lambda x: x.isel(grain=[0]), SLIPS, (), "batch axis 'grain' of size 2"),
        (lambda x: x.retag(grain="sub"), SLIPS, (), "batch axis 'grain' of size 2"),
        (lambda x: Scalar(x.data.sum()), Scalar([1, 2]), (), "unnamed batch axis 0"),
        (lambda x: x.rename(slip="slip_in"), SLIPS, (), "needs the name 'slip_in'"),
        (lambda x: jacobian(abs, x), Vec.ones(), (), "needs the name 'vec_in'"),
        (lambda x: Scalar(1), Tensor([1, 2, 3], dims=["vec_in"]), (), "input side of a block already"),
        (abs, SLIPS, ["slips"], "Did you mean 'slip'"),
        (abs, SLIPS, ["grain"], "not a sub axis of x"),
        (lambda x: x.sum("slip"), SLIPS, ["slip"], "leave 'slip' out of diagonal"),
    ],
)
def test_refusals(f, x, diagonal, message):
    with pytest.raises(AxisError, match=message):
        jacobian(f, x, diagonal=diagonal, check=False)


def test_gradients_and_second_derivatives_flow_through_a_block():
    factor = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    x = field(Vec, grain=4)
    jacobian(lambda x: factor * x * x, x).data.sum().backward()
    assert_close(factor.grad, 2 * x.data.sum())

    def gradient(x):
        return jacobian(lambda x: x.component("x") ** 2 * x.component("y"), x).as_typed(Vec)

    assert_close(jacobian(gradient, x).data[:, 0], 2 * x.data[:, [1, 0, 2]] * torch.tensor([1, 1, 0]))


def test_a_single_point_in_float32():
    stiffness, strain = field(SSR4).to(torch.float32), field(SR2).to(torch.float32)
    block = jacobian(lambda factor: stiffness @ (2.5 * factor * strain), Scalar(torch.tensor(1.0)))
    assert_close(block.data, 2.5 * stiffness.data @ strain.data)


def test_meta_device():
    block = jacobian(lambda x: x * x, field(SR2, grain=4, slip=2, sub=["slip"]).to("meta"), diagonal="slip")
    assert (block.device.type, block.shape) == ("meta", (4, 2, 2, 6, 6))


def test_round_trip_through_xarray_and_netcdf(tmp_path):
    x = field(SR2, grain=2, slip=3, sub=["slip"], labelled=True)
    block = jacobian(lambda x: x.component("xy") * SR2.identity() + x.sum("slip"), x)
    array = block.to_xarray()
    assert array.dims == ("grain", "slip", "slip_in", "sr2", "sr2_in")
    # As a fourth-order tensor, the derivative is shared between the xy and yx entries.
    assert array.sel(grain=10, slip=20, slip_in=20, sr2="xx", sr2_in="xy").item() == pytest.approx(0.5)
    assert array.sel(grain=10, slip=20, slip_in=30, sr2="yz", sr2_in="yz").item() == pytest.approx(0.5)
    np.testing.assert_array_equal(array.values, block.as_typed(SSR4).to_xarray().values)
    neml2.save(tmp_path / "block.nc", {"J": block})
    loaded = neml2.load(tmp_path / "block.nc")["J"]
    assert_same(loaded, block)
    assert loaded.coords["slip"].tolist() == loaded.coords["slip_in"].tolist() == [10, 20, 30]


def test_slip_rates_of_a_polycrystal(shared_data):
    data = np.load(shared_data / "neml2" / "polycrystal.npz")
    turn = Rotation.from_mrp(data["orientation"].reshape(-1, 3)).as_matrix().reshape(41, 8, 3, 3)
    dyads = np.einsum("tgia,sa,tgjb,sb->tgsij", turn, data["slip_direction"], turn, data["slip_normal"])
    rows, columns = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
    mandel = (dyads[..., rows, columns] + dyads[..., columns, rows]) / 2 * np.sqrt([1, 1, 1, 2, 2, 2])
    schmid = SR2(mandel, 1, packing="mandel", dims=("time", "grain", "slip"), coords={"slip": range(1, 13)})
    stress = SR2(data["stress"], dims=("time", "grain"), coords={"time": data["time"]}, packing="mandel")
    strength = 50 + Scalar(data["slip_hardening"], dims=("time", "grain"))

    def slip_rate(stress):
        ratio = neml2.types.inner(schmid, stress) / strength
        return 0.2 * abs(ratio) ** 7 * ratio

    def flow(rate):
        return (rate * schmid).sum("slip")

    np.testing.assert_allclose(slip_rate(stress).data, data["slip_rate"], atol=1e-12)
    block = jacobian(slip_rate, stress)
    assert block.dims == ("time", "grain", "slip", "sr2_in")
    resistance = 50 + data["slip_hardening"][..., None]
    slope = 1.6 * np.abs(data["resolved_shear"] / resistance) ** 7 / resistance
    np.testing.assert_allclose(block.data, slope[..., None] * mandel, atol=1e-13)

    chained = chain(jacobian(flow, slip_rate(stress)), block)
    assert_same(chained, jacobian(lambda stress: flow(slip_rate(stress)), stress))
    np.testing.assert_allclose(
        chained.data, np.einsum("tgs,tgsi,tgsj->tgij", slope, mandel, mandel), atol=1e-13
    )
