"""XDMF files laid out as DOLFINx 0.11 lays them out."""

import h5py
import numpy as np

POINTS = np.array([[0.0, 0], [2, 0], [2, 1], [0, 1], [4, 0]])
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3], [1, 4, 2]])

_MESH = "/Xdmf/Domain/Grid[@GridType='Uniform'][1]/*[self::Topology or self::Geometry]"


class Xdmf:
    """A mesh, to which tags and functions are added. `close` writes the files, and gives the path."""

    def __init__(self, path, points=POINTS, cells=TRIANGLES, kind="Triangle", inline=False):
        self.path, self.inline, self.arrays, self.grids, self.series = path, inline, [], [], {}
        self.grids.append(f'<Grid Name="mesh" GridType="Uniform">{self.mesh(points, cells, kind)}</Grid>')

    def item(self, values):
        values = np.asarray(values)
        self.arrays.append(values)
        text = (
            " ".join(map(str, values.ravel())) if self.inline else f"{self.path.stem}.h5:/{len(self.arrays)}"
        )
        return (
            f'<DataItem Dimensions="{" ".join(map(str, values.shape))}" '
            f'NumberType="{"Float" if values.dtype.kind == "f" else "Int"}" '
            f'Format="{"XML" if self.inline else "HDF"}">{text}</DataItem>\n'
        )

    def topology(self, cells, kind):
        counts = (
            f' NumberOfElements="{len(cells)}" NodesPerElement="{len(cells[0])}"' if kind != "Mixed" else ""
        )
        return f'<Topology TopologyType="{kind}"{counts}>{self.item(cells)}</Topology>'

    def mesh(self, points=POINTS, cells=TRIANGLES, kind="Triangle"):
        geometry = f'<Geometry GeometryType="{"XYZ"[: len(points[0])]}">{self.item(points)}</Geometry>'
        return geometry + self.topology(cells, kind)

    def attribute(self, name, values, center, kind):
        item = self.item(values)
        return f'<Attribute Name="{name}" AttributeType="{kind}" Center="{center}">{item}</Attribute>'

    def tags(self, name, cells, kind, values):
        self.grids.append(
            f'<Grid Name="{name}" GridType="Uniform">'
            '<xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>'
            f"{self.topology(cells, kind)}{self.attribute(name, np.c_[values], 'Cell', 'Scalar')}</Grid>"
        )
        return self

    def function(self, name, steps, center="Node", kind="Scalar", mesh=None):
        """`steps` has the values at each time. `mesh` is the XML of their own, if they have one."""
        mesh = mesh or f'<xi:include xpointer="xpointer({_MESH})"/>'
        self.series.setdefault(name, []).extend(
            f'<Grid Name="{name}" GridType="Uniform">{mesh}<Time Value="{time}"/>'
            f"{self.attribute(name, values, center, kind)}</Grid>"
            for time, values in steps.items()
        )
        return self

    def close(self):
        if not self.inline:
            with h5py.File(self.path.with_suffix(".h5"), "w") as file:
                file.update({str(number): values for number, values in enumerate(self.arrays, 1)})
        series = [
            f'<Grid Name="{name}" GridType="Collection" CollectionType="Temporal">{"".join(steps)}</Grid>'
            for name, steps in self.series.items()
        ]
        self.path.write_text(
            '<?xml version="1.0"?>\n<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" []>\n'
            '<Xdmf Version="3.0" xmlns:xi="https://www.w3.org/2001/XInclude">\n'
            f"<Domain>{''.join(self.grids + series)}</Domain></Xdmf>\n"
        )
        return self.path
