"""`Fields` and a Dataset built apart from each other around the same physical components."""

import numpy as np
import pandas as pd
import xarray as xr

from neml2 import SR2, Fields, Scalar, Vec
from tests.types.verbs.twins import BASES, physical

SIZES = {"time": 5, "grain": 6, "node": 4, "slip": 3}
LAYOUTS = {
    "stress": (SR2, ("time", "grain")),
    "rate": (Scalar, ("time", "grain", "slip")),
    "volume": (Scalar, ("grain",)),
    "block": (Scalar, ("grain",)),
    "disp": (Vec, ("time", "node")),
    "energy": (Scalar, ("time",)),
    "modulus": (Scalar, ()),
}


def twins(seed=0):
    rng = np.random.default_rng(seed)
    coords = {
        "time": ("time", np.cumsum(rng.uniform(0.5, 1, 5))),
        "grain": ("grain", rng.permutation(6) + 11),
        "node": ("node", list("abcd")),
        "phase": ("grain", rng.permutation(["fcc", "bcc"] * 3)),
    }
    values, arrays = {}, {}
    for name, (cls, dims) in LAYOUTS.items():
        base, weights = BASES[cls]
        numbers = np.asarray(rng.uniform(0.5, 2, [SIZES[dim] for dim in dims] + list(weights.shape)))
        if name == "stress" and seed % 2:
            numbers[rng.random(numbers.shape) < 0.03] = np.nan
        stored = np.asarray(numbers * weights)
        if name == "block":
            stored = numbers = rng.permutation([1, 1, 2, 2, 2, 5])
        own = {key: entries for key, entries in coords.items() if entries[0] in dims}
        values[name] = cls(stored, int("slip" in dims), dims=dims, coords=own, packing="mandel")
        arrays[name] = ((*dims, *base), numbers)
    attrs = {"title": "twins"}
    return Fields(values, attrs), xr.Dataset(arrays, coords, attrs)


def assert_same(fields, dataset, context=""):
    """Equal fields, axes, coordinates and physical components. xarray gives scalar ones to every field."""
    assert (type(fields), fields.attrs) == (Fields, {"title": "twins"}), context
    assert set(fields) == set(dataset.data_vars), context
    for name, value in fields.items():
        assert value.name == name
        assert set(value.dims) == set(dataset[name].dims), f"{context}: {name}"
        expected = dataset[name].transpose(*value.dims)
        np.testing.assert_allclose(physical(value), expected, 1e-9, 1e-9, err_msg=f"{context}: {name}")
        assert (
            {key for key in expected.coords if expected[key].ndim}
            <= set(value.coords)
            <= set(expected.coords)
        ), context
        for key, entries in value.coords.items():
            theirs = pd.Index(np.atleast_1d(expected[key].values))
            pd.testing.assert_index_equal(
                pd.Index(np.atleast_1d(entries)), theirs, exact=False, check_exact=False
            )
