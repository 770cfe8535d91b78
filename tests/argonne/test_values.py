import neml2_named as ours
import pytest
import torch
from neml2_named import SR2, AxisError, Scalar, Tensor, from_neml2
from neml2_named.testing import assert_identical

import neml2

theirs = neml2.types
FIXED = ["Scalar", "Vec", "R2", "SR2", "WR2", "SSR4", "MRP", "Quaternion", "MillerIndex"]


def numbers(*shape):
    return torch.randn(shape, dtype=torch.float64)


@pytest.mark.parametrize("name", [*FIXED, "Tensor"])
def test_there_and_back_with_every_region_and_no_copy(name):
    cls, dims = getattr(ours, name), ("seed", "point", "slip")
    data = numbers(2, 4, 5, *getattr(cls, "BASE_SHAPE", (7,))).requires_grad_()
    value = cls(data, *[1] * (1 + (cls is Tensor)), k_ndim=1, dims=dims, coords={"point": list("abcd")})
    other = value.to_neml2()
    assert type(other) is getattr(theirs, name)
    assert (other.k_ndim, other.sub_batch_shape, other.base_shape) == (1, (5,), data.shape[3:])
    for back in (from_neml2(other, dims, value.coords), cls(other, dims=dims, coords=value.coords)):
        assert_identical(back, value)
        assert back.data is other.data is data


def test_the_conventions_are_the_same_and_gradients_cross():
    shear = Scalar(3).requires_grad_()
    stress = (shear * SR2.fill(0, 0, 0, 0, 0, 1)).to_neml2()
    assert theirs.r2_from_sr2(stress).data[0, 1].item() == pytest.approx(3)
    from_neml2(theirs.inner(stress, stress)).backward()
    assert shear.grad.item() == pytest.approx(12)


def test_compact_storage_is_spelt_out():
    field = theirs.Scalar(numbers(4, 1), 1, ("broadcast",), (5,))
    assert torch.equal(from_neml2(field).data, field.materialize().data)
    tangent = theirs.Scalar(torch.ones(1, 1), 1, ("broadcast",), (3,), 1, ("broadcast",), (0,))
    assert torch.equal(from_neml2(tangent).data, torch.eye(3))


MAPPING = {
    "stress": theirs.SR2(numbers(3, 4, 6)),
    "rate": theirs.Scalar(numbers(4, 12), 1),
    "time": theirs.Scalar(numbers()),
}


def test_a_mapping_shares_its_names_out():
    run = from_neml2(MAPPING, ("step", "grain", "slip"), {"grain": [5, 6, 7, 8]})
    assert [value.dims for value in run.values()] == [("step", "grain", "sr2"), ("grain", "slip"), ()]
    assert torch.equal(run.sel(grain=6).rate.data, MAPPING["rate"].data[1])
    assert from_neml2(MAPPING, ("step", "grain")).rate.dims == ("grain", None)
    assert from_neml2(MAPPING, {"rate": ("a", "b")}).rate.roles == ("batch", "sub")


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (lambda: from_neml2(MAPPING, "grain"), AxisError, "Name every batch axis"),
        (lambda: from_neml2(MAPPING, {"strss": "a"}), KeyError, "The closest: 'stress'"),
        (lambda: from_neml2(MAPPING, ("a", "b"), {"c": [1]}), AxisError, "no axis 'c'"),
        (lambda: from_neml2({"x": torch.ones(2)}), TypeError, "field 'x'.*not torch.Tensor"),
        (lambda: from_neml2(theirs.SR2(torch.ones(3))), AxisError, "base shape"),
        (lambda: ours.Vec(theirs.WR2(torch.ones(3))), TypeError, "Vec cannot wrap a WR2"),
        (lambda: Scalar(theirs.Tensor(torch.ones(3))), TypeError, "Tensor has no fixed base"),
    ],
)
def test_mistakes(mistake, error, text):
    with pytest.raises(error, match=text):
        mistake()


@pytest.mark.parametrize(
    "use",
    [
        ours.types.von_mises,
        lambda x: SR2.identity() + x,
        lambda x: ours.concat([x, x], "a"),
        lambda x: ours.Fields({"x": x}),
        lambda x: ours.save("never.nc", {"x": x}),
        lambda x: ours.jacobian(ours.types.tr, x),
        lambda x: ours.Parameters(x=x),
        lambda x: ours.testing.assert_allclose(x, x),
        lambda x: Tensor([[1]]) @ x,
        lambda x: SR2.identity() == x,
        lambda x: SR2.ones(2).named("a").mean(weights=x),
        Tensor.from_typed,
    ],
)
def test_a_function_says_whose_value_it_was_given(use):
    with pytest.raises(TypeError, match=r"Argonne's SR2.*from_neml2"):
        use(theirs.SR2(numbers(6)))
