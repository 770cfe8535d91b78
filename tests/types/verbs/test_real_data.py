"""Everyday questions about solver output, each asked in one expression and checked against numpy."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neml2.types import SR2, Scalar, inner, von_mises


def full(mandel):
    xx, yy, zz, yz, xz, xy = np.moveaxis(mandel / np.sqrt([1, 1, 1, 2, 2, 2]), -1, 0)
    return np.stack([xx, xy, xz, xy, yy, yz, xz, yz, zz], -1).reshape(*mandel.shape[:-1], 3, 3)


def mises(mandel):
    a = full(mandel)
    s = a - np.trace(a, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) / 3
    return np.sqrt(1.5 * (s * s).sum((-2, -1)))


@pytest.fixture(scope="module")
def run(shared_data):
    raw = dict(np.load(shared_data / "neml2" / "polycrystal.npz"))
    coords = {"time": raw["time"]}
    return SimpleNamespace(
        raw=raw,
        stress=SR2(raw["stress"], packing="mandel", dims=("time", "grain"), coords=coords),
        slip_rate=Scalar(raw["slip_rate"], 1, dims=("time", "grain", "slip"), coords=coords),
        volume=Scalar(raw["volume_fraction"], dims="grain"),
    )


@pytest.fixture(scope="module")
def cycle(shared_data):
    raw = dict(np.load(shared_data / "neml2" / "viscoplastic.npz"))
    dims = ("step", "point")
    stress, strain = [SR2(raw[name], dims=dims, packing="mandel") for name in ("stress", "strain")]
    return SimpleNamespace(raw=raw, stress=stress, strain=strain, time=Scalar(raw["time"], dims=dims))


def test_volume_weighted_mean_stress_at_a_time(run):
    mean = run.stress.sel(time=0.5).mean("grain", weights=run.volume)
    expected = run.raw["volume_fraction"] @ run.raw["stress"][-1]
    assert_allclose(mean.data, expected)
    assert_allclose(mean.component("xy").item(), full(expected)[0, 1])
    assert_allclose(von_mises(mean).item(), 215.7444473)


def test_accumulated_slip_and_the_most_active_system(run):
    slip = abs(run.slip_rate).integrate("time")
    expected = np.trapezoid(abs(run.raw["slip_rate"]), run.raw["time"], axis=0)
    assert (slip.dims, slip.roles) == (("grain", "slip"), ("batch", "sub"))
    assert_allclose(slip.data, expected)
    assert_array_equal(slip.argmax("slip"), expected.argmax(1))
    assert slip.argmax("slip").isel(grain=3).item() == 5


def test_each_grains_time_of_peak_stress_and_the_stress_then(run):
    peak, steps = von_mises(run.stress).idxmax("time"), mises(run.raw["stress"]).argmax(0)
    assert_array_equal(peak, run.raw["time"][steps])
    assert_array_equal(run.stress.sel(time=peak).data, run.raw["stress"][steps, np.arange(8)])


def test_stress_resampled_onto_new_times(run):
    times = np.linspace(0, 0.5, 7)
    expected = np.apply_along_axis(lambda row: np.interp(times, run.raw["time"], row), 0, run.raw["stress"])
    assert_allclose(run.stress.interp(time=times).data, expected, atol=1e-12)


def test_mean_stress_per_phase(run):
    phase = np.array(list("abbabbab"))
    means = run.stress.groupby({"phase": ("grain", phase)}).mean(weights=run.volume)
    for name in "ab":
        inside = phase == name
        expected = np.average(run.raw["stress"][:, inside], 1, run.raw["volume_fraction"][inside])
        assert_allclose(means.sel(phase=name).data, expected)


def test_work_per_point(cycle):
    stress, strain, time = cycle.stress, cycle.strain, cycle.time
    work = inner(stress, strain.differentiate("step", over=time)).integrate("step", over=time)
    assert work.dims == ("point",)
    for point, t in enumerate(cycle.raw["time"].T):
        rate = np.gradient(full(cycle.raw["strain"][:, point]), t, axis=0)
        power = (full(cycle.raw["stress"][:, point]) * rate).sum((1, 2))
        assert_allclose(work.isel(point=point).item(), np.trapezoid(power, t))


def test_histories_of_different_duration_resampled_onto_one_clock(cycle):
    times = np.array([0.25, 1.0, 7.5, 2000.0])
    clock = Scalar(times, dims="time", coords={"time": times})
    found = cycle.stress.interp(step=clock, over=cycle.time, fill_value=np.nan).component("xy")
    for point, t in enumerate(cycle.raw["time"].T):
        expected = np.interp(times, t, full(cycle.raw["stress"])[:, point, 0, 1], right=np.nan)
        assert_allclose(found.isel(point=point), expected)
