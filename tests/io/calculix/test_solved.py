"""Decks of our own, which CalculiX solves, against formulas."""

import os
import pickle

import numpy as np
import pytest

import neml2
from neml2._mesh import MeshParts
from tests.io.calculix.jobs import (
    MATERIAL,
    POISSON,
    SECTION,
    SHAPES,
    YOUNG,
    element,
    imposed,
    nodes_of,
    solve,
    step,
)

SOLIDS = {"4": "tet", "10": "tet", "10T": "tet", "6": "wedge", "15": "wedge"}
SOLIDS |= dict.fromkeys(["8", "8R", "8I", "20", "20R"], "hex")
PLANE = {"3": "tri", "6": "tri"} | dict.fromkeys(["4", "4R", "8", "8R"], "quad")
TYPES = {f"C3D{x}": (shape, int(x.rstrip("RIT"))) for x, shape in SOLIDS.items()}
TYPES |= {family + x: (shape, int(x[0])) for family in ("CPS", "CPE", "CAX") for x, shape in PLANE.items()}
SKEW = np.array([[2, 0.3, 0], [0.2, 1.5, 0], [0, 0, 1]])
GRADIENT = 1e-3 * np.array([[1, 2, 3], [0, -4, 5], [4, 6, 7]])
FILES = {"text": "*NODE FILE\nU\n*EL FILE\nS, E", "binary": "*NODE OUTPUT\nU\n*ELEMENT OUTPUT\nS, E"}

CUBE = element("C3D8", nodes_of("hex", 8)) + "*NSET, NSET=ROOT\n1, 4, 5, 8\n*NSET, NSET=TIP\n2, 3, 6, 7\n"
# Each node of the tip moves along x alone, with a sixth of the mass and a quarter of this stiffness.
HELD = "*BOUNDARY\nROOT, 1\nNALL, 2, 3\n"
BAR, STIFFNESS = CUBE + MATERIAL + SECTION + HELD, 1200.0
# The eigensolver needs more unknowns than the bar has. This brick's own frequencies are far higher.
SPARE = element("C3D20", nodes_of("hex", 20) / 100, 2, 11).replace("NALL", "SPARE")
VIBRATING = SPARE + BAR + "11, 1, 3\n12, 1, 3\n14, 1, 3\n"
PULL, OUTPUT = "*CLOAD\nTIP, 1, 3.", "*NODE FILE\nU\n*NODE PRINT, NSET=TIP\nU"
STATIC, MODES = step("*STATIC", PULL, OUTPUT), step("*FREQUENCY, STORAGE=YES\n2", OUTPUT)


def components(tensor):
    return np.asarray(tensor)[[0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]]


def hooke(strain):
    return YOUNG / (1 + POISSON) * (strain + POISSON / (1 - 2 * POISSON) * np.trace(strain) * np.eye(3))


def assert_everywhere(value, expected, tolerance=5e-5):
    actual = value.to_numpy()
    np.testing.assert_allclose(
        actual, np.broadcast_to(expected, actual.shape), atol=tolerance * np.abs(expected).max()
    )


def displacement(path, **options):
    run = neml2.read(path, **options)
    return run["DISP" if path.suffix == ".frd" else "displacement"]


@pytest.mark.parametrize("coding", FILES)
@pytest.mark.parametrize("kind", TYPES)
def test_a_uniform_strain_in_each_type(tmp_path, kind, coding):
    (shape, count), gradient = TYPES[kind], GRADIENT.copy()
    position = nodes_of(shape, count) @ SKEW + [3, 1 / 3, 0]
    if is_plane := shape in ("quad", "tri"):
        gradient[2] = gradient[:, 2] = 0
    if kind.startswith("CAX"):
        gradient[:2, :2] = [[1e-3, 0], [0, -4e-3]]
    u, strain = position @ gradient.T, (gradient + gradient.T) / 2
    strain[2, 2] += {"CAX": 1e-3, "CPS": -POISSON / (1 - POISSON) * np.trace(strain)}.get(kind[:3], 0)
    faces = SHAPES[shape][2].split()
    surfaces = "".join(f"*SURFACE, NAME=F{n}\n1, S{n}\n" for n in range(1, len(faces) + 1))
    load = step("*STATIC", imposed(u, 3 - is_plane), FILES[coding], "*EL PRINT, ELSET=EALL\nS, E, COORD")
    frd, dat = map(
        neml2.read, solve(tmp_path, element(kind, position) + surfaces + MATERIAL + SECTION + load)
    )

    assert_everywhere(frd.DISP, u, 2e-4)
    for ours in (frd.STRESS, dat.stress):
        assert_everywhere(ours, components(hooke(strain)), 2e-4)
    for ours in (frd.TOSTRAIN, dat.strain):
        assert_everywhere(ours, components(strain), 2e-4)
    assert frd.mesh == dat.mesh
    assert_everywhere(frd.mesh.position, position, 1e-11)
    assert_everywhere(
        dat.mesh.to_qp(dat.mesh.position), dat.coordinates.to_numpy()[0], 2e-4 if "X" in kind else 1e-6
    )
    for number, face in enumerate(faces, 1):
        assert [x for x in frd.mesh.nodes(f"F{number}") if x <= len(SHAPES[shape][0])] == sorted(
            map(int, face)
        )


@pytest.mark.parametrize("coding", FILES)
@pytest.mark.parametrize(("kind", "volume"), [("C3D20", 1), ("C3D15", 1 / 2), ("C3D10", 1 / 6)])
def test_without_its_deck_a_result_has_the_mesh_of_the_frd(tmp_path, kind, volume, coding):
    position = nodes_of(*TYPES[kind]) @ SKEW
    load = step("*STATIC", imposed(position / 100), FILES[coding], "*EL PRINT, ELSET=EALL\nS, COORD")
    paths = solve(tmp_path, element(kind, position) + MATERIAL + SECTION + load)
    (tmp_path / "job.inp").unlink()
    frd, dat = map(neml2.read, paths)
    assert frd.mesh.volume.item() == pytest.approx(volume * np.linalg.det(SKEW))
    assert frd.mesh.elements("STEEL").tolist() == [1]
    assert_everywhere(dat.mesh.to_qp(dat.mesh.position), dat.coordinates.to_numpy()[0])


@pytest.mark.parametrize("kind", ["CAX8", "CAX8R", "CAX4"])
def test_the_layers_of_an_axisymmetric_element_are_turned_into_its_plane(tmp_path, kind):
    position = nodes_of(*TYPES[kind]) + np.array([1, 0, 0])
    u = np.outer(position[:, 0] + 5, [1e-3, 2e-3, 0])
    load = step("*STATIC", imposed(u, 2), "*EL PRINT, ELSET=EALL, TOTALS=YES\nE, EVOL")
    run = neml2.read(solve(tmp_path, element(kind, position) + MATERIAL + SECTION + load)[1])
    radius = run.mesh.to_qp(run.mesh.position).to_numpy()[0, :, 0]
    expected = [[1e-3, 0, 1e-3 * (r + 5) / r, 0, 0, 1e-3] for r in radius]
    assert_everywhere(run.strain, expected, 5e-5 if kind == "CAX4" else 2e-6)
    assert run.mesh.volume.item() == pytest.approx(3 * np.pi)
    assert run.total_volume_EALL_2deg.item() == pytest.approx(3 * np.pi / 180, 3e-4)


@pytest.mark.parametrize("coding", FILES)
def test_a_mixed_mesh_with_partial_output(tmp_path, coding):
    parts = [("C3D8", 7, "A"), ("C3D4", 2, "B"), ("C3D8R", 9, "A"), ("C3D15", 4, "B")]
    positions = [nodes_of(*TYPES[kind]) + 2 * at for at, (kind, _, _) in enumerate(parts)]
    firsts = np.cumsum([1, *map(len, positions)])
    deck = "".join(
        element(k, x, n, first, group)
        for (k, n, group), x, first in zip(parts, positions, firsts, strict=False)
    )
    deck += (
        "*NODE, NSET=SPARE\n99, 5, 5, 5\n*NSET, NSET=SOME\n1, 2\n*SURFACE, NAME=TOP\n9, S2\n4, S2\n"
        + MATERIAL
    )
    deck += (
        MATERIAL.replace("STEEL", "ALU")
        + SECTION.replace("EALL", "A")
        + SECTION.replace("EALL", "B").replace("STEEL", "ALU")
    )
    u = np.concatenate(positions) @ GRADIENT.T
    first = step("*STATIC", imposed(u), FILES[coding], "*EL PRINT, ELSET=A\nE\n*EL PRINT, ELSET=B\nE, EVOL")
    nodal = FILES[coding].splitlines()[0] + ", NSET=SOME\nU, RF\n*NODE PRINT, NSET=SPARE\nU"
    paths = solve(tmp_path, deck + first + step("*STATIC", nodal, "*EL PRINT, ELSET=A\nE"))
    frd, dat = map(neml2.read, paths)

    assert (sorted(frd.mesh.elements("STEEL")), sorted(dat.mesh.elements("ALU"))) == ([7, 9], [2, 4])
    assert frd.mesh.nodes("TOP").tolist() == [17, 18, 19, 20, 24, 25, 26, 30, 31, 32]
    counts = np.isfinite(dat.strain.sel(element=[7, 2, 9, 4]).to_numpy()[..., 0]).sum(-1)
    assert (counts.tolist(), dat.coords["qp"].tolist()) == ([[8, 1, 1, 9], [8, 0, 1, 0]], list(range(1, 10)))
    assert_everywhere(dat.strain.sel(time=1, qp=1), components(GRADIENT + GRADIENT.T) / 2)
    assert_everywhere(dat.volume.sel(time=1, element=[2, 4]), [1 / 6, 1 / 2])
    assert (99 in frd.coords["node"], dat.displacement.sel(time=2, node=99).to_numpy().tolist()) == (
        False,
        [0, 0, 0],
    )
    assert np.isfinite(frd.DISP.to_numpy()[..., 0]).sum(-1).tolist() == [35, 2]
    assert np.isfinite(frd.FORC.to_numpy()[..., 0]).sum(-1).tolist() == [0, 2]
    assert neml2.read(paths[0], blocks="b").mesh.elements("B").tolist() == [2, 4]
    with neml2.open_dataset(paths[1]) as dataset:
        assert pickle.loads(pickle.dumps(dataset["strain"])).equals(dataset["strain"])


def test_static_modal_and_harmonic_steps_are_told_apart(tmp_path):
    harmonic = step("*STEADY STATE DYNAMICS\n1., 2., 2", PULL, OUTPUT)
    for path in solve(tmp_path, VIBRATING + STATIC + STATIC + MODES + harmonic):
        with pytest.raises(
            ValueError, match=r"analysis=1 for times 1 to 2; analysis=2 for modes .* analysis=3 for a h"
        ):
            neml2.read(path)
        with pytest.raises(ValueError, match="no analysis 4"):
            neml2.read(path, analysis=4)
        assert_everywhere(displacement(path, analysis=1).sel(node=2), [12 / STIFFNESS, 0, 0])
        modes = displacement(path, analysis=2)
        assert modes.coords["mode"].tolist() == [1, 2]
        assert modes.coords["frequency"][0] == pytest.approx(np.sqrt(3 * STIFFNESS) / 2 / np.pi)
        assert_everywhere(abs(modes.sel(mode=1, node=2).component("x")), np.sqrt(3))
        response = neml2.read(path, analysis=3)
        assert list(response)[:2] in (["DISP", "DISPI"], ["displacement", "displacement_imag"])
        expected = 12 / (STIFFNESS - (2 * np.pi * np.array([1, 2])) ** 2 / 3)
        assert_everywhere(
            displacement(path, analysis=3).sel(frequency=[1, 2], node=2).component("x"), expected
        )


def test_a_static_step_after_modes_is_not_taken_for_the_last_mode(tmp_path):
    _, dat = solve(
        tmp_path, VIBRATING + MODES + step("*STATIC", PULL, "*NODE PRINT, NSET=ROOT, TOTALS=ONLY\nRF")
    )
    assert "total_force_ROOT" not in neml2.read(dat, analysis=1)
    assert_everywhere(neml2.read(dat, analysis=2).total_force_ROOT, [-12, 0, 0])


def test_times_that_start_again_are_another_analysis(tmp_path):
    dynamic = step("*MODAL DYNAMIC\n0.25, 0.5", PULL, OUTPUT)
    for path in solve(
        tmp_path, VIBRATING + MODES + dynamic + STATIC.replace("*STATIC", "*STATIC, TIME RESET\n.1, .1")
    ):
        assert displacement(path, analysis=2).coords["time"].tolist()[:2] == [0.25, 0.5]


@pytest.mark.parametrize("before", ["", STATIC])
def test_buckling_factors(tmp_path, before):
    deck = CUBE + MATERIAL + SECTION + "*BOUNDARY\nROOT, 1, 3\n" + before
    frd, dat = solve(tmp_path, deck + step("*BUCKLE\n2", "*CLOAD\nTIP, 1, -50.", OUTPUT))
    ours, theirs = (displacement(x, analysis=3 if before else None).sel(node=[2, 3]) for x in (frd, dat))
    assert ours.coords["mode"].tolist() == theirs.coords["mode"].tolist() == [1, 2]
    np.testing.assert_allclose(ours.coords["buckling_factor"], theirs.coords["buckling_factor"], 1e-5)
    assert_everywhere(ours, theirs.to_numpy())
    for path in (frd, dat):
        assert displacement(path, analysis=1 + bool(before)).sel(node=2).component("x").item() < 0
        assert (displacement(path, analysis=1).sel(node=2).component("x").item() > 0) == bool(before)


@pytest.mark.parametrize("is_global", [True, False])
def test_local_components_have_other_names(tmp_path, is_global):
    systems = "*ORIENTATION, NAME=TURNED\n0, 1, 0, -1, 0, 0\n"
    systems += "*NSET, NSET=ONE\n2\n*TRANSFORM, NSET=ONE\n1, 0, 0, 0, 0, 1\n"
    deck = CUBE + MATERIAL + systems + SECTION.replace("\n", ", ORIENTATION=TURNED\n") + HELD
    cards = [
        "*NODE FILE{}\nU",
        "*EL FILE{}\nS",
        "*NODE PRINT, NSET=TIP{}\nU",
        "*EL PRINT, ELSET=EALL{}\nS, ENER",
    ]
    load = step("*STATIC", PULL, *[x.format(f", GLOBAL={'YES' if is_global else 'NO'}") for x in cards])
    frd, dat = map(neml2.read, solve(tmp_path, deck + load))
    for run, name in [(frd, "STRESS"), (dat, "stress")]:
        assert (name in run, f"{name}_local" in run) == (is_global, not is_global)
        assert_everywhere(
            run[name + "_local" * (not is_global)], [12, 4, 4, 0, 0, 0] if is_global else [4, 12, 4, 0, 0, 0]
        )
    assert ("DISP" in frd, "displacement_local" in dat) == (is_global, not is_global)
    assert np.isfinite(dat.displacement.sel(node=[2, 3]).component("x").to_numpy()).tolist() == [
        [is_global, True]
    ]
    assert_everywhere(dat.internal_energy_density, 0.06)


@pytest.mark.parametrize("kind", ["C3D8", "DC3D8"])
def test_heat(tmp_path, kind):
    start = "*CONDUCTIVITY\n2.\n" + SECTION + "*INITIAL CONDITIONS, TYPE=TEMPERATURE\nNALL, 0\n"
    output = "*NODE FILE\nNT\n*EL FILE\nHFL\n*NODE PRINT, NSET=TIP\nNT\n*EL PRINT, ELSET=EALL\nHFL"
    load = step("*HEAT TRANSFER, STEADY STATE\n*BOUNDARY\nROOT, 11, 11, 1\nTIP, 11, 11, 4", output)
    frd, dat = map(neml2.read, solve(tmp_path, CUBE.replace("C3D8", kind) + MATERIAL + start + load))
    assert frd.NDTEMP.sel(node=2).item() == dat.temperature.sel(node=2).item() == 4
    assert_everywhere(frd.FLUX, [-6, 0, 0])
    assert_everywhere(dat.mesh.mean(dat.heat_flux), [-6, 0, 0])


def test_state_variables(tmp_path):
    plastic = CUBE + MATERIAL + "*PLASTIC\n4., 0\n1004., 1\n*DEPVAR\n13\n" + SECTION + HELD
    output = "*EL FILE\nSDV, PEEQ\n*EL PRINT, ELSET=EALL\nSDV, PEEQ"
    frd, dat = map(neml2.read, solve(tmp_path, plastic + step("*STATIC", PULL, output)))
    expected = dat.equivalent_plastic_strain.to_numpy().max()
    assert expected > 1e-3
    for value in (frd.PE, frd.SDV1, dat.internal_state_variables.isel(component_13=0)):
        assert_everywhere(value, expected)
    assert "SDV13" in frd


def test_the_iteration_at_which_a_job_fails_is_left_out(tmp_path):
    plastic = CUBE + MATERIAL + "*PLASTIC\n9., 0\n" + SECTION + "*BOUNDARY\nROOT, 1\n1, 2, 3\n4, 3\n"
    load = step("*STATIC, DIRECT\n0.2, 1.", PULL, "*NODE FILE\nU, RF\n*NODE PRINT, NSET=TIP\nU")
    for path in solve(tmp_path, plastic + load, may_fail=True):
        with pytest.warns(UserWarning, match="failed or is still running"):
            u = displacement(path)
        assert_everywhere(u.sel(node=2).component("x"), 12 / YOUNG * np.array([0.2, 0.4, 0.6]))


def test_a_shell_is_a_solid_in_the_frd_and_has_no_rule_in_the_dat(tmp_path):
    position = nodes_of("quad", 4)
    deck = element("S4", position) + MATERIAL + "*SHELL SECTION, ELSET=EALL, MATERIAL=STEEL\n0.1\n"
    load = step("*STATIC", imposed(position / 100), "*NODE FILE\nU\n*EL PRINT, ELSET=EALL\nS")
    frd, dat = map(neml2.read, solve(tmp_path, deck + load))
    assert (frd.mesh.volume.item(), dat.mesh.volume.item()) == pytest.approx((0.1, 1))
    assert (dat.stress_local.sizes["qp"], MeshParts.of(dat.mesh).topology.blocks[0].rule) == (8, None)


@pytest.mark.parametrize("output", ["2D", "3D"])
def test_a_beam(tmp_path, output):
    deck = element("B32R", [[0, 0, 0], [1, 0, 0], [2, 0, 0]]) + MATERIAL + "*BOUNDARY\n1, 1, 6\n"
    deck += "*BEAM SECTION, ELSET=EALL, MATERIAL=STEEL, SECTION=RECT\n0.1, 0.2\n0, 0, 1\n"
    cards = f"*EL FILE, OUTPUT={output}" + ", SECTION FORCES" * (output == "2D") + "\nS"
    frd = neml2.read(solve(tmp_path, deck + step("*STATIC\n*CLOAD\n3, 1, 1.", cards))[0])
    assert frd.mesh.volume.item() == pytest.approx(2 if output == "2D" else 0.04)
    assert ("STRESS" in frd, "STRESS_section" in frd) == (output == "3D", output == "2D")


def test_a_deck_in_any_style(tmp_path):
    (tmp_path / "Parts").mkdir()
    nodes = "1\n2, 1.D0\n3, 1, 1, \n4, , 1\n** a comment\n5, 0, 0, 1\n6,1,0,1\n\n7,\t1, 1, 1\n8, 0, 1, 1\n"
    (tmp_path / "Parts" / "Nodes.msh").write_text(nodes.replace("1\n", "1, 0\n", 1))
    deck = """*Heading\nA bar, 1 by 1\n*Node, Nset = Nall\n*Include, Input=Parts/Nodes.msh
*element, elset=eall, type=c3d8\n1, 1, 2, 3, 4,\n5, 6, 7, 8\n*Nset, nset=Root, generate\n1, 4, 3\n5, 8, 3
*NSET,NSET=low\n2, 3,\n*NSET,NSET=Tip\nLow, 6\n*NSET,NSET=tip\n7\n*Surface, name=End, type=element\neall, s4
*Surface, name=Points, type=Node\nlow\n8\n"""
    for path in solve(tmp_path, deck + MATERIAL.lower() + SECTION.lower() + HELD + STATIC):
        mesh = neml2.read(path).mesh
        found = [mesh.nodes(name).tolist() for name in ("ROOT", "TIP", "END", "POINTS")]
        assert found == [[1, 4, 5, 8], [2, 3, 6, 7], [2, 3, 6, 7], [2, 3, 8]]


def test_a_newer_deck_that_no_frd_confirms(tmp_path):
    frd, dat = solve(tmp_path, BAR + STATIC)
    frd.unlink()
    assert neml2.read(dat).mesh.volume.item() == pytest.approx(1)
    os.utime(dat, (0, 0))
    with (
        pytest.warns(UserWarning, match="without a mesh"),
        pytest.warns(UserWarning, match=r"job\.inp is newer"),
    ):
        assert neml2.read(dat).mesh is None


def test_a_rigid_body_with_a_spring_and_its_reference_node(tmp_path):
    deck = BAR + "*NODE, NSET=HANDLE\n20, 1, 0.5, 0.5\n*NODE\n21, 1, 0.5, 0.5\n22, 3, 0, 0\n"
    deck += "*ELEMENT, TYPE=SPRINGA, ELSET=COIL\n5, 2, 22\n*SPRING, ELSET=COIL\n\n300.\n"
    deck = deck.replace("NALL, 2, 3", "ROOT, 2, 3") + "*RIGID BODY, NSET=TIP, REF NODE=20, ROT NODE=21\n"
    output = "*NODE FILE\nU\n*NODE PRINT, NSET=HANDLE\nU\n*EL PRINT, ELSET=EALL\nS"
    load = step("*STATIC\n*BOUNDARY\n20, 2, 3\n21, 1, 3\n22, 1, 3\n*CLOAD\n20, 1, 15.", output)
    frd, dat = map(neml2.read, solve(tmp_path, deck + load))
    assert_everywhere(frd.DISP.sel(node=2), [15 / (STIFFNESS + 300), 0, 0])
    assert_everywhere(dat.displacement.sel(node=dat.mesh.nodes("HANDLE")), [0.01, 0, 0])
    assert_everywhere(dat.mesh.mean(dat.stress.sel(element=dat.mesh.elements("STEEL"))), [12, 4, 4, 0, 0, 0])


def test_contact(tmp_path):
    deck = element("C3D8", nodes_of("hex", 8) + np.array([1, 0, 0]), 2, 11) + BAR
    deck += "*SURFACE, NAME=A\n1, S4\n*SURFACE, NAME=B\n2, S6\n*SURFACE INTERACTION, NAME=HARD\n"
    deck += "*SURFACE BEHAVIOR, PRESSURE-OVERCLOSURE=LINEAR\n600.\n"
    deck += "*CONTACT PAIR, INTERACTION=HARD, TYPE=SURFACE TO SURFACE\nA, B\n"
    push = "".join(f"{node}, 1, 1, -0.01\n" for node in (12, 13, 16, 17))
    output = "*CONTACT FILE\nCDIS, CSTR\n*CONTACT PRINT\nCDIS, CSTR\n*EL PRINT, ELSET=EALL\nS"
    output += "\n*CONTACT PRINT, SLAVE=A, MASTER=B\nCF"
    frd, dat = solve(tmp_path, deck + step("*STATIC\n*BOUNDARY", push, output))
    assert_everywhere(neml2.read(frd).CONTACT_CPRESS.sel(node=2), 3, 1e-2)
    with pytest.warns(UserWarning, match="left out: contact stress"):
        run = neml2.read(dat)
    assert list(run) == ["stress", "position", "block"]
    assert_everywhere(run.stress.component("xx"), -3, 1e-2)


def test_complex_modes_are_modes_in_the_frd_and_refused_in_the_dat(tmp_path):
    deck = CUBE + MATERIAL + SECTION + "*BOUNDARY\nROOT, 1, 3\n"
    deck += step("*STATIC\n*DLOAD\nEALL, CENTRIF, 1e-8, 0, 0, 0, 1, 0, 0").replace("*STEP", "*STEP, NLGEOM")
    modes = MODES + step("*COMPLEX FREQUENCY, CORIOLIS\n2", OUTPUT)
    frd, dat = solve(tmp_path, deck + modes.replace("*STEP", "*STEP, PERTURBATION"))
    at_rest, turning = (neml2.read(frd, analysis=x).coords["frequency"] for x in (1, 2))
    assert turning[0] == pytest.approx(at_rest[0], 1e-3)
    with pytest.raises(neml2.FileFormatError, match="complex or cyclic modes"):
        neml2.read(dat)
