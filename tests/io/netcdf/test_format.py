"""A reader that follows docs/file-format.md, and uses nothing of this package, gets everything back."""

import base64
import datetime
import itertools
import json
import re
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pytest
import torch
import zarr

import neml2
from neml2.types import R2, SR2, Scalar, Tensor
from tests.io.samples import every_kind, numbers

XYZ, SIX = ["x", "y", "z"], ["xx", "yy", "zz", "yz", "xz", "xy"]
TYPES = {
    "Scalar": {},
    "Vec": {"vec": XYZ},
    "MRP": {"mrp": XYZ},
    "MillerIndex": {"miller": ["h", "k", "l"]},
    "Quaternion": {"quaternion": ["w", *XYZ]},
    "SR2": {"sr2": SIX},
    "WR2": {"wr2": ["zy", "xz", "yx"]},
    "R2": {"r2_i": XYZ, "r2_j": XYZ},
    "SSR4": {"ssr4_i": SIX, "ssr4_j": SIX},
}
COMPONENTS = {dim + end: axes[dim] for axes in TYPES.values() for dim in axes for end in ("", "_in")}
ROLES = ("k", "batch", "sub", "base")
UNNAMED = re.compile(r"(k|batch|sub|base)_(\d+)")
TIME_UNITS = {"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
TAGS = {
    **{kind.__name__: kind for kind in (float, complex, tuple, dict)},
    "bytes": base64.b64decode,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}


class Variable(NamedTuple):
    dims: list
    data: np.ndarray
    attrs: dict


def stored_contents(path):
    if path.is_dir():
        root = zarr.open_group(path, mode="r")
        return dict(root.attrs), {
            name: Variable(list(x.metadata.dimension_names or ()), np.asarray(x[...]), dict(x.attrs))
            for name, x in root.arrays()
        }
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        return vars(file), {
            name: Variable(list(x.dimensions), x[...], vars(x)) for name, x in file.variables.items()
        }


def untagged(entry):
    if entry.get("$") == "numpy":
        return np.array(entry["value"], entry["dtype"]).reshape(entry.get("shape", ()))[()]
    return TAGS[entry["$"]](entry["value"]) if "$" in entry else entry


def decoded(variable, real_dims):
    dims, data, attrs = variable
    extra = json.loads(attrs.pop("neml2_attrs", "{}"), object_hook=untagged)
    dtype = attrs.pop("dtype", None)
    attrs.pop("_FillValue", None)
    attrs.pop("coordinates", None)
    if attrs.pop("neml2_added_name", None):
        del attrs["long_name"]
    if data.dtype == "S1":
        dims, data = dims[:-1], data.view(f"S{data.shape[-1]}")[..., 0]
        data = np.char.decode(data, attrs.pop("_Encoding")) if "_Encoding" in attrs else data
    elif data.dtype.names:
        data = data["r"] + 1j * data["i"]
    elif dtype:
        data = data.astype(dtype)
        attrs = attrs if dtype == "bool" else {key: attrs[key] for key in attrs.keys() - {"units"}}
    elif "since" in attrs.get("units", "") and "units" not in extra:
        data = data.astype(f"datetime64[{TIME_UNITS[attrs.pop('units').split()[0]]}]")
        del attrs["calendar"]
    notes = json.loads(attrs.get("neml2", "{}"))
    notes["roles"] = {real_dims.get(dim, dim): role for dim, role in notes.get("roles", {}).items()}
    notes["base"] = [real_dims.get(dim, dim) for dim in notes.get("base", [])]
    return Variable([real_dims.get(dim, dim) for dim in dims], data, attrs | extra | {"neml2": notes})


def join_components(variables):
    marks = {(x.attrs.get("neml2_field"), x.attrs.get("neml2_axes")) for x in variables.values()}
    for field, axes in marks - {(None, None)}:
        labels = [COMPONENTS[dim] for dim in axes.split()]
        components = ["".join(choice) for choice in itertools.product(*labels)]
        parts = [variables.pop(f"{field}_{component}") for component in components]
        dims, data, attrs = parts[0]
        long_name = attrs.pop("long_name")
        if long_name != f"{components[0]} component of {field}":
            attrs["long_name"] = long_name.removesuffix(f" ({components[0]})")
        data = np.stack([part.data for part in parts], -1).reshape(*data.shape, *map(len, labels))
        variables[field] = Variable(dims + axes.split(), data, attrs)
        variables |= {dim: Variable([dim], np.array(COMPONENTS[dim]), {"neml2": {}}) for dim in axes.split()}


def role(dim, variable, coords):
    if dim.removesuffix("_mandel") in COMPONENTS:
        return "base"
    if match := UNNAMED.fullmatch(dim):
        return match[1]
    stated = coords[dim].attrs.get("neml2_role") if dim in coords else None
    return stated or variable.attrs["neml2"]["roles"].get(dim, "batch")


def own_attrs(variable):
    added = json.loads(variable.attrs.get("neml2_added", "{}"))
    return {key: x for key, x in variable.attrs.items() if not key.startswith("neml2") and key not in added}


def field(variable, coords):
    """The type, axes, roles, Mandel numbers, labels and attrs."""

    def base_rank(dim):
        name, match = dim.removesuffix("_mandel"), UNNAMED.fullmatch(dim)
        return name.endswith("_in"), -int(match[2]) if match else 0, name

    notes, roles = variable.attrs["neml2"], {dim: role(dim, variable, coords) for dim in variable.dims}
    base = [dim for dim in roles if roles[dim] == "base"]
    base = notes["base"] if set(notes.get("base", [])) == set(base) != set() else sorted(base, key=base_rank)
    dims = [dim for wanted in ROLES[:-1] for dim in roles if roles[dim] == wanted] + base
    data = variable.data.transpose([variable.dims.index(dim) for dim in dims])
    is_scaled = data.dtype != bool and not notes.get("counts")
    names = [dim.removesuffix("_mandel") for dim in dims]
    for axis, (dim, name) in enumerate(zip(dims, names, strict=True)):
        if name in COMPONENTS:
            data = data.take([coords[dim].data.tolist().index(label) for label in COMPONENTS[name]], axis)
        if COMPONENTS.get(dim) == SIX and is_scaled:
            data = np.moveaxis(np.moveaxis(data, axis, -1) * np.sqrt([1, 1, 1, 2, 2, 2]), -1, axis)
    return {
        "type": next((cls for cls in TYPES if list(TYPES[cls]) == names[len(names) - len(base) :]), "Tensor"),
        "dims": tuple(None if UNNAMED.fullmatch(name) else name for name in names),
        "roles": tuple(roles[dim] for dim in dims),
        "data": data,
        "labels": {
            dim: (coords[dim].data.tolist(), own_attrs(coords[dim]))
            for dim, name in zip(dims, names, strict=True)
            if dim in coords and name not in COMPONENTS
        },
        "attrs": own_attrs(variable),
    }


def read(path):
    attrs, stored = stored_contents(path)
    assert attrs["neml2_format"] in (1, 2)
    real = json.loads(attrs.get("neml2_names", '{"dimensions": {}, "variables": {}}'))
    variables = {
        real["variables"].get(name, name): decoded(x, real["dimensions"]) for name, x in stored.items()
    }
    join_components(variables)
    coords = {name: x for name, x in variables.items() if x.dims == [name]}
    return {
        name: field(x, coords)
        for name, x in variables.items()
        if name not in coords or "field" in x.attrs["neml2"]
    }


def assert_read(path, expected):
    found = read(path)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        data, reference = found[name].pop("data"), value.data.numpy()
        if reference.dtype.kind in "fc":
            np.testing.assert_allclose(data, reference, rtol=4 * np.finfo(reference.dtype).eps)
        else:
            np.testing.assert_array_equal(data, reference, strict=True)
        labels = {dim: (x.values.tolist(), dict(x.attrs)) for dim, x in value._labels.items()}
        description = {"type": type(value).__name__, "dims": value.dims, "roles": value.roles}
        np.testing.assert_equal(found[name], description | {"labels": labels, "attrs": dict(value.attrs)})


def rare_kinds():
    attrs = {
        "units": "days since 2000-01-01",
        "scale_factor": 2.0,
        "nested": {1: (np.inf, 1j, b"\xff"), "$": [datetime.date(2020, 1, 2), np.datetime64("2020-01-03")]},
        "matrix": np.eye(2, dtype=np.float32),
    }
    labels = {
        "day": np.array(["2020-01-01", "NaT"], "M8[s]"),
        "wait": np.array([1, 2], "m8[ms]"),
        "code": [b"a", b"\xff\xfe"],
        "flag": [True, False],
    }
    return {
        "labelled": Scalar(numbers(2, 2, 2, 2), dims=tuple(labels), coords=labels, attrs=attrs),
        "node": Scalar([1.0, 2.0], dims="node", coords={"node": [1.0, 2.0]}),
        "waves": SR2(numbers(6) * torch.tensor(1 + 2j)),
        "F": R2(numbers(3, 3), attrs={"long_name": "deformation gradient"}),
        "slope": Tensor(numbers(6, 2, 6), dims=("sr2_in", "a/b", "sr2")),
    }


@pytest.mark.filterwarnings("ignore:.*Zarr (format |V)3 specification")
@pytest.mark.parametrize("name", ["run.nc", "run.zarr"])
@pytest.mark.parametrize("options", [{}, {"packing": "mandel"}, {"split": True}])
def test_the_documented_format_is_what_save_writes(tmp_path, name, options):
    fields = every_kind() | rare_kinds()
    if options == {"split": True}:  # 36 variables each, which take long to write
        fields = {name: value for name, value in fields.items() if name not in ("SSR4", "single")}
    neml2.save(tmp_path / name, fields, **options)
    assert_read(tmp_path / name, fields)


def test_the_documented_format_is_what_a_recorder_writes(tmp_path):
    tangent = SR2(numbers(2, 3, 4, 6), 1, k_ndim=1, dims=("seed", "time", "slip"), coords={"time": [0, 1, 2]})
    with neml2.Recorder(tmp_path / "run.nc") as recorder:
        for step in range(3):
            recorder.append(step, {"state/S": tangent.isel(time=step)})
    assert_read(tmp_path / "run.nc", {"state/S": tangent})


@pytest.mark.parametrize("name", ["physical.nc", "mandel.nc"])
def test_the_documented_format_is_that_of_the_kept_files(name):
    assert_read(Path(__file__).parents[1] / "format_1" / name, every_kind())
