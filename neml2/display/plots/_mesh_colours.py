"""The colours of a field on a mesh, and their key: a bar for numbers, and a legend for labels."""

import math
from typing import Any

import numpy as np

from ...types import Value
from ..scene import Array, is_id, swatches
from ._canvas import Canvas, quantity_title, value_title
from ._charts import colour_scale

_ROWS, _COLUMNS = 20, 3  # of the longest legend


class Colouring:
    """A field's numbers, (..., channel), as those to draw. It takes the colour keywords out of `style`.

    Attributes:
        values: what `scale` colours, followed for a `Vec` by its components.
        scale: matplotlib's `cmap` and `norm`.
    """

    def __init__(
        self, field: Value | None, numbers: Array, channels: str | None, labels: Any, style: dict[str, Any]
    ) -> None:
        self.field, self.values, self.legend = field, numbers, dict[str, str]()
        self.extend: str | None = None
        self.title = "" if field is None else value_title(field)
        if field is None:
            self._look_up(["lightsteelblue"], numbers)
        elif channels == "rgb":
            if "element" not in field.dims or numbers.shape[2] > 1:
                raise ValueError("plot: colours are drawn one to an element. Take mesh.to_elements(colours).")
            rows = numbers.reshape(-1, 3)
            codes = np.where(np.isnan(rows).any(1), np.nan, np.arange(len(rows)))
            self._look_up(np.nan_to_num(rows).clip(0, 1), codes.reshape(*numbers.shape[:-1], 1))
        elif labels is not None or (is_id(field) and numbers.shape[2] == 1 and not style):
            entries = (
                numbers.astype(field.to_numpy().dtype) if labels is None else labels[numbers.astype(int)]
            )
            codes, names, colours = swatches(field.name or "", entries, field._attrs)
            self._look_up(colours, codes)
            self.legend = dict(zip(names, colours, strict=True))
        else:
            if channels == "vec":
                self.values = np.concatenate([np.linalg.norm(numbers, axis=-1, keepdims=True), numbers], -1)
                name = field._attrs.get("long_name") or field.name
                words = {"long_name": f"magnitude of {name}" if name else "magnitude"}
                self.title = quantity_title(field._attrs | words, "")
            self.scale, self.extend = colour_scale(self.values[..., 0], field._unit, style)

    def _look_up(self, colours: Any, codes: Array) -> None:
        from matplotlib.colors import ListedColormap, Normalize

        cmap = ListedColormap(colours).with_extremes(bad="darkgray")
        self.scale, self.values = {"cmap": cmap, "norm": Normalize(-0.5, len(colours) - 0.5)}, codes

    def add_key(self, canvas: Canvas) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.patches import Patch

        if self.field is not None and self.extend is not None:
            bar = canvas.figure.colorbar(
                ScalarMappable(**self.scale), ax=canvas.axes, aspect=30, extend=self.extend
            )
            # A long name or a unit may be typeset, as in other plots, but a name is only ever text.
            is_typeset = "long_name" in self.field._attrs or "$" not in (self.field.name or "")
            bar.set_label(self.title, parse_math=is_typeset)
        elif 0 < len(self.legend) <= _ROWS * _COLUMNS:
            canvas.axes[min(canvas.columns, len(canvas.axes)) - 1].legend(
                [Patch(color=colour) for colour in self.legend.values()],
                list(self.legend),
                title=self.title,
                ncols=math.ceil(len(self.legend) / _ROWS),
                fontsize="x-small" if len(self.legend) > 12 else None,
                loc="upper left",
                bbox_to_anchor=(1.01, 1),
                frameon=False,
            )
