"""One file through VTK's own readers, which only log their errors, and give what they have."""

import contextlib
import mmap
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from .._errors import explained
from .._files import NETCDF_LOCK, Stamp, changed
from ._index import HDF, LEGACY, Source
from ._legacy import read_legacy
from ._notes import VTK_NOTES
from ._sizes import check_hdf, check_xml

Name = tuple[str, str]  # of an array: its place, which is "element", "node" or "global", and its own

POINTS: Name = ("node", "\0points")  # no file can have this one
NOTES: Name = ("global", VTK_NOTES)
OF_GRID: Name = ("global", "neml2_grid")  # which `to_pyvista` writes
GHOSTS = "vtkGhostType"
HIDDEN_POINT = 2  # of a point's flags

_COMPLAINT = re.compile(r"(ERROR|Warning): In .*\n(?:\w+ \(\w+\): )?(.*)")
_HARMLESS = re.compile(r"(?i)file version|could not locate key")
_FLAGS = (GHOSTS, "vtkGhostLevels")


class Array(NamedTuple):
    values: NDArray[Any]  # (row, component)
    components: tuple[str, ...] = ()  # empty unless each has a name


class Cells(NamedTuple):
    types: NDArray[np.uint8]
    offsets: NDArray[Any]  # where the points of each cell start, and where the last's end
    points: NDArray[Any]

    def kinds(self) -> NDArray[Any]:
        """For each cell, 256 times the number of its points plus its type."""
        return np.asarray(np.diff(self.offsets) * 256 + self.types)

    def any(self, is_marked: NDArray[Any]) -> NDArray[Any]:
        """For each cell, whether it has a marked point."""
        return np.diff(np.searchsorted(np.flatnonzero(is_marked[self.points]), self.offsets)) > 0

    def take(self, rows: NDArray[Any]) -> "Cells":
        widths = np.diff(self.offsets)[rows]
        offsets = np.r_[0, widths.cumsum()]
        sources = np.repeat(self.offsets[rows] - offsets[:-1], widths) + np.arange(offsets[-1])
        return Cells(self.types[rows], offsets, self.points[sources])


class Piece(NamedTuple):
    """A grid of PyVista's, views of the arrays that were read, the names of all, and of those too long."""

    grid: Any
    arrays: dict[Name, Array]
    names: list[Name]
    block: tuple[str, ...]
    layer: int
    overlong: Collection[Name]

    @property
    def name(self) -> str:
        return self.block[-1] if self.block else ""

    @property
    def is_structured(self) -> bool:
        return hasattr(self.grid, "GetExtent")

    def count(self, place: str) -> int:
        return int({"element": self.grid.n_cells, "node": self.grid.n_points}.get(place, 1))

    def flags(self, place: str) -> NDArray[Any]:
        """The bits that mark ghosts."""
        array = self.arrays.get((place, GHOSTS))
        return np.zeros(self.count(place), np.uint8) if array is None else array.values[:, 0].astype(np.uint8)

    def clock(self) -> Name | None:
        """The field data that gives the time. In a file of ours, `TIME` is a field."""
        for name in [("global", "TimeValue"), ("global", "TIME")][: 1 if NOTES in self.arrays else 2]:
            if name in self.arrays and (values := self.arrays[name].values).size == 1:
                return None if values.dtype.kind == "U" else name
        return None

    def cells(self) -> Cells:
        if not self.grid.n_cells:
            return Cells(np.zeros(0, np.uint8), np.zeros(1, int), np.zeros(0, int))
        if not (grid := self.grid).IsA("vtkUnstructuredGrid"):
            grid = type(self.grid)()
            grid.CopyStructure(self.grid)
            for table in (grid.GetCellData(), grid.GetPointData()):
                table.Initialize()  # or else hidden cells would lose their points
            grid = grid.cast_to_unstructured_grid()
        offsets, points = grid.GetCells().GetOffsetsArray(), grid.GetCells().GetConnectivityArray()
        return Cells(np.array(grid.celltypes), _numbers(offsets), _numbers(points))

    def outline(self) -> tuple[Any, ...]:
        """What differs if the cells do."""
        cells = self.grid.GetExtent() if self.is_structured else [checksum(x) for x in self.cells()]
        flags = checksum(self.flags("element")), checksum(self.flags("node") & HIDDEN_POINT)
        return self.count("element"), self.count("node"), cells, flags


def checksum(array: NDArray[Any]) -> int:
    """Integers have the same in every width."""
    return zlib.crc32(np.ascontiguousarray(array, np.int64 if array.dtype.kind in "iu" else None).data)


def read_pieces(source: Source, wanted: Collection[Name] | None = None) -> list[Piece]:
    """The pieces in a file, with at least the arrays that are wanted; by default with all."""
    import pyvista
    from vtkmodules import vtkIOHDF, vtkIOXML

    with _reading(source) as check:
        outputs: Iterable[Any] = [source.grid]
        offered, overlong = list[Name](), set[Name]()
        if source.kind == LEGACY:
            outputs = [read_legacy(source.path, check)]
        elif source.kind == HDF:
            (reader := vtkIOHDF.vtkHDFReader()).SetStep(source.step)
        elif source.kind:
            with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                overlong, reader = (
                    check_xml(source.path, data),
                    getattr(vtkIOXML, f"vtkXML{source.kind}Reader")(),
                )
        if source.kind not in ("", LEGACY):
            reader.SetFileName(str(source.path))
            reader.UpdateInformation()
            check()
            offered, outputs = _select(reader, wanted), _outputs(reader)
        pieces = []
        for output in outputs:
            check()
            for part in _partitions(output):
                arrays = _arrays(part)
                _check_cells(grid := pyvista.wrap(part))
                points = Array(np.asarray(grid.points).reshape(-1, 3))
                names = [name for name in (*arrays, *offered) if name[1] not in _FLAGS]
                pieces.append(
                    Piece(grid, {POINTS: points, **arrays}, names, source.block, source.layer, overlong)
                )
        return pieces


def times_in(source: Source) -> list[float]:
    """Those of a VTKHDF file, if it has steps. Its sizes are checked here, once for all steps."""
    h5py = import_extra("h5py", f"Reading {source.path}", "vtk")
    with _reading(source), h5py.File(source.path, "r", locking=False) as file:
        check_hdf(source.path, root := file["VTKHDF"])
        return (
            root["Steps/Values"][: np.ravel(root["Steps"].attrs["NSteps"])[0]].tolist()
            if "Steps" in root
            else []
        )


def time_of(source: Source) -> float | None:
    """That which a file of one state gives as field data."""
    return next((float(x.arrays[n].values.item()) for x in read_pieces(source, ()) if (n := x.clock())), None)


@contextlib.contextmanager
def _reading(source: Source) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if VTK has complained."""
    with explained(f"{source.path} is damaged or truncated"), _complaints() as check:
        if source.stamp and Stamp.of(source.path) != source.stamp:
            raise changed(source.path)
        yield check


def _select(reader: Any, wanted: Collection[Name] | None) -> list[Name]:
    """Have only these arrays read, and give the names of all."""
    selections = {"element": reader.GetCellDataArraySelection(), "node": reader.GetPointDataArraySelection()}
    offered = []
    for place, selection in selections.items() if wanted is not None else ():
        offered += [(place, _text(selection.GetArrayName(at))) for at in range(selection.GetNumberOfArrays())]
        selection.DisableAllArrays()
        for name in [*_FLAGS, *[name for own, name in wanted or () if own == place]]:
            selection.EnableArray(name)
    return offered


@contextlib.contextmanager
def _complaints() -> Iterator[Any]:
    """Keeps VTK's messages off the terminal. They go to one place for all threads, hence the lock."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    def check() -> None:
        for level, complaint in _COMPLAINT.findall(_text(window.GetOutput() or "")):
            if level == "ERROR" or not _HARMLESS.search(complaint):  # a short read is only a warning
                raise ValueError(complaint.strip(" .")[:200])

    with NETCDF_LOCK:  # VTK may share its HDF5 with NetCDF, too
        window, former = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
        verbosity, were_on = vtkLogger.GetCurrentVerbosityCutoff(), window.GetGlobalWarningDisplay()
        vtkOutputWindow.SetInstance(window)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        window.GlobalWarningDisplayOn()
        try:
            yield check
        finally:
            vtkOutputWindow.SetInstance(former)
            vtkLogger.SetStderrVerbosity(verbosity)
            window.SetGlobalWarningDisplay(were_on)


def _outputs(reader: Any) -> Iterator[Any]:
    count = reader.GetNumberOfPieces() if hasattr(reader, "GetNumberOfPieces") else 1
    for number in range(count):
        if count > 1:
            reader.UpdatePiece(number, count, 0)
        else:
            reader.Update()
        if (output := reader.GetOutputDataObject(0)) is not None:
            (output := output.NewInstance()).ShallowCopy(reader.GetOutputDataObject(0))
        yield output


def _partitions(output: Any) -> list[Any]:
    if output is not None and output.IsA("vtkPartitionedDataSet"):
        grids = list(filter(None, map(output.GetPartition, range(output.GetNumberOfPartitions()))))
        for grid in grids:
            grid.GetFieldData().PassData(output.GetFieldData())
        return grids
    if output is None or not output.IsA("vtkDataSet"):
        raise ValueError(f"it holds {'nothing' if output is None else output.GetClassName()}, not one mesh")
    return [output]


def _check_cells(grid: Any) -> None:
    """VTK leaves that to whoever uses them."""
    kinds = ["Cells"] if grid.IsA("vtkUnstructuredGrid") else ["Verts", "Lines", "Polys", "Strips"]
    for cells in [getattr(grid, f"Get{kind}")() for kind in kinds if hasattr(grid, f"Get{kind}")]:
        if cells and len(points := _numbers(cells.GetConnectivityArray())):
            is_sound = cells.IsValid() and 0 <= points.min() <= points.max() < grid.n_points
            is_void = np.diff(_numbers(cells.GetOffsetsArray())) == 0
            if not is_sound or (kinds == ["Cells"] and grid.celltypes[is_void].any()):
                raise ValueError(f"its cells are not made of its {grid.n_points:,} points")


def _arrays(grid: Any) -> dict[Name, Array]:
    tables = {"element": grid.GetCellData(), "node": grid.GetPointData(), "global": grid.GetFieldData()}
    counts, arrays = {"element": grid.GetNumberOfCells(), "node": grid.GetNumberOfPoints()}, {}
    for place, table in tables.items():
        for number in range(table.GetNumberOfArrays()):
            array = table.GetAbstractArray(number)
            name, rows = _text(array.GetName() or f"array_{number + 1}"), array.GetNumberOfTuples()
            if rows != counts.get(place, rows):
                raise ValueError(f"{name!r} has {rows:,} entries for {counts[place]:,} {place}s")
            arrays[place, name] = _array(array)
    return arrays


def _array(array: Any) -> Array:
    width = array.GetNumberOfComponents()
    names = [array.GetComponentName(number) for number in range(width)]
    if array.IsNumeric():
        values = _numbers(array)
    else:
        values = np.array([_text(array.GetValue(at)) for at in range(array.GetNumberOfValues())], str)
    return Array(values.reshape(-1, width), tuple(map(_text, names)) if all(names) else ())


def _numbers(array: Any) -> NDArray[Any]:
    import pyvista

    return np.asarray(pyvista.convert_array(array))


def _text(text: str | bytes) -> str:
    """VTK gives bytes for what is not UTF-8."""
    return text.decode("latin-1") if isinstance(text, bytes) else str(text)
