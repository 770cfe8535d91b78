"""One call of a model, on plain tensors whose first axis runs over the points."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from .._compat import any_true, can_read, is_transformed
from .._core import argonne, from_argonne

Data = dict[str, torch.Tensor]
Tensors = tuple[torch.Tensor, ...]


def evaluate(model: Any, inputs: Mapping[str, torch.Tensor]) -> tuple[Data, torch.Tensor]:
    """The outputs, and which points have them. One NaN would keep their solver from converging at any."""
    data = [inputs[name] for name in model.input_spec]
    has_nan = torch.stack([x.isnan().unsqueeze(-1).flatten(1).any(1) for x in data]).any(0)
    if can_read(has_nan) and has_nan.all():
        return {}, ~has_nan
    if any_true(has_nan):
        parts = _differentiable_call(model, *[x[~has_nan] for x in data])
        outputs = [
            x.new_full((len(has_nan), *x.shape[1:]), math.nan).index_put((~has_nan,), x) for x in parts
        ]
    else:
        outputs = list(_differentiable_call(model, *data))
    return dict(zip(model.output_spec, outputs, strict=True)), ~has_nan


def implicit_parts(model: Any) -> list[Any]:
    return [part for part in model.modules() if isinstance(part, argonne().ImplicitUpdate)]


def _differentiable_call(model: Any, *data: torch.Tensor) -> Tensors:
    if is_transformed(data):
        # So that `backward` is refused, and does not just miss the parameters.
        trained = sum([parameter.sum() for parameter in model.parameters()], torch.zeros(()))
        return _in_forward_mode(partial(_outputs, model), partial(_slopes, model), trained, *data)
    outputs = _outputs(model, *data)
    if implicit_parts(model):
        for output in outputs:
            if output.grad_fn is not None:
                output.register_hook(_refuse_second_derivatives)
    return outputs


def _outputs(model: Any, *data: torch.Tensor) -> Tensors:
    return _unwrapped(model, model.call_by_name(_wrapped(model, data)), len(data[0]))


def _slopes(model: Any, *data: torch.Tensor) -> Tensors:
    """The directional derivatives, given the inputs and then their directions."""
    count = len(model.input_spec)
    _, slopes = model.jvp(_wrapped(model, data[:count]), _wrapped(model, data[count:]))
    return _unwrapped(model, slopes, len(data[0]))


def _wrapped(model: Any, data: Tensors) -> dict[str, Any]:
    pairs = zip(model.input_spec.items(), data, strict=True)
    return {name: cls(tensor, tensor.ndim - 1 - cls.BASE_NDIM) for (name, cls), tensor in pairs}


def _unwrapped(model: Any, outputs: Mapping[str, Any], points: int) -> Tensors:
    """An output that is alike at all points may have come without their axis."""
    values = [from_argonne(outputs[name]) for name in model.output_spec]
    return tuple([x._data.expand(points, *x.sub_batch_shape, *x.base_shape) for x in values])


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
