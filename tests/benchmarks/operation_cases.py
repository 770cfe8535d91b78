"""The benchmarked operations, as each library spells them, and their inputs."""

from typing import NamedTuple

import numpy as np
import torch


class Case(NamedTuple):
    """One expression per library; None where the library has no such operation."""

    named: str
    neml2: str | None
    torch: str
    xarray: str | None = None


SMALL = {
    "construct": Case(
        "SR2(raw, dims=('point',))", "SR2(raw)", "raw.view_as(raw)", "DataArray(array, dims=('point', 'c'))"
    ),
    "add": Case("a + b", "a + b", "a + b", "a + b"),
    "Scalar(sub) × SR2": Case("rate * a", "rate * a", "rate[..., None] * a[:, None]", "rate * a"),
    "sum": Case("rate.sum('slip')", "sum(rate.sub_batch)", "rate.sum(1)", "rate.sum('slip', skipna=False)"),
    "index": Case("a.isel(point=1)", "a.dynamic_batch[1]", "a[1]", "a.isel(point=1)"),
    "dev": Case("dev(a)", "dev(a)", "raw_dev(a)", "a - a.dot(unit) / 3 * unit"),
    "norm": Case("norm(a)", "norm(a)", "torch.linalg.vector_norm(a, dim=-1)", "np.sqrt(a.dot(a, dim='c'))"),
}
# Other spellings of the same work, and longer formulas. These stay out of the geometric mean.
SMALL_VARIANTS = {
    "add, no labels": Case("plain_a + plain_b", "a + b", "a + b"),
    "SR2 × SR2": Case("a * b", None, "a * b / WEIGHTS"),  # NEML2 multiplies the stored numbers
    "np.float64 × SR2": Case("two * a", "2.0 * a", "2.0 * a"),
    "float × SR2": Case("2.0 * a", "2.0 * a", "2.0 * a"),
    "sum, by position": Case("sum(rate.sub_batch)", "sum(rate.sub_batch)", "rate.sum(1)"),
    "index, by position": Case("a.dynamic_batch[1]", "a.dynamic_batch[1]", "a[1]"),
    "compose": Case("compose(p, q)", "compose(p, q)", "raw_compose(p, q)"),
    "R2 @ R2": Case("F @ R", "F @ R", "F @ R"),
    "SSR4 @ SR2": Case("C @ a", "C @ a", "(C @ a[..., None])[..., 0]"),
    "SSR4 @ SSR4": Case("C @ C", "C @ C", "C @ C"),
    "inv of R2": Case("inv(F)", "inv(F)", "torch.linalg.inv(F)"),
    "inv of SR2": Case("inv(a)", "inv(a)", "mandel(torch.linalg.inv(full(a)))"),
}
LARGE = {
    "dev": Case("dev(a)", "dev(a)", "raw_dev(a)", "a - a.dot(unit) / 3 * unit"),
    "von Mises": Case("von_mises(a)", "1.5**0.5 * norm(dev(a))", "1.5**0.5 * raw_dev(a).norm(dim=-1)"),
    "euler_rodrigues": Case("euler_rodrigues(p)", "euler_rodrigues(p)", "raw_matrix(p)"),
    "compose": Case("compose(p, q)", "compose(p, q)", "raw_compose(p, q)"),
    "rotate SR2": Case("rotate(a, R)", "rotate(a, R)", "mandel(R @ full(a) @ R.mT)"),
    "rotate SSR4": Case("rotate(C, R)", "rotate(C, R)", "(Q := raw_mandel_rotation(R)) @ C @ Q.mT"),
    "inv": Case("inv(F)", "inv(F)", "torch.linalg.inv(F)"),
    "det": Case("det(F)", "det(F)", "torch.linalg.det(F)"),
    "SSR4 @ SR2": Case("C @ a", "C @ a", "(C @ a[..., None])[..., 0]"),
}
PRINCIPAL = {
    "principal_values": Case("principal_values(a)", None, "torch.linalg.eigvalsh(matrices).flip(-1)"),
    "principal_values, repeated": Case(
        "principal_values(uniaxial)", None, "torch.linalg.eigvalsh(uniaxial_matrices).flip(-1)"
    ),
}

ROWS, COLUMNS = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
WEIGHTS = torch.tensor([1, 1, 1, 2, 2, 2], dtype=torch.float64).sqrt()
UNIT = torch.tensor([1, 1, 1, 0, 0, 0], dtype=torch.float64)


def full(a):
    return (a / WEIGHTS)[..., [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]


def mandel(matrix):
    return matrix[..., ROWS, COLUMNS] * WEIGHTS


def raw_dev(a):
    return a - a[..., :3].mean(-1, keepdim=True) * UNIT


def raw_matrix(p):
    eye = torch.eye(3, dtype=p.dtype)
    spin, s = torch.linalg.cross(eye[None], p[:, None]), p.square().sum(-1)[:, None, None]
    return eye + (8 * spin @ spin + 4 * (1 - s) * spin) / (1 + s) ** 2


def raw_compose(p, q):
    pp, qq, pq = ((x * y).sum(-1, keepdim=True) for x, y in [(p, p), (q, q), (p, q)])
    return ((1 - qq) * p + (1 - pp) * q + 2 * torch.linalg.cross(p, q)) / (1 + pp * qq - 2 * pq)


def raw_mandel_rotation(R):
    i, j = R[:, ROWS], R[:, COLUMNS]
    return (i[..., ROWS] * j[..., COLUMNS] + i[..., COLUMNS] * j[..., ROWS]) * WEIGHTS.outer(WEIGHTS) / 2


def inputs(library, points, separate_labels=False):
    """The names that one library's expressions use. Every library gets the same numbers."""
    generator = torch.Generator().manual_seed(0)

    def random(*base):
        return torch.randn(points, *base, dtype=torch.float64, generator=generator)

    p, axis = 0.15 * random(3), random(3)
    fields = {
        "a": ("SR2", random(6)),
        "b": ("SR2", random(6)),
        "uniaxial": ("SR2", mandel(axis[:, None] * axis[..., None])),
        "p": ("MRP", p),
        "q": ("MRP", 0.15 * random(3)),
        "R": ("R2", raw_matrix(p).contiguous()),
        "F": ("R2", torch.eye(3) + 0.1 * random(3, 3)),
        "C": ("SSR4", random(6, 6)),
    }
    rate, raw = random(12), fields["a"][1]
    if library == "torch":
        matrices = {"matrices": full(raw), "uniaxial_matrices": full(fields["uniaxial"][1])}
        return (
            globals()
            | matrices
            | {name: data for name, (_, data) in fields.items()}
            | {"rate": rate, "raw": raw}
        )
    coords = {"point": np.arange(points)}
    if library == "xarray":
        from xarray import DataArray

        names = {name: DataArray(fields[name][1].numpy(), coords, ("point", "c")) for name in "ab"}
        names["rate"] = DataArray(rate.numpy(), coords, ("point", "slip"))
        return names | {
            "unit": DataArray(UNIT.numpy(), dims="c"),
            "array": raw.numpy(),
            "DataArray": DataArray,
            "np": np,
        }

    from neml2 import types

    names = {name: getattr(types, name) for name in types.__all__} | {"raw": raw}
    if library == "neml2":
        return (
            names
            | {name: names[cls](data) for name, (cls, data) in fields.items()}
            | {"rate": types.Scalar(rate, 1)}
        )
    # Fields of one run share their labels, as they do when they are loaded from a file or computed.
    one = types.Scalar(torch.ones(points, dtype=torch.float64), dims="point", coords=coords)
    names |= {name: one * names[cls](data, dims="point") for name, (cls, data) in fields.items()}
    names["rate"] = one * types.Scalar(rate, 1, dims=("point", "slip"), coords={"slip": np.arange(12)})
    if separate_labels:
        names |= {name: names[name].assign_coords(coords) for name in [*fields, "rate"]}
    names["two"] = np.float64(2)
    return names | {f"plain_{name}": types.SR2(fields[name][1], dims="point") for name in "ab"}
