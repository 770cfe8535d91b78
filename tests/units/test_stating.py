"""Stating and converting units. One from `attrs`, as files give it, is like any other."""

import numpy as np
import pytest

import neml2
from neml2 import SR2, SSR4, AxisError, Scalar, UnitError, Vec, types


def stated(numbers, units):
    return Scalar(numbers, dims=("x",)[: np.ndim(numbers)], attrs={"units": units})


MUST_AGREE = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    ">": lambda a, b: a > b,
    "==": lambda a, b: a == b,
    "lt": types.lt,
    "where": lambda a, b: types.where(a > a.min(), a, b),
    "clamp": lambda a, b: types.clamp(a, 0, b),
    "table": lambda a, b: types.linear_interpolation(a.rename(x="y"), b, Scalar([1, 2], dims="x")),
    "cubic": lambda a, b: SSR4.cubic(a, b, a),
    "fill": lambda a, b: SR2.fill(a, b, 0),
    "from_components": lambda a, b: Vec.from_components(x=a, y=b),
    "vec_from_scalars": lambda a, b: types.vec_from_scalars(a, 0, b),
    "linspace": lambda a, b: types.linspace(a.sub_batch, b.sub_batch, 3),
    "set": lambda a, b: a.dynamic_batch.set(0, b.isel(x=1)),
    "allclose": lambda a, b: Scalar(types.allclose(a, b)),
    "equal": lambda a, b: Scalar(types.equal(a, b)),
}
each_operation = pytest.mark.parametrize("operation", MUST_AGREE.values(), ids=MUST_AGREE)


@each_operation
def test_operands_are_converted_to_the_first(operation):
    found = operation(stated([1, 2], "MPa"), stated([3e6, 5e6], "Pa"))
    expected = operation(Scalar([1, 2], dims="x"), Scalar([3, 5], dims="x"))
    np.testing.assert_allclose(found.to_numpy().astype(float), expected.to_numpy().astype(float))


@pytest.mark.parametrize("name", [name for name in MUST_AGREE if name != "equal"])
@pytest.mark.parametrize("pair", [("MPa", "s"), ("MPa", "widgets"), ("C", "K")], ids=str)
def test_other_dimensions_and_other_unreadable_text_are_refused(name, pair):
    with pytest.raises(UnitError, match="cannot be (converted|read)"):
        MUST_AGREE[name](stated([1, 2], pair[0]), stated([3, 5], pair[1]))


@each_operation
def test_unreadable_text_agrees_with_itself(operation):
    assert operation(stated([1, 2], "W/mK"), stated([3, 5], "W/mK")).units in (None, "W/mK")


def test_axes_in_two_units_are_converted_in_a_join_and_refused_in_arithmetic():
    seconds, same, minutes = [
        Scalar([1], dims="t", coords={"t": ([t], {"units": unit})})
        for t, unit in [(120, "s"), (120, "sec"), (3, "min")]
    ]
    assert (seconds + same).item() == 2
    with pytest.raises(AxisError, match="labels of axis 't'"):
        seconds + minutes
    for parts in ([seconds, minutes], [x.squeeze() for x in (seconds, minutes)]):
        assert neml2.concat(parts, "t").coords["t"].tolist() == [120, 180]
        runs = neml2.concat([{"x": part} for part in parts], "t")
        assert (runs.coords["t"].tolist(), runs["t"].units) == ([120, 180], "s")
    assert neml2.concat([seconds, seconds.to_units(t="min")], "run").sizes == {"run": 2, "t": 1}


def test_to_units_keeps_what_still_holds():
    attrs = {"units": "kN", "long_name": "load", "actual_range": [1, 2]}
    force = Scalar(np.array([1, 2]), dims="t", attrs=attrs).rename("force")
    force = force.assign_coords(t=([0, 90], {"units": "s"}), T=("t", [0, 100], {"units": "degC"}))
    result = force.to_units("N", t="min", T="K")
    assert (result.name, result.attrs) == ("force", {"units": "N", "long_name": "load"})
    assert result.to_numpy().tolist() == [1000, 2000]
    assert (result.coords["t"].tolist(), result["t"].units) == ([0, 1.5], "min")
    assert result.coords["T"].tolist() == [273.15, 373.15]


def test_integer_tensors_convert_as_physical_components():
    counts = SR2(np.array([0, 0, 0, 0, 0, 2]), packing="physical", attrs={"units": "MPa"})
    assert counts.to_units("kPa").component("xy").item() == pytest.approx(
        1000 * counts.component("xy").item()
    )


def test_a_spread_of_temperatures_converts_without_the_offset():
    celsius = stated([10, 30], "degC")
    assert celsius.mean().to_units("K").item() == 293.15
    assert celsius.std().to_units("K").item() == 10
    assert celsius.diff("x").max().to_units("degR").item() == 36


def test_a_lost_unit_is_not_taken_for_a_pure_number():
    scaled = 100 * stated(1, "%")
    for use in (lambda: scaled.to_units("%"), scaled.quantify):
        with pytest.raises(UnitError, match=r"quantify\("):
            use()


def test_another_unit_cannot_be_stated():
    stress = stated(1, "ksi")
    assert (stress.dequantify().quantify("MPa").item(), stated(1, "Nm").quantify("N m").units) == (1, "N m")
    for relabel in (
        lambda: stress.quantify("MPa"),
        lambda: stress.assign_attrs(units="MPa"),
        lambda: Scalar(stress, attrs={"units": "s"}),
    ):
        with pytest.raises(UnitError, match="to_units"):
            relabel()
    assert (2 * Scalar(stress.assign_attrs(long_name="load"), attrs={"a": 1})).units == "ksi"


def test_converted_labels_meet_round_ones():
    hours, seconds = [
        Scalar([1, 2, 3], dims="t", coords={"t": t})
        for t in (([0, 0.1, 1.1], {"units": "h"}), ([0, 360, 3960], {"units": "s"}))
    ]
    assert (
        (hours.to_units(t="s") - seconds).sum().item() == (hours - seconds.to_units(t="h")).sum().item() == 0
    )
    assert seconds.interp(t=hours.to_xarray().t[:2]).to_numpy() == pytest.approx([1, 2])
