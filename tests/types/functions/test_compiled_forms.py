"""The forms that `torch.compile` gets, which unlike those of blocks are differentiated and mapped."""

import pytest
import torch

import neml2
from neml2.types import SR2, SSR4, von_mises
from tests.types.functions.catalogue import CASES, numbers


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in ("gt", "lt")], ids=str)
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_they_give_the_plain_numbers_and_derivatives(case, request):
    data = tuple(value.data for value in case.operands(2))

    def call(*data):
        return [result.data for result in case(*[cls(x) for cls, x in zip(case.takes, data, strict=True)])]

    def measure():
        results, pull_back = torch.func.vjp(call, *data)
        return results, pull_back(results), torch.func.jvp(torch.vmap(call), data, data)

    plain = measure()
    request.getfixturevalue("as_compiled")
    torch.testing.assert_close(measure(), plain, rtol=1e-10, atol=1e-11)


def test_a_compiled_tangent_can_be_fused_and_serves_every_batch_size():
    graphs, stiffness = [], SSR4.isotropic(200, 0.3)

    def tangent(strain):
        return neml2.jacobian(lambda x: (stiffness @ x) / (1 + von_mises(x)), strain)

    compiled = torch.compile(
        tangent, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True, dynamic=True
    )
    for size in (4, 7):
        strain = SR2(numbers(SR2, size), dims="point")
        strain.data[0] = 0
        torch.testing.assert_close(compiled(strain).data, tangent(strain).data)
    (graph,) = graphs
    calls = {getattr(node.target, "__name__", node.target) for node in graph.graph.nodes}
    assert "addcmul" in calls
    assert not calls & {"matmul", "bmm", "roll"}
