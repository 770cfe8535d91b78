"""Fit a viscoelastic model to stress relaxation.

The data come from a Prony series with two modes, held at three shear strains, plus 0.2% noise.
Writes fit_relaxation.nc to the current folder.
"""

import torch

import neml2
from neml2.types import SR2, Scalar, dev, exp, norm

SECONDS = torch.logspace(-2, 2.5, 60, dtype=torch.float64)
TIME = Scalar(SECONDS, dims="time", coords={"time": (SECONDS, {"units": "s"})}).quantify("s")
STRAIN = Scalar([0.005, 0.01, 0.02], dims="specimen") * SR2.fill(0, 0, 0, 0, 0, 1)


def material(long_term, moduli, times):
    """The modes are structure within each point, so they lie on a sub axis."""
    modes = {"dims": "mode", "coords": {"mode": ["fast", "slow"]}}
    return {
        "long_term": Scalar(long_term).quantify("MPa"),
        "moduli": Scalar(moduli, **modes).retag(mode="sub").quantify("MPa"),
        "times": Scalar(times, **modes).retag(mode="sub").quantify("s"),
    }


def stress(long_term, moduli, times):
    shear_modulus = long_term + (moduli * exp(-TIME / times)).sum("mode")
    return 2 * shear_modulus * dev(STRAIN)


def measure():
    exact = stress(**material(400, moduli=[900, 500], times=[0.2, 15]))
    noise = torch.randn(exact.batch_shape, generator=torch.Generator().manual_seed(0), dtype=exact.dtype)
    return exact * (1 + 0.002 * Scalar(noise, dims=("time", "specimen")))


def main():
    measured = measure()
    result = neml2.fit(
        lambda p: (stress(**p) - measured) / norm(measured),  # since the noise grows with the stress
        start=material(1000, moduli=[300, 300], times=[1, 5]),
        bounds={"moduli": (0, None), "times": (0, None)},
    )
    print(result)

    # How the stress at each time responds to each mode's relaxation time.
    best = result.best
    sensitivity = neml2.jacobian(lambda times: stress(**best.assign(times=times)), best.times)
    print("The sensitivity has the axes", sensitivity.dims)
    curves = {"measured": measured, "model": stress(**best), "sensitivity": sensitivity}
    neml2.save("fit_relaxation.nc", {**result, **curves})


if __name__ == "__main__":
    main()
