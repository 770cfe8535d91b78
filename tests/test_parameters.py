import copy
import io
import pickle

import numpy as np
import pytest
import torch

import neml2
from neml2 import SR2, AxisError, Parameters, Scalar
from neml2.testing import assert_identical

MODULI = Scalar([200, 70], dims="metal", coords={"metal": ["Fe", "Al"]}, attrs={"units": "GPa"})
STRAIN = Scalar([1, 2, 4], dims="point")


class Hooke(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.material = Parameters(E=MODULI.retag(metal="sub"), offset=Scalar(0).quantify("GPa"))

    def forward(self, strain):
        return self.material.E * strain + self.material.offset


def test_attributes_are_the_values_given_and_their_copies():
    fit = Parameters({"back stress": SR2.fill(1, 2, 3, 4, 5, 6)}, E=MODULI, nu=0.25, n=3)
    assert_identical(fit.E.detach(), MODULI)
    assert (list(fit), fit.E.name, fit.n.dtype) == (["back stress", "E", "nu", "n"], "E", torch.float64)
    assert fit["back stress"].component("xy").item() == pytest.approx(6)
    assert fit.E.requires_grad
    assert not MODULI.requires_grad
    assert fit.E.data.data_ptr() != MODULI.data.data_ptr()


def test_an_optimiser_finds_the_least_squares_line():
    model, measured = Hooke(), Scalar([3, 4, 9], dims="point").quantify("GPa")
    optimiser = torch.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        squares = ((model(STRAIN) - measured) ** 2).sum()
        squares.backward()
        return squares

    optimiser.step(loss)
    slope, offset = np.polyfit([1, 2, 4], [3, 4, 9], 1)
    assert model.material.E.to_numpy() == pytest.approx([slope, slope], abs=1e-4)
    assert model.material.offset.item() == pytest.approx(offset, abs=1e-4)
    assert model.material.E.grad.coords["metal"].tolist() == ["Fe", "Al"]


@pytest.mark.parametrize("assign", [False, True])
def test_state_dict_and_to(assign):
    trained, fresh = Hooke(), Hooke()
    trained.material.offset = 5
    assert list(trained.state_dict()) == ["material.E", "material.offset"]
    fresh.load_state_dict(trained.state_dict(), assign=assign)
    assert fresh.material.offset.item() == 5
    assert fresh.to(torch.float32).material.E.sel(metal="Al").dtype == torch.float32


def test_assignment_lines_up_by_name_and_keeps_the_optimiser_s_tensor():
    fit = Parameters(k=Scalar.zeros(2, 2).named("a", "b"))
    (tensor,) = fit.parameters()
    fit.k = Scalar([[1, 2], [3, 4]], dims=("b", "a"))
    fit.k -= Scalar([0, 1], dims="a")
    assert tensor.tolist() == [[1, 3], [1, 3]]
    fit.more = MODULI
    del fit.k
    assert list(fit) == list(fit.state_dict()) == ["more"]


def through_torch(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_torch])
def test_copies_are_apart(copied):
    fit = Parameters(E=MODULI)
    twin = copied(fit)
    fit.E = 0
    assert_identical(twin.E.detach(), MODULI)


def test_it_is_a_mapping_of_values(tmp_path):
    fit = Parameters(E=MODULI.retag(metal="sub"), n=2.0)
    assert neml2.jacobian(lambda p: p["n"] * p["E"].sum(), fit)["n"].item() == 270
    neml2.save(tmp_path / "fit.nc", fit)
    assert neml2.read(tmp_path / "fit.nc").E.sel(metal="Al").item() == 70


@pytest.mark.parametrize(
    "transformed",
    [
        lambda model: torch.compile(model, fullgraph=True, backend="aot_eager"),
        lambda model: neml2.export(model, STRAIN).module(),
        lambda model: lambda x: torch.func.functional_call(model, dict(Hooke().named_parameters()), x),
    ],
)
def test_transforms(transformed):
    assert transformed(Hooke())(STRAIN).data.tolist() == [[200, 70], [400, 140], [800, 280]]


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (lambda fit: Parameters(train=1.0), ValueError, "'train' cannot name"),
        (lambda fit: Parameters({"a.b": 1.0}), ValueError, "has a dot"),
        (lambda fit: Parameters(n=Scalar(torch.tensor(2))), TypeError, "'n' is of torch.int64"),
        (lambda fit: Parameters(E=torch.ones(2)), TypeError, "Wrap it"),
        (lambda fit: Parameters(E="200"), TypeError, "'E' takes a value or a number, not str"),
        (lambda fit: Parameters(MODULI), TypeError, "values by name"),
        (lambda fit: fit["e"], KeyError, "The closest: 'E'"),
        (lambda fit: setattr(fit, "E", SR2.identity()), TypeError, "takes Scalar, not SR2"),
        (lambda fit: setattr(fit, "E", STRAIN), AxisError, "axes that 'E' lacks"),
        (lambda fit: setattr(fit, "E", MODULI.isel(metal=[1, 0])), AxisError, "labels of axis 'metal'"),
    ],
)
def test_mistakes(mistake, error, text):
    with pytest.raises(error, match=text):
        mistake(Parameters(E=MODULI))


def test_assignment_keeps_units_and_shapes_true():
    fit = Parameters(E=Scalar([200, 70], dims="metal", attrs={"units": "GPa"}))
    with pytest.raises(neml2.UnitError, match="'s' cannot be converted to 'GPa'"):
        fit.E = Scalar(7e4, attrs={"units": "s"})
    with pytest.raises(neml2.AxisError, match="Keep its shape"):
        fit.E = torch.nn.Parameter(torch.ones(3))


def table(numbers, labels, unit):
    return Parameters(k=Scalar(numbers, dims="at", coords={"at": (labels, {"units": unit} if unit else {})}))


@pytest.mark.parametrize(
    ("saved", "ours"),
    [
        (([1.1, 2], "h"), ([7200, 3960], "s")),
        (([20, 100.1], "degC"), ([373.25, 293.15], "K")),
        (([1, 2], None), ([2, 1], "s")),
    ],
)
def test_a_state_dict_is_matched_in_the_unit_of_the_labels(saved, ours):
    torch.save(table([5, 7], *saved).state_dict(), file := io.BytesIO())
    fit = table([0, 0], *ours)
    fit.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert fit.k.data.tolist() == [7, 5]


def test_equal_labels_in_another_unit_are_other_labels():
    state = table([5, 7], [1, 2], "h").state_dict()
    with pytest.raises(AxisError, match="'at' was saved with other labels"):
        table([0, 0], [1, 2], "s").load_state_dict(state)
    with pytest.raises(neml2.UnitError, match="'h' cannot be converted to 'm'"):
        table([0, 0], [1, 2], "m").load_state_dict(state)
    del state._metadata[""]["forms"]["k"]["label_units"]  # as earlier versions saved it
    (fit := table([0, 0], [2, 1], "h")).load_state_dict(state)
    assert fit.k.data.tolist() == [7, 5]
