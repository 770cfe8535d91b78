"""Each size and count that a small file declares, made 0, -1 and 10**12."""

import re
import shutil

import netCDF4
import numpy as np
import pytest
import torch

import neml2
from neml2.types import Scalar, Vec
from tests.io.damask.files import write_damask
from tests.io.declared.capped import assert_each_reads_or_is_refused
from tests.io.declared.edits import in_classic_header, in_hdf5_shapes, in_json, in_torch_archive
from tests.io.files import write_result

NOTES = "neml2_notes"


@pytest.fixture
def run():
    random = np.random.default_rng(0).random
    mesh = neml2.Mesh(random((4, 2)), {"tri3": [[0, 1, 2], [1, 2, 3]]}, node_sets={"edge": [0, 3]})
    fields = {
        "u": Vec(random((3, 4, 3)), dims=("time", "node"), attrs={"units": "m"}),
        "T": Scalar(random((3, 2)), dims=("time", "element")),
        "load": Scalar(random(3), dims="time"),
    }
    return neml2.Fields(fields, mesh=mesh).assign_coords(time=[0, 0.5, 2])


def copies(path, edits, write=lambda path, data: path.write_bytes(data)):
    """Files that are named after their edits."""
    paths = []
    for number, (what, contents) in enumerate(edits):
        name = re.sub(r"[^-\w]+", "_", what)
        paths.append(path.with_name(f"{path.stem}_{number}_{name}{path.suffix}"))
        write(paths[-1], contents)
    assert len(paths) > 10
    return paths


def assert_sound(groups):
    """For triples: a file, its edited copies, and the file less a part that they may lose with a warning."""
    paths, originals, lesser = zip(*[(x, file, less) for file, xs, less in groups for x in xs], strict=True)
    try:
        assert_each_reads_or_is_refused(paths, originals)
    except AssertionError as error:
        rest = {path: less for path, less in zip(paths, lesser, strict=True) if f"{path}: " in str(error)}
        if not rest or None in rest.values() or "died" in str(error):
            raise
        assert_each_reads_or_is_refused(list(rest), list(rest.values()))


def rewritten(source, path, format, notes=None):
    """An Exodus file with other notes of ours, or as a solver's without any."""
    with netCDF4.Dataset(source) as old, netCDF4.Dataset(path, "w", format=format) as new:
        new.setncatts(old.__dict__)
        for name, dim in old.dimensions.items():
            if NOTES not in name:
                new.createDimension(name, None if dim.isunlimited() else len(dim))
        for name, variable in old.variables.items():
            if name != NOTES:
                new.createVariable(name, variable.dtype, variable.dimensions)[:] = variable[:]
                new[name].setncatts({key: x for key, x in variable.__dict__.items() if key != "_FillValue"})
        if notes:
            dim = new.createDimension(f"len_{NOTES}", len(notes))
            new.createVariable(NOTES, "S1", dim)[:] = np.frombuffer(notes.encode(), "S1")
    return path


def test_exodus(run, tmp_path):
    neml2.save(ours := tmp_path / "ours.e", run)
    wide = rewritten(ours, tmp_path / "wide.e", "NETCDF3_64BIT_DATA")
    hdf5 = rewritten(ours, tmp_path / "hdf5.e", "NETCDF4")
    with netCDF4.Dataset(ours) as file:
        notes = in_json(file[NOTES][:].tobytes(), ["sizes"])
    # In NetCDF-4, a variable with no steps is one that is not written yet, and is rightly missing.
    shapes = [
        x for x in in_hdf5_shapes(hdf5.read_bytes()) if not re.match(r"axis 0 of (vals|time).* 0$", x[0])
    ]
    lengths = [x for x in in_classic_header(wide.read_bytes()) if x[0].startswith(("records", "dimension"))]
    assert_sound(
        [
            (ours, copies(ours, in_classic_header(ours.read_bytes())), None),
            (
                ours,
                copies(ours, notes, lambda path, x: rewritten(ours, path, "NETCDF3_64BIT_OFFSET", x)),
                wide,
            ),
            (wide, copies(wide, lengths), None),
            (hdf5, copies(hdf5, shapes), None),
        ]
    )


def test_netcdf_and_zarr(run, tmp_path):
    run = run[["T"]]
    neml2.save(netcdf := tmp_path / "run.nc", run)
    neml2.save(store := tmp_path / "run.zarr", run)

    def describe(path, description):
        with netCDF4.Dataset(shutil.copyfile(netcdf, path), "r+") as file:
            file["mesh_connectivity"].neml2 = description

    def in_store(path, edit):
        (shutil.copytree(store, path) / edit[0] / "zarr.json").write_text(edit[1])

    with netCDF4.Dataset(netcdf) as file:
        description = file["mesh_connectivity"].neml2
    describe(meshless := tmp_path / "meshless.nc", description.replace("tri3", "unknown"))
    arrays = [
        (f"{file.parent.name} {what}", (file.parent.name, text))
        for file in sorted(store.glob("*/zarr.json"))
        for what, text in in_json(file.read_text(), ["shape", "chunk_shape", "length_bytes"])
    ]
    assert_sound(
        [
            (netcdf, copies(netcdf, in_hdf5_shapes(netcdf.read_bytes())), meshless),
            (
                netcdf,
                copies(netcdf, in_json(description, ["shape", "nodes", "dimension"]), describe),
                meshless,
            ),
            (store, copies(store, arrays, in_store), meshless),
        ]
    )


def test_a_recording_damask_and_torch(run, tmp_path):
    with neml2.Recorder(recording := tmp_path / "steps.nc") as recorder:
        for time in run.coords["time"]:
            recorder.append(time, {"load": run.load.sel(time=time, drop=True) * Vec([1.0, 2, 3])})
    outputs = {"Al": {"F": np.arange(18.0).reshape(2, 3, 3), "T": [1.0, 2]}, "Ti": {"T": [3.0]}}
    damask = write_damask(tmp_path / "run.hdf5", [["Al"], ["Ti"], ["Al"]], lambda _: outputs, steps=[0, 1])
    # The views' strides differ from their sizes, since a stride of 0 is sound.
    tensors = {f"output.{step}.x": (step + torch.arange(28.0)).reshape(4, 7)[:, :5] for step in range(2)}
    result = write_result(tmp_path / "result.pt", tensors)
    assert_sound(
        [
            (recording, copies(recording, in_classic_header(recording.read_bytes())), None),
            (damask, copies(damask, in_hdf5_shapes(damask.read_bytes())), None),
            (result, copies(result, in_torch_archive(result.read_bytes(), [4, 5, 28])), None),
        ]
    )


def test_the_edits_of_hdf5_are_read_as_declared(tmp_path):
    """With a wrong checksum, every such file would be refused before its sizes counted."""
    with netCDF4.Dataset(path := tmp_path / "run.nc", "w") as file:
        file.createVariable("T", "f8", file.createDimension("step", None))[:] = [1, 2, 3]
    path.write_bytes(dict(in_hdf5_shapes(path.read_bytes()))[f"axis 0 of T = {10**12}"])
    with netCDF4.Dataset(path) as file:
        assert file["T"].shape == (10**12,)
