from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import neml2
from neml2 import Scalar


def add_in_another_thread():
    def add():
        a, b = (Scalar([1, 2], dims="time", coords={"time": time}) for time in ([0, 1], [1, 0]))
        return a + b

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(add).exception()


def while_exporting(action):
    def double(x):
        action()
        return 2 * x

    neml2.export(double, Scalar.ones(3))


def while_compiling(action):
    def backend(graph, _):
        action()
        return graph

    torch.compile(lambda x: 2 * x, backend=backend, fullgraph=True)(Scalar.ones(3))


@pytest.mark.parametrize("during", [while_exporting, while_compiling])
def test_labels_are_checked_while_another_thread_traces(during):
    errors = []
    during(lambda: errors.append(add_in_another_thread()))
    assert "labels of axis 'time' differ" in str(errors[0])
