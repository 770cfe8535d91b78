"""What raises eagerly raises under torch's transforms too."""

import pytest
import torch

import neml2
from neml2 import SR2, AxisError, Mesh, Parameters, Scalar, types


def on(grains, numbers=(1.0, 2.0)):
    return Scalar(list(numbers), dims="grain", coords={"grain": list(grains)})


FUNCTIONS = {
    "sum": lambda a, b: a + b,
    "computed": lambda a, b: types.exp(2 * a).expand_dims(time=3).mean("time") - b,
    "weights": lambda a, b: a.mean("grain", weights=b),
    "concat": lambda a, b: neml2.concat([a, b], "run"),
    "apply": lambda a, b: neml2.apply(torch.add, a, b),
    "along": lambda a, b: a.cumsum("grain").shift(grain=0) + b,
    "renamed": lambda a, b: (a.rename(grain="h") + b.rename(grain="h")).rename(h="grain"),
    "jacobian": lambda a, b: neml2.jacobian(lambda x: x * b, a),
    "where": lambda a, b: a.where(b > 0),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_compiled_code_compares_labels_without_compiling_again(function):
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    for grains in ("ab", "cd", [1, 2]):
        assert types.allclose(compiled(on(grains), on(grains)), function(on(grains), on(grains)))
    with pytest.raises(AxisError, match="labels of axis '(grain|h)' differ"):
        compiled(on("ab"), on("ba"))
    assert len(graphs) == 1


def test_inductor_keeps_the_comparison():
    with pytest.raises(AxisError, match="labels of axis 'grain' differ"):
        torch.compile(FUNCTIONS["sum"], fullgraph=True)(on("ab"), on("ba"))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a.isel(grain=[1, 0]) + b,
        lambda a, b: a.isel(grain=slice(None, None, -1)) + b,
        lambda a, b: a.drop_vars("grain") + b,
        lambda a, b: a.assign_coords(grain=["b", "a"]) + b,
        lambda a, b: a.sum("grain").expand_dims(grain=2) + b,
    ],
)
def test_labels_that_compiled_code_has_changed_raise_no_false_alarm(function):
    torch.compiler.reset()
    result = torch.compile(function, backend="eager", fullgraph=True)(on("ab"), on("ba"))
    assert torch.equal(result.data, function(on("ab"), on("ba")).data)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, a, b: torch.func.jvp(f, (a, b), (a, b)),
        lambda f, a, b: torch.func.vjp(f, a, b),
        lambda f, a, b: torch.func.jvp(f, (a, a), (a, b)),
        lambda f, a, b: torch.func.vjp(f, a, a)[1](b),
        lambda f, a, b: torch.func.grad(lambda a, b: f(a, b).sum().data, (0, 1))(a, b),
        lambda f, a, b: torch.vmap(f)(*[x.retag(grain="sub").expand_dims(time=3) for x in (a, b)]),
    ],
)
def test_torch_func_compares_labels(transform):
    with pytest.raises(AxisError, match="labels of axis 'grain' differ"):
        transform(FUNCTIONS["sum"], on("ab"), on("ba"))


def test_a_mesh_finds_a_reordered_field_under_jvp():
    mesh = Mesh([[0], [9], [10]], {"bar2": [[0, 1], [1, 2]]})
    field = Scalar([100, 0], dims="element", coords={"element": [2, 1]})
    assert [x.item() for x in torch.func.jvp(mesh.mean, (field,), (field,))] == pytest.approx([10, 10])


def test_a_state_dict_is_loaded_by_label():
    state = Parameters(E=on("ab")).state_dict()
    parameters = Parameters(E=on("ba", (0, 0)))
    parameters.load_state_dict(state)
    assert parameters.E.sel(grain="a").item() == 1
    with pytest.raises(AxisError, match="parameter 'E'.*other labels"):
        Parameters(E=on("bc")).load_state_dict(state)


def test_a_module_refuses_a_parameter_that_it_would_not_train():
    module = torch.nn.Module()
    with pytest.raises(TypeError, match="neml2.Parameters"):
        module.E = Scalar(torch.nn.Parameter(torch.ones(())))
    module.raw = torch.nn.Parameter(torch.ones(()))
    module.E = Scalar(module.raw)
    assert module.E.data is module.raw


def test_a_traced_jacobian_refuses_coupled_entries():
    def slopes(x, **options):
        return neml2.jacobian(lambda x: x - x.mean("grain"), x, **options)

    torch.compiler.reset()
    mapped = torch.vmap(lambda data: slopes(Scalar(data, dims="grain")).data)
    for run in (
        torch.compile(slopes, backend="eager"),
        lambda x: neml2.export(slopes, x),
        lambda x: mapped(x.data[None]),
    ):
        with pytest.raises(AxisError, match="couples the entries along the batch axis 'grain'"):
            run(on("ab"))
    block = neml2.export(slopes, x := on("ab").retag(grain="sub")).module()(x)
    assert block.data.tolist() == [[0.5, -0.5], [-0.5, 0.5]]


@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd])
def test_jacrev_refuses_a_value_on_either_side(transform):
    strain = SR2.fill(1, 2, 3, 4, 5, 6)
    for function, x in [(lambda x: 2 * x.data, strain), (lambda x: 2 * SR2(x), strain.data)]:
        with pytest.raises(TypeError, match="neml2.jacobian"):
            transform(function)(x)
