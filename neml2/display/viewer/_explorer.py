"""`run.explore()`: the data that the page starts with, and the answers to its requests."""

import os
import re
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._environment import import_extra
from ..._fields import Fields, closest
from ..._mesh import OWN_NODES
from ..._report import show_bytes
from ...axes import LabelError
from ...types import Value
from ..scene import DIVERGING, SEQUENTIAL, camera_for, colour_table, plain_limit
from ._geometry import Body, cube_polygons
from ._page import asset, framed, narrowed, pack, page
from ._quantities import EXTRAPOLATED, Quantities, Quantity, shown_unit, table_of

MOST_EMBEDDED, MOST_SAVED = 8e6, 200e6  # bytes, before compression
_TABLES_KEPT = 8  # enough for a field, the positions and a displacement
_DISPLACEMENT = re.compile(r"disp.*|u(_n)?", re.IGNORECASE)


class Explorer:
    """An interactive viewer of some fields, returned by `Fields.explore`. A notebook displays it.

    Examples:
        >>> import neml2
        >>> neml2.Fields({"force": neml2.Scalar([0, 8, 10], dims="time")}).explore()
        <viewer of Fields[time=3]: a notebook shows it, and .save('run.html') writes it>
    """

    def __init__(
        self, run: Fields, field: str | None, deformed: bool | str, scale: float, cmap: Any, limits: list[Any]
    ) -> None:
        self._run, self._quantities = run, Quantities(run)
        mesh = self._quantities.mesh
        self._body = None if mesh is None else Body(run, mesh)
        self._table = lru_cache(_TABLES_KEPT)(partial(table_of, self._quantities))
        first = self._first(field)
        if not np.isfinite(scale := float(scale)):
            raise ValueError(f"explore: scale multiplies the displacement, and cannot be {scale}.")
        self._start: dict[str, Any] = {
            "quantity": first,
            "deformed": self._displacement(deformed),
            "scale": scale,
            "limits": [self._limit(first, limit) for limit in limits],
        }
        self._palettes = [colour_table(anchors) for anchors in (SEQUENTIAL, DIVERGING)]
        if cmap is not None:
            chosen = import_extra("matplotlib", "cmap=", "plot").colormaps.get_cmap(cmap)
            self._palettes = [chosen((np.arange(256) + 0.5) / 256, bytes=True)[:, :3]] * 2

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the viewer with all its data as one HTML file, which needs neither Python nor a network.

        `path` must end in `.html`. If it holds a page from another program, `overwrite=True` is needed.

        Examples:
            >>> import neml2, tempfile
            >>> run = neml2.Fields({"force": neml2.Scalar([0, 8, 10], dims="time")})
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     run.explore().save(f"{folder}/run.html")
        """
        from ...io import as_path, refuse_foreign, replacing  # which reprs should not have to load

        if (target := as_path(path)).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"the viewer is a web page, so give {target} the suffix .html.")
        if not overwrite:
            refuse_foreign(target, b'<meta name="generator" content="neml2-named">')
        if (size := self._size()) > MOST_SAVED:
            raise MemoryError(
                f"the page would hold {show_bytes(size)} of numbers, and a browser opens about "
                f"{show_bytes(MOST_SAVED)}. {self._remedy()}"
            )
        with replacing(target) as temporary:
            temporary.write_text(page(self._everything()), "utf-8")

    def __repr__(self) -> str:
        return f"<viewer of {self._run._describe()}: a notebook shows it, and .save('run.html') writes it>"

    def _repr_mimebundle_(self, **_: Any) -> Any:
        if self._size() <= MOST_EMBEDDED:
            return {"text/html": framed(page(self._everything())), "text/plain": repr(self)}
        try:
            return self._widget()._repr_mimebundle_()
        except ImportError as error:
            return {"text/plain": f"{error}\nA smaller result needs no extra. {self._remedy()}"}

    def _widget(self) -> Any:
        base = import_extra("anywidget", "exploring a result of this size", "viewer").AnyWidget
        widget = type("Viewer", (base,), {"_esm": asset("widget.js")})()

        def reply(_: Any, request: dict[str, Any], buffers: list[Any]) -> None:
            try:
                answer = {"result": self._answer(request, *buffers)}
            except Exception as error:  # or the page would wait for ever
                answer = {"error": f"{type(error).__name__}: {error}"}
            widget.send({"id": request["id"], "view": request["view"]}, [pack(answer)])

        widget.add_traits(frame=import_extra("traitlets", "", "viewer").Unicode().tag(sync=True))
        widget.frame = framed(page({"description": self._description()}))
        widget.on_msg(reply)
        return widget

    def _answer(self, request: dict[str, Any], rows: Any = b"") -> Any:
        """Answer one call of a `Source` in source.js."""
        body: Any = self._body
        match request:
            case {"call": "scale", "quantity": number}:
                return self._scale(number)
            case {"call": "take", "quantity": number, "index": index}:
                return narrowed(self._taken(number, index)[..., np.frombuffer(rows, "<i4")])
            case {"call": "faces", "hidden": hidden}:
                return body.faces(hidden)
            case {"call": "solids", "hidden": hidden, "terms": terms, "offset": offset}:
                places = sum([x["factor"] * self._taken(x["quantity"], x["index"]) for x in terms])
                return body.solids(hidden, offset - places)

    def _taken(self, number: int, index: list[int | None]) -> Any:
        return self._table(number).numbers[tuple([slice(None) if x is None else x for x in index])]

    def _everything(self) -> dict[str, Any]:
        numbers = range(len(self._quantities.items))
        tables = [{"values": narrowed(self._taken(x, [])), "scale": self._scale(x)} for x in numbers]
        geometry = {"faces": self._body.faces(None), "solids": self._body.solids()} if self._body else {}
        return {"description": self._description(), "tables": tables, **geometry}

    def _scale(self, number: int) -> dict[str, Any]:
        """The colour scale, with the slider entries and the location of the minimum and the maximum."""
        table, on = self._table(number), self._quantities.items[number].on
        extremes = [
            {"index": index, "spot": self._body.spot(on, row) if self._body and on else None}
            for *index, row in table.extremes
        ]
        return table.scale | {"extremes": extremes}

    def _description(self) -> dict[str, Any]:
        quantities, body = self._quantities, self._body
        described = {
            "axes": quantities.axes,
            "quantities": [quantity.described() for quantity in quantities.items],
            "palettes": self._palettes,
            "start": self._start,
        }
        if body is None:
            return described
        camera, topology = camera_for(body.drawn), body.topology
        shown = np.unique(body.blocks if body.elements is None else body.blocks[body.elements]).tolist()
        return described | {
            "mesh": {
                "unit": shown_unit(body.mesh._position._attrs),
                "low": body.drawn.min(0).tolist(),
                "high": body.drawn.max(0).tolist(),
                "camera": None if camera is None else camera.tolist(),
                "localNodes": topology.most_nodes,
                "blocks": [[x, topology.blocks[x].name or str(topology.blocks[x].id)] for x in shown],
                "places": quantities.places,
                "displacements": list(quantities.displacements.values()),
                "polygons": cube_polygons(),
            }
        }

    def _first(self, field: Any) -> int:
        """The quantity to start with, which is the first measure of its field."""
        items, firsts = self._quantities.items, dict[str, int]()
        for number, quantity in enumerate(items):
            firsts.setdefault(quantity.field, number)
        names = [name for name in firsts if name]
        if field is not None and not isinstance(field, str):
            raise TypeError(
                f"explore takes the name of a field, not a {type(field).__name__}. For a value of your own, "
                "write run.assign(mises=mises).explore('mises')."
            )
        if field is not None and field not in names:
            raise LabelError(f"there is no field {field!r} with entries to show. {closest(field, names)}")
        if not names:
            raise ValueError("explore: there is no field with entries. mesh.plot() draws a mesh alone.")
        if field is not None:
            return firsts.get(field + EXTRAPOLATED, firsts[field])
        return max([firsts[name] for name in names], key=lambda number: _interest(items[number]))

    def _displacement(self, deformed: bool | str) -> int:
        """The index of the chosen displacement in `Quantities.displacements`, or -1 for none."""
        names = list(self._quantities.displacements)
        if deformed is False:
            return -1
        found = [x for x in names if (_DISPLACEMENT.fullmatch(x) if deformed is True else x == deformed)]
        if len(found) != 1:
            raise ValueError(
                f"explore: deformed={deformed!r} does not name exactly one displacement, which is a Vec on "
                f"the nodes. The candidates are {', '.join(map(repr, names)) or 'none'}."
            )
        return names.index(found[0])

    def _limit(self, number: int, limit: Any) -> float | None:
        if isinstance(limit, Value):
            limit = plain_limit(limit, self._quantities.items[number].compute()._unit)
        if limit is not None and not np.isfinite(limit):
            raise ValueError(f"explore: the colour scale cannot end at {limit}.")
        return None if limit is None else float(limit)

    def _size(self) -> int:
        """The approximate size of `_everything`, in bytes."""
        blocks = self._body.topology.blocks if self._body else ()
        return 4 * self._quantities.count_numbers() + 6 * sum([block.connectivity.size for block in blocks])

    def _remedy(self) -> str:
        quantities = self._quantities
        chosen = quantities.items[self._start["quantity"]]
        axis = max([quantities.axes[x] for x in chosen.axes], key=lambda x: x["size"], default=None)
        ways = []
        if len(self._run) > 1:
            ways.append(f"fewer fields, as in run[[{chosen.field.removesuffix(EXTRAPOLATED)!r}]]")
        if chosen.measure:
            ways.append(f"one measure, as in neml2.Fields({{'x': {chosen.code[0]}}}, mesh=run.mesh)")
        if axis and axis["size"] > 2:
            ways.append(f"fewer entries, as in run.isel({axis['name']}=[0, -1])")
        return f"Select {'; or '.join(ways) or 'a part of the mesh'}."


def _interest(quantity: Quantity) -> tuple[bool, ...]:
    """A sort key that picks the field to show first. Earlier entries matter more."""
    return (
        quantity.on is not None,
        quantity.field != "position",
        quantity.measure == "von Mises",
        not quantity.is_whole,
        quantity.on == OWN_NODES or len(quantity.axes) > 0,
        quantity.field == "block" or quantity.field.startswith("output"),  # of NEML2, beside its inputs
    )
