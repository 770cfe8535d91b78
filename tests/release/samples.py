"""What the frozen files hold. It uses nothing that the first release lacked."""

import math

import torch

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
