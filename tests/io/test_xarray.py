import itertools
import math

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError
from neml2.types import R2, SR2, SSR4, Scalar, Tensor, Vec
from tests.io.samples import SYMMETRIC, assert_same_fields, assert_same_value, every_kind, numbers

ROOT2 = math.sqrt(2)
MANDEL = [1, 2, 3, 4 * ROOT2, 5 * ROOT2, 6 * ROOT2]


def rate(labelled=True):
    coords = {"slip": [1, 2, 3]} if labelled else None
    return Scalar(numbers(2, 3), 1, dims=("grain", "slip"), coords=coords)


@pytest.mark.parametrize(("packing", "ulps"), [("physical", 2), ("mandel", 0)])
def test_every_kind_of_value_comes_back(packing, ulps):
    fields = every_kind()
    assert_same_fields(neml2.from_xarray(neml2.to_xarray(fields, packing)), fields, ulps)
    for value in fields.values():
        assert_same_value(neml2.from_xarray(value.to_xarray(packing)), value, ulps)


def test_the_order_of_axes_and_components_in_xarray_does_not_matter():
    fields = every_kind()
    dataset = neml2.to_xarray(fields, "mandel").transpose(
        *sorted(neml2.to_xarray(fields, "mandel").dims)[::-1]
    )
    shuffled = dataset.sortby(["sr2_mandel", "ssr4_j_mandel", "quaternion"]).isel(r2_i=[2, 0, 1])
    assert_same_fields(neml2.from_xarray(shuffled), fields)


def test_components_are_physical_unless_asked():
    stress = SR2(MANDEL, packing="mandel")
    np.testing.assert_allclose(stress.to_xarray().sel(sr2=SYMMETRIC), [1, 2, 3, 4, 5, 6], rtol=1e-15)
    assert stress.to_xarray("mandel").sel(sr2_mandel="xy").item() == 6 * ROOT2
    stiffness = SSR4(torch.ones(6, 6, dtype=torch.float64)).to_xarray()
    assert stiffness.sel(ssr4_i="xy", ssr4_j="yz").item() == 0.5
    assert stiffness.sel(ssr4_i="xx", ssr4_j="yz").item() == 1 / ROOT2
    with pytest.raises(ValueError, match="'physical' or 'mandel'"):
        stress.to_xarray("voigt")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.complex128])
@pytest.mark.parametrize("points", [0, 1, 1001])
def test_scaling_equals_that_of_the_values(dtype, points):
    stiffness = SSR4(torch.randn(points, 6, 6).to(dtype))
    np.testing.assert_allclose(stiffness.to_xarray(), stiffness._physical(), rtol=1e-15 * dtype.is_complex)


@pytest.mark.parametrize("packing", ["physical", "mandel"])
@pytest.mark.parametrize("cls", [Vec, SR2])
def test_conversion_copies_both_ways(cls, packing):
    value = cls(torch.ones(2, *cls.BASE_SHAPE), dims="point", attrs={"tags": ["a"]})
    array = value.to_xarray(packing)
    back = neml2.from_xarray(array)
    array.values[...] = 0
    array.attrs["tags"].append("b")
    for untouched in (value, back):
        assert torch.allclose(untouched.data, torch.tensor(1.0))
        assert untouched.attrs["tags"] == ["a"]


def test_conversion_detaches_and_leaves_the_graph_usable():
    leaf = torch.ones(2, requires_grad=True)
    value = Scalar(leaf, dims="point") * 3
    assert value.to_xarray().values.tolist() == [3, 3]
    value.data.sum().backward()
    assert leaf.grad.tolist() == [3, 3]


def test_a_join_that_sorts_the_components_does_not_scramble_them():
    other = xr.DataArray(np.zeros(6), {"sr2": ["xx", "yy", "zz", "xy", "yz", "xz"]})
    joined = xr.merge(
        [SR2(MANDEL, packing="mandel").to_xarray().rename("T"), other.rename("U")], join="outer"
    )
    assert list(joined["sr2"].values) == sorted(SYMMETRIC)
    np.testing.assert_allclose(neml2.from_xarray(joined)["T"].data, MANDEL)


def test_integers_from_elsewhere_are_physical_components():
    typed_in = xr.DataArray([1, 2, 3, 4, 5, 6], {"sr2": ["XX", "yy", "zz", "yz", "zx", "xy"]})
    np.testing.assert_allclose(neml2.from_xarray(typed_in).data, MANDEL)


def test_the_type_follows_the_axes_that_remain():
    array = SR2(numbers(2, 6), dims="grain").to_xarray()
    assert type(neml2.from_xarray(array.sum("sr2"))) is Scalar
    assert neml2.from_xarray(array.sel(sr2="xy")).coords == {}
    assert type(neml2.from_xarray(array.mean("grain").drop_attrs())) is SR2
    assert type(neml2.from_xarray(array * Vec([1, 2, 3]).to_xarray())) is Tensor


@pytest.mark.parametrize("dims", [("r2_j", "r2_i"), ("sr2_in", "sr2"), ("r2_i", "vec_in"), ("b", "a")])
def test_a_tensor_keeps_the_order_of_its_base(dims):
    size = 6 if "sr2" in dims else 3
    block = Tensor(numbers(size, size), dims=dims)
    assert_same_value(neml2.from_xarray(block.to_xarray().T), block, ulps=2)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.T,
        lambda a: a.isel(slip=[2, 0]),
        lambda a: 2 * a + a,
        lambda a: a.mean("grain"),
        lambda a: SR2(numbers(2, 6), dims="grain").to_xarray() * a,
        lambda a: a.assign_coords(slip=list("abc")),
    ],
)
def test_roles_survive_xarray(change, labelled):
    value = neml2.from_xarray(change(rate(labelled).to_xarray()))
    assert value.roles[value.dims.index("slip")] == "sub"


def test_roles_survive_arithmetic_between_fields_with_different_sub_axes():
    dataset = neml2.to_xarray({"a": rate(False), "b": Scalar(numbers(4), 1, dims="cell")})
    assert neml2.from_xarray(dataset["a"] * dataset["b"]).roles == ("batch", "sub", "sub")


def test_only_a_labelled_axis_keeps_its_role_when_renamed():
    assert neml2.from_xarray(rate().to_xarray().rename(slip="system")).roles == ("batch", "sub")
    assert neml2.from_xarray(rate(False).to_xarray().rename(slip="system")).roles == ("batch", "batch")
    assert "slip" not in rate(False).to_xarray().coords


def test_roles_can_be_overridden():
    value = neml2.from_xarray(rate().to_xarray(), roles={"slip": "batch", "grain": "sub"})
    assert (value.dims, value.roles) == (("slip", "grain"), ("batch", "sub"))
    assert torch.equal(value.data, rate().data.T)
    with pytest.raises(AxisError, match="Did you mean 'slip'"):
        neml2.from_xarray(rate().to_xarray(), roles={"slips": "sub"})
    with pytest.raises(AxisError, match="the role 'site'"):
        neml2.from_xarray(rate().to_xarray(), roles={"slip": "site"})


def test_unnamed_axes_are_counted_from_the_right():
    value = Scalar(numbers(2, 3, 4, 5), 1, dims=(None, "grain", None, None))
    array = value.to_xarray()
    assert array.dims == ("batch_2", "grain", "batch_0", "sub_0")
    for order in itertools.permutations(array.dims):
        assert_same_value(neml2.from_xarray(array.transpose(*order)), value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.sel(sr2=["xx", "yy", "zz", "xy"]), "lacks yz xz"),
        (lambda a: a.isel(sr2=[0, 0, 2, 3, 4, 5]), "lacks yy and repeats xx"),
        (lambda a: a.assign_coords(sr2=range(6)), "has the unknown 0 1 2"),
        (lambda a: a.drop_vars("sr2"), "no labels"),
        (lambda a: a.rename(sr2="component"), "'component' is the base axis 'sr2' under another name"),
        (lambda a: a.rename(sr2="sr2_mandel"), "under another name"),
        (
            lambda a: R2.identity().to_xarray().sel(r2_j="x"),
            "'r2_i' is half of a pair, and 'r2_j' is missing",
        ),
    ],
)
def test_an_incomplete_base_is_refused(change, message):
    with pytest.raises(AxisError, match=message):
        neml2.from_xarray(change(SR2(MANDEL, packing="mandel").to_xarray()))


def test_roles_say_what_an_incomplete_base_is():
    for packing, dim in (("physical", "sr2"), ("mandel", "sr2_mandel")):
        renamed = SR2(MANDEL, packing="mandel").to_xarray(packing).rename({dim: "part"})
        np.testing.assert_allclose(neml2.from_xarray(renamed, roles={"part": "sr2"}).data, MANDEL)
    shears = neml2.from_xarray(
        SR2(MANDEL, packing="mandel").to_xarray().sel(sr2=["xy", "yz"]), roles={"sr2": "batch"}
    )
    assert list(shears.coords["sr2_component"]) == ["xy", "yz"]
    np.testing.assert_allclose(shears.data, [6, 4])
    column = R2(numbers(3, 3)).to_xarray().sel(r2_j="y")
    assert_same_value(neml2.from_xarray(column, roles={"r2_i": "vec"}), Vec(numbers(3, 3)[:, 1]))
    assert type(neml2.from_xarray(column, roles={"r2_i": "base"})) is Tensor
    square = xr.DataArray(numbers(3, 3).numpy(), dims=("a", "b"))
    assert_same_value(neml2.from_xarray(square, roles={"a": "r2_j", "b": "r2_i"}), R2(numbers(3, 3).T))


@pytest.mark.filterwarnings("ignore:Duplicate dimension")
def test_one_name_on_two_axes_is_refused(tmp_path):
    square = xr.DataArray([[0, 1], [2, 3]], dims=("i", "i"))
    with pytest.raises(AxisError, match="two axes named 'i'"):
        neml2.from_xarray(square)
    with pytest.raises(AxisError, match="two axes named 'i'"):
        neml2.save(tmp_path / "square.nc", xr.Dataset({"square": square}))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (
            Scalar([1, 2], dims="time", coords={"time": [0, 0.1 + 0.2]}),
            r"'time' differ.* 0.30000000000000004",
        ),
        (Scalar([1, 2], dims="time", coords={"time": [0.3, 0]}), "position 0"),
        (Scalar([1, 2, 3], dims="time"), "'time' has size 2 in operand 1 and size 3"),
        (Scalar([1, 2], 1, dims="time"), "role 'batch' in operand 1 and role 'sub'.*retag"),
    ],
)
def test_fields_that_disagree_are_never_joined(other, message):
    with pytest.raises(AxisError, match=message) as caught:
        neml2.to_xarray({"a": Scalar([1, 2], dims="time", coords={"time": [0, 0.3]}), "b": other})
    assert "operand 1: 'a', Scalar[time=2]" in str(caught.value)


def test_unnamed_axes_of_unequal_size_point_to_named():
    with pytest.raises(AxisError, match=r"'batch_0'.*\.named"):
        neml2.to_xarray({"a": Scalar.zeros(2), "b": Scalar.zeros(3)})


def test_a_field_may_equal_or_supply_the_labels_of_its_axis():
    time = Scalar([0, 1], dims="time", attrs={"units": "s"})
    for coords in (None, {"time": [0, 1]}):
        dataset = neml2.to_xarray({"time": time, "x": Scalar([5, 6], dims="time", coords=coords)})
        back = neml2.from_xarray(dataset)
        assert back["x"].coords["time"].tolist() == back["time"].data.tolist() == [0, 1]
        assert (back["time"].dtype, back["time"].attrs) == (torch.float64, {"units": "s"})
    assert "time" not in neml2.from_xarray(neml2.to_xarray({"x": back["x"]}))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("time", Scalar([0, 2], dims="time")),
        ("time", Scalar(0)),
        ("time", Vec.zeros(2).named("time")),
        ("sr2", Scalar(0)),
        ("sr2_mandel", Scalar(0)),
    ],
)
def test_any_other_field_named_like_an_axis_is_refused(name, value):
    with pytest.raises(AxisError, match=f"field '{name}' is named like an axis"):
        neml2.to_xarray({name: value, "x": SR2(numbers(2, 6), dims="time", coords={"time": [0, 1]})})


def test_coordinates_and_text_in_a_dataset():
    dataset = xr.Dataset(
        {"x": ("node", [1.0, 2.0]), "name": ("node", ["a", "b"]), "title": "run"},
        {"height": ("node", [5.0, 6.0]), "time": 0.5, "node": [10, 20]},
    )
    with pytest.warns(UserWarning, match="'name', 'title'") as caught:
        fields = neml2.from_xarray(dataset)
    assert (list(fields), len(caught)) == (["x", "height"], 1)
    assert fields["x"].coords["node"] is fields["height"].coords["node"]
    assert list(neml2.from_xarray(dataset["x"]).coords) == ["node", "time"]


def test_arrays_that_torch_cannot_share_are_read():
    data = np.arange(6, dtype=">f4")[::-1]
    data.flags.writeable = False
    assert neml2.from_xarray(xr.DataArray(data, dims="i")).data.tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        (Scalar(1), TypeError, "values by name"),
        ({"a": torch.ones(2)}, TypeError, "'a' is a Tensor, not a value"),
        ({1: Scalar(1)}, TypeError, "cannot name a field"),
        ({"a": Scalar(1, dtype=torch.bfloat16)}, TypeError, "bfloat16.*float32"),
        ({"a": Scalar(1, device="meta")}, ValueError, "meta device"),
        ({"a": Scalar(1, attrs={"neml2": "3.1"})}, ValueError, "'neml2', a name reserved"),
    ],
)
def test_bad_fields_get_a_clear_error(fields, error, message):
    with pytest.raises(error, match=message):
        neml2.to_xarray(fields)
