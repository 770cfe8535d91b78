"""The operands of an operation, which are values or numbers, and the errors for anything else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..axes import BareArrayError, Layout, is_plain_components
from ._argonne import argonne_remedy, is_argonne_type
from ._dtypes import INTEGER, REAL, dtype_category, widest, within_int64
from ._state import FIXED_TYPES, Core, wrap

NUMBERS = (float, int, complex, torch.SymInt, torch.SymFloat)


def as_number(thing: object) -> Any:
    """Any kind of number as a Python number or a 0-d tensor. An array raises; anything else gives None."""
    if isinstance(thing, float):
        return thing if type(thing) is float else float(thing)
    if isinstance(thing, NUMBERS) and not isinstance(thing, np.generic):
        return within_int64(thing)
    if isinstance(thing, torch.Tensor | np.ndarray | np.generic):
        if thing.ndim:
            raise _bare_array(f"{type(thing).__name__} of shape {tuple(thing.shape)}")
        if isinstance(thing, torch.Tensor):
            return thing
        number = thing.item() if thing.dtype.kind in "biufc" else None
        return within_int64(number) if isinstance(number, NUMBERS) else None
    if isinstance(thing, list | tuple) and thing and isinstance(thing[0], (*NUMBERS, list)):
        raise _bare_array(f"{type(thing).__name__} of length {len(thing)}")
    return None


def as_operands(things: Sequence[object]) -> list[Core] | None:
    """Wrap the numbers among some operands as `Scalar`s. Returns None if one is neither number nor value.

    A Python or numpy number takes the precision of the other operands, as it does in torch.
    """
    operands = [thing if isinstance(thing, Core) else as_number(thing) for thing in things]
    if any([operand is None for operand in operands]):
        return None
    return [
        x if isinstance(x, Core) else wrap(FIXED_TYPES[()], _as_tensor(x, operands), Layout())
        for x in operands
    ]


def _as_tensor(number: Any, operands: Sequence[Any]) -> torch.Tensor:
    if isinstance(number, torch.Tensor):
        return number
    beside = widest([x.dtype for x in operands if isinstance(x, Core | torch.Tensor)])
    is_floating = dtype_category(beside) >= REAL
    if isinstance(number, complex):
        own = torch.promote_types(beside, torch.complex64) if is_floating else torch.complex128
    elif isinstance(number, float | torch.SymFloat):
        own = torch.float64
    elif isinstance(number, bool):
        own = torch.bool
    else:  # check now that it fits the fields' integer dtype, since traced code cannot read it back later
        own = widest([x.dtype for x in operands if isinstance(x, Core) and x._layout.lead])
        if dtype_category(own) != INTEGER or not torch.iinfo(own).min <= number <= torch.iinfo(own).max:
            own = torch.int64
    # Converted afterwards, since torch.full refuses what overflows, such as a bound of 1e300 in float32.
    tensor = torch.full((), number, dtype=own)
    return tensor.to(beside) if is_floating and dtype_category(beside) >= dtype_category(own) else tensor


def entrywise_type(types: Sequence[type[Core]]) -> type[Core] | None:
    """The type of an entrywise result, or None. A `Scalar` combines with any type, others with their own."""
    scalar, leader = FIXED_TYPES[()], types[0]
    for cls in types:
        if issubclass(cls, scalar):
            continue
        if issubclass(leader, (scalar, cls)):
            leader = cls
        elif not issubclass(cls, leader):
            return None
    return leader


def _bare_array(what: str) -> BareArrayError:
    return BareArrayError(
        f"a bare {what} cannot be an operand, since its axes have no names or roles. "
        "Wrap it first, as in Scalar(array, dims=(...))."
    )


def wrong_types(function: str, accepted: Sequence[str], operands: Sequence[object]) -> TypeError:
    listing = accepted[0] if len(accepted) == 1 else f"{', '.join(accepted[:-1])} or {accepted[-1]}"
    given = show_types([type(thing) for thing in operands])
    remedy = argonne_remedy(operands) + order_remedy(operands)
    return TypeError(f"{function} takes {listing}, not {given}.{remedy}")


def order_remedy(operands: Sequence[object]) -> str:
    """A sentence for an error message, if an operand was read from a file with unknown components."""
    dims = [dim for x in operands if isinstance(x, Core) for dim in x.dims]
    if (dim := next(filter(is_plain_components, dims), None)) is None:
        return ""
    return (
        f" Its file does not say which components lie on {dim!r}. Pass their order to read, as in "
        "order={'stress': 'xx yy zz xy yz xz'}, and for a symmetric tensor shear='tensor' too."
    )


def show_types(types: Sequence[type]) -> str:
    names = []
    for cls in types:
        owner = "torch." if cls is torch.Tensor else "Argonne's " if is_argonne_type(cls) else ""
        names.append(owner + cls.__name__)
    return names[0] if len(names) == 1 else f"({', '.join(names)})"
