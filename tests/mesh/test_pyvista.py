"""`to_pyvista`, as VTK's own filters see it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neml2 import AxisError, Mesh
from neml2.types import R2, SR2, Scalar
from tests.mesh.meshes import TYPES, dimension_of, distorted, mixed, unit_box

pv = pytest.importorskip("pyvista")


@pytest.mark.parametrize("name", TYPES)
def test_vtk_measures_straight_elements_as_we_do(name):
    points, rows = unit_box(name)
    mesh = Mesh(points * [1, 2, 3][: points.shape[1]], {name: rows})
    sizes = mesh.to_pyvista().compute_cell_sizes()[["Length", "Area", "Volume"][dimension_of(name) - 1]]
    assert_allclose(np.abs(sizes), mesh.volume, rtol=1e-6)


def test_vtk_interpolates_distorted_hexahedra_as_we_do():
    mesh, random = distorted("hex8", 3), np.random.default_rng(0)
    x, points = Scalar(random.random(64), dims="node"), random.random((200, 3))
    assert_allclose(
        pv.PolyData(points).sample(mesh.to_pyvista({"x": x}))["x"], mesh.probe(x, points), atol=1e-4
    )


def test_components_are_physical_named_and_in_the_order_of_vtk():
    mesh = mixed()
    fields = {
        "stress": SR2.fill(1, 2, 3, 4, 5, 6).expand_dims(element=4),
        "F": R2(np.arange(9.0).reshape(3, 3)).expand_dims(node=9),
        "rate": Scalar([5, 7], dims="slip").retag(slip="sub").expand_dims(element=4),
        "energy": Scalar(8),
    }
    grid = mesh.to_pyvista(fields)
    assert_allclose(grid.cell_data["stress"], [[1, 2, 3, 6, 4, 5]] * 4)
    assert_allclose(grid.point_data["F"], [range(9)] * 9)
    assert grid.GetCellData().GetArray("stress").GetComponentName(3) == "xy"
    assert grid.GetPointData().GetArray("F").GetComponentName(3) == "yx"
    assert (grid["rate_1"][0], grid["rate_2"][0], grid.field_data["energy"][0]) == (5, 7, 8)
    assert (grid["element"].tolist(), grid.celltypes.tolist()) == ([40, 10, 30, 20], [12, 9, 3, 1])
    grid.points[:] = 0
    assert mesh.position.max().component("x").item() == 5


def test_a_selection_gives_its_part_of_the_mesh():
    mesh = mixed()
    fields = {"a": mesh.volume.sel(element=[30, 10]), "b": mesh.volume.sel(element=[30]), "at": mesh.position}
    grid = mesh.to_pyvista(fields)
    assert_allclose([grid["element"], grid["a"], grid["b"]], [[10, 30], [4, 3], [np.nan, 3]])
    assert_allclose(grid.cell_centers().points, [[1, 1, 2], [3.5, 0, 0]])
    assert_allclose(grid["at"], grid.points)


def test_what_a_grid_cannot_hold_is_refused_by_name():
    mesh = mixed()
    with pytest.raises(AxisError, match=r"field 'v' has the axis 'time'.*isel\(time=-1\)"):
        mesh.to_pyvista({"v": mesh.volume.expand_dims(time=2)})
    with pytest.raises(AxisError, match="the mesh has the axis 'time'"):
        mesh.displaced(mesh.position.expand_dims(time=2)).to_pyvista()
    with pytest.raises(AxisError, match="field 'v' .* from another mesh"):
        mesh.to_pyvista({"v": distorted("hex8").volume})
    with pytest.raises(ValueError, match="two arrays would be called 'v_1'"):
        mesh.to_pyvista({"v": mesh.volume.expand_dims(slip=1, role="sub"), "v_1": mesh.volume})
    with pytest.raises(TypeError, match="mapping of names"):
        mesh.to_pyvista(mesh.volume)
