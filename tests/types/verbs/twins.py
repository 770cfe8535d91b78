"""A value and a DataArray built apart from each other around the same physical components."""

import numpy as np
import torch
import xarray as xr

from neml2.types import R2, SR2, SSR4, Scalar, Tensor, Vec

SYM = np.array([1, 1, 1, 2**0.5, 2**0.5, 2**0.5])
BASES = {  # names and Mandel weights
    Scalar: ((), np.ones(())),
    Vec: (("vec",), np.ones(3)),
    R2: (("r2_i", "r2_j"), np.ones((3, 3))),
    SR2: (("sr2",), SYM),
    SSR4: (("ssr4_i", "ssr4_j"), np.outer(SYM, SYM)),
    Tensor: (("dof", "sr2_in"), np.outer(np.ones(2), SYM)),
}

LABELS = {
    "uneven": np.array([0.0, 0.1, 0.4, 0.5, 1.25, 2.0]),
    "even": np.arange(0, 60, 10),
    "descending": np.array([9.0, 7.5, 4.0, 3.0, 1.0, -2.0]),
    "unsorted": np.array([3.0, 1.0, 4.5, 0.5, 9.0, 2.0]),
    "repeated": np.array([0.0, 1.0, 1.0, 2.0, 3.0, 3.0]),
    "strings": np.array(["hold", "load", "anneal", "unload", "quench", "reload"]),
    "dates": np.datetime64("2024-02-27T00:00:00") + np.array([0, 6, 24, 30, 72, 96], dtype="m8[h]"),
    "empty": np.zeros(0),
}

# The roles of the axes seed, time, grain and slip, in that order. None leaves an axis out.
ROLES = {
    "batch": (None, "batch", "batch", None),
    "sub": (None, "sub", "batch", "sub"),
    "tangent": ("k", "batch", "batch", "sub"),
}


def twins(cls=SR2, labels="uneven", roles="batch", nan=False, seed=0):
    coords = {"seed": None, "time": LABELS[labels], "grain": np.array([11, 12, 15, 13]), "slip": None}
    axes = [(name, role) for name, role in zip(coords, ROLES[roles], strict=True) if role]
    axes.sort(key=lambda axis: ("k", "batch", "sub").index(axis[1]))
    dims = [name for name, _ in axes]
    coords = {name: coords[name] for name in dims if coords[name] is not None}
    base, weights = BASES[cls]
    rng = np.random.default_rng(seed)
    physical = rng.normal(size=[len(coords.get(name, "ab")) for name in dims] + list(weights.shape))
    if nan:
        physical[rng.random(physical.shape) < 0.1] = np.nan
        np.moveaxis(physical, dims.index("grain"), 0)[2] = np.nan
    k, batch, sub = (sum(role == wanted for _, role in axes) for wanted in ("k", "batch", "sub"))
    ranks = (batch, sub) if cls is Tensor else (sub,)
    value = cls(torch.tensor(physical * weights), *ranks, k_ndim=k, dims=(*dims, *base), coords=coords)
    return value, xr.DataArray(physical, coords, (*dims, *base))


def scalar_twins(numbers, dims, like=None):
    """A Scalar whose axes have the roles that they have in `like`, and its DataArray."""
    numbers = np.asarray(numbers)
    roles = {} if like is None else dict(zip(like.dims, like.roles, strict=True))
    scalar = Scalar(numbers, dims=dims).retag({name: roles[name] for name in dims if name in roles})
    return scalar, xr.DataArray(numbers, dims=dims)


def physical(value):
    stored = value.data.detach().numpy()
    return stored / BASES[type(value)][1] if stored.dtype.kind in "fc" else stored


def assert_same(value, expected, ordered=False):
    """Equal names, labels and physical components. Scalar coordinates count, but not auxiliary ones."""
    assert set(value.dims) == set(expected.dims)
    if ordered:
        assert value.dims == expected.dims
    assert set(value.coords) == {
        *expected.indexes,
        *[name for name in expected.coords if not expected[name].ndim],
    }
    for name, labels in value.coords.items():
        np.testing.assert_array_equal(labels, expected[name].values)
    wanted = expected.transpose(*value.dims).values
    assert physical(value).shape == wanted.shape
    assert physical(value).dtype.kind == wanted.dtype.kind
    np.testing.assert_allclose(physical(value), wanted, rtol=1e-10, atol=1e-12)
