"""Random values for the tests of derivatives."""

import torch

from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Vec

TYPES = [Scalar, Vec, MRP, MillerIndex, Quaternion, WR2, SR2, R2, SSR4]


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def field(cls, *, sub=(), k=(), labelled=False, **sizes):
    """A random value with these named axes, of which those listed in `sub` and `k` have that role."""
    coords = {name: [10 * (entry + 1) for entry in range(size)] for name, size in sizes.items()}
    value = cls(
        randn(*sizes.values(), *cls.BASE_SHAPE), dims=tuple(sizes), coords=coords if labelled else None
    )
    return value.retag(dict.fromkeys(sub, "sub") | dict.fromkeys(k, "k"))


def assert_same(actual, expected):
    """Equal in type, names and roles, and close in numbers."""
    assert (type(actual), actual.dims, actual.roles) == (type(expected), expected.dims, expected.roles)
    torch.testing.assert_close(actual.data, expected.data, rtol=1e-10, atol=1e-11)
