"""`Parameters`: values that torch can train."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from ._compat import can_read, is_compiling
from ._core import (
    NO_ATTRS,
    as_operands,
    conversion,
    entry_point,
    line_up,
    moved,
    on_scale_of,
    same_type,
    wrap,
    wrong_types,
)
from ._fields import closest, naming
from ._report import Cell, entry_names, text_table
from ._units import same_unit, unit_in
from .axes import AxisError, LabelError, snapped
from .types import Value

_MOST_SHOWN = 36  # entries of one parameter


class Parameters(nn.Module, Mapping[str, Any]):
    """A `torch.nn.Module` that holds values as trainable parameters.

    It stores copies of the values, which optimisers, `state_dict` and `to` see as ordinary parameters. Read
    one as an attribute or by key. Assigning to one changes its numbers in place, as an optimiser does.

    Args:
        values: a mapping of initial values or numbers, for names that cannot be keywords.
        **named: initial values or numbers, as keywords.

    Examples:
        >>> import neml2, torch
        >>> fit = neml2.Parameters(E=neml2.Scalar([200, 70], dims="metal", coords={"metal": ["Fe", "Al"]}))
        >>> fit.E.sel(metal="Al").backward()
        >>> torch.optim.SGD(fit.parameters(), lr=1).step()
        >>> fit.E.to_pandas().to_dict()
        {'Fe': 200.0, 'Al': 69.0}
    """

    __hash__, __eq__ = object.__hash__, object.__eq__  # torch keeps modules in sets

    def __init__(self, values: Mapping[str, Value | float] | None = None, /, **named: Value | float) -> None:
        super().__init__()
        self._forms: dict[str, Value] = {}  # each parameter without its numbers
        if not isinstance(values, Mapping | None):
            raise wrong_types("Parameters", ["values by name"], [values])
        for name, value in {**(values or {}), **named}.items():
            self._add(name, _as_value(name, value))

    def __getitem__(self, name: str) -> Any:
        if name not in self._forms:
            raise LabelError(f"there is no parameter {name!r}. {closest(str(name), list(self))}")
        form, data = self._forms[name], self._parameters[name]
        attrs = NO_ATTRS if is_compiling() else form._stored_attrs
        return wrap(type(form), data, form._layout, form._labels, attrs, name, form._unit)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[str]:
        return iter(self._forms)

    def __len__(self) -> int:
        return len(self._forms)

    def __getattr__(self, name: str) -> Any:
        return self[name] if name in self.__dict__.get("_forms", ()) else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_forms", ()) and not isinstance(value, nn.Parameter):
            _overwrite(self[name], _as_value(name, value))
        elif isinstance(value, Value):
            self._add(name, value)
        elif name in self.__dict__.get("_forms", ()) and value.shape != self._forms[name].shape:
            raise AxisError(f"parameter {name!r} is {self._forms[name]._describe()}. Keep its shape.")
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._forms.pop(name, None)

    def __repr__(self) -> str:
        rows = []
        for name, value in self.items():
            if not can_read(value._data) or value._data.numel() > _MOST_SHOWN:
                rows.append([Cell(name), Cell(value._describe()), Cell(value.units or "")])
                continue
            for entry, number in zip(entry_names(name, value), value.to_numpy().flat, strict=True):
                rows.append([Cell(entry), Cell(f"{number:.6g}", "number"), Cell(value.units or "")])
        return "\n".join([type(self).__name__, *text_table(rows, "  ")])

    # A state dict holds plain tensors. Their axes and units go in its metadata, which `torch.save` keeps.
    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        metadata = getattr(destination, "_metadata", {}).get(prefix[:-1], {})
        metadata["forms"] = {name: _described(form) for name, form in self._forms.items()}

    def _load_from_state_dict(self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any) -> None:
        for name, saved in local_metadata.get("forms", {}).items():
            if name in self._forms and prefix + name in state_dict and saved != _described(self._forms[name]):
                with naming(f"parameter {name!r}"):
                    state_dict[prefix + name] = _in_form(self._forms[name], state_dict[prefix + name], saved)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)

    def _add(self, name: str, value: Value) -> None:
        if not name or "." in name or hasattr(self, name):
            raise ValueError(
                f"{name!r} cannot name a parameter: it has a dot, or a module uses it. Choose another name."
            )
        if not (value.dtype.is_floating_point or value.dtype.is_complex):
            raise TypeError(f"parameter {name!r} is of {value.dtype}. Convert it with .to(torch.float64).")
        self.register_parameter(name, nn.Parameter(value._data.detach().clone()))
        self._forms[name] = moved(value, torch.empty(value.shape, device="meta"))


def _described(form: Value) -> dict[str, Any]:
    labels = {name: axis.values.astype(str).tolist() for name, axis in form._labelled.items()}
    label_units = {name: unit_in(axis.attrs) for name, axis in form._labelled.items()}
    return {"dims": list(form.dims), "labels": labels, "label_units": label_units, "units": form._unit}


def _in_form(form: Value, data: torch.Tensor, saved: Mapping[str, Any]) -> torch.Tensor:
    """Convert saved numbers to a parameter's unit, and to its order of axes and labels."""
    if saved["dims"] != list(form.dims) and None not in (*saved["dims"], *form.dims):
        if set(saved["dims"]) != set(form.dims):
            raise AxisError(f"it has the axes {form.dims}, and was saved with {tuple(saved['dims'])}.")
        data = data.permute([saved["dims"].index(name) for name in form.dims])
    for name, ours in _described(form)["labels"].items():
        axis, theirs = form._labels[name], saved["labels"].get(name, ours)
        source, target = saved.get("label_units", {}).get(name), unit_in(axis.attrs)  # older dicts have none
        if source and target and not same_unit(source, target):
            converted = conversion(source, target).of(np.array(theirs, float))
            ours, theirs = axis.values.tolist(), snapped(converted, axis.values).tolist()
        if theirs != ours:
            places = {label: place for place, label in enumerate(theirs)}
            if len(places) != len(theirs) or places.keys() != set(ours):
                raise AxisError(f"axis {name!r} was saved with other labels. Give it those, or none.")
            index = torch.tensor([places[label] for label in ours], device=data.device)
            data = data.index_select(form.dims.index(name), index)
    value = wrap(type(form), data, form._layout, unit=saved["units"])
    return on_scale_of(form._attrs, value, "the parameter and its saved numbers")._data


def _as_value(name: str, thing: object) -> Any:
    operands = as_operands([float(thing) if type(thing) is int else thing])
    if operands is None:
        raise wrong_types(f"parameter {name!r}", ["a value", "a number"], [thing])
    return operands[0]


@entry_point("assignment", calls_user_code=True)
def _overwrite(parameter: Value, value: Value) -> None:
    if not same_type(parameter, value):
        raise wrong_types(f"parameter {parameter.name!r}", [type(parameter).__name__], [value])
    value = on_scale_of(parameter._attrs, value, f"parameter {parameter.name!r} and its new value")
    (_, data), layout, _ = line_up([parameter, value], broadcast_base=True)
    if layout != parameter._layout or torch.broadcast_shapes(data.shape, parameter.shape) != parameter.shape:
        raise AxisError(f"the value has axes that {parameter.name!r} lacks. Make new Parameters for those.")
    with torch.no_grad():
        parameter._data.copy_(data.clone())
