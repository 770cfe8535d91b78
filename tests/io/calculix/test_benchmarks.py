"""The check values of jobs with known answers, as a user would compute them."""

import math

import pytest

import neml2
from neml2.types import Vec, cross, inner, norm


@pytest.fixture
def read(shared_data):
    return lambda name: neml2.read(shared_data / "calculix" / name).squeeze()


def near(value, digits=5):
    return pytest.approx(value, rel=10.0**-digits)


@pytest.mark.parametrize(
    ("job", "nodal", "from_points", "reaction"),
    [("le1_coarse", 86.1081, 85.594, -3.2496e6), ("le1_fine", 93.2602, 93.240, -3.249998e6)],
)
def test_nafems_le1(read, job, nodal, from_points, reaction):
    run = read(f"{job}.dat")
    mesh, yy = run.mesh, run.stress.component("yy")
    assert mesh.probe(read(f"{job}.frd").STRESS, (2000, 0)).component("yy").item() == near(nodal)
    assert mesh.to_nodes(yy).sel(node=mesh.nodes("D")).item() == near(from_points)
    assert mesh.probe(yy, (2000, 0)).item() == near(from_points)
    assert run.force.sel(node=mesh.nodes("CD")).sum("node").component("y").item() == near(reaction)


def test_nafems_le10(read):
    run = read("le10.frd")
    assert run.mesh.probe(run.STRESS, (2000, 0, 300)).component("yy").item() == near(-5.2107, 4)


def test_lames_cylinder_at_its_points(read):
    run, nodal = read("lame.dat"), read("lame.frd")
    mesh = run.mesh
    assert mesh.cylindrical(nodal).sel(node=1001).STRESS_tt.item() == near(166.608)
    assert mesh.cylindrical(nodal.DISP).r.sel(node=1001).item() == near(0.0907994)
    assert mesh.cylindrical(mesh.to_nodes(run.stress)).tt.sel(node=1001).item() == near(166.614)
    assert abs(mesh.cylindrical(run.stress).rt).max().item() < 0.0025
    strain = neml2.types.sym(mesh.gradient(nodal.DISP, at="qp"))
    assert mesh.integrate(inner(run.stress, strain) / 2).item() == near(14261.69)
    assert mesh.volume.sum().item() == near(471234.3, 7)


def test_lames_cylinder_on_its_faces(read):
    run = read("lame.frd")
    for face in (run.boundary("CUT"), run.boundary("Y0"), run.section((0, 0, 0), (0, -1, 0))):
        traction = face.STRESS @ face.normal
        assert face.mesh.volume.sum().item() == near(2000)
        assert face.mesh.integrate(traction).component("y").item() == near(-202969.3)
        assert face.mesh.integrate(cross(face.position, traction)).component("z").item() == near(-2.889573e7)
    bore = run.boundary("BORE")
    assert -bore.mesh.mean(inner(bore.normal, bore.STRESS @ bore.normal)).item() == near(97.0, 3)

    hoop = run.mesh.line(run.STRESS.component("yy"), (100, 0, 10), (200, 0, 10), n=2001)
    assert hoop.integrate("distance").item() / 100 == near(101.485)
    assert 6 * (hoop * (50 - hoop["distance"])).integrate("distance").item() / 100**2 == near(46.490, 4)
    directions = Vec(
        [[math.cos(math.radians(x)), math.sin(math.radians(x)), 0] for x in range(91)], dims="angle"
    )
    ends = neml2.Scalar([100, 200], dims="end") * directions
    assert norm(run.mesh.probe(run.position, ends) - ends).max().item() < 0.01


def test_lames_cylinder_as_a_body_of_revolution(read):
    run = read("lame_axi.frd")
    assert run.STRESS.sel(node=1).component("zz").item() == near(168.555)
    cut = read("lame_axi.dat").section((0, 1), (0, 1))  # in plane strain it carries 2 ν p π a²
    assert cut.mesh.integrate(cut.stress @ cut.normal).component("y").item() == near(
        0.6 * 100 * math.pi * 100**2, 3
    )


def test_both_sides_of_an_interface(read):
    run = read("compound.dat")
    mesh = run.mesh
    node = norm(mesh.position - Vec([150, 0, 0])).idxmin("node")
    own = mesh.to_nodes(run.stress.component("yy"), average=False).where(mesh.connectivity == node)
    assert (own.min(skipna=True).item(), own.max(skipna=True).item()) == (near(41.468), near(164.200))
    assert read("compound.frd").STRESS.sel(node=node).component("yy").item() == near(102.83, 4)


def test_the_work_of_a_cycle(read):
    cycle = read("cyclic.frd").isel(node=0).sel(time=slice(5, 9))
    assert cycle.STRESS.component("xx").integrate("time", over=cycle.TOSTRAIN.component("xx")).item() == near(
        3.7497, 4
    )


def test_modes(read):
    run = read("modes.frd")
    assert run.coords["frequency"] == near([105.925, 210.746, 666.087])
    largest = abs(run.DISP).max("node")
    assert [largest.sel(mode=n).component(x).item() for n, x in enumerate("zyz", 1)] == near(
        [226.5, 226.1, 226.8], 3
    )
