"""Fit a viscoplastic model of Argonne's NEML2 to three tests, and find how well they determine it.

The tests are made up from the same model, with 1 MPa of noise. They differ in rate and length, and have gaps.
This needs `pip install neml2==3.1.0 torch==2.12.1`.
"""

from pathlib import Path

import neml2_named as named
import torch
from neml2_named.types import SR2, Scalar, exp, log, sqrt

import neml2

MODEL = named.lift(neml2.load_model(Path(__file__).with_name("viscoplasticity.i"), "model"))
NAMES = ["strength", "hardening", "viscosity"]


def by_parameter(numbers):
    """The parameters act together on every point, so they lie on a sub axis."""
    return Scalar(numbers, dims="parameter", coords={"parameter": NAMES}).retag(parameter="sub")


PLANTED = by_parameter([250, 4000, 150])


def simulate(parameters, tests):
    strain = tests.strain * SR2.fill(1, -0.5, -0.5)
    inputs = {name: parameters.sel(parameter=name) for name in NAMES} | {"strain": strain, "t": tests.time}
    return MODEL.run(inputs, along="step").stress.component("xx")


def measure():
    """Three tests on the axes `rate` and `step`. The shorter ones are padded with NaN."""
    curves = []
    for rate, steps in {0.001: 11, 0.1: 9, 1.0: 7}.items():
        strain = Scalar.arange(steps).named("step") * 0.002
        curves.append(named.Fields({"strain": strain, "time": strain / rate}).expand_dims(rate=[rate]))
    tests = named.concat(curves, "rate", join="outer")

    torch.manual_seed(0)
    noise, luck = [Scalar(draw(3, 11), dims=("rate", "step")) for draw in (torch.randn, torch.rand)]
    return tests.assign(stress=(simulate(PLANTED, tests) + noise).where(luck > 0.15).detach())


def residuals(logarithms, tests):
    """Logarithms keep the parameters positive and of like size."""
    return (simulate(exp(logarithms), tests) - tests.stress).where(tests.stress.notnull(), 0)


def calibrate(tests, guess):
    """Gauss-Newton steps. The matrix of the last one gives the covariance of the logarithms."""
    fit = named.Parameters(logarithms=log(guess))
    for iteration in range(10):
        fit.zero_grad()
        squares = (residuals(fit.logarithms, tests) ** 2).sum()
        (squares / 2).backward()
        slopes = named.jacobian(lambda logarithms: residuals(logarithms, tests), fit.logarithms).detach()
        normal = (slopes.rename(parameter_in="parameter") * slopes).sum(["rate", "step"])
        step = named.solve(normal, fit.logarithms.grad)
        print(
            f"iteration {iteration}: sum of squares {squares:.1f}, gradient {fit.logarithms.grad.to_numpy()}"
        )
        fit.logarithms -= step
        if abs(step).max() < 1e-3:
            variance = squares.detach() / (tests.stress.count() - len(NAMES))
            return exp(fit.logarithms).detach(), variance * normal.inv()
    raise RuntimeError("The fit has not converged.")


def main():
    fitted, covariance = calibrate(measure(), guess=by_parameter([200, 3000, 100]))
    error = fitted * sqrt(covariance.diagonal())
    print(named.Fields({"planted": PLANTED, "fitted": fitted, "standard error": error}).to_pandas())
    print("The covariance of the logarithms:", covariance.to_pandas(), sep="\n")
    return fitted, covariance


if __name__ == "__main__":
    main()
