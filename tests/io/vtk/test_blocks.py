"""Blocks by name, and grids in memory."""

import numpy as np
import pytest
import pyvista
import torch

import neml2
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Vec
from tests.io.vtk.files import at, check_places, cubes, halves, write_pvd

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["file", "memory"])
def opened(request, tmp_path):
    def opened(blocks):
        if request.param == "memory":
            return neml2.Fields(pyvista.MultiBlock(blocks))
        pyvista.MultiBlock(blocks).save(tmp_path / "a.vtm")
        return neml2.read(tmp_path / "a.vtm")

    return opened


def test_blocks_keep_their_names_and_their_own_nodes(opened):
    weld, plate = cubes(1, T=[1.0]), cubes(2, start=1, T=[4.0, 4])
    weld.point_data["p"], plate.point_data["p"] = np.full(8, 3.0), np.full(12, 6.0)
    run = opened({"weld": weld, "rest": pyvista.MultiBlock({"plate": plate, "none": None})})
    assert (list(run.mesh.elements("plate")), run.coords["block"].tolist()) == (
        [2, 3],
        ["weld", "plate", "plate"],
    )
    assert [run.mesh.mean(x).item() for x in (run["T"], run.p)] == pytest.approx([3, 5])


def test_the_processes_of_a_block_are_its_pieces(opened):
    run = opened({"rock": pyvista.MultiBlock(dict(zip(["rank_0", "rank_1"], halves(), strict=True)))})
    assert (list(run.mesh.elements("rock")), run.sizes["node"]) == ([1, 2, 3, 4], 20)
    check_places(run)


def test_a_cell_in_two_blocks_counts_once_and_points_not_at_all(opened):
    points = pyvista.PolyData([[0.5, 0.5, 0.5]])
    points["T"] = [99.0]
    with pytest.warns(UserWarning, match=r"blocks=\['gauss'\]"):
        run = opened({"gauss": points, "all": cubes(2, T=[1.0, 3]), "part": cubes(1, T=[1.0])})
    assert (run.sizes["node"], run.mesh.integrate(run["T"]).item()) == (12, pytest.approx(4))


def test_a_series_may_list_blocks(tmp_path):
    files = {time: tmp_path / f"{time}.vtm" for time in (0.0, 0.5, 2.0)}
    for time, file in files.items():
        pyvista.MultiBlock({"a": at(time, cubes(1)), "b": at(time, cubes(2, start=1))}).save(file)
    run = neml2.read(path := write_pvd(tmp_path / "run.pvd", files))
    assert (run.coords["time"].tolist(), list(run.mesh.elements("b"))) == ([0, 0.5, 2], [2, 3])
    check_places(run)
    assert neml2.read(path, blocks=["b"]).mesh.volume.sum().item() == pytest.approx(2)
    with pytest.raises(ValueError, match=r"names 'c'.*only 'a', 'b'"):
        neml2.read(path, blocks="c")


@pytest.mark.parametrize(
    ("entries", "message"),
    [("", "lists no files"), ('<DataSet file="a.vtm"/>', "one mesh is needed"), ("<a>" * 5000, "damaged")],
    ids=["empty", "circular", "deep"],
)
def test_a_list_that_makes_no_blocks_is_explained(tmp_path, entries, message):
    entries += '<DataSet file="a.vtm"/>' + "</a>" * 5000 if message == "damaged" else ""
    (tmp_path / "a.vtm").write_text(f'<VTKFile type="vtkMultiBlockDataSet">{entries}</VTKFile>')
    with pytest.raises(neml2.FileFormatError, match=message):
        neml2.read(tmp_path / "a.vtm")


@pytest.mark.parametrize("cls", [Scalar, Vec, MRP, MillerIndex, WR2, SR2, R2, Quaternion, SSR4])
def test_a_slice_comes_back_with_its_types(cls):
    mesh = neml2.Fields(cubes(3)).mesh
    value = cls(
        torch.rand(3, *cls.BASE_SHAPE, dtype=torch.float64), dims="element", coords={"element": [1, 2, 3]}
    )
    grid = mesh.to_pyvista({"a": value, "u": 2 * mesh.position})
    cut = neml2.Fields(grid.slice("x", origin=(1.25, 0, 0)))
    assert (type(cut.a), cut.mesh.volume.sum().item()) == (cls, pytest.approx(1))
    np.testing.assert_allclose(cut.a.data[0], value.data[1])
    np.testing.assert_allclose(cut.mesh.mean(cut.u).data, [2.5, 1, 1])


def test_whatever_pyvista_reads_opens(tmp_path, run):
    pyvista.Cube().triangulate().save(tmp_path / "a.stl")
    assert neml2.Fields(pyvista.read(tmp_path / "a.stl")).mesh.volume.sum().item() == pytest.approx(6)
    neml2.save(tmp_path / "a.e", {"size": run.mesh.volume}, mesh=run.mesh)
    with pytest.warns(UserWarning, match="'ElementBlockIds' is left out"):
        back = neml2.Fields(pyvista.read(tmp_path / "a.e"))
    assert back.mesh.volume.data.tolist() == pytest.approx(back["size"].data.tolist())


def test_fields_do_not_share_the_grids_memory():
    run = neml2.Fields(grid := cubes(1, T=[1.0]))
    grid["T"][:], grid.points[:] = 5, 0
    assert (run["T"].item(), run.mesh.volume.item()) == (1, pytest.approx(1))
