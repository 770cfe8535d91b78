"""The resolver against xarray on named operands and against torch on unnamed ones."""

import random
import subprocess
import sys
from pathlib import Path

import einops
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import SR2, AxisError, Scalar, Tensor, Vec
from neml2.axes._layout import Layout
from neml2.axes._resolver import resolve

NAMES = {
    "k": ["seed", "k k", "..."],
    "batch": ["lambda", "_x", "σ", "time"],
    "sub": ["slip system", "a0", "x_", "()"],
}
# Few distinct sizes, so that a mixed-up axis seldom shows in the shape.
SIZES = [0, 1, 1, 3, 3, 3, 3, 3, 2]


def named_operand(rng, sizes):
    regions = [rng.sample(names, rng.randint(0, 2)) for names in NAMES.values()]
    dims = [name for region in regions for name in region]
    cls, base = rng.choice([(Scalar, []), (Vec, ["vec"])])
    data = torch.randn([sizes[name] for name in dims + base], dtype=torch.float64)
    coords = {name: np.arange(sizes[name]) * 0.5 for name in dims if rng.random() < 0.5}
    value = cls(data, len(regions[2]), k_ndim=len(regions[0]), dims=dims, coords=coords)
    return value, xr.DataArray(data.numpy(), dims=dims + base, coords=coords)


@pytest.mark.parametrize("seed", range(10))
def test_named_operands_combine_as_in_xarray(seed):
    rng = random.Random(seed)
    for _ in range(20):
        sizes = {name: rng.choice(SIZES) for names in NAMES.values() for name in names} | {"vec": 3}
        (a, a_ref), (b, b_ref) = named_operand(rng, sizes), named_operand(rng, sizes)
        result, expected = a - b, a_ref - b_ref
        np.testing.assert_array_equal(result.data, expected.transpose(*result.dims))
        assert {name: list(labels) for name, labels in result.coords.items()} == {
            name: list(labels.values) for name, labels in expected.coords.items()
        }
        for name, role in zip(result.dims, result.roles, strict=True):
            assert name in NAMES.get(role, ["vec"])


def unnamed_regions(rng, full):
    """Per region, some trailing axes of the full shape, now and then of size 1 or of a size that clashes."""
    regions = [shape[rng.randint(0, len(shape)) :] for shape in full]
    return [[rng.choices([size, 1, 4], [16, 4, 1])[0] for size in shape] for shape in regions]


@pytest.mark.parametrize("seed", range(10))
def test_unnamed_operands_broadcast_as_in_torch_region_by_region(seed):
    rng = random.Random(seed)
    for _ in range(40):
        full = [[rng.choice(SIZES) for _ in range(2)] for _ in range(4)]
        values, padded = [], []
        operands = [unnamed_regions(rng, full), unnamed_regions(rng, full)]
        ranks = [max(map(len, pair)) for pair in zip(*operands, strict=True)]
        for k, batch, sub, base in operands:
            data = torch.randn(k + batch + sub + base)
            values.append(Tensor(data, len(batch), len(sub), k_ndim=len(k)))
            regions = zip(ranks, (k, batch, sub, base), strict=True)
            padded.append(
                data.reshape([n for rank, shape in regions for n in [1] * (rank - len(shape)) + shape])
            )
        try:
            expected = padded[0] - padded[1]
        except RuntimeError:
            with pytest.raises(AxisError):
                values[0] - values[1]
            continue
        result = values[0] - values[1]
        assert torch.equal(result.data, expected)
        assert [result.k_ndim, result.batch_ndim, result.sub_batch_ndim, result.base_ndim] == ranks


@pytest.fixture
def patterns(monkeypatch):
    """The patterns that einops is given."""
    seen, rearrange = [], einops.rearrange
    monkeypatch.setattr(
        einops, "rearrange", lambda data, pattern: rearrange(data, seen.append(pattern) or pattern)
    )
    return seen


def test_einops_applies_every_pattern_but_the_identity(patterns):
    stress, rate = SR2.zeros(4, 3).named("a0", "a1"), Scalar.zeros(3, 2).named("a1", "a2")
    _ = stress + stress, 2 * stress, stress.transpose("a0", "a1"), stress.retag(a1="sub")
    assert patterns == []
    _ = stress * rate, stress.transpose("a1", "a0"), stress.retag(a0="sub")
    assert patterns == [
        "a0 a1 a3 ... -> a0 a1 () a3 ...",
        "a1 a2 ... -> () a1 a2 () ...",
        *["a1 a0 a2 ... -> a0 a1 a2 ..."] * 2,
    ]


def test_explain_shows_the_patterns_that_are_applied(patterns):
    a, b = Scalar.zeros(4, 3).named("a0", "a1"), Scalar.zeros(2, 3).named("a2", "a1")
    _ = a * b
    assert [pattern.replace(" ...", "") for pattern in patterns] == list(neml2.debug.explain(a, b).patterns)


@pytest.mark.parametrize(
    ("operands", "order"),
    [
        (["a", "ba"], "ba"),
        (["ab", "ba"], "ab"),
        (["b", "a"], "ba"),
        (["ca", "ab"], "cab"),
        (["a", "c", "cba"], "cba"),
    ],
)
def test_order_is_that_of_the_first_operand_with_every_name_or_else_of_first_appearance(operands, order):
    assert resolve([Layout(batch=tuple(names)) for names in operands]).layout.batch == tuple(order)


def test_equal_sizes_in_different_regions_never_meet():
    grains, systems = Scalar([1, 2, 3]), Scalar([10, 20, 30], 1)
    assert (grains * systems).data.tolist() == np.outer([1, 2, 3], [10, 20, 30]).tolist()


def test_an_unnamed_unit_axis_may_face_a_named_one():
    result = Scalar(torch.ones(2, 1)) * Scalar([1, 2, 3], dims="grain")
    assert (result.dims, result.data.tolist()) == ((None, "grain"), [[1, 2, 3]] * 2)


def test_base_names_survive_only_where_they_agree():
    a = Tensor(torch.ones(2, 2, 2), dims=("i", "j", None), coords={"i": [5, 6], "j": [7, 8]})
    result = a + Tensor(torch.ones(2, 2, 2), dims=("i", "m", "n"))
    assert (result.dims, list(result.coords)) == (("i", None, "n"), ["i"])
    stretched = Tensor([1], dims="i", coords={"i": [9]}) + Tensor([1, 2])
    assert (stretched.dims, dict(stretched.coords)) == (("i",), {})


def test_the_axes_package_does_not_need_torch():
    # A bare parent package stands in for `neml2`, whose own import brings in the types.
    program = (
        "import sys, types; parent = sys.modules['neml2'] = types.ModuleType('neml2');"
        f"parent.__path__ = [{str(Path(neml2.__file__).parent)!r}];"
        "import neml2.axes._resolver, neml2.axes._labels; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
