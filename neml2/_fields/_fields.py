"""`Fields`."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._compat import is_compiling, register_container
from .._mesh import Mesh
from ..types import Value
from ._arrangement import FieldArrangement
from ._conversion import FieldConversion, from_foreign
from ._forwarding import along, by_axis, fieldwise, on_each, on_numbers
from ._gathering import FieldGathering
from ._mapping import FieldMapping
from ._on_mesh import FieldsOnMesh
from ._selection import FieldSelection

if TYPE_CHECKING:
    import xarray as xr


class Fields(FieldArrangement, FieldSelection, FieldGathering, FieldsOnMesh, FieldConversion):
    """The values of one result, by name: a mutable mapping with the verbs of a value.

    Axes of the same name are the same axis, so the values must agree on its size, role and labels. Each value
    gains the coordinates that the others have on its axes. `run.stress` is short for `run["stress"]`, unless
    a method has that name.

    A verb acts on the fields that have its axis, and leaves the others as they are. Where it takes a
    `Scalar`, as in `weights=` and `over=`, it also takes the name of a field or a coordinate. Results keep
    `attrs` and `mesh`.

    Arithmetic acts field by field. The other operand has fields of the same names, or is one value or number.
    The result leaves out ids, weights such as `volume` and `area`, and a mesh's `position` and `normal`.

    Args:
        fields: values by name, or a `Dataset` or a PyVista grid, which is read as `neml2.read` reads a file.
        attrs: metadata of the whole result, which is saved with it. By default that of `fields`.
        mesh: the mesh that the fields lie on. By default that of `fields`.

    Examples:
        >>> import neml2
        >>> stress = neml2.Scalar([[0, 0], [100, 200]], dims=("time", "grain"), coords={"time": [0.0, 0.5]})
        >>> run = neml2.Fields({"stress": stress, "volume": neml2.Scalar([3, 1], dims="grain")})
        >>> run.sel(time=0.5).mean("grain", weights="volume").stress.item()
        125.0
    """

    __slots__ = ()

    def __init__(
        self,
        fields: Mapping[str, Value] | xr.Dataset | None = None,
        attrs: Mapping[str, Any] | None = None,
        *,
        mesh: Mesh | None = None,
    ) -> None:
        given = {} if fields is None else from_foreign(fields)
        if attrs is not None and not isinstance(attrs, Mapping):
            raise TypeError(f"attrs must be a mapping, not {type(attrs).__name__}.")
        if isinstance(given, FieldMapping) and not is_compiling():
            self._hold(given, given.attrs if attrs is None else attrs, given.mesh)
        else:
            self._hold(given, attrs or {}, None)
        if mesh is not None and not is_compiling():
            if not isinstance(mesh, Mesh):
                raise TypeError(f"mesh must be a neml2.Mesh, not {type(mesh).__name__}.")
            self._attach(mesh)

    isel = by_axis(Value.isel)
    shift = by_axis(Value.shift)
    interp = by_axis(Value.interp)
    retag = by_axis(Value.retag)
    sel = by_axis(Value.sel, takes_coordinates=True)
    drop_sel = by_axis(Value.drop_sel, takes_coordinates=True)

    sum = along(Value.sum)
    mean = along(Value.mean)
    std = along(Value.std)
    var = along(Value.var)
    min = along(Value.min)
    max = along(Value.max)
    median = along(Value.median)
    quantile = along(Value.quantile)
    count = along(Value.count)
    any = along(Value.any)
    all = along(Value.all)
    argmin = along(Value.argmin)
    argmax = along(Value.argmax)
    idxmin = along(Value.idxmin)
    idxmax = along(Value.idxmax)
    squeeze = along(Value.squeeze)
    drop_duplicates = along(Value.drop_duplicates)
    cumsum = along(Value.cumsum)
    diff = along(Value.diff)
    polyfit = along(Value.polyfit)
    interpolate_na = along(Value.interpolate_na)
    differentiate = along(Value.differentiate, "coord")
    integrate = along(Value.integrate, "coord")
    cumulative_integrate = along(Value.cumulative_integrate, "coord")

    isnull = on_each(Value.isnull)
    notnull = on_each(Value.notnull)
    isin = on_each(Value.isin)
    expand_dims = on_each(Value.expand_dims)
    broadcast_like = on_each(Value.broadcast_like)
    clone = on_each(Value.clone)
    detach = on_each(Value.detach)

    __add__, __radd__ = fieldwise(operator.add), fieldwise(operator.add, reflected=True)
    __sub__, __rsub__ = fieldwise(operator.sub), fieldwise(operator.sub, reflected=True)
    __mul__, __rmul__ = fieldwise(operator.mul), fieldwise(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = fieldwise(operator.truediv), fieldwise(operator.truediv, reflected=True)
    __pow__ = fieldwise(operator.pow)
    __neg__, __abs__ = on_numbers(operator.neg), on_numbers(abs)
    __array_ufunc__ = None  # makes numpy hand `number * fields` to `__rmul__`


Mesh._FIELDS = Fields


def _unflatten(values: Iterable[Any], names: tuple[str, ...]) -> Fields:
    """torch's transforms drop the attrs and the mesh, and may give leaves that are not values."""
    fields = Fields()
    fields._values = dict(zip(names, values, strict=True))
    return fields


register_container(
    Fields,
    lambda fields: (list(fields._values.values()), tuple(fields._values)),
    _unflatten,
    is_mapping=True,
    name="neml2_named.Fields",
    to_dumpable_context=list,
    from_dumpable_context=tuple,
)
