import copy
import pickle

import numpy as np
import pytest
import torch
import xarray as xr

from neml2 import AxisError
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, TensorWrapper, Vec

BASES = {
    Scalar: {},
    Vec: {"vec": 3},
    MRP: {"mrp": 3},
    MillerIndex: {"miller": 3},
    Quaternion: {"quaternion": 4},
    SR2: {"sr2": 6},
    WR2: {"wr2": 3},
    R2: {"r2_i": 3, "r2_j": 3},
    SSR4: {"ssr4_i": 6, "ssr4_j": 6},
}


def labelled():
    coords = {"time": ([0.0, 0.5], {"units": "s"}), "slip": ["a", "b", "c"]}
    return SR2(
        torch.randn(4, 2, 3, 6),
        1,
        k_ndim=1,
        dims=(None, "time", "slip"),
        coords=coords,
        attrs={"units": "MPa"},
    )


@pytest.mark.parametrize(("cls", "base"), BASES.items())
def test_every_type_has_the_four_regions(cls, base):
    data = torch.randn(2, 3, 4, 5, *base.values())
    x = cls(data, 1, k_ndim=1, dims=("seed", "time", None, "slip"))
    assert x.data is data
    assert (x.k_shape, x.dynamic_batch_shape, x.sub_batch_shape, x.batch_shape) == (
        (2,),
        (3, 4),
        (5,),
        (3, 4, 5),
    )
    assert x.base_shape == cls.BASE_SHAPE == tuple(base.values())
    assert x.roles == ("k", "batch", "batch", "sub") + ("base",) * cls.BASE_NDIM
    assert x.sizes == {"seed": 2, "time": 3, "slip": 5} | base


@pytest.mark.parametrize("cls", BASES)
def test_factories_give_float64_unless_told_otherwise(cls):
    entries = np.prod(cls.BASE_SHAPE, dtype=int)
    made = [cls.zeros(), cls.ones(2), cls.empty((2, 3)), cls.full(2, fill_value=3), cls.fill(*range(entries))]
    assert {x.dtype for x in made} == {torch.float64}
    assert [x.batch_shape for x in made] == [(), (2,), (2, 3), (2,), ()]
    assert [np.unique(x.to_numpy().round(12)).tolist() for x in made[:2] + made[3:4]] == [[0], [1], [3]]
    assert cls.fill(*range(entries), dtype=torch.float32, device="meta").dtype == torch.float32


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        (2, torch.float64),
        ([1, 2], torch.float64),
        (range(2), torch.float64),
        ([], torch.float64),
        ([True, False], torch.bool),
        ([1j, 2], torch.complex128),
        (np.float32(2), torch.float32),
        (np.arange(2, dtype=np.int32), torch.int32),
        (np.arange(2.0)[::-1], torch.float64),
        (np.arange(2, dtype=">f4"), torch.float32),
        (np.broadcast_to(1.0, 3), torch.float64),
        ([torch.tensor(1.0), torch.tensor(2.0)], torch.float32),
    ],
)
def test_dtype_and_numbers_of_each_kind_of_data(source, dtype):
    x = Scalar(source)
    assert (x.dtype, x.data.tolist()) == (dtype, np.asarray(source).tolist())


def test_python_numbers_do_not_pass_through_float32():
    assert [Scalar(0.1).data.item(), Vec.fill(0.1, 0, 0).data[0].item(), Scalar([0.1]).data.item()] == [
        0.1
    ] * 3


def test_masked_entries_become_nan():
    np.testing.assert_array_equal(Scalar(np.ma.array([1, -999], mask=[0, 1])).data, [1, np.nan])


def test_an_array_is_shared_but_labels_and_attrs_are_copied():
    array, time, attrs = np.zeros(2), np.array([0.0, 1.0]), {"notes": ["a"]}
    x = Scalar(array, dims="time", coords={"time": time}, attrs=attrs)
    array[0] = time[0] = 9
    attrs["notes"].append("b")
    x.attrs["notes"].append("c")
    assert (x.data[0], x.coords["time"][0], x.attrs) == (9, 0, {"notes": ["a"]})


def test_a_value_cannot_be_changed():
    x = labelled()
    with pytest.raises(AttributeError):
        x.data = torch.zeros(6)
    with pytest.raises(AttributeError):
        x.note = 1
    with pytest.raises(TypeError):
        x.attrs["units"] = "Pa"
    with pytest.raises(ValueError, match="read-only"):
        x.coords["time"][0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        x.coords["time"].flags.writeable = True


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), SR2])
def test_copies_are_whole(duplicate):
    x = labelled()
    y = duplicate(x)
    assert (type(y), y.dims, y.roles, y.attrs) == (SR2, x.dims, x.roles, {"units": "MPa"})
    assert torch.equal(y.data, x.data)
    assert {name: list(labels) for name, labels in y.coords.items()} == {
        "time": [0, 0.5],
        "slip": list("abc"),
    }
    assert not y.coords["time"].flags.writeable
    assert y["time"].attrs == {"units": "s"}


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: R2(torch.eye(4)), AxisError),
        (lambda: Vec(1.0), AxisError),
        (lambda: Scalar(torch.ones(3), 2), AxisError),
        (lambda: Scalar(torch.ones(3), -1), AxisError),
        (lambda: Scalar(torch.ones(3), 1, k_ndim=1), AxisError),
        (lambda: Tensor(torch.ones(3), 1, 1), AxisError),
        (lambda: Scalar(torch.ones(3), ("time",)), TypeError),
        (lambda: Scalar([[1, 2], [3]]), AxisError),
        (lambda: Scalar([[], [1]]), AxisError),
        (lambda: Scalar([3, [1, 2]]), AxisError),
        (lambda: Scalar([1j], dtype=torch.float64), TypeError),
        (lambda: Scalar([1], dims=""), AxisError),
        (lambda: Scalar([1], dims=[["a"]]), AxisError),
        (lambda: Scalar([1], dims={"a"}), AxisError),
        (lambda: Scalar([1], dims="sr2_in_mandel"), AxisError),
        (lambda: Scalar([1], coords={"time": [0]}), AxisError),
        (lambda: Scalar([1], dims="time", coords={"time": [[0]]}), AxisError),
        (lambda: Vec([1, 2, 3], coords={"vec": list("zyx")}), AxisError),
        (lambda: Scalar(["1"]), TypeError),
        (lambda: Scalar(None), TypeError),
        (lambda: Scalar(xr.DataArray([1.0])), TypeError),
        (lambda: Vec([Scalar(1)] * 3), TypeError),
        (lambda: WR2(Vec.zeros()), TypeError),
        (lambda: Tensor(Vec.zeros()), TypeError),
        (lambda: TensorWrapper(torch.ones(3)), TypeError),
        (lambda: Vec.fill(1, 2), AxisError),
        (lambda: SR2.fill(1, 2), AxisError),
        (lambda: Vec.fill(1, 2, Vec.zeros()), TypeError),
        (lambda: Vec.zeros(-1), AxisError),
        (lambda: Vec.zeros("time"), TypeError),
    ],
)
def test_bad_input_is_refused(make, error):
    with pytest.raises(error):
        make()


def test_fill_takes_physical_components_of_an_sr2_and_keeps_gradients():
    assert SR2.fill(2).data.tolist() == [2, 2, 2, 0, 0, 0]
    np.testing.assert_allclose(
        SR2.fill(1, 2, 3, 4, 5, 6).data, np.array([1, 2, 3, 4, 5, 6]) * np.sqrt([1, 1, 1, 2, 2, 2])
    )
    a = torch.tensor(1.0, requires_grad=True)
    SR2.fill(a).data.sum().backward()
    assert a.grad == 3


def test_zeros_like_follows_the_template():
    x = Vec.zeros_like(labelled())
    assert (x.dims, x.dtype, list(x.coords), x.attrs) == (
        (None, "time", "slip", "vec"),
        torch.float32,
        ["time", "slip"],
        {},
    )
    y = Scalar.zeros_like(labelled(), sub_batch_shape=(7, 2))
    assert (y.dims, y.sub_batch_shape, list(y.coords)) == ((None, "time", None, None), (7, 2), ["time"])
    assert x.k_shape == y.k_shape == (4,)


@pytest.mark.parametrize(
    ("number", "like", "dtype"),
    [
        (2, torch.uint8, torch.uint8),
        (2, torch.float32, torch.float32),
        (0.5, torch.int64, torch.float64),
        (np.float32(0.5), torch.int64, torch.float32),
        (300, torch.uint8, torch.float64),
        (2, torch.bool, torch.float64),
        (1j, torch.float32, torch.complex128),
    ],
)
def test_from_value_never_truncates(number, like, dtype):
    x = Scalar.from_value(number, like=Scalar.ones(2, dtype=like))
    assert (x.data.item(), x.dtype) == (number, dtype)


def test_coords_take_xarrays_tuples():
    x = Scalar([1, 2], dims="t", coords={"t": ("t", [0, 5], {"units": "s"})})
    assert (list(x.coords["t"]), x["t"].attrs) == ([0, 5], {"units": "s"})
    for given, labels in [(("t", [0, 5]), [0, 5]), (("t", "u"), ["t", "u"])]:
        assert list(Scalar([1, 2], dims="t", coords={"t": given}).coords["t"]) == labels


def test_a_dtype_is_torchs_or_pythons():
    assert Scalar([1], dtype=int).dtype == torch.int64
    with pytest.raises(TypeError, match="such as torch.float32"):
        Scalar([1], dtype=np.float32)


def test_named_carries_labels_to_the_new_names():
    x = labelled().named("seed", "slip", None)
    assert (x.dims, list(x.coords), list(x.coords["slip"])) == (
        ("seed", "slip", None, "sr2"),
        ["slip"],
        [0, 0.5],
    )


@pytest.mark.parametrize(
    ("roles", "dims", "ranks"),
    [
        ({"a": "sub"}, "kbacd", (1, 3)),
        ({"d": "batch"}, "kabdc", (1, 1)),
        ({"b": "sub", "a": "sub"}, "kabcd", (1, 4)),
        ({"d": "k"}, "kdabc", (2, 1)),
        ({"k": "sub"}, "abkcd", (0, 3)),
    ],
)
def test_retag_moves_an_axis_to_the_near_edge_as_a_view(roles, dims, ranks):
    data = torch.randn(2, 2, 2, 2, 2)
    x = Scalar(data, 2, k_ndim=1, dims=tuple("kabcd")).retag(**roles)
    assert (x.dims, (x.k_ndim, x.sub_batch_ndim)) == (tuple(dims), ranks)
    assert torch.equal(x.data, torch.einsum(f"kabcd->{dims}", data))
    assert x.data.data_ptr() == data.data_ptr()


@pytest.mark.parametrize("roles", [{"sr2": "sub"}, {"time": "base"}, {"time": "sub_batch"}])
def test_retag_refuses_the_base_and_unknown_roles(roles):
    with pytest.raises(AxisError, match="'k', 'batch' or 'sub'"):
        labelled().retag(roles)


def test_a_subclass_works_as_its_type():
    class Stress(SR2):
        __slots__ = ()

    assert type(Stress.zeros(2) * 2) is Stress
    assert (Stress.identity() + SR2.identity()).data.tolist() == [2, 2, 2, 0, 0, 0]
