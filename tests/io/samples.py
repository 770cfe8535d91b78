"""Values for the tests of conversion and files, and a comparison that overlooks nothing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import neml2
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, Vec

TYPES = (Scalar, Vec, R2, SR2, WR2, SSR4, MRP, Quaternion, MillerIndex)
SYMMETRIC = ["xx", "yy", "zz", "yz", "xz", "xy"]
TIME = ([0.0, 0.25, 1.0], {"units": "s"})


def numbers(*shape, dtype=torch.float64):
    """Distinct numbers, which are the same on every machine."""
    count = int(np.prod(shape, dtype=int))
    return (torch.arange(1, count + 1, dtype=torch.float64) / 7).reshape(shape).to(dtype)


def every_kind():
    """Fields of every type and role, on labelled, unlabelled and unnamed axes."""
    fields = {
        cls.__name__: cls(numbers(3, 2, *cls.BASE_SHAPE), dims=("time", "grain"), coords={"time": TIME})
        for cls in TYPES
    }
    return fields | {
        "state/S": SR2(numbers(6), attrs={"units": "MPa", "long_name": "σ", "tags": ["one"], "note": None}),
        "rate": Scalar(
            numbers(2, 3), 1, dims=("grain", "slip system"), coords={"slip system": ["a", "", "γ"]}
        ),
        "tangent": SR2(numbers(2, 2, 4, 6), 1, k_ndim=1, dims=("seed", "grain", "cell/1")),
        "unnamed": Vec(numbers(2, 3, 2, 4, 3), 1, k_ndim=1, dims=(None, None, "grain", None)),
        "block": Tensor(numbers(2, 6, 3), 1, dims=("grain", "sr2", "vec_in")),
        "matrix": Tensor(numbers(2, 5, 4), dims=("row", None, "column"), coords={"row": [7, 3]}),
        "yielded": SR2(numbers(2, 6) > 1, dims="grain"),
        "count": SR2(torch.arange(6) + 2**60),
        "single": SSR4(numbers(6, 6, dtype=torch.float32)),
    }


def assert_same_value(found, expected, ulps=0):
    assert type(found) is type(expected)
    assert (found.dims, found.roles, found.dtype) == (expected.dims, expected.roles, expected.dtype)
    assert dict(found.attrs) == dict(expected.attrs)
    assert found.coords.keys() == expected.coords.keys()
    for dim, labels in expected.coords.items():
        np.testing.assert_array_equal(found.coords[dim], labels)
        assert found.coords[dim].dtype.kind == labels.dtype.kind
        assert found._labels[dim].attrs == expected._labels[dim].attrs
    if ulps and expected.dtype.is_floating_point:
        assert found.shape == expected.shape
        np.testing.assert_array_max_ulp(found.data.numpy(), expected.data.numpy(), ulps)
    else:
        np.testing.assert_array_equal(found.data.numpy(), expected.data.numpy(), strict=True)


def assert_same_fields(found, expected, ulps=0):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert_same_value(found[name], value, ulps)


def start_python(code, *arguments, **options):
    """Another interpreter, which finds the same package as this one."""
    folders = [str(Path(neml2.__file__).parents[1]), str(Path(__file__).parents[2])]
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
        text=True,
        **{"stdout": subprocess.PIPE, **options},
    )
