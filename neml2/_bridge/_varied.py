"""A model's own parameters as further inputs, which may differ from point to point."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .._core import argonne, is_argonne_value
from ._evaluation import MODEL_LOCK, Flat, Tensors


class Slot(NamedTuple):
    """Where a part of a model keeps a parameter."""

    part: nn.Module
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.part, self.name)


def parameter_slots(model: nn.Module) -> dict[str, Slot]:
    """By names such as `hooke.E`, after the block of the input file; by the whole path where that repeats."""
    slots = {
        f"{path}.{name}": Slot(part, name)
        for path, part in model.named_modules(prefix="model")
        for name, _ in part.named_parameters(recurse=False)
        if isinstance(part, argonne().Model) and is_argonne_value(getattr(part, name))
    }
    short = {path: ".".join(path.split(".")[-2:]) for path in slots}
    counts = Counter(short.values())
    return {name if counts[name] == 1 else path: slots[path] for path, name in short.items()}


class Varied(Flat):
    """The parameters follow the model's inputs, and are in their slots only during a call."""

    def __init__(self, model: Any, slots: Mapping[str, Slot]) -> None:
        super().__init__(model)
        self.inputs += slots
        self.slots = list(slots.values())

    def outputs(self, *data: torch.Tensor) -> Tensors:
        with MODEL_LOCK:
            return _recomputed(self, *data, *self.model.parameters())

    def slopes(self, *data: torch.Tensor) -> Tensors:
        """Their forward mode leaves out the parameters."""
        count, varied = len(self.inputs), len(self.slots)
        leaves = [tensor.detach().requires_grad_() for tensor in data[count - varied : count]]
        with self.holding(leaves):
            with torch.no_grad():
                by_inputs = super().slopes(*data)
            with torch.enable_grad():
                pairs = zip(super().outputs(*data), by_inputs, strict=True)
                return tuple([slope + _along(output, leaves, data[-varied:]) for output, slope in pairs])

    @contextlib.contextmanager
    def holding(self, data: Sequence[torch.Tensor]) -> Iterator[None]:
        """Put the last of the tensors in the slots."""

        def fill(tensors: Sequence[Any]) -> None:
            for (part, name), tensor in zip(self.slots, tensors, strict=True):
                part._parameters[name] = tensor

        with MODEL_LOCK:
            own = [part._parameters[name] for part, name in self.slots]
            fill(data[-len(own) :])
            try:
                yield
            finally:
                fill(own)


def _along(output: torch.Tensor, leaves: Sequence[torch.Tensor], directions: Tensors) -> torch.Tensor:
    """A directional derivative. The points are independent, so a reverse pass serves a component at all."""
    slope = _by_point(output.new_zeros(output.shape))
    for number, column in enumerate(_by_point(output).unbind(1) if output.requires_grad else ()):
        rows = torch.autograd.grad(column.sum(), leaves, retain_graph=True, materialize_grads=True)
        slope[:, number] = sum([_by_point(a * b).sum(1) for a, b in zip(rows, directions, strict=True)])
    return slope.reshape(output.shape)


def _by_point(data: torch.Tensor) -> torch.Tensor:
    return data.unsqueeze(-1).flatten(1)


class _Recomputed(torch.autograd.Function):
    """Their implicit update looks at its parameters again on the way back, so they must be in place then."""

    @staticmethod
    def forward(ctx: Any, varied: Varied, *tensors: torch.Tensor) -> Tensors:
        data = [tensor.detach() for tensor in tensors[: len(varied.inputs)]]
        ctx.varied = varied
        ctx.save_for_backward(*tensors)
        with varied.holding(data):
            return tuple([output.clone() for output in Flat.outputs(varied, *data)])

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("a model with given parameters has first derivatives only. Drop create_graph.")
        count, own = len(ctx.varied.inputs), list(ctx.varied.model.parameters())
        data = [tensor.detach().requires_grad_() for tensor in ctx.saved_tensors[:count]]
        with ctx.varied.holding(data), torch.enable_grad():
            pairs = zip(Flat.outputs(ctx.varied, *data), gradients, strict=True)
            total: Any = sum([(output * gradient).sum() for output, gradient in pairs])
            wanted = [*data, *[tensor for tensor in own if tensor.requires_grad]]
            found = iter(torch.autograd.grad(total, wanted, allow_unused=True))
        return None, *[next(found) if tensor.requires_grad else None for tensor in (*data, *own)]


_recomputed: Callable[..., Tensors] = _Recomputed.apply
