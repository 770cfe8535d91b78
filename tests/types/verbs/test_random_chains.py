"""Random chains of verbs on random values of every type, with xarray following on the physical components."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import neml2
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, Vec

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, on NaN and empty axes

ROOT = np.sqrt([1, 1, 1, 2, 2, 2])
BASES = [  # the type, its base axes and their Mandel weights
    (Scalar, (), np.ones(())),
    (Vec, ("vec",), np.ones(3)),
    (WR2, ("wr2",), np.ones(3)),
    (MillerIndex, ("miller",), np.ones(3)),
    (MRP, ("mrp",), np.ones(3)),
    (Quaternion, ("quaternion",), np.ones(4)),
    (R2, ("r2_i", "r2_j"), np.ones((3, 3))),
    (SR2, ("sr2",), ROOT),
    (SSR4, ("ssr4_i", "ssr4_j"), np.outer(ROOT, ROOT)),
    (Tensor, (), np.ones(())),
    (Tensor, ("sr2", "dof"), np.outer(ROOT, np.ones(3))),
]
NAMES = ["time", "lambda", "slip system", "_x", "2nd", "σ"]


def random_twins(rng, cls, base, weights):
    dims = [str(name) for name in rng.choice(NAMES, rng.integers(1, 4), replace=False)]
    roles = sorted(rng.choice(3, len(dims), p=[0.15, 0.55, 0.3]))
    if cls in (MRP, Quaternion):
        roles[0] = 0  # a tangent, which is componentwise
    sizes = rng.choice([1, 2, 3, 3, 3, 6], len(dims))
    coords = {}
    for name, size in zip(dims, sizes, strict=True):
        ordinals = rng.permutation(size) if rng.random() < 0.4 else np.arange(size)
        coords[name] = [3 * ordinals, ordinals**2 / 8, np.array(list("abcdef"))[ordinals]][rng.integers(3)]
        if rng.random() < 0.5:
            coords[f"kind of {name}"] = (name, rng.choice(["u", "v"], size))
            coords[f"size of {name}"] = (name, rng.random(size))
    numbers = rng.normal(size=(*sizes, *weights.shape))
    kind = rng.integers(5)
    if kind == 0:
        numbers = (4 * numbers).astype(np.int64)
    elif kind == 1:
        numbers[rng.random(numbers.shape) < 0.15] = np.nan
    stored = torch.tensor(numbers if kind == 0 else numbers * weights)
    k, batch, sub = (roles.count(role) for role in range(3))
    ranks = (batch, sub) if cls is Tensor else (sub,)
    value = cls(stored, *ranks, k_ndim=k, dims=(*dims, *base), coords=coords)
    return value, xr.DataArray(numbers, coords, (*dims, *base))


def along(value, array, dims, numbers):
    """A Scalar on some of the value's axes, in their roles, and its DataArray."""
    roles = dict(zip(value.dims, value.roles, strict=True))
    scalar = Scalar(numbers, dims=dims).retag({name: roles[name] for name in dims})
    return scalar, xr.DataArray(numbers, {name: array[name].values for name in dims}, dims)


def random_step(rng, x, a):
    """One verb on both, or None if the one drawn does not apply."""
    lead = [name for name, role in zip(x.dims, x.roles, strict=True) if role != "base"]
    dim = str(rng.choice(lead))
    some = [str(name) for name in rng.permutation(lead)[: rng.integers(1, len(lead) + 1)]]
    others = [name for name in some if name != dim]
    size, labels = a.sizes[dim], a[dim].values
    unique = len(set(labels)) == size
    metric = unique and size > 1 and labels.dtype.kind in "if"
    skip = {"skipna": bool(rng.integers(2))}
    statistic = str(rng.choice(["sum", "mean", "std", "var", "min", "max", "median"]))

    def both(verb, *args, **kwargs):
        return getattr(x, verb)(*args, **kwargs), getattr(a, verb)(*args, **kwargs)

    def field(dims, draw):
        return along(x, a, dims, np.asarray(draw([a.sizes[name] for name in dims])))

    match rng.integers(26):
        case 0:
            ends = [None if rng.random() < 0.3 else int(rng.integers(-7, 7)) for _ in range(2)]
            key = slice(*ends, int(rng.choice([1, 2, -1, -2])))
            return x.isel({dim: key}), a.isel({dim: np.arange(size)[key]})
        case 1:
            return both("isel", {dim: rng.integers(-size, size, [(), 3][rng.integers(2)])})
        case 2 if unique:
            return both(str(rng.choice(["sel", "drop_sel"])), {dim: rng.choice(labels, 2)})
        case 3:
            ours, theirs = field(others, lambda shape: rng.integers(-size, size, shape))
            return x.isel({dim: ours}), a.isel({dim: theirs})
        case 4:
            ours, theirs = field(some, lambda shape: rng.random(shape) < 0.6)
            other, drop = rng.choice([np.nan, 2.5]), unique and len(some) == 1 and bool(rng.integers(2))
            return x.where(ours, other, drop=drop), a.where(theirs, other, drop=drop)
        case 5:
            return both("sortby", some, ascending=bool(rng.integers(2)))
        case 6:
            return both("shift", {dim: int(rng.integers(-4, 5))})
        case 7:
            return both("fillna", -3) if rng.integers(2) else both("dropna", dim, how="all")
        case 8:
            return both(statistic, some, **skip)
        case 9:
            return both("quantile", rng.random(), some, **skip)
        case 10 if statistic in ("sum", "mean", "std", "var"):
            ours, theirs = field(some[::-1], rng.random)
            expected = getattr(a.weighted(theirs), statistic)(dim, skipna=True)
            return getattr(x, statistic)(dim, weights=ours, skipna=True), expected
        case 11:
            return both("cumsum", dim, **skip) if rng.integers(2) else both("diff", dim)
        case 12 if metric:
            verb = str(rng.choice(["differentiate", "integrate", "cumulative_integrate"]))
            return getattr(x, verb)(dim), getattr(a.astype(float), verb)(dim)
        case 13 if metric:
            return both("interp", {dim: rng.uniform(labels.min(), labels.max(), 3)})
        case 14 if metric and not a.isnull().any():
            ours, theirs = field(others, lambda shape: rng.uniform(labels.min(), labels.max(), shape))
            return x.interp({dim: ours}), a.interp({dim: theirs})
        case 15 if "key" not in lead:
            keys = xr.DataArray(rng.choice(["p", "q", "r"], size), dims=dim, name="key")
            return tuple(getattr(each.groupby(keys), statistic)(**skip) for each in (x, a))
        case 16:
            return neml2.concat([x, 2 * x.fillna(0.5)], dim), xr.concat([a, 2 * a.fillna(0.5)], dim)
        case 17 if unique:
            keys = [{dim: rng.permutation(size)[:2]} for _ in range(2)]
            join = str(rng.choice(["outer", "inner", "right"]))
            ours = neml2.align(*[x.isel(key) for key in keys], join=join, fill_value=1.5)
            named = [a.isel(key).rename("x") for key in keys]  # or xarray would fill coordinates too
            theirs = xr.align(*[each.to_dataset() for each in named], join=join, fill_value={"x": 1.5})
            return ours[0], theirs[0]["x"]
        case 18:
            ours, theirs = field(some, rng.random)
            return neml2.dot(ours, x, dim), (theirs * a).sum(dim, skipna=False)
        case 19:
            return x.count(dim), a.count(dim)
        case 20:
            window = int(rng.integers(1, size + 1))
            options = {"center": bool(rng.integers(2)), "min_periods": int(rng.integers(1, window + 1))}
            pair = (x, a.astype(float))
            return tuple(getattr(each.rolling({dim: window}, **options), statistic)() for each in pair)
        case 21 if metric and (np.diff(labels) > 0).all():
            return x.interpolate_na(dim), a.interpolate_na(dim)
        case 22 if metric and "degree" not in lead and not a.isnull().any():
            return x.polyfit(dim, 1), a.drop_vars(auxiliary(a, dim)).polyfit(dim, 1).polyfit_coefficients
        case 23 if f"kind of {dim}" in x.coords:
            kind = x.coords[f"kind of {dim}"]
            if len(set(kind)) < size and all(isinstance(entry, str) for entry in kind):
                return x.sel({f"kind of {dim}": kind[0]}), a.isel({dim: kind == kind[0]})
        case 24 if f"size of {dim}" in x.coords:
            return both("sortby", f"size of {dim}")
        case 25:
            return both("drop_duplicates", dim, keep="last")
    return None


def auxiliary(array, dim):
    return [name for name in (f"kind of {dim}", f"size of {dim}") if name in array.coords]


def check(value, array, weights, context):
    assert set(value.dims) == set(array.dims), context
    expected, stored = array.transpose(*value.dims), value.data.numpy()
    for name in value.dims[: value.ndim - weights.ndim]:
        assert value.coords[name].tolist() == expected[name].values.tolist(), context
    for name, (dim, entries) in value._auxiliary.items():
        assert expected[name].dims == (dim,), context
        pd.testing.assert_index_equal(
            pd.Index(entries.values),
            pd.Index(expected[name].values),
            exact=False,
            check_exact=False,
            obj=context,
        )
    for dim in value.dims:
        kept = [name for name in auxiliary(expected, dim) if expected[name].dims == (dim,)]
        assert set(kept) <= set(value.coords), context
    physical = stored / weights if stored.dtype.kind == "f" else stored
    np.testing.assert_allclose(physical, expected.values, rtol=1e-9, atol=1e-9, err_msg=context)


@pytest.mark.parametrize(("cls", "base", "weights"), BASES, ids=[cls.__name__ for cls, _, _ in BASES])
def test_chains_agree_with_xarray(cls, base, weights):
    for seed in range(16):
        rng = np.random.default_rng([seed, *cls.__name__.encode(), len(base)])
        value, array = random_twins(rng, cls, base, weights)
        for number in range(6):
            if value.ndim == len(base) or 0 in value.shape or (cls in (MRP, Quaternion) and not value.k_ndim):
                break
            value, array = random_step(rng, value, array) or (value, array)
            assert type(value) is cls
            # xarray loses a few coordinates that we keep, and keeps the labels of a pointwise pick as one.
            value = value.drop_vars([name for name in value._auxiliary if name not in array.coords])
            check(value, array, weights, f"seed {seed}, step {number}")
            array = array.drop_vars([name for name in array.coords if name not in value.coords])
