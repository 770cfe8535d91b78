"""`lift`, which calls a model of Argonne's NEML2 on named values."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import nn

from .._core import argonne, as_operands, in_unit, is_dimensionless, our_type, promote, wrong_types
from .._engines import in_dtype
from .._fields import Fields, closest, naming
from .._report import Cell, text_table
from .._units import ONE, UnitError
from ..axes import AxisError, LabelError, did_you_mean
from ..types import Value
from ._evaluation import MODEL_LOCK, Flat, Slot, Varied, evaluate, parameter_slots
from ._history import lagged_inputs, step_through
from ._points import Points


def lift(model: nn.Module, units: Mapping[str, str] | None = None) -> "LiftedModel":
    """Wrap a model of Argonne's NEML2 in a `torch.nn.Module` that takes our values and returns `Fields`.

    Call it with a mapping of all its inputs for one step, or use its `run` method for a history. The mapping
    may also override parameters, under the names that the repr lists, such as "hooke.E". Gradients reach the
    inputs and the model's parameters, and `jacobian` and `jvp` can differentiate with respect to anything in
    the mapping.

    Args:
        model: a model as Argonne's `load_model` returns it.
        units: the model's unit for each input, parameter or output, by name. Inputs are converted to it, and
            outputs get it. An input with a dimension must be listed. Percentages and degrees that are not
            listed are converted to pure numbers.

    Examples:
        >>> import neml2, neml2_named
        >>> text = "[Models]\\n[rate]\\ntype = ScalarVariableRate\\nvariable = x\\n[]\\n[]"
        >>> model = neml2_named.lift(neml2.load_string(text).get_model("rate"))
        >>> x = neml2_named.Scalar([2, 6], dims="grain")
        >>> model({"x": x, "x~1": 0, "t": 2, "t~1": 0}).x_rate.to_numpy()
        array([1., 3.])
    """
    if not isinstance(model, argonne().Model):
        raise wrong_types("lift", ["a model of Argonne's NEML2, as its load_model gives"], [model])
    known = [*model.input_spec, *model.output_spec, *parameter_slots(model)]
    for name in (units or {}).keys() - set(known):
        raise LabelError(f"units names {name!r}, which the model lacks.{did_you_mean(name, known)}")
    return LiftedModel(model, dict(units or {}))


class LiftedModel(nn.Module):
    """The module that `lift` returns. Its attribute `model` is Argonne's model."""

    def __init__(self, model: Any, units: dict[str, str]) -> None:
        super().__init__()
        self.model: Any = model
        self.units = units

    def __call__(self, inputs: Mapping[str, Value | float]) -> Fields:
        """The outputs of one step, on the batch axes of all the inputs. A NaN input gives NaN there."""
        outputs: Fields = super().__call__(inputs)
        return outputs

    def forward(self, inputs: Mapping[str, Value | float]) -> Fields:
        values, flat = self._given(inputs, self.model.input_spec)
        points = self._points(values)
        outputs, _ = evaluate(flat, points.data)
        return self._with_units(points.fields(outputs, self.model.output_spec))

    def run(
        self,
        inputs: Mapping[str, Value | float],
        along: str = "time",
        initial: Mapping[str, Value | float] | None = None,
    ) -> Fields:
        """Step the model through a history, and return its outputs at every step.

        Each input `name~1` is fed with `name` from the previous step. The first entry along the axis is the
        initial state, where the model is not evaluated: state variables are zero and other outputs are NaN,
        unless `initial` gives them. A step with a NaN input gives NaN and leaves the state as it was, so
        curves of different lengths may be padded with NaN.

        Args:
            inputs: every input except those like `name~1`, and any parameters to override. Those without the
                axis `along` are constant.
            along: the batch axis to step along.
            initial: the values of outputs at the first entry, by name.

        Examples:
            >>> import neml2, neml2_named
            >>> text = "[Models]\\n[x]\\ntype = ScalarForwardEulerTimeIntegration\\nvariable = x\\n[]\\n[]"
            >>> model = neml2_named.lift(neml2.load_string(text).get_model("x"))
            >>> time = neml2_named.Scalar([0, 1, 3], dims="time")
            >>> model.run({"t": time, "x_rate": 2}, initial={"x": 10}).x.to_numpy()
            array([10., 12., 16.])
        """
        model, lagged = self.model, lagged_inputs(self.model)
        for name in lagged:
            if isinstance(inputs, Mapping) and name in inputs:
                raise ValueError(
                    f"run feeds {name!r} itself. Leave it out; the first state goes in initial=."
                )
        prescribed = {name: cls for name, cls in model.input_spec.items() if name not in lagged}
        histories, flat = self._given(inputs, prescribed)
        start = _checked("initial output", {} if initial is None else initial, model.output_spec, self.units)
        if not any([along in value._layout.batch for value in histories.values()]):
            listing = ", ".join([f"{name}: {value._describe()}" for name, value in histories.items()])
            raise AxisError(f"no input has a batch axis {along!r} ({listing}). Say which it is with along=.")
        for name, value in start.items():
            if along in value.dims:
                raise AxisError(f"initial {name!r} has the axis {along!r}. Pick one entry, with isel or sel.")
        if not lagged:
            if start:
                raise ValueError("the model takes nothing from the step before. Leave out initial=.")
            return self(histories)
        points = self._points(histories | start, along)
        first = {name: points.data[name][0] for name in start}
        outputs = step_through(flat, {name: points.data[name] for name in histories}, first, along)
        return self._with_units(points.fields(outputs, model.output_spec))

    def __repr__(self) -> str:
        kinds = {"input": self.model.input_spec, "output": self.model.output_spec}
        rows = [(kind, name, cls.__name__, "") for kind, spec in kinds.items() for name, cls in spec.items()]
        for name, slot in parameter_slots(self.model).items():
            data = slot.value.data
            number = f"{data.item():.6g}" if data.numel() == 1 and not data.is_meta else ""
            rows.append(("parameter", name, type(slot.value).__name__, number))
        table = [[*map(Cell, row), Cell(_unit_of(row[1], self.units) or "")] for row in rows]
        return "\n".join(["LiftedModel", *text_table(table, "  ")])

    def _given(self, inputs: object, spec: dict[str, type]) -> tuple[dict[str, Value], Flat]:
        """Check the inputs and any overridden parameters, and return them with the model to call."""
        with MODEL_LOCK:
            slots = parameter_slots(self.model)
            own = {name: slot.value for name, slot in slots.items()}
            values = _checked("input", inputs, {name: type(own[name]) for name in own} | spec, self.units)
            slots = {name: slot for name, slot in slots.items() if name in values and name not in spec}
            _refuse_batched_parameters(self.model, slots.values())
        if missing := ", ".join([repr(name) for name in spec if name not in values]):
            wanted = ", ".join([f"{name!r} ({cls.__name__})" for name, cls in spec.items()])
            raise LabelError(f"the input {missing} is missing. The model takes {wanted}.")
        for name in slots:
            if values[name].sub_batch_shape != (shape := tuple(own[name].sub_batch_shape)):
                raise AxisError(
                    f"the parameter {name!r} has sub axes of sizes {shape}, and is given as "
                    f"{values[name]._describe()}. For a sweep, make the axis a batch axis with retag."
                )
        return values, Varied(self.model, slots) if slots else Flat(self.model)

    def _with_units(self, outputs: Fields) -> Fields:
        return outputs.quantify({name: unit for name, unit in self.units.items() if name in outputs})

    def _points(self, values: Mapping[str, Value], along: str | None = None) -> Points:
        # Inputs get at least the model's precision, since small time steps would be lost in float32.
        own = [x.dtype for x in (*self.model.parameters(), *self.model.buffers()) if x.is_floating_point()]
        given = [value.dtype for value in values.values() if value.ndim > len(value._layout.base)]
        dtype = functools.reduce(torch.promote_types, [*(own or [torch.float64]), *given])
        promoted = promote([in_dtype(value, dtype) for value in values.values()])
        return Points(Fields(dict(zip(values, promoted, strict=True))), along)


def _checked(
    kind: str, given: object, spec: Mapping[str, type], units: Mapping[str, str]
) -> dict[str, Value]:
    """Check that the values have the names and types in `spec`, and convert them to the model's units."""
    if not isinstance(given, Mapping):
        raise wrong_types("the model", [f"a mapping of its {kind}s by name"], [given])
    for name in [name for name in given if name not in spec]:
        hint = closest(str(name), list(spec))
        raise LabelError(f"the model has no {kind} {name!r}. {hint} Its repr lists them all.")
    values = {}
    for name, thing in given.items():
        with naming(f"{kind} {name!r}"):
            value: Any = (as_operands([float(thing) if type(thing) is int else thing]) or [thing])[0]
            value = _plain(value, name, _unit_of(name, units))
        if not isinstance(value, our_type(spec[name])):
            raise wrong_types(f"the {kind} {name!r}", [spec[name].__name__], [thing])
        if value.k_ndim:
            raise AxisError(
                f"the {kind} {name!r} has k axes. For derivatives, use jvp or jacobian on the model."
            )
        values[name] = value
    return values


def _unit_of(name: str, units: Mapping[str, str]) -> str | None:
    return units.get(name, units.get(name.partition("~")[0]))


def _plain(value: Any, name: str, unit: str | None) -> Any:
    """Convert a value to the model's unit, and drop the unit. A value without one is left as it is."""
    if not isinstance(value, Value) or not value._unit:
        return value
    if unit is None and not is_dimensionless(value._unit):
        raise UnitError(
            f"it is in {value._unit!r}, and the model's unit is not known. State that, as in "
            f"lift(model, units={{{name!r}: {value._unit!r}}})."
        )
    return in_unit(value, unit or ONE).dequantify()


def _refuse_batched_parameters(model: nn.Module, replaced: Collection[Slot]) -> None:
    """A parameter's batch axes have no names, so they would be matched with ours by position."""
    for path, part in model.named_modules():
        if isinstance(part, argonne().Model):
            for name, _ in [*part.named_parameters(recurse=False), *part.named_buffers(recurse=False)]:
                shape = tuple(getattr(getattr(part, name), "dynamic_batch_shape", ()))
                if shape and (part, name) not in replaced:
                    raise AxisError(
                        f"the parameter {f'{path}.{name}'.lstrip('.')!r} has batch axes {shape} without "
                        "names. Pass a value for it with the inputs, under the name that the repr lists."
                    )
