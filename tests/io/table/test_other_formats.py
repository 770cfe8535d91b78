import gzip
import re

import pytest

import neml2
from neml2.io import FileFormatError

NODES = "1, 0., 0.\n2, 1., 0.\n3, 0., 1.\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.inp", f"*Heading\n*Node\n{NODES}*Element, type=CPS3\n1, 1, 2, 3\n", "Abaqus.*meshio"),
        ("a.INP", f"id, x, y\n{NODES}*Element\n", "Abaqus.*meshio"),
        ("a.msh", "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n2\n1 0 0 0\n2 1 0 0\n$EndNodes\n", "Gmsh"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 2\nend_header\n0 0 0\n1 0 0\n", "PLY"),
        ("a.odb", bytes(range(256)), "Abaqus.*field report"),
        ("a.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), "old format.*Save it as .xlsx"),
        ("a.xlsx", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), "password"),
        ("a.csv.gz", gzip.compress(b"a,b\n1,2\n", mtime=0), "Unpack"),
    ],
    ids=range(8),
)
def test_a_format_that_we_lack_is_named(read, name, content, message):
    with pytest.raises(FileFormatError, match=message) as error:
        read(content, name)
    assert "names=" not in str(error.value)


@pytest.mark.filterwarnings("ignore:::meshio")
@pytest.mark.parametrize("suffix", [".inp", ".msh", ".bdf", ".mdpa", ".med", ".stl", ".ply"])
def test_the_advice_opens_the_mesh(tmp_path, suffix):
    meshio, pyvista = pytest.importorskip("meshio"), pytest.importorskip("pyvista")
    path, kind = tmp_path / f"a{suffix}", "gmsh" if suffix == ".msh" else None
    meshio.Mesh([[0.0, 0, 0], [2, 0, 0], [0, 3, 0]], {"triangle": [[0, 1, 2]]}).write(path, kind)
    with pytest.raises(FileFormatError, match="is by its name") as error:
        neml2.read(path)
    advice = re.search(r"neml2\.Fields\(.*\)", str(error.value))[0]
    run = eval(advice, {"neml2": neml2, "pyvista": pyvista, "path": path})
    assert run.mesh.volume.item() == pytest.approx(3)


def test_med_is_not_taken_for_netcdf(read, tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.create_group("INFOS_GENERALES")
    with pytest.raises(FileFormatError, match="a MED file"):
        read((tmp_path / "a.h5").read_bytes(), "a.med")


def test_a_table_is_read_under_the_name_of_such_a_format(read):
    assert read(NODES, "a.inp")["column_2"].values.tolist() == [0, 1, 0]
    assert read(f"*Node\n{NODES}", "a.inp", names=["id", "x", "y"])["y"].values.tolist() == [0, 0, 1]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_only_text_gets_the_advice_for_tables(read, encoding):
    with pytest.raises(FileFormatError, match=f"give encoding='{encoding}'"):
        read("a,b\n1,2\n".encode(encoding), "a.txt")
    assert read("a,b\n1,2\n".encode(encoding), "a.txt", encoding=encoding)["b"].item() == 2
    with pytest.raises(FileFormatError, match="none of the formats[^=]*$"):
        read(bytes(range(256)), "a.bin")
