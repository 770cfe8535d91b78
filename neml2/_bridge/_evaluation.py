"""One call of a model, on plain tensors whose first axis runs over the points."""

import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._compat import any_true, can_read, is_transformed
from .._core import argonne, from_argonne

Data = dict[str, torch.Tensor]
Tensors = tuple[torch.Tensor, ...]

MODEL_LOCK = threading.RLock()  # a call may lend a model other parameters, which no other thread must see


class Flat:
    """Their model as a function of plain tensors, in the order of `inputs`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.inputs: list[str] = list(model.input_spec)

    def outputs(self, *data: torch.Tensor) -> Tensors:
        with MODEL_LOCK:
            return self._unwrapped(self.model.call_by_name(self._wrapped(data)), len(data[0]))

    def slopes(self, *data: torch.Tensor) -> Tensors:
        """The directional derivatives, given the inputs and then their directions."""
        count = len(data) // 2
        with MODEL_LOCK:
            _, slopes = self.model.jvp(self._wrapped(data[:count]), self._wrapped(data[count:]))
        return self._unwrapped(slopes, len(data[0]))

    def _wrapped(self, data: Tensors) -> dict[str, Any]:
        pairs = zip(self.model.input_spec.items(), data, strict=False)
        return {name: cls(tensor, tensor.ndim - 1 - cls.BASE_NDIM) for (name, cls), tensor in pairs}

    def _unwrapped(self, outputs: Mapping[str, Any], points: int) -> Tensors:
        """An output that is alike at all points may have come without their axis."""
        values = [from_argonne(outputs[name]) for name in self.model.output_spec]
        return tuple([x._data.expand(points, *x.sub_batch_shape, *x.base_shape) for x in values])


def evaluate(flat: Flat, inputs: Mapping[str, torch.Tensor]) -> tuple[Data, torch.Tensor]:
    """The outputs, and which points have them. One NaN would keep their solver from converging at any."""
    data = [inputs[name] for name in flat.inputs]
    has_nan = torch.stack([x.isnan().unsqueeze(-1).flatten(1).any(1) for x in data]).any(0)
    if can_read(has_nan) and has_nan.all():
        return {}, ~has_nan
    if any_true(has_nan):
        parts = _differentiable_call(flat, *[x[~has_nan] for x in data])
        outputs = [
            x.new_full((len(has_nan), *x.shape[1:]), math.nan).index_put((~has_nan,), x) for x in parts
        ]
    else:
        outputs = list(_differentiable_call(flat, *data))
    return dict(zip(flat.model.output_spec, outputs, strict=True)), ~has_nan


def implicit_parts(model: Any) -> list[Any]:
    return [part for part in model.modules() if isinstance(part, argonne().ImplicitUpdate)]


def _differentiable_call(flat: Flat, *data: torch.Tensor) -> Tensors:
    if is_transformed(data):
        # So that `backward` is refused, and does not just miss the parameters.
        trained = sum([parameter.sum() for parameter in flat.model.parameters()], torch.zeros(()))
        return _in_forward_mode(flat.outputs, flat.slopes, trained, *data)
    outputs = flat.outputs(*data)
    if implicit_parts(flat.model):
        for output in outputs:
            if output.grad_fn is not None:
                output.register_hook(_refuse_second_derivatives)
    return outputs


def _refuse_second_derivatives(_: torch.Tensor) -> None:
    if torch.is_grad_enabled():
        raise RuntimeError(
            "NEML2's implicit update gives wrong numbers if its gradient is differentiated again. Leave out "
            "create_graph; for a covariance or a Gauss-Newton step, use neml2_named.jacobian."
        )


class _ForwardMode(torch.autograd.Function):
    """Their models fail inside `torch.func`, so this runs them outside it, with their own derivatives."""

    @staticmethod
    def forward(function: Callable[..., Tensors], slopes: object, _: object, *data: torch.Tensor) -> Tensors:
        return tuple([output.clone() for output in function(*data)])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.slopes = inputs[1]
        ctx.save_for_forward(*inputs[2:])

    @staticmethod
    def jvp(ctx: Any, *directions: Any) -> Any:
        if ctx.slopes is None:
            raise NotImplementedError("a lifted model has first derivatives only.")
        return _in_forward_mode(ctx.slopes, None, *ctx.saved_tensors, *directions[3:])

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *arguments: Any) -> tuple[Tensors, int]:
        """The mapped axis makes more points."""
        pairs, size = zip(arguments[3:], in_dims[3:], strict=True), info.batch_size
        data = [x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0) for x, axis in pairs]
        outputs = _in_forward_mode(*arguments[:3], *[x.flatten(0, 1) for x in data])
        return tuple([output.unflatten(0, (size, -1)) for output in outputs]), 0

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError(
            "reverse mode cannot follow a lifted model inside jacobian, jvp or torch.func. Call the model "
            "outside them, and use backward()."
        )


_in_forward_mode: Callable[..., Tensors] = _ForwardMode.apply
