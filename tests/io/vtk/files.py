"""Files of VTK, with their cells and arrays from VTK's own writers."""

import numpy as np
import pyvista
from vtkmodules.util.vtkAlgorithm import VTKPythonAlgorithmBase
from vtkmodules.vtkIOHDF import vtkHDFWriter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

import neml2


def cubes(count=2, start=0, **cell_data):
    """Unit cubes in a row along x."""
    grid = pyvista.ImageData(dimensions=(count + 1, 2, 2), origin=(start, 0, 0)).cast_to_unstructured_grid()
    grid.cell_data.update(cell_data)
    return grid


def at(time, grid=None):
    """A grid whose arrays say where and when they are."""
    grid = cubes() if grid is None else grid
    grid.point_data["x"] = np.array(grid.points) + time
    grid.cell_data["centre"] = grid.cell_centers().points + time
    return grid


def check_places(run):
    time = run.x["time"] if "time" in run.sizes else 0
    neml2.testing.assert_allclose(run.x - time, run.mesh.position + 0 * run.x, atol=1e-6, rtol=0)
    centre = run.mesh.centroid
    neml2.testing.assert_allclose(run.centre - time, centre + 0 * run.centre, atol=1e-6, rtol=0)


def halves(time=0.0):
    """Four cubes in two pieces, each with a ghost of the other's, whose numbers are not to be trusted."""
    pieces = [at(time, cubes(3)), at(time, cubes(3, start=1))]
    for piece, flags, x in zip(pieces, [[0, 16, 1], [1, 0, 0]], [3, 1], strict=True):
        piece.cell_data["vtkGhostType"] = np.uint8(flags)
        piece["centre"][np.equal(flags, 1)] = piece["x"][piece.points[:, 0] == x] = -99
    return pieces


def name_components(grid, array, names):
    for number, name in enumerate(names.split()):
        grid.GetCellData().GetArray(array).SetComponentName(number, name)
    return grid


def write_xml(path, grid, **settings):
    writer = vtkXMLUnstructuredGridWriter()
    for name, setting in {"InputData": grid, "FileName": str(path), **settings}.items():
        getattr(writer, f"Set{name}")(setting)
    assert writer.Write()
    return path


def write_pvtu(path, grids):
    pieces = [write_xml(path.with_name(f"{path.stem}_{n}.vtu"), grid) for n, grid in enumerate(grids)]
    lines = "".join(f'<Piece Source="{piece.name}"/>' for piece in pieces)
    path.write_text(
        f'<VTKFile type="PUnstructuredGrid"><PUnstructuredGrid>{lines}</PUnstructuredGrid></VTKFile>'
    )
    return path


def write_pvd(path, steps):
    """`steps` has a grid or a file for each time."""
    lines = []
    for time, step in steps.items():
        if isinstance(step, pyvista.DataSet):
            step = write_xml(path.with_name(f"{path.stem}_{time}.vtu"), step)
        lines.append(f'<DataSet timestep="{time}" file="{step.name}"/>')
    path.write_text(f'<VTKFile type="Collection"><Collection>{"".join(lines)}</Collection></VTKFile>')
    return path


def write_collection(path, grids, attribute=""):
    """A `.pvd` without times. `attribute` may have a place for the number of each file."""
    files = [write_xml(path.with_name(f"{path.stem}_{n}.vtu"), grid) for n, grid in enumerate(grids)]
    lines = "".join(f'<DataSet {attribute.format(n)} file="{file.name}"/>' for n, file in enumerate(files))
    path.write_text(f'<VTKFile type="Collection"><Collection>{lines}</Collection></VTKFile>')
    return path


class Steps(VTKPythonAlgorithmBase):
    def __init__(self, grids, times):
        super().__init__(nInputPorts=0, outputType="vtkUnstructuredGrid")
        self.grids, self.times = grids, times

    def RequestInformation(self, request, inputs, outputs):
        keys, output = self.GetExecutive(), outputs.GetInformationObject(0)
        output.Set(keys.TIME_STEPS(), self.times, len(self.times))
        output.Set(keys.TIME_RANGE(), [self.times[0], self.times[-1]], 2)
        return 1

    def RequestData(self, request, inputs, outputs):
        time = outputs.GetInformationObject(0).Get(self.GetExecutive().UPDATE_TIME_STEP())
        self.GetOutputData(outputs, 0).DeepCopy(self.grids[np.searchsorted(self.times, time)])
        return 1


def write_hdf_series(path, grids, times):
    source, writer = Steps(grids, times), vtkHDFWriter()
    writer.SetInputConnection(source.GetOutputPort())
    writer.SetFileName(str(path))
    writer.SetChunkSize(100)
    writer.Write()
    return path
