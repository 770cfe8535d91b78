"""A `torch.save` of a dict that is no NEML2 result."""

import pytest
import torch

import neml2
from neml2 import SR2, AxisError, FileFormatError, Scalar, Vec


@pytest.fixture
def saved(tmp_path):
    def save(thing):
        torch.save(thing, tmp_path / "plain.pt")
        return tmp_path / "plain.pt"

    return save


@pytest.mark.parametrize("open_file", [neml2.read, neml2.load])
@pytest.mark.parametrize("key", ["load", "step", "dim_0", "input.scale", "a b/c", "σ", 7])
def test_any_key_will_do(saved, open_file, key):
    tensors = {key: torch.tensor(2.5), "count": torch.arange(8).reshape(2, 4).T}
    fields = open_file(saved(tensors))
    assert list(fields) == [str(key), "count"]
    for name, tensor in tensors.items():
        torch.testing.assert_close(fields[str(name)].data, tensor, rtol=0, atol=0)


def test_types_and_names_are_stated_and_a_tensor_may_label_its_axis(saved):
    stress = torch.zeros(3, 2, 6, dtype=torch.float64)
    stress[1, 0, 5] = 8**0.5
    tensors = {"time": torch.tensor([0, 0.5, 1]), "run": {"stress": stress, "force": torch.ones(3, 3)}}
    types = {"*.stress": SR2, "*.force": Vec, "time": Scalar}
    run = neml2.read(saved(tensors), types=types, dims=("time", "step"))
    assert run["run.force"].dims == ("time", "vec")
    assert run["run.stress"].sel(time=0.5).isel(step=0).component("xy").item() == pytest.approx(2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(6,), (4, 6), (6, 6), (3, 3), (4, 3), (4, 9), (4, 1)])
def test_no_type_is_guessed(saved, shape):
    temperature = 300 + torch.rand(shape)
    with neml2.open_dataset(path := saved({"T": temperature})) as dataset:
        assert dataset["T"].values.tolist() == temperature.tolist()
    assert type(neml2.read(path)["T"]) is Scalar


@pytest.mark.filterwarnings("error")
def test_histories_under_names_that_neml2_never_wrote_get_no_type(saved):
    with neml2.open_dataset(saved({"input.T": torch.ones(4, 6), "output.q": torch.ones(4, 1)})) as dataset:
        assert (dataset["input.T"].dims[0], dataset["input.T"].values.tolist()) == ("step", [[1] * 6] * 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("layer", "container"),
    [
        (torch.nn.Linear(6, 6), dict),
        (torch.nn.GRU(6, 2), dict),
        (torch.nn.ParameterDict({"gain": torch.ones(6)}), lambda state: state),
    ],
)
@pytest.mark.parametrize("is_numbered", [True, False])
def test_layers_are_no_steps(saved, layer, container, is_numbered):
    model = torch.nn.ModuleDict({"input": torch.nn.Sequential(layer) if is_numbered else layer})
    fields = neml2.read(saved(container(model.state_dict())))
    assert {name: (type(x), x.data.tolist()) for name, x in fields.items()} == {
        name: (Scalar, x.tolist()) for name, x in model.state_dict().items()
    }


def test_tensors_in_a_list_are_numbered(saved):
    assert list(neml2.read(saved({"load": [torch.ones(2), "text", torch.ones(2)]}))) == ["load.0", "load.2"]


def test_a_state_dict(saved):
    fit = neml2.Parameters(E=Scalar([200, 70], dims="metal"))
    assert neml2.read(saved(fit.state_dict()), dims="metal").E.data.tolist() == [200, 70]


@pytest.mark.parametrize(
    ("thing", "options", "error", "text"),
    [
        ({"title": "text"}, {}, FileFormatError, "holds no tensors"),
        (torch.ones(2), {}, FileFormatError, "Save a dict"),
        ({1: torch.ones(2), "1": torch.ones(2)}, {}, FileFormatError, "both read '1'"),
        ({"sr2": torch.ones(2, 6)}, {"types": {"sr2": SR2}}, FileFormatError, "the name of an axis"),
        ({"x": Scalar(1)}, {}, FileFormatError, "use torch.load"),
        ({"time": torch.ones(2, 2)}, {"dims": "time"}, AxisError, "which is taken"),
    ],
)
def test_what_is_refused(saved, thing, options, error, text):
    with pytest.raises(error, match=text):
        neml2.read(saved(thing), **options)
