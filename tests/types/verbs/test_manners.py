import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import neml2
from neml2.types import SR2, Scalar
from tests.types.verbs.twins import twins


def test_one_entry_converts_to_a_python_number():
    x = Scalar([[2.75]], dims=("time", "grain")).requires_grad_()
    assert (x.item(), float(x), int(x), f"{x:.1f}") == (2.75, 2.75, 2, "2.8")


def test_numpy_gets_a_copy_of_a_scalars_numbers():
    x = Scalar([1, 2], dims="grain").requires_grad_()
    array = np.asarray(x)
    array[0] = 9
    assert (array.tolist(), x.data.tolist()) == ([9, 2], [1, 2])
    assert np.asarray(x, dtype=np.float32).dtype == np.float32


@pytest.mark.parametrize("convert", [np.asarray, np.array, lambda x: np.stack([x, x]), np.linalg.norm])
def test_numpy_never_gets_mandel_storage(convert):
    with pytest.raises(TypeError, match="to_numpy"):
        convert(SR2.fill(1, 2, 3, 4, 5, 6))


@pytest.mark.parametrize("value", [SR2.ones(1).named("grain"), Scalar([1], dims="grain"), Scalar(1)], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        torch.as_tensor,
        torch.tensor,
        torch.asarray,
        torch.Tensor,
        torch.sin,
        torch.sum,
        torch.zeros_like,
        lambda x: torch.stack([x, x]),
        lambda x: torch.tensor([x, x], dtype=torch.float64),
        lambda x: torch.add(torch.ones(1), x),
        lambda x: torch.ones(1).copy_(x),
        np.sin,
        list,
        lambda x: 1 in x,
    ],
)
def test_nothing_unwraps_a_value_unnoticed(function, value):
    with pytest.raises((TypeError, RuntimeError)):
        function(value)


def test_a_number_held_by_torch_or_numpy_may_stand_on_the_left():
    x = Scalar([3], dims="grain")
    for two in (torch.tensor(2.0), np.float64(2), np.array(2.0)):
        assert ((two * x).dims, (two * x).item()) == (("grain",), 6)


def test_grad_has_the_type_axes_and_labels_but_not_the_units():
    x = twins()[0].assign_attrs(units="MPa").requires_grad_()
    assert x.grad is None
    x.sel(time=0.4).component("xx").sum().backward()
    assert (type(x.grad), x.grad.dims, dict(x.grad.attrs)) == (SR2, x.dims, {})
    assert x.grad.component("xx").sum("grain").idxmax("time").item() == 0.4
    assert (x.requires_grad, x.detach().requires_grad, x.detach().attrs["units"]) == (True, False, "MPa")


def test_backward_lines_its_gradient_up_by_name():
    x = Scalar.zeros(2, 2).named("time", "grain").requires_grad_()
    x.backward(Scalar([[1, 2], [3, 4]], dims=("grain", "time")))
    assert x.grad.data.tolist() == [[1, 3], [2, 4]]
    with pytest.raises(neml2.AxisError, match="axes that the value lacks"):
        x.backward(Scalar([1, 2], dims="run"))


def test_to_pandas_and_to_numpy_hold_physical_components():
    value, array = twins()
    np.testing.assert_allclose(value.to_numpy(), array.values)
    table = value.to_pandas()
    assert (table.index.names, table.columns.name) == (["time", "grain"], "sr2")
    assert table.loc[(0.4, 15), "xy"] == pytest.approx(array.sel(time=0.4, grain=15)[5].item())
    series = value.component("xy").sel(grain=15).to_pandas()
    np.testing.assert_allclose(series, array.sel(grain=15)[:, 5])
    assert Scalar(2).to_pandas() == 2


def test_labelled_axes_are_offered_as_keys():
    assert twins(roles="tangent")[0]._ipython_key_completions_() == ["time", "grain"]


def test_positional_verbs_do_not_load_pandas():
    code = (
        "import sys, neml2;"
        "x = neml2.Scalar([1, 2], dims='t', coords={'t': [0, 1]});"
        "x.isel(t=[0]), x.mean(), x.interp(t=0.5), x.integrate('t'), neml2.concat([x, x], 't');"
        "assert not {'pandas', 'xarray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(neml2.__file__).parents[1])
