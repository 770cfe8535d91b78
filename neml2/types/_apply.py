"""`apply`, which calls a function of plain tensors on named values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import torch

from .._core import (
    DIMENSIONLESS,
    FIXED_TYPES,
    Core,
    acting_along,
    any_unit,
    as_operands,
    check_reserved_sizes,
    check_traced_labels,
    entry_point,
    expand_lead,
    in_unit,
    line_up,
    moved,
    same_dimension,
    to_storage,
    with_unit,
    wrong_types,
)
from .._engines import as_table, with_unit_base
from .._units import LOST, ONE
from ..axes import ROLES, AxisError, AxisLabels, Layout, Names, Role, base_axis, layout_of, merge_labels
from ._tensor import Tensor
from .verbs import as_tuple, one_of, require_axis

CoreDims = str | Sequence[str] | Sequence[Sequence[str]]


@entry_point(calls_user_code=True)
def apply(
    fn: Callable[..., Any],
    *values: Any,
    core_dims: CoreDims = (),
    output_core_dims: CoreDims | None = None,
    packing: Literal["physical", "mandel"] = "physical",
    kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Call a function of torch tensors on values that are aligned by name, and name its results.

    As in xarray's `apply_ufunc`, `fn` gets each value with its core axes last, in the order given. All other
    axes, including base axes, are broadcast and come first, and `fn` must not change them. Gradients flow.
    The type of a result follows from its base axes. Labels are kept, and attrs are dropped.

    Percentages and degrees are converted to pure numbers first, and operands of the same dimension to the
    unit of the first of them. The results have no unit, because `apply` cannot know what `fn` computes.

    Args:
        fn: a function that returns a tensor or a tuple of tensors.
        values: the arguments of `fn`. Plain numbers are passed on unchanged.
        core_dims: the axes that `fn` works on, which may be base axes. Give one list of names, of which each
            value uses those that it has, or a separate list for each value.
        output_core_dims: the names of the result's last axes, or a list of them for each result. The default
            is all of the core axes or none, whichever fits the result's shape. A new name makes a batch axis,
            and a reserved one such as `vec` a base axis. An axis whose size changes loses its labels.
        packing: whether `fn` takes and returns "physical" or "mandel" components.
        kwargs: keyword arguments for `fn`.

    Examples:
        >>> import torch
        >>> import neml2
        >>> x = neml2.Scalar([[3, 1], [2, 5]], dims=("time", "grain"))
        >>> neml2.apply(lambda t: t.cummax(-1).values, x, core_dims="time").data.tolist()
        [[3.0, 1.0], [3.0, 5.0]]
        >>> matrix = neml2.R2.identity().expand_dims(grain=8)
        >>> neml2.apply(torch.linalg.matrix_norm, matrix, core_dims=("r2_i", "r2_j")).dims
        ('grain',)
    """
    one_of(packing, "packing", ("physical", "mandel"))
    numbers = [number for number, value in enumerate(values) if isinstance(value, Core)]
    if not numbers or as_operands(values) is None:
        raise wrong_types("apply", ["a function, then values and numbers"], values)
    operands: list[Core] = _as_plain_numbers([values[number] for number in numbers])
    cores = _core_dims(values, core_dims)
    cores = [cores[number] for number in numbers]
    all_labels = merge_labels([value._labels for value in operands])
    known = _core_axes(operands, cores)

    check_traced_labels(operands)
    operands = [
        acting_along(x, [x.dims.index(name) for name in core])
        for x, core in zip(operands, cores, strict=True)
    ]
    if packing == "physical":
        operands = [moved(value, value._physical()) for value in operands]
    arguments = list(values)
    lined_up, loop, shape, labels = _broadcast(operands, cores)
    for number, tensor in zip(numbers, lined_up, strict=True):
        arguments[number] = tensor

    returned = fn(*arguments, **(kwargs or {}))
    outputs = list(returned) if isinstance(returned, tuple | list) else [returned]
    wanted = None if output_core_dims is None else _per_item(output_core_dims, len(outputs), "results")
    results = []
    for number, output in enumerate(outputs):
        names = _result_dims(output, shape, tuple(known), None if wanted is None else wanted[number])
        data, layout = _in_role_order(output, loop, names, known, operands)
        kept = {
            name: all_labels[name]
            for name, size in zip(names, output.shape[len(shape) :], strict=True)
            if name in known and name in all_labels and size == known[name][1]
        }
        check_reserved_sizes(layout, data.shape)
        data = to_storage(data, layout) if packing == "physical" else data
        cls, unit = _result_type(layout.base, operands), any_unit(operands)
        results.append(DIMENSIONLESS.result(operands, data, layout, {**labels, **kept}, cls, unit=unit))
    return tuple(results) if isinstance(returned, tuple | list) else results[0]


def _as_plain_numbers(values: Sequence[Core]) -> list[Core]:
    units, results = [ONE], []
    for value in values:
        if own := value._unit:
            unit = next((unit for unit in units if same_dimension(own, unit)), own)
            units.append(unit)
            value = with_unit(in_unit(value, unit), None if unit == ONE else LOST)
        results.append(value)
    return results


def _is_flat(dims: CoreDims) -> bool:
    return all([isinstance(name, str) for name in as_tuple(dims)])  # type: ignore[arg-type]


def _per_item(dims: Any, count: int, items: str) -> list[tuple[str, ...]]:
    if _is_flat(dims):
        return [as_tuple(dims)] * count
    if len(dims) != count:
        raise AxisError(f"there are {len(dims)} lists of core axes for {count} {items}. Give one for each.")
    return [as_tuple(names) for names in dims]


def _core_dims(values: Sequence[Any], core_dims: CoreDims) -> list[tuple[str, ...]]:
    cores = _per_item(core_dims, len(values), "arguments")
    dims = [value.dims if isinstance(value, Core) else () for value in values]
    for core in cores:
        if len(set(core)) < len(core):
            raise AxisError(f"the core axes {core} have one name twice. Give each once.")
    if _is_flat(core_dims):
        for name in cores[0]:
            require_axis([value for value in values if isinstance(value, Core)], name)
        return [tuple([name for name in cores[0] if name in own]) for own in dims]
    for core, own in zip(cores, dims, strict=True):
        for dim in own:
            if dim not in core and any([dim in other for other in cores]):
                raise AxisError(f"axis {dim!r} is a core axis of only some values. List it for each.")
    return cores


# The role and size of each core axis, in order of first mention.
_CoreAxes = dict[str, tuple[Role, int]]


def _core_axes(values: Sequence[Core], cores: Sequence[Sequence[str]]) -> _CoreAxes:
    """The role and size of each core axis. Raises if two values disagree on them."""
    axes: _CoreAxes = {}
    for value, core in zip(values, cores, strict=True):
        for name in core:
            position = value._layout.position(name)
            role, size = value.roles[position], value.shape[position]
            if name in axes and (role != axes[name][0] or size != axes[name][1]):
                raise AxisError(
                    f"core axis {name!r} is a {axes[name][0]} axis of size {axes[name][1]} in one value and "
                    f"a {role} axis of size {size} in another. Make them agree, or rename one of them."
                )
            axes[name] = (role, size)
    return axes


def _broadcast(
    values: Sequence[Core], cores: Sequence[Sequence[str]]
) -> tuple[list[torch.Tensor], Layout, torch.Size, AxisLabels]:
    """Each value's data, with the other axes broadcast to one shape and the core axes last."""
    tables, bases = [], []
    for value, core in zip(values, cores, strict=True):
        tables.append(table := as_table(value, [value._layout.position(name) for name in core]))
        bases.append((table._layout.base[len(core) :], table.base_shape[len(core) :]))
    base, base_shape = next((own for own in bases if own[0]), bases[0])
    for names, sizes in bases:
        if names and (names, sizes) != (base, base_shape):
            raise AxisError(
                f"the bases {base} and {names} do not broadcast. "
                "List their axes in core_dims, so that the function gets them last."
            )
    data, layout, labels = line_up(tables)
    lead, stretched = len(layout.lead), []
    for tensor, core, (names, _) in zip(expand_lead(data, layout), cores, bases, strict=True):
        tensor = with_unit_base(tensor, len(base) - len(names))
        tensor = tensor.expand(*tensor.shape[: lead + len(core)], *base_shape) if base else tensor
        stretched.append(tensor.movedim(tuple(range(lead, lead + len(core))), tuple(range(-len(core), 0))))
    return stretched, layout.with_base(base), stretched[0].shape[: lead + len(base)], labels


def _result_dims(
    output: object, shape: torch.Size, core: tuple[str, ...], wanted: tuple[str, ...] | None
) -> tuple[str, ...]:
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"the function given to apply must give torch tensors, not {type(output).__name__}.")
    names = wanted if wanted is not None else core if output.ndim > len(shape) else ()
    if output.ndim != len(shape) + len(names) or output.shape[: len(shape)] != shape:
        raise AxisError(
            f"the function gave shape {tuple(output.shape)}, which is not {tuple(shape)} and then the axes "
            f"{names}. List the axes it works on in core_dims, and those it gives in output_core_dims."
        )
    return names


def _in_role_order(
    output: torch.Tensor, loop: Layout, names: Sequence[str], known: _CoreAxes, values: Sequence[Core]
) -> tuple[torch.Tensor, Layout]:
    """Move each core axis of the output into its region, at the position that it had in an operand."""
    axes = list(zip(loop.dims, loop.roles, range(len(loop.dims)), strict=True))
    places = []
    for offset, name in enumerate(names):
        role: Role = known[name][0] if name in known else "batch" if base_axis(name) is None else "base"
        regions = [value._layout.region(role) for value in values if name in value._layout.region(role)]
        place = regions[0].index(name) if regions else output.ndim
        places.append((place, offset, name, role))
    for place, offset, name, role in sorted(places):
        before = [axis for axis in axes if ROLES.index(axis[1]) < ROLES.index(role)]
        within = [axis for axis in axes if axis[1] == role]
        axes.insert(len(before) + min(place, len(within)), (name, role, len(loop.dims) + offset))
    layout = layout_of([(name, role) for name, role, _ in axes]).checked()
    return output.permute([position for _, _, position in axes]), layout


def _result_type(base: Names, values: Sequence[Core]) -> type[Any]:
    for value in values:
        if base and value._layout.base == base:
            return type(value)
    if not base and all([isinstance(value, Tensor) and not value._layout.base for value in values]):
        return Tensor
    return FIXED_TYPES.get(base, Tensor)
