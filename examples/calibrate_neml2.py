"""Fit a viscoplastic model of Argonne's NEML2 to three tests at once, and find how well they determine it.

The tests are made up from the same model, with 1 MPa of noise. They differ in their rates, lengths and units,
and have gaps. This needs `pip install neml2==3.1.0 torch==2.12.1`.
"""

import tempfile
from pathlib import Path

import neml2_named as named
import torch
from neml2_named.types import SR2, Scalar

import neml2

MODEL = named.lift(
    neml2.load_model(Path(__file__).with_name("viscoplasticity.i"), "model"),
    units={"t": "s", "stress": "MPa"},
)
# The first three are inputs of the model. Young's modulus is a parameter, which the input file sets.
PLANTED = {"strength": 250, "hardening": 4000, "viscosity": 150, "hooke.E": 180e3}
START = {"strength": 200, "hardening": 3000, "viscosity": 100, "hooke.E": 200e3}
TESTS = {  # the strain rate, the number of steps, and the units in which the machine writes
    "slow": (0.001, 5, {"time": "min", "strain": "%", "stress": "ksi"}),
    "medium": (0.1, 5, {"time": "s", "strain": "1", "stress": "MPa"}),
    "fast": (1.0, 4, {"time": "ms", "strain": "%", "stress": "GPa"}),
}


def simulate(parameters, tests):
    loading = {"strain": tests.strain * SR2.fill(1, -0.5, -0.5), "t": tests.time}
    return MODEL.run({**loading, **parameters}, along="step").stress.component("xx")


def write_tests(folder):
    torch.manual_seed(0)
    for name, (rate, steps, units) in TESTS.items():
        strain = Scalar.arange(steps).named("step") ** 2 * 0.001
        test = named.Fields({"time": (strain / Scalar(rate)).quantify("s"), "strain": strain.quantify("1")})
        noise, luck = [Scalar(draw(steps), dims="step") for draw in (torch.randn, torch.rand)]
        test["stress"] = (simulate(PLANTED, test) + noise.quantify("MPa")).where(luck > 0.15)
        named.save(folder / f"{name}.csv", test.to_units(units).swap_dims(step="time"))


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_tests(Path(folder))
        tests = named.read(f"{folder}/*.csv", along="test", join="pad").to_units(stress="MPa")

    result = named.fit(lambda p: simulate(p, tests) - tests.stress, START)
    print(result, result.correlation.to_pandas().round(2), sep="\n\n")
    return result


if __name__ == "__main__":
    main()
