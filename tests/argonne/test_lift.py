import math
from pathlib import Path

import neml2_named as ours
import numpy as np
import pytest
import torch
from neml2_named import R2, SR2, AxisError, Scalar, lift
from neml2_named.types import von_mises

import neml2

NAN = math.nan
ISOCHORIC = SR2.fill(1, -0.5, -0.5)
SHEAR_MODULUS = 1e5 / 2.6  # of the perfectly plastic model, which yields at 1000


def model(name):
    return lift(neml2.load_model(Path(__file__).with_name("models.i"), name))


@pytest.fixture
def plastic(shared_data):
    return lift(neml2.load_model(shared_data / "neml2" / "v3_perfect_plasticity.i", "model"))


def history(*numbers):
    return Scalar(numbers, dims="time")


def test_a_run_gives_the_stresses_that_their_driver_saved(plastic, shared_data):
    saved = torch.load(shared_data / "neml2" / "v3_perfect_plasticity.pt")
    time, strain = [torch.stack([saved[f"input.{step}.{name}"] for step in range(100)]) for name in "tE"]
    with torch.no_grad():
        run = plastic.run(
            {"t": Scalar(time, dims=("time", "point")), "E": SR2(strain, dims=("time", "point"))}
        )
    for name in ("stress", "plastic_strain"):
        for step in range(1, 100):
            expected = saved[f"output.{step}.{name}"].expand(20, 6)
            torch.testing.assert_close(run[name].isel(time=step).data, expected, rtol=1e-10, atol=1e-10)
    assert run.stress.isel(time=0).isnull().data.all()
    assert not run.plastic_strain.isel(time=0).data.any()


def test_percentages_are_scaled_and_dimensions_need_the_model_s_units(plastic):
    strain, minutes = (history(0, 0.1) * ISOCHORIC).assign_attrs(units="%"), history(0, 1).quantify("min")
    with pytest.raises(ours.UnitError, match=r"input 't'.*units=\{'t': 'min'\}"):
        plastic.run({"t": minutes, "E": strain})
    run = lift(plastic.model, units={"t": "s", "stress": "MPa"}).run({"t": minutes, "E": strain})
    stress = run.stress.isel(time=1).component("xx")
    assert (stress.item(), stress.units) == (pytest.approx(2 * SHEAR_MODULUS * 0.001), "MPa")


def test_rates_and_temperatures_at_once(plastic):
    def along(name, labels):
        return Scalar(labels, dims=name, coords={name: labels})

    time, rate, kelvin = (
        along("time", [0, 1, 2]),
        along("rate", [1e-3, 3e-3, 9e-3]),
        along("temperature", [3, 6, 9]),
    )
    axial = rate * (time * kelvin / 6)
    run = plastic.run({"t": time, "E": axial * ISOCHORIC}, initial={"stress": SR2.zeros()})
    assert run.stress.dims == ("rate", "time", "temperature", "sr2")
    assert run.coords["temperature"].tolist() == [3, 6, 9]
    expected = np.minimum(3 * SHEAR_MODULUS * axial.to_numpy(), 1000)
    np.testing.assert_allclose(von_mises(run.stress).to_numpy(), expected)


def test_gradients_reach_inputs_and_parameters(plastic):
    strain = history(0, 0.02, 0.015).requires_grad_()  # it yields, and unloads by 0.005
    von_mises(plastic.run({"t": history(0, 1, 2), "E": strain * ISOCHORIC}).stress.isel(time=2)).backward()
    np.testing.assert_allclose(strain.grad.to_numpy(), [0, -3 * SHEAR_MODULUS, 3 * SHEAR_MODULUS])
    found = {name.rpartition(".")[2]: parameter.grad.item() for name, parameter in plastic.named_parameters()}
    assert (found["sy"], found["E"]) == pytest.approx((1, -0.005 * 3 / 2.6))


def one_step(plastic, strain):
    state = {"plastic_strain~1": SR2.zeros(), "flow_rate~1": 0, "t~1": 0}
    return plastic({"E": strain, "t": 1, **state}).stress


def test_jacobian_gives_the_consistent_tangent(plastic):
    strain = Scalar([0.001, 0.02], dims="point") * SR2.fill(1, -0.3, 0.1, 0.2, 0, 0.4)

    def radial_return(strain):
        trial = 2 * SHEAR_MODULUS * ours.types.dev(strain)
        return trial * ours.types.clamp(1000 / von_mises(trial), hi=1) + 1e5 / 0.4 * ours.types.vol(strain)

    found = ours.jacobian(lambda strain: one_step(plastic, strain), strain)
    ours.testing.assert_allclose(found, ours.jacobian(radial_return, strain), atol=1e-4)
    with pytest.raises(NotImplementedError, match="reverse mode cannot follow"):
        found.sum().data.sum().backward()


def test_second_derivatives_of_an_implicit_update_are_refused(plastic):
    strain = (0.02 * ISOCHORIC).requires_grad_()
    with pytest.raises(RuntimeError, match="create_graph"):
        one_step(plastic, strain).component("xx").backward(create_graph=True)


def test_a_step_with_nan_is_passed_over_and_spoils_no_gradient():
    time = Scalar([[0, 1, 2, 4], [0, 1, NAN, NAN], [0, NAN, NAN, 3]], dims=("curve", "time"))
    rate = Scalar(2).requires_grad_()
    x = model("integral").run({"t": time, "x_rate": rate}).x
    np.testing.assert_array_equal(x.to_numpy(), 2 * time.to_numpy())
    x.sum(skipna=True).backward()
    assert rate.grad.item() == 11
    gap = model("integral").run({"t": history(0, NAN, 3, NAN), "x_rate": 2}).x
    np.testing.assert_array_equal(gap.to_numpy(), [0, NAN, 6, NAN])


def test_initial_values_bring_their_axes_and_a_state_gains_sub_axes():
    rates = Scalar([1, 10], 1, dims="slip", coords={"slip": ["a", "b"]})
    inputs = {"t": Scalar([0, 1, 3], dims="step"), "x_rate": rates}
    x = model("integral").run(inputs, "step", {"x": Scalar([100, 200], dims="grain")}).x
    assert (x.dims, x.roles[-1]) == (("step", "grain", "slip"), "sub")
    assert x.sel(slip="b").to_numpy().tolist() == [[100, 200], [110, 210], [130, 230]]


def test_a_state_from_two_steps_before():
    fibonacci = model("two_back")
    assert fibonacci.run({"a": history(0, 1, 0, 0, 0, 0)}).x.to_numpy().tolist() == [0, 1, 1, 2, 3, 5]


def test_a_solver_without_a_predictor_starts_from_the_step_before(shared_data):
    text = (
        (shared_data / "neml2" / "v3_perfect_plasticity.i").read_text().replace("predictor = 'predictor'", "")
    )
    plastic = lift(
        neml2.load_string(
            text.replace("outputs = 'plastic_strain'", "outputs = 'plastic_strain flow_rate'")
        ).get_model("model")
    )
    assert "plastic_strain" in plastic.model.input_spec
    run = plastic.run({"t": history(0, 1, 2), "E": history(0, 0.02, 0.015) * ISOCHORIC})
    assert von_mises(run.stress).isel(time=2).item() == pytest.approx(1000 - 0.015 * SHEAR_MODULUS)


@pytest.mark.parametrize("sub_ndim", [0, 2])
def test_axes_of_equal_size_meet_by_name(sub_ndim):
    a = Scalar([[1, 2], [3, 4]], sub_ndim, dims=("i", "j"))
    b = Scalar([[10, 20], [30, 40]], sub_ndim, dims=("j", "i"))
    assert model("difference")({"a": a, "b": b}).c.to_numpy().tolist() == [[-9, -28], [-17, -36]]


@pytest.mark.parametrize("role", ["batch", "sub"])
def test_a_sub_axis_that_the_model_adds_is_unnamed(role):
    stress = (Scalar([1, 2], dims="grain") * SR2.fill(1, 0, 0)).retag(grain=role)
    shears = model("resolve")({"stress": stress, "orientation_matrix": R2.identity()}).resolved_shears
    assert (shears.dims, shears.roles) == (("grain", None), (role, "sub"))
    assert abs(shears).isel(grain=1).max().item() == pytest.approx(2 / 6**0.5)


TIME = history(0, 1)
LABELLED = TIME.assign_coords(time=[0, 1])


@pytest.mark.parametrize(
    ("inputs", "options", "error", "text"),
    [
        ({"t": TIME}, {}, KeyError, "the input 'x_rate' is missing"),
        ({"t": TIME, "x_rat": 1}, {}, KeyError, "no input 'x_rat'. The closest: 'x_rate'"),
        ({"t": TIME, "x_rate": SR2.zeros()}, {}, TypeError, "the input 'x_rate' takes Scalar, not SR2"),
        ({"t": TIME, "x_rate": torch.ones(2)}, {}, TypeError, "input 'x_rate': a bare Tensor"),
        ({"t": TIME, "x_rate": TIME.to_neml2()}, {}, TypeError, "'x_rate' takes Scalar, not Argonne's"),
        ({"t": TIME, "x_rate": Scalar([1], k_ndim=1)}, {}, AxisError, "'x_rate' has k axes"),
        ({"t": TIME, "x_rate": 1, "x~1": 0}, {}, ValueError, "run feeds 'x~1' itself"),
        ({"t": TIME, "x_rate": history(1, 2, 3)}, {}, AxisError, "operand 2: 'x_rate'"),
        ({"t": TIME, "x_rate": Scalar([1, 2])}, {}, AxisError, "unnamed"),
        ({"t": LABELLED, "x_rate": LABELLED.isel(time=[1, 0])}, {}, AxisError, "labels of axis 'time'"),
        ({"t": TIME, "x_rate": 1}, {"along": "step"}, AxisError, "no input has a batch axis 'step'"),
        ({"t": TIME, "x_rate": 1}, {"initial": {"X": 1}}, KeyError, "no initial output 'X'"),
        ({"t": TIME, "x_rate": 1}, {"initial": {"x": TIME}}, AxisError, "initial 'x' has the axis 'time'"),
        ({"t": history(0), "x_rate": 1}, {}, ValueError, "no step after the start"),
        (TIME, {}, TypeError, "a mapping of its inputs"),
    ],
)
def test_mistakes_in_a_run(inputs, options, error, text):
    with pytest.raises(error, match=text):
        model("integral").run(inputs, **options)


def test_what_would_give_wrong_numbers_is_refused():
    with pytest.raises(ValueError, match="does not give 'x'.*additional_outputs"):
        model("forgetful").run({"a": TIME})
    with pytest.raises(AxisError, match="'K' has batch axes"):
        model("batched")({"equivalent_plastic_strain": TIME})
    with pytest.raises(AxisError, match="could be paired with the wrong ones"):
        model("difference")({"a": Scalar([1, 2], 1, dims="grain"), "b": Scalar([1, 2], 1, dims="slip")})
    with pytest.raises(TypeError, match="lift takes a model of Argonne's"):
        lift(torch.nn.Identity())


def test_a_failure_names_its_step(plastic):
    with pytest.raises(torch.linalg.LinAlgError, match="step to position 2 of 'time'"):
        plastic.run({"t": history(0, 1, 1), "E": history(0, 0.02, 0.04) * ISOCHORIC})


def test_fewer_sub_axes_are_refused_where_they_could_meet_the_wrong_ones():
    a = Scalar([[1, 2], [3, 4]], 2, dims=("grain", "slip"))
    for dim in ("grain", "slip"):
        with pytest.raises(AxisError, match="could be paired with the wrong ones"):
            model("difference")({"a": a, "b": Scalar([10, 20], 1, dims=dim)})
    wider, b = a.isel(slip=[0, 1, 1]), Scalar([10, 20, 30], 1, dims="slip")
    assert model("difference")({"a": wider, "b": b}).c.to_numpy().tolist() == [[-9, -18, -28], [-7, -16, -26]]


@pytest.mark.parametrize(
    ("times", "text"), [((0, 2, NAN, 1), "runs backwards"), ((NAN, 1, 2), "NaN at the start")]
)
def test_a_history_must_start_and_go_forwards(times, text):
    with pytest.raises(ValueError, match=text):
        model("integral").run({"t": history(*times), "x_rate": 1})


def test_times_keep_their_steps_beside_single_precision():
    inputs = {"t": 1e8 + 1, "t~1": 1e8, "x~1": 0, "x_rate": Scalar(torch.ones(2), dims="point")}
    assert model("integral")(inputs).x.to_numpy().tolist() == [1, 1]


PULL = {"t": history(0, 1, 2), "E": history(0, 0.02, 0.015) * ISOCHORIC}  # it yields, and unloads by 0.005


def unloaded(plastic, parameters):
    return von_mises(plastic.run(PULL | dict(parameters)).stress.isel(time=2))


def test_the_repr_lists_what_a_model_takes_and_gives(plastic):
    rows = [
        line.split() for line in repr(lift(plastic.model, {"t": "s", "elasticity.E": "MPa"})).splitlines()
    ]
    assert ["input", "t~1", "Scalar", "s"] in rows
    assert ["output", "stress", "SR2"] in rows
    assert ["parameter", "elasticity.E", "Scalar", "100000", "MPa"] in rows
    assert ["parameter", "yield_surface.sy", "Scalar", "1000"] in rows


def test_a_sweep_of_parameters_leaves_the_model_as_it_was(plastic):
    plastic = lift(plastic.model, units={"elasticity.E": "MPa"})
    modulus = Scalar([80, 100, 120], dims="modulus").quantify("GPa")
    strength = Scalar([900, 1000, 1100], dims="strength", coords={"strength": ["a", "b", "c"]})
    found = unloaded(plastic, {"elasticity.E": modulus, "yield_surface.sy": strength})
    expected = strength - 0.015 / 2.6 * Scalar([80e3, 100e3, 120e3], dims="modulus")
    ours.testing.assert_allclose(found, expected.transpose(*found.dims))
    with pytest.raises(torch.linalg.LinAlgError):
        plastic.run(
            PULL | {"t": history(0, 1, 1), "E": history(0, 1, 2) * ISOCHORIC, "elasticity.E": modulus}
        )
    assert unloaded(plastic, {}).item() == pytest.approx(1000 - 0.015 * SHEAR_MODULUS)


def test_derivatives_by_parameters_in_both_modes(plastic):
    given = ours.Fields({"elasticity.E": Scalar([8e4, 12e4], dims="metal"), "yield_surface.sy": Scalar(900)})
    blocks = ours.jacobian(lambda given: unloaded(plastic, given), given)
    np.testing.assert_allclose([blocks[name].to_numpy() for name in given], [[-0.015 / 2.6] * 2, [1, 1]])

    given = given.map(Scalar.requires_grad_)
    unloaded(plastic, given).sum().backward()
    np.testing.assert_allclose(given["elasticity.E"].grad.to_numpy(), -0.015 / 2.6)
    assert given["yield_surface.sy"].grad.item() == pytest.approx(2)
    own = plastic.model.elasticity._parameters
    assert (own["E"].grad, own["nu"].grad.item()) == (None, pytest.approx(0.03 * 2e5 / 2.6**2))


def test_a_value_replaces_a_parameter_with_batch_axes():
    inputs = {"equivalent_plastic_strain": history(1, 2), "model.K": Scalar([10, 20], dims="metal")}
    assert model("batched")(inputs).isotropic_hardening.to_numpy().tolist() == [[10, 20], [20, 40]]
    with pytest.raises(AxisError, match="'model.K' has sub axes of sizes"):
        model("batched")(inputs | {"model.K": inputs["model.K"].retag(metal="sub")})
    with pytest.raises(KeyError, match="no input 'K'. The closest: 'model.K'"):
        model("batched")({"equivalent_plastic_strain": 1, "K": 1})


def test_a_model_runs_on_lazy_fields_through_map_batches(plastic, tmp_path):
    strain = history(0, 0.001, 0.003) * Scalar([1, 2, 3, 4, 5], dims="point") * ISOCHORIC
    ours.save(tmp_path / "run.nc", {"strain": strain})
    run = ours.read(tmp_path / "run.nc", chunks={"point": 2})

    def mises(chunk):
        inputs = {"E": chunk["strain"], "t": history(0, 1, 2)}
        return {"mises": von_mises(plastic.run(inputs, initial={"stress": SR2.zeros()}).stress)}

    with pytest.raises(RuntimeError, match=r"compute\(\)"):
        mises(run)
    expected = np.minimum(3 * SHEAR_MODULUS * np.outer([0, 0.001, 0.003], [1, 2, 3, 4, 5]), 1000)
    np.testing.assert_allclose(ours.map_batches(mises, run, "time").mises.to_numpy(), expected, atol=1e-5)
