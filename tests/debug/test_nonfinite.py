import numpy as np
import pytest
import torch

from neml2.debug import find_nonfinite
from neml2.types import R2, SR2, SSR4, Scalar, Tensor

NAN, INF = float("nan"), float("inf")


def test_by_label_position_and_component():
    data = torch.zeros(2, 3, 6, requires_grad=True).clone()
    data[0, 2, 5], data[1, 0, 1] = -INF, NAN
    table = find_nonfinite(SR2(data, 1, dims=("time", "slip"), coords={"time": [0.5, 1.5]}))
    assert list(table) == ["time", "slip", "component", "value"]
    assert table.iloc[:, :3].values.tolist() == [[0.5, 2, "xy"], [1.5, 0, "yy"]]
    np.testing.assert_equal(table["value"].to_numpy(), [-INF, NAN])


@pytest.mark.parametrize(("cls", "label"), [(R2, "yz"), (SSR4, "yyzz")])
def test_component_is_what_the_method_of_that_name_takes(cls, label):
    value = cls.zeros()
    value.data[1, 2] = INF
    assert find_nonfinite(value)["component"].tolist() == [label]
    assert value.component(label).item() == INF


def test_blocks_and_unnamed_axes_have_a_column_each():
    data = torch.zeros(2, 4, 6, 3)
    data[1, 3, 3, 2] = INF
    table = find_nonfinite(Tensor(data, 2, dims=(None, None, "sr2", "vec_in")))
    assert table.to_dict("records") == [
        {"batch_1": 1, "batch_0": 3, "sr2": "yz", "vec_in": "z", "value": INF}
    ]


def test_fields():
    table = find_nonfinite(
        {
            "fine": Scalar([1, 2], dims="cell"),
            "single": Scalar(INF),
            "labelled": Scalar([1, INF], dims="grain", coords={"grain": [10**17, 10**17 + 1]}),
            "unlabelled": Scalar([INF, 1], dims="grain"),
        }
    )
    assert list(table) == ["field", "grain", "grain_position", "value"]
    assert table["field"].tolist() == ["single", "labelled", "unlabelled"]
    assert table["grain"].dropna().tolist() == [10**17 + 1]
    assert table["grain_position"].dropna().tolist() == [0]


def test_an_axis_called_value():
    assert find_nonfinite(Scalar([1, INF], dims="value")).to_dict("records") == [{"value": 1, "value_": INF}]


@pytest.mark.parametrize("clean", [SR2.zeros(4), SR2.zeros(0), Scalar(1), Scalar(True), {}, {"a": Scalar(1)}])
def test_nothing_to_find(clean):
    assert len(find_nonfinite(clean)) == 0


def test_inside_a_derivative():
    tables = []

    def loss(x):
        tables.append(find_nonfinite(1 / x))
        return x.data.sum()

    torch.func.grad(loss)(Scalar([1, 0], dims="grain"))
    assert tables[0].to_dict("records") == [{"grain": 1, "value": INF}]


def test_what_cannot_be_searched():
    with pytest.raises(TypeError, match="from_xarray"):
        find_nonfinite(Scalar([1], dims="a").to_xarray())
    with pytest.raises(ValueError, match="meta device"):
        find_nonfinite(Scalar.zeros(2, device="meta"))
