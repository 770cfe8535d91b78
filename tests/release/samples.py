"""What the frozen files hold."""

import dataclasses
import math

import numpy as np
import torch

from neml2 import Fields, Mesh
from neml2._mesh import SideSet
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, Vec

TYPES = (Scalar, Vec, MillerIndex, R2, SR2, WR2, SSR4, MRP, Quaternion)


def counting(*shape):
    return torch.arange(math.prod(shape), dtype=torch.float64).reshape(shape) / 8


def values(steps=2):
    """One value of each type, with every role, labels and attrs."""
    options = {
        "k_ndim": 1,
        "sub_batch_ndim": 1,
        "coords": {"time": (range(steps), {"units": "s"}), "slip": ["a", "b"]},
        "attrs": {"units": "MPa", "long_name": "σ"},
    }
    dims = ("seed", "time", "slip")
    fixed = {cls.__name__: cls(counting(1, steps, 2, *cls.BASE_SHAPE), dims=dims, **options) for cls in TYPES}
    return fixed | {
        "Tensor": Tensor(counting(1, steps, 2, 6, 3), 1, dims=(*dims, "sr2", "vec_in"), **options)
    }


def doubled(fields):
    return {name: 2 * value for name, value in fields.items()}


def with_units():
    """Values whose unit is given in `attrs`, and by `quantify`. The release stored the two differently."""
    stress = SR2(counting(2, 6), dims="time", coords={"time": ([0, 4], {"units": "s"})})
    heat = Scalar([20, 30], dims="time", attrs={"units": "degC"})
    return {
        "stated": stress.assign_attrs(units="MPa", long_name="σ"),
        "quantified": stress.quantify("N/mm^2").assign_attrs(long_name="σ"),
        "stated_spread": heat.std("time"),
        "quantified_spread": heat.quantify("degC").std("time"),
        "unreadable": Scalar([1, 2], dims="time", attrs={"units": "cycles"}),
    }


def run_on_a_mesh():
    """Two bricks of 1 and 3 mm³, in two blocks, with fields in units of both of the release's kinds."""
    corners = [[x, y, z] for x in (0, 1, 4) for y, z in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    brick = torch.tensor([[0, 4, 5, 1, 3, 7, 6, 2]])
    mesh = Mesh(
        Vec(corners, dims="node", coords={"node": range(101, 113)}, attrs={"units": "mm"}),
        {"steel": ("hex8", brick), "copper": ("hex8", brick + 4)},
        element_ids=[20, 10],
        node_sets={"left": [0, 1, 2, 3]},
    )
    fields = {
        "stress": SR2(counting(2, 2, 6), dims=("time", "element"), attrs={"units": "MPa"}),
        "u": Vec(counting(2, 12, 3), dims=("time", "node")).quantify("µm"),
        "energy": Scalar(counting(2, 2), dims=("time", "element")).quantify("mJ/mm^3"),
        "spread": Scalar([[20, 30], [20, 40]], dims=("time", "x"), attrs={"units": "degC"}).std("x"),
    }
    run = Fields(fields, {"title": "two bricks"})
    run = run.assign_coords(time=([0.5, 4.0], {"units": "s"}), element=[20, 10], node=range(101, 113))
    return Fields(run, mesh=mesh)


def all_that_is_stored():
    """One of each class that a pickle may hold. The first release could not make them all."""
    run = run_on_a_mesh()
    sides = SideSet(1, "top", np.array([0, 1]), np.array([6, 6]))
    mesh = Mesh._of(dataclasses.replace(run.mesh._topology, side_sets=(sides,)), run.mesh._position)
    run = Fields(
        {name: value.drop_vars(["element", "node"], errors="ignore") for name, value in run.items()},
        mesh=mesh,
    )
    return values() | {"run": run, "picked": run.stress.isel(time=1)}
