import random

import einops
import pytest
import torch

from neml2 import AxisError
from neml2.debug import explain
from neml2.types import SR2, SSR4, Scalar, Tensor


def marked(explanation):
    return [line.split()[:2] for line in repr(explanation).splitlines() if line.endswith("CLASH")]


def random_operand(rng):
    names = rng.sample(["time", "lambda", "slip system", "a1", "_x", None, None], rng.randrange(4))
    sizes = [rng.choice([2, 2, 2, 2, 1, 3]) for _ in names]
    coords = {
        n: [rng.choice([0, 0, 0, 1])] * s
        for n, s in zip(names, sizes, strict=True)
        if n and rng.random() < 0.4
    }
    ranks = {"sub_batch_ndim": rng.choice([0, 0, 1]) if names else 0}
    ranks["k_ndim"] = rng.choice([0, 0, 0, 1]) if len(names) > 1 else 0
    if rng.random() < 0.6:
        return Scalar(torch.rand(sizes), dims=names, coords=coords, **ranks)
    base = [rng.choice([1, 2, 2, 3]) for _ in range(rng.randrange(3))]
    dims = names + rng.sample(["i", "j", None, None], len(base))
    return Tensor(
        torch.rand(sizes + base), len(names) - sum(ranks.values()), dims=dims, coords=coords, **ranks
    )


def test_agrees_with_multiplication_and_its_patterns_work():
    rng, fits = random.Random(0), 0
    for _ in range(1500):
        a, b = random_operand(rng), random_operand(rng)
        found = explain(a, b)
        try:
            product = a * b
        except AxisError:
            assert found.clashes
            assert marked(found)
            assert found.shape is None
            continue
        fits += 1
        assert (found.clashes, marked(found)) == ((), [])
        assert (found.dims, found.shape, found.nbytes) == (product.dims, product.shape, product.data.nbytes)
        x, y = [einops.rearrange(v.data, pattern) for v, pattern in zip((a, b), found.patterns, strict=True)]
        assert torch.equal(x * y, product.data)
    assert 300 < fits < 1200


def test_computes_nothing():
    a, b = [Scalar(torch.ones(()).expand(10**7), dims=name) for name in ("cell", "point")]
    found = explain(a, b, SR2.zeros(device="meta"))
    assert found.nbytes == 10**14 * 6 * 4
    assert "2.4e+03 TB of float32" in repr(found)
    assert "10,000,000 times as many" in found.warnings[0]


def test_every_clash_is_marked_and_nothing_else():
    a = Scalar.zeros(2, 3, 4, 5).named("time", "cell", "grain", "slip").assign_coords(time=[0, 0.3])
    b = Scalar.zeros(2, 3, 7, 5).named("time", "cell", "grain", "slip").assign_coords(time=[0, 0.1 + 0.2])
    found = explain(a, b.retag(slip="sub"))
    assert marked(found) == [["time", "batch"], ["grain", "batch"], ["slip", "batch"], ["slip", "sub"]]
    labels, sizes, roles = found.clashes
    assert "0.3 in operand 1 and 0.30000000000000004 in operand 2" in labels
    assert "size 4 in operand 1 and size 7 in operand 2" in sizes
    assert ".retag(slip='sub')" in roles


def test_different_types_leave_the_base_to_the_operation():
    found = explain(SSR4.zeros(8).named("grain"), SR2.zeros(5).named("time"))
    assert (found.dims, found.nbytes) == (("grain", "time"), 320)
    assert found.patterns == ("grain ... -> grain () ...", "time ... -> () time ...")
    assert "per component" in repr(found)


def test_warns_of_axes_matched_by_size():
    assert "matched only because both have size 12" in repr(explain(Scalar.zeros(12), SR2.zeros(12)))


def test_what_is_no_operand():
    with pytest.raises(TypeError, match="explain takes one or more values and numbers"):
        explain(Scalar(1), "a")
    with pytest.raises(AxisError, match="Wrap it first"):
        explain(Scalar(1), torch.zeros(3))
