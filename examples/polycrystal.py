"""Stretch a copper polycrystal, look at the result by name, and save it as NetCDF.

The model is Taylor's: every grain follows the same deformation rate. A grain is cubic-elastic, slips on the
twelve {111}<110> systems by a power law, hardens by Voce's law and turns as it slips. Units are MPa and s.
"""

import numpy as np
import torch

import neml2
from neml2.crystal import Lattice
from neml2.types import (
    MRP,
    SR2,
    SSR4,
    Scalar,
    compose,
    exp_map,
    inner,
    inverse,
    outer,
    rotate,
    skew,
    sym,
    von_mises,
)

SYSTEMS = Lattice("fcc").slip_systems()
STIFFNESS = SSR4.cubic(168e3, 121e3, 75e3)
DEFORMATION_RATE = SR2.from_components(xx=0.1, yy=-0.05, zz=-0.05, xy=0.02)
REFERENCE_RATE, EXPONENT = 0.2, 8
INITIAL_STRENGTH, SATURATED_STRENGTH, HARDENING_SLOPE = 50.0, 110.0, 500.0


def simulate(orientation, times, substeps=80):
    """Integrate by forward Euler in each grain's crystal frame. Returns fields on a new axis, time."""
    dyad = outer(SYSTEMS.direction, SYSTEMS.normal)
    schmid, slip_spin = sym(dyad), skew(dyad)
    elastic_strain = SR2.zeros_like(orientation)
    strength = Scalar.zeros_like(orientation) + INITIAL_STRENGTH
    dt = (times[1] - times[0]) / substeps
    history = {"stress": [], "orientation": [], "slip_rate": []}

    for step in range((len(times) - 1) * substeps + 1):
        stress = STIFFNESS @ elastic_strain
        # The stress is per grain and the Schmid tensor per system; their product is per grain and system.
        ratio = inner(stress, schmid) / strength
        slip_rate = REFERENCE_RATE * ratio * abs(ratio) ** (EXPONENT - 1)
        if step % substeps == 0:
            history["stress"].append(rotate(stress, orientation).assign_attrs(units="MPa"))
            history["orientation"].append(orientation)
            history["slip_rate"].append(slip_rate.assign_attrs(units="1/s"))

        plastic_rate = (slip_rate * schmid).sum("slip")
        elastic_strain += dt * (rotate(DEFORMATION_RATE, inverse(orientation)) - plastic_rate)
        strength += dt * HARDENING_SLOPE * (1 - strength / SATURATED_STRENGTH) * abs(slip_rate).sum("slip")
        orientation = compose(orientation, exp_map(-dt * (slip_rate * slip_spin).sum("slip")))

    time = (times, {"units": "s"})
    return {name: neml2.concat(steps, "time").assign_coords(time=time) for name, steps in history.items()}


def main():
    torch.manual_seed(0)
    grains = {"grain": range(1, 9)}
    orientation = MRP.rand(8).named("grain").assign_coords(grains)
    volume = Scalar([3, 1, 4, 1, 5, 9, 2, 6], dims="grain", coords=grains)

    fields = simulate(orientation, times=np.arange(41) / 80)
    stress, slip_rate = fields["stress"], fields["slip_rate"]
    print(stress, slip_rate, sep="\n\n")

    mean_stress = stress.mean("grain", weights=volume)
    print("\nVolume-averaged stress, MPa:")
    print(mean_stress.sel(time=[0.1, 0.3, 0.5]).to_pandas().round(1))

    slip = abs(slip_rate).integrate("time")
    print("\nEach grain at the end:")
    summary = {
        "von_mises": von_mises(stress.sel(time=0.5)),
        "total_slip": slip.sum("slip"),
        "largest_slip": slip.max("slip"),
    }
    print(neml2.to_xarray(summary).to_pandas().round(3))

    neml2.save("polycrystal.nc", fields | {"volume": volume})
    print("\nWrote polycrystal.nc, which holds", ", ".join(neml2.load("polycrystal.nc")))


if __name__ == "__main__":
    main()
