"""Between named values and the plain tensors that a model sees, whose batch axes are flattened to one."""

import math
from collections.abc import Mapping

import torch

from .._core import Core, acting_along, expand_lead, labels_on, line_up, our_type, wrap
from .._fields import Fields
from ..axes import AxisError, Layout, Names
from ..types import Value


class Points:
    """Inputs lined up by name. Their tensors in `data` have the axes `along` (if any), point, sub, base."""

    def __init__(self, inputs: Fields, along: str | None) -> None:
        self.fullest: Value = max(inputs.values(), key=lambda value: value.sub_batch_ndim)
        self.inputs = {name: self._in_order(name, value) for name, value in inputs.items()}
        data, self.layout, self.labels = line_up([_batch_only(x, along) for x in self.inputs.values()])
        data = expand_lead(data, self.layout)
        self.steps = () if along is None else (self.layout.position(along),)
        self.front = tuple(range(len(self.steps)))
        data = [tensor.movedim(self.steps, self.front) for tensor in data]
        self.shape = data[0].shape[: len(self.layout.batch)]
        flat = (*self.shape[: len(self.steps)], math.prod(self.shape[len(self.steps) :]))
        data = [tensor.reshape(*flat, *tensor.shape[len(self.shape) :]) for tensor in data]
        self.data = dict(zip(inputs, data, strict=True))

    def fields(self, outputs: Mapping[str, torch.Tensor], types: Mapping[str, type]) -> Fields:
        """Turn outputs that are laid out like `data` into `Fields` with the inputs' axes and labels."""
        if not outputs:
            raise ValueError("there is no point, or no step after the start, whose inputs are free of NaN.")
        labels = {dim: axis for value in self.inputs.values() for dim, axis in value._labels.items()}
        fields = {}
        for name, data in outputs.items():
            cls, site = our_type(types[name]), data.shape[len(self.steps) + 1 :]
            sub = self._sub_names(name, site[: len(site) - cls.BASE_NDIM])
            layout = Layout((), self.layout.batch, sub, cls.BASE_DIMS)
            data = data.reshape((*self.shape, *site)).movedim(self.front, self.steps)
            fields[name] = wrap(cls, data, layout, {dim: labels[dim] for dim in labels if dim in layout.dims})
        return Fields(fields)

    def _in_order(self, name: str, value: Value) -> Value:
        """Order a value's sub axes like those of the input with the most, since models match by position.

        Some models match fewer axes with the first ones and some with the last, so this raises if both would
        fit.
        """
        own, names, sizes = value._layout.sub, self.fullest._layout.sub, self.fullest.sub_batch_shape
        if not own or own == names:
            return value
        ends = [slice(len(own)), slice(-len(own), None)]
        for end, other in (ends, ends[::-1]):
            if own == names[end] or (None not in own and set(own) == set(names[end])):
                value = value if own == names[end] else value.transpose(..., *map(str, names[end]))
                pairs = zip(value.sub_batch_shape, sizes[other], strict=True)
                if len(own) == len(names) or not all([1 in pair or pair[0] == pair[1] for pair in pairs]):
                    return value
        raise AxisError(
            f"the sub axes of {name!r}, {value._describe()}, could be paired with the wrong ones of "
            f"{self.fullest.name!r}, {self.fullest._describe()}, since the model goes by position. Give both "
            "the same, with named or broadcast_like, or retag one as batch."
        )

    def _sub_names(self, output: str, shape: torch.Size) -> Names:
        """Names for an output's sub axes, from its previous value or else the inputs, while sizes agree."""
        source = self.inputs.get(f"{output}~1", self.inputs.get(output))
        if source is None or source.sub_batch_shape != shape:
            source = self.fullest
        same = max([rank for rank in range(len(shape) + 1) if shape[:rank] == source.sub_batch_shape[:rank]])
        return (*source._layout.sub[:same], *[None] * (len(shape) - same))


def _batch_only(value: Value, along: str | None) -> Core:
    """The value with its sub axes turned into base axes, so that they take no part in alignment."""
    batch = value._layout.batch
    value = acting_along(value, [batch.index(along)] if along is not None and along in batch else [])
    layout = Layout(batch=batch, base=(None,) * (value.ndim - len(batch)))
    return wrap(Core, value._data, layout, labels_on(value, layout))
