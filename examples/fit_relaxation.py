"""Fit a viscoelastic model to stress relaxation by gradient descent.

The data come from a Prony series with two modes, held at three shear strains, plus 0.2% noise.
Writes fit_relaxation.nc to the current folder.
"""

import torch

import neml2
from neml2.types import SR2, Scalar, dev, exp, inner, log

SECONDS = torch.logspace(-2, 2.5, 60, dtype=torch.float64)
TIME = Scalar(SECONDS, dims="time", coords={"time": (SECONDS, {"units": "s"})})
STRAIN = Scalar([0.005, 0.01, 0.02], dims="specimen") * SR2.fill(0, 0, 0, 0, 0, 1)


def by_mode(numbers):
    """The modes are structure within each point, so they lie on a sub axis."""
    return Scalar(numbers, dims="mode", coords={"mode": ["fast", "slow"]}).retag(mode="sub")


def stress(long_term, moduli, times):
    shear_modulus = long_term + (moduli * exp(-TIME / times)).sum("mode")
    return 2 * shear_modulus * dev(STRAIN)


def measure():
    exact = stress(long_term=Scalar(400), moduli=by_mode([900, 500]), times=by_mode([0.2, 15]))
    noise = torch.randn(exact.batch_shape, generator=torch.Generator().manual_seed(0), dtype=exact.dtype)
    return exact * (1 + 0.002 * Scalar(noise, dims=("time", "specimen")))


def fit(measured, guess):
    # Logarithms keep the parameters positive and of like size.
    logarithms = neml2.Parameters({name: log(value) for name, value in guess.items()})
    optimizer = torch.optim.Adam(logarithms.parameters(), lr=0.05)
    for iteration in range(601):
        parameters = {name: exp(value) for name, value in logarithms.items()}
        error = stress(**parameters) - measured
        loss = (inner(error, error) / inner(measured, measured)).mean()
        if iteration % 100 == 0:
            print(f"iteration {iteration:3}: relative error {loss.item() ** 0.5:.2%}")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return {name: exp(value).detach() for name, value in logarithms.items()}


def main():
    measured = measure()
    guess = {"long_term": Scalar(1000), "moduli": by_mode([300, 300]), "times": by_mode([1, 5])}
    fitted = fit(measured, guess)
    for name, value in fitted.items():
        print(name, value.to_numpy().round(2))

    # How the stress at each time responds to each mode's relaxation time.
    sensitivity = neml2.jacobian(lambda times: stress(**{**fitted, "times": times}), fitted["times"])
    print("The sensitivity has the axes", sensitivity.dims)
    results = {"measured": measured, "model": stress(**fitted), "sensitivity": sensitivity}
    neml2.save("fit_relaxation.nc", fitted | results)


if __name__ == "__main__":
    main()
