"""Each verb on `Fields` and on a Dataset, alone and in random chains."""

import inspect

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import Fields, Value
from tests.fields.twins import assert_same, twins

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, on NaN


def on(dataset, dim, call):
    """xarray on the variables that have an axis. It would broadcast or reduce the others too."""
    having = [name for name in dataset.data_vars if dim in dataset[name].dims]
    rest = dataset.drop_vars(having).drop_dims(dim, errors="ignore")
    return xr.merge([call(dataset[having]), rest], compat="override", join="exact")


def same(call):
    return call, call


def along(dim, ours, theirs=None):
    return lambda fields: fields.sizes[dim] and ours(fields), lambda dataset: on(dataset, dim, theirs or ours)


def grains(x):
    return np.asarray(x.coords["grain"])


def times(x):
    return np.asarray(x.coords["time"])


def without_suffix(fits):
    return fits.rename({name: name.removesuffix("_polyfit_coefficients") for name in fits.data_vars})


CALLS = {
    "isel": same(lambda x: x.isel(time=slice(1, None), node=[3, 0])),
    "isel one": same(lambda x: x.isel({"time": -1})),
    "sel": same(lambda x: x.sel(grain=grains(x)[::-1], node="b")),
    "sel nearest": same(lambda x: x.sel(time=2.0, method="nearest")),
    "sel by coordinate": (lambda x: x.sel(phase="fcc"), lambda x: x.isel(grain=(x.phase == "fcc").values)),
    "sel by field": (lambda x: x.sel(block=2), lambda x: x.isel(grain=(x.block == 2).values)),
    "drop_sel": same(lambda x: x.drop_sel(grain=grains(x)[0])),
    "drop_sel by field": (lambda x: x.drop_sel(block=1), lambda x: x.isel(grain=(x.block != 1).values)),
    "drop_duplicates": same(lambda x: x.isel(time=[0, 0, 1]).drop_duplicates("time")),
    "sortby": same(lambda x: x.sortby(["phase", "volume", "energy"], ascending=False)),
    "sortby a value": same(lambda x: x.sortby(-x.volume)),
    "shift": same(lambda x: x.shift(time=1)),
    "squeeze": same(lambda x: x.isel(time=[1]).squeeze("time")),
    "where": along("grain", lambda x: x.where(x.block == 2, drop=True)),
    "where with fill": along("time", lambda x: x.where(x.energy > 1, -1)),
    "fillna": same(lambda x: x.fillna(0.5)),
    "fillna by field": same(lambda x: x.fillna({"stress": 3})),
    "dropna": same(lambda x: x.dropna("grain")),
    "dropna thresh": same(lambda x: x.dropna("time", thresh=36, subset=["stress"])),
    "isnull": same(lambda x: x.isnull().any("grain")),
    "notnull": same(lambda x: x.notnull().all("time")),
    "isin": same(lambda x: x.isin([1, 5])),
    **{
        verb: along("grain", lambda x, verb=verb: getattr(x, verb)("grain", skipna=True))
        for verb in ["sum", "mean", "std", "var", "min", "max", "median", "cumsum"]
    },
    "mean of two": same(lambda x: x.mean(["time", "node"], skipna=False)),
    "count": along("time", lambda x: x.count("time")),
    "quantile": along("time", lambda x: x.quantile([0.2, 0.5], "time", skipna=False)),
    "weights": along(
        "grain",
        lambda x: x.mean("grain", weights="volume", skipna=True),
        lambda x: x.weighted(x.volume).mean("grain").assign(volume=x.volume.sum("grain")),
    ),
    "argmax": same(lambda x: x[["rate", "energy"]].argmax("time")),
    "idxmin": same(lambda x: x[["rate", "energy"]].idxmin("time")),
    "diff": same(lambda x: x.diff("time")),
    "differentiate": same(lambda x: x.differentiate("time")),
    "integrate": same(lambda x: x.integrate("time")),
    "cumulative_integrate": same(lambda x: x.cumulative_integrate("time")),
    "interp": same(lambda x: x.interp(time=(times(x)[1:] + 2 * times(x)[:-1]) / 3)),
    "interpolate_na": along("time", lambda x: x.interpolate_na("time")),
    "polyfit": along(
        "time",
        lambda x: x.fillna(1).polyfit("time", 1),
        lambda x: without_suffix(x.fillna(1).polyfit("time", 1)).assign_coords(x.drop_dims("time").coords),
    ),
    "rolling": same(lambda x: x.rolling(time=2, min_periods=1).mean()),
    "groupby a field": along("grain", lambda x: x.groupby("block").mean(skipna=False)),
    "groupby a coordinate": along("grain", lambda x: x.groupby("phase").max(skipna=True)),
    "groupby.map": along(
        "grain", lambda x: x.groupby("phase").map(lambda part: part.cumsum("grain", skipna=True))
    ),
    "groupby_bins": along(
        "grain", lambda x: x.groupby_bins("volume", [0, 1.3, 99], labels=[1, 2]).max(skipna=True)
    ),
    "some fields": same(lambda x: x[["disp", "volume"]]),
    "assign": same(lambda x: x.assign(twice=2 * x.volume, more=lambda y: y.volume * y.energy)),
    "map": same(lambda x: x.map(lambda field: 3 * field)),
    "rename": same(lambda x: x.rename(stress="sigma", node="point", phase="kind")),
    "drop_vars": same(lambda x: x.drop_vars(["modulus", "phase", "node"])),
    "assign_coords": same(
        lambda x: x.assign_coords(time=x.time * 2, block=x.block, side=("node", list("llrr")))
    ),
    "swap_dims": same(lambda x: x.swap_dims(time="energy")),
    "transpose": same(lambda x: x.transpose("grain", ...)),
    "expand_dims": same(lambda x: x.expand_dims(run=[1, 2])),
    "concat": (
        lambda x: neml2.concat([x, x.assign_coords(time=x.time + 9)], "time"),
        lambda x: xr.concat([x, x.assign_coords(time=x.time + 9)], "time", data_vars="minimal"),
    ),
    "concat on a new axis": (
        lambda x: neml2.concat([x, x.isel(time=slice(1, None))], "case", join="outer"),
        lambda x: xr.concat([x, x.isel(time=slice(1, None))], "case", data_vars="all", join="outer"),
    ),
    "align": (
        lambda x: neml2.align(x.isel(grain=slice(1, None)), x.volume, join="right")[0],
        lambda x: xr.align(x.isel(grain=slice(1, None)), x.volume, join="right")[0],
    ),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("seed", [0, 1])
def test_each_verb(name, seed):
    (ours, theirs), (fields, dataset) = CALLS[name], twins(seed)
    assert_same(ours(fields), theirs(dataset))
    assert_same(fields, dataset)


def test_random_chains():
    """A call that no longer applies, since its axis or field has gone, is drawn again."""
    steps = 0
    for seed in range(40):
        rng, (fields, dataset), chain = np.random.default_rng(seed), twins(seed), []
        for name in rng.choice([name for name in CALLS if name not in ("isin", "isnull", "notnull")], 6):
            ours, theirs = CALLS[name]
            if "by" in name and "grain" not in fields.sizes:
                continue
            try:
                result = ours(fields)
            except (neml2.AxisError, AttributeError, KeyError):
                continue
            if min(result.sizes.values(), default=0) < 2:
                continue
            fields, dataset = result, theirs(dataset)
            chain.append(str(name))
            assert_same(fields, dataset, f"seed {seed}: {chain}")
            steps += 1
            if name == "swap_dims" or any(
                fields[key].ndim > 1 for key in ("volume", "block") if key in fields
            ):
                break  # `on` goes by the axes that the keys had at first
    assert steps > 120


def test_fields_have_the_verbs_of_a_value():
    mixins = [base for base in Value.__bases__ if base.__module__.startswith("neml2_named.types.verbs")]
    verbs = {name for base in mixins for name, _ in inspect.getmembers(base, inspect.isfunction)}
    for_one_value = {"component", "expect", "named", "rearrange", "with_sub_batch_ndim"}
    assert {verb for verb in verbs if verb[0] != "_" and not hasattr(Fields, verb)} == for_one_value
