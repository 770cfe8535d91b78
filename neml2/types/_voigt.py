"""Physical components, by name or in the Voigt order of another program."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import torch

from .._core import Core, as_data, entry_point, to_storage
from .._kernels.basics import is_inexact
from ..axes import SYMMETRIC, AxisError, Names, base_axis, did_you_mean

Order = Literal["voigt", "abaqus", "vumat", "ansys", "vtk"]
Shear = Literal["tensor", "engineering"]

_SHEAR_ORDERS = {
    "voigt": ("yz", "xz", "xy"),
    "abaqus": ("xy", "xz", "yz"),
    "vumat": ("xy", "yz", "xz"),
    "ansys": ("xy", "yz", "xz"),
    "vtk": ("xy", "yz", "xz"),
}


def entries_by_name(function: str, base: Names, components: Mapping[str, Any]) -> list[Any]:
    """One entry per component in storage order, zero where none is given. In a symmetric pair, yx is xy."""
    axes = [axis for axis in map(base_axis, base) if axis is not None]
    if not axes:
        raise TypeError(f"{function}: a Scalar has no components. Use Scalar(...).")
    names = ["".join(labels) for labels in itertools.product(*[axis.labels for axis in axes])]
    entries: dict[str, Any] = {}
    for given, entry in components.items():
        name = given
        if axes[0].labels == SYMMETRIC:
            name = "".join(["".join(sorted(given[start : start + 2])) for start in range(0, len(given), 2)])
        if name not in names:
            listing = " ".join(names) if len(names) < 10 else f"{' '.join(names[:3])} ... {names[-1]}"
            raise TypeError(
                f"{function} takes the components {listing}, not {given!r}.{did_you_mean(given, names)}"
            )
        if name in entries:
            raise TypeError(f"{function}: {name!r} is given twice, in two spellings. Give it once.")
        entries[name] = entry
    return [entries.get(name, 0) for name in names]


def component_data(
    function: str, data: Any, base_shape: Sequence[int], options: Mapping[str, Any]
) -> torch.Tensor:
    """Bare numbers that end in this shape, as a floating tensor in the dtype that `options` ask for."""
    if isinstance(data, Core):
        raise TypeError(f"{function} takes a torch.Tensor, an array or a list, not {type(data).__name__}.")
    tensor = as_data(data, options.get("dtype"), options.get("device"))
    if tuple(tensor.shape[-len(base_shape) :]) != tuple(base_shape):
        raise AxisError(
            f"the data has shape {tuple(tensor.shape)}, which does not end in {tuple(base_shape)}. "
            "Put the components last."
        )
    if is_inexact(tensor):
        return tensor
    if options.get("dtype") is not None:
        raise TypeError(f"{function} gives floating-point numbers, not {tensor.dtype}. Leave out dtype.")
    return tensor.to(torch.float64)


class Voigt(Core):
    """The Voigt forms of the types that are stored in Mandel form."""

    __slots__ = ()

    @entry_point()
    def to_voigt(self, order: Order = "voigt", shear: Shear = "tensor") -> torch.Tensor:
        """The physical components as a bare tensor, in another program's order.

        Args:
            order: after xx yy zz, "voigt" has yz xz xy; "abaqus" has xy xz yz; "vumat", "ansys" and "vtk"
                have xy yz xz.
            shear: "engineering" doubles each shear index, as strains and compliances need. It is never
                implied by the order. Stresses and stiffnesses take "tensor".

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_voigt("abaqus", shear="engineering")
            tensor([ 1.,  2.,  3., 12., 10.,  8.], dtype=torch.float64)
        """
        labels = _labels_in_order("to_voigt", order, shear)
        data = self._physical()
        if shear == "engineering":
            data = data * _doubling(data, len(self._layout.base))
        return _reordered(data, [SYMMETRIC.index(label) for label in labels], len(self._layout.base))

    @classmethod
    @entry_point()
    def from_voigt(cls, data: Any, order: Order = "voigt", shear: Shear = "tensor", **options: Any) -> Self:
        """A value from the components that `to_voigt` gives for the same `order` and `shear`.

        Args:
            data: a tensor, array or list whose last axes hold the components.
            order: "voigt", "abaqus", "vumat", "ansys" or "vtk".
            shear: "engineering" if each shear index is doubled, as in strains and compliances.
            **options: the constructor's keywords, such as `dims`, `coords` and `attrs`.

        Examples:
            >>> from neml2.types import SR2
            >>> strain = SR2.from_voigt([[1, 2, 3, 8, 0, 0]], "abaqus", "engineering", dims="point")
            >>> strain.to_voigt().tolist()
            [[1.0, 2.0, 3.0, 0.0, 0.0, 4.0]]
        """
        fixed: Any = cls
        labels = _labels_in_order("from_voigt", order, shear)
        data = component_data(f"{cls.__name__}.from_voigt", data, fixed.BASE_SHAPE, options)
        data = _reordered(data, [labels.index(label) for label in SYMMETRIC], fixed.BASE_NDIM)
        if shear == "engineering":
            data = data / _doubling(data, fixed.BASE_NDIM)
        value: Self = fixed(data, **options)
        return value._with_data(to_storage(data, value._layout))


def _labels_in_order(function: str, order: str, shear: str) -> tuple[str, ...]:
    if not isinstance(order, str) or order not in _SHEAR_ORDERS:
        raise ValueError(f"{function} knows no order {order!r}. Give one of {', '.join(_SHEAR_ORDERS)}.")
    if shear not in ("tensor", "engineering"):
        raise ValueError(f"{function} knows no shear {shear!r}. Give 'tensor' or 'engineering'.")
    return SYMMETRIC[:3] + _SHEAR_ORDERS[order]


def _doubling(like: torch.Tensor, rank: int) -> torch.Tensor:
    factors = torch.tensor([1, 1, 1, 2, 2, 2], device=like.device)
    return factors.outer(factors) if rank == 2 else factors


def _reordered(data: torch.Tensor, positions: list[int], rank: int) -> torch.Tensor:
    data = data[..., positions]
    return data[..., positions, :] if rank == 2 else data
