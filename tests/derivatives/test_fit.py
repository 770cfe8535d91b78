import math
import pickle
import warnings

import numpy as np
import pytest
import torch
from scipy.optimize import curve_fit
from scipy.spatial.transform import Rotation

import neml2
from neml2 import MRP, SR2, SSR4, AxisError, Quaternion, Scalar, UnitError, Vec, fit
from neml2.types import atan2, clamp, cos, exp, log, rotate, sin, sqrt

X = np.linspace(0, 0.2, 41)
NOISE = np.random.default_rng(0).normal(size=41)
VOCE = 250 + 100 * (1 - np.exp(-20 * X)) + NOISE


def points(numbers):
    return Scalar(numbers, dims="point")


def voce(x, strength, gain, rate, exp=np.exp):
    return strength + gain * (1 - exp(-rate * x))


def voce_residuals(p, measured=VOCE):
    return voce(points(X), **p, exp=exp) - points(measured)


def numbers(fields):
    return np.concatenate([value.to_numpy().ravel() for value in fields.values()])


def assert_agrees(result, best, covariance):
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose((numbers(result.best) - best) / errors, 0, atol=2e-3)
    np.testing.assert_allclose(numbers(result.errors), errors, rtol=1e-3)
    np.testing.assert_allclose(
        result.correlation.to_numpy(), covariance / np.outer(errors, errors), atol=1e-3
    )


def undetermined(*arguments):
    with pytest.warns(UserWarning, match="the data do not determine") as caught:
        result = fit(*arguments)
    assert ", ".join(result.undetermined[:3]) in str(caught[0].message)
    return result


@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_parameters_from_1e_minus_9_to_1e11_agree_with_curve_fit(size):
    def strain(stress, modulus, creep, exponent):
        return stress / modulus + creep * (stress / 1e7) ** exponent

    stress = np.linspace(1e7, 3e8, 41)
    measured = strain(stress, 2e11, 1e-9, 4.2) + 1e-5 * NOISE
    start = {"modulus": 1e11, "creep": 5e-9, "exponent": 3}
    result = fit(lambda p: size * (strain(points(stress), **p) - points(measured)), start)
    assert_agrees(result, *curve_fit(strain, stress, measured, [2e11, 1e-9, 4.2], xtol=1e-14, ftol=1e-14))


@pytest.mark.parametrize(
    "start", [(200, 80, 10), (0, 0, 0), (1, 1, 1), (1e-12, 1e-12, 1), (1e9, 1e9, 5), (200, 80, 1e6)], ids=str
)
def test_poor_starts_reach_the_minimum(start):
    result = fit(voce_residuals, dict(zip(["strength", "gain", "rate"], start, strict=True)))
    assert_agrees(result, *curve_fit(voce, X, VOCE, [250, 100, 20]))


def test_exact_data_give_their_parameters_also_where_one_is_zero():
    result = fit(lambda p: voce_residuals(p, voce(X, 0, 100, 20)), {"strength": 9, "gain": 50, "rate": 3})
    np.testing.assert_allclose(numbers(result.best), [0, 100, 20], atol=1e-9)
    assert fit(lambda p: p.a * points(X), {"a": 3}).best.a.item() == pytest.approx(0, abs=1e-14)


def test_a_yield_stress_above_all_the_data_comes_down():
    def bilinear(x, modulus, strength, hardening, least=np.minimum):
        return least(modulus * x, strength + hardening * x)

    def residuals(p):
        return bilinear(points(X), **p, least=lambda a, b: clamp(a, hi=b)) - points(measured)

    measured = bilinear(X, 5000, 250, 300) + NOISE
    result = fit(residuals, {"modulus": 4000, "strength": 5000, "hardening": 100})
    assert_agrees(result, *curve_fit(bilinear, X, measured, [5000, 250, 300]))

    measured = 5000 * X + NOISE
    result = undetermined(residuals, {"modulus": 4000, "strength": 5000, "hardening": 100})
    assert result.undetermined == ["strength", "hardening"]
    assert result.best.modulus.item() == pytest.approx(X @ measured / (X @ X))


def test_gaps_may_enter_products_and_masked_entries_do_not_count():
    measured, has = np.where(NOISE > 1, np.nan, VOCE), NOISE <= 1
    expected = curve_fit(voce, X[has], VOCE[has], [250, 100, 20], sigma=VOCE[has])
    start = {"strength": 200, "gain": 80, "rate": 10}
    assert_agrees(fit(lambda p: voce_residuals(p, measured) / points(measured), start), *expected)
    assert_agrees(fit(lambda p: (voce_residuals(p) / points(VOCE)).where(points(has), 0), start), *expected)


def test_a_slope_of_zero_times_infinity_is_no_fault():
    measured = 500 * (X / 0.1) ** 0.3 + NOISE
    result = fit(lambda p: 500 * (points(X) / p.e0) ** p.n - points(measured), {"e0": 1, "n": 0.5})
    assert_agrees(result, *curve_fit(lambda x, e0, n: 500 * (x / e0) ** n, X, measured, [0.1, 0.3]))


@pytest.mark.parametrize("function", [log, sqrt, lambda x: x**0.5])
def test_a_model_that_is_nan_beside_gaps_raises(function):
    measured = points(np.where(X > 0.1, np.nan, VOCE)).assign_coords(point=range(100, 141))
    with pytest.raises(FloatingPointError, match="at point=100 is nan.*at the start"):
        fit(lambda p: p.a * function(points(X) - p.origin) - measured, {"a": 1, "origin": 0.001})


def test_a_fit_that_runs_into_nan_raises_and_one_that_steps_over_it_does_not():
    with pytest.raises(RuntimeError, match="not converged.* is nan"):
        fit(lambda p: (p.a + 0 * sqrt(300 - p.a)) - points(VOCE), {"a": 1})
    assert fit(lambda p: log(p.a) - points(NOISE - 9), {"a": 50}).best.a.item() == pytest.approx(
        np.exp(NOISE.mean() - 9)
    )


def test_a_parameter_that_loses_its_derivative_does_not_stay_at_its_start():
    with pytest.raises(RuntimeError, match="with respect to a does not match"):
        fit(lambda p: p.a.item() * points(X) + p.b - points(VOCE), {"a": 1, "b": 0})


@pytest.mark.parametrize("bounds", [None, {"a": (0, None)}])
def test_a_derivative_that_is_lost_in_one_term_gives_no_errors(bounds):
    def residuals(p, plain=lambda a: a):
        return p.a * points(X) + plain(p.a) * points(X**2) + p.b - points(measured)

    measured, start = 50 * (X + X**2) + NOISE, {"a": 1, "b": 0}
    assert_agrees(fit(residuals, start, bounds), *np.polyfit(X + X**2, measured, 1, cov=True))
    with pytest.raises(RuntimeError, match="with respect to a does not match"):
        fit(lambda p: residuals(p, Scalar.item), start, bounds)


def test_a_wrong_slope_does_not_pass_for_convergence():
    with pytest.raises(RuntimeError, match="not converged. It ended at a = "):
        fit(lambda p: 2 * p.a.detach() - p.a - points(VOCE), {"a": 1})


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("start", [0, 1])
def test_factors_of_one_product_are_named_and_the_rest_keep_their_errors(dtype, noise, start):
    measured, x = 3 + 700 * X + noise * NOISE, points(X).to(dtype)
    result = undetermined(
        lambda p: p.a * x * p.b + p.c - points(measured), {"a": start, "b": 3 * start, "c": 1, "unused": 2}
    )
    assert result.undetermined == ["a", "b", "unused"]
    (slope, offset), covariance = np.polyfit(X, measured, 1, cov=True)
    assert ((result.best.a * result.best.b).item(), result.best.c.item()) == pytest.approx(
        (slope, offset), 1e-3
    )
    np.testing.assert_allclose(
        numbers(result.errors), [np.inf, np.inf, covariance[1, 1] ** 0.5, np.inf], 1e-3, 1e-5
    )
    assert "not determined" in repr(result).splitlines()[2]


def test_float32_data_and_starts():
    x, measured = points(X).to(torch.float32), points(VOCE).to(torch.float32)
    start = {
        name: Scalar(number).to(torch.float32) for name, number in [("strength", 9), ("gain", 9), ("rate", 9)]
    }
    result = fit(lambda p: voce(x, **p, exp=exp) - measured, start)
    best, covariance = curve_fit(voce, X, VOCE, [250, 100, 20])
    np.testing.assert_allclose(numbers(result.best), best, rtol=1e-4)
    np.testing.assert_allclose(numbers(result.errors), np.diag(covariance) ** 0.5, rtol=1e-3)


@pytest.mark.parametrize("level", [0, 1e4])
def test_float32_does_not_hold_a_parameter_at_zero(level):
    x, measured = points(X).to(torch.float32), points(VOCE + level).to(torch.float32)
    result = fit(lambda p: p.a * x + level + p.b - measured, {"a": 1, "b": 0})
    assert_agrees(result, *np.polyfit(X, VOCE, 1, cov=True))


def test_a_line_far_from_the_origin_is_still_determined():
    result = fit(lambda p: p.a * points(1e6 + X) + p.b - points(VOCE), {"a": 0, "b": 0})
    (slope, _), covariance = np.polyfit(X, VOCE, 1, cov=True)
    assert (result.best.a.item(), result.errors.a.item()) == pytest.approx(
        (slope, covariance[0, 0] ** 0.5), 1e-4
    )


def test_a_rate_beyond_saturation_is_not_determined():
    measured = np.where(X > 0, 350 + NOISE + 3 * (X[1] == X), 250)
    result = undetermined(lambda p: voce_residuals(p, measured), {"strength": 200, "gain": 80, "rate": 10})
    assert result.undetermined == ["rate"]
    assert result.best.gain.item() == pytest.approx(measured[1:].mean() - 250)


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_data_give_no_errors(count):
    x, y = points([1, 2][:count]), points([5, 7][:count])
    result = undetermined(lambda p: p.a * x + p.b - y, {"a": 1, "b": 1})
    assert numbers(result.errors).tolist() == [math.inf] * 2
    assert (result.best.a + result.best.b).item() == pytest.approx(5)


@pytest.mark.parametrize("gain", [0, 50, 90])
def test_bounds_from_inside_and_from_on_them(gain):
    result = fit(
        voce_residuals, {"strength": 200, "gain": gain, "rate": 10}, {"gain": (0, 90), "rate": (0, None)}
    )
    assert_agrees(
        result, *curve_fit(voce, X, VOCE, [250, 80, 20], bounds=([0, 0, 0], [1e3, 90, 1e3]), ftol=1e-14)
    )
    assert repr(result).splitlines()[3].endswith("on its upper bound")


def test_held_parameters():
    start = neml2.Parameters(strength=250, gain=80, rate=10)
    start.strength.requires_grad_(False)
    best, covariance = curve_fit(lambda x, gain, rate: voce(x, 250, gain, rate), X, VOCE, [100, 20])
    for result in fit(voce_residuals, start), fit(voce_residuals, dict(start), {"strength": (250, 250)}):
        np.testing.assert_allclose(numbers(result.best), [250, *best], rtol=1e-5)
        np.testing.assert_allclose(numbers(result.errors), [0, *np.diag(covariance) ** 0.5], rtol=1e-3)
        assert result.correlation.coords["parameter"].tolist() == ["gain", "rate"]
    assert start.gain.item() == 80


def test_units_of_parameters_bounds_and_residuals():
    hot, cold = points(VOCE[:20]).quantify("MPa"), points(1e3 * VOCE[20:]).quantify("kPa")
    start = {"s": Scalar(1).quantify("GPa")}

    def residuals(p):
        return {"hot": hot - p.s, "cold": cold - p.s}

    result = fit(residuals, start)
    assert (result.best.s.units, result.errors.s.units) == ("GPa", "GPa")
    assert_agrees(result, [VOCE.mean() / 1e3], np.array([[VOCE.var(ddof=1) / 41e6]]))
    assert fit(residuals, start, {"s": (Scalar(400).quantify("MPa"), 2)}).best.s.item() == pytest.approx(0.4)
    for other in points(X).quantify("mm"), points(X):
        with pytest.raises(UnitError, match="cannot be added. Divide each by its uncertainty"):
            fit(lambda p, other=other: {"stress": hot - p.s, "stretch": other}, start)

    result = fit(lambda p: p.T - points(VOCE).quantify("degC"), {"T": Scalar(0).quantify("degC")})
    assert result.errors["T"].to_units("K").item() == pytest.approx(VOCE.std(ddof=1) / 41**0.5)


def test_tensors_go_by_their_physical_components():
    samples = np.random.default_rng(1).normal(size=(9, 6)) + np.arange(6)
    measured = SR2(samples, dims="sample", packing="physical")
    result = fit(lambda p: p.stress - measured, {"stress": SR2.zeros()})
    assert_agrees(result, samples.mean(0), np.eye(6) * samples.var(0, ddof=1).mean() / 9)
    assert result.correlation.coords["parameter"][-1] == "stress[sr2='xy']"
    bounded = fit(lambda p: p.stress - measured, {"stress": SR2.zeros()}, {"stress": (None, 3.5)})
    np.testing.assert_allclose(bounded.best.stress.to_numpy(), samples.mean(0).clip(max=3.5), atol=1e-6)


def test_a_stiffness_is_determined_only_where_it_was_tested():
    strain = points(X) * SR2.fill(0, 0, 0, 0, 0, 1)
    measured = SSR4.isotropic(E=200, nu=0.25) @ strain
    result = undetermined(lambda p: p.C @ strain - measured, {"C": SSR4.zeros()})
    assert np.isfinite(result.errors.C.to_numpy()).tolist() == [[False] * 5 + [True]] * 6
    assert result.best.C.component("xy", "xy").item() == pytest.approx(80)


@pytest.mark.parametrize("angle", [0.3, 2.0, 3.1])
@pytest.mark.parametrize("cls", [MRP, Quaternion])
def test_rotations_agree_with_kabsch(cls, angle):
    generator = np.random.default_rng(2)
    before = generator.normal(size=(30, 3))
    after = Rotation.from_rotvec(angle * np.array([0.6, 0, 0.8])).apply(before) + generator.normal(
        0, 0.01, (30, 3)
    )
    result = fit(
        lambda p: rotate(Vec(before, dims="pole"), p.R) - Vec(after, dims="pole"), {"R": cls.identity()}
    )
    expected, misfit, sensitivity = Rotation.align_vectors(after, before, return_sensitivity=True)
    np.testing.assert_allclose(
        rotate(Vec(before), result.best.R).to_numpy(), expected.apply(before), atol=1e-6
    )
    if cls is Quaternion:  # which moves half as far as the angle
        assert np.linalg.norm(result.best.R.to_numpy()) == pytest.approx(1)
        spread = misfit * (np.trace(sensitivity) / 87) ** 0.5 / 2
        assert np.linalg.norm(result.errors.R.to_numpy()) == pytest.approx(spread, rel=0.01)


def test_the_orientation_of_an_isotropic_body_is_not_determined():
    strain = points(X) * SR2.fill(1, 2, 3, 4, 5, 6)
    measured = SSR4.isotropic(E=200, nu=0.3) @ strain + points(NOISE) * SR2.ones()

    def residuals(p):
        return rotate(SSR4.isotropic(E=p.E, nu=0.3), p.R) @ strain - measured

    for start in MRP.identity(), MRP.fill(0.1, 0.2, 0.3):
        result = undetermined(residuals, {"E": 100, "R": start})
        assert result.errors.R.to_numpy().tolist() == [math.inf] * 3
        assert result.best.E.item() == pytest.approx(200, abs=3 * result.errors.E.item())


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_the_result_is_labelled_and_can_be_kept(tmp_path, suffix):
    level = Scalar([1, 1], dims="metal", coords={"metal": ["Fe", "Al"]}).quantify("MPa")
    measured = (Scalar([2, 3], dims="metal") + points(NOISE)).quantify("MPa")
    result = fit(lambda p: p["a.b"] - measured, {"a.b": level})
    assert repr(result).splitlines()[3].split()[::3] == ["a.b[metal='Al']", "MPa"]
    with warnings.catch_warnings(action="ignore"):
        neml2.save(tmp_path / f"fit.{suffix}", result)
    for kept in neml2.read(tmp_path / f"fit.{suffix}"), pickle.loads(pickle.dumps(result)):
        neml2.testing.assert_allclose(
            kept["best/a.b"].sel(metal="Al"), Scalar(3 + NOISE.mean()).quantify("MPa")
        )
        neml2.testing.assert_allclose(kept["errors/a.b"], result.errors["a.b"])
        neml2.testing.assert_allclose(kept["correlation"], result.correlation)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ([[1]], TypeError, "mappings by name"),
        ([{}], ValueError, "no parameter"),
        ([{"a": "1"}], TypeError, "parameter 'a'"),
        ([{"a": math.nan}], ValueError, "a starts at nan"),
        ([{"a": 1}, {"a": (2, 3)}], ValueError, "a starts at 1.*2 and 3"),
        ([{"a": 1}, {"A": (0, 3)}], KeyError, "The closest: 'a'"),
        ([{"a": 1}, {"a": 0}], TypeError, "bounds of 'a': give a pair"),
        ([{"a": 1}, {"a": (points([0, 0]), None)}], AxisError, "axes or components"),
        ([{"a": Quaternion.identity()}, {"a": (0, 1)}], TypeError, "takes none"),
    ],
)
def test_mistakes(arguments, error, text):
    with pytest.raises(error, match=text):
        fit(lambda p: p.a - points(X), *arguments)


def test_residuals_that_are_none():
    with pytest.raises(ValueError, match="every residual is NaN"):
        fit(lambda p: p.a - points(X * np.nan), {"a": 1})
    with pytest.raises(TypeError, match="is of torch.bool"):
        fit(lambda p: p.a > points(X), {"a": 1})


def test_image_correlation_gives_the_elastic_constants_and_the_rigid_motion(shared_data):
    table = neml2.read(shared_data / "fields" / "dic.csv")
    table = table.where(table.sigma > 0)
    pull, hole = Scalar(100).quantify("MPa"), Scalar(1).quantify("mm")
    r, angle = sqrt(table.X**2 + table.Y**2) / hole, atan2(table.Y, table.X)

    def residuals(p):
        size, kappa = pull * hole * (1 + p.nu) / (4 * p.E), (3 - p.nu) / (1 + p.nu)
        u = (r + 2 / r) * (kappa + 1) * cos(angle) + 2 * (1 / r - 1 / r**3) * cos(3 * angle)
        v = (r * (kappa - 3) + 2 / r * (1 - kappa)) * sin(angle) + 2 * (1 / r - 1 / r**3) * sin(3 * angle)
        model = {"U": p.u - p.turn * table.Y + size * u, "V": p.v + p.turn * table.X + size * v}
        return table[["U", "V"]] - model

    start = {"E": Scalar(100_000).quantify("MPa"), "nu": 0.25, "u": 0 * hole, "v": 0 * hole, "turn": 0}
    result = fit(residuals, start)
    np.testing.assert_allclose(numbers(result.best), [70_000, 0.33, 0.01, -0.004, 2e-4], rtol=0.005)
    assert "2,886 residuals" in repr(result)
