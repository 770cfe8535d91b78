"""What must hold of every value. `conftest.py` checks it on the result of every public operation."""

import torch
from neml2_named._core import values_in
from neml2_named.axes import SCALARS, base_axis


def check_results(operation, operands, result):
    for value in values_in([result]):
        if isinstance(value.data, torch.Tensor):
            problem = _problem(value)
            assert problem is None, f"{operation} gave {problem}: {value._layout} {tuple(value.shape)}"


def _problem(value):
    if len(value.dims) != value.ndim:
        return "a layout of the wrong rank"
    names = [name for name in value.dims if name is not None]
    if len(set(names)) != len(names):
        return "a repeated name"
    if value._layout.base != getattr(value, "BASE_DIMS", value._layout.base):
        return "another type's base"
    for name, role in zip(value.dims, value.roles, strict=True):
        if base_axis(name) and (role != "base" or base_axis(name).size != value.sizes[name]):
            return f"a misused reserved name {name!r}"
    if "units" in value._stored_attrs:
        return "a unit among the other attrs"
    if value._scalars.keys() & set(names):
        return "a scalar coordinate with the name of an axis"
    for name, labels in value._labels.items():
        if {**value.sizes, SCALARS: 1}.get(name) != len(labels):
            return f"stale labels for {name!r}"
        if any(len(entries) != len(labels) for entries in labels.auxiliary.values()):
            return f"a stale coordinate along {name!r}"
        if labels.is_blank and not labels.auxiliary:
            return f"blank labels that carry nothing for {name!r}"
    return None
