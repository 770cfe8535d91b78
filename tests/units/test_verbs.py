"""Units through the verbs, `Fields` and meshes."""

import numpy as np
import pytest

import neml2
from neml2 import SR2, Fields, Mesh, Scalar, UnitError, Vec, types
from neml2.testing import assert_allclose

SECONDS = np.array([0.0, 1800, 3600, 9000])
NUMBERS = np.array([1.0, 4, 2, 8])


def history(numbers, unit, time="s"):
    value = Scalar(numbers, dims="time", coords={"time": (SECONDS, {"units": "s"})})
    return value.to_units(time=time).quantify(unit)


HALF_HOUR = Scalar(30).quantify("min")
GAP = Scalar([True, False, True, True], dims="time")

# Each takes a stress and a length, and gives this unit.
VERBS = {
    **{
        verb: (lambda x, w, verb=verb: getattr(x, verb)("time"), "MPa")
        for verb in ("sum", "mean", "std", "min", "max", "median", "cumsum", "diff")
    },
    "var": (lambda x, w: x.var("time"), "MPa^2"),
    "quantile": (lambda x, w: x.quantile([0.2, 0.7], "time"), "MPa"),
    "weighted sum": (lambda x, w: x.sum("time", weights=w), "MPa mm"),
    "weighted mean": (lambda x, w: x.mean("time", weights=w), "MPa"),
    "dot": (neml2.dot, "MPa mm"),
    "idxmax": (lambda x, w: x.idxmax("time"), "s"),
    "labels": (lambda x, w: x * (2 * x["time"]), "MPa s"),
    "differentiate": (lambda x, w: x.differentiate("time"), "MPa/s"),
    "differentiate over": (lambda x, w: x.differentiate("time", over=w), "MPa/mm"),
    "integrate": (lambda x, w: x.integrate("time"), "MPa s"),
    "cumulative_integrate": (lambda x, w: x.cumulative_integrate("time", over=w), "MPa mm"),
    "polyfit": (
        lambda x, w: x.polyfit("time", 1, over=(w / w.max()).to_units("%" if w.units == "m" else "1")),
        "MPa",
    ),
    "sel": (lambda x, w: x.sel(time=HALF_HOUR), "MPa"),
    "sel list": (lambda x, w: x.sel(time=[HALF_HOUR, 2 * HALF_HOUR]), "MPa"),
    "interp list": (lambda x, w: x.interp(time=[0, HALF_HOUR / 2]), "MPa"),
    "sel slice": (lambda x, w: x.sel(time=slice(HALF_HOUR, None)), "MPa"),
    "sel nearest": (
        lambda x, w: x.sel(time=1.1 * HALF_HOUR, method="nearest", tolerance=HALF_HOUR / 5),
        "MPa",
    ),
    "interp": (lambda x, w: x.interp(time=HALF_HOUR / 2), "MPa"),
    "interp over": (lambda x, w: x.interp(time=Scalar(0.15).quantify("cm"), over=w), "MPa"),
    "interpolate_na": (lambda x, w: x.where(GAP).interpolate_na("time"), "MPa"),
    "fillna": (lambda x, w: x.where(GAP).fillna(Scalar(3).quantify("GPa")), "MPa"),
    "shift": (lambda x, w: x.shift(time=1, fill_value=0), "MPa"),
    "concat": (lambda x, w: neml2.concat([x, x.to_units("Pa")], "case"), "MPa"),
    "stack": (lambda x, w: types.stack([x.sub_batch, x.to_units("Pa").sub_batch]), "MPa"),
    "rolling": (lambda x, w: x.rolling(time=2).var(), "MPa^2"),
    "groupby": (lambda x, w: x.groupby(GAP).sum(weights=w), "MPa mm"),
    "groupby.map": (lambda x, w: x.groupby(GAP).map(lambda part: part * part), "MPa^2"),
    "groupby_bins": (lambda x, w: x.groupby_bins(w, Scalar([0, 0.25, 1]).quantify("cm")).max(), "MPa"),
    "sortby": (lambda x, w: x.sortby(-w).expand_dims("case").transpose(), "MPa"),
}


@pytest.mark.parametrize(("verb", "unit"), VERBS.values(), ids=VERBS)
def test_other_units_give_the_same_physical_result(verb, unit):
    lengths = np.array([1.0, 2, 3, 5])
    expected = verb(history(NUMBERS, "MPa"), history(lengths, "mm"))
    found = verb(history(1000 * NUMBERS, "kPa", "h"), history(lengths / 1000, "m", "h"))
    assert (2 * expected).units == unit
    np.testing.assert_allclose(found.to_units(unit).to_numpy(), expected.to_numpy(), rtol=1e-12, atol=1e-14)


def test_work_is_an_energy_density():
    stress = SR2.fill(history(np.full(4, 200.0), "MPa", "h"), 0, 0)
    strain = SR2.fill(history(SECONDS / 9000, "%", "h"), 0, 0)
    work = types.inner(stress, strain.differentiate("time")).integrate("time")
    assert work.to_units("J/m^3").item() == pytest.approx(200e6 * 0.01)


def test_an_axis_has_a_unit_or_leaves_the_result_without_one():
    bare = Scalar([0, 2], dims="t", coords={"t": [0, 1]}).quantify("mm")
    assert [verb("t").units for verb in (bare.differentiate, bare.integrate)] == [None, None]
    assert SQUARE.integrate(Scalar([10], dims="element").quantify("MPa")).units is None
    assert (history(NUMBERS, "MPa") * history(NUMBERS, "1").dequantify()["time"]).units == "MPa s"


def test_axes_of_dates_temperatures_and_unreadable_units():
    def along(labels):
        return Scalar([0, 6], dims="t", coords={"t": labels}).quantify("mm")

    days = along(np.array(["2020-01-01", "2020-01-03"], "datetime64[D]"))
    for unit in (None, "m", "D"):
        assert days.differentiate("t", datetime_unit=unit).to_units("mm/day").to_numpy() == pytest.approx(3)
    assert along(([20, 23], {"units": "°C"})).differentiate("t").to_units("mm/K").to_numpy() == pytest.approx(
        2
    )
    cycles = along(([0, 3], {"units": "cycles"}))
    assert cycles.interp(t=1).item() == 2
    assert cycles.differentiate("t").units == "mm/cycles"
    assert cycles.quantify(t="1").differentiate("t").units == "mm"


def test_coefficients_of_several_units_have_none():
    fit = history(NUMBERS, "MPa").polyfit("time", 1)
    assert (fit.to_numpy(), fit.units) == (pytest.approx(np.polyfit(SECONDS, NUMBERS, 1)), None)


def test_fields_state_and_convert_by_name():
    run = Fields(
        {
            "stress": history(NUMBERS, "ksi"),
            "load": Scalar(NUMBERS, dims="time"),
            "id": Scalar(7),
        }
    )
    stated = run.quantify(load="kN").to_units({"stress": "psi"}, time="h")
    assert [(2 * value).units for value in (*stated.values(), stated.time)] == ["psi", "kN", None, "h"]
    assert (stated.stress.to_numpy().tolist(), stated.coords["time"][-1]) == (list(1000 * NUMBERS), 2.5)
    assert stated.integrate("time").load.units == "kN h"
    assert (2 * stated.dequantify().stress).units is None
    both = neml2.concat([stated, stated.to_units(stress="ksi")], "case")
    assert_allclose(both.stress.isel(case=1), stated.stress)
    with pytest.raises(neml2.AxisError, match="The closest: 'stress'"):
        run.to_units(stres="MPa")
    with pytest.raises(UnitError, match="^field 'load'"):
        run.to_units(load="N")
    odd = run.assign(T=Scalar(20, attrs={"units": "C"}))
    with pytest.raises(UnitError, match="^field 'T'.*degC"):
        odd.to_units(T="K")
    assert odd.quantify(T="degC").to_units(T="K").T.item() == 293.15


SQUARE = Mesh([[0, 0], [2, 0], [2, 3], [0, 3]], {"quad4": [[0, 1, 2, 3]]})


@pytest.mark.parametrize("unit", ["mm", "m"])
def test_meshes_take_part_with_their_unit_of_length(unit):
    u = Vec.from_components(x=SQUARE.position.component("x")).quantify("µm")
    stress = Scalar([10], dims="element").quantify("MPa")
    mesh = SQUARE.quantify("mm").to_units(unit)
    assert mesh.volume.units == f"{unit}^2"
    assert mesh.integrate(stress).to_units("N").item() == pytest.approx(60)
    assert mesh.axisymmetric("y").integrate(stress).to_units("mJ").item() == pytest.approx(10 * np.pi * 4 * 3)
    gradient = mesh.gradient(u).component("xx")
    assert (gradient.item(), gradient.units) == (pytest.approx(1e-3), "1")
    assert [verb(stress).units for verb in (mesh.mean, mesh.to_nodes)] == ["MPa", "MPa"]
    point = Vec.fill(0.1, 0.1, 0).quantify("cm")
    assert mesh.probe(u, point).component("x").item() == pytest.approx(1)
    assert mesh.line(u, 0 * point, point, 2).component("x").to_numpy() == pytest.approx([0, 1])
    assert mesh.displaced(u).position.to_units("mm").component("x").max().item() == pytest.approx(2.002)


def test_position_stands_for_the_mesh_of_fields():
    run = Fields({"position": SQUARE.position}, mesh=SQUARE).quantify(position="mm").to_units(position="m")
    assert (run.mesh.volume.item(), run.mesh.volume.units) == (pytest.approx(6e-6), "m^2")
    assert_allclose(run.position, run.mesh.position)
    assert (2 * run.dequantify().mesh.volume).units is None
    assert SQUARE.quantify("mm") != SQUARE.quantify("m")
    with pytest.raises(UnitError, match="only the latter have a unit"):
        SQUARE.displaced(run.position)


def test_a_list_of_values_is_converted_wherever_it_gives_labels():
    times, parts = [Scalar(1).quantify("h"), Scalar(7200).quantify("s")], [Scalar(0), Scalar(60)]
    for value in (
        neml2.concat(parts, {"time": times}),
        Scalar([0, 60], dims="time", coords={"time": times}),
        Scalar([0, 60], dims="time").assign_coords(time=times),
    ):
        assert (value.coords["time"].tolist(), value["time"].units) == ([1, 2], "h")
    for labels in (times, neml2.concat(times, "time")):
        stated = Scalar([0, 60], dims="time", coords={"time": (labels, {"units": "min"})})
        assert stated.coords["time"].tolist() == [60, 120]
    with pytest.raises(UnitError, match="cannot meet 'h'"):
        neml2.concat(parts, {"time": [times[0], Scalar(2)]})


def test_isin_converts_a_list_of_values():
    strain = Scalar([2, 50, 200], dims="time").quantify("%")
    wanted = [Scalar(2).quantify("%"), Scalar(0.5).quantify("1")]
    assert strain.isin(wanted).to_numpy().tolist() == [True, True, False]
