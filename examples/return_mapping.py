"""A return-mapping stress update, solved by Newton's method, and its consistent tangent.

Von Mises plasticity with Voce hardening, at three temperatures at once, under tension with shear.
Writes return_mapping.nc to the current folder.
"""

import neml2
from neml2.types import SR2, SSR4, Scalar, dev, exp, norm, von_mises, where

BULK_MODULUS, SHEAR_MODULUS = 160e3, 75e3  # MPa
STIFFNESS = 3 * BULK_MODULUS * SSR4.identity_vol() + 2 * SHEAR_MODULUS * SSR4.identity_dev()
YIELD_STRESS = Scalar([300, 240, 150], dims="temperature", coords={"temperature": [300, 600, 900]})
SATURATION, HARDENING_RATE = 200.0, 150.0
STRAIN_RATE = SR2.fill(0.01, -0.004, -0.005, 0, 0, 0.003)


def flow_stress(plastic_strain):
    return YIELD_STRESS + SATURATION * (1 - exp(-HARDENING_RATE * plastic_strain))


def update(strain_step, old):
    """The state after a step of strain, and the derivative of its stress with respect to that step."""
    trial = old["stress"] + STIFFNESS @ strain_step
    yields = von_mises(trial) > flow_stress(old["plastic_strain"])

    def residual(new, strain_step):
        flow = new["plastic_strain"] - old["plastic_strain"]
        # At zero stress the quotient is NaN, which `where` keeps out of the value and its derivatives.
        direction = where(yields, 1.5 * dev(new["stress"]) / von_mises(new["stress"]), 0)
        overstress = von_mises(new["stress"]) - flow_stress(new["plastic_strain"])
        return {
            "elasticity": new["stress"] - old["stress"] - STIFFNESS @ (strain_step - flow * direction),
            "yield": where(yields, overstress, flow),
        }

    new = {"stress": trial, "plastic_strain": old["plastic_strain"]}
    for _ in range(20):
        r = residual(new, strain_step)
        J = neml2.jacobian(lambda new: residual(new, strain_step), new)  # J["yield"]["stress"], ...
        if all(norm(part).max() < 1e-9 for part in r.values()):
            break
        step = neml2.solve(J, r)
        new = {name: new[name] - step[name] for name in new}
    else:
        raise RuntimeError("Newton's method did not converge. Take smaller steps.")

    # The residual stays zero as the strain varies, so J d(new)/d(strain) = -d(residual)/d(strain).
    by_strain = neml2.jacobian(lambda strain_step: residual(new, strain_step), strain_step)
    return new, -neml2.solve(J, by_strain)["stress"]


def main():
    state = {"stress": SR2.zeros_like(YIELD_STRESS), "plastic_strain": Scalar.zeros_like(YIELD_STRESS)}
    with neml2.Recorder("return_mapping.nc", dim="time") as recorder:
        for step in range(1, 11):
            state, tangent = update(0.1 * STRAIN_RATE, state)
            recorder.append(step / 10, {**state, "tangent": tangent})

    with neml2.open_dataset("return_mapping.nc") as results:
        print("The consistent tangent has the axes", results["tangent"].dims)
        print(results["tangent"].sel(sr2="xy", sr2_in="xy").to_pandas().round())


if __name__ == "__main__":
    main()
