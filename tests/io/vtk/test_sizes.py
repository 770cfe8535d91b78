"""Files of VTK whose declared sizes are not those of their contents."""

import base64
import re
import shutil

import h5py
import numpy as np
import pytest
import pyvista
from vtkmodules.vtkIOLegacy import vtkDataSetWriter

import neml2
from tests.io.declared.capped import ABSURD, assert_each_reads_or_is_refused
from tests.io.vtk.files import cubes, write_hdf_series, write_xml

IN_XML = rb'(?:NumberOf\w+|Extent|length)="([^"]*)"|Name="offsets"[^>]*ascii[^>]*>([^<]*)'
IN_LEGACY = rb"(?m)^(?!#)[A-Za-z_]+( [-\w ]*)$|^CELLS.*\n(\d+)|^OFFSETS.*\n([\d ]+)"


def filled(grid):
    rng = np.random.default_rng(0)
    grid.cell_data["T"], grid.point_data["u"] = rng.random(grid.n_cells), rng.random((grid.n_points, 3))
    grid.cell_data["phase"], grid.field_data["load"] = ["a"] * grid.n_cells, rng.random(1)
    return grid


def in_text(data, pattern):
    for match in re.finditer(pattern, data):
        if not match[0].startswith((b"ORIGIN", b"SPACING", b"DATA ")):
            for number in re.compile(rb"\b\d+\b").finditer(data, *match.span(match.lastindex)):
                yield from [data[: number.start()] + b"%d" % x + data[number.end() :] for x in ABSURD]


def in_headers(data):
    """Of appended raw arrays or inline base64, with words of eight bytes. Compressed ones have four."""
    count = 4 if b"compressor" in data else 1

    def changed(raw, word, size):
        return raw[: 8 * word] + np.int64(size).tobytes() + raw[8 * word + 8 :]

    for word, size in [(word, size) for word in range(count) for size in ABSURD]:
        for offset in re.findall(rb'offset="(\d+)"', data):
            at = data.index(b"_", data.index(b"<AppendedData")) + 1 + int(offset)
            yield data[:at] + changed(data[at:], word, size)
        for match in re.finditer(rb'format="binary"[^>]*>\s*([^<\s]{%d})' % (44 if count > 1 else 12), data):
            header = base64.b64encode(changed(base64.b64decode(match[1]), word, size))
            yield data[: match.start(1)] + header + data[match.end(1) :]


def text_files(folder):
    image = pyvista.ImageData(dimensions=(3, 2, 2))
    for name, mode in {"ascii": 0, "binary": 1, "appended": 2}.items():
        for packing in (0, 1)[: mode + 1]:
            settings = {"CompressorType": packing, "HeaderType": 64, "EncodeAppendedData": False}
            yield write_xml(folder / f"{name}{packing}.vtu", filled(cubes()), DataMode=mode, **settings)
    grids = {
        "a.vti": image,
        "a.vtr": image.cast_to_rectilinear_grid(),
        "a.vtp": pyvista.Plane(i_resolution=1),
    }
    for name, grid in grids.items():
        filled(grid.copy()).save(folder / name)
        yield folder / name
    for number, (grid, version, form) in enumerate(
        [(cubes(), 42, 1), (cubes(), 42, 2), (cubes(), 51, 1), (cubes(), 51, 2), (image, 51, 1)]
    ):
        writer, path = vtkDataSetWriter(), folder / f"legacy{number}.vtk"
        settings = {"InputData": filled(grid), "FileName": path, "FileVersion": version, "FileType": form}
        for name, setting in settings.items():
            getattr(writer, f"Set{name}")(setting)
        writer.Write()
        yield path


def changed_hdf(path):
    """Offsets are places, and 0 is a true one."""
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        sizes = {
            x: len(file[x])
            for x in names
            if re.search("NumberOf|Steps/.*Offsets", x) and "shape" in dir(file[x])
        }
    changes = [(name, at, x) for name, size in sizes.items() for at in range(min(size, 2)) for x in ABSURD]
    changes += [("NSteps", 0, x) for x in (*ABSURD, 2 * 10**9) if "VTKHDF/Steps" in names]
    for name, at, size in [x for x in changes if x[2] or "Offsets" not in x[0]]:
        copy = shutil.copy(path, path.with_stem(f"{path.stem}_{name.replace('/', '_')}_{at}_{size}"))
        with h5py.File(copy, "a") as file:
            if name == "NSteps":
                file["VTKHDF/Steps"].attrs[name] = size
            else:
                file[name][at] = size
        yield copy


def test_every_declared_size_may_be_absurd(tmp_path):
    cases = {}
    for path in text_files(tmp_path):
        data = path.read_bytes()
        variants = [*in_text(data, IN_LEGACY if path.suffix == ".vtk" else IN_XML)]
        variants += in_headers(data) if path.suffix == ".vtu" else []
        assert len(variants) > 20
        for number, variant in enumerate(variants):
            (copy := path.with_stem(f"{path.stem}_{number}")).write_bytes(variant)
            cases[copy] = path
    cubes(T=[1.0, 2]).save(state := tmp_path / "state.vtkhdf")
    series = write_hdf_series(tmp_path / "run.vtkhdf", [cubes(T=[1.0, 2]), cubes(T=[3.0, 4])], [0.0, 1.0])
    cases |= {copy: path for path in (state, series) for copy in changed_hdf(path)}

    text = (path := tmp_path / "ascii0.vtu").read_text()
    (deep := tmp_path / "deep.vtu").write_text(
        text.replace("<Cells>", "<a>" * 200_000 + "</a>" * 200_000 + "<Cells>")
    )
    cases[deep] = path
    data = (path := tmp_path / "appended0.vtu").read_bytes()
    for size in ABSURD:  # the last of the cells' offsets is the size of their connectivity
        ends = [np.int64([16, 8, last]).tobytes() for last in (16, size)]
        assert ends[0] in data
        (copy := tmp_path / f"end{size}.vtu").write_bytes(data.replace(*ends))
        cases[copy] = path
    pyvista.ImageData(dimensions=(2, 2, 2)).save(path := tmp_path / "bare.vti")
    (copy := tmp_path / "vast.vti").write_text(
        path.read_text().replace("0 1 0 1 0 1", "0 9999 0 9999 0 9999")
    )
    cases[copy] = path
    assert_each_reads_or_is_refused(cases, list(cases.values()))


@pytest.mark.parametrize("name", ["a.vtu", "a.vti", "a.vtk"])
@pytest.mark.parametrize("place", ["cell_data", "field_data"])
def test_surplus_values_in_text_are_refused(tmp_path, name, place):
    grid = pyvista.ImageData(dimensions=(2, 2, 2))
    getattr(grid, place)["T"] = [1.25]
    (grid if name == "a.vti" else grid.cast_to_unstructured_grid()).save(
        path := tmp_path / name, binary=False
    )
    assert neml2.read(path)["T"].item() == 1.25
    path.write_text(path.read_text().replace('"1.25"', '""').replace("1.25", "1.25 2.5"))
    with pytest.raises(neml2.FileFormatError, match=name):
        neml2.read(path)


@pytest.mark.parametrize("compressor", [0, 1, 2, 3], ids=["none", "zlib", "lz4", "lzma"])
@pytest.mark.parametrize(("mode", "order", "header"), [(1, 0, 32), (2, 1, 64), (2, 0, 32)])
def test_sound_files_pass_in_every_encoding(tmp_path, compressor, mode, order, header):
    grid = filled(cubes(40))
    settings = {"DataMode": mode, "ByteOrder": order, "HeaderType": header, "BlockSize": 64}
    run = neml2.read(write_xml(tmp_path / "a.vtu", grid, CompressorType=compressor, **settings))
    np.testing.assert_array_equal(run.u.data, grid["u"])
