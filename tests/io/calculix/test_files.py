"""Files that CalculiX wrote earlier, whole and damaged."""

import itertools
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import neml2
from neml2 import SR2, FileFormatError, Vec
from neml2.cli import main
from tests.io.calculix.jobs import SAMPLE, nodes_of, write_frd
from tests.io.declared.capped import ABSURD, assert_each_reads_or_is_refused

TITLE = "\n displacements (vx,vy,vz) for set A and time  0.{}000000E+01\n\n"


@pytest.fixture
def job(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    return lambda suffix: tmp_path / f"cylinder.{suffix}"


@pytest.fixture
def shared(shared_data):
    return lambda name: neml2.read(shared_data / "calculix" / name)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_the_sample_is_lames_cylinder(job):
    frd, dat = (neml2.read(job(x), isel={"time": 0}) for x in ("frd", "dat"))
    assert (type(frd.DISP), type(frd.STRESS), frd.mesh) == (Vec, SR2, dat.mesh)
    assert frd.STRESS.sel(node=1).component("yy").item() == pytest.approx(100, 1e-2)
    assert frd.DISP.sel(node=1).component("x").item() == pytest.approx(
        1.3 / 2e5 * (0.4 * 20 * 50 + 2e5 / 50), 1e-3
    )
    assert dat.total_force_YSYM.component("y").item() == pytest.approx(-60 * 50 * 10, 1e-4)
    assert dat.total_volume_EALL.item() == pytest.approx(dat.mesh.volume.sum("element").item(), 1e-5)
    assert dat.section_area_CUT.item() == 500
    assert np.hypot(*frd.position.sel(node=frd.mesh.nodes("BORE")).to_numpy().T[:2]) == pytest.approx(
        50, 1e-10
    )


@pytest.mark.parametrize(
    ("name", "node", "component", "expected"),
    [
        ("le1_coarse", 1, "yy", 86.1081),
        ("le1_fine", 1, "yy", 93.2602),
        ("le10", 45, "yy", -5.2107),
        ("lame", 1001, "yy", 166.608),
        ("lame_axi", 1, "zz", 168.555),
    ],
)
def test_nodal_stresses_of_the_shared_jobs(shared, name, node, component, expected):
    assert shared(f"{name}.frd").STRESS.sel(node=node).component(component).item() == pytest.approx(
        expected, abs=5e-5
    )


def test_other_values_of_the_shared_jobs(shared):
    lame = shared("lame.dat")
    assert shared("lame.frd").DISP.sel(node=1001).component("x").item() == 0.0907994
    assert (lame.total_volume_EALL.item(), lame.total_internal_energy_EALL.item()) == (471234.3, 14261.69)
    assert lame.section_force_CUT.component("y").item() == -202969.3
    assert lame.section_moment_CUT.component("z").item() == -2.889573e7
    assert shared("le1_coarse.dat").total_force_CD.component("y").item() == -3.2496e6
    assert len(shared("compound.dat").mesh.elements("ALU")) == 12
    assert shared("cyclic.frd").coords["time"].tolist() == shared("cyclic.dat").coords["time"].tolist()
    for name in ("modes.frd", "modes.dat"):
        assert shared(name).coords["frequency"] == pytest.approx([105.925, 210.746, 666.087], abs=5e-4)
    assert abs(shared("modes.frd").DISP.to_numpy()).max((1, 2)) == pytest.approx(
        [226.5, 226.1, 226.8], abs=0.05
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n1, 50, 0, 0", "\n1, 50.001, 0, 0", "node 1 lies elsewhere"),
        ("\n1, 1, 3,", "\n1, 3, 1,", "element 1 has other nodes"),
        ("\n1, 1, 3,", "\n99, 1, 3,", "element 1 is not in it"),
        ("MATERIAL=STEEL", "MATERIAL=ALU", "element 1 has another material"),
        ("*STEP", "*ELEMENT, TYPE=C3D4\n77, 1, 2, 3, 4\n*STEP", "element 77 is new"),
        ("*STEP", "*INCLUDE, INPUT=gone.inp\n*STEP", "gone.inp, which is missing"),
        ("*STEP", "*INCLUDE, INPUT=cylinder.inp\n*STEP", "includes itself"),
    ],
)
@pytest.mark.parametrize("suffix", ["frd", "dat"])
def test_a_deck_that_has_changed_is_not_used(job, suffix, old, new, cause):
    edit(job("inp"), old, new)
    with pytest.warns(UserWarning, match=rf"without cylinder\.inp.*{cause}"):
        mesh = neml2.read(job(suffix)).mesh
    assert mesh.position.sel(node=1).component("x").item() == 50
    assert "YSYM" not in repr(mesh)


def test_a_deck_with_other_points_is_not_used(job):
    edit(job("inp"), "C3D20R", "C3D20")
    with pytest.warns(UserWarning, match="element 1 has other points"):
        assert neml2.read(job("dat")).sizes["qp"] == 8


def test_a_dat_alone_has_its_ids_and_no_mesh(job):
    expected = neml2.read(job("dat"))
    job("inp").unlink()
    job("frd").unlink()
    with pytest.warns(UserWarning, match="without a mesh"):
        run = neml2.read(job("dat"))
    assert (run.mesh, run.coords["node"].tolist()) == (None, expected.mesh.nodes("YSYM").tolist())
    np.testing.assert_array_equal(run.stress.to_numpy(), expected.stress.to_numpy())


def test_a_plane_frd_alone_may_be_axisymmetric(shared_data, tmp_path):
    with pytest.warns(UserWarning, match="plane or axisymmetric"):
        mesh = neml2.read(shutil.copy(shared_data / "calculix" / "lame_axi.frd", tmp_path)).mesh
    with pytest.raises(ValueError, match="whether it is axisymmetric"):
        mesh.integrate(mesh.position)
    assert mesh.axisymmetric("y").volume.sum().item() == pytest.approx(np.pi * (200**2 - 100**2) * 20)


def test_element_sets_as_blocks(job, capsys):
    mesh = neml2.read(job("frd"), blocks=["INNER", "OUTER"]).mesh
    assert (mesh.elements("INNER").tolist(), len(mesh.elements("STEEL"))) == ([1, 5, 9, 13, 17, 21], 12)
    for blocks, message in [("INER", "INNER"), (["INNER", "FIRST"], "shares elements")]:
        with pytest.raises(ValueError, match=message):
            neml2.read(job("frd"), blocks=blocks)
    assert (
        main(["convert", str(job("frd")), str(job("nc")), "--blocks", "INNER,OUTER", "--analysis", "1"]) == 0
    )
    assert neml2.read(job("nc")).mesh == mesh


def test_windows_line_ends(job):
    expected = [neml2.read(job(x)) for x in ("frd", "dat")]
    for path in map(job, ("inp", "frd", "dat")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    for suffix, run in zip(("frd", "dat"), expected, strict=True):
        neml2.testing.assert_identical(ours := neml2.read(job(suffix)), run)
        assert ours.mesh == run.mesh


@pytest.mark.filterwarnings("ignore:.*without a mesh")
def test_exponents_of_three_digits_and_newer_headings(tmp_path):
    text = (
        "\n" + "S T E P       1".rjust(40) + "\n\n\n" + "INCREMENT     1".rjust(47) + "\n\n" + TITLE.format(1)
    )
    (path := tmp_path / "a.dat").write_text(text + "         7  1.000000-100 -2.500000+101           NaN\n")
    np.testing.assert_array_equal(neml2.read(path).displacement.to_numpy(), [[[1e-100, -2.5e101, np.nan]]])


@pytest.mark.filterwarnings("ignore:.*without a mesh")
def test_a_time_that_repeats_is_refused_and_unknown_tables_are_named(tmp_path):
    rows = [
        TITLE.format(time) + f"         7{value:14.6E}{0:14.6E}{0:14.6E}\n"
        for time, value in [(1, 1), (2, 2), (2, 3)]
    ]
    (path := tmp_path / "a.dat").write_text("".join(rows))
    with pytest.raises(ValueError, match="analysis=1 for times 1 to 2; analysis=2 for times 2"):
        neml2.read(path)
    contact = (
        "\n contact stress (slave element+face,press) for all contact elements and time 0.1000000E+01\n\n"
    )
    path.write_text(rows[0] + contact + "         1         2  1.000000E+00\n")
    with pytest.warns(UserWarning, match="left out: contact stress"):
        assert list(neml2.read(path)) == ["displacement"]


def test_a_dat_of_another_program_is_a_table(tmp_path):
    (path := tmp_path / "a.dat").write_text("time stresses\n0 1\n1 2\n")
    assert neml2.read(path).stresses.to_numpy().tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:.*without a mesh")
@pytest.mark.parametrize("suffix", ["frd", "dat"])
def test_a_file_that_is_cut_anywhere_gives_whole_steps_or_an_error(tmp_path, recwarn, suffix):
    path, values = tmp_path / f"a.{suffix}", np.arange(72.0).reshape(3, 8, 3)
    if suffix == "frd":
        write_frd(path, nodes_of("hex", 8), [range(8)], {"A": values[..., :1], "B": values[..., 1:2]})
    else:
        rows = [
            [f"{n:10}{x:14.6E}{y:14.6E}{z:14.6E}\n" for n, (x, y, z) in enumerate(step, 1)] for step in values
        ]
        path.write_text("".join(TITLE.format(time) + "".join(step) for time, step in enumerate(rows, 1)))
    whole, expected, counts = path.read_bytes(), neml2.read(path), set()
    for size in range(len(whole) // 2, len(whole) - 2, 7):
        path.write_bytes(whole[:size])
        recwarn.clear()
        warnings.simplefilter("always")
        try:
            run = neml2.read(path)
        except FileFormatError:
            continue
        counts.add(count := run.sizes["time"])
        if any("fewer rows" in str(x.message) for x in recwarn):
            run, count = run.isel(time=slice(-1)), count - 1
        for name in run:
            neml2.testing.assert_identical(run[name], expected.isel(time=slice(count))[name])
        assert any("failed" in str(x.message) for x in recwarn) or (suffix == "dat" and whole[size - 1] == 10)
    assert counts >= {1, 2}


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("frd", "221                                     1", "221                                     3"),
        ("frd", " -4  DISP        4", " -4  DISP    99999"),
        ("frd", " -1         1    4", " -1         1   44"),
        ("frd", " 5.00000E+01 0.00000E+00", " 5.00000E+001 0.00000E+000"),
        ("frd", "1ALL\n -1         1", "1ALL\n -1       999"),
        ("dat", "         1   1 -", "         1   1 ?"),
        ("dat", "         1   2 ", "         1   2"),
    ],
)
def test_damage_is_refused(job, suffix, old, new):
    edit(job(suffix), old, new)
    with pytest.raises(FileFormatError, match=rf"cylinder\.{suffix} is damaged"):
        neml2.read(job(suffix))


def test_absurd_sizes_give_the_right_data_or_a_quick_error(tmp_path):
    whole, paths = Path(shutil.copy(SAMPLE / "cylinder.frd", tmp_path)).read_bytes(), []
    for line in re.finditer(rb"(?m)^(    [23]C|  100C)", whole):
        for size, coding in itertools.product(ABSURD, b"123"):
            data, at = bytearray(whole), line.start()
            data[at + 24 : at + 36], data[whole.index(b"\n", at) - 1] = (b"%12d" % size)[:12], coding
            paths.append(tmp_path / f"{len(paths)}.frd")
            paths[-1].write_bytes(data)
    assert_each_reads_or_is_refused(paths, tmp_path / "cylinder.frd")


def test_a_mean_over_the_elements_of_a_dat_alone_asks_for_weights(shared_data, tmp_path):
    with pytest.warns(UserWarning, match="without a mesh"):
        run = neml2.read(shutil.copy(shared_data / "calculix" / "lame.dat", tmp_path))
    with pytest.raises(neml2.AxisError, match="'element' differ in volume"):
        run.stress.isel(qp=0).mean("element")
