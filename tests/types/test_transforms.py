import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten, treespec_dumps, treespec_loads

import neml2
from neml2.types import SR2, SSR4, Scalar, Tensor, Vec, dev, exp, inner, macaulay, norm, von_mises, where
from tests.derivatives.values import TYPES, assert_same, field, randn


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    yield
    torch.compiler.reset()


@pytest.mark.parametrize("cls", TYPES)
def test_tree_map_keeps_names_and_roles_and_drops_labels(cls):
    x = field(cls, seed=3, grain=3, slip=3, k=["seed"], sub=["slip"], labelled=True).assign_attrs(units="m")
    for value in x, Tensor.from_typed(x):
        mapped = tree_map(lambda data: 2 * data, value)
        assert_same(mapped, 2 * value)
        assert not mapped.coords
        assert mapped.attrs == {"units": "m"}
        spec = tree_flatten(value)[1]
        assert treespec_loads(treespec_dumps(spec)) == spec


def test_the_structure_holds_sub_sizes_but_no_batch_sizes_or_labels():
    def spec(grain, slip, **options):
        return tree_flatten(field(Vec, grain=grain, slip=slip, sub=["slip"], **options))[1]

    assert spec(2, 4) == spec(7, 4, labelled=True) != spec(2, 5)


def test_a_change_of_rank_unnames_the_batch_axes():
    x = field(Vec, time=3, grain=3, slip=3, sub=["slip"])
    assert tree_map(lambda data: data[0], x).dims == (None, "slip", "vec")
    assert tree_map(lambda data: data[:2], x).dims == x.dims


def test_unflattening_refuses_other_static_sizes_and_tolerates_other_leaves():
    x = field(Vec, grain=2, slip=4, sub=["slip"])
    for change in (lambda data: data[:, :2]), (lambda data: data[..., :2]), torch.sum:
        with pytest.raises(neml2.AxisError, match="sub and base axes"):
            tree_map(change, x)
    with pytest.raises(neml2.AxisError, match="cannot change rank"):
        tree_map(lambda data: data[0], neml2.seed(x))
    spec = tree_flatten(x)[1]
    assert tree_flatten(tree_unflatten(["leaf"], spec)) == (["leaf"], spec)


def test_vmap_keeps_the_sub_axes():
    total = torch.vmap(lambda x: neml2.types.sum(x.sub_batch))(Scalar([[1, 2, 3], [4, 5, 6]], 1))
    assert total.data.tolist() == [6, 15]
    rate, schmid = field(Scalar, grain=3, slip=3, sub=["slip"]), field(SR2, slip=3, sub=["slip"])
    mapped = torch.vmap(lambda a, b: a * b, in_dims=(0, None))(rate, schmid)
    assert mapped.dims == (None, "slip", "sr2")
    assert_same(mapped.named("grain", "slip"), rate * schmid)
    with pytest.raises(neml2.AxisError, match="retag a sub axis"):
        torch.vmap(abs)(schmid)


def test_func_jvp_and_vjp_take_and_give_values():
    x, direction = (field(Vec, grain=3, slip=3, sub=["slip"], labelled=True) for _ in range(2))
    y, dy = torch.func.jvp(lambda x: x * x, (x,), (direction,))
    assert_same(y, x * x)
    assert_same(dy, 2 * x * direction)
    assert_same(torch.func.vjp(lambda x: x * x, x)[1](direction)[0], 2 * x * direction)
    assert_same(torch.func.grad(lambda x: inner(x, x).sum().data)(x), 2 * x)


def test_values_work_inside_grad_jacrev_jacfwd_and_hessian():
    assert torch.func.grad(lambda x: exp(Scalar(x)).data)(torch.tensor(0.0)) == 1
    point, direction = torch.tensor([3.0, 4, 0]), torch.tensor([0.6, 0.8, 0])
    for jacobian in torch.func.jacrev, torch.func.jacfwd:
        assert_close(jacobian(lambda x: norm(Vec(x)).data)(point), direction)
    curvature = torch.func.hessian(lambda x: norm(Vec(x)).data)(point.double())
    assert_close(curvature.float(), (torch.eye(3) - torch.outer(direction, direction)) / 5)


def test_jacobian_under_vmap_and_grad():
    x = field(Vec, time=3, grain=3)
    block = torch.vmap(lambda x: neml2.jacobian(lambda x: x * x, x))(x)
    assert_close(block.data, torch.diag_embed(2 * x.data))

    def total(factor):
        return neml2.jacobian(lambda x: factor * x * x, x).data.sum()

    assert_close(torch.vmap(torch.func.grad(total))(randn(2)), 2 * x.data.sum().expand(2))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


@pytest.mark.parametrize("strict", [False, True])
def test_plain_export_keeps_the_regions(strict):
    def run(function, *arguments):
        return torch.export.export(Function(function), arguments, strict=strict).module()(*arguments)

    assert run(lambda a, b: a * b, Scalar([1, 2]), Scalar([1, 2], 1)).data.tolist() == [[1, 2], [2, 4]]
    assert run(lambda a: Scalar(a, 1) * 2, randn(4, 3)).roles == ("batch", "sub")


STIFFNESS = 3 * 160 * SSR4.identity_vol() + 2 * 75 * SSR4.identity_dev()
SCHMID = SR2(torch.linspace(-1, 1, 24, dtype=torch.float64).reshape(4, 6), 1, dims="slip")


def update(strain, strength):
    trial = STIFFNESS @ strain
    rate = macaulay(inner(SCHMID, trial) / (500 + abs(strength))) ** 3
    stress = trial - STIFFNESS @ (rate * SCHMID).sum("slip")
    return where(von_mises(stress) > 400, dev(stress), stress)


def arguments(points, first_label=0):
    strain = field(SR2, point=points).assign_coords(point=range(first_label, first_label + points))
    return strain.assign_attrs(step=first_label), field(Scalar, point=points, slip=4, sub=["slip"])


def test_an_update_compiles_once_for_all_batch_sizes_and_labels():
    counter = CompileCounterWithBackend("eager")
    compiled = torch.compile(update, backend=counter, fullgraph=True, dynamic=True)
    for points, first_label in [(7, 0), (7, 100), (2, 0), (4, 0), (6, 0), (1000, 5)]:
        case = arguments(points, first_label)
        result = compiled(*case)
        assert_same(result, update(*case))
        assert not result.coords
    assert counter.frame_count == 1


def test_every_operator_compiles():
    def operators(C, e, a):
        C @= C
        e += a * e / 2 - e * e
        mask = ~(a > 0) | (a <= 1) & (a != 2) ^ (a == 3)
        return C @ -e, Tensor.from_typed(C) @ Tensor.from_typed(+e), 2**a + abs(a) ** a, 1 / a, mask

    case = field(SSR4), field(SR2, grain=3), field(Scalar, time=2)
    compiled = torch.compile(operators, backend="eager", fullgraph=True)
    for actual, expected in zip(compiled(*case), operators(*case), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("imports", ["neml2, torch", "torch._dynamo, neml2"])
def test_matmul_compiles_whichever_is_imported_first(imports):
    program = f"""import {imports}
product = torch.compile(lambda a, b: a @ b, backend="eager", fullgraph=True)
assert product(neml2.R2.ones(), neml2.Vec.ones()).data.tolist() == [3, 3, 3]
assert product(torch.ones(2), torch.ones(2)) == 2
"""
    environment = os.environ | {"PYTHONPATH": str(Path(neml2.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_compiled_code_tells_names_and_roles_apart():
    compiled = torch.compile(lambda a, b: a * b, backend="eager", fullgraph=True)
    a = field(Scalar, grain=3)
    for b in field(Scalar, grain=3), field(Scalar, time=3), field(Scalar, slip=3, sub=["slip"]):
        assert_same(compiled(a, b), a * b)


def test_inductor_gives_the_eager_numbers():
    case = arguments(7)
    assert_same(torch.compile(update, fullgraph=True)(*case), update(*case))


def test_derivatives_compile_once_for_all_batch_sizes():
    def newton_step(x):
        def residual(x):
            return x * x * x + x.sum("slip")

        value, slope = neml2.jvp(lambda x: (residual(x), x.component("x") > 0), x, neml2.seed(x))
        block = neml2.jacobian(residual, x)
        squares = neml2.jacobian(lambda x: x * x, x, diagonal="slip")
        return *slope, neml2.solve(block, value[0]), neml2.chain(squares, block)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(newton_step, backend=counter, fullgraph=True, dynamic=True)
    for points in 5, 6, 3:
        x = field(Vec, point=points, slip=2, sub=["slip"], labelled=True)
        for actual, expected in zip(compiled(x), newton_step(x), strict=True):
            assert_same(actual, expected)
    assert counter.frame_count == 1


@pytest.mark.parametrize(
    "trace",
    [neml2.export, lambda f, _: torch.compile(f, backend="aot_eager", fullgraph=True)],
    ids=["export", "compile"],
)
def test_a_nan_slope_in_the_unused_branch_stays_out_of_traced_derivatives(trace):
    def radial_return(trial):
        length = inner(trial, trial) ** 0.5
        return where(length > 1, trial / length, trial)

    trial = SR2([[0, 0, 0, 0, 0, 0], [2, 0, 0, 0, 0, 0]], dims="point")
    traced = trace(lambda trial: neml2.jacobian(radial_return, trial), trial)
    block = (traced.module() if trace is neml2.export else traced)(trial)
    assert_close(block.data, torch.diag_embed(torch.tensor([[1.0] * 6, [0] + [0.5] * 5])).double())


def test_derivatives_of_cross_products_compile_once():
    def block(a, b):
        return neml2.jacobian(lambda a: neml2.types.cross(a, b), a)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(block, backend=counter, fullgraph=True, dynamic=True)
    for points in 5, 7:
        case = field(Vec, point=points), field(Vec, point=points)
        assert_same(compiled(*case), block(*case))
    assert counter.frame_count == 1
