"""Lazy copies of values in memory, which count what is read of them."""

import itertools
import math
from functools import partial

import numpy as np
import torch
from neml2_named._core import Lazy, values_in
from neml2_named._lazy import Source, lazy_tensor
from neml2_named._lazy._blocks import with_data
from neml2_named._xarray import pick

from neml2 import Fields
from neml2.testing import assert_allclose, assert_identical

reads = []  # the number of entries in each


def _read(array, key):
    reads.append((block := pick(array, key)).size)
    return np.array(block)


def lazily(x, *lengths):
    """A value or `Fields`, whose axes have chunks of these lengths in turn."""
    if isinstance(x, Fields):
        result = x.copy()
        result._values = {name: lazily(value, *lengths) for name, value in x.items()}
        return result
    chunks = list(itertools.islice(itertools.cycle(lengths), x.ndim))
    is_base = [role == "base" for role in x.roles]
    source = Source(partial(_read, x.data.numpy()), x.shape, chunks, is_base, x.dtype.itemsize)
    return with_data(x, lazy_tensor(source, x.dtype))


def is_lazy(result):
    return any(isinstance(x.data, Lazy) for x in values_in([result]))


def assert_same(found, expected):
    """Numbers to rounding, and types, axes, labels, names, attrs and units exactly, before and after."""
    ours, theirs = values_in([found]), values_in([expected])
    assert (type(found), len(ours)) == (type(expected), len(theirs))
    for lazy, eager in zip(ours, theirs, strict=True):
        assert (lazy.dims, lazy.shape, lazy.name) == (eager.dims, eager.shape, eager.name)
        computed = lazy.compute()
        scale = eager.data.double().nan_to_num(0, 0, 0).abs().max().item() if math.prod(eager.shape) else 0
        tolerance = 1e-5 if eager.dtype == torch.float32 else 1e-11
        assert_allclose(computed, eager, rtol=tolerance, atol=tolerance * scale / 100)
        assert_identical(with_data(computed, eager.data.to(computed.dtype)), eager)
