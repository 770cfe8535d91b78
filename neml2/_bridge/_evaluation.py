"""One call of a model, on plain tensors whose first axis runs over the points.

Parameters may be passed as further inputs, so that they can differ from point to point.
"""

import contextlib
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .._compat import any_true, can_read, is_transformed
from .._core import argonne, from_argonne, is_argonne_value

Data = dict[str, torch.Tensor]
Tensors = tuple[torch.Tensor, ...]

MODEL_LOCK = threading.RLock()  # a call may swap a model's parameters, which other threads must not see


class Flat:
    """A model of Argonne's as a function of plain tensors, in the order of `inputs`."""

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
        """The outputs as tensors. One that is equal at all points may lack their axis, so it is expanded."""
        values = [from_argonne(outputs[name]) for name in self.model.output_spec]
        return tuple([x._data.expand(points, *x.sub_batch_shape, *x.base_shape) for x in values])


def evaluate(flat: Flat, inputs: Mapping[str, torch.Tensor]) -> tuple[Data, torch.Tensor]:
    """The outputs, and a mask of the points that have them.

    Points with a NaN input are left out, since one NaN would keep Argonne's solver from converging at any.
    """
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
    """Argonne's models fail inside `torch.func`, so this runs them outside it, with their own derivatives."""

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
        """Fold the mapped axis into the axis of points."""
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


class Slot(NamedTuple):
    """The submodule and the attribute that hold a parameter."""

    part: nn.Module
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.part, self.name)


def parameter_slots(model: nn.Module) -> dict[str, Slot]:
    """The parameters by block and name, such as `hooke.E`, or by their whole path if that is ambiguous."""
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
    """A model that takes some parameters after its inputs. They replace its own only during a call."""

    def __init__(self, model: Any, slots: Mapping[str, Slot]) -> None:
        super().__init__(model)
        self.inputs += slots
        self.slots = list(slots.values())

    def outputs(self, *data: torch.Tensor) -> Tensors:
        with MODEL_LOCK:
            return _recomputed(self, *data, *self.model.parameters())

    def slopes(self, *data: torch.Tensor) -> Tensors:
        """Argonne's forward mode ignores parameters, so their share comes from reverse mode."""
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
        """Temporarily replace the parameters in the slots by the last tensors in `data`."""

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
    """A directional derivative. Points are independent, so one reverse pass per component serves them all."""
    slope = _by_point(output.new_zeros(output.shape))
    for number, column in enumerate(_by_point(output).unbind(1) if output.requires_grad else ()):
        rows = torch.autograd.grad(column.sum(), leaves, retain_graph=True, materialize_grads=True)
        slope[:, number] = sum([_by_point(a * b).sum(1) for a, b in zip(rows, directions, strict=True)])
    return slope.reshape(output.shape)


def _by_point(data: torch.Tensor) -> torch.Tensor:
    return data.unsqueeze(-1).flatten(1)


class _Recomputed(torch.autograd.Function):
    """Argonne's implicit update reads its parameters again in the backward pass, so they are put back."""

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
