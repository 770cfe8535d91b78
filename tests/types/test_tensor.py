import math

import numpy as np
import pytest
import torch
from torch.func import jacfwd, jacrev, vmap
from torch.testing import assert_close

import neml2
from neml2 import R2, SR2, SSR4, WR2, AxisError, Scalar, Tensor, Vec
from neml2.types import functions
from tests.derivatives.values import TYPES, assert_same, field, randn


def regions(x):
    return tuple(map(tuple, (x.k_shape, x.batch_shape, x.sub_batch_shape, x.base_shape)))


@pytest.mark.parametrize("cls", TYPES)
def test_typed_round_trip_keeps_k_axes_labels_and_memory(cls):
    x = field(cls, seed=2, grain=4, slip=5, k=["seed"], sub=["slip"], labelled=True).assign_attrs(units="m")
    tensor = Tensor.from_typed(x)
    assert regions(tensor) == ((2,), (4,), (5,), cls.BASE_SHAPE)
    back = tensor.as_typed(cls)
    assert_same(back, x)
    assert back.data is x.data
    assert (back.coords["slip"].tolist(), back.attrs) == ([10, 20, 30, 40, 50], {"units": "m"})


def test_from_typed_with_another_batch_rank():
    x = field(SSR4, time=2, grain=4)
    assert Tensor.from_typed(x, batch_ndim=1).roles == ("batch", "base", "base", "base")
    assert Tensor.from_typed(x, batch_ndim=1).dims == x.dims
    assert Tensor.from_typed(x, batch_ndim=3).dims == ("time", "grain", None, "sr2")
    assert regions(Tensor.from_typed(Vec(randn(2, 4, 5, 3), 1), batch_ndim=1)) == ((), (2,), (4,), (5, 3))
    with pytest.raises(AxisError, match="need 5 axes"):
        Tensor.from_typed(x, batch_ndim=5)


def test_as_typed_takes_unnamed_and_own_names_as_storage():
    tensor = Tensor(randn(3, 3), dims=("row", None), coords={"row": [1, 2, 3]})
    assert_same(tensor.as_typed(R2), R2(tensor.data))
    assert not tensor.as_typed(R2).coords


def test_zeros():
    x = Tensor.from_typed(field(SR2, seed=2, grain=4, slip=5, k=["seed"], sub=["slip"], labelled=True))
    x = x.to(torch.float32)
    assert_same(Tensor.zeros_like(x), 0 * x)
    assert_same(x.new_zeros(), 0 * x)
    zeros = x.new_zeros(sub_batch_shape=(7, 8), base_shape=(6,))
    assert regions(zeros) == ((2,), (4,), (7, 8), (6,))
    assert zeros.dims == ("seed", "grain", None, None, None)
    assert (list(zeros.coords), zeros.dtype) == (["seed", "grain"], torch.float32)


@pytest.mark.parametrize(
    ("reshape", "sub", "base", "dims"),
    [
        (Tensor.flatten_base, (4,), (36,), ("slip", None)),
        (lambda x: x.unflatten_base(6, 6), (4,), (6, 6), ("slip", "ssr4_i", "ssr4_j")),
        (lambda x: x.unflatten_base(6, 2, -1), (4,), (6, 2, 3), ("slip", "sr2", None, None)),
        (lambda x: x.unflatten_base((2, 6, 3)), (4,), (2, 6, 3), ("slip", None, None, None)),
        (lambda x: x.flatten_base().unflatten_base(6, 6), (4,), (6, 6), ("slip", None, None)),
        (Tensor.flatten_sub_batch, (), (4, 6, 6), ("slip", "ssr4_i", "ssr4_j")),
        (Tensor.flatten_sub_batch_into_first_base_axis, (), (24, 6), (None, "sr2")),
    ],
)
def test_a_name_stays_only_on_an_axis_that_a_reshape_leaves_whole(reshape, sub, base, dims):
    x = Tensor.from_typed(field(SSR4, seed=2, grain=3, slip=4, k=["seed"], sub=["slip"], labelled=True))
    result = reshape(x)
    assert regions(result) == ((2,), (3,), sub, base)
    assert result.dims == ("seed", "grain", *dims)
    assert ("slip" in result.coords) == ("slip" in dims)
    assert torch.equal(result.data.flatten(), x.data.flatten())


@pytest.mark.parametrize(
    ("base", "take", "left"),
    [
        (("ssr4_i", "ssr4_j"), lambda base: base[0], ("sr2",)),
        (("ssr4_i", "ssr4_j"), lambda base: base[:, :3], ("sr2", None)),
        (("ssr4_i", "ssr4_j"), lambda base: base[...], ("ssr4_i", "ssr4_j")),
        (("ssr4_i", "ssr4_j"), functions.sum, ("sr2",)),
        (("ssr4_i", "ssr4_j"), lambda base: functions.sum(base, 1, keepdim=True), ("sr2", None)),
        (("r2_i", "r2_j"), lambda base: base.flip(), (None, "vec")),
        (("r2_i", "r2_j", "r2_i_in", "r2_j_in"), lambda base: base[:, 0, 1], ("vec", "vec_in")),
        (("vec", "r2_i", "r2_j"), lambda base: base[..., 0], ("vec", "r2_i")),
    ],
)
def test_an_axis_that_loses_its_partner_keeps_its_components(base, take, left, tmp_path):
    size = 6 if "ssr4_i" in base else 3
    part = take(Tensor(randn(2, *[size] * len(base)), 1, dims=("grain", *base)).base)
    assert part.dims == ("grain", *left)
    neml2.save(tmp_path / "part.nc", {"part": part})
    loaded = neml2.load(tmp_path / "part.nc")["part"]
    assert (loaded.dims, loaded.roles) == (part.dims, part.roles)
    assert_close(loaded.data, part.data)


def test_one_size_is_a_shape():
    assert regions(Tensor.zeros(batch_shape=2, base_shape=3).new_zeros(base_shape=4)) == ((), (2,), (), (4,))


def test_reshapes_at_the_edges():
    assert regions(Tensor(randn(2), 1).flatten_base()) == ((), (2,), (), (1,))
    assert regions(Tensor(randn(2, 1), 1).unflatten_base()) == ((), (2,), (), ())
    assert regions(Tensor(randn(0, 3, 4), 1, 2).flatten_sub_batch()) == ((), (0,), (), (12,))
    stress = Tensor.from_typed(SR2.fill(1, 2, 3, 4, 5, 6))
    for same in (
        stress.flatten_base(),
        stress.flatten_sub_batch(),
        stress.flatten_sub_batch_into_first_base_axis(),
    ):
        assert_same(same, stress)


def test_base_ranks_are_aligned_apart_from_the_batch():
    product = Tensor([1, 2, 3], 1) * Tensor(torch.ones(3, 3), 1)
    assert product.data.tolist() == [[1, 1, 1], [2, 2, 2], [3, 3, 3]]
    assert regions(Tensor(randn(4), 1) * Tensor(randn(4, 3), 1)) == ((), (4,), (), (3,))


@pytest.mark.parametrize("columns", [(), (3,)])
def test_products_and_solutions_broadcast_each_region_alone(columns):
    A = Tensor(randn(3, 3, 3), 1, dims="grain", coords={"grain": [4, 5, 6]})
    b = Tensor(randn(3, 3, 3, *columns), 0, 1, k_ndim=1, dims=("seed", "slip"))
    product = A @ b
    assert regions(product) == ((3,), (3,), (3,), (3, *columns))
    assert product.coords["grain"].tolist() == [4, 5, 6]
    assert_close(product.data, torch.einsum("gij,ksj...->kgsi...", A.data, b.data))
    assert_close(A.solve(product).data, b.data[:, None].expand(product.shape))


def test_solve_is_as_accurate_as_elimination():
    left, right = (np.linalg.qr(randn(8, 8).numpy())[0] for _ in range(2))
    A = left * np.logspace(0, -8, 8) @ right
    b = A @ np.ones(8)
    assert np.abs(A @ Tensor(A).solve(Tensor(b)).data.numpy() - b).max() < 1e-14


@pytest.mark.parametrize(
    "transform", [lambda f: vmap(jacfwd(f)), lambda f: vmap(jacfwd(f, 1)), lambda f: vmap(jacfwd(jacfwd(f)))]
)
def test_solve_is_right_under_nested_transforms(transform):
    def cramer(A, b):
        cofactors = torch.linalg.cross(A.roll(-1, 0), A.roll(-2, 0))
        return b @ cofactors / (A[0] @ cofactors[0])

    A, b = randn(3, 3, 3), randn(3, 3)
    assert_close(transform(lambda A, b: Tensor(A).solve(Tensor(b)).data)(A, b), transform(cramer)(A, b))
    assert_close(jacrev(lambda A: Tensor(A).solve(Tensor(b[0])).data)(A[0]), jacrev(cramer)(A[0], b[0]))


@pytest.mark.parametrize(
    ("left", "right", "product", "solution"),
    [
        (("sr2", "sr2_in"), ("sr2",), ("sr2",), ("sr2",)),
        (("ssr4_i", "ssr4_j"), ("sr2",), ("sr2",), ("sr2",)),
        (("ssr4_i", "ssr4_j"), ("ssr4_i", "ssr4_j"), ("ssr4_i", "ssr4_j"), ("sr2", "sr2_in")),
        (("ssr4_i", "ssr4_j"), ("sr2", "sr2_in"), ("sr2", "sr2_in"), ("sr2", "sr2_in")),
        (("sr2", "sr2_in"), ("sr2_in", "sr2"), ("sr2", "sr2_in"), ("sr2", "sr2_in")),
        (("ssr4_i", "ssr4_j"), ("sr2_in", "sr2"), ("sr2", "sr2_in"), ("sr2", "sr2_in")),
        ((None, "sr2_in"), ("sr2",), (None,), ("sr2",)),
        (("sr2", None), (None,), ("sr2",), (None,)),
        (("dof", "dof_in"), ("dof", "case"), ("dof", "case"), ("dof", "case")),
        (("node", "mode"), (None,), ("node",), ("mode",)),
    ],
)
def test_names_of_products_and_solutions(left, right, product, solution):
    A, b = Tensor(randn(6, 6), dims=left), Tensor(randn(*[6] * len(right)), dims=right)
    assert ((A @ b).dims, A.solve(b).dims) == (product, solution)


def test_a_product_shows_physical_components_and_keeps_base_labels():
    doubled = Tensor.from_typed(2 * SSR4.identity_sym()) @ Tensor.from_typed(SR2.fill(1, 2, 3, 4, 5, 6))
    assert math.isclose(doubled.to_xarray().sel(sr2="xy").item(), 12)
    A = Tensor(randn(2, 2), dims=("node", "mode"), coords={"node": [7, 8], "mode": ["I", "II"]})
    assert {name: list(axis) for name, axis in (A @ Tensor([1, 2])).coords.items()} == {"node": [7, 8]}
    assert A.solve(Tensor([1, 2])).coords["mode"].tolist() == ["I", "II"]
    with pytest.raises(AxisError, match="labels of axis 'mode' differ"):
        A @ Tensor([1, 2], dims=["mode"], coords={"mode": ["II", "I"]})


MATRIX, SPIN = Tensor.from_typed(R2.identity()), Tensor.from_typed(WR2.ones())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MATRIX @ SPIN, AxisError, "^matmul: .*different types"),
        (lambda: MATRIX.solve(SPIN), AxisError, "^solve: .*different types"),
        (lambda: SPIN.as_typed(Vec), AxisError, "^as_typed: .*different types"),
        (lambda: Tensor(torch.ones(2, 6)) @ Tensor(torch.ones(2, 3), 0, 1), AxisError, "size 6 meets"),
        (lambda: SPIN @ MATRIX, AxisError, "base ranks are 1 and 2"),
        (lambda: Tensor(randn(2, 3)).solve(Tensor([1, 2])), AxisError, "2 by 3"),
        (lambda: (0 * MATRIX).solve(MATRIX), torch.linalg.LinAlgError, "singular"),
        (lambda: MATRIX @ Vec.ones(), TypeError, "from_typed"),
        (lambda: MATRIX.as_typed(Scalar), AxisError, r"base shape is \(3, 3\)"),
        (lambda: MATRIX.as_typed(Tensor), TypeError, "a type with a fixed base"),
        (lambda: Tensor.from_typed(torch.ones(3)), TypeError, "takes a value"),
        (lambda: MATRIX.unflatten_base(2, -1), AxisError, "9 base entries"),
        (lambda: MATRIX.unflatten_base(-1, -1), AxisError, "9 base entries"),
        (lambda: Tensor([1, 2], 0, 1).flatten_sub_batch_into_first_base_axis(), AxisError, "no base axis"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
