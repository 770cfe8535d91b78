"""What holds for every public function. A new one is found by `catalogue` and needs no new test here."""

import itertools
import re

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import neml2.types
from neml2._kernels import blocks
from neml2.types import Scalar, functions
from tests.types.functions.catalogue import CASES, DRIVERS, FIXED, PUBLIC, RECIPES, numbers, signatures

every_case = pytest.mark.parametrize("case", CASES, ids=str)

# All axes have the size of a vector, so that an axis in the wrong place gives wrong numbers and no error.
SIZE = 3
ROLES = {"seed": "k", "time": "batch", "grain": "batch", "slip": "sub"}
LABELS = {name: [10 * number + entry for entry in range(SIZE)] for number, name in enumerate(ROLES)}
REGION_MIXES = [
    k + batch + sub for k in ((), ("seed",)) for batch in ((), ("time", "grain")) for sub in ((), ("slip",))
]


def test_every_public_function_is_driven():
    assert [name for name, driver in DRIVERS.items() if not signatures(driver)] == []


def test_functions_are_offered_in_both_places():
    assert set(functions.__all__) - set(neml2.types.__all__) == {"dot", "norm_sq", "sum_sub_batch"}


def mixes(count, named):
    """The axes of each operand: every pair of region mixes, and then batch axes that only names line up."""
    for number, pair in enumerate(itertools.product(REGION_MIXES, repeat=min(count, 2))):
        yield (*pair, *[REGION_MIXES[(3 * number + extra) // 2 % 8] for extra in range(count - 2)])
    yield (("grain",), *[("seed", "time", "grain")] * (count - 1))
    if named and count > 1:
        yield (("time",), *[("grain", "slip")] * (count - 1))
        yield (("time", "grain"), *[("grain", "time")] * (count - 1))


def on_axes(cls, axes, named):
    names = {"dims": axes, "coords": {name: LABELS[name] for name in axes}} if named else {}
    return cls(numbers(cls, *[SIZE] * len(axes)), int("slip" in axes), k_ndim=int("seed" in axes), **names)


def point_by_point(value, axes, all_axes):
    """The value at every point of `all_axes`, on one unnamed batch axis."""
    grid = dict(zip(all_axes, np.indices([SIZE] * len(all_axes)), strict=True))
    data = value.data[tuple(torch.as_tensor(grid[name]) for name in axes)]
    return type(value)(data.expand((SIZE,) * len(all_axes) + value.BASE_SHAPE).reshape(-1, *value.BASE_SHAPE))


@every_case
@pytest.mark.parametrize("named", [False, True], ids=["unnamed", "named"])
def test_any_mix_of_regions_gives_what_each_point_gives(case, named):
    for mix in mixes(len(case.takes), named):
        all_axes = [name for name in ROLES if any(name in axes for axes in mix)]
        operands = [on_axes(cls, axes, named) for cls, axes in zip(case.takes, mix, strict=True)]
        flat = [point_by_point(value, axes, all_axes) for value, axes in zip(operands, mix, strict=True)]
        for result, expected in zip(case(*operands), case(*flat), strict=True):
            assert type(result) is type(expected)
            assert result.dims == (*[name if named else None for name in all_axes], *expected.dims[1:]), mix
            assert result.roles == (*[ROLES[name] for name in all_axes], *expected.roles[1:]), mix
            assert result.shape == (SIZE,) * len(all_axes) + expected.shape[1:], mix
            assert torch.allclose(result.data.reshape(expected.shape), expected.data, 1e-11, 1e-13), mix
            for name in all_axes if named else ():
                assert result.coords[name].tolist() == LABELS[name]


@every_case
def test_meta_operands_give_meta_results(case):
    axes = [REGION_MIXES[-1], *REGION_MIXES[1:]]
    operands = [on_axes(cls, own, named=True) for cls, own in zip(case.takes, axes, strict=False)]
    for result, expected in zip(
        case(*[value.to("meta") for value in operands]), case(*operands), strict=True
    ):
        assert result.device.type == "meta"
        assert (result.dims, result.shape, result.dtype) == (expected.dims, expected.shape, expected.dtype)


@every_case
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_what_the_cpu_gives(case):
    operands = case.operands(5)
    for result, expected in zip(
        case(*[value.to("cuda") for value in operands]), case(*operands), strict=True
    ):
        torch.testing.assert_close(result.data, expected.data.cuda())


@every_case
def test_float32_stays_float32_and_close(case):
    operands = case.operands(5, dtype=torch.float32)
    wide = case(*[value.to(torch.float64) for value in operands])
    for result, expected in zip(case(*operands), wide, strict=True):
        assert result.dtype == (torch.bool if expected.dtype == torch.bool else torch.float32)
        torch.testing.assert_close(result.data.to(expected.dtype), expected.data, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("case", [case for case in CASES if len(case.takes) > 1], ids=str)
def test_a_float64_constant_follows_a_float32_field(case):
    field, constants = case.operands(2, dtype=torch.float32)[1], case.operands()
    for result in case(constants[0], field, *constants[2:]):
        assert result.dtype in (torch.float32, torch.bool)


@every_case
def test_empty_batches_stay_empty(case):
    for result, usual in zip(case(*case.operands(0, 2)), case(*case.operands(1, 2)), strict=True):
        assert result.shape == (0, *usual.shape[1:])


@every_case
def test_nan_reaches_its_own_point_alone(case):
    operands = case.operands(2)
    clean = case(*operands)
    for value in operands:
        value.data[0] = torch.nan
    for result, expected in zip(case(*operands), clean, strict=True):
        assert torch.equal(result.data[1], expected.data[1])
        assert result.data[0].isnan().any() or result.dtype == torch.bool


# Each operand gets another unit of its dimension. The numbers say how many of those make a "1" or an MPa.
OTHER_UNITS = {
    "1": [("%", 100), ("ppm", 1e6), ("degree", 180 / np.pi), ("mm/m", 1e3)],
    "MPa": [("kPa", 1e3), ("ksi", 1 / 6.894757293168361), ("GPa", 1e-3), ("bar", 10)],
}
THROUGH_BARE_TENSORS = ("MRP.to_euler+MRP.from_euler", "to_voigt+from_voigt")


AMBIGUOUS = object()


def with_gradients(case, data, units):
    """The results in base units, and the gradient of their sum of squares; None if the units do not fit."""
    data = [x.clone().requires_grad_() for x in data]
    try:
        results = case(
            *[cls(n * x).quantify(unit) for cls, x, (unit, n) in zip(case.takes, data, units, strict=True)]
        )
    except neml2.UnitError as error:
        if re.search("number beside|cannot meet '(%|ppm|degree|mm/m)", str(error)):
            return AMBIGUOUS
        return None
    floats = [x if x.units else x.quantify("1") for x in results if x.dtype.is_floating_point]
    base = [
        x.to_units(re.sub(r"kPa|ksi|GPa|bar", "MPa", re.sub(r"%|ppm|degree|mm/m", "1", x.units)))
        for x in floats
    ]
    gradients = (
        torch.autograd.grad(sum((x.data**2).sum() for x in base), data, allow_unused=True) if base else ()
    )
    return [x.data for x in base], [x.data for x in results if not x.dtype.is_floating_point], gradients


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in THROUGH_BARE_TENSORS], ids=str)
def test_operands_in_other_units_give_the_same_physical_result_and_gradient(case):
    data = [value.data for value in case.operands(2)]
    has_plain_numbers = any(
        with_gradients(case, data, [(unit, 1) for unit in units]) is AMBIGUOUS
        for units in itertools.product(["%", "1"], repeat=len(data))
    )
    for units in itertools.product(OTHER_UNITS, repeat=len(data)):
        expected = with_gradients(case, data, [(unit, 1) for unit in units])
        found = with_gradients(case, data, [OTHER_UNITS[unit][n] for n, unit in enumerate(units)])
        assert expected is not None or "MPa" in units
        if found is AMBIGUOUS or (has_plain_numbers and "MPa" in units):  # which are in the operands' unit
            continue
        torch.testing.assert_close(
            found, expected, rtol=1e-8, atol=1e-10, msg=lambda text, units=units: f"{units}: {text}"
        )


@pytest.mark.parametrize("case", [case for case in CASES if case.name in PUBLIC], ids=str)
def test_a_dimension_is_refused_only_where_scaling_has_no_meaning(case):
    first, *others = case.operands(2)
    data = [value.data for value in (first, *others)]
    if not any(with_gradients(case, data, [("MPa", 1), *[(unit, 1)] * len(others)]) for unit in OTHER_UNITS):
        ratios = case(first / 2, *others)[0].data / case(first, *others)[0].data
        assert first._ROTATION or case.name.endswith(("pow", "powm")) or ratios.std() > 1e-9


def on_tensors(case):
    def call(*data):
        return tuple(
            result.data for result in case(*[cls(x) for cls, x in zip(case.takes, data, strict=True)])
        )

    return call


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in ("gt", "lt")], ids=str)
def test_both_modes_of_differentiation_match_finite_differences(case):
    data = [value.data.requires_grad_() for value in case.operands(2)]
    assert torch.autograd.gradcheck(on_tensors(case), data, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in ("gt", "lt")], ids=str)
def test_forward_mode_works_on_one_point_in_float32(case):
    data = tuple(value.data for value in case.operands(dtype=torch.float32))
    wide = tuple(x.double() for x in data)
    tangents, expected = (torch.func.jvp(on_tensors(case), x, x)[1] for x in (data, wide))
    torch.testing.assert_close(tangents, expected, rtol=1e-3, atol=1e-3, check_dtype=False)
    assert {tangent.dtype for tangent in tangents} == {torch.float32}


@every_case
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_vmap_gives_what_a_batch_gives(case):
    data, call = [value.data for value in case.operands(4)], on_tensors(case)
    torch.testing.assert_close(torch.vmap(call)(*data), call(*data))


@every_case
@pytest.mark.parametrize("shapes", [[(11,)] * 2, [(3, 1, 2), (5, 2)], [(), (4, 3)], [(4, 3), ()]], ids=str)
def test_blocks_give_what_the_plain_path_gives(case, shapes, monkeypatch):
    operands = [cls(numbers(cls, *shapes[number % 2])) for number, cls in enumerate(case.takes)]
    before, plain = [value.data.clone() for value in operands], case(*operands)
    monkeypatch.setattr(blocks, "MIN_POINTS", 2)
    monkeypatch.setattr(blocks, "BLOCK_NUMBERS", 45)
    for result, expected in zip(case(*operands), plain, strict=True):
        torch.testing.assert_close(result.data, expected.data, rtol=1e-11, atol=1e-13)
        assert result.data.is_contiguous() or not expected.data.is_contiguous()
    assert all(torch.equal(value.data, old) for value, old in zip(operands, before, strict=True))


def _by_component(data):
    return data.movedim(0, -1).contiguous().movedim(-1, 0)


def _with_gaps(data):
    data[1], data[4] = torch.nan, 0
    return data


@every_case
@pytest.mark.parametrize(
    "arrange",
    [
        _by_component,
        lambda data: torch.stack([data, data], -1)[..., 0],
        lambda data: data[:1].expand_as(data),
        _with_gaps,
    ],
    ids=["by component", "strided", "expanded", "NaN and zero"],
)
def test_blocks_take_any_strides_and_leave_them_alone(case, arrange, monkeypatch):
    operands = [cls(arrange(numbers(cls, 9))) for cls in case.takes]
    versions, plain = [value.data._version for value in operands], case(*operands)
    monkeypatch.setattr(blocks, "MIN_POINTS", 2)
    monkeypatch.setattr(blocks, "BLOCK_NUMBERS", 45)
    with torch.inference_mode():
        results = case(*operands)
    for result, expected in zip(results, plain, strict=True):
        torch.testing.assert_close(result.data, expected.data, rtol=1e-11, atol=1e-13, equal_nan=True)
    assert [value.data._version for value in operands] == versions


def test_large_fields_on_several_threads():
    matrix = neml2.types.R2(numbers(neml2.types.R2, 100_000))
    torch.set_num_threads(2)
    try:
        determinant = functions.det(matrix)
    finally:
        torch.set_num_threads(1)
    np.testing.assert_allclose(determinant.data, np.linalg.det(matrix.data), rtol=1e-13)


def test_large_fields_keep_their_derivatives():
    data = torch.zeros(2 * blocks.MIN_POINTS, 6, dtype=torch.float64)
    data[1:, 0] = 1
    slope = torch.zeros_like(data)
    slope[1:, :3] = torch.tensor([1, -0.5, -0.5])

    def measure(x):
        return functions.von_mises(neml2.types.SR2(x)).data

    torch.testing.assert_close(torch.func.jvp(measure, (data,), (data,))[1], data[:, 0])
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(measure(forward_ad.make_dual(data, data))).tangent
    torch.testing.assert_close(tangent, data[:, 0])
    torch.testing.assert_close(torch.autograd.grad(measure(data.requires_grad_()).sum(), data)[0], slope)


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in RECIPES])
def test_hinted_types_are_taken_and_all_others_refused(name):
    function = PUBLIC[name]
    accepted = signatures(function)
    samples = {cls: cls(numbers(cls)) for cls in FIXED} | {str: "text", type(None): None}
    samples[neml2.R2] += samples[neml2.R2].T
    for takes in accepted:
        function(*[samples[cls] for cls in takes])
    for position, other in itertools.product(range(len(accepted[0])), samples):
        takes = (*accepted[-1][:position], other, *accepted[-1][position + 1 :])
        if takes in accepted or (name in ("gt", "lt") and Scalar in takes and other in FIXED):
            continue
        with pytest.raises(TypeError, match=rf"^{re.escape(name)} takes .+, not .*{other.__name__}"):
            function(*[samples[cls] for cls in takes])


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in RECIPES])
def test_bare_tensors_are_refused_by_name(name):
    with pytest.raises(TypeError, match=name.rpartition(".")[2]):
        PUBLIC[name](*[numbers(cls, 2) for cls in signatures(PUBLIC[name])[0]])


GRAPHS = 6


@pytest.mark.parametrize("part", range(GRAPHS))
def test_one_graph_serves_every_batch_size(part):
    # The overloads of a function share all but a formula, which vmap and meta have run without data.
    cases = list({case.name: case for case in reversed(CASES)}.values())[part::GRAPHS]
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    functions_ = [case.function for case in cases]

    def run(operand_lists):
        return [function(*operands) for function, operands in zip(functions_, operand_lists, strict=True)]

    torch.compiler.reset()
    compiled = torch.compile(run, backend=backend, fullgraph=True, dynamic=True)
    for size in (7, 2 * blocks.MIN_POINTS):
        values = {cls: cls(numbers(cls, size), dims="point") for cls in FIXED}
        others = {cls: cls(numbers(cls, 5), 1, dims="slip") for cls in FIXED}
        operands = [
            [(others if n % 2 else values)[cls] for n, cls in enumerate(case.takes)] for case in cases
        ]
        for case, results, expected in zip(cases, compiled(operands), run(operands), strict=True):
            pairs = (
                zip(results, expected, strict=True) if isinstance(results, tuple) else [(results, expected)]
            )
            for result, eager in pairs:
                assert (type(result), result.dims, result.roles) == (type(eager), eager.dims, eager.roles), (
                    case
                )
                torch.testing.assert_close(result.data, eager.data)
    assert len(graphs) == 1


# Exporting every function takes a minute, so this is for those of finite strain and of crystals.
EXPORTED = re.compile(
    r"polar|(log|green|almansi)_strain|cauchy|piola|(sqrt|log|exp|pow)m|lode|of an R2|WR2 @"
    r"|euler_angles|hexagonal|ipf_color|schmid|Lattice"
)


def test_one_exported_program_serves_every_batch_size():
    cases = list({case.name: case for case in reversed(CASES) if EXPORTED.search(case.name)}.values())

    def run(operand_lists):
        return [[x.data for x in case(*values)] for case, values in zip(cases, operand_lists, strict=True)]

    program = neml2.export(run, [case.operands(2) for case in cases]).module()
    operands = [case.operands(7) for case in cases]
    torch.testing.assert_close(program(operands), run(operands))
