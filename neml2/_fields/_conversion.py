"""`Fields` as a Dataset, a table, a plot or text. The higher layers are imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from .._compat import is_compiling
from .._core import computed
from ..axes import AxisError, as_texts, axis_titles, base_axis, describe, flatten
from ..types import Value
from ._mapping import FieldMapping

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ..display import Explorer


def from_foreign(source: Any) -> Any:
    """Read a `Dataset` or a PyVista grid as `Fields`. Anything else is returned as it is."""
    if hasattr(type(source), "GetFieldData"):
        from ..io._vtk import from_grid

        source = from_grid(source)
    if not hasattr(type(source), "data_vars"):
        return source
    from .._xarray import as_fields, split_mesh

    fields, mesh = split_mesh(source)
    return as_fields(fields, mesh=mesh)


class FieldConversion(FieldMapping):
    __slots__ = ()

    def compute(self) -> Self:
        """Compute lazy fields, such as those of `read(chunks=...)`. They share their passes over the file.

        Examples:
            >>> import neml2, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     neml2.save(f"{folder}/run.nc", {"force": neml2.Scalar([0, 8, 1], dims="time")})
            ...     force = neml2.read(f"{folder}/run.nc", chunks={"time": 2}).force
            ...     neml2.Fields({"peak": force.max(), "mean": force.mean()}).compute().to_pandas().to_dict()
            {'peak': 8.0, 'mean': 3.0}
        """
        result = self._like({})
        result._values = dict(zip(self, computed(list(self.values())), strict=True))
        return result

    def to_xarray(self, packing: Literal["physical", "mandel"] = "physical") -> xr.Dataset:
        """A detached copy on the CPU, as a `Dataset`. `packing="mandel"` keeps the Mandel components.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)})
            >>> run.to_xarray().stress.sel(sr2="xy").item()
            6.0
        """
        from .._xarray import to_xarray

        return to_xarray(self, packing)

    def to_pandas(self) -> Any:
        """A `DataFrame` with a row for each entry and a column for each physical component and coordinate.

        A field is repeated along the axes that it lacks. If no field has an axis, the result is a `Series`.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"u": neml2.Vec.fill(1, 2, 3).expand_dims(time=[0.0, 0.5])})
            >>> run.to_pandas()
                  u_x  u_y  u_z
            time
            0.0   1.0  2.0  3.0
            0.5   1.0  2.0  3.0
        """
        from .._xarray import fields_alone

        parts, rows = _columns(self.compute())
        dataset = fields_alone(self._like(parts))
        for name in dataset.data_vars:
            column = dataset.variables[name]  # dataset[name] would look through all the other columns
            column.data = as_texts(column.data, column.attrs)
        return dataset.to_dataframe(rows) if rows else dataset.to_pandas()

    def describe(self) -> pd.DataFrame:
        """A table of each physical component's extremes and where they lie, its mean, and its count of NaN.

        The statistics skip NaN. A field on elements of unequal size has a `mean_by_volume` in place of the
        `mean`. Rotations have a mean, but no extremes.

        Examples:
            >>> import neml2
            >>> force = neml2.Scalar([0, 9, float("nan"), 3], dims="time", coords={"time": [0, 1, 2, 3]})
            >>> neml2.Fields({"force": force.assign_attrs(units="kN")}).describe()
                  units  min  min_at  max  max_at  mean  nan
            force    kN  0.0  time=0  9.0  time=1   4.0    1
        """
        from ..display import statistics_table

        return statistics_table(self.compute())

    def plot(self: Any, x: str | Value | None = None, y: str | Value | None = None, **options: Any) -> Any:
        """Draw `y` against `x`, and return matplotlib's `Axes`.

        Curves run along `time`, or else along their longest axis. A second axis gives one curve for each of
        its entries. If both are tensors, each component of `y` is drawn against the same one of `x`.

        Args:
            x: a value, or the name of a field, a component such as "strain_xx", a coordinate or an axis.
            y: a value, or the name of a field or a component.
            options: those of a value's `plot.line`, or without `x` those of its `plot`.

        Examples:
            >>> import neml2
            >>> strain = neml2.Scalar([0, 0.01], dims="time")
            >>> test = neml2.Fields({"strain": strain, "stress": (2e3 * strain).assign_attrs(units="MPa")})
            >>> test.plot(x="strain", y="stress").get_ylabel()
            'stress [MPa]'
        """
        from ..display import plot_fields

        return plot_fields(self, x, y, options)

    def explore(
        self: Any,
        field: str | None = None,
        *,
        deformed: bool | str = False,
        scale: float = 1,
        cmap: Any = None,
        vmin: float | Value | None = None,
        vmax: float | Value | None = None,
    ) -> Explorer:
        """A viewer of the fields, on their mesh or as curves, with a control for each axis.

        A notebook shows the viewer, and its `save` writes a web page. The arguments set its initial state.

        Args:
            field: the name of the field to show. The others can be picked too.
            deformed: the name of the displacement by which to move the nodes, or True for the one called
                `u` or `disp`.
            scale: the factor on that displacement.
            cmap: a matplotlib colour map, or its name.
            vmin: the lower end of the first field's colour scale.
            vmax: its upper end.

        Examples:
            >>> import neml2
            >>> mesh = neml2.Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> neml2.Fields({"u": 0.1 * mesh.position}, mesh=mesh).explore("u", deformed=True)
            <viewer of Fields[node=3]: ...>
        """
        from ..display import Explorer

        return Explorer(self, field, deformed, scale, cmap, [vmin, vmax])

    def __repr__(self: Any) -> str:
        if is_compiling():
            return str(self._describe())
        from ..display import fields_as_text

        return fields_as_text(self)

    def _repr_html_(self: Any) -> str:
        from ..display import fields_as_html

        return fields_as_html(self)

    def _describe(self) -> str:
        layout, sizes = self._layout.with_base(()), self.sizes
        return describe("Fields", layout, [sizes[str(dim)] for dim in layout.dims])


def components(name: str, value: Value) -> dict[str, Value]:
    """Each physical component of a field, under a name such as `stress_xy`."""
    if not value._layout.base:
        return {name: value}
    return {
        f"{name}_{title}": value.component(*labels).rename(f"{name}_{title}")
        for title, labels in component_labels(value).items()
    }


def component_labels(value: Value) -> dict[str, tuple[Any, ...]]:
    """The arguments of `value.component` for each component, by a title such as `xy`. A `Scalar` has none."""
    keys: list[Any] = []
    for dim, size in zip(value._layout.base, value.base_shape, strict=True):
        axis, own = base_axis(dim), value._labelled.get(dim or "")
        keys.append(axis.labels if axis else range(size) if own is None else own.values.tolist())
    glue = "" if all(map(base_axis, value._layout.base)) else "_"
    return {x.name[1:]: tuple(x.labels) for x in flatten("", keys, glue)} if keys else {}


def _columns(fields: Mapping[str, Value]) -> tuple[dict[str, Value], list[str]]:
    """The components of all the fields, and the axes that index the rows of their table."""
    axes = {name: axis_titles(value._layout.with_base(())) for name, value in fields.items()}
    widest = max(axes, key=lambda name: len(axes[name]), default="")
    found: dict[str, Value] = {}
    for name, value in fields.items():
        if not set(axes[name]) <= set(axes[widest]):
            raise AxisError(
                f"a DataFrame is one table, but {widest!r} is on the axes {tuple(axes[widest])} and {name!r} "
                f"on {tuple(axes[name])}. Take the fields that belong together, as in run[[{widest!r}]]."
            )
        for column, part in components(name, value).items():
            if found.setdefault(column, part) is not part:
                raise AxisError(f"two columns would be named {column!r}. Rename field {name!r}.")
    return found, axes.get(widest, [])
