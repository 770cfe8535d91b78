"""Reads one file with VTK's own readers, which log their errors instead of raising them."""

import contextlib
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from mmap import ACCESS_READ, mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from .._errors import explained
from .._files import NETCDF_LOCK, Stamp, changed
from ._index import HDF, LEGACY, Source
from ._notes import VTK_NOTES
from ._sizes import check_hdf, check_xml, read_legacy

Name = tuple[str, str]  # an array's place ("element", "node" or "global") and its name

POINTS: Name = ("node", "\0points")  # no array in a file can have this name
NOTES: Name = ("global", VTK_NOTES)
GRID_NOTES: Name = ("global", "neml2_grid")  # written by `to_pyvista`
GHOSTS = "vtkGhostType"
HIDDEN_POINT = 2  # a bit in a point's ghost flags

_COMPLAINT = re.compile(r"(ERROR|Warning): In .*\n(?:\w+ \(\w+\): )?(.*)")
_HARMLESS = re.compile(r"(?i)file version|could not locate key")
_FLAGS = (GHOSTS, "vtkGhostLevels")


class Array(NamedTuple):
    values: NDArray[Any]  # (row, component)
    components: tuple[str, ...] = ()  # their names, if all have one


class Cells(NamedTuple):
    types: NDArray[np.uint8]
    offsets: NDArray[Any]  # cell i has points[offsets[i] : offsets[i + 1]]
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
    grid: Any  # a PyVista grid
    arrays: dict[Name, Array]  # views of the arrays that were read
    names: list[Name]  # all the arrays in the file, read or not
    block: tuple[str, ...]
    layer: int
    overlong: Collection[Name]  # the arrays that have too many values

    @property
    def name(self) -> str:
        return self.block[-1] if self.block else ""

    @property
    def is_structured(self) -> bool:
        return hasattr(self.grid, "GetExtent")

    def count(self, place: str) -> int:
        return int({"element": self.grid.n_cells, "node": self.grid.n_points}.get(place, 1))

    def flags(self, place: str) -> NDArray[Any]:
        """VTK's ghost flags, or zeros."""
        array = self.arrays.get((place, GHOSTS))
        return np.zeros(self.count(place), np.uint8) if array is None else array.values[:, 0].astype(np.uint8)

    def time_array(self) -> Name | None:
        """The field data that holds the time. In a file from `save`, `TIME` is an ordinary field."""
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
                table.Initialize()  # drops the ghost flags, or hidden cells would lose their points
            grid = grid.cast_to_unstructured_grid()
        offsets, points = grid.GetCells().GetOffsetsArray(), grid.GetCells().GetConnectivityArray()
        return Cells(np.array(grid.celltypes), _numbers(offsets), _numbers(points))

    def fingerprint(self) -> tuple[Any, ...]:
        """A summary of the cells, to compare between steps."""
        cells = self.grid.GetExtent() if self.is_structured else [checksum(x) for x in self.cells()]
        flags = checksum(self.flags("element")), checksum(self.flags("node") & HIDDEN_POINT)
        return self.count("element"), self.count("node"), cells, flags


def checksum(array: NDArray[Any]) -> int:
    """Equal integers have the same checksum in any dtype."""
    return zlib.crc32(np.ascontiguousarray(array, np.int64 if array.dtype.kind in "iu" else None).data)


def read_pieces(source: Source, wanted: Collection[Name] | None = None) -> list[Piece]:
    """The pieces in a file, with at least the wanted arrays; by default with all."""
    import pyvista
    from vtkmodules import vtkIOHDF, vtkIOXML

    with _reading(source) as check:
        outputs: Iterable[Any]
        offered, overlong = list[Name](), set[Name]()
        if source.kind in ("", LEGACY):
            outputs = [read_legacy(source.path, check) if source.kind else source.grid]
        else:
            if source.kind == HDF:
                (reader := vtkIOHDF.vtkHDFReader()).SetStep(source.step)
            else:
                with source.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
                    overlong = check_xml(source.path, data)
                reader = getattr(vtkIOXML, f"vtkXML{source.kind}Reader")()
            reader.SetFileName(str(source.path))
            reader.UpdateInformation()
            check()
            offered, outputs = [] if wanted is None else _select(reader, wanted), _outputs(reader)
        pieces = []
        for output in outputs:
            check()
            for part in _partitions(output):
                arrays = _arrays(part)
                _check_cells(grid := pyvista.wrap(part))
                names = [name for name in (*arrays, *offered) if name[1] not in _FLAGS]
                arrays = {POINTS: Array(np.asarray(grid.points).reshape(-1, 3)), **arrays}
                pieces.append(Piece(grid, arrays, names, source.block, source.layer, overlong))
        return pieces


def times_in(source: Source) -> list[float]:
    """The times of a VTKHDF file's steps, if any. Also checks its sizes, once for all steps."""
    h5py = import_extra("h5py", f"Reading {source.path}", "vtk")
    with _reading(source), h5py.File(source.path, "r", locking=False) as file:
        check_hdf(source.path, root := file["VTKHDF"])
        steps = root.get("Steps")
        return [] if steps is None else steps["Values"][: np.ravel(steps.attrs["NSteps"])[0]].tolist()


def time_of(source: Source) -> float | None:
    """The time in a file's field data, if any."""
    times = [x.arrays[name].values for x in read_pieces(source, ()) if (name := x.time_array())]
    return float(times[0].item()) if times else None


def _select(reader: Any, wanted: Collection[Name]) -> list[Name]:
    """Make the reader load only the wanted arrays. Returns the names of all arrays."""
    selections = {"element": reader.GetCellDataArraySelection(), "node": reader.GetPointDataArraySelection()}
    offered = []
    for place, selection in selections.items():
        offered += [(place, _text(selection.GetArrayName(at))) for at in range(selection.GetNumberOfArrays())]
        selection.DisableAllArrays()
        for name in [*_FLAGS, *[name for own, name in wanted if own == place]]:
            selection.EnableArray(name)
    return offered


@contextlib.contextmanager
def _reading(source: Source) -> Iterator[Callable[[], None]]:
    """Capture VTK's messages, and yield a function that raises if it has logged an error."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    def check() -> None:
        for level, complaint in _COMPLAINT.findall(_text(window.GetOutput() or "")):
            if level == "ERROR" or not _HARMLESS.search(complaint):  # VTK only warns of a short read
                raise ValueError(complaint.strip(" .")[:200])

    # VTK has one log for all threads, and may share its HDF5 library with NetCDF.
    with explained(f"{source.path} is damaged or truncated"), NETCDF_LOCK:
        if source.stamp and Stamp.of(source.path) != source.stamp:
            raise changed(source.path)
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
    """VTK does not check that cells refer to points that exist."""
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
            if array.IsNumeric():
                values = _numbers(array)
            else:
                values = np.array([_text(array.GetValue(at)) for at in range(array.GetNumberOfValues())], str)
            labels = [array.GetComponentName(at) for at in range(array.GetNumberOfComponents())]
            components = tuple(map(_text, labels)) if all(labels) else ()
            arrays[place, name] = Array(values.reshape(-1, len(labels)), components)
    return arrays


def _numbers(array: Any) -> NDArray[Any]:
    import pyvista

    return np.asarray(pyvista.convert_array(array))


def _text(text: str | bytes) -> str:
    """VTK returns bytes for text that is not UTF-8."""
    return text.decode("latin-1") if isinstance(text, bytes) else str(text)
