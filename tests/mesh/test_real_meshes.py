"""The check values of real solver output."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neml2
from tests.mesh.meshes import from_exodus_file


def last_stress(path):
    stress = neml2.load(path)["stress"].isel(time=-1)
    return stress.assign_coords(element=np.arange(1, stress.sizes["element"] + 1))


@pytest.mark.parametrize(
    ("name", "volume", "shear"),
    [
        ("meshes/nimble_plate_hole.e", 0.0119251603486, -22488470.2397),
        ("fields/stress_full9.e", 8e9, -3228025.16278),
    ],
)
def test_the_mean_stress_by_volume(shared_data, name, volume, shear):
    mesh, _ = from_exodus_file(shared_data / name)
    assert mesh.volume.sum().item() == pytest.approx(volume, rel=1e-11)
    assert mesh.mean(last_stress(shared_data / name)).component("xy").item() == pytest.approx(
        shear, rel=1e-11
    )


def test_the_first_centroid_of_the_plate(shared_data):
    mesh, _ = from_exodus_file(shared_data / "meshes/nimble_plate_hole.e")
    assert_allclose(mesh.centroid.to_numpy()[0], [0.12523211, -0.22238779, 0.02], atol=1e-8)


def test_an_axisymmetric_strip(shared_data):
    mesh, _ = from_exodus_file(shared_data / "fields/strip2d_zx.e")
    assert mesh.volume.sum().item() == pytest.approx(0.000204, rel=1e-11)
    assert mesh.axisymmetric("y").volume.sum().item() == pytest.approx(4.35801732906e-5, rel=1e-11)


@pytest.mark.parametrize("name", ["HEX20", "PRISM6", "PYRAMID5", "TET10"])
def test_a_cube_of_each_type(shared_data, name):
    mesh, _ = from_exodus_file(shared_data / f"meshes/cube_{name}.e")
    assert mesh.volume.sum().item() == pytest.approx(64, rel=1e-13)
    assert_allclose(mesh.mean(mesh.centroid).to_numpy(), 3.5)


def test_two_blocks_and_a_point(shared_data):
    path = shared_data / "meshes/sierra_block_crush.ex2"
    mesh, variables = from_exodus_file(path)
    blocks = [mesh.elements(block) for block in variables["eb_prop1"]]
    assert_allclose([mesh.volume.sel(element=block).sum().item() for block in blocks], [6, 2, 0])
    stress = last_stress(path).sel(element=blocks[1])
    assert mesh.mean(stress).component("yy").item() == pytest.approx(-66288.637, abs=1e-3)


def test_solids_shells_and_beams(shared_data):
    mesh, _ = from_exodus_file(shared_data / "meshes/biplane_mixed.exo")
    triangles = [block.id for block in mesh._topology.blocks if block.type.name == "tri3"]
    assert mesh.volume.sel(element=mesh.elements(dimension=1)).sum().item() == pytest.approx(137.362418)
    assert mesh.volume.sel(element=mesh.elements(*triangles)).sum().item() == pytest.approx(15.207946)
