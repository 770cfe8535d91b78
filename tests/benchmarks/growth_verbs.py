"""The verbs that `growth.py` measures. A case is a line, whose name begins with that of its verb."""

import contextlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from operator import methodcaller as call
from typing import NamedTuple

import numpy as np
import torch

import neml2
from neml2 import MRP, SR2, Fields, Scalar
from neml2.types import dev, von_mises
from neml2.types.verbs import GroupBy, Rolling


class Suite(NamedTuple):
    title: str
    size: int  # the smaller one
    build: Callable  # gives the subject of a size
    cases: dict[str, Callable]  # each works on a subject


def members(cls):
    """The public methods that this package defines."""
    ours = [vars(owner) for owner in cls.__mro__ if owner.__module__.startswith("neml2")]
    return sorted({name for own in ours for name in own if name[0] != "_" and inspect.isfunction(own[name])})


@cache
def numbers(*shape):
    return torch.from_numpy(np.random.default_rng(0).random(shape))


@cache
def shuffled(size):
    return 3 * np.random.default_rng(0).permutation(size)


@cache
def names(size):
    return np.strings.add("node_", shuffled(size).astype(str))


def refused(work):
    def attempt(subject):
        with contextlib.suppress(neml2.AxisError):
            work(subject)
            raise AssertionError("the mistake went unnoticed")

    return attempt


def history(size, cls=SR2):
    """A value with sorted times, unsorted ids, and a group for about every ten entries."""
    coords = {"time": np.arange(float(size)), "id": ("time", shuffled(size))}
    coords["grain"] = "time", (numbers(size).numpy() * size / 10).astype(int)
    return cls(numbers(size, *cls.BASE_SHAPE), dims="time", coords=coords)


def many_fields(count, size=20):
    stress = history(size)
    return Fields({f"stress_{number}": stress.clone() for number in range(count)})


def by_id(x):
    return x.swap_dims(time="id")


def with_gaps(x):
    return x.where(x["id"] < 2 * x.sizes["time"])


def of_scalars(verb, x):
    return getattr(x.map(von_mises) if isinstance(x, Fields) else von_mises(x), verb)("time")


def in_units(x, unit):
    return dict.fromkeys(x, unit) if isinstance(x, Fields) else unit


def each_of(cls, prefix, gather):
    """A case for each reduction of groups or windows."""
    reductions = {name: call(name, *[0.3] * (name == "quantile")) for name in members(cls) if name != "map"}
    return {f"{prefix} and {name}": lambda x, f=f: f(gather(x)) for name, f in reductions.items()}


# These are called alike on a value and on `Fields`.
VERBS = {
    **{name: call(name, "time") for name in ("all", "any", "count", "max", "mean", "median", "min", "sum")},
    **{name: call(name, "time") for name in ("std", "var", "drop_duplicates", "sortby", "cumsum", "diff")},
    **{name: call(name, "time") for name in ("differentiate", "integrate", "cumulative_integrate")},
    **{name: partial(of_scalars, name) for name in ("argmax", "argmin", "idxmax", "idxmin")},
    **{
        name: call(name)
        for name in ("clone", "compute", "detach", "isnull", "notnull", "squeeze", "to_pandas")
    },
    **each_of(GroupBy, "groupby", call("groupby", "grain")),
    **each_of(Rolling, "rolling", call("rolling", time=5)),
    "assign_attrs": call("assign_attrs", title="run"),
    "assign_coords": lambda x: x.assign_coords(name=("time", names(x.sizes["time"]))),
    "broadcast_like": call("broadcast_like", Scalar([1, 2], dims="run")),
    "dequantify": lambda x: x.quantify(in_units(x, "MPa")).dequantify(),
    "drop_sel": lambda x: x.drop_sel(time=x.coords["time"][::2]),
    "drop_vars": call("drop_vars", "grain"),
    "dropna": lambda x: with_gaps(x).dropna("time"),
    "expand_dims": call("expand_dims", run=2),
    "fillna": lambda x: with_gaps(x).fillna(0),
    "groupby_bins": lambda x: x.groupby_bins("id", x.sizes["time"] // 10).mean(),
    "interp": lambda x: x.interp(time=x.coords["time"][1:] - 0.5),
    "interpolate_na": lambda x: with_gaps(x).interpolate_na("time"),
    "isel": lambda x: x.isel(time=x.coords["id"] // 3),
    "isin": lambda x: x.isin(x.coords["time"]),
    "mean with weights": lambda x: x.mean("time", weights=x["id"]),
    "polyfit": call("polyfit", "time", 2),
    "quantify": lambda x: x.quantify(in_units(x, "MPa")),
    "quantile": call("quantile", [0.1, 0.9], "time"),
    "rename": call("rename", time="step"),
    "retag": call("retag", time="sub"),
    "sel of half the ids": lambda x: by_id(x).sel(id=x.coords["id"][::2]),
    "sel of the nearest": lambda x: x.sel(time=x.coords["time"] + 0.1, method="nearest"),
    "sel by a coordinate": lambda x: x.sel(grain=x.coords["grain"][::20]),
    "sel of a slice of ids": lambda x: by_id(x).sel(id=slice(0, x.sizes["time"])),
    "shift": call("shift", time=1),
    "sortby ids": call("sortby", "id"),
    "swap_dims": by_id,
    "to": call("to", torch.float32),
    "to_units": lambda x: x.quantify(in_units(x, "MPa")).to_units(in_units(x, "Pa")),
    "to_xarray": call("to_xarray"),
    "transpose": lambda x: x.expand_dims(run=2).transpose("time", "run", ...),
    "where": lambda x: x.where(x["id"] > 10, drop=True),
    "align": lambda x: neml2.align(x, x.sortby("id").isel(time=slice(5, None)), join="outer"),
    "concat": lambda x: neml2.concat([x, x], "time"),
    "from_xarray": lambda x: neml2.from_xarray(neml2.to_xarray(x if isinstance(x, Fields) else {"x": x})),
    "repr": repr,
}
OF_VALUES = {
    "apply": lambda x: neml2.apply(torch.sin, x),
    "backward": lambda x: von_mises(x.clone().requires_grad_()).sum().backward(),
    "component": call("component", "xy"),
    "dot": lambda x: neml2.dot(x, x["id"], "time"),
    "expect": call("expect", "time"),
    "named": call("named", "step"),
    "rearrange": call("rearrange", "time -> day hour", hour=10),
    "requires_grad_": lambda x: x.detach().requires_grad_(),
    "to_numpy": call("to_numpy"),
    "with_sub_batch_ndim": call("with_sub_batch_ndim", 1),
}
ONE_BY_ONE = {
    "assign": lambda x: x.assign({f"other_{name}": lambda run, name=name: run[name] for name in x}),
    "update": lambda x: Fields().update(x),
}
OF_FIELDS = {
    **ONE_BY_ONE,
    "copy": call("copy"),
    "describe": call("describe"),
    "gather": lambda x: x.gather("stress_{number}"),
    "get": lambda x: [x.get(name) for name in x],
    "map": call("map", dev),
    "pop": lambda x: [x.pop(name) for name in list(x)],
    "rename each": lambda x: x.rename({name: name.upper() for name in x}),
    "drop_vars of each": lambda x: x.drop_vars(list(x)),
    "[] of a list": lambda x: x[list(x)],
}
ROTATIONS = {
    "mean": call("mean", "time"),
    "mean with symmetry": call("mean", "time", symmetry="cubic"),
    "groupby and mean": lambda x: x.groupby("grain").mean(),
    "groupby and mean with symmetry": lambda x: x.groupby("grain").mean(symmetry="cubic"),
    "interp": VERBS["interp"],
}


def sliced_groups(count):
    """Groups of 0.1 MB in a value that is not contiguous."""
    whole = SR2(numbers(4, 1000 * count, 6), dims=("time", "point"))
    return whole.isel(time=slice(0, 4, 2)).groupby(grain=("point", shuffled(1000 * count) // 3 % count))


def groups_with_gradients(count):
    x = SR2(numbers(200 * count, 6).clone().requires_grad_(), dims="point")
    return x.groupby(grain=("point", shuffled(200 * count) // 3 % count))


def centred(part):
    return part - part.mean("point")


def labelled(labels):
    return Scalar(numbers(len(labels)), dims="node", coords={"node": labels})


def steps(count):
    whole = history(count).expand_dims(point=10)
    return [whole.isel(time=[number]) for number in range(count)]


def elastic(strain):
    return 2 * dev(strain) * von_mises(strain) + strain


SUITES = [
    Suite("entries of a value", 10_000, history, VERBS | OF_VALUES),
    Suite("entries of Fields", 5_000, partial(many_fields, 1), VERBS | OF_FIELDS),
    Suite("fields", 20, many_fields, VERBS | OF_FIELDS),
    Suite("fields added", 200, many_fields, ONE_BY_ONE),
    Suite("rotations", 5_000, partial(history, cls=MRP), ROTATIONS),
    Suite("groups of a slice", 100, sliced_groups, {"groupby and map": call("map", centred)}),
    Suite(
        "groups with gradients",
        100,
        groups_with_gradients,
        {"groupby, map and backward": lambda groups: von_mises(groups.map(centred)).sum().backward()},
    ),
    Suite(
        "values",
        200,
        steps,
        {"concat": lambda x: neml2.concat(x, "time"), "align": lambda x: neml2.align(*x, join="inner")},
    ),
    Suite(
        "ids",
        100_000,
        lambda size: labelled(shuffled(size)),
        {"sel, 50 times": lambda x: [x.sel(node=3 * number) for number in range(50)]},
    ),
    Suite(
        "text labels",
        100_000,
        lambda size: (labelled(names(size)), labelled(names(size))),
        {
            "sel of a mistyped one": refused(lambda pair: pair[0].sel(node="ndoe_300")),
            "+, 20 times, of values built separately": lambda pair: [pair[0] + pair[1] for _ in range(20)],
        },
    ),
    Suite(
        "points",
        100_000,
        lambda size: SR2(numbers(size, 6), dims="point"),
        {"jacobian": partial(neml2.jacobian, elastic), "jvp": lambda x: neml2.jvp(elastic, x, x)},
    ),
]
