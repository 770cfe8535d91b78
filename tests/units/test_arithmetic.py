"""Units through arithmetic, derivatives and torch's transforms."""

import copy
import io
import math
import pickle

import numpy as np
import pytest
import torch
from torch.utils import _pytree

import neml2
from neml2 import MRP, SR2, SSR4, Scalar, UnitError, Vec, types


def q(numbers, unit):
    return Scalar(numbers, dims=("x",)[: np.ndim(numbers)]).quantify(unit)


@pytest.mark.parametrize(
    ("compute", "number", "unit"),
    [
        (lambda: q(1, "MPa") + q(1e6, "Pa"), 2, "MPa"),
        (lambda: q(300, "MPa") > q(2e8, "Pa"), True, None),
        (lambda: sum([q(1, "kN"), q(500, "N")]), 1.5, "kN"),
        (lambda: q(1, "kN") + Scalar(0), 1, "kN"),
        (lambda: types.clamp(q(-1, "kN"), 0, math.inf), 0, "kN"),
        (lambda: q(100, "MPa") / q(200, "GPa"), 0.0005, "1"),
        (lambda: 2 * q(1, "MPa") + q(1e6, "Pa"), 3, "MPa"),
        (lambda: q(200, "GPa") * q(1, "%"), 2, "GPa"),
        (lambda: q(1, "%") / q(4, "s"), 0.25, "%/s"),
        (lambda: (q(30, "deg") * q(300, "K") / q(300, "K")).to_units("deg"), 30, "deg"),
        (lambda: q(3, "mm") / q(2, "cycles") * q(4, "cycles"), 6, "mm"),
        (lambda: Scalar(2, attrs={"units": "a.u."}) * q(3, "s") / q(6, "s"), 1, "a.u."),
        # A plain number is in the value's own unit.
        (lambda: q(130, "MPa") > 120, True, None),
        (lambda: 1 - q(3, "MPa"), -2, "MPa"),
        (lambda: q(math.nan, "MPa").fillna(5), 5, "MPa"),
        (lambda: q([1, 2], "MPa").isin([1]).sum(), 1, None),
        (lambda: q(0.41, "%") > 0, True, None),
        (lambda: q(20, "°C") + 5, 25, "°C"),
        (lambda: q(20, "°C") - 5, 15, "°C"),
        (lambda: q(6, "kN") * 1000 / q(20, "mm^2"), 300, None),
        (lambda: (q(6, "kN") * 1000 > 0) * q(20, "mm^2"), 20, "mm^2"),
        (lambda: neml2.apply(torch.square, q(2, "MPa")) / q(2, "s"), 2, None),
        (lambda: types.sin(q(90, "deg") / 360 * 2 * math.pi), 1, None),
        (lambda: 1e-3 * q(2, "1") * q(200, "GPa"), 0.4, "GPa"),
        # Those with which people convert by hand leave no unit.
        (lambda: q(2e6, "Pa") / 1e6, 2, None),
        (lambda: -1e-3 * q(2, "mm"), -0.002, None),
        (lambda: q(2, "mm") * 0.1**3, 0.002, None),
        (lambda: q(0.5, "1") * 100, 50, None),
        (lambda: q(50, "%") / 100, 0.5, None),
        (lambda: q(90, "s") / 60, 1.5, None),
        (lambda: q(1, "mm/s") * 3600, 3600, None),
        (lambda: q(1, "rad") * 180 / math.pi, math.degrees(1), None),
        (lambda: q(90, "deg") * (math.pi / 180), math.pi / 2, None),
        (lambda: q(300, "K") - 273.15, 300 - 273.15, None),
        (lambda: q(20, "°C") + 273.15, 293.15, None),
        (lambda: q(2, "MPa") * 100 * 60 + 273.15, 12273.15, "MPa"),
        (lambda: q(2, "MPa") * Scalar(1000), 2000, "MPa"),
        (lambda: q([10, 20], "K").std(), 5, "K"),
        (lambda: q(20, "°C") - q([10, 20], "K").std(), 15, "°C"),
        (lambda: (q(300, "K") - q([10, 20], "K").std()).to_units("°C"), 295 - 273.15, "°C"),
        (lambda: neml2.apply(torch.add, q(1, "MPa"), q(1e6, "Pa")), 2, None),
        (lambda: q(6, "kN") / q(20, "mm2"), 0.3, "kN/mm^2"),
        (lambda: q(6, "kN") / q(20, "mm2") / q(100, "MPa"), 3, "1"),
        (lambda: q(2, "MPa/s") * q(1, "min"), 120, "MPa"),
        (lambda: 3 * q(2, "N/mm²"), 6, "N/mm²"),
        (lambda: 1 / q(4, "s"), 0.25, "1/s"),
        (lambda: q(2, "MPa") * types.sqrt(q(4, "m")), 4, "MPa m^0.5"),
        (lambda: (q(8, "m") ** (1 / 3)) ** 3, 8, "m"),
        (
            lambda: (q(1, "kPa") ** 4.73219871 / q(1, "s")).to_units("Pa^4.73219871/s"),
            1000**4.73219871,
            "Pa^4.73219871/s",
        ),
        (lambda: (q(12, "1e-6/K") * q(100, "K")).to_units("%"), 0.12, "%"),
        (lambda: q(20, "°C") - q(5, "K").to_units("delta_degC"), 15, "°C"),
        (lambda: Scalar(types.allclose(q(0.1, "%"), q(0.001, "1"))), True, None),
        (lambda: q(50, "%") ** Scalar(2), 0.25, "1"),
        (lambda: types.exp(q(100, "%")), math.e, "1"),
        (lambda: types.sin(q(30, "°")), 0.5, "1"),
        (lambda: types.det(SR2.fill(q(2, "mm"))), 8, "mm^3"),
        (lambda: q(20, "°C") + q(9, "degR"), 25, "°C"),
        (lambda: q(5, "K") + q(20, "°C"), 298.15, "K"),
        (lambda: q(20, "°C") - q(50, "°F"), 10, "delta_degC"),
        (lambda: (q(20, "°C") - q(5, "°C")) * q(2, "1/K"), 30, "1"),
        (lambda: (q(20, "°C") - q(5, "°C")) + q(32, "°F"), 59, "°F"),
        (lambda: q(20, "°C") > q(290, "K"), True, None),
        (lambda: q([10, 30], "°C").mean(), 20, "°C"),
        (lambda: q([10, 30], "°C").std().to_units("K"), 10, "K"),
        (lambda: q([1, 2], "mm").count(), 2, None),
        (lambda: q([1, 2], "mm").isin(q([0.002], "m")).sum(), 1, None),
        (lambda: neml2.apply(torch.exp, q(100, "%")), math.e, None),
    ],
)
def test_results_and_their_units(compute, number, unit):
    result = compute()
    assert (result.item(), result.units) == (pytest.approx(number, rel=1e-13), unit)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: q(1, "MPa") + q(1, "s"), "^add: 's' cannot be converted to 'MPa'"),
        (lambda: q(1, "MPa") < q(1, "%"), "^<: '%' .* 'MPa'"),
        (lambda: q(1, "MPa") + q(1, "mm"), "^add: .*dimensions differ"),
        (lambda: q(1, "Nm") + q(1, "kN m"), "^add: .*'N m', with a space"),
        (lambda: Scalar([0, 1]) - q(1, "MPa"), "^subtract: a value without a unit .*quantify"),
        (lambda: q(0.41, "%") > Scalar(0.2), "^>: a value without a unit"),
        (lambda: q(0.41, "%") > 0.2, "^>: a plain number beside '%'"),
        (lambda: 1 + q(50, "µε"), "^add: a plain number beside 'µε'"),
        (lambda: types.clamp(q(50, "deg"), hi=1), "^clamp: a plain number beside 'deg'"),
        (lambda: q([1, 2], "%").isin([1]), "^isin: a plain number"),
        (lambda: q([290, 300], "K").std().to_units("°C"), "difference"),
        (lambda: types.sqrt(q([290, 300], "kelvins").var()).to_units("°C"), "difference"),
        (lambda: q([290, 300], "degR").std().to_units("°F"), "difference"),
        (lambda: q(1, "1e-6/K") ** 1e7, "too high"),
        (lambda: q(1, "km^99").to_units("nm^99"), "too far apart"),
        (lambda: (q(300, "K") - q(290, "K")).to_units("K").to_units("°C"), "difference"),
        (lambda: neml2.concat([q([18, 28], "°C").mean(), q([18, 28], "°C").std()], "x"), "difference"),
        (lambda: neml2.concat([q(290, "K"), q([18, 28], "K").std()], "x").to_units("°C"), "difference"),
        (lambda: types.log(q(1, "MPa")), "^log: 'MPa' .* '1'"),
        (lambda: 2 ** q(1, "s"), "^pow: 's'"),
        (lambda: q(1, "MPa") ** Scalar(2), "^pow: .*reference"),
        (lambda: 2 * q(1, "°C"), r"^multiply: .*to_units\('K'\)"),
        (lambda: q(1, "°C") + q(1, "°C"), "^add: .*'K'"),
        (lambda: q(100, "°C") - q(300, "K"), "^subtract: .*temperature or a step"),
        (lambda: q([1, 2], "°C").sum(), "^sum: .*'K'"),
        (lambda: (q(2, "°C") - q(1, "°C")).to_units("°C"), "difference"),
    ],
)
def test_mistakes_name_the_operation_and_the_units(compute, message):
    with pytest.raises(UnitError, match=message):
        compute()
    assert issubclass(UnitError, ValueError)


def test_a_stiffness_of_mixed_constants():
    stiffness = SSR4.cubic(q(170, "GPa"), q(124e3, "MPa"), q(75, "GPa"))
    assert (stiffness.units, stiffness.component("xxyy").item()) == ("GPa", 124)
    assert types.inv(stiffness).units == "1/GPa"


def test_a_number_that_fills_is_a_physical_component():
    strain = SR2.fill(1, 1, 1, 1, 1, 1).quantify("MPa")
    for filled in (types.where(Scalar(False), strain, 2), strain.where(Scalar(False), 2)):
        np.testing.assert_allclose(filled.to_numpy(), 2)


def test_angles_are_converted_once():
    expected = MRP.from_euler(30, 40, 50, degrees=True)
    for degrees in (False, True):
        found = MRP.from_euler(q(30, "degree"), q(math.radians(40), "rad"), q(50, "°"), degrees=degrees)
        assert types.allclose(found, expected)
    angles = MRP.from_axis_angle(Vec.fill(0, 0, 1), q(30, "degree")).euler_angles(degrees=True)
    assert angles.to_units("rad").sel(angle="phi1").item() == pytest.approx(math.pi / 6)


def test_tables_convert_their_arguments_and_give_slopes():
    knots, stress = q([0, 100], "°C"), q([300, 200], "MPa")
    assert types.linear_interpolation(q(323.15, "K"), knots, stress).item() == pytest.approx(250)
    rate = types.jvp_linear_interpolation(q(50, "°C"), knots, stress, q(2, "K/s"))
    assert rate.to_units("MPa/min").item() == pytest.approx(-120)


STIFFNESS = SSR4.isotropic(q(200, "GPa"), 0.3)
STRAIN = SR2.fill(0.1, 0, 0, 0, 0, 0.2).quantify("%")


def stress_of(strain):
    return (STIFFNESS @ strain).to_units("MPa")


@pytest.mark.parametrize("unit", ["1", "%"])
def test_a_jacobian_is_in_the_quotient_of_units(unit):
    block = neml2.jacobian(stress_of, STRAIN.to_units(unit))
    assert block.units == "MPa"
    torch.testing.assert_close(block.to_units("GPa").data, STIFFNESS.data)
    neml2.testing.assert_allclose(neml2.solve(block, stress_of(STRAIN).to_units("ksi")), STRAIN)
    neml2.testing.assert_allclose(neml2.chain(block, STRAIN), stress_of(STRAIN))


def test_tangents_in_any_units_give_one_rate():
    def force(stress, area):
        return stress * area

    point = q(3, "MPa"), q(2, "mm^2")
    _, rate = neml2.jvp(force, point, (q(5000, "kPa/s"), q(60, "mm^2/min")))
    assert rate.to_units("N/s").item() == pytest.approx(5 * 2 + 3 * 1)
    assert neml2.jvp(force, point, (Scalar(0), q(1, "mm^2/s")))[1].to_units("N/s").item() == pytest.approx(3)
    assert neml2.jvp(force, point, neml2.seed(point))[1].to_units("N").to_numpy().tolist() == [2, 3]
    with pytest.raises(UnitError, match="^jvp"):
        neml2.jvp(force, point, (q(1, "MPa/s"), q(1, "mm^2")))


def test_a_system_of_blocks_in_mixed_units():
    def equations(x):
        return {"sum": x["a"] + x["b"], "gap": (x["a"] - x["b"]) * q(2, "mm^2")}

    blocks = neml2.jacobian(equations, {"a": q(1, "MPa"), "b": q(1, "kPa")})
    blocks["gap"]["b"] = blocks["gap"]["b"].to_units("m^2")
    steps = neml2.solve(blocks, {"sum": q(5000, "kPa"), "gap": q(2, "N")})
    assert [steps[name].to_units("MPa").item() for name in "ab"] == pytest.approx([3, 2])


def test_parameters_keep_and_convert_their_unit():
    parameters = neml2.Parameters(E=q(200, "GPa"))
    parameters.E = q(70e3, "MPa")
    assert ((2 * parameters.E).item(), (2 * parameters.E).units) == (140, "GPa")
    in_mpa, file = neml2.Parameters(E=q(1, "MPa")), io.BytesIO()
    torch.save(torch.nn.Sequential(parameters).state_dict(), file)
    file.seek(0)
    torch.nn.Sequential(in_mpa).load_state_dict(torch.load(file))
    assert in_mpa.E.item() == 70e3
    with pytest.raises(UnitError, match="^parameter 'E'.*dimensions differ"):
        neml2.Parameters(E=q(1, "s")).load_state_dict(parameters.state_dict())


def overstress(stress, limit, n):
    return types.macaulay(types.von_mises(stress) - limit).where(limit > 0) ** n


STRESS = SR2.fill(q([300, 100, 500], "MPa"), 0, 0)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, *_: torch.compile(f, backend="eager", fullgraph=True, dynamic=True),
        lambda f, *examples: neml2.export(f, *examples).module(),
        lambda f, *_: torch.vmap(f, (0, None, None)),
    ],
    ids=["compile", "export", "vmap"],
)
def test_transforms_keep_and_convert_units(transform):
    torch.compiler.reset()
    arguments = STRESS, q(0.2, "GPa"), 2.0
    result = transform(overstress, *arguments)(*arguments)
    assert (result.to_numpy().tolist(), result.units) == (pytest.approx([1e4, 0, 9e4]), "MPa^2")


def test_compiled_kernels_are_those_without_units_and_another_unit_recompiles():
    graphs = []

    def backend(graph, _):
        graphs.append([str(node.target) for node in graph.graph.nodes if node.op.startswith("call")])
        return graph

    torch.compiler.reset()
    compiled = torch.compile(overstress, backend=backend, fullgraph=True)
    compiled(SR2(STRESS.data, dims="x"), Scalar(200), 2)
    assert compiled(STRESS, q(200, "MPa"), 2).units == "MPa^2"
    assert graphs[0] == graphs[1]
    assert compiled(STRESS.to_units("kPa"), q(200, "MPa"), 2).units == "kPa^2"
    with pytest.raises(UnitError, match="'s'"):
        torch.compile(lambda a, b: a + b, backend="eager")(STRESS, STRESS.dequantify().quantify("s"))


@pytest.mark.parametrize("dynamic", [None, True])
def test_compiled_code_tells_a_factor_from_a_conversion_by_hand(dynamic):
    torch.compiler.reset()
    scaled = torch.compile(lambda x, factor: x * factor, backend="eager", fullgraph=True, dynamic=dynamic)
    factors = [*[1.5 + number for number in range(12)], 1e-6]  # more than torch would compile again for
    assert [scaled(STRESS, factor).units for factor in factors] == ["MPa"] * 12 + [None]


def test_a_percentage_under_vmap_and_units_that_an_exported_program_does_not_take():
    stress = torch.vmap(lambda strain: q(200, "GPa") * strain)(Scalar([1, 2], attrs={"units": "%"}))
    assert (stress.to_numpy().tolist(), stress.units) == ([2, 4], "GPa")
    program = neml2.export(types.von_mises, STRESS).module()
    with pytest.raises(ValueError, match="'MPa'"):
        program(STRESS.to_units("Pa"))


def test_gradients_of_torch_func_have_no_unit():
    x = q(2, "mm")
    slope = torch.func.grad(lambda x: (x**3).data)(x)
    torch.compiler.reset()
    compiled = torch.compile(torch.func.grad(lambda x: (x + x).data), backend="eager", fullgraph=True)
    assert (compiled(x).item(), compiled(x).units) == (2, None)
    cube, pull_back = torch.func.vjp(lambda x: x**3, x)
    (pulled,) = pull_back(q(1, "mm^3"))
    assert [(each.item(), each.units) for each in (slope, pulled, cube)] == [
        (12, None),
        (12, None),
        (8, "mm^3"),
    ]


def test_the_context_has_the_unit():
    plain, stated = [_pytree.tree_structure(x) for x in (STRESS.dequantify(), STRESS)]
    assert plain != stated
    for spec in (plain, stated):
        loaded = _pytree.treespec_loads(_pytree.treespec_dumps(spec))
        assert [loaded == other for other in (plain, stated)] == [spec is plain, spec is stated]


def test_pickles_keep_the_unit():
    file = io.BytesIO()
    torch.save(STRESS, file)
    file.seek(0)
    for twin in (pickle.loads(pickle.dumps(STRESS)), copy.deepcopy(STRESS), torch.load(file)):
        assert (2 * twin).units == "MPa"
