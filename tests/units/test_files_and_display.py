"""Units in files, in xarray, and in what users look at."""

import matplotlib.pyplot as plt
import netCDF4
import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import SR2, Fields, Mesh, Scalar, UnitError
from neml2.cli import main
from neml2.testing import assert_allclose, assert_identical

MESH = Mesh([[0, 0], [2, 0], [0, 3]], {"tri3": [[0, 1, 2]]}).quantify("mm")
LOAD = Scalar([[1.0], [3.0]], dims=("time", "element"), coords={"time": ([0.0, 2.0], {"units": "s"})})
RUN = Fields(
    {
        "stress": SR2.fill(LOAD, 0, 0, 0, 0, LOAD).quantify("N/mm²"),
        "heating": LOAD.quantify("°C") - LOAD.quantify("°C").min(),
        "label": LOAD.assign_attrs(units="N/mm²"),
    },
    mesh=MESH,
)


def units_of(fields):
    return {name: fields[name].units for name in RUN}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.nc", {}),
        ("a.nc", {"split": True}),
        ("a.nc", {"packing": "mandel"}),
        ("a.zarr", {}),
        ("a.e", {}),
        ("a.pvd", {}),
    ],
)
def test_files_keep_the_unit(tmp_path, name, options):
    neml2.save(tmp_path / name, RUN, **options)
    back = neml2.read(tmp_path / name)
    assert units_of(back) == units_of(neml2.load(tmp_path / name)) == units_of(RUN)
    assert back.mesh.volume.units == "mm^2"
    for chunks in (None, 1):
        with neml2.open_dataset(tmp_path / name, chunks=chunks) as dataset:
            assert units_of(neml2.from_xarray(dataset.isel(time=[0]))) == units_of(RUN)
            neml2.save(tmp_path / "b.nc", dataset)
        assert units_of(neml2.load(tmp_path / "b.nc")) == units_of(RUN)


def test_units_are_written_for_udunits(tmp_path):
    neml2.save(tmp_path / "a.nc", RUN)
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        assert [file[name].units for name in RUN] == ["N mm-2", "K", "N mm-2"]
        assert file["heating"].units_metadata == "temperature: difference"


def test_a_table_has_its_units_in_the_header(tmp_path):
    run = RUN.assign(strain=LOAD.quantify("1"), creep=LOAD.quantify("1/(MPa h)"), count=LOAD)
    neml2.save(tmp_path / "a.csv", run)
    back = neml2.read(tmp_path / "a.csv", index=["time", "element"], shear="tensor")
    expected = {name: run[name].units for name in (*run, "time")} | {"strain": "-"}
    assert {name: back[name].units for name in (*back, "time")} == expected


def test_recordings_and_chunks_keep_them(tmp_path):
    with neml2.Recorder(tmp_path / "a.nc") as recorder:
        recorder.append(0, dict(RUN.isel(time=0)))
        recorder.append(1, dict(RUN.isel(time=1).to_units(stress="Pa")))
        with pytest.raises(UnitError, match="field 'stress'.*dimensions differ"):
            recorder.append(2, dict(RUN.isel(time=1).assign(stress=lambda x: x.stress * x.stress)))
    np.testing.assert_allclose(neml2.read(tmp_path / "a.nc").stress.to_numpy(), RUN.stress.to_numpy())
    with neml2.open_dataset(tmp_path / "a.nc") as dataset:
        squares = neml2.map_batches(lambda x: {"y": x["stress"].component("xx") ** 2}, dataset)
        neml2.save(tmp_path / "b.nc", squares)
    assert (2 * neml2.load(tmp_path / "b.nc")["y"]).units == "N^2/mm^4"


def test_what_xarray_has_computed_comes_back_without_a_unit(tmp_path):
    dataset = neml2.to_xarray(RUN)
    assert units_of(neml2.from_xarray(dataset)) == units_of(Fields(dataset)) == units_of(RUN)
    neml2.save(tmp_path / "a.nc", dataset * 1e6)
    assert neml2.from_xarray((dataset.stress * 1e6).assign_attrs(units="Pa")).units == "Pa"
    assert neml2.from_xarray(dataset.label.mean().assign_attrs(units="N/mm²")).units == "N/mm²"
    assert neml2.from_xarray(xr.DataArray(1, attrs={"units": "Pa"})).units == "Pa"
    neml2.save(tmp_path / "b.nc", RUN)
    opened = xr.load_dataset(tmp_path / "b.nc")
    assert neml2.from_xarray(opened.stress).units == "N/mm²"
    for value in (
        neml2.from_xarray(dataset.stress * 1e6),
        Fields(dataset * 1e6).stress,
        neml2.load(tmp_path / "a.nc")["stress"],
        neml2.from_xarray(opened.stress**2),
        neml2.from_xarray(xr.concat([dataset.stress, RUN.stress.to_units("Pa").to_xarray()], "run")),
    ):
        assert dict(value.attrs) == {}


def test_diff_converts_units_or_reports_them(tmp_path, capsys):
    def diff(other):
        neml2.save(tmp_path / "a.nc", RUN)
        neml2.save(tmp_path / "b.nc", other)
        return main(["diff", str(tmp_path / "a.nc"), str(tmp_path / "b.nc")]), capsys.readouterr().out

    assert diff(RUN.to_units(stress="ksi", label="MPa"))[0] == 0
    status, text = diff(RUN.assign(stress=RUN.stress.dequantify().assign_attrs(units="Pa").quantify()))
    assert (status, "stress: 4 of 12 differ" in text) == (1, True)
    status, text = diff(RUN.assign(label=RUN.label.dequantify().quantify("s")))
    assert (status, "label: units " in text) == (1, True)


def test_assertions_respect_units():
    assert_allclose(RUN.stress, RUN.stress.to_units("ksi"))
    for other in (
        SR2(RUN.stress.data, dims=RUN.stress.dims, coords=RUN.coords),
        RUN.stress * Scalar(1).quantify("s"),
    ):
        with pytest.raises(AssertionError, match="the unit is 'N/mm²', expected"):
            assert_allclose(RUN.stress, other)
    with pytest.raises(AssertionError, match="attr 'units' is absent"):
        assert_identical(RUN.stress.dequantify(), RUN.stress)


def test_reprs_and_explain_show_units():
    assert "units:  N/mm²" in repr(RUN.stress)
    assert "[N/mm²]" in repr(RUN)
    assert "| sr2=6] in N  " in repr(neml2.debug.explain(RUN.stress, MESH.volume))
    assert "to_units('K')" in neml2.debug.explain(RUN.stress, LOAD.quantify("°C")).clashes[0]


def test_plots_name_the_unit_and_convert_to_that_of_the_scale():
    curve = RUN.stress.component("xx").isel(element=0)
    axes = curve.differentiate("time").plot()
    assert axes.get_ylabel().endswith("[N/(mm^2 s)]")
    axes = curve.plot()
    curve.to_units("ksi").plot(ax=axes)
    np.testing.assert_allclose(axes.lines[1].get_ydata(), [1, 3])
    strain = LOAD.isel(element=0).quantify("1")
    with pytest.raises(UnitError, match="dimensions differ"):
        strain.plot(ax=axes)
    axes.clear()
    curve.plot(x=strain.to_units("%"), ax=axes)
    curve.plot(x=strain, ax=axes)
    assert [line.get_xdata().tolist() for line in axes.lines] == [[100, 300]] * 2
    assert axes.get_xlabel().endswith("[%]")
    plt.close("all")


def test_gathering_a_file_never_gives_a_pure_number_a_unit(tmp_path):
    percent = Scalar([1.0], dims="row").quantify("%")
    neml2.save(tmp_path / "a.nc", {"u_x": percent, "u_y": Scalar([0.02], dims="row"), "u_z": percent})
    assert list(neml2.read(tmp_path / "a.nc")) == ["u_x", "u_y", "u_z"]
    with pytest.warns(UserWarning, match="stay Scalars, since they are in % and 1"):
        run = neml2.read(tmp_path / "a.nc", shear="tensor")  # which asks for a file of ours to be gathered
    assert run.quantify(u_y="1").gather("u_{vec}").u.to_numpy().tolist() == [[1, 2, 1]]
    length = Scalar([1.0], dims="row").quantify("mm")
    neml2.save(tmp_path / "b.nc", {"u_x": length, "u_y": Scalar([0.02], dims="row"), "u_z": length})
    with pytest.warns(UserWarning, match="stay Scalars, since they are in 1 and mm"):
        assert list(neml2.read(tmp_path / "b.nc", shear="tensor")) == ["u_x", "u_y", "u_z"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_recording_never_mixes_a_unit_with_none(tmp_path, order):
    first, second = [Scalar(2).quantify("%"), Scalar(0.02)][::order]
    with neml2.Recorder(tmp_path / "a.nc") as recorder:
        recorder.append(0, {"strain": first})
        with pytest.raises(ValueError, match=r"'strain' has the unit ('%', not None|None, not '%')"):
            recorder.append(1, {"strain": second})


def test_the_limits_of_a_plot_are_converted():
    gap, centimetre = LOAD.quantify("mm"), Scalar(1).quantify("cm")
    axes = gap.isel(element=0).plot(ylim=(0, centimetre), xlim=(0, Scalar(1).quantify("min")))
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 60), (0, 10))
    assert MESH.plot(gap.isel(time=0), vmax=centimetre).collections[0].get_clim()[1] == 10
    plt.close("all")


def test_a_scale_keeps_its_first_unit():
    load = LOAD.isel(element=0)
    axes = load.to_units(time="h").plot()
    load.plot(ax=axes)
    assert axes.lines[1].get_xdata() == pytest.approx([0, 2 / 3600])
    assert axes.get_xlabel() == "time [h]"
    plt.close("all")
