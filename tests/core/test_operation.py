import numpy as np
import pytest
import torch

from neml2._core import PRODUCT, Entrywise, _operation
from neml2.types import SR2, Scalar


@pytest.mark.parametrize("number", [np.float64(2), np.float32(2), np.array(2.0), np.int64(2), 2])
def test_a_number_of_any_kind_reaches_the_formula_as_a_python_number(number):
    seen = []
    scale = Entrywise("scale", PRODUCT, lambda a, b: seen.append(a) or a * b, takes_numbers=True)
    assert scale(number, SR2.identity()).data.tolist() == [2, 2, 2, 0, 0, 0]
    assert [type(x) for x in seen] in ([float], [int])


def test_plans_are_reused_and_bounded(monkeypatch):
    monkeypatch.setattr(_operation, "_MOST_PLANS", 4)
    product = Entrywise("product", PRODUCT, torch.mul)
    for size in (3, 3, 3):
        product(Scalar.ones(size), SR2.ones(size))
    assert len(product._plans) == 1
    for size in range(20):
        assert product(Scalar.ones(size), SR2.ones(size)).shape == (size, 6)
        assert len(product._plans) <= 4
