"""No function makes a GPU and its host wait for each other, except to check its input.

Meta tensors stand for those on the device where copies are counted, and CPU tensors where reads are.
"""

import re

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neml2._kernels.constants import Constant
from neml2.types import R2, SR2, Scalar, dev, functions
from tests.types.functions.catalogue import CASES

aten = torch.ops.aten

# The cases that check the numbers of their input, by what they check.
CHECKS = {
    "symmetry": "measures of an R2",
    "orthogonality": "MRP.from_matrix",
    "Poisson's ratio": "SSR4.isotropic",
    "the order of the knots": "linear_interpolation",
}


class Operators(TorchDispatchMode):
    """Records the operators that would wait. As on a GPU, nothing runs in blocks under it."""

    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        on_host = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and x.is_cpu]
        if on_host and any(isinstance(x, torch.Tensor) and x.is_meta for x in tree_leaves(result)):
            is_copy = operator in (aten._to_copy.default, aten.copy_.default)
            # A number on the host goes along with a kernel's other arguments.
            if not kwargs.get("non_blocking") and (is_copy or any(x.ndim for x in on_host)):
                self.waits.append(("copy", operator))
        if reads_numbers(operator, args):
            self.waits.append(("read", operator))
        return result


def reads_numbers(operator, args):
    if operator is aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return bool(tags & set(operator.tags)) or operator is aten._linalg_check_errors.default


class Conversions(TorchFunctionMode):
    """Records the ways between Python and a tensor that pass no operator."""

    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result, name = function(*args, **kwargs or {}), function.__name__
        is_from_python = name in ("tensor", "as_tensor", "new_tensor") or (
            name == "__getitem__" and list in map(type, args[1] if type(args[1]) is tuple else args[1:])
        )
        if is_from_python and result.is_meta:
            self.waits.append(("copy", name))
        if name in ("numpy", "tolist", "cpu"):
            self.waits.append(("read", name))
        return result


def waits_in(function, *operands):
    """What a call waits for, once a first call has put the constants on the device."""
    function(*operands)
    waits = []
    with Operators(waits), Conversions(waits):
        function(*operands)
    return waits


def kinds(waits):
    return {kind for kind, _ in waits}


@pytest.mark.parametrize(
    ("device", "kind", "function"),
    [
        ("meta", "copy", lambda x: x * torch.tensor([1, 2, 3], device=x.device)),
        ("meta", "copy", lambda x: x * torch.ones(()).to(x.device)),
        ("meta", "copy", lambda x: x[..., [2, 0]]),
        ("meta", "copy", lambda x: x[torch.arange(2)]),
        ("cpu", "read", lambda x: x if x.any() else -x),
        ("cpu", "read", lambda x: x[x > 0]),
        ("cpu", "read", lambda x: x.numpy()),
        ("cpu", "read", lambda x: torch.linalg.inv(x.diag())),
    ],
)
def test_the_simulation_sees_each_way_to_wait(device, kind, function):
    assert kinds(waits_in(function, torch.ones(3, device=device))) == {kind}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_constants_stay_on_the_device(case):
    assert waits_in(case, *[value.to("meta") for value in case.operands(5)]) == []


@pytest.mark.parametrize("case", CASES, ids=str)
def test_numbers_are_read_only_to_check_the_input(case):
    checks = re.search("|".join(CHECKS.values()), str(case))
    assert kinds(waits_in(case, *case.operands(5))) == ({"read"} if checks else set())


def test_numbers_and_constants_on_the_host_go_to_a_field_without_a_wait():
    def update(stress):
        scaled = 2 * dev(stress) / 3 + SR2.identity() * Scalar(0.5) - R2.identity() @ stress
        return functions.where(1 / functions.tr(scaled) > 0, R2.identity(), scaled)

    assert waits_in(update, SR2.zeros(5, dtype=torch.float32, device="meta")) == []


def faked(function, x):
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        function(x)


@pytest.mark.parametrize(
    "first_use",
    [
        lambda f, x: torch.inference_mode()(f)(x),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        lambda f, x: torch.func.jacrev(f)(x),
        faked,
    ],
    ids=["inference", "jvp", "jacrev", "fake"],
)
def test_a_constant_outlives_its_first_use(first_use):
    table, x = Constant((2, 3)), torch.ones(2)
    first_use(lambda x: x * table.like(x), x)
    constant = table.like(x)
    assert type(constant) is torch.Tensor
    assert torch.func.debug_unwrap(constant) is constant
    assert torch.autograd.grad((x.requires_grad_() * constant).sum(), x)[0].tolist() == [2, 3]
