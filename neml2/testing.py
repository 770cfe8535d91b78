"""Assertions for tests of code that works on values."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ._core import Core, in_unit, moved
from ._kernels.dtypes import distance, is_close, is_inexact
from ._report import describe_entry, index_of_largest, require_readable
from ._units import ONE, UnitError, units_differ
from .axes import ROLES, Attrs, Auxiliary, axis_titles, did_you_mean, first_difference, show_label
from .types import Value

__all__ = ["assert_allclose", "assert_identical"]

_Fields = Value | Mapping[str, Value]


def assert_allclose(
    actual: _Fields,
    expected: _Fields,
    *,
    rtol: float = 1e-5,
    atol: float | None = None,
    equal_nan: bool = True,
    check_dim_order: bool = False,
) -> None:
    """Assert that two values have the same type, axes and labels, and close physical components.

    Axes are paired by name, and nothing broadcasts. Two mappings of values, such as `Fields`, are compared
    field by field. `expected` is converted to the unit of `actual`, which is also the unit of `atol`.

    Args:
        actual: what was computed.
        expected: what it should be.
        rtol: the tolerance relative to `expected`, which is added to `atol`.
        atol: the absolute tolerance; by default 1e-12 times the largest finite component of `expected`.
        equal_nan: whether a NaN matches a NaN.
        check_dim_order: whether named axes must come in the same order too.

    Raises:
        AssertionError: naming the type, role or label that differs, or else the worst entry.

    Examples:
        >>> from neml2.testing import assert_allclose
        >>> from neml2.types import SR2
        >>> assert_allclose(SR2.fill(1, 2, 3, 0, 0, 4), SR2.fill(1, 2, 3, 0, 0, 2))
        Traceback (most recent call last):
        AssertionError: 1 of 6 entries differ beyond rtol=1e-05, atol=3e-12.
          worst at sr2='xy': 4.0, expected 2.0 (off by 2)
        ...
    """
    __tracebackhide__ = True
    if not (rtol >= 0 and (atol is None or atol >= 0)):
        raise ValueError(f"assert_allclose takes tolerances of 0 or more, not rtol={rtol}, atol={atol}.")

    def compare(ours: Core, theirs: Core) -> Iterator[str]:
        for name, axis in ours._labelled.items():
            if units_differ(axis.attrs, other := theirs._labels[name].attrs):
                yield f"axis {name!r} is in {axis.attrs['units']!r}, expected {other['units']!r}."
        try:
            theirs = in_unit(theirs, ours._unit or ONE)
        except UnitError:
            yield f"the unit is {ours._unit!r}, expected {theirs._unit!r}."
            return
        a, b = _in_double(ours), _in_double(theirs)
        sizes = (b.abs() if is_inexact(b) else b.double().abs()).nan_to_num(nan=0, posinf=0)
        slack = atol if atol is not None else 1e-12 * sizes.max().item() if sizes.numel() else 0
        differs = ~is_close(a, b, rtol, slack, equal_nan)
        excess = distance(a, b) / (slack + rtol * sizes if rtol else 1)
        yield from _worst_entry(ours, theirs, differs, excess, f" beyond rtol={rtol:g}, atol={slack:g}")

    _assert_none(_differences("assert_allclose", actual, expected, check_dim_order, compare))


def assert_identical(actual: _Fields, expected: _Fields, *, check_dim_order: bool = False) -> None:
    """Assert equal types, names, roles, sizes, coordinates, attrs, dtypes and numbers. NaN matches NaN.

    `actual` and `expected` are two values, or two mappings of values. Axes are paired by name, and may be in
    any order unless `check_dim_order` is set. Devices and gradients may differ.

    Raises:
        AssertionError: naming what differs.

    Examples:
        >>> from neml2.testing import assert_identical
        >>> from neml2.types import Scalar
        >>> assert_identical(Scalar(200, attrs={"units": "MPa"}), Scalar(200, attrs={"units": "GPa"}))
        Traceback (most recent call last):
        AssertionError: attr 'units' is 'MPa', expected 'GPa'.
        ...
    """
    __tracebackhide__ = True

    def compare(ours: Core, theirs: Core) -> Iterator[str]:
        yield from _attr_differences(ours._attrs, theirs._attrs, "")
        for name, axis in ours._labelled.items():
            yield from _attr_differences(axis.attrs, theirs._labels[name].attrs, f" of axis {name!r}")
        yield from _auxiliary_differences(_other_coordinates(ours), _other_coordinates(theirs))
        if ours.dtype != theirs.dtype:
            yield f"the dtype is {ours.dtype}, expected {theirs.dtype}."
            return
        a, b = ours._data, theirs._data
        gap = distance(ours._physical(), theirs._physical())
        yield from _worst_entry(ours, theirs, (a != b) & ~(a.isnan() & b.isnan()), gap, "")

    _assert_none(_differences("assert_identical", actual, expected, check_dim_order, compare))


def _assert_none(differences: Iterator[str]) -> None:
    __tracebackhide__ = True
    if report := "\n".join(differences):
        raise AssertionError(report)


def _differences(
    function: str, actual: Any, expected: Any, ordered: bool, compare: Callable[[Core, Core], Iterator[str]]
) -> Iterator[str]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for name in {**actual, **expected}:
            if name in actual and name in expected:
                found = list(_differences(function, actual[name], expected[name], ordered, compare))
                yield from [f"field {name!r}: {found[0]}", *found[1:]] if found else []
            else:
                yield f"field {name!r} is {'not expected' if name in actual else 'missing'}."
        return
    if isinstance(actual, Mapping) or isinstance(expected, Mapping):
        raise TypeError(f"{function} compares two values or two mappings of them, not one of each.")
    ours, theirs = require_readable(function, actual), require_readable(function, expected)
    found = list(_axis_differences(ours, theirs, ordered))
    if not found:
        order = [at if name is None else theirs.dims.index(name) for at, name in enumerate(ours.dims)]
        a = moved(ours, ours._data.detach().cpu())
        b = moved(theirs, theirs._data.detach().cpu().permute(order), ours._layout)
        found = list(_label_differences(a, b)) or list(compare(a, b))
    if found:
        yield from [*found, f"  actual:   {ours._describe()}", f"  expected: {theirs._describe()}"]


def _axis_differences(ours: Core, theirs: Core, ordered: bool) -> Iterator[str]:
    if type(ours) is not type(theirs):
        yield f"the type is {type(ours).__name__}, expected {type(theirs).__name__}."
        return
    our_roles, their_roles = [{name: x.roles[x.dims.index(name)] for name in x.sizes} for x in (ours, theirs)]
    for name in {**our_roles, **their_roles}:
        if name not in our_roles:
            yield f"axis {name!r} is missing."
        elif name not in their_roles:
            yield f"axis {name!r} is not expected.{did_you_mean(name, their_roles.keys() - our_roles.keys())}"
        elif our_roles[name] != their_roles[name]:
            yield f"axis {name!r} has role {our_roles[name]!r}, expected {their_roles[name]!r}."
    if our_roles == their_roles:
        for role, a, b in zip(ROLES, ours._layout, theirs._layout, strict=True):
            if a != b and (ordered or role == "base" or None in a + b):
                yield f"the {role} axes are {a}, expected {b}."


def _label_differences(ours: Core, theirs: Core) -> Iterator[str]:
    for title, size, wanted in zip(axis_titles(ours._layout), ours.shape, theirs.shape, strict=True):
        a, b = ours._labelled.get(title), theirs._labelled.get(title)
        if size != wanted:
            yield f"axis {title!r} has size {size}, expected {wanted}."
        elif a is None or b is None:
            if a is not b:
                problem = "no labels, expected some" if a is None else "labels, expected none"
                yield f"axis {title!r} has {problem}."
        else:
            yield from _first_difference(f"labels of axis {title!r} differ", a.values, b.values)


def _first_difference(problem: str, a: Any, b: Any) -> Iterator[str]:
    if (at := first_difference(a, b)) is not None:
        yield f"{problem}, first at position {at}: {show_label(a[at])}, expected {show_label(b[at])}."


def _other_coordinates(value: Core) -> dict[str, Auxiliary]:
    return value._auxiliary | {name: Auxiliary("no axis", entry) for name, entry in value._scalars.items()}


def _auxiliary_differences(ours: Mapping[str, Auxiliary], theirs: Mapping[str, Auxiliary]) -> Iterator[str]:
    for name in {**ours, **theirs}:
        if name not in ours or name not in theirs:
            yield f"coordinate {name!r} is {'not expected' if name in ours else 'missing'}."
            continue
        (dim, a), (wanted, b) = ours[name], theirs[name]
        if dim != wanted:
            yield f"coordinate {name!r} lies along {dim!r}, expected {wanted!r}."
        else:
            yield from _first_difference(f"coordinate {name!r} differs", a.values, b.values)
        yield from _attr_differences(a.attrs, b.attrs, f" of coordinate {name!r}")


def _attr_differences(ours: Attrs, theirs: Attrs, owner: str) -> Iterator[str]:
    for key in {**ours, **theirs}:
        if key in ours and key in theirs and _same_attr(ours[key], theirs[key]):
            continue
        a, b = [repr(attrs[key]) if key in attrs else "absent" for attrs in (ours, theirs)]
        yield f"attr {key!r}{owner} is {a}, expected {b}."


def _same_attr(a: Any, b: Any) -> bool:
    try:
        np.testing.assert_equal(a, b)  # which knows nested containers and NaN, but broadcasts
    except AssertionError:
        return False
    return isinstance(a, list | tuple | np.ndarray) == isinstance(b, list | tuple | np.ndarray)


def _in_double(value: Core) -> torch.Tensor:
    """The physical components in double precision. Integers are left alone, since they could be rounded."""
    data = value._physical()
    return data.to(torch.promote_types(data.dtype, torch.float64)) if is_inexact(data) else data


def _worst_entry(
    ours: Core, theirs: Core, differs: torch.Tensor, badness: torch.Tensor, tolerance: str
) -> Iterator[str]:
    if differs.any():
        # A NaN on one side is as bad as it gets.
        index = index_of_largest(badness.nan_to_num(nan=torch.inf).where(differs, -1))
        a, b = ours._physical()[index].item(), theirs._physical()[index].item()
        yield f"{int(differs.sum()):,} of {differs.numel():,} entries differ{tolerance}."
        yield f"  worst at {describe_entry(ours, index)}: {a!r}, expected {b!r} (off by {abs(a - b):.3g})"
